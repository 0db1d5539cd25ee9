# Every target sets up .venv and recompiles whatever is stale.
PYTHON ?= python3
BIN := .venv/bin
# rankeye_lab is never installed, so it runs from its folder.
LAB := PYTHONPATH=tools $(BIN)/python
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check
INSTALL := $(PIP) install --no-compile --constraint constraints.txt
# Python then compiles only the modules that are used, and once: not afresh in each of the tests' processes.
unexport PYTHONDONTWRITEBYTECODE
UV := build/uv/bin/uv --quiet
# A process for each core, so each gets one thread. A file's tests stay together, as they share costly fixtures.
PYTEST = OMP_NUM_THREADS=1 $(1)/python -m pytest --numprocesses auto --maxprocesses 8 --dist loadfile
COMPILED_ROOTS := edge firmware_iface models
SOURCES := $(shell find $(COMPILED_ROOTS) -name '*.py' -o -name '*.[ch]')
# The tests that touch outside libraries, by library. test_docs.py runs the manual's commands from end to end.
OUTSIDE_TESTS := tests/test_docs.py
# av, Pillow and pillow-heif
OUTSIDE_TESTS += $(addprefix tests/tools/,test_sources.py test_pictures.py test_run.py test_cli.py \
	enrolment/test_train.py service/test_network_cameras.py)
# numpy, SciPy, scikit-learn, pandas, dask and matplotlib
OUTSIDE_TESTS += tests/models tests/tools/test_fit_predict.py tests/tools/enrolment/test_gallery_commands.py
# paho, bottle, multipart and waitress
OUTSIDE_TESTS += tests/tools/service/test_mqtt.py tests/tools/web/test_access.py \
	tests/tools/web/test_teaching.py::test_photos_make_a_private_folder_from_which_train_rebuilds_the_bundle
# cffi, pyusb, librt and msgpack
OUTSIDE_TESTS += $(addprefix tests/firmware_iface/,test_camera.py test_usb_sensor.py test_virtual.py) \
	tests/bundles/test_kept.py tests/edge/test_bundle.py
# Prints what building needs, and then what the extras that follow it need, one to a line.
BUILD_NEEDS := $(PYTHON) -c 'import sys, tomllib; toml = tomllib.load(open("pyproject.toml", "rb")); \
	extras = [toml["project"]["optional-dependencies"][name] for name in sys.argv[1:]]; \
	print(*sum(extras, toml["build-system"]["requires"]), sep="\n")'

.PHONY: demo test lint lock newest floors bench papers face-model face-finder armhf arm64 armhf-tests arm64-tests \
	instructions installs guest fuzz clean

demo: .venv/compiled
	$(BIN)/rankeye demo -o out/demo

test: .venv/compiled .venv/extra-dev
	$(call PYTEST,$(BIN)) $(ARGS)

lint: .venv/extra-dev .venv/extra-bench
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Pins every dependency at its newest version, for each platform and Python.
lock: build/uv/bin/uv
	$(UV) pip compile pyproject.toml --extra dev --extra bench --extra cross --extra fuzz --universal \
		--python-version 3.11 --upgrade --no-annotate --custom-compile-command 'make lock' --output-file constraints.txt

# The tests that touch outside libraries, in a new environment with the newest or the oldest versions that
# pyproject.toml allows. It uses the modules that are compiled in place, and their metadata in rankeye.egg-info.
newest: RESOLUTION := highest
floors: RESOLUTION := lowest-direct
newest floors: .venv/compiled build/uv/bin/uv
	$(UV) venv --clear --python $(BIN)/python build/$@
	$(UV) pip install --python build/$@ --refresh --resolution $(RESOLUTION) -r pyproject.toml --extra dev
	printf '$(CURDIR)/%s\n' . $(COMPILED_ROOTS) tools > "$$(echo build/$@/lib/*/site-packages)/rankeye.pth"
	$(call PYTEST,build/$@/bin) $(or $(ARGS),$(OUTSIDE_TESTS))

bench: .venv/compiled .venv/extra-dev .venv/extra-bench
	$(if $(ARGS),,$(BIN)/python -m pytest tests/benchmarks --benchmark-enable --benchmark-columns=median,max --benchmark-sort=name)
	$(LAB) -m rankeye_lab.benchmarks $(ARGS)

papers: .venv/compiled
	$(LAB) -m rankeye_lab.papers $(ARGS)

face-model: .venv/compiled .venv/extra-recipe
	$(LAB) -m rankeye_lab.face_model $(ARGS)

face-finder: .venv/compiled .venv/extra-recipe
	$(LAB) -m rankeye_lab.face_model.finding $(ARGS)

# Builds build/ARCH/wheelhouse, and checks under qemu-user that it answers as this computer does.
armhf arm64: %: build/%/extras-installed .venv/compiled .venv/extra-dev
	$(BIN)/python -m pytest tests/arm -k $*

# The runtime's own tests under qemu-user. The machines' tests need a later scikit-learn than Debian's,
# so only the comparison above covers them.
armhf-tests arm64-tests: %-tests: % build/%/testroot/unpacked
	$(CROSS) $* tester -m pytest -o addopts=--import-mode=importlib tests/edge --ignore tests/edge/test_machine.py

# Counts a frame's instructions on each ARM build, and fails if 32 bits have lost their vector instructions.
instructions: build/armhf/installed build/arm64/installed .venv/compiled
	$(BIN)/python -m pytest tests/arm/instructions.py

# Installs the last commit from a wheel, an sdist and a git URL, on Python 3.11, 3.12 and 3.13, and uses it.
installs: .venv/compiled .venv/extra-dev
	$(BIN)/python -m pytest tests/install/routes.py $(ARGS)

# Tests cameras and USB on Debian's kernel in QEMU. tests/guest/boot.sh lists the packages that it needs.
guest: .venv/compiled .venv/extra-dev
	PYTHON=$(BIN)/python tests/guest/boot.sh $(ARGS)

# Fuzzes bundles on a build with coverage and sanitizers, for ten minutes or as ARGS says. It needs clang.
# A preloaded libFuzzer needs the custom mutators preloaded too. LD_PRELOAD would break the symbolizer with them.
fuzz: build/fuzz/built .venv/extra-fuzz
	site=$$($(BIN)/python -c 'import atheris; print(atheris.path())'); \
	ASAN_OPTIONS=detect_leaks=0:malloc_context_size=0 UBSAN_OPTIONS=print_stacktrace=1 \
	PYTHONMALLOC=malloc PYTHONPATH=build/fuzz/lib \
	ld.so --preload "$$(echo $$site/asan_with_fuzzer.so $$site/atheris/custom_*.so)" \
	$(BIN)/python tests/bundles/fuzz.py -artifact_prefix=build/fuzz/ $(or $(ARGS),-max_total_time=600)

clean:
	rm -rf .venv build out *.egg-info
	find $(COMPILED_ROOTS) -name '*.so' -delete

# The build's requirements stay in .venv, so that recompiling needs no network.
.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "rankeye needs Python 3.11 or later: make PYTHON=python3.11")'
	@echo "Setting up .venv and compiling; this takes a few minutes."
	$(PYTHON) -m venv .venv
	$(BUILD_NEEDS) > .venv/build.txt
	$(INSTALL) -r .venv/build.txt
	find $(COMPILED_ROOTS) -name '*.so' -delete
	$(INSTALL) --no-build-isolation -e '.[train]'
	touch $@ .venv/compiled

# A module left from an earlier build would shadow its source, so all are removed first.
.venv/compiled: setup.py $(SOURCES) | .venv/installed
	@if [ ! -e $@ ] || [ -n "$$(find $^ -newer $@)" ]; then \
		echo "Recompiling."; rm -f $@; find $(COMPILED_ROOTS) -name '*.so' -delete; \
		$(BIN)/python setup.py --quiet build_ext --inplace && touch $@; \
	fi

# The name resolves to the copy installed above, so this adds the extra without compiling again.
.venv/extra-%: .venv/installed
	$(INSTALL) 'rankeye[$*]'
	touch $@

build/uv/bin/uv:
	$(PYTHON) -m venv build/uv
	build/uv/bin/pip install --quiet --disable-pip-version-check 'uv>=0.9'

build/fuzz/built: setup.py tests/bundles/fuzz_cc.sh $(SOURCES) | .venv/installed
	rm -rf $(@D)/lib
	CC=tests/bundles/fuzz_cc.sh LDSHARED='cc -shared' \
	$(BIN)/python setup.py --quiet build --force --build-base $(@D) --build-lib $(@D)/lib
	touch $@

# Cross-compiling has an environment of its own, so that it can go on while .venv is being set up.
build/cross/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(@D)
	$(BUILD_NEEDS) cross > $(@D)/build.txt
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile -c constraints.txt -r $(@D)/build.txt
	touch $@

CROSS := PYTHON=build/cross/bin/python tests/arm/cross.sh
.PRECIOUS: build/%/dependencies build/%/installed build/%/extras build/%/testroot/unpacked

build/%/dependencies: tests/arm/cross.sh pyproject.toml constraints.txt | build/cross/installed
	$(CROSS) $* sysroot
	$(CROSS) $* dependencies
	touch $@

# It waits for rankeye's own wheel, as both steps rename the wheels in the wheelhouse.
build/%/extras: build/%/dependencies | build/%/installed
	$(CROSS) $* extras
	touch $@

build/%/extras-installed: build/%/installed build/%/extras
	$(CROSS) $* install-extras
	touch $@

build/%/testroot/unpacked: build/%/dependencies
	$(CROSS) $* testroot
	touch $@

build/%/installed: build/%/dependencies setup.py $(SOURCES) $(shell find tools/rankeye_tools -type f ! -name '*.pyc')
	$(CROSS) $* wheel
	$(CROSS) $* install
	touch $@

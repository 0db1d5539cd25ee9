"""Compiles the runtime and the trainer's inner loops with mypyc, and the sensor interface with cffi."""

import copy
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

from mypyc.build import mypycify
from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

ROOTS = ["edge", "firmware_iface", "models", "tools"]
RUNTIME = sorted(str(path) for path in Path("edge").rglob("*.py") if path.name != "__init__.py")
# These import no numpy, so that a board can build them.
TRAINER_LOOPS = [
    "models/rankeye_models/svm/smo.py",
    "models/rankeye_models/svm/working_set.py",
    "models/rankeye_models/svm/sweeps.py",
    "models/rankeye_models/rvm/steps.py",
]
# Python never reads a compiled module's source, but pip would store it twice. So a wheel holds only those
# that a type checker needs for the public names, as stubs.
PUBLIC = "bundle", "events", "machine", "recognizer", "sighting", "stream", "area", "locator"
WHEEL = "bdist_wheel" in sys.argv

MYPY_FLAGS = ["--config-file=", "--ignore-missing-imports", "--follow-imports=silent"]
# No fused multiply-add, so that floats round alike everywhere. No flag here names an instruction set.
# mypyc makes warnings errors, which would let a newer compiler stop an install.
GCC_FLAGS = ["-ffp-contract=off", "-funroll-loops", "-Wno-error"]
# These take a third off the runtime's size, and cost it no time. They are gcc's own, and stop clang.
SIZE_FLAGS = ["-O2", "-ftree-vectorize", "-fvect-cost-model=dynamic", "-funswitch-loops"]
SIZE_FLAGS += ["-fno-inline-functions", "--param=max-unroll-times=4", "--param=max-unrolled-insns=30"]
SIZE_FLAGS += ["-freorder-blocks-algorithm=simple", "-fno-align-jumps", "-fno-align-functions"]
LINUX_FLAGS = ["-fno-plt", "-fno-semantic-interposition", "-fvisibility=hidden"]
LINUX_FLAGS += ["-ffunction-sections", "-fdata-sections"]
# Each module is a stub that loads its group's library. These make it 4 kB, where on aarch64 it would be 66.
STUB_LINK_FLAGS = ["-nostartfiles", "-Wl,-z,norelro,-z,noseparate-code"]
NEON_FLAGS = ["-march=armv7-a", "-mfpu=neon", "-marm"]

# On a 32-bit target, mypyc follows each index's bounds check with a check that the index fits 32 bits. That
# cannot fail, since no length is larger. gcc cannot prove so, and does not vectorise a loop with a second way
# out. The pattern's first line is the end of the bounds check, so no other conversion is touched.
NEEDLESS_CHECK = re.compile(
    r"(PyErr_SetNone\(PyExc_IndexError\);\n(?:.*\n){6}CPyL\d+: ;\n(?:.*\n){4}CPyL\d+: ;\n"
    r" +\w+ = )(\w+) < 2147483648LL(;\n.*\n +\w+ = )\2 >= -2147483648LL"
)


# The functions named *_dots are most of a face's time. On x86-64, this mark has gcc compile them twice, and
# glibc's loader picks the copy with AVX2's wider vectors only if the processor has them.
DOTS = re.compile(r"^(?=\w.*CPyDef_\w*_dots\(.*\{$)", re.MULTILINE)
WIDE_TOO = """#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
__attribute__((target_clones("avx2", "default")))
#endif
"""

# Half of mypyc's C runs once, reads a bundle's section, converts Python's arguments or reports an error.
# Marked as cold, it is compiled for size and set apart, so that a frame's code fills fewer cache lines.
SELDOM = re.compile(
    r"^(?=(?:PyObject \*CPyPy_|int CPyExec_|\w+_[gs]et_\w+\(|\w.*CPyDef_\w*(?:_top_level__|files___)"
    r"|\w.*CPyDef_.*\*cpy_r_(?:section|top)\b).*[{)]$)",
    re.MULTILINE,
)
FAILURES = """#include <mypyc_util.h>
CPy_COLD void CPy_AttributeError(const char *, const char *, const char *, const char *, int, PyObject *);
CPy_COLD void CPy_TypeError(const char *, PyObject *);
CPy_COLD void CPy_TypeErrorTraceback(const char *, const char *, int, PyObject *, const char *, PyObject *);
"""
# Thousands of places add a line to a traceback. With a helper for each function, they pass only its number.
TRACEBACK = re.compile(r'CPy_AddTraceback\(("[^"]*", "[^"]*"), (\d+), (\w+)\);')
HELPER = "CPy_COLD CPy_NOINLINE static void trace{}(int line) {{ CPy_AddTraceback({}, line, {}); }}\n"


def tuned(source: str) -> str:
    """The name of a copy of mypyc's C with the changes above."""
    helpers: dict[tuple[str, str], int] = {}

    def shortened(call: re.Match[str]) -> str:
        return f"trace{helpers.setdefault((call[1], call[3]), len(helpers))}({call[2]});"

    code = NEEDLESS_CHECK.sub(r"\g<1>1\g<3>1", Path(source).read_text("utf-8"))
    code = TRACEBACK.sub(shortened, SELDOM.sub("CPy_COLD ", DOTS.sub(WIDE_TOO, code)))
    start = code.index("\n\n") + 1  # after the includes
    traces = "".join(HELPER.format(number, *place) for place, number in helpers.items())
    code = FAILURES + code[:start] + traces + code[start:]
    path = Path(source).with_suffix(".tuned.c")
    if not path.exists() or path.read_text("utf-8") != code:  # an unchanged file is not compiled again
        path.write_text(code, "utf-8")
    return str(path)


class BuildWheel(build_py):
    def build_module(self, module: str, module_file: str, package: str) -> None:
        if Path(module_file) not in map(Path, RUNTIME + TRAINER_LOOPS):
            super().build_module(module, module_file, package)
        elif module in PUBLIC:
            stub = Path(self.build_lib, *package.split("."), f"{module}.pyi")
            self.mkpath(str(stub.parent))
            self.copy_file(module_file, str(stub))


def uses_clang() -> bool:
    """The compiler is asked, as its command may be `cc` or a script."""
    command = os.environ.get("CC") or sysconfig.get_config_var("CC")
    return "clang version" in subprocess.getoutput(f"{command} --version")


def may_have_neon() -> bool:
    """Whether the target is 32-bit ARM, where most boards have NEON though the baseline lacks it."""
    is_arm32 = sysconfig.get_config_var("MULTIARCH") == "arm-linux-gnueabihf"
    return is_arm32 and not sysconfig.get_platform().endswith("armv6l")


os.environ["MYPYPATH"] = os.pathsep.join(ROOTS)
# Compiled in one piece, a group calls its methods directly, and knows which attributes are always set.
extensions = [
    extension
    for paths, name in ((RUNTIME, "rankeye.compiled"), (TRAINER_LOOPS, "rankeye_models.compiled"))
    for extension in mypycify([*MYPY_FLAGS, *paths], group_name=name, debug_level="0")
]
libraries = {extension.name: extension for extension in extensions if extension.name.endswith("__mypyc")}
for library in libraries.values():
    library.sources[0] = tuned(library.sources[0])
if os.name != "nt":
    for extension in extensions:
        extension.extra_compile_args = [*extension.extra_compile_args, *GCC_FLAGS]

bindings = ["wire"]
if sys.platform == "linux":
    bindings.append("camera")
    for extension in extensions:
        if extension.name in libraries:
            extension.extra_compile_args += LINUX_FLAGS
            if extension.name.startswith("rankeye.") and not uses_clang():
                extension.extra_compile_args += SIZE_FLAGS
            extension.extra_link_args = ["-Wl,--gc-sections"]
        else:
            extension.extra_link_args = STUB_LINK_FLAGS
    if WHEEL:  # a build in place keeps its symbols and unwinding tables, for profilers
        for extension in extensions:
            extension.extra_compile_args += ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
        os.environ["LDFLAGS"] = f"-s {os.environ.get('LDFLAGS', '')}"
    if may_have_neon():  # a second copy of the runtime, which rankeye/__init__.py picks if it can run
        neon = copy.deepcopy(libraries["rankeye.compiled__mypyc"])
        neon.name = "rankeye.neon.compiled__mypyc"
        neon.extra_compile_args += NEON_FLAGS
        extensions.append(neon)

setup(
    packages=[name for root in ROOTS for name in find_packages(root, exclude=["rankeye_lab*"])],
    ext_modules=extensions,
    cmdclass={"build_py": BuildWheel} if WHEEL else {},
    cffi_modules=[f"firmware_iface/c/bindings.py:{name}" for name in bindings],
)

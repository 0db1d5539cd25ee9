#!/usr/bin/env bash
# Cross-compiles for Debian's Python on ARM, on a Debian host, without root.
#
#   cross.sh armhf|arm64 sysroot        unpacks that Python into build/ARCH/sysroot
#   cross.sh armhf|arm64 dependencies   builds the runtime's and MQTT's dependencies into build/ARCH/wheelhouse
#   cross.sh armhf|arm64 extras         adds what the enrol and web extras need
#   cross.sh armhf|arm64 wheel          builds rankeye into the same wheelhouse
#   cross.sh armhf|arm64 install        installs from the wheelhouse alone, into build/ARCH/site
#   cross.sh armhf|arm64 install-extras the same with every extra that it holds, into build/ARCH/extras-site
#   cross.sh armhf|arm64 python ARGS    runs that Python under qemu-user, with $SITE or build/ARCH/site
#   cross.sh armhf|arm64 testroot       unpacks that Python with pip, pytest and scikit-learn into build/ARCH/testroot
#   cross.sh armhf|arm64 tester ARGS    runs that one
#
# $PYTHON does the building. It needs the build's requirements and the cross extra, and the same minor version as Debian's.
set -euo pipefail
shopt -s nullglob

arch=$1 step=$2
case $arch in
armhf)
    triplet=arm-linux-gnueabihf machine=armv7l qemu=qemu-arm-static
    # For ARMv6, so that one build serves every 32-bit Raspberry Pi. Debian's start files and its static libgcc
    # are ARMv7 code, so neither is linked in: the board's own libgcc_s does the dividing.
    compile="-march=armv6+fp -marm" link="-nostartfiles -shared-libgcc"
    ;;
arm64) triplet=aarch64-linux-gnu machine=aarch64 qemu=qemu-aarch64-static compile= link= ;;
*) echo "cross.sh: the architecture is armhf or arm64, not $arch" >&2 && exit 2 ;;
esac
project=$(cd "$(dirname "$0")/../.." && pwd)
out=$project/build/$arch
sysroot=$out/sysroot
python=$(command -v "${PYTHON:-python3}")
version=$("$python" -c 'import sysconfig; print(sysconfig.get_python_version())')
pip=("$python" -m pip --quiet --disable-pip-version-check)
platforms=(--platform={linux,manylinux2014,manylinux_2_28}_$machine)

# needs [EXTRA...]: prints what these extras require, or with none what rankeye does, one to a line.
needs() {
    "$python" -c 'import sys, tomllib
project = tomllib.load(sys.stdin.buffer)["project"]
lines = [line for extra in sys.argv[1:] for line in project["optional-dependencies"][extra]]
print(*(line for line in lines or project["dependencies"] if not line.startswith("rankeye[")), sep="\n")
' "$@" <"$project/pyproject.toml"
}

# build_wheels PIP_ARGS. The build tools take the word size and the file names from the target's sysconfig data.
build_wheels() {
    local headers="-I$sysroot/usr/include/python$version -idirafter $sysroot/usr/include"
    local flags="-O2 -DNDEBUG -fwrapv $compile"
    headers+=" -idirafter $sysroot/usr/include/$triplet"
    CC="$triplet-gcc $headers" CXX="$triplet-g++ $headers" CFLAGS=$flags CXXFLAGS=$flags \
        LDSHARED="$triplet-gcc -shared -s $link -L$sysroot/usr/lib/$triplet" \
        _PYTHON_HOST_PLATFORM=linux-$machine _PYTHON_SYSCONFIGDATA_NAME=_sysconfigdata__$triplet \
        PYTHONPATH=$out/sysconfig PATH=$(cd "$(dirname "$python")" && pwd):$PATH \
        "${pip[@]}" wheel --no-deps --no-build-isolation --no-cache-dir --constraint "$project/constraints.txt" \
        --wheel-dir "$out/wheelhouse" "$@"
    for wheel in "$out"/wheelhouse/*-linux_armv7l.whl; do
        "$python" -m wheel tags --remove --platform-tag +linux_armv6l "$wheel" >/dev/null
    done
}

# Without BLAS, which a board may not have, and which a gallery's small matrices can do without. With no start
# files, the C++ needs __dso_handle from elsewhere; 0 is right for a library that is never unloaded.
build_numpy() {
    cat >"$out/meson.ini" <<END
[binaries]
ar = '$triplet-ar'
strip = '$triplet-strip'
[built-in options]
c_link_args = '-s $link'
cpp_link_args = '-s $link -Wl,--defsym=__dso_handle=0'
[properties]
longdouble_format = 'IEEE_DOUBLE_LE'
needs_exe_wrapper = true
skip_sanity_check = true
[host_machine]
system = 'linux'
cpu_family = 'arm'
cpu = 'armv6'
endian = 'little'
END
    build_wheels numpy -Csetup-args={--cross-file="$out/meson.ini",-Doptimization=2,-Ddisable-optimization=true} \
        -Csetup-args={-Dblas=none,-Dlapack=none,-Dallow-noblas=true} -Ccompile-args="-j$(nproc)" \
        -Cinstall-args=--tags=runtime,python-runtime
}

# With JPEG and PNG alone. It uses the board's libjpeg and zlib.
build_pillow() {
    LDFLAGS=-L$sysroot/usr/lib/$triplet CPATH=$sysroot/usr/include PKG_CONFIG=false \
        build_wheels pillow -Cplatform-guessing=disable \
        -C{tiff,freetype,raqm,lcms,webp,jpeg2000,imagequant,xcb,avif}=disable
}

# install_into FOLDER REQUIREMENT
install_into() {
    rm -rf "$1"
    "${pip[@]}" install --no-index --find-links "$out/wheelhouse" --only-binary :all: "${platforms[@]}" \
        --target "$1" --ignore-installed "$2"
}

# unpack ROOT APT_ARGS: extracts the Debian packages that this apt-get command downloads.
unpack() {
    mkdir -p "$out"/apt/{lists,archives}/partial "$1"
    touch "$out/apt/status"
    local apt=(apt-get -qq -o "APT::Architecture=$arch" -o "APT::Architectures=$arch" -o Debug::NoLocking=1
        -o "Dir::State=$out/apt" -o "Dir::State::status=$out/apt/status" -o "Dir::Cache=$out/apt"
        -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update
    (cd "$out/apt/archives" && "${apt[@]}" "${@:2}")
    for package in "$out"/apt/archives/*.deb; do dpkg-deb --extract "$package" "$1"; done
    rm -rf "$out/apt"
}

# emulate ROOT ARGS. Only installing Debian's BLAS would link it into the library path.
emulate() {
    PYTHONHOME=$1/usr PYTHONPATH=${SITE:-$out/site} exec "$qemu" -L "$1" \
        -E "LD_LIBRARY_PATH=$1/usr/lib/$triplet/blas:$1/usr/lib/$triplet/lapack" \
        "$1/usr/bin/python$version" "${@:2}"
}

case $step in
sysroot)
    rm -rf "$out"
    unpack "$sysroot" download {,lib}"python$version-minimal" "libpython$version"-{stdlib,dev} \
        libc6 libgcc-s1 libexpat1 libffi8 libffi-dev zlib1g{,-dev} libjpeg62-turbo{,-dev} \
        libstdc++6 libssl3 libsqlite3-0
    # Debian's link is absolute. Left dangling, the linker would take the static zlib, which is ARMv7 code.
    ln -sfr "$sysroot/lib/$triplet/libz.so.1" "$sysroot/usr/lib/$triplet/libz.so"
    mkdir "$out/sysconfig"
    cp "$sysroot/usr/lib/python$version/_sysconfigdata__$triplet.py" "$out/sysconfig"
    ;;
testroot)
    rm -rf "$out/testroot"
    unpack "$out/testroot" install --download-only --no-install-recommends python3-{pip,sklearn,tqdm}
    "${pip[@]}" install --target "$out/testroot/usr/lib/python3/dist-packages" 'pytest>=8' # Debian's is older
    ;;
dependencies)
    needs >"$out/needs.txt"
    needs mqtt >>"$out/needs.txt"
    build_wheels --no-binary librt,msgpack,cffi --requirement "$out/needs.txt" pycparser
    ;;
extras)
    if [ "$arch" = armhf ]; then # PyPI has no wheels of these for 32-bit ARM
        build_numpy
        build_pillow
    fi
    needs enrol web >"$out/needs.txt"
    "${pip[@]}" download --only-binary :all: "${platforms[@]}" --constraint "$project/constraints.txt" \
        --find-links "$out/wheelhouse" --dest "$out/wheelhouse" --requirement "$out/needs.txt"
    ;;
wheel)
    # In a copy, as mypyc's C and its cache depend on the word size.
    mkdir -p "$out/source"
    rm -rf "$out"/source/{edge,firmware_iface,models,tools} "$out"/source/build/lib.*
    tar -C "$project" --exclude '*.so' --exclude __pycache__ -c edge firmware_iface models tools \
        setup.py pyproject.toml README.md LICENSE | tar -C "$out/source" -x
    build_wheels "$out/source"
    ;;
install) install_into "$out/site" rankeye ;;
install-extras) install_into "$out/extras-site" 'rankeye[mqtt,web]' ;;
python) emulate "$sysroot" "${@:3}" ;;
tester) emulate "$out/testroot" "${@:3}" ;;
*) echo "cross.sh: there is no step $step" >&2 && exit 2 ;;
esac

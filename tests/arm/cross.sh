#!/usr/bin/env bash
# Cross-compiles for Debian's Python on ARM, on a Debian host, without root.
#
#   cross.sh armhf|arm64 sysroot        unpacks that Python into build/ARCH/sysroot
#   cross.sh armhf|arm64 dependencies   builds the runtime's and MQTT's dependencies into build/ARCH/wheelhouse
#   cross.sh armhf|arm64 wheel          builds rankeye into the same wheelhouse
#   cross.sh armhf|arm64 install        installs from the wheelhouse alone, into build/ARCH/site
#   cross.sh armhf|arm64 python ARGS    runs that Python under qemu-user
#   cross.sh armhf|arm64 testroot       unpacks that Python with pip, pytest and scikit-learn into build/ARCH/testroot
#   cross.sh armhf|arm64 tester ARGS    runs that one
#
# $PYTHON does the building. It needs the build's requirements, and the same minor version as Debian's.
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
python=${PYTHON:-python3}
version=$("$python" -c 'import sysconfig; print(sysconfig.get_python_version())')
pip=("$python" -m pip --quiet --disable-pip-version-check)

# mypyc and setuptools take the word size and the file names from the target's sysconfig data.
build_wheels() {
    CC="$triplet-gcc -I$sysroot/usr/include/python$version -idirafter $sysroot/usr/include \
        -idirafter $sysroot/usr/include/$triplet" \
        CFLAGS="-O2 -DNDEBUG -fwrapv $compile" LDSHARED="$triplet-gcc -shared -s $link -L$sysroot/usr/lib/$triplet" \
        _PYTHON_HOST_PLATFORM=linux-$machine _PYTHON_SYSCONFIGDATA_NAME=_sysconfigdata__$triplet \
        PYTHONPATH=$out/sysconfig \
        "${pip[@]}" wheel --no-deps --no-build-isolation --no-cache-dir --wheel-dir "$out/wheelhouse" "$@"
    for wheel in "$out"/wheelhouse/*-linux_armv7l.whl; do
        "$python" -m wheel tags --remove --platform-tag +linux_armv6l "$wheel" >/dev/null
    done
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
    PYTHONHOME=$1/usr PYTHONPATH=$out/site exec "$qemu" -L "$1" \
        -E "LD_LIBRARY_PATH=$1/usr/lib/$triplet/blas:$1/usr/lib/$triplet/lapack" \
        "$1/usr/bin/python$version" "${@:2}"
}

case $step in
sysroot)
    rm -rf "$out"
    unpack "$sysroot" download {,lib}"python$version-minimal" "libpython$version"-{stdlib,dev} \
        libc6 libgcc-s1 libexpat1 libffi8 libffi-dev zlib1g
    mkdir "$out/sysconfig"
    cp "$sysroot/usr/lib/python$version/_sysconfigdata__$triplet.py" "$out/sysconfig"
    ;;
testroot)
    rm -rf "$out/testroot"
    unpack "$out/testroot" install --download-only --no-install-recommends python3-{pip,sklearn,tqdm}
    "${pip[@]}" install --target "$out/testroot/usr/lib/python3/dist-packages" 'pytest>=8' # Debian's is older
    ;;
dependencies)
    mapfile -t needs < <("$python" -c 'import sys, tomllib
project = tomllib.load(sys.stdin.buffer)["project"]
print(*project["dependencies"], *project["optional-dependencies"]["mqtt"], sep="\n")' <"$project/pyproject.toml")
    build_wheels --constraint "$project/constraints.txt" --no-binary librt,msgpack,cffi "${needs[@]}" pycparser
    ;;
wheel)
    # In a copy, as mypyc's C and its cache depend on the word size.
    mkdir -p "$out/source"
    rm -rf "$out"/source/{edge,firmware_iface,models,tools} "$out"/source/build/lib.*
    tar -C "$project" --exclude '*.so' --exclude __pycache__ -c edge firmware_iface models tools \
        setup.py pyproject.toml README.md LICENSE | tar -C "$out/source" -x
    build_wheels "$out/source"
    ;;
install)
    rm -rf "$out/site"
    "${pip[@]}" install --no-index --find-links "$out/wheelhouse" --only-binary :all: \
        --platform "linux_$machine" --target "$out/site" --ignore-installed rankeye
    ;;
python) emulate "$sysroot" "${@:3}" ;;
tester) emulate "$out/testroot" "${@:3}" ;;
*) echo "cross.sh: there is no step $step" >&2 && exit 2 ;;
esac

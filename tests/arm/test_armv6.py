"""The armhf wheels need only ARMv6.

Debian's Python needs ARMv7, so no ARMv6 can be emulated. But the linker records what each file's code needs.
"""

import subprocess

import pytest


@pytest.mark.parametrize("folder", ["site", "extras-site"])
def test_armhf_code_needs_only_armv6(program, installed, folder):
    site = installed("armhf", folder)
    libraries = [path for path in site.rglob("*.so") if path.parent.name != "neon"]
    attributes = subprocess.check_output([program("readelf"), "--arch-specific", *libraries], text=True)
    assert attributes.count("Tag_CPU_arch: v6\n") == attributes.count("VFPv2\n") == len(libraries) > 0
    assert "NEON" not in attributes
    for wheel in site.glob("*.dist-info/WHEEL"):
        assert "-linux_armv6l\n" in wheel.read_text() or "-none-any\n" in wheel.read_text(), wheel

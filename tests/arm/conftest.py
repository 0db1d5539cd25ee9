import filecmp
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def installed():
    """installed("armhf") is where `make armhf` installed the current runtime from its wheelhouse."""

    def find(arch, folder="site"):
        runtime, site = PROJECT / "edge" / "rankeye", PROJECT / "build" / arch / folder
        sources = [path.relative_to(runtime) for path in runtime.rglob("*.py")]
        copy = site.with_name("source")  # from which the wheel was built, as a wheel holds no source
        same = filecmp.cmpfiles(runtime, copy / "edge" / "rankeye", sources, shallow=False)[0] == sources
        if not (same and site.exists() and site.stat().st_mtime >= copy.stat().st_mtime):
            pytest.skip(f"needs a current build for qemu-user: make {arch}")
        return site

    return find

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
        if filecmp.cmpfiles(runtime, site / "rankeye", sources, shallow=False)[0] != sources:
            pytest.skip(f"needs a current build for qemu-user: make {arch}")
        return site

    return find

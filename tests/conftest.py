import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return refuse_skip((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return refuse_skip((yield), collector.config)


def refuse_skip(report, config):
    if report.skipped and not hasattr(report, "wasxfail") and config.getoption("--no-skips"):
        report.outcome = "failed"
        report.longrepr = f"{report.longrepr[2]} (and --no-skips forbids that)"
    return report


@pytest.fixture(scope="session")
def shared():
    """The folder of real data, which a clone does not have."""
    path = ROOT.parent / "shared" / "data"
    if not path.is_dir():
        pytest.skip("needs ../shared/data")
    return path


@pytest.fixture(scope="session")
def program():
    """program("ffmpeg") is that system program's path. Add its package to .ci/run."""

    def find(name):
        return shutil.which(name) or pytest.skip(f"needs the program {name}")

    return find


@pytest.fixture
def cli(capsys):
    """cli("run", path, ...) runs the command in this process, and gives its status, output and errors."""
    from rankeye_tools.cli import main

    def call(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return call


@pytest.fixture(scope="session")
def save():
    """save(folder, frames) writes 0.png, 1.png and so on."""
    from PIL import Image

    def write(folder, frames, suffix=".png"):
        folder.mkdir(parents=True, exist_ok=True)
        for number, frame in enumerate(frames):
            Image.fromarray(frame).save(folder / f"{number}{suffix}")

    return write


@pytest.fixture(scope="session")
def board():
    """board() starts a command line that runs rankeye without the media and train extras' modules."""
    extras = ["numpy", "scipy", "sklearn", "tqdm", "filelock", "PIL", "av"]

    def command(having=(), lacking=()):
        hidden = [module for module in [*extras, *lacking] if module not in having]
        hide = f"import sys; sys.modules.update(dict.fromkeys({hidden}))"
        return [sys.executable, "-c", f"{hide}; import rankeye_tools.__main__"]

    return command


@pytest.fixture(scope="session")
def cast_bundle(tmp_path_factory):
    """The path of a bundle that knows rankeye_tools.drawn.CAST. Copy it before changing it."""
    from rankeye_models import enrol
    from rankeye_tools.drawn import CAST, photos

    path = tmp_path_factory.mktemp("cast") / "cast.rkb"
    path.write_bytes(enrol({name: photos(looks, 8) for name, looks in CAST.items()}))
    return path

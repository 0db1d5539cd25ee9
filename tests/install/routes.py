"""The last commit, installed by each route into a new environment outside the checkout: `make installs`.

Each route compiles everything and fetches packages, so this file's name keeps it out of `make test`.
"""

import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from PIL import Image
from sklearn.datasets import load_iris

from rankeye_models import SVC, export
from rankeye_tools import drawn

PROJECT = Path(__file__).resolve().parents[2]
PACKAGES = "rankeye", "rankeye_sensor", "rankeye_models", "rankeye_tools"
ROUTES = {"wheel": "3.11", "sdist": "3.12", "git": "3.13"}
# An environment of its own: nothing may come from the checkout.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}


def call(folder, *command, given=None):
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, input=given, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    return done.stdout.decode()


def interpreter(version):
    pyenv = Path.home().glob(f".pyenv/versions/{version}.*/bin/python")
    return next(pyenv, None) or shutil.which(f"python{version}") or pytest.skip(f"needs Python {version}")


def requirement(route, folder):
    """What a user would give to pip."""
    if route == "git":
        return f"git+{PROJECT.as_uri()}"
    call(folder, "git", "clone", PROJECT, "clone")
    if route == "wheel":
        call(folder, "venv/bin/pip", "wheel", "--no-deps", "--wheel-dir", "dist", "./clone")
    else:
        backend = "from setuptools import build_meta; build_meta.build_sdist('../dist')"
        call(folder / "clone", sys.executable, "-c", backend)
    shutil.rmtree(folder / "clone")
    return next((folder / "dist").iterdir())


@pytest.fixture(scope="module", params=ROUTES)
def board(request, tmp_path_factory):
    """A folder with the board's install in `venv`."""
    folder = tmp_path_factory.mktemp(request.param)
    call(folder, interpreter(ROUTES[request.param]), "-m", "venv", "venv")
    call(folder, "venv/bin/pip", "install", requirement(request.param, folder))
    return folder


@pytest.fixture
def rankeye(board):
    return partial(call, board, "venv/bin/rankeye")


@pytest.fixture(scope="module")
def parade():
    """The cast, one after another, as a camera's pipe would carry them."""
    frames = [frame.tobytes() for frame, _ in drawn.parade(drawn.CAST, 8)]
    return b"YUV4MPEG2 W320 H240 F5:1 Cmono\n" + b"".join(b"FRAME\n" + frame for frame in frames)


def names(lines):
    return {found["name"] for line in lines.splitlines() for found in json.loads(line)["sightings"]} - {None}


def test_what_is_installed(board):
    (site,) = board.glob("venv/lib/*/site-packages")
    assert not (site / "numpy").exists()
    for package in PACKAGES:
        assert (site / package / "py.typed").exists()
    for name in (
        "finder.rkb",
        "describer.rkb",
        "rankeye@.service",
        "drawn-face.pgm",
        "_wire.*.so",
        "_camera.*.so",
    ):
        assert any(site.glob(f"rankeye*/**/{name}")), name
    origin = call(
        board, "venv/bin/python", "-c", "import rankeye.track.stream as it; print(it.__file__, end='')"
    )
    assert Path(origin).is_relative_to(site) and origin.endswith(".so")


def test_a_type_checker_knows_the_public_names(board):
    program = "import rankeye; reveal_type(rankeye.Recognizer.load('a').stream().push(b'')[0].box)"
    checker = sys.executable, "-m", "mypy", "--python-executable", board / "venv/bin/python"
    assert "tuple[int, int, int, int]" in call(board, *checker, "-c", program)


def test_a_board_runs_a_face_bundle(board, rankeye, cast_bundle, parade):
    assert names(rankeye("run", cast_bundle, "-", "--json", given=parade)) == set(drawn.CAST)
    described = rankeye("inspect", cast_bundle)
    assert all(name in described for name in drawn.CAST)
    print(rankeye("bench", cast_bundle, "--runs", "20", "--budget", "memory=25MB"))


def test_a_board_runs_a_machine_bundle(board, rankeye):
    rows, labels = load_iris(return_X_y=True)
    export(SVC().fit(rows, labels), board / "iris.rkb", rows, columns=list("abcd"))
    table = b"a,b,c,d\n5.1,3.5,1.4,0.2\n6.3,3.3,6.0,2.5\n"
    assert rankeye("predict", "iris.rkb", given=table).split()[1:] == ["0", "2"]
    assert json.loads(rankeye("inspect", "iris.rkb", "--json"))
    assert "decide" in rankeye("bench", "iris.rkb", "--runs", "20", "--budget", "memory=25MB")


def test_a_board_captures_and_lists_devices(board, rankeye, parade):
    assert "Saved 1 frame" in rankeye("capture", "-", "captured", "--count", "1", given=parade)
    assert len(list(board.glob("captured/*.pgm"))) == 1
    assert rankeye("devices")


def test_the_main_job(board, rankeye, parade):
    """Last, since it brings numpy."""
    call(board, "venv/bin/pip", "install", "--no-compile", "rankeye[train]")
    for name, looks in drawn.CAST.items():
        (board / "photos" / name).mkdir(parents=True)
        for number, photo in enumerate(drawn.photos(looks, 8)):
            Image.fromarray(photo).save(board / "photos" / name / f"{number}.jpg")
    rankeye("train", "photos", "-o", "family.rkb")
    assert names(rankeye("run", "family.rkb", "-", "--json", given=parade)) == set(drawn.CAST)
    (board / "sums.csv").write_text("x,large\n" + "".join(f"{x},{x > 19}\n" for x in range(40)))
    rankeye("fit", "sums.csv", "--target", "large", "-o", "sums.rkb")
    assert rankeye("predict", "sums.rkb", given=b"x\n3\n35\n").split()[1:] == ["False", "True"]

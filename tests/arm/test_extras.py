"""The wheelhouses' extras under qemu-user: a board changes a bundle by itself."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rankeye import Recognizer
from rankeye_tools.drawn import CAST, STRANGER, photos

CROSS = Path(__file__).with_name("cross.sh")
# The oldest that Debian's Python runs on. For armhf that is without NEON.
PROCESSORS = {"armhf": "cortex-a7,neon=off", "arm64": "cortex-a53"}


@pytest.fixture(params=PROCESSORS)
def on_board(request, installed):
    """on_board(*arguments) runs that board's Python, and gives what it prints."""
    arch = request.param
    site = installed(arch, "extras-site")
    settings = {"PYTHON": sys.executable, "SITE": str(site), "QEMU_CPU": PROCESSORS[arch]}

    def run(*arguments):
        return subprocess.check_output([CROSS, arch, "python", *arguments], env=os.environ | settings)

    return run


def test_a_board_adds_renames_and_removes_as_a_pc_does(on_board, cli, save, cast_bundle, tmp_path):
    save(tmp_path / "views", photos(STRANGER, 4), ".jpg")
    here, there = (shutil.copy(cast_bundle, tmp_path / name) for name in ("pc.rkb", "board.rkb"))
    for command, *rest in ("add", "Sam", tmp_path / "views"), ("rename", "Sam", "Zoë"), ("remove", "fringe"):
        assert cli(command, here, *rest)[0] == 0
        on_board("-m", "rankeye_tools", command, there, *rest)
    pc, board = Recognizer.load(here), Recognizer.load(there)
    assert sorted(board.names) == ["Zoë", "beard", "glasses"]
    # The fit is in floating point, whose last digit depends on the BLAS, so a weight may round the other way.
    for looks, name in (STRANGER, "Zoë"), (CAST["beard"], "beard"), (CAST["fringe"], None):
        (frame,) = photos(looks, 1, seed=1)
        (ours,), (theirs,) = pc.identify(frame), board.identify(frame)
        assert theirs.name == ours.name == name
        assert theirs.score == pytest.approx(ours.score, abs=0.02)


def test_a_board_has_what_the_page_needs(on_board):
    program = """
import io, sqlite3, bottle, multipart, waitress
from PIL import Image
for kind in "JPEG", "PNG":
    Image.new("L", (16, 8), 90).save(file := io.BytesIO(), kind)
    print(Image.open(file).getpixel((3, 3)))
"""
    assert on_board("-c", program).split() == [b"90", b"90"]

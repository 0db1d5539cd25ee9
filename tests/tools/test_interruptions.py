"""A kill, a full disk or a mistyped output costs no file."""

import multiprocessing
import os
import resource
import shutil
import signal
import sys
from itertools import count

import pytest
from PIL import Image

from rankeye_tools.cli import main
from rankeye_tools.drawn import CAST, photos

COMMANDS = {
    "train": "train photos -o out/m.rkb --replace",
    "add": "add out/m.rkb beard photos/beard",
    "remove": "remove out/m.rkb beard",
    "fit": "fit table.csv --target kind -o out/m.rkb --replace",
    "capture": "capture photos/beard out --count 1",
}


@pytest.fixture
def out(tmp_path, monkeypatch, cast_bundle):
    monkeypatch.chdir(tmp_path)
    os.makedirs("photos/beard")
    os.mkdir("out")
    Image.fromarray(photos(CAST["beard"], 1, seed=9)[0]).save("photos/beard/1.png")
    (tmp_path / "table.csv").write_text("x,kind\n" + "".join(f"{n},{'ab'[n > 9]}\n" for n in range(20)))
    shutil.copy(cast_bundle, "out/m.rkb")
    return tmp_path / "out"


def contents(folder):
    return {path.read_bytes() for path in folder.iterdir() if path.name[0] != "."}


def drafts(folder):
    return [path for path in folder.glob(".*") if path.stat().st_size]


def status_in_child(command, prepare):
    child = multiprocessing.get_context("fork").Process(
        target=lambda: prepare() or sys.exit(main(command.split()))
    )
    child.start()
    child.join()
    return child.exitcode


def die_before_call(number):
    """Of those that change the disk, or follow a change."""
    calls = count()
    for name in "fsync", "chmod", "replace":

        def call(*arguments, real=getattr(os, name)):  # noqa: B008
            if next(calls) == number:
                os.kill(os.getpid(), signal.SIGKILL)
            return real(*arguments)

        setattr(os, name, call)


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_a_kill_leaves_the_old_file_or_the_new_and_the_next_run_no_draft(cli, out, cast_bundle, command):
    old = contents(out)
    assert cli(*command.split())[0] == 0
    new, seen = contents(out), []
    for number in count():
        for path in out.glob("*.pgm"):
            path.unlink()
        shutil.copy(cast_bundle, out / "m.rkb")
        if (status := status_in_child(command, lambda: die_before_call(number))) == 0:  # noqa: B023
            break
        assert status == -signal.SIGKILL and len(drafts(out)) <= 1
        seen.append([old, new].index(contents(out)))
    assert (set(seen), drafts(out)) == ({0, 1}, [])


def test_remove_deletes_the_draft_of_an_add_that_was_killed(cli, out):
    status_in_child("add out/m.rkb Ann photos/beard --replace", lambda: die_before_call(0))
    assert b"Ann" in drafts(out)[0].read_bytes()
    assert "it has no name" in cli("remove", "out/m.rkb", "Ann")[2]
    assert drafts(out) == []


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_a_write_that_is_cut_short_leaves_the_old_file(out, command, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # Python would cut its own files short too
    old = contents(out)
    assert status_in_child(command, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))) == 1
    assert (contents(out), drafts(out)) == (old, [])


@pytest.mark.parametrize(
    "command", ["train photos", "train --whole-frame photos", "fit table.csv --target kind"]
)
@pytest.mark.parametrize("output", ["photos/beard/1.png", "table.csv", "photos", "no/m.rkb", "new/"])
def test_a_bundle_replaces_nothing_else_and_is_refused_before_the_work(cli, out, command, output):
    before = {path: path.is_dir() or path.read_bytes() for path in out.parent.rglob("*")}
    status, printed, err = cli(*command.split(), "-o", output)
    assert (status, printed, err.count("\n")) == (1, "", 1) and output in err
    assert {path: path.is_dir() or path.read_bytes() for path in out.parent.rglob("*")} == before

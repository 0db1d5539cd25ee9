import os
import signal
import subprocess
import sys

import pillow_heif
import pytest
from PIL import Image

from rankeye_tools.cli import COMMANDS
from rankeye_tools.commands import inspect
from rankeye_tools.terminal import printable

RANKEYE = [sys.executable, "-m", "rankeye_tools"]
MEDIA = ["PIL", "av"]


def finished(*command):
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    """More frames than a pipe holds answers to, so that `run` cannot end before its reader does."""
    folder = tmp_path_factory.mktemp("frames")
    for number in range(600):
        Image.new("L", (8, 8)).save(folder / f"{number:0200}.png")
    return folder


def test_help_lists_every_command(cli):
    for arguments in ([], ["--help"]):
        status, out, _ = cli(*arguments)
        assert status == 0 and all(name in out for name in COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help(cli, name):
    status, out, _ = cli(name, "--help")
    assert status == 0 and out.startswith(f"usage: rankeye {name}")


@pytest.mark.parametrize("arguments", [["frob"], ["run"], ["--frob"], ["run", "a", "b", "--min-size", "-3"]])
def test_a_usage_error_is_one_line(cli, arguments):
    status, out, err = cli(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert "--help" in err


def test_even_a_bug_is_one_line_unless_debugging(cli, monkeypatch):
    monkeypatch.setattr(inspect, "run", lambda options: 1 / 0)
    status, _, err = cli("inspect", "a.rkb")
    assert (status, err.count("\n")) == (1, 1) and "ZeroDivisionError" in err
    monkeypatch.setenv("RANKEYE_DEBUG", "1")
    with pytest.raises(ZeroDivisionError):
        cli("inspect", "a.rkb")


def test_a_missing_extra_is_named(board, cast_bundle, frames):
    for arguments, extra in [(["demo"], "train"), (["run", cast_bundle, frames], "media")]:
        done = finished(*board(), *arguments)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1)
        assert f'pip install "rankeye[{extra}]"' in done.stderr


def test_a_board_needs_no_extra(board, cast_bundle):
    for arguments in (["inspect", cast_bundle], ["run", "--help"], ["--help"]):
        lacking = [] if arguments[0] == "inspect" else ["rankeye_models"]  # it reads the views' origins there
        assert finished(*board(lacking=lacking), *arguments).returncode == 0


def test_pictures_and_video_need_no_numpy(board, cast_bundle, frames, tmp_path):
    for source, out in [(min(frames.iterdir()), "a.mp4"), (tmp_path / "a.mp4", "b.gif")]:
        done = finished(*board(having=MEDIA), "run", cast_bundle, source, "--save", tmp_path / out)
        assert (done.returncode, done.stderr) == (0, "") and done.stdout.endswith("nobody\n")


def test_a_phones_heic_is_read_by_a_fresh_process(board, cast_bundle, tmp_path):
    pillow_heif.from_pillow(Image.new("RGB", (64, 64))).save(tmp_path / "a.heic")
    assert finished(*board(having=MEDIA), "run", cast_bundle, tmp_path / "a.heic").stdout.endswith("nobody\n")


def test_a_closed_pipe_ends_it_quietly(cast_bundle, frames):
    with subprocess.Popen(
        [*RANKEYE, "run", cast_bundle, frames], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_ctrl_c_ends_it_quietly_and_keeps_what_was_saved(cast_bundle, frames, tmp_path):
    with subprocess.Popen(
        [*RANKEYE, "run", cast_bundle, frames, "--save", tmp_path / "a.gif"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        process.stdout.readline(), process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode) == (b"", 130)
    with Image.open(tmp_path / "a.gif") as saved:
        assert saved.convert("L").size == (320, 320)  # small frames are enlarged


def test_any_name_prints_in_any_terminal(cast_bundle, tmp_path):
    Image.new("L", (8, 8)).save(tmp_path / "李\x1b[2J.png")
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    done = subprocess.run([*RANKEYE, "run", cast_bundle, tmp_path], capture_output=True, env=environment)
    assert done.stdout.endswith(rb"\u674e\x1b[2J.png: nobody" + b"\n")


def test_only_control_characters_are_spelt_out():
    assert printable("a\nb\x9b\u202e") == r"a\nb\x9b\u202e"
    assert printable("Zoë 李 می\u200cخواهم") == "Zoë 李 می\u200cخواهم"

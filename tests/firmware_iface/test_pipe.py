import json
import os
import re
import shlex
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rankeye_sensor import Disconnected, SourceError
from rankeye_sensor.layouts import FORMATS
from rankeye_tools.drawn import CAST, photos
from rankeye_tools.media import open_source

MANUAL = Path(__file__).parents[2] / "docs" / "sources.md"
PICTURE = np.add.outer(4 * np.arange(23), 4 * np.arange(41)).astype(np.uint8)  # odd sides round chroma up
HEADER = b"YUV4MPEG2 W4 H2 F10:1 Cmono\n"


def y4m(*numbers):
    return b"".join(b"FRAME\n" + bytes([number]) * 8 for number in numbers)


@pytest.fixture
def fifo(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    return tmp_path / "fifo"


def through(fifo, data, **options):
    threading.Thread(target=fifo.write_bytes, args=(data,), daemon=True).start()
    return list(open_source(fifo, **options))


def converted(program, *output):
    source = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", "41x23", "-r", "10", "-i", "-"]
    command = [program("ffmpeg"), "-v", "error", *source, "-strict", "-1", *output, "-"]
    return subprocess.check_output(command, input=PICTURE.repeat(3).tobytes() * 3)


def all_show_the_picture(frames):
    return len(frames) == 3 and np.abs(np.array([f.pixels for f in frames], int) - PICTURE).max() <= 2


@pytest.mark.parametrize("format", FORMATS)
def test_raw_frames_from_ffmpeg(program, fifo, format):
    data = converted(program, "-pix_fmt", format, "-f", "rawvideo")
    assert all_show_the_picture(through(fifo, data, size=(41, 23), format=format))


@pytest.mark.parametrize(
    "format", ["gray", "yuv420p", "yuvj420p", "yuv411p", "yuv422p", "yuv444p", "yuva444p"]
)
def test_y4m_from_ffmpeg(program, fifo, format):
    frames = through(fifo, converted(program, "-pix_fmt", format, "-f", "yuv4mpegpipe"))
    assert all_show_the_picture(frames) and [frame.time for frame in frames] == [0, 0.1, 0.2]


def test_deep_y4m_is_explained_on_a_pipe_and_read_from_a_file(program, fifo, tmp_path):
    data = converted(program, "-pix_fmt", "yuv420p10le", "-s", "40x22", "-f", "yuv4mpegpipe")
    with pytest.raises(SourceError, match="C420p10; give ffmpeg -pix_fmt gray"):
        through(fifo, data)
    (tmp_path / "deep.y4m").write_bytes(data)
    assert len(list(open_source(tmp_path / "deep.y4m"))) == 3


@pytest.mark.parametrize(
    "recipe", re.findall(r"^ffmpeg .*\| rankeye run .*", MANUAL.read_text(), re.MULTILINE)
)
def test_the_manuals_recipes_work_on_a_board(board, program, cast_bundle, tmp_path, recipe):
    """A clip stands in for the network camera."""
    for number, photo in enumerate(photos(CAST["beard"], 1, seed=1) * 10):
        Image.fromarray(photo).save(tmp_path / f"{number}.png")
    subprocess.run(
        [program("ffmpeg"), "-v", "error", "-r", "10", "-i", "%d.png", "clip.mp4"], cwd=tmp_path, check=True
    )
    recipe = re.sub(r"(-rtsp_transport .*)?-i rtsps?:\S+", "-re -i clip.mp4", recipe)
    recipe = recipe.replace(
        "rankeye run family.rkb", shlex.join([*board(), "run", str(cast_bundle), "--json"])
    )
    lines = subprocess.check_output(recipe, shell=True, cwd=tmp_path, stdin=subprocess.DEVNULL).splitlines()
    assert len(lines) == 10 or "--live" in recipe
    assert [found["nearest"] for found in json.loads(lines[-1])["sightings"]] == ["beard"]


def test_a_board_reads_pgm_y4m_and_recordings(board, cast_bundle, tmp_path):
    (photo,) = photos(CAST["beard"], 1, seed=1)
    Image.fromarray(photo).save(tmp_path / "a.pgm")
    (tmp_path / "b.y4m").write_bytes(b"YUV4MPEG2 W320 H240 A1:1 Cmono\nFRAME\n" + photo.tobytes())
    subprocess.run(
        [*board(), "record", tmp_path / "a.pgm", tmp_path / "c.rkw", "--sensor", "320x240"], check=True
    )
    lines = subprocess.check_output([*board(), "run", cast_bundle, tmp_path, "--json"]).splitlines()
    assert [json.loads(line)["sightings"][0]["nearest"] for line in lines] == ["beard"] * 3


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (b"", {}, "ended before its first frame"),
        (bytes(99), {}, "not Y4M.*--size"),
        (bytes(99), {"size": (4, 2)}, "ends within frame 12; are the size"),
        (HEADER + y4m(1, 2)[:-1], {}, "ends within frame 1"),
        (HEADER + y4m(1) + b"x" + y4m(2), {}, "damaged before frame 1"),
        (b"YUV4MPEG2 W4\n", {}, "header is damaged"),
        (b"YUV4MPEG2 W0 H4\n", {}, "not 0x4"),
        (b"YUV4MPEG2 W99999 H99999\n", {}, "not 99999x99999"),
    ],
)
def test_a_bad_stream_is_explained(fifo, data, options, message):
    with pytest.raises(SourceError, match=message):
        through(fifo, data, **options)


def test_an_endless_stream_of_something_else_is_given_up():
    with pytest.raises(SourceError, match="not Y4M"):
        list(open_source("/dev/zero"))


def test_a_restarted_writer_may_change_the_size(fifo):
    frames = through(fifo, HEADER + y4m(1) + b"YUV4MPEG2 W2 H4 Cmono\n" + y4m(2))
    assert [frame.size for frame in frames] == [(4, 2), (2, 4)]


def test_a_live_pipe_gives_its_newest_frame_and_outlives_silence_and_its_writer(fifo):
    source = open_source(fifo, live=True)
    source.patience = 0.2
    with pytest.raises(Disconnected, match="no frame has come"):
        list(source)
    with open(fifo, "wb", buffering=0) as writer:
        writer.write(HEADER + y4m(*range(50)))
        deadline = time.monotonic() + 5
        while source.dropped < 49 and time.monotonic() < deadline:
            time.sleep(0.01)
        frames = iter(source)
        assert (next(frames).pixels[0, 0], source.dropped) == (49, 49)
        with pytest.raises(Disconnected, match="no frame has come"):
            next(frames)
        source.patience = 5
        writer.write(y4m(50, 51)[:-1])
    frames = iter(source)
    assert next(frames).pixels[0, 0] == 50
    with pytest.raises(Disconnected, match="ends within frame"):
        next(frames)
    threading.Thread(target=fifo.write_bytes, args=(HEADER + y4m(7),), daemon=True).start()
    frames = iter(source)
    assert next(frames).pixels[0, 0] == 7
    with pytest.raises(Disconnected, match="writer has closed"):
        next(frames)


def test_the_plain_sources_import_neither_cffi_nor_pyusb():
    code = (
        "import sys, rankeye_tools.media.options; sys.exit(bool({'usb', '_cffi_backend'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

"""Against a stand-in for rpicam-vid, which pads its rows as the boards do."""

import os
import sys

import numpy as np
import pytest

from rankeye_sensor import Disconnected, SourceError
from rankeye_sensor.devices import pi_cameras
from rankeye_tools.media import open_source

STAND_IN = """
import os, sys, time
if "--list-cameras" in sys.argv:
    sys.exit(print(os.environ["LISTING"]))
with open(sys.argv[0] + ".arguments", "w") as file:
    file.write(" ".join(sys.argv))
option = lambda name: sys.argv[sys.argv.index(name) + 1]
assert (option("-t"), option("--codec"), option("-o")) == ("0", "yuv420", "-")
width, height, alignment = int(option("--width")), int(option("--height")), int(os.environ["ALIGNMENT"])
row = bytes(x % 251 for x in range(width)).ljust(-(-width // alignment) * alignment, b"\\xff")
frame = row * height + bytes(len(row) * height // 2)
with open(sys.argv[0] + ".pid", "w") as file:
    file.write(str(os.getpid()))
sys.stdout.buffer.write(frame * int(os.environ["FRAMES"]) + frame[:99])
sys.stdout.flush()
if "-v" not in sys.argv or option("-v") != "0":  # which silences libcamera
    print(os.environ["LIBCAMERA_SAYS"], file=sys.stderr)
sys.exit(os.environ["LAST_WORDS"] or time.sleep(60))
"""
LISTING = """Available cameras
-----------------
0 : imx219 [3280x2464 10-bit RGGB] (/base/soc/i2c0mux/i2c@1/imx219@10)
    Modes: 'SRGGB10_CSI2P' : 640x480 [206.65 fps - (1000, 752)/1280x960 crop]
                             1640x1232 [41.85 fps - (0, 0)/3280x2464 crop]
                             1920x1080 [47.57 fps - (680, 692)/1920x1080 crop]
                             3280x2464 [21.19 fps - (0, 0)/3280x2464 crop]
           'SRGGB8' : 640x480 [206.65 fps - (1000, 752)/1280x960 crop]
                      1640x1232 [83.70 fps - (0, 0)/3280x2464 crop]

1 : imx708 [4608x2592 10-bit RGGB] (/base/soc/i2c0mux/i2c@0/imx708@1a)
    Modes: 'SRGGB10_CSI2P' : 1536x864 [120.13 fps - (768, 432)/3072x1728 crop]
                             2304x1296 [56.03 fps - (0, 0)/4608x2592 crop]
                             4608x2592 [14.35 fps - (0, 0)/4608x2592 crop]

2 : imx477 [4056x3040 12-bit RGGB] (/base/imx477@1a)
    Modes: 'SRGGB10_CSI2P' : 1332x990 [120.05 fps - (696, 528)/2664x1980 crop]
           'SRGGB12_CSI2P' : 2028x1080 [50.03 fps - (0, 440)/4056x2160 crop]
                             2028x1520 [40.01 fps - (0, 0)/4056x3040 crop]
"""


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    def install(frames=1, alignment=64, last_words="", libcamera_says="", listing=LISTING):
        (tmp_path / "rpicam-vid").write_text(f"#!{sys.executable}{STAND_IN}")
        (tmp_path / "rpicam-vid").chmod(0o755)
        for name, value in {"FRAMES": frames, "ALIGNMENT": alignment, "LAST_WORDS": last_words}.items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.setenv("LIBCAMERA_SAYS", libcamera_says)
        monkeypatch.setenv("LISTING", listing)
        return tmp_path / "rpicam-vid.pid"

    monkeypatch.setenv("PATH", str(tmp_path))
    return install


@pytest.mark.parametrize("alignment", [64, 128])
def test_any_width_comes_out_unpadded_and_a_silent_program_is_ended(stand_in, alignment):
    pid = stand_in(3, alignment)
    source = open_source("picam", size=(780, 360))
    frames = iter(source)
    assert np.array_equal(next(frames).pixels, np.tile(np.arange(58, 838) % 251, (360, 1)))
    source.patience = 0.1
    with pytest.raises(Disconnected, match="no frame has come"):
        list(frames)
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid.read_text()), 0)


def test_a_program_that_dies_is_quoted_and_started_again(stand_in):
    stand_in(last_words="ERROR: Device timeout detected")
    source = open_source("picam:0")
    for _ in range(2):
        frames = iter(source)
        assert next(frames).size == (640, 480)
        with pytest.raises(Disconnected, match="Device timeout detected"):
            next(frames)


@pytest.mark.parametrize(
    ("last_words", "message"),
    [
        ("ERROR: *** no cameras available ***", "no such camera; check"),
        ("ERROR: *** failed to acquire camera /base/imx219@10 ***", "another program"),
    ],
)
def test_a_refusal_names_its_remedy(stand_in, last_words, message):
    stand_in(0, last_words=last_words)
    with pytest.raises(SourceError, match=message):
        list(open_source("picam"))


def test_a_forbidden_camera_is_not_blamed_on_its_cable(stand_in):
    denied = "ERROR MediaDevice Failed to open media device at /dev/media0: Permission denied"
    stand_in(0, 64, "ERROR: *** no cameras available ***", denied, "No cameras available!")
    with pytest.raises(SourceError, match="usermod -aG video"):
        list(open_source("picam"))


@pytest.mark.parametrize(
    ("name", "size", "mode", "given"),
    [
        ("picam", None, "1640:1232:10", (640, 480)),
        ("picam", (1920, 1080), "3280:2464:10", (1920, 1080)),
        ("picam:1", None, "2304:1296:10", (640, 360)),
        ("picam:2", (320, 240), "2028:1520:12", (320, 240)),
    ],
)
def test_the_smallest_mode_that_sees_the_whole_sensor_is_used(stand_in, name, size, mode, given):
    arguments = stand_in().with_suffix(".arguments")
    assert next(iter(open_source(name, size=size))).size == given
    assert f"--mode {mode} " in arguments.read_text()


def test_it_is_listed_only_with_its_program(stand_in):
    assert list(pi_cameras()) == []
    with pytest.raises(SourceError, match="apt install rpicam-apps"):
        list(open_source("picam"))
    stand_in()
    assert [device[:2] for device in pi_cameras()][1] == ("picam:1", "Raspberry Pi camera (imx708)")

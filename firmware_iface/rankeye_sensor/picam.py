"""A Raspberry Pi camera, through the rpicam-vid program, which drives the board's image processor."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedReader
from typing import IO, NamedTuple, cast

from rankeye_sensor.layouts import CAMERA_SIZE, FrameLayout
from rankeye_sensor.newest import NewestFrames
from rankeye_sensor.source import Disconnected, Frame, Source, SourceError
from rankeye_sensor.uncompressed import raw_frames

PROGRAM = "rpicam-vid"
# The program pads rows to 64 or 128 bytes, depending on the board, and does not say which. So we ask for a
# width that is a multiple of both.
ALIGNMENT = 128
MAX_LOG = 1 << 16  # bytes of the program's messages that are kept


class SensorMode(NamedTuple):
    """One way to read the sensor out. The small, fast modes often read only its middle."""

    width: int
    height: int
    bits: int
    area: int  # the count of the sensor's pixels that it covers


class Listed(NamedTuple):
    sensor: str  # such as imx219
    modes: list[SensorMode]


def list_cameras() -> dict[str, Listed]:
    """The cameras that the program reports, by their number."""
    try:
        done = subprocess.run([PROGRAM, "--list-cameras"], capture_output=True, timeout=PiCamera.patience)
    except FileNotFoundError:
        raise SourceError(f"picam: {PROGRAM} is not installed; run: sudo apt install rpicam-apps") from None
    except subprocess.TimeoutExpired:
        raise Disconnected(f"picam: {PROGRAM} does not answer") from None
    cameras: dict[str, Listed] = {}
    modes: list[SensorMode] = []
    bits = 0
    for line in (done.stdout + done.stderr).decode(errors="replace").splitlines():
        if camera := re.match(r"(\d) : (\S+)", line):
            modes = []
            cameras[camera[1]] = Listed(camera[2], modes)
        # Such as: 'SRGGB10_CSI2P' : 640x480 [206.65 fps - (1000, 752)/1280x960 crop]
        if format := re.search(r"'[A-Z]+(\d+)\w*' :", line):
            bits = int(format[1])
        if mode := re.search(r"(\d+)x(\d+) \[.*/(\d+)x(\d+) crop", line):
            modes.append(SensorMode(int(mode[1]), int(mode[2]), bits, int(mode[3]) * int(mode[4])))
    return cameras


def whole_sensor_mode(modes: list[SensorMode], size: tuple[int, int]) -> SensorMode:
    """Of the modes that see the whole sensor, the smallest that has `size` pixels, or else the largest."""
    area = max(mode.area for mode in modes)
    whole = sorted((mode for mode in modes if mode.area == area), key=lambda mode: mode.width)
    return next((mode for mode in whole if mode.width >= size[0] and mode.height >= size[1]), whole[-1])


class PiCamera(Source):
    """`name` is picam, or picam:1 for the second camera. Each iteration starts the program afresh.

    Without `size`, frames are 640 pixels wide and have the sensor's shape.
    """

    live = True
    patience = 15.0  # the program is slow to start on a small board

    def __init__(self, name: str, size: tuple[int, int] | None) -> None:
        if not (parts := re.fullmatch(r"picam(?::(\d))?", name)):
            raise SourceError(f"{name}: a Raspberry Pi camera is named picam, picam:0 or picam:1")
        self.origin, self.number, self.size = name, parts[1] or "0", size

    def __iter__(self) -> Iterator[Frame]:
        command, layout = self._configure()
        with tempfile.TemporaryFile(buffering=0) as log, self._start(command, log) as process:
            frames = raw_frames(cast(BufferedReader, process.stdout), self.origin, layout)
            newest = NewestFrames(self, frames)
            try:
                for frame in newest:
                    if log.tell() > MAX_LOG:  # the program shares our position in the file
                        log.truncate(log.seek(0))
                    yield frame
            except Disconnected:
                raise
            except SourceError:  # it died within a frame, and its log says why
                pass
            finally:
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(1)
                process.kill()
                newest.join()
            raise self._explain(log)

    def _configure(self) -> tuple[list[str], FrameLayout]:
        """The command line, and the layout of the frames that it writes."""
        # Not -v 0: that silences libcamera, which alone tells a forbidden camera from a missing one.
        command = [
            PROGRAM,
            "--camera",
            self.number,
            "-t",
            "0",
            "-n",
            "--codec",
            "yuv420",
            "--flush",
            "-o",
            "-",
        ]
        width, height = self.size or CAMERA_SIZE
        # A camera that is not listed is started all the same, to learn from the program what is wrong.
        if (camera := list_cameras().get(self.number)) and camera.modes:
            mode = whole_sensor_mode(camera.modes, (width, height))
            command += ["--mode", f"{mode.width}:{mode.height}:{mode.bits}"]
            if self.size is None:  # the program crops the sensor to the shape that it is asked for
                height = width * mode.height // mode.width
        padded, height = -(-width // ALIGNMENT) * ALIGNMENT, height + height % 2
        layout = FrameLayout(
            self.origin, (width, height), "yuv420p", True, padded, left=(padded - width) // 2
        )
        return [*command, "--width", str(padded), "--height", str(height)], layout

    def _start(self, command: list[str], log: IO[bytes]) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            env={"LIBCAMERA_LOG_LEVELS": "*:ERROR", **os.environ},
            start_new_session=True,  # Ctrl-C reaches only us, and we stop the program
        )

    def _explain(self, log: IO[bytes]) -> SourceError:
        log.seek(max(log.seek(0, os.SEEK_END) - MAX_LOG, 0))
        said = log.read().decode(errors="replace").strip()
        if "Permission denied" in said:
            remedy = "run: sudo usermod -aG video $USER, and log in again"
            return self._open_error(f"{self.origin}: no permission to open the camera; {remedy}")
        if "failed to acquire camera" in said:
            return self._open_error(f"{self.origin}: another program is using the camera; stop that program")
        if "no cameras available" in said or "camera is not available" in said:
            return Disconnected(f"{self.origin}: no such camera; check its ribbon cable, with the power off")
        last = said.rpartition("\n")[2]
        return Disconnected(f"{self.origin}: {PROGRAM} stopped ({last or 'it gave no reason'})")

"""A Raspberry Pi camera, through the rpicam-vid program, which drives the board's image processor."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedReader
from typing import IO, cast

from rankeye_sensor.layouts import CAMERA_SIZE, Layout
from rankeye_sensor.newest import Newest
from rankeye_sensor.source import Disconnected, Frame, Source, SourceError
from rankeye_sensor.uncompressed import raw_frames

PROGRAM = "rpicam-vid"
# It pads rows to 64 or 128 bytes, by the board, and does not say which. Such a width needs no padding.
ALIGNMENT = 128


class PiCamera(Source):
    """`name` is picam, or picam:1 for the second camera. Each iteration starts the program afresh."""

    live = True
    patience = 15.0  # the program is slow to start on a small board

    def __init__(self, name: str, size: tuple[int, int] | None) -> None:
        if not (parts := re.fullmatch(r"picam(?::(\d))?", name)):
            raise SourceError(f"{name}: a Raspberry Pi camera is named picam, picam:0 or picam:1")
        self.name = name
        width, height = size or CAMERA_SIZE
        wide, height = -(-width // ALIGNMENT) * ALIGNMENT, height + height % 2
        self.layout = Layout(name, (width, height), "yuv420p", True, wide, left=(wide - width) // 2)
        self.command = [PROGRAM, "--camera", parts[1] or "0", "--width", str(wide), "--height", str(height)]
        self.command += ["-t", "0", "-n", "-v", "0", "--codec", "yuv420", "--flush", "-o", "-"]

    def __iter__(self) -> Iterator[Frame]:
        with tempfile.TemporaryFile() as log, self._start(log) as process:
            frames = raw_frames(cast(BufferedReader, process.stdout), self.name, self.layout)
            newest = Newest(self, self.name, frames)
            try:
                yield from newest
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

    def _start(self, log: IO[bytes]) -> "subprocess.Popen[bytes]":
        try:
            return subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                env={"LIBCAMERA_LOG_LEVELS": "*:ERROR", **os.environ},
                start_new_session=True,  # Ctrl-C is for us, and we stop it
            )
        except FileNotFoundError:
            remedy = "run: sudo apt install rpicam-apps"
            raise SourceError(f"{self.name}: {PROGRAM} is not installed; {remedy}") from None

    def _explain(self, log: IO[bytes]) -> SourceError:
        log.seek(max(log.seek(0, os.SEEK_END) - 4096, 0))
        said = log.read().decode(errors="replace").strip()
        if "Permission denied" in said:
            remedy = "run: sudo usermod -aG video $USER, and log in again"
            return self._refusal(f"{self.name}: no permission to open the camera; {remedy}")
        if "failed to acquire camera" in said:
            return self._refusal(f"{self.name}: another program is using the camera; stop that program")
        if "no cameras available" in said or "camera is not available" in said:
            return Disconnected(f"{self.name}: no such camera; check its ribbon cable, with the power off")
        last = said.rpartition("\n")[2]
        return Disconnected(f"{self.name}: {PROGRAM} stopped ({last or 'it gave no reason'})")

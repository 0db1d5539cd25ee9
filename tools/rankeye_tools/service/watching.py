"""Answering a source's frames: a clip is followed as a stream, and a still picture stands alone."""

from collections.abc import Sequence
from typing import NamedTuple

from rankeye import Recognizer, Sighting, Stream
from rankeye_sensor import ROTATIONS, Box, Frame
from rankeye_tools.options import min_size_in


class Settings(NamedTuple):
    """How a session looks at its source. Sizes and areas are in pixels of the rotated, full-size picture."""

    min_size: int | None = None  # the width of the smallest face or object to find
    rotate: int = 0  # degrees clockwise: 0, 90, 180 or 270
    ignore_areas: Sequence[Box] = ()  # whatever has its centre in one of these is not reported
    sequence: bool = False  # follow still pictures as the frames of one clip
    max_fps: float | None = None  # look at no more frames a second than this
    wait_for_source: bool = False  # keep trying a camera that is absent at the start, rather than fail

    def check(self) -> None:
        """Raises ValueError for a value that cannot be used."""
        if self.rotate not in ROTATIONS:
            raise ValueError(f"rotate must be 0, 90, 180 or 270, not {self.rotate!r}")
        if self.max_fps is not None and not self.max_fps > 0:
            raise ValueError(f"max_fps must be above 0, not {self.max_fps!r}")
        for area in self.ignore_areas:
            if len(area) != 4 or min(area[:2]) < 0 or min(area[2:]) < 1:
                raise ValueError(f"an area to ignore is (x, y, width, height) in pixels, not {area!r}")


class Watcher:
    def __init__(self, model: Recognizer, settings: Settings) -> None:
        self.model, self.settings = model, settings
        self.stream: Stream | None = None
        self.clip: str | None = None
        self.next_track = 1  # after those of earlier streams, so that an id means one track in the whole run

    def continues(self, frame: Frame) -> bool:
        """Whether a frame is the next of the stream that is being followed."""
        if self.stream is None or (frame.time is None and not self.settings.sequence):
            return False
        return (
            _clip(frame) == self.clip
            and (min_size_in(frame, self.settings.min_size) or 0) == self.stream.min_size
        )

    def forget(self) -> None:
        """Let the next frame begin a new stream."""
        if self.stream:
            self.next_track, self.stream = self.stream.next_track, None

    def see(self, frame: Frame) -> list[Sighting]:
        """Who or what is in a frame, outside the areas to ignore."""
        areas = [frame.from_original(area) for area in self.settings.ignore_areas]
        return [sighting for sighting in self._recognise(frame) if not _is_in(sighting.box, areas)]

    def _recognise(self, frame: Frame) -> list[Sighting]:
        min_size = min_size_in(frame, self.settings.min_size)
        if not self.continues(frame):
            self.forget()
        if frame.time is None and not self.settings.sequence:
            return self.model.identify(frame.pixels, min_size)
        if self.stream is None:
            self.stream, self.clip = self.model.stream(min_size, self.next_track), _clip(frame)
        return self.stream.push(frame.pixels, frame.time)


def _is_in(box: Box, areas: Sequence[Box]) -> bool:
    x, y = box[0] + box[2] // 2, box[1] + box[3] // 2
    return any(left <= x < left + width and top <= y < top + height for left, top, width, height in areas)


def _clip(frame: Frame) -> str | None:
    return None if frame.time is None else frame.origin

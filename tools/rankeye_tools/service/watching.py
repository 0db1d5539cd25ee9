"""Answering a source's frames: a clip is followed as a stream, and a still picture stands alone."""

from collections.abc import Sequence
from typing import NamedTuple

from rankeye import Recognizer, Sighting, Stream
from rankeye.image.plane import plane_of
from rankeye.locate.area import checked_areas, painted
from rankeye_sensor import ROTATIONS, Box, Frame
from rankeye_tools.options import min_size_in


class Settings(NamedTuple):
    """How a session looks at its source. Sizes and areas are in pixels of the rotated, full-size picture."""

    min_size: int | None = None  # the width of the smallest face or object to find
    rotate: int = 0  # degrees clockwise: 0, 90, 180 or 270
    ignore_areas: Sequence[Box] = ()  # whatever has its centre in one of these is not looked for
    sequence: bool = False  # follow still pictures as the frames of one clip
    max_fps: float | None = None  # look at no more frames a second than this
    wait_for_source: bool = False  # keep trying a camera that is absent at the start, rather than fail

    def check(self) -> None:
        """Raises ValueError for a value that cannot be used."""
        if self.rotate not in ROTATIONS:
            raise ValueError(f"rotate must be 0, 90, 180 or 270, not {self.rotate!r}")
        if self.max_fps is not None and not self.max_fps > 0:
            raise ValueError(f"max_fps must be above 0, not {self.max_fps!r}")
        checked_areas(self.ignore_areas)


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
        areas = [area for area in map(frame.from_original, self.settings.ignore_areas) if min(area[2:])]
        min_size = min_size_in(frame, self.settings.min_size)
        if not self.continues(frame):
            self.forget()
        if frame.time is None and not self.settings.sequence:
            return self.model.identify(frame.pixels, min_size or self.model.finest, areas)
        if self.stream is None:
            self.stream, self.clip = self.model.stream(min_size, self.next_track, areas), _clip(frame)
        return self.stream.push(frame.pixels, frame.time)


def painted_out(frame: Frame, areas: Sequence[Box]) -> Frame:
    """The frame with the areas painted grey, so that a portrait on the wall is not found."""
    plane = painted(plane_of(frame.pixels), [frame.from_original(area) for area in areas])
    return frame._replace(pixels=plane.buffer())


def _clip(frame: Frame) -> str | None:
    return None if frame.time is None else frame.origin

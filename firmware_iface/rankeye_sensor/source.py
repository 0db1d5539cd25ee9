"""The one interface behind which pictures, video, cameras and sensors deliver frames."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

from rankeye import Events

Box = tuple[int, int, int, int]  # x, y, width, height
ROTATIONS = 0, 90, 180, 270  # degrees clockwise


class SourceError(ValueError):
    """A source cannot give a frame. The message names it and the cause."""


class Disconnected(SourceError):
    """A live source is absent, has gone away or has fallen silent. Iterating it again opens it afresh."""


class Frame(NamedTuple):
    """One grey picture, and where it came from. A sensor's contrast events are rebuilt into a picture."""

    pixels: memoryview  # uint8, of shape (height, width): what `identify` takes
    origin: str  # the file or device
    size: tuple[int, int]  # the original's width and height, larger than `pixels` if it was reduced
    time: float | None = None  # seconds since its clip began; None for a still picture
    colour: Callable[[], bytes] | None = None  # gives `pixels` as packed RGB, where the source has colour
    events: Events | None = None  # what `pixels` was rebuilt from, if a sensor sent events

    @property
    def height(self) -> int:
        return len(self.pixels)

    @property
    def width(self) -> int:
        return self.pixels.nbytes // len(self.pixels)

    def in_original(self, box: Box) -> Box:
        """A box in `pixels`, moved to the original's coordinates."""
        x, y, width, height = box
        across, down = self.size[0] / self.width, self.size[1] / self.height
        return round(x * across), round(y * down), round(width * across), round(height * down)

    def from_original(self, box: Box) -> Box:
        """A box in the original's coordinates, moved to those of `pixels`."""
        x, y, width, height = box
        across, down = self.width / self.size[0], self.height / self.size[1]
        return round(x * across), round(y * down), round(width * across), round(height * down)

    def rotated(self, degrees: int) -> "Frame":
        """The frame turned clockwise by one of ROTATIONS. A turned frame has no `events`."""
        if degrees not in ROTATIONS:
            raise ValueError(f"a picture can be rotated by 0, 90, 180 or 270 degrees, not {degrees!r}")
        if not degrees:
            return self
        width, height, size, colour = self.width, self.height, self.size, self.colour

        def rotated_colour() -> bytes:
            assert colour
            packed = bytearray(colour())
            for channel in range(3):
                packed[channel::3] = _rotated(bytes(packed[channel::3]), width, degrees)
            return bytes(packed)

        shape, size = ((width, height), size) if degrees == 180 else ((height, width), (size[1], size[0]))
        pixels = grey_pixels(_rotated(self.pixels.tobytes(), width, degrees), *shape)
        return Frame(pixels, self.origin, size, self.time, colour and rotated_colour)


class Source(ABC):
    """Frames in order. It holds a file or device only while it is being iterated.

    A live source gives its newest frame, with `time` counted from the first frame that it ever gave. It
    raises Disconnected if no frame comes within `patience` seconds.
    """

    origin = ""  # the file, folder or device, by a name that is safe to show
    live = False  # whether frames go by even if nobody reads them
    piped = False  # whether another program writes the frames, and may start late or never stop
    dropped = 0  # frames passed over or damaged, in all iterations so far
    patience = 5.0  # seconds
    _began: float | None = None

    @abstractmethod
    def __iter__(self) -> Iterator[Frame]: ...

    def _open_error(self, message: str) -> SourceError:
        """The error for a device that is forbidden or busy.

        That is final on the first try. A device that has worked before is probably being plugged in again,
        so it counts as Disconnected, which callers retry.
        """
        return SourceError(message) if self._began is None else Disconnected(message)

    def _now(self) -> float:
        now = time.monotonic()
        if self._began is None:
            self._began = now
        return now - self._began


class RotatedSource(Source):
    """Another source's frames, turned clockwise by `degrees`."""

    def __init__(self, source: Source, degrees: int) -> None:
        self.source, self.degrees = source, degrees
        self.origin, self.live, self.piped = source.origin, source.live, source.piped

    def __iter__(self) -> Iterator[Frame]:
        for frame in self.source:
            self.dropped = self.source.dropped
            yield frame.rotated(self.degrees)


def _rotated(data: bytes, width: int, degrees: int) -> bytes:
    """Each row of a picture that is turned by a quarter is one column of the original, which is a slice."""
    if degrees == 180:
        return data[::-1]
    if degrees == 90:
        return b"".join([data[column - width :: -width] for column in range(width)])
    return b"".join([data[column::width] for column in reversed(range(width))])


def grey_pixels(data: bytes, width: int, height: int) -> memoryview:
    """Rows without padding, as a 2-D buffer. Nothing is copied."""
    return memoryview(data).cast("B", (height, width))

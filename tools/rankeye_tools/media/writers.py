"""Saving a run of pictures: as one picture, an animation, a video or a folder, by the name given."""

import io
import os
from abc import ABC, abstractmethod
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image, ImageOps

from rankeye.files import write_atomically
from rankeye_sensor import Frame
from rankeye_tools.media.sources import PICTURE_SUFFIXES, VIDEO_SUFFIXES, suffix_of

if TYPE_CHECKING:
    from av import VideoStream
    from av.container import OutputContainer

STILL_MILLISECONDS = 200  # how long a picture that is not from a clip is shown
ANIMATION_SIDE = 640
MAX_ANIMATION_PIXELS = 150_000_000  # of all frames together, since Pillow holds them in memory
VIDEO_SIDE = 3840


class Writer(ABC):
    """Touches nothing until the first picture. `close` keeps what came before a failure or Ctrl-C."""

    def __init__(self, path: str) -> None:
        self.path = path

    @abstractmethod
    def write(self, picture: Image.Image, frame: Frame) -> None:
        """Add `picture`, which shows `frame`."""

    @abstractmethod
    def close(self) -> None: ...


def open_writer(path: str) -> Writer:
    suffix = suffix_of(path)
    if os.path.isdir(path) or suffix not in PICTURE_SUFFIXES | VIDEO_SUFFIXES:
        return FolderWriter(path)
    if suffix not in WRITER_OF_SUFFIX:
        raise ValueError(f"{path}: cannot save as {suffix}; use {', '.join(WRITER_OF_SUFFIX)} or a folder")
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise ValueError(f"{path}: its folder does not exist")
    return WRITER_OF_SUFFIX[suffix](path)


class FolderWriter(Writer):
    """A JPEG for each frame. Its number leads its name, so that it never takes the name of an original."""

    count = 0

    def write(self, picture: Image.Image, frame: Frame) -> None:
        os.makedirs(self.path, exist_ok=True)
        picture.save(Path(self.path, f"{self.count:06}-{Path(frame.origin).stem[:50]}.jpg"), quality=90)
        self.count += 1

    def close(self) -> None:
        pass


class PictureWriter(Writer):
    picture: Image.Image | None = None

    def write(self, picture: Image.Image, frame: Frame) -> None:
        if self.picture is not None:
            self.picture = None
            raise ValueError(
                f"{self.path}: one picture cannot hold several frames; save to a folder, .gif or .mp4"
            )
        self.picture = picture

    def close(self) -> None:
        if self.picture is not None:
            _save(self.picture, self.path, quality=90)


class Timeline:
    """Fits frames of any size, from any number of clips and stills, to one screen and one clock."""

    def __init__(self, longest_side: int) -> None:
        self.longest_side = longest_side
        self.size: tuple[int, int] | None = None
        self.milliseconds = 0
        self.step = STILL_MILLISECONDS
        self._time: float | None = None

    def fit(self, picture: Image.Image, time: float | None) -> Image.Image:
        """`picture` at the first one's size. `milliseconds` moves on, by `step`, to its start."""
        if self.size is None:
            shrink = max(1, max(picture.size) / self.longest_side)
            width, height = (max(2, int(side / shrink) // 2 * 2) for side in picture.size)  # H.264 wants even
            self.size = width, height
        else:
            if self._time is None:
                self.step = STILL_MILLISECONDS
            elif time is not None and time > self._time:
                self.step = max(1, round(1000 * time) - round(1000 * self._time))
            self.milliseconds += self.step
        self._time = time
        return picture if picture.size == self.size else ImageOps.pad(picture, self.size)


class AnimationWriter(Writer):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.timeline = Timeline(ANIMATION_SIDE)
        self.pictures: list[Image.Image] = []
        self.starts: list[int] = []

    def write(self, picture: Image.Image, frame: Frame) -> None:
        picture = self.timeline.fit(picture, frame.time)
        if (len(self.pictures) + 1) * picture.width * picture.height > MAX_ANIMATION_PIXELS:
            raise ValueError(
                f"{self.path}: an animation ends at {len(self.pictures)} such frames; save to .mp4"
            )
        self.pictures.append(_with_palette(picture) if suffix_of(self.path) == ".gif" else picture)
        self.starts.append(round(self.timeline.milliseconds, -1))  # GIF counts in hundredths of a second

    def close(self) -> None:
        if self.pictures:
            ends = [*self.starts[1:], self.starts[-1] + self.timeline.step]
            durations = [end - start for start, end in zip(self.starts, ends, strict=True)]
            first, *rest = self.pictures
            _save(first, self.path, save_all=True, append_images=rest, duration=durations, loop=0)


class VideoWriter(Writer):
    """H.264, which phones and browsers play."""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.timeline = Timeline(VIDEO_SIDE)
        self.output: tuple[OutputContainer, VideoStream] | None = None

    def write(self, picture: Image.Image, frame: Frame) -> None:
        import av

        picture = self.timeline.fit(picture, frame.time)
        if self.output is None:
            container = av.open(os.path.abspath(self.path), "w")  # absolute, so never taken for a URL
            stream = container.add_stream("h264", options={"preset": "veryfast"})
            stream.cctx.width, stream.cctx.height = picture.size
            stream.cctx.time_base = Fraction(1, 1000)
            container.start_encoding()
            self.output = container, stream
        container, stream = self.output
        encodable = av.VideoFrame.from_bytes(picture.convert("RGBA").tobytes(), *picture.size)
        encodable.pts = self.timeline.milliseconds
        container.mux(stream.encode(encodable))

    def close(self) -> None:
        if self.output is not None:
            container, stream = self.output
            with container:
                container.mux(stream.encode())


def _with_palette(picture: Image.Image) -> Image.Image:
    """Pillow would choose the colours from every pixel, which takes ten times as long as from a sample."""
    sample = picture.resize((80, 60), Image.Resampling.NEAREST)
    return picture.quantize(palette=sample.quantize(), dither=Image.Dither.NONE)


def _save(picture: Image.Image, path: str, **settings: object) -> None:
    encoded = io.BytesIO()
    picture.save(encoded, Image.registered_extensions()[suffix_of(path)], **settings)
    write_atomically(path, encoded.getvalue())


WRITER_OF_SUFFIX: dict[str, type[Writer]] = {
    **dict.fromkeys([".jpg", ".jpeg", ".png"], PictureWriter),
    **dict.fromkeys([".gif", ".webp"], AnimationWriter),
    **dict.fromkeys([".mp4", ".mkv", ".mov"], VideoWriter),
}

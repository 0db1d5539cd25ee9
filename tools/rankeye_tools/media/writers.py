"""Saving a run of pictures: as one picture, an animation, a video or a folder, by the name given."""

import errno
import io
import os
from abc import ABC, abstractmethod
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from PIL import Image, ImageOps
from PIL.PngImagePlugin import PngInfo

from rankeye.files import write_atomically
from rankeye_sensor import Frame
from rankeye_tools.media.folders import make_private_folder
from rankeye_tools.media.sources import PICTURE_SUFFIXES, VIDEO_SUFFIXES, suffix_of

if TYPE_CHECKING:
    from av import VideoStream
    from av.container import OutputContainer

STILL_MILLISECONDS = 200  # how long a picture that is not from a clip is shown
ANIMATION_SIDE = 640
MAX_ANIMATION_PIXELS = 150_000_000  # of all frames together, since Pillow holds them in memory
VIDEO_SIDE = 3840
# A comment in each file that was made from other files, and so can be made again.
COPY_MARK = "An annotated copy, made by rankeye"
MARK_REACH = 1 << 16  # bytes at each end of a file in which it is looked for


class Writer(ABC):
    """Touches nothing until the first picture. `close` keeps what came before a failure or Ctrl-C."""

    def __init__(self, path: str, replace: bool, from_files: bool) -> None:
        self.path, self.replace = path, replace
        self.comment = COPY_MARK if from_files else ""

    @abstractmethod
    def write(self, picture: Image.Image, frame: Frame) -> None:
        """Add `picture`, which shows `frame`."""

    @abstractmethod
    def close(self) -> None: ...

    def check(self, path: str) -> None:
        """Raise if writing to `path` would destroy something that cannot be made again."""
        if os.path.exists(path) and not os.path.isfile(path):
            raise OSError(errno.EINVAL, "a pipe or device, where a file was expected", path)
        if os.path.exists(path) and not self.replace and not _is_expendable(path):
            cause = "this file would be lost; choose another name, or give --replace"
            raise OSError(errno.EEXIST, cause, path)

    def _create(self, path: str) -> BinaryIO:
        """An empty file that only its owner can read, as it will show faces."""
        self.check(path)
        _make_private(path)
        return open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600))

    def _save(self, picture: Image.Image, **settings: object) -> None:
        """Write `self.path` in one step, so that a failure leaves any earlier file whole."""
        encoded, text = io.BytesIO(), PngInfo()
        text.add_text("Comment", self.comment)
        format = Image.registered_extensions()[suffix_of(self.path)]
        mark = {"PNG": {"pnginfo": text}, "WEBP": {"xmp": self.comment}}.get(
            format, {"comment": self.comment}
        )
        picture.save(encoded, format, **settings, **mark)  # type: ignore[arg-type]
        self.check(self.path)
        _make_private(self.path)
        write_atomically(self.path, encoded.getvalue(), private=True)


def open_writer(path: str, replace: bool = False, from_files: bool = True) -> Writer:
    """A writer for the kind of file that `path` names.

    It replaces an existing file only if that is an earlier annotated copy, or with `replace`. Pictures that
    are not `from_files` have no original, so what they are saved in does not count as a copy.
    """
    suffix = suffix_of(path)
    if os.path.isdir(path) or suffix not in PICTURE_SUFFIXES | VIDEO_SUFFIXES:
        return FolderWriter(path, replace, from_files)
    if suffix not in WRITER_OF_SUFFIX:
        raise ValueError(f"{path}: cannot save as {suffix}; use {', '.join(WRITER_OF_SUFFIX)} or a folder")
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise ValueError(f"{path}: its folder does not exist")
    writer = WRITER_OF_SUFFIX[suffix](path, replace, from_files)
    writer.check(path)
    return writer


def _is_expendable(path: str) -> bool:
    """Whether a file is empty or has COPY_MARK. Each format keeps its comment near the start or the end."""
    with open(path, "rb") as file:
        start = file.read(MARK_REACH)
        file.seek(max(file.seek(0, os.SEEK_END) - MARK_REACH, 0))
        return not start or COPY_MARK.encode() in start + file.read()


def _make_private(path: str) -> None:
    with suppress(FileNotFoundError):
        if os.stat(path).st_mode & 0o077:
            with suppress(PermissionError):  # a FAT card has no modes to set
                os.chmod(path, 0o600)


class FolderWriter(Writer):
    """A JPEG for each frame, named by its number and its source."""

    count = 0

    def write(self, picture: Image.Image, frame: Frame) -> None:
        make_private_folder(self.path)
        name = f"{self.count:06}-{Path(frame.origin).stem[:50]}.jpg"
        with self._create(os.path.join(self.path, name)) as file:
            picture.save(file, "JPEG", quality=90, comment=self.comment)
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
            self._save(self.picture, quality=90)


class Timeline:
    """Gives frames from any number of clips and stills one size, and times that only go forward."""

    def __init__(self, longest_side: int) -> None:
        self.longest_side = longest_side
        self.size: tuple[int, int] | None = None
        self.milliseconds = 0
        self.step = STILL_MILLISECONDS
        self._time: float | None = None

    def fit(self, picture: Image.Image, time: float | None) -> Image.Image:
        """`picture` at the size of the first one. Afterwards, `milliseconds` is when to show it."""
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
    def __init__(self, path: str, replace: bool, from_files: bool) -> None:
        super().__init__(path, replace, from_files)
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
            self._save(first, save_all=True, append_images=rest, duration=durations, loop=0)


class VideoWriter(Writer):
    """H.264, which phones and browsers play."""

    def __init__(self, path: str, replace: bool, from_files: bool) -> None:
        super().__init__(path, replace, from_files)
        self.timeline = Timeline(VIDEO_SIDE)
        self.output: tuple[OutputContainer, VideoStream] | None = None

    def write(self, picture: Image.Image, frame: Frame) -> None:
        import av

        picture = self.timeline.fit(picture, frame.time)
        if self.output is None:
            self._create(self.path).close()  # FFmpeg keeps the mode of a file that exists
            container = av.open(os.path.abspath(self.path), "w")  # absolute, so never taken for a URL
            container.metadata["comment"] = self.comment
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


WRITER_OF_SUFFIX: dict[str, type[Writer]] = {
    **dict.fromkeys([".jpg", ".jpeg", ".png"], PictureWriter),
    **dict.fromkeys([".gif", ".webp"], AnimationWriter),
    **dict.fromkeys([".mp4", ".mkv", ".mov"], VideoWriter),
}

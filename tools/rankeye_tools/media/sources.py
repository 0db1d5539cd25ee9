"""From what a user names on the command line to a `Source`."""

import os
from collections.abc import Callable, Iterator
from functools import partial

from rankeye.bundle import FilePath
from rankeye_sensor import Frame, RotatedSource, Source, SourceError
from rankeye_sensor.pipe import STDIN, WIRE, PipeSource
from rankeye_sensor.uncompressed import is_plain_y4m, plain_pgm
from rankeye_tools.media.folders import list_files

MAX_FRAME_PIXELS = 16_000_000  # within what `identify` takes; larger pictures are reduced
ENROLMENT_PIXELS = 2_100_000  # a face worth enrolling stays large enough in a photo reduced to this

# A file's content decides how it is read. These only tell a damaged picture from a note beside the pictures.
PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png", ".pgm", ".ppm", ".pbm", ".bmp", ".tif", ".tiff"}
PICTURE_SUFFIXES |= {".gif", ".webp", ".heic", ".heif", ".avif"}
VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mts", ".wmv", ".y4m", ".h264"}
# Only the name tells bare MJPEG from a single JPEG, as both begin alike.
MJPEG_SUFFIXES = {".mjpeg", ".mjpg"}
MEDIA_SUFFIXES = PICTURE_SUFFIXES | VIDEO_SUFFIXES | MJPEG_SUFFIXES
RECORDING_SUFFIX = ".rkw"  # a recording with a damaged start is still known by its name


class NotMediaError(SourceError):
    """The file is neither a picture nor a video, and its name does not claim to be."""


Report = Callable[[SourceError], None]


def open_source(
    name: FilePath,
    report: Report | None = None,
    max_pixels: int = MAX_FRAME_PIXELS,
    *,
    size: tuple[int, int] | None = None,
    format: str | None = None,
    live: bool = False,
    rotate: int = 0,
    password: str | None = None,
) -> Source:
    """The source called `name`. `report` is told of each file in a folder that cannot be read.

    `size` and `format` describe raw frames, or are asked of a camera. `live` lets a pipe skip frames.
    `rotate` turns every frame clockwise, by 90, 180 or 270 degrees. `password` is a network camera's.
    """
    same = partial(
        open_source,
        report=report,
        max_pixels=max_pixels,
        size=size,
        format=format,
        live=live,
        password=password,
    )
    if rotate:
        return RotatedSource(same(name), rotate)
    path = os.fspath(name)
    kind, _, rest = name.partition(":") if isinstance(name, str) else ("", "", "")
    if kind == "virtual" and rest:
        from rankeye_sensor.virtual import VirtualSensor

        return VirtualSensor(same(rest))
    if kind == "usb":
        from rankeye_sensor.usb_sensor import UsbSensor

        return UsbSensor(path)
    if kind == "picam":
        from rankeye_sensor.picam import PiCamera

        return PiCamera(path, size)
    if _is_camera(path):
        from importlib.util import find_spec

        from rankeye_sensor.camera import Camera

        return Camera(path, size, format, _decode_jpeg if find_spec("PIL") else None)
    if kind.isalnum() and rest.startswith("//"):
        from rankeye_tools.media.network import NetworkCamera

        return NetworkCamera(path, password, min(size[0] * size[1], max_pixels) if size else max_pixels)
    if path != STDIN and os.path.isdir(path):
        return FolderSource(path, report, max_pixels)
    raw = size and suffix_of(path) not in MEDIA_SUFFIXES
    if path == STDIN or raw or (os.path.exists(path) and not os.path.isfile(path)):
        if format == "mjpeg":
            raise SourceError(f"{path}: a pipe cannot carry mjpeg; give ffmpeg -f yuv4mpegpipe")
        return PipeSource(path, size, format or "gray", live)
    return FileSource(path, max_pixels)


def _is_camera(path: str) -> bool:
    """Whether a path is a V4L2 device. A missing path in /dev counts as a camera that is unplugged."""
    real = os.path.realpath(path)
    absent = path.startswith("/dev/") and not path.startswith("/dev/shm/") and not os.path.exists(path)
    return absent or real.startswith("/dev/video")


def _decode_jpeg(data: bytes, origin: str) -> Frame:
    from rankeye_tools.media import pictures

    return pictures.camera_jpeg(data, origin, MAX_FRAME_PIXELS)


def suffix_of(path: FilePath) -> str:
    return os.path.splitext(path)[1].lower()


class FileSource(Source):
    """A picture, animation, video or recording, reduced to at most `max_pixels`. It may raise SourceError."""

    def __init__(self, path: FilePath, max_pixels: int = MAX_FRAME_PIXELS) -> None:
        self.origin = os.fspath(path)
        self.max_pixels = max_pixels

    def __iter__(self) -> Iterator[Frame]:
        try:
            yield from self._decode()
        except OSError as error:
            raise SourceError(f"{self.origin}: {error.strerror or error}") from None

    def _decode(self) -> Iterator[Frame]:
        suffix = suffix_of(self.origin)
        with open(self.origin, "rb") as file:
            if not file.seekable():  # Pillow would read it to its end, which may never come
                raise SourceError(f"{self.origin}: a pipe or device, where a file was expected")
            empty = not file.peek(1)
            if frame := plain_pgm(file, self.origin, self.max_pixels):  # a board has no Pillow
                yield frame
                return
            if file.peek().startswith(WIRE) or suffix == RECORDING_SUFFIX or is_plain_y4m(file.peek()):
                pipe = PipeSource(self.origin)
                for frame in pipe:
                    self.dropped = pipe.dropped
                    yield frame
                return
            if not empty:
                from rankeye_tools.media import pictures

                if suffix not in MJPEG_SUFFIXES and (picture := pictures.open_picture(file, self.origin)):
                    yield from pictures.frames(picture, self.origin, self.max_pixels)
                    return
                from rankeye_tools.media import video

                if clip := video.open_video(file):
                    yield from video.frames(clip, self.origin, self.max_pixels)
                    return
        if suffix in MEDIA_SUFFIXES:
            cause = (
                "the file is empty" if empty else "damaged, or not the picture or video that its name says"
            )
            raise SourceError(f"{self.origin}: {cause}")
        raise NotMediaError(f"{self.origin}: not a picture or video that rankeye can read")


class FolderSource(Source):
    """Every file in and below a folder. An unreadable file's error goes to `report`, or else is raised."""

    def __init__(self, path: FilePath, report: Report | None, max_pixels: int) -> None:
        self.origin = os.fspath(path)
        self.report = report
        self.max_pixels = max_pixels

    def __iter__(self) -> Iterator[Frame]:
        found = False
        for path in list_files(self.origin):
            try:
                for frame in FileSource(path, self.max_pixels):
                    found = True
                    yield frame
            except SourceError as error:
                if self.report is None:
                    raise
                self.report(error)
        if not found:
            raise SourceError(f"{self.origin}: the folder holds no readable picture or video")

"""Video files, through PyAV, to upright grey frames with square pixels."""

import math
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO, cast

import av
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from PIL import Image

from rankeye_sensor import Frame, SourceError, grey_pixels
from rankeye_sensor.uncompressed import USUAL_RATE
from rankeye_tools.media.pictures import SIDEWAYS, reduction, turned

# Not all that FFmpeg knows: it would render a text file as video, and follow a playlist to other files.
CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,ivf,nut,dv,mxf"
BARE_STREAMS = "yuv4mpegpipe,h264,hevc,m4v,mpegvideo,mjpeg,mpjpeg"
MAX_VIDEO_PIXELS = 8192 * 8192
TURN_OF_ANGLE = {
    90: Image.Transpose.ROTATE_90,
    180: Image.Transpose.ROTATE_180,
    270: Image.Transpose.ROTATE_270,
}


def open_video(file: BinaryIO) -> InputContainer | None:
    """The video in `file`, or None if it holds something else."""
    file.seek(0)
    options = {"format_whitelist": f"{CONTAINERS},{BARE_STREAMS}", "max_pixels": str(MAX_VIDEO_PIXELS)}
    try:
        clip = av.open(file, "r", options=options)
    except av.FFmpegError:
        return None
    if not clip.streams.video:
        clip.close()
        return None
    return clip


def frames(clip: InputContainer, path: str, max_pixels: int) -> Iterator[Frame]:
    with clip:
        stream = clip.streams.video[0]
        rate = float(stream.guessed_rate or USUAL_RATE)
        stretch = float(stream.sample_aspect_ratio or 1)
        scaler = VideoReformatter()  # one for all frames: setting it up costs more than using it
        start = None
        count = 0
        try:
            for decoded in clip.decode(stream):
                time = count / rate if decoded.time is None else decoded.time
                start = time if start is None else start
                yield as_frame(decoded, scaler, stretch, path, max_pixels, time - start)
                count += 1
        except av.FFmpegError as error:
            raise SourceError(
                f"{path}: the video cannot be read past frame {count} ({error.strerror})"
            ) from None
        if count == 0:
            raise SourceError(f"{path}: the video has no frame that can be read")


def as_frame(
    decoded: av.VideoFrame, scaler: VideoReformatter, stretch: float, path: str, max_pixels: int, time: float
) -> Frame:
    """A decoded frame in grey, upright and within `max_pixels`. `stretch` is the pixels' aspect ratio."""
    width, height = max(1, round(decoded.width * stretch)), decoded.height
    factor = reduction((width, height), max_pixels)
    reduced = math.ceil(width / factor), math.ceil(height / factor)
    turn = TURN_OF_ANGLE.get(decoded.rotation % 360)
    shape, size = reduced, (decoded.width, decoded.height)
    if turn in SIDEWAYS:
        shape, size = shape[::-1], size[::-1]
    grey = grey_pixels(_convert(decoded, scaler, reduced, "L", turn), *shape)
    return Frame(grey, path, size, time, partial(_rgb, decoded, reduced, turn))


def _rgb(decoded: av.VideoFrame, size: tuple[int, int], turn: Image.Transpose | None) -> bytes:
    return bytes(_convert(decoded, VideoReformatter(), size, "RGB", turn))


def _convert(
    decoded: av.VideoFrame,
    scaler: VideoReformatter,
    size: tuple[int, int],
    mode: str,
    turn: Image.Transpose | None,
) -> bytes:
    """Upright rows without padding. They are copied only if FFmpeg's are not."""
    format, row = ("gray", size[0]) if mode == "L" else ("rgb24", 3 * size[0])
    (plane,) = scaler.reformat(decoded, *size, format, interpolation="AREA").planes
    rows = cast(bytes, memoryview(plane).toreadonly())  # any buffer will do
    if turn is None and plane.line_size == row:
        return rows
    return turned(Image.frombuffer(mode, size, rows, "raw", mode, plane.line_size, 1), turn).tobytes()

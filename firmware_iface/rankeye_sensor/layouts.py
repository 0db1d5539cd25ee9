"""Where the grey levels lie in an uncompressed frame."""

from typing import NamedTuple

from rankeye.image.plane import MAX_PIXELS, MAX_SIDE
from rankeye_sensor.source import SourceError, grey_pixels


class PixelFormat(NamedTuple):
    """Where a format keeps its luma (the grey levels), and how much chroma follows."""

    step: int = 1  # bytes from one pixel's luma to the next
    first: int = 0  # the first luma's offset
    planes: int = 0  # chroma and alpha planes after the luma plane
    across: int = 1  # pixels across, and down, that share one sample of those planes
    down: int = 1


CAMERA_SIZE = 640, 480  # asked of a camera by default
# By ffmpeg's names.
FORMATS = {
    "gray": PixelFormat(),
    "yuv420p": PixelFormat(planes=2, across=2, down=2),
    "nv12": PixelFormat(planes=2, across=2, down=2),
    "yuv411p": PixelFormat(planes=2, across=4),
    "yuv422p": PixelFormat(planes=2, across=2),
    "yuv444p": PixelFormat(planes=2),
    "yuva444p": PixelFormat(planes=3),
    "yuyv422": PixelFormat(step=2),
    "uyvy422": PixelFormat(step=2, first=1),
}
# Video has black at 16 and white at 235. Contrast is measured from black, so it must be at 0.
FULL_RANGE = bytes(min(max(((level - 16) * 255 + 109) // 219, 0), 255) for level in range(256))


class FrameLayout:
    def __init__(
        self,
        origin: str,
        size: tuple[int, int],
        format: str,
        full_range: bool,
        stride: int = 0,
        left: int = 0,
    ) -> None:
        """If rows of luma are padded, `stride` is the bytes in each, and `left` those before the picture."""
        self.size = width, height = size
        if not 0 < min(size) <= max(size) <= MAX_SIDE or width * height > MAX_PIXELS:
            raise SourceError(f"{origin}: a frame must have 1 to {MAX_PIXELS:,} pixels, not {width}x{height}")
        self.step, self.first, planes, across, down = FORMATS[format]
        self.stride = stride or -(-width // self.step) * self.step**2  # packed formats hold whole pairs
        self.stride = max(self.stride, width * self.step)  # a driver may report too short a row
        self.left, self.full_range = left, full_range
        self.luma_bytes = self.stride * height
        self.frame_bytes = self.luma_bytes + planes * -(-self.stride // across) * -(-height // down)

    def grey(self, data: bytes) -> memoryview:
        """The grey picture in a frame's bytes. Only the first `luma_bytes` are needed."""
        width, height = self.size
        row = width * self.step
        if self.stride == row:
            luma = data[self.first : self.luma_bytes : self.step]
        else:
            starts = range(self.left, self.luma_bytes, self.stride)
            luma = b"".join([data[at : at + row] for at in starts])[self.first :: self.step]
        return grey_pixels(luma if self.full_range else luma.translate(FULL_RANGE), width, height)

"""Grey pictures."""

from typing import Any, Final

from librt.vecs import extend, vec
from mypy_extensions import i64, u8, u16, u64

MAX_PIXELS: Final = 1 << 24
MAX_SIDE: Final = 1 << 15  # so that a position in Q16 fits 32 bits
BAND: Final = 16  # rows of a halving made at a time, to stay in the cache


class Picture:
    """A frame in any form, which can work out its grey levels."""

    def plane(self) -> "Plane":
        raise NotImplementedError


class Plane(Picture):
    """Grey levels, row after row with no padding. Pixel (x, y) covers x to x + 1 and y to y + 1."""

    def __init__(self, pixels: vec[u8], width: i64, height: i64) -> None:
        self.pixels = pixels
        self.width = width
        self.height = height

    def plane(self) -> "Plane":
        return self

    def buffer(self) -> memoryview:
        """The pixels as a read-only 2-D uint8 buffer."""
        return memoryview(self.pixels).cast("B", (int(self.height), int(self.width)))

    def cut(self, left: i64, top: i64, width: i64, height: i64, gap: i64 = 1) -> "Plane":
        """`height` rows, `gap` apart, of a rectangle that must lie inside."""
        start = top * self.width + left
        if width == self.width and gap == 1:
            return Plane(self.pixels[start : start + height * width], width, height)
        return Plane(spaced_runs(self.pixels, start, gap * self.width, width, height), width, height)

    def halved(self) -> "Plane":
        """The mean of each 2x2 block, rounded half up. An odd last row or column is dropped."""
        width, height = self.width >> 1, self.height >> 1
        if not width or not height:
            return Plane(vec[u8](), width, height)
        even = self.cut(0, 0, 2 * width, self.height) if self.width & 1 else self
        return _halving(memoryview(even.pixels), width, height)


def _halving(larger: memoryview, width: i64, height: i64) -> Plane:
    """`larger` holds rows of twice the `width`, in one dimension."""
    pixels, row = vec[u8](capacity=width * height), vec[u8]([0] * width)
    # Reading two neighbours as one number leaves a loop with no stride, which vectorises.
    pairs = larger.cast("H")
    for top in range(i64(0), height, BAND):
        band = vec[u16](pairs[2 * top * width : 2 * min(top + BAND, height) * width])
        start: i64 = 0
        while start < len(band):
            _average_pairs(band[start : start + width], band[start + width : start + 2 * width], row)
            pixels = extend(pixels, row)
            start += 2 * width
    return Plane(pixels, width, height)


def spaced_runs(pixels: vec[u8], start: i64, stride: i64, width: i64, count: i64) -> vec[u8]:
    """`count` runs of `width` bytes, `stride` apart from `start` on, joined."""
    rows = vec[u8](capacity=width * count)
    for row in range(count):
        rows = extend(rows, pixels[start + row * stride : start + row * stride + width])
    return rows


def _average_pairs(upper: vec[u16], lower: vec[u16], out: vec[u8]) -> None:
    n = u64(len(out))
    if u64(len(upper)) != n or u64(len(lower)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        a, b = upper[i64(k)], lower[i64(k)]
        out[i64(k)] = u8(((a & 255) + (a >> 8) + (b & 255) + (b >> 8) + 2) >> 2)
        k += 1


def check_size(width: int, height: int) -> None:
    if not 0 < min(width, height) <= max(width, height) <= MAX_SIDE or width * height > MAX_PIXELS:
        limits = f"1 to {MAX_PIXELS:,} pixels and no side above {MAX_SIDE:,}"
        raise ValueError(f"a frame must have {limits}, not {width}x{height}")


class Buffer(Picture):
    """A caller's frame, of which only what is asked for is read."""

    def __init__(self, view: memoryview, width: i64, height: i64) -> None:
        self.view = view
        self.width = width
        self.height = height

    def plane(self) -> Plane:
        view = self.view
        packed = view.cast("B") if view.c_contiguous else memoryview(view.tobytes())
        return Plane(vec[u8](packed), self.width, self.height)

    def cut(self, left: i64, top: i64, width: i64, height: i64, gap: i64) -> Plane:
        """As `Plane.cut`. The other rows are not read."""
        rows = Buffer(self.view[top : top + height * gap : gap], self.width, height).plane()
        return rows if width == self.width else rows.cut(left, 0, width, height)

    def halved(self) -> Plane:
        if self.width & 1 or not self.view.c_contiguous:
            return self.plane().halved()
        return _halving(self.view.cast("B"), self.width >> 1, self.height >> 1)


def plane_of(frame: Any) -> Plane:
    """A copy of any 2-D buffer of unsigned bytes, or the picture that events stand for."""
    return checked(frame).plane()


def checked(frame: Any) -> Picture:
    """Raise if the frame is not one that `plane_of` takes. No pixel is read yet."""
    if isinstance(frame, Picture):
        return frame
    try:
        view = memoryview(frame)
    except (TypeError, ValueError):  # numpy raises the second for types that no buffer can hold
        raise TypeError(f"a frame must be a 2-D uint8 buffer, not {type(frame).__name__}") from None
    shape = view.shape or ()
    if len(shape) != 2:
        advice = "; convert colour to grey first" if len(shape) == 3 else ""
        raise ValueError(f"a frame must have the shape (height, width), not {shape}{advice}")
    if view.format not in ("B", "@B", "=B", "<B", ">B"):
        kind = getattr(frame, "dtype", f"buffer format {view.format!r}")
        raise TypeError(f"a frame must hold uint8 grey levels, not {kind}")
    height, width = shape
    check_size(width, height)
    return Buffer(view, width, height)

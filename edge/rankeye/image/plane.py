"""Grey pictures, and the pyramid of their halvings."""

from typing import Any, Final

from librt.vecs import extend, vec
from mypy_extensions import i64, u8, u16, u64

MAX_PIXELS: Final = 1 << 24
MAX_SIDE: Final = 1 << 15  # so that a position in Q16 fits 32 bits
PART_COST: Final = 10  # a pixel that is cut out and halved costs so many of a whole frame's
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
        pixels = vec[u8](capacity=width * height)
        if not width or not height:
            return Plane(pixels, width, height)
        row = vec[u8]([0] * width)
        # Reading two neighbours as one number leaves a loop with no stride, which vectorises.
        even = self.cut(0, 0, 2 * width, self.height) if self.width & 1 else self
        pairs = memoryview(even.pixels).cast("H")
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


class _Buffer(Picture):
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
        rows = _Buffer(self.view[top : top + height * gap : gap], self.width, height).plane()
        return rows if width == self.width else rows.cut(left, 0, width, height)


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
    return _Buffer(view, width, height)


class Pyramid:
    """A picture and its halvings, each made when it is first needed.

    A stream often needs only a face's surroundings, so a caller's buffer is not even copied until then.
    """

    def __init__(self, picture: Picture) -> None:
        source = picture if isinstance(picture, _Buffer) else picture.plane()
        self.width: i64 = source.width
        self.height: i64 = source.height
        self.source: _Buffer | Plane = source
        self.planes = [source] if isinstance(source, Plane) else []
        self.spare: i64 = self.width * self.height // PART_COST  # pixels that are cheaper to take in parts
        # image/noise.py works these out when they are first needed.
        self.noise: i64 = -1  # its deviation over the mean intensity, in Q12
        self.brightness: i64 = 0  # the mean grey level
        self.denoised: Pyramid | None = None

    def octave(self, halvings: i64) -> Plane:
        if not self.planes:
            self.source = plane = self.source.plane()  # which lets go of the caller's buffer
            self.planes.append(plane)
        while len(self.planes) <= halvings:
            self.planes.append(self.planes[-1].halved())
        return self.planes[halvings]

    def part(self, halvings: i64, left: i64, top: i64, right: i64, bottom: i64) -> tuple[Plane, i64, i64]:
        """A plane that holds this box of an octave, as far as it lies inside, and its left and top there."""
        left, right = max(left, i64(0)), min(right, self.width >> halvings)
        top, bottom = max(top, i64(0)), min(bottom, self.height >> halvings)
        width, height = (right - left) << halvings, (bottom - top) << halvings
        if halvings < len(self.planes) or min(right - left, bottom - top) < 2 or width * height > self.spare:
            return self.octave(halvings), 0, 0
        self.spare -= width * height
        plane = self.source.cut(left << halvings, top << halvings, width, height, 1)
        for _halving in range(halvings):
            plane = plane.halved()
        return plane, left, top

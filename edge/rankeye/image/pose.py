"""Where an object is in a frame, and cutting it out upright."""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i64, u8, u32, u64

from rankeye.image.plane import Plane
from rankeye.image.pyramid import Pyramid
from rankeye.integers import clamp, square_root

ONE: Final = 1 << 12  # a pixel, and also an object's width in its own coordinates


class Pose:
    """An affine map from an object's own coordinates to the frame, in Q12 pixels.

    The object's centre is at (x, y). One object's width to its right is (ux, uy) further, and one width
    down is (vx, vy) further.
    """

    def __init__(self, x: i64, y: i64, ux: i64, uy: i64, vx: i64, vy: i64) -> None:
        self.x = x
        self.y = y
        self.ux = ux
        self.uy = uy
        self.vx = vx
        self.vy = vy
        self.sureness: i64 = 0  # if the aligner gave this pose, its verdict in Q12 nats

    def size(self) -> i64:
        """The object's width in Q12 pixels: the root of the map's area, to a sixteenth of a pixel."""
        area = (self.ux >> 8) * (self.vy >> 8) - (self.uy >> 8) * (self.vx >> 8)
        return square_root(max(area, -area)) << 8

    def moved(self, by: "Pose") -> "Pose":
        """`by` is a pose in this one's coordinates. Products are rounded down."""
        return Pose(
            self.x + ((self.ux * by.x + self.vx * by.y) >> 12),
            self.y + ((self.uy * by.x + self.vy * by.y) >> 12),
            (self.ux * by.ux + self.vx * by.uy) >> 12,
            (self.uy * by.ux + self.vy * by.uy) >> 12,
            (self.ux * by.vx + self.vx * by.vy) >> 12,
            (self.uy * by.vx + self.vy * by.vy) >> 12,
        )


def upright(x: i64, y: i64, size: i64) -> Pose:
    return Pose(x, y, size, 0, 0, size)


def same_object(a: Pose, a_size: i64, b: Pose, b_size: i64) -> bool:
    """Whether either centre is within half a width of the other, where no second object fits."""
    reach = max(a_size, b_size) >> 1
    return -reach < a.x - b.x < reach and -reach < a.y - b.y < reach


def among(pose: Pose, others: list[Pose]) -> bool:
    """Whether one of the others is the same object."""
    size = pose.size() if others else 0
    return any(same_object(pose, size, other, other.size()) for other in others)


def crop(pyramid: Pyramid, pose: Pose, scale: i64, width: i64, height: i64) -> Plane:
    """The `width` x `height` pixels around the pose's centre, `scale` of them to an object's width.

    They are read from the first octave where they are under 1.5 pixels apart, bilinearly with 8-bit
    fractions, rounded half up. Beyond the frame its edge repeats.
    """
    octave: i64 = 0
    spacing = pose.size() // scale
    while 2 * (spacing >> octave) >= 3 * ONE and min(pyramid.width, pyramid.height) >> octave >= 4:
        octave += 1
    # From here on, Q16 pixels of the octave, counted from the centre of its first pixel.
    divisor = scale << octave
    ux, uy = (pose.ux << 4) // divisor, (pose.uy << 4) // divisor
    vx, vy = (pose.vx << 4) // divisor, (pose.vy << 4) // divisor
    x = ((pose.x << 4) >> octave) - 32768 - (((width - 1) * ux + (height - 1) * vx) >> 1)
    y = ((pose.y << 4) >> octave) - 32768 - (((width - 1) * uy + (height - 1) * vy) >> 1)
    across, down = (width - 1) * ux, (width - 1) * uy  # along a row, and then along a column
    further, lower = (height - 1) * vx, (height - 1) * vy
    part = pyramid.part(
        octave,
        (x + min(across, i64(0)) + min(further, i64(0))) >> 16,
        (y + min(down, i64(0)) + min(lower, i64(0))) >> 16,
        ((x + max(across, i64(0)) + max(further, i64(0))) >> 16) + 2,
        ((y + max(down, i64(0)) + max(lower, i64(0))) >> 16) + 2,
    )
    source, x, y = part.plane, x - (part.left << 16), y - (part.top << 16)
    out = vec[u8]([0] * (width * height))
    if source.width > 1 and source.height > 1:
        for row in range(height):
            _sample_line(source, x + row * vx, y + row * vy, ux, uy, out, row * width, width)
    return Plane(out, width, height)


def _sample_line(source: Plane, x: i64, y: i64, dx: i64, dy: i64, out: vec[u8], start: i64, n: i64) -> None:
    pixels, stride = source.pixels, u32(source.width)
    right, bottom = ((source.width - 1) << 16) - 1, ((source.height - 1) << 16) - 1
    end_x, end_y = x + n * dx, y + n * dy
    k, end = u64(start), u64(start + n)
    if end > u64(len(out)):
        raise ValueError("lengths differ")
    inside = min(x, end_x) >= 0 and max(x, end_x) <= right and min(y, end_y) >= 0 and max(y, end_y) <= bottom
    while k < end:
        across, down = u32(x), u32(y)
        if not inside:
            across, down = u32(clamp(x, 0, right)), u32(clamp(y, 0, bottom))
        at = (down >> 16) * stride + (across >> 16)
        upper, lower = i64(at), i64(at + stride)
        # Both rows are interpolated at once, the lower 16 bits up. Reading east first spares two checks.
        east = u32(pixels[upper + 1]) | (u32(pixels[lower + 1]) << 16)
        west = u32(pixels[upper]) | (u32(pixels[lower]) << 16)
        both = (west << 8) + (east - west) * ((across >> 8) & 255)
        north = both & 0xFFFF
        out[i64(k)] = u8(((north << 8) + ((both >> 16) - north) * ((down >> 8) & 255) + 32768) >> 16)
        x, y, k = x + dx, y + dy, k + 1

"""Template tracking: finding a face again by a small copy of it, which costs far less than aligning it.

Lucas and Kanade (1981): if the picture has moved a little, its difference from the copy is the copy's
gradient times the movement, which least squares then gives.
"""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i16, i64

from rankeye.image.plane import Pyramid
from rankeye.image.pose import ONE, Pose, crop
from rankeye.integers import clamp, square_root
from rankeye.kernel.vectors import wide_dot

WIDTH: Final = 16  # pixels across the object
HEIGHT: Final = 20
PIXEL: Final = ONE // WIDTH  # in the object's coordinates
TRIES: Final = 4
UNCHANGED: Final = 243  # a correlation of 0.95 in Q8, which about one pair of faces in 10,000 reaches


class Template:
    """The copy, and its differences over two pixels. All are within ±255, so a dot product is below 2^25."""

    def __init__(self, pyramid: Pyramid, pose: Pose) -> None:
        self.copy = copy = _thumbnail(pyramid, pose)
        self.across, self.down = vec[i16]([0] * len(copy)), vec[i16]([0] * len(copy))
        for y in range(i64(1), i64(HEIGHT - 1)):
            for at in range(y * WIDTH + 1, (y + 1) * WIDTH - 1):
                self.across[at] = copy[at + 1] - copy[at - 1]
                self.down[at] = copy[at + WIDTH] - copy[at - WIDTH]

    def find(self, pyramid: Pyramid, pose: Pose) -> Pose | None:
        """Where the object is now, if it is near `pose` and looks the same, whatever the exposure."""
        copy, across, down = self.copy, self.across, self.down
        xx, xy, yy = wide_dot(across, across), wide_dot(across, down), wide_dot(down, down)
        determinant = (xx * yy - xy * xy) // (2 * PIXEL)
        if determinant <= 0:
            return None
        for _try in range(i64(TRIES)):
            now = _thumbnail(pyramid, pose)
            x = wide_dot(across, copy) - wide_dot(across, now)
            y = wide_dot(down, copy) - wide_dot(down, now)
            right = clamp((yy * x - xy * y) // determinant, -PIXEL, PIXEL)
            lower = clamp((xx * y - xy * x) // determinant, -PIXEL, PIXEL)
            pose = pose.moved(Pose(right, lower, ONE, 0, 0, ONE))
            if right * right + lower * lower < PIXEL * PIXEL // 16:
                lengths = square_root(wide_dot(copy, copy)) * square_root(wide_dot(now, now))
                return pose if wide_dot(copy, now) << 8 > UNCHANGED * lengths else None
        return None


def _thumbnail(pyramid: Pyramid, pose: Pose) -> vec[i16]:
    """The object's grey levels, less their mean, which is rounded down."""
    pixels = crop(pyramid, pose, WIDTH, WIDTH, HEIGHT).pixels
    total: i64 = 0
    for pixel in pixels:
        total += i64(pixel)
    mean = i16(total // (WIDTH * HEIGHT))
    return vec[i16]([i16(pixel) - mean for pixel in pixels])

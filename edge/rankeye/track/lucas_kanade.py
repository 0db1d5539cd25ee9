"""Template tracking: finding a face again by a small copy of it, which costs far less than aligning it.

Lucas and Kanade (1981): if the picture has moved a little, its difference from the copy is the copy's
gradient times the movement, which least squares then gives.
"""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i16, i64

from rankeye.image.pose import ONE, Pose, crop
from rankeye.image.pyramid import Pyramid
from rankeye.integers import clamp, square_root
from rankeye.kernel.vectors import wide_dot

WIDTH: Final = 16  # pixels across the object
HEIGHT: Final = 20
PIXEL: Final = ONE // WIDTH  # in the object's coordinates
TRIES: Final = 4
UNCHANGED: Final = 243  # a correlation of 0.95 in Q8, which about one pair of faces in 10,000 reaches
SIMILAR: Final = 230  # 0.9, which a head keeps through a slight turn
RELATED: Final = 205  # 0.8, which two people's faces seldom reach


class Template:
    """The copy, and its differences over two pixels. All are within ±255, so a dot product is below 2^25."""

    def __init__(self, copy: vec[i16], pose: Pose, right: i64 = 0, lower: i64 = 0) -> None:
        self.copy = copy
        self.pose = pose  # the object's
        self.right, self.lower = right, lower  # from the copy's centre to the object's, in its coordinates
        self.across, self.down = vec[i16]([0] * len(copy)), vec[i16]([0] * len(copy))
        for y in range(i64(1), i64(HEIGHT - 1)):
            for at in range(y * WIDTH + 1, (y + 1) * WIDTH - 1):
                self.across[at] = copy[at + 1] - copy[at - 1]
                self.down[at] = copy[at + WIDTH] - copy[at - WIDTH]

    def find(self, pyramid: Pyramid, pose: Pose) -> "Template | None":
        """The object as it is now, if it is near `pose` and looks the same, whatever the exposure."""
        copy, across, down = self.copy, self.across, self.down
        xx, xy, yy = wide_dot(across, across), wide_dot(across, down), wide_dot(down, down)
        determinant = (xx * yy - xy * xy) // (2 * PIXEL)
        if determinant <= 0:
            return None
        for _try in range(i64(TRIES)):
            now = _thumbnail(pyramid, pose)
            x = wide_dot(across, copy) - wide_dot(across, now)
            y = wide_dot(down, copy) - wide_dot(down, now)
            right = clamp((yy * x - xy * y) // determinant + self.right, -PIXEL, PIXEL)
            lower = clamp((xx * y - xy * x) // determinant + self.lower, -PIXEL, PIXEL)
            pose = pose.moved(Pose(right, lower, ONE, 0, 0, ONE))
            if right * right + lower * lower < PIXEL * PIXEL // 16:
                return Template(now, pose, right, lower) if _correlates(copy, now, UNCHANGED) else None
        return None

    def resembles(self, earlier: "Template", least: i64) -> bool:
        """Whether the two copies' correlation is above `least`, in Q8."""
        return _correlates(self.copy, earlier.copy, least)


def template_at(pyramid: Pyramid, pose: Pose) -> Template:
    return Template(_thumbnail(pyramid, pose), pose)


def _correlates(a: vec[i16], b: vec[i16], least: i64) -> bool:
    return wide_dot(a, b) << 8 > least * square_root(wide_dot(a, a)) * square_root(wide_dot(b, b))


def _thumbnail(pyramid: Pyramid, pose: Pose) -> vec[i16]:
    """The object's grey levels, less their mean, which is rounded down."""
    pixels = crop(pyramid, pose, WIDTH, WIDTH, HEIGHT).pixels
    total: i64 = 0
    for pixel in pixels:
        total += i64(pixel)
    mean = i16(total // (WIDTH * HEIGHT))
    return vec[i16]([i16(pixel) - mean for pixel in pixels])

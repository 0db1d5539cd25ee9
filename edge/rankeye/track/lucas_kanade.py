"""Template tracking: finding a face again by a small copy of it, which costs far less than aligning it.

Lucas and Kanade (1981): if the picture has moved a little, its difference from the copy is the copy's
gradient times the movement, which least squares then gives.
"""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i16, i64

from rankeye.image.plane import Plane, Pyramid
from rankeye.image.pose import ONE, Pose, crop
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
                return pose if _correlates(copy, now, UNCHANGED) else None
        return None

    def resembles(self, earlier: "Template", least: i64) -> bool:
        """Whether the two copies' correlation is above `least`, in Q8."""
        return _correlates(self.copy, earlier.copy, least)


def _correlates(a: vec[i16], b: vec[i16], least: i64) -> bool:
    return wide_dot(a, b) << 8 > least * square_root(wide_dot(a, a)) * square_root(wide_dot(b, b))


def _thumbnail(pyramid: Pyramid, pose: Pose) -> vec[i16]:
    """The object's grey levels, less their mean, which is rounded down."""
    pixels = _close_up(pyramid, pose).pixels
    total: i64 = 0
    for pixel in pixels:
        total += i64(pixel)
    mean = i16(total // (WIDTH * HEIGHT))
    return vec[i16]([i16(pixel) - mean for pixel in pixels])


def _close_up(pyramid: Pyramid, pose: Pose) -> Plane:
    """The crop. In a large frame that nobody has halved yet, only the object's surroundings are halved."""
    across = (5 * max(pose.ux, -pose.ux) + 6 * max(pose.vx, -pose.vx)) >> 3
    down = (5 * max(pose.uy, -pose.uy) + 6 * max(pose.vy, -pose.vy)) >> 3
    # At multiples of 16, the halvings join the same pixels as the frame's would.
    left, top = max(pose.x - across, i64(0)) >> 16 << 4, max(pose.y - down, i64(0)) >> 16 << 4
    width = min(((pose.x + across) >> 15) + 1 << 3, pyramid.width) - left
    height = min(((pose.y + down) >> 15) + 1 << 3, pyramid.height) - top
    small = min(width, height) > 0 and 12 * width * height < pyramid.width * pyramid.height
    if small and len(pyramid.planes) == 1:
        pyramid = Pyramid(pyramid.octave(0).cut(left, top, width, height))
        pose = Pose(pose.x - left * ONE, pose.y - top * ONE, pose.ux, pose.uy, pose.vx, pose.vy)
    return crop(pyramid, pose, WIDTH, WIDTH, HEIGHT)

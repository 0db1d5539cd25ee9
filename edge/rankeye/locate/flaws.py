"""Why a view of a face is too poor to call it a stranger's. It may still be good enough for a name."""

from typing import Final

from mypy_extensions import i64

from rankeye.image.noise import measure
from rankeye.image.plane import Plane
from rankeye.image.pose import ONE, Pose, crop
from rankeye.image.pyramid import Pyramid

SMALL: Final = 36 * ONE  # a face's width
TURNED: Final = 200  # a pose's width over its height, in Q8: a head turned by about 45°
DARK: Final = 20  # the face's mean grey level
DIM: Final = 60  # below this, noise is put down to a lack of light
NOISY: Final = 7  # the noise, in Q12, that each pixel of a face's width can bear: 11% at 64 pixels
BLURRED: Final = 400  # a `sharpness` that 1 portrait in 50 is below, and most once smeared by a seventh
SCALE: Final = 28  # pixels to a face's width, at which its middle is looked at
SIDE: Final = 22


def flaw_of(pyramid: Pyramid, pose: Pose) -> str | None:
    """One of "small", "dark", "noisy", "turned" and "blurred", or None for a fair view."""
    size = pose.size()
    if size < SMALL:
        return "small"
    middle = crop(pyramid, pose, SCALE, SIDE, SIDE)
    light: i64 = 0
    for pixel in middle.pixels:
        light += i64(pixel)
    light //= SIDE * SIDE
    measure(pyramid)
    noisy = pyramid.noise > NOISY * (size >> 12)
    if light < DARK or (noisy and light < DIM):
        return "dark"
    if noisy:
        return "noisy"
    if (size >> 8) * (size >> 8) << 8 < TURNED * (
        (pose.vx >> 8) * (pose.vx >> 8) + (pose.vy >> 8) * (pose.vy >> 8)
    ):
        return "turned"
    return "blurred" if sharpness(middle) < BLURRED else None


def sharpness(plane: Plane) -> i64:
    """The energy of one-pixel slopes over that of four-pixel ones, across or down, whichever is less, in Q8.

    It is 1 for a picture without fine detail, whatever its contrast, and 2 or more for a sharp face.
    """
    return min(_sharpness(plane, 1, 4, 0), _sharpness(plane, plane.width, 0, 4))


def _sharpness(plane: Plane, gap: i64, right: i64, below: i64) -> i64:
    """The slopes run over pixels `gap` apart, so none starts in the last `right` columns or `below` rows."""
    pixels, width = plane.pixels, plane.width
    fine: i64 = 0
    coarse: i64 = 0
    for row in range(plane.height - below):
        for at in range(row * width, (row + 1) * width - right):
            short = i64(pixels[at + 3 * gap]) - i64(pixels[at + 2 * gap])
            long = i64(pixels[at + 4 * gap]) - i64(pixels[at])
            fine, coarse = fine + short * short, coarse + long * long
    return (fine << 12) // max(coarse, i64(1))

"""Measuring a frame's noise, and smoothing just the octaves in which it would drown a face.

A contrast event is a gradient over an intensity, so in dim light a few grey levels of noise look like
edges everywhere. Dropping weak gradients would drop the face's too. Averaging neighbours first keeps them.
"""

from typing import Final

from librt.vecs import append, extend, vec
from mypy_extensions import i16, i64, u8, u32, u64

from rankeye.image.contrast import DARK
from rankeye.image.plane import Plane
from rankeye.image.pyramid import Pyramid

GRID: Final = 6  # the frame is sampled at GRID x GRID places
RUN: Final = 16  # pixels in a row at each place
# Noise is the deviation over the mean intensity, in Q12. An octave is smoothed once for each of these that
# its noise reaches: 2%, 5% and 10%.
SMOOTH_FROM: Final = (82, 205, 410)


def measure(pyramid: Pyramid) -> None:
    """Set the pyramid's `brightness` and `noise`, unless that is done.

    At each place, the corners of 3x3 squares are added with alternating signs, which cancels shading and
    straight edges. Detail only adds to that sum, so the place a quarter of the way up from the quietest is
    taken. Places where it is zero are clipped or painted, and are left out.
    """
    if pyramid.noise >= 0:
        return
    width, height = pyramid.width, pyramid.height
    pyramid.noise, pyramid.brightness = 0, 0
    if width < RUN + 2 or height < 3:
        return
    sums, light = vec[i64](capacity=GRID * GRID), i64(0)
    for row in range(i64(GRID)):
        pixels = pyramid.source.cut(0, (height - 2) * (2 * row + 1) // (2 * GRID), width, 3, 1).pixels
        for column in range(i64(GRID)):
            start = (width - RUN - 1) * (2 * column + 1) // (2 * GRID)
            total: i64 = 0
            for at in range(start, start + RUN):
                upper, lower = i64(u32(at)), i64(u32(at + 2 * width))
                mixed = (
                    i64(pixels[lower + 2]) - i64(pixels[lower]) - i64(pixels[upper + 2]) + i64(pixels[upper])
                )
                total += max(mixed, -mixed)
            light += i64(pixels[start])
            if total:
                sums = append(sums, total)
    pyramid.brightness = light // (GRID * GRID)
    if 4 * len(sums) >= GRID * GRID:
        # For white noise of deviation 1, that sum is about 22.
        pyramid.noise = (_ranked(sums, len(sums) >> 2) << 12) // (22 * (pyramid.brightness + DARK))


def deviation(pyramid: Pyramid) -> i64:
    """The noise in grey levels, rounded half up."""
    measure(pyramid)
    return (pyramid.noise * (pyramid.brightness + DARK) + 2048) >> 12


def _ranked(values: vec[i64], rank: i64) -> i64:
    """The value that has `rank` others before it in rising order. The first values are sorted in place."""
    for place in range(rank + 1):
        for other in range(place + 1, len(values)):
            low, high = values[place], values[other]
            values[place], values[other] = min(low, high), max(low, high)
    return values[rank]


class Denoised(Pyramid):
    """Another pyramid's octaves, each smoothed as its own noise needs. A halving halves the noise."""

    def __init__(self, source: Pyramid) -> None:
        super().__init__(source.octave(0))
        self.halvings, self.noise, self.spare = source.halvings, source.noise, 0
        self.smoothed: dict[int, Plane] = {}

    def octave(self, halvings: i64) -> Plane:
        plane = self.smoothed.get(halvings)
        if plane is None:
            plane = super().octave(halvings)
            for limit in SMOOTH_FROM:
                if self.noise >> halvings >= limit:
                    plane = smoothed(plane)
            self.smoothed[halvings] = plane
        return plane


def denoised(pyramid: Pyramid) -> Pyramid:
    """The pyramid to look for faces in: this very one, unless the frame is noisy."""
    measure(pyramid)
    if pyramid.noise >= SMOOTH_FROM[0] and pyramid.denoised is None:
        pyramid.denoised = Denoised(pyramid)
    return pyramid.denoised or pyramid


def smoothed(plane: Plane) -> Plane:
    """The mean under the B-spline (1, 2, 1) / 4, down and across, rounded half up. The rim stays as it is."""
    pixels, width = plane.pixels, plane.width
    if width < 3 or plane.height < 3:
        return plane
    down, inner = vec[i16]([0] * width), vec[u8]([0] * (width - 2))
    out = extend(vec[u8](capacity=len(pixels)), pixels[:width])
    for row in range(i64(1), plane.height - 1):
        start, end = row * width, (row + 1) * width
        _add_down(pixels[start - width : start], pixels[start:end], pixels[end : end + width], down)
        _add_across(down[: width - 2], down[1 : width - 1], down[2:], inner)
        out = append(extend(append(out, pixels[start]), inner), pixels[end - 1])
    return Plane(extend(out, pixels[len(pixels) - width :]), width, plane.height)


def _add_down(above: vec[u8], middle: vec[u8], below: vec[u8], out: vec[i16]) -> None:
    n = u64(len(out))
    if u64(len(above)) != n or u64(len(middle)) != n or u64(len(below)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        out[i64(k)] = i16(above[i64(k)]) + 2 * i16(middle[i64(k)]) + i16(below[i64(k)])
        k += 1


def _add_across(left: vec[i16], middle: vec[i16], right: vec[i16], out: vec[u8]) -> None:
    n = u64(len(out))
    if u64(len(left)) != n or u64(len(middle)) != n or u64(len(right)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        out[i64(k)] = u8((left[i64(k)] + 2 * middle[i64(k)] + right[i64(k)] + 8) >> 4)
        k += 1

"""Cutting parts out of a fixed camera's empty scene, and undoing their position and angle.

A part is brought to one size too, so that a small one loses no detail, but its true size goes with it.
"""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i16, i64, u8, u64

from rankeye.bundle import Section
from rankeye.image.plane import Plane, Pyramid
from rankeye.image.pose import ONE, Pose, crop, upright
from rankeye.integers import log2_q8
from rankeye.objects.silhouettes import BLOCK, Silhouette, blobs, differences, light, spread
from rankeye.objects.spot import Spot, whole_frame
from rankeye.stopwatch import lap

MAX_CELLS: Final = 512  # on a side of the empty scene
MAX_PARTS: Final = 64  # in a frame; the largest are kept
SPECK: Final = 16  # cells; a smaller blob is dust
SCALE: Final = 120  # pixels of a cut-out to a part's width, which is four times its radius of gyration
SIDE: Final = 144
BORDER: Final = 3
SIZES: Final = 56  # entries of the size code: six to an octave, from a radius of one cell
PEAK: Final = 104


class Cutter:
    def __init__(self, section: Section) -> None:
        width = section.integer("width", BLOCK, MAX_CELLS)
        height = section.integer("height", BLOCK, MAX_CELLS)
        self.empty = Plane(section.u8s("pixels", width * height), width, height)
        # Any level of a cell's neighbours passes, so that a camera may shake by a cell.
        self.low, self.high = spread(self.empty, False).pixels, spread(self.empty, True).pixels
        self.fill: i64 = section.integer("fill", 0, 255)
        self.aspect: i64 = section.integer("aspect", 1, 1 << 27)  # the frame's height, in Q12 widths

    def spots(self, pyramid: Pyramid) -> list[Spot]:
        """The parts, the largest first."""
        if 50 * abs(int(pyramid.height * ONE - self.aspect * pyramid.width)) > pyramid.height * ONE:
            shape = f"{pyramid.width}x{pyramid.height}"
            expected = f"{pyramid.width}x{(pyramid.width * self.aspect + ONE // 2) >> 12}"
            raise ValueError(f"a {shape} frame has not the shape of the empty scene, such as {expected}")
        frame = reduced(pyramid, self.empty.width, self.empty.height)
        gain = light(frame, self.empty)
        weights = Plane(differences(frame.pixels, self.low, self.high, i16(gain)), frame.width, frame.height)
        shapes = [Silhouette(weights, blocks) for blocks in blobs(weights)]
        shapes = sorted([s for s in shapes if s.mass >= 255 * SPECK], key=lambda shape: -shape.mass)
        lap("detect")
        spots = [self._cut(pyramid, s, min((self.fill * gain) >> 6, i64(255))) for s in shapes[:MAX_PARTS]]
        lap("align")
        return spots

    def _cut(self, pyramid: Pyramid, shape: Silhouette, fill: i64) -> Spot:
        columns, rows = self.empty.width, self.empty.height
        x, y, width = shape.x << 8, shape.y << 8, shape.radius << 10  # in Q12 cells
        wide, high = pyramid.width, pyramid.height
        in_frame = Pose(x * wide // columns, y * high // rows, width * wide // columns, 0, 0, 0)
        in_frame.vy = in_frame.ux
        in_mask = upright(x - (shape.left - BORDER) * ONE, y - (shape.top - BORDER) * ONE, width)
        in_mask.vy = in_frame.ux * rows // high
        part = crop(pyramid, in_frame, SCALE, SIDE, SIDE)
        _blend(part.pixels, crop(Pyramid(shape.mask(BORDER)), in_mask, SCALE, SIDE, SIDE).pixels, i16(fill))
        cos, sin = shape.cos * SCALE, shape.sin * SCALE
        left, top = shape.left * wide // columns, shape.top * high // rows
        right, bottom = -(-shape.right * wide // columns), -(-shape.bottom * high // rows)
        pose = Pose(SIDE * ONE // 2, SIDE * ONE // 2, cos, sin, -sin, cos)
        spot = Spot(Pyramid(part), pose, (left, top, right - left, bottom - top))
        spot.whole = shape.left > 0 and shape.top > 0 and shape.right < columns and shape.bottom < rows
        spot.turns = 2 if shape.elongated else 16
        spot.size_code = size_code(shape.radius)
        return spot


def reduced(pyramid: Pyramid, width: i64, height: i64) -> Plane:
    """The whole frame as `width` x `height` cells: an octave if one has that size."""
    for octave in range(i64(8)):
        if pyramid.width >> octave == width and pyramid.height >> octave == height:
            return pyramid.octave(octave)
    pose = whole_frame(pyramid)
    pose.vy = pose.vy * width // height
    return crop(pyramid, pose, width, width, height)


def size_code(radius: i64) -> vec[i16]:
    """A triangle, four entries wide, at the logarithm of a Q4 radius. A tenth's growth moves it plainly."""
    place = 6 * (log2_q8(radius) - 1024) + 256  # in Q8 entries
    heights = [max(512 - max(256 * k - place, place - 256 * k), i64(0)) for k in range(i64(SIZES))]
    return vec[i16]([i16((PEAK * height) >> 9) for height in heights])


def _blend(pixels: vec[u8], mask: vec[u8], fill: i16) -> None:
    """Fade `pixels` to `fill` where the mask is dark, in 127ths, rounded half up."""
    n = u64(len(pixels))
    if u64(len(mask)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        at = i64(k)
        pixels[at] = u8(fill + (((i16(pixels[at]) - fill) * (i16(mask[at]) >> 1) + 64) >> 7))
        k += 1

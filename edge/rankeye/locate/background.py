"""Background subtraction: a part is whatever differs from a fixed camera's empty scene.

Parts are found by their outlines or, in a bundle of format 1 or 2, by their grey levels. Each is cut out,
centred, turned by its moments and scaled to one size, so that a small one loses no detail. Its true size
is appended to its vector.
"""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i16, i64, u8, u64

from rankeye.bundle import Section
from rankeye.image.plane import Plane
from rankeye.image.pose import ONE, Pose, crop, upright
from rankeye.image.pyramid import Pyramid
from rankeye.integers import clamp, log2_q8
from rankeye.locate.blobs import BLOCK, LEVEL_SLACK, Silhouette, blobs, differences, light, spread
from rankeye.locate.locator import Box, Detection, Locator, overlap, whole_frame, widened
from rankeye.locate.outlines import ROOM, Outliner
from rankeye.stopwatch import lap

MAX_CELLS: Final = 512  # on a side of the empty scene
MAX_PARTS: Final = 64  # in a frame; the largest are kept
SPECK: Final = 16  # cells; a smaller blob is dust
SCALE: Final = 120  # pixels of a cut-out to a part's width, which is four times its radius of gyration
SIDE: Final = 144  # of a cut-out, in pixels
BORDER: Final = 3  # cells around a mask
SIZES: Final = 56  # entries of the size code: six to an octave, from a radius of one cell
PEAK: Final = 104  # the height of its triangle
FRINGE: Final = 3  # cells that a portrait keeps around a part, for its faint edges
HOLE_SLACK: Final = 2  # for `differences`, where grey levels only tell whether the scene shows through
BLUR: Final = 3  # halvings of the empty scene that leave its light, but none of its texture
GLANCE: Final = 16  # pixels on a side of the copy by which a part is followed
GLANCED: Final = 700  # its side in Q8 radii of gyration, which about holds a disc


class Blob(Detection):
    """A part in a frame's `cells`. Cutting it out is slow, and a stream seldom needs it, so it is put off."""

    def __init__(
        self,
        subtractor: "BackgroundSubtractor",
        pyramid: Pyramid,
        cells: Pyramid,
        gain: i64,
        shape: Silhouette,
    ) -> None:
        columns, rows, wide, high = cells.width, cells.height, pyramid.width, pyramid.height
        left, top = shape.left * wide // columns, shape.top * high // rows
        right, bottom = -(-shape.right * wide // columns), -(-shape.bottom * high // rows)
        super().__init__(pyramid, whole_frame(pyramid), (left, top, right - left, bottom - top))
        self.subtractor, self.cells, self.gain, self.shape = subtractor, cells.octave(0), gain, shape
        middle = upright(shape.x << 8, shape.y << 8, shape.radius * GLANCED)
        self.glance = crop(cells, middle, GLANCE, GLANCE, GLANCE).pixels
        clearance = min(min(shape.left, shape.top), min(columns - shape.right, rows - shape.bottom))
        self.whole = clearance > (0 if subtractor.outliner is None else ROOM)  # a cut outline may end short

    def cut(self) -> None:
        if len(self.size_code):
            return
        self.picture = Pyramid(self.subtractor.cut_out(self))
        cos, sin, elongated = self.shape.axis()
        self.pose = Pose(
            SIDE * ONE // 2, SIDE * ONE // 2, cos * SCALE, sin * SCALE, -sin * SCALE, cos * SCALE
        )
        # Of a prime number of angles, no two look alike on a nut or a gear, so each one tries something new.
        self.turns = 2 if elongated else 16 if self.subtractor.outliner is None else 17
        self.size_code = size_code(self.shape.radius)
        lap("align")

    def resembles(self, other: "Blob") -> bool:
        """Whether they look the same at a glance. One that has moved is sampled anew, and may differ more."""
        darkest, lightest, worst = i64(255), i64(0), i64(0)
        for at in range(len(self.glance)):
            level, theirs = i64(self.glance[at]), i64(other.glance[at])
            darkest, lightest = min(darkest, level), max(lightest, level)
            worst = max(worst, max(level - theirs, theirs - level))
        radii = self.shape.radius, other.shape.radius
        alike = worst <= 4 + ((lightest - darkest) >> (4 if self.box == other.box else 2))
        return alike and 8 * min(radii[0], radii[1]) > 7 * max(radii[0], radii[1])


class BackgroundSubtractor(Locator):
    """The scene is kept, and frames are compared with it, as a grid of cells of a few pixels each."""

    def __init__(self, section: Section) -> None:
        super().__init__()
        self.size_code_length, self.may_miss = SIZES, False
        width = section.integer("width", BLOCK, MAX_CELLS)
        height = section.integer("height", BLOCK, MAX_CELLS)
        self.empty = Plane(section.u8s("pixels", width * height), width, height)
        # Any level of a cell's neighbours passes, so that a camera may shake by a cell.
        self.low, self.high = spread(self.empty, False).pixels, spread(self.empty, True).pixels
        self.fill: i64 = section.integer("fill", 0, 255)
        self.aspect: i64 = section.integer("aspect", 1, 1 << 27)  # the frame's height, in Q12 widths
        by_outlines = section.has("outlines") and section.value("outlines", bool)
        self.outliner = Outliner(self.empty, self.low, self.high) if by_outlines else None
        self.dimmest: i64 = 8 if by_outlines else 32  # the least gain of the light, in Q6
        self.blurred = Pyramid(self.empty).octave(BLUR)

    def check(self, pyramid: Pyramid) -> None:
        if 50 * abs(int(pyramid.height * ONE - self.aspect * pyramid.width)) > pyramid.height * ONE:
            shape = f"{pyramid.width}x{pyramid.height}"
            expected = f"{pyramid.width}x{(pyramid.width * self.aspect + ONE // 2) >> 12}"
            raise ValueError(f"a {shape} frame has not the shape of the empty scene, such as {expected}")

    def locate(self, pyramid: Pyramid, min_size: i64) -> list[Detection]:
        """The parts of any size, the largest first."""
        parts: list[Detection] = list(self.blobs(pyramid))
        for part in parts:
            part.cut()
        return parts

    def blobs(self, pyramid: Pyramid) -> list[Blob]:
        """As `locate`, but none is cut out yet."""
        self.check(pyramid)
        frame = reduced(pyramid, self.empty.width, self.empty.height)
        gain, outliner = light(frame, self.empty, self.dimmest), self.outliner
        weights = self._changed(frame, gain, LEVEL_SLACK) if outliner is None else outliner.parts(frame, gain)
        shapes = [Silhouette(weights, blocks) for blocks in blobs(weights)]
        shapes = sorted([s for s in shapes if s.mass >= 255 * SPECK], key=lambda shape: -shape.mass)
        cells = Pyramid(frame)
        found = [Blob(self, pyramid, cells, gain, shape) for shape in shapes[:MAX_PARTS]]
        lap("detect")
        return found

    def _changed(self, cells: Plane, gain: i64, slack: i16) -> Plane:
        return Plane(
            differences(cells.pixels, self.low, self.high, i16(gain), slack), cells.width, cells.height
        )

    def portrait(self, pyramid: Pyramid, box: Box, alone: bool) -> Plane | None:
        """The whole frame, with any other parts painted over by the empty scene in the frame's light."""
        frame, parts = pyramid.octave(0), self.blobs(pyramid)
        if not any(overlap(part.box, box) for part in parts):
            return None
        if len(parts) == 1:
            return frame
        gain = parts[0].gain
        scene = reduced(Pyramid(self.empty), frame.width, frame.height)
        pixels = vec[u8]([u8(min((i64(level) * gain) >> 6, i64(255))) for level in scene.pixels])
        left, top, width, height = widened(frame, box, FRINGE * frame.width // self.empty.width)
        for row in range(top, top + height):
            for at in range(row * frame.width + left, row * frame.width + left + width):
                pixels[at] = frame.pixels[at]
        return Plane(pixels, frame.width, frame.height)

    def cut_out(self, blob: Blob) -> Plane:
        """The part alone, centred and scaled, but not turned."""
        pyramid, shape, gain = blob.picture, blob.shape, blob.gain
        columns, rows = self.empty.width, self.empty.height
        x, y, width = shape.x << 8, shape.y << 8, shape.radius << 10  # in Q12 cells
        wide, high = pyramid.width, pyramid.height
        in_frame = Pose(x * wide // columns, y * high // rows, width * wide // columns, 0, 0, 0)
        in_frame.vy = in_frame.ux
        in_mask = upright(x - (shape.left - BORDER) * ONE, y - (shape.top - BORDER) * ONE, width)
        in_mask.vy = in_frame.ux * rows // high
        part = crop(pyramid, in_frame, SCALE, SIDE, SIDE)
        if self.outliner is None:
            mask, behind = shape.drawn(BORDER), vec[u8]([u8(self.fill)] * (SIDE * SIDE))
        else:
            mask = _without_holes(shape, self._changed(blob.cells, gain, HOLE_SLACK))
            behind = self._behind(shape, width, in_mask.vy)
        closed = Pyramid(spread(spread(mask, True), False))  # gaps of two cells are the part's
        _blend(part.pixels, crop(closed, in_mask, SCALE, SIDE, SIDE).pixels, behind, i16(gain))
        return part

    def _behind(self, shape: Silhouette, width: i64, height: i64) -> vec[u8]:
        """The blurred scene within the shape's bounds, for a cut-out of that size in Q12 cells.

        It meets the part with the least of an edge. Beyond the bounds it repeats, so no fixture shows.
        """
        blurred = self.blurred
        if min(blurred.width, blurred.height) < 2:
            return vec[u8]([u8(self.fill)] * (SIDE * SIDE))
        left, top = min(shape.left >> BLUR, blurred.width - 2), min(shape.top >> BLUR, blurred.height - 2)
        right = clamp(((shape.right - 1) >> BLUR) + 1, left + 2, blurred.width)
        bottom = clamp(((shape.bottom - 1) >> BLUR) + 1, top + 2, blurred.height)
        x, y = (shape.x << (8 - BLUR)) - left * ONE, (shape.y << (8 - BLUR)) - top * ONE
        near = Pyramid(blurred.cut(left, top, right - left, bottom - top))
        return crop(near, Pose(x, y, width >> BLUR, 0, 0, height >> BLUR), SCALE, SIDE, SIDE).pixels


def reduced(pyramid: Pyramid, width: i64, height: i64) -> Plane:
    """The whole frame resampled to `width` x `height`. An octave of that size is used as it is."""
    for octave in range(i64(8)):
        if pyramid.width >> octave == width and pyramid.height >> octave == height:
            return pyramid.octave(octave)
    pose = whole_frame(pyramid)
    pose.vy = pose.vy * width // height
    return crop(pyramid, pose, width, width, height)


def size_code(radius: i64) -> vec[i16]:
    """A radius in Q4 cells as a triangle, four entries wide, placed by the radius's logarithm."""
    place = 6 * (log2_q8(radius) - 1024) + 256  # in Q8 entries
    heights = [max(512 - max(256 * k - place, place - 256 * k), i64(0)) for k in range(i64(SIZES))]
    return vec[i16]([i16((PEAK * height) >> 9) for height in heights])


def _without_holes(shape: Silhouette, changed: Plane) -> Plane:
    """The shape and a cell around it, as far as the frame has changed there."""
    mask = spread(shape.drawn(BORDER), True)
    for y in range(mask.height):
        row = clamp(y + shape.top - BORDER, 0, changed.height - 1) * changed.width
        for x in range(mask.width):
            column = clamp(x + shape.left - BORDER, 0, changed.width - 1)
            mask.pixels[y * mask.width + x] &= changed.pixels[row + column]
    return mask


def _blend(pixels: vec[u8], mask: vec[u8], behind: vec[u8], gain: i16) -> None:
    """Where the mask is dark, fade `pixels` to `behind` times the Q6 `gain`, in 128ths, rounded half up."""
    n = u64(len(pixels))
    if u64(len(mask)) != n or u64(len(behind)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        at = i64(k)
        fill = min((i16(behind[at]) * gain) >> 6, i16(255))
        pixels[at] = u8(fill + (((i16(pixels[at]) - fill) * (i16(mask[at]) >> 1) + 64) >> 7))
        k += 1

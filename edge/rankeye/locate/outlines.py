"""Finding parts by their outlines: the edges that a frame has and its empty scene lacks.

Exposure, a drifting light and a soft shadow change a scene's grey levels, but add no sharp edge to it. So
nothing need be learnt as time passes, and a part that rests is never absorbed. A part that is translucent,
or as grey as the scene, still has an outline, and all that lies within one outline is one part.

Where the scene is busy with edges of its own, they hide an outline. There, grey levels stand in for it.
"""

from typing import Final

from librt.vecs import extend, vec
from mypy_extensions import i16, i64, u8, u64

from rankeye.image.plane import Plane
from rankeye.locate.blobs import (
    LEVEL_SLACK,
    SAMPLE_STEP,
    Silhouette,
    blobs,
    brightest,
    darkest_beside,
    differences,
    spread,
)

FAINT: Final = 4  # grey levels across two cells that are no edge, beside 1/32 of the level and the noise
DIM: Final = 128  # a darker cell counts as having this level, or the faintest hard shadow would be an edge
NOISES: Final = 3  # the noise is taken as so many times the median cell's unexplained slope
WEAK: Final = 200  # the weight of a cell on an edge
STRONG: Final = 255  # and that of one whose slope is twice what an edge needs
SURE: Final = 20  # strong cells that an outline needs; glints and the rims of soft shadows have few
BUSY: Final = 12  # the slope, in grey levels across two cells, from which the scene may hide an outline
SHADOW_SLACK: Final = 24  # for `differences`; a soft shadow changes the grey levels less than this
ROOM: Final = 2  # cells around an outline while it is filled
MAX_OUTLINES: Final = 256  # in a frame; the longest are kept


class Slopes:
    """How steeply a picture rises and falls along one axis, anywhere within two cells of each cell."""

    def __init__(self, empty: Plane, gap: i64) -> None:
        self.gap = gap  # between neighbours along the axis, in the order of the cells
        rises, falls = vec[u8]([0] * len(empty.pixels)), vec[u8]([0] * len(empty.pixels))
        for at in range(gap, len(rises) - gap):
            slope = i64(empty.pixels[at + gap]) - i64(empty.pixels[at - gap])
            if gap > 1 or 0 < at % empty.width < empty.width - 1:
                rises[at], falls[at] = u8(max(slope, i64(0))), u8(max(-slope, i64(0)))
        self.rises, self.falls = _steepest_near(rises, empty), _steepest_near(falls, empty)


def _steepest_near(slopes: vec[u8], empty: Plane) -> vec[u8]:
    """The first and last rows are left out."""
    steepest = spread(spread(Plane(slopes, empty.width, empty.height), True), True).pixels
    return steepest[empty.width : len(steepest) - empty.width]


class Outliner:
    """The empty scene's own edges pass within two cells of their place, so the camera may shake."""

    def __init__(self, empty: Plane, low: vec[u8], high: vec[u8]) -> None:
        """`low` and `high` are the darkest and the brightest that each cell of the scene may be."""
        self.low, self.high = low, high
        self.axes = [Slopes(empty, 1), Slopes(empty, empty.width)]
        self.busy = vec[u8]([0] * len(low))
        for slopes in [each for axis in self.axes for each in (axis.rises, axis.falls)]:
            for at in range(len(slopes)):
                if slopes[at] >= BUSY:
                    self.busy[at + empty.width] = 255

    def parts(self, frame: Plane, gain: i64) -> Plane:
        """255 in each cell that lies within a new outline, and 0 elsewhere. `gain` is the light's, in Q6."""
        edges = self.edges(frame, gain)
        solid = Plane(vec[u8]([0] * len(frame.pixels)), frame.width, frame.height)
        outlines = sorted([Silhouette(edges, blocks) for blocks in blobs(edges)], key=lambda one: -one.mass)
        for outline in outlines[:MAX_OUTLINES]:
            if outline.mass - WEAK * len(outline.cells) >= SURE * (STRONG - WEAK):
                _paint_inside(outline, solid)
        return solid

    def edges(self, frame: Plane, gain: i64) -> Plane:
        """Each cell's weight: 0, WEAK or STRONG. The cells on the frame's border have 0."""
        pixels, width = frame.pixels, frame.width
        end = len(pixels) - width
        excess = vec[u8]([0] * (end - width))
        # A highlight stays white as the exposure falls, so the scene's edges are never taken to fade.
        allowed = i16((3 * max(gain, i64(64))) >> 2)
        for axis in self.axes:
            before, after = (
                pixels[width - axis.gap : end - axis.gap],
                pixels[width + axis.gap : end + axis.gap],
            )
            _add_excess(before, after, axis.rises, axis.falls, allowed, excess)
        _weigh(excess, pixels[width:end], i16(FAINT + NOISES * _median(excess)))
        weights = extend(extend(vec[u8]([0] * width), excess), vec[u8]([0] * width))
        _add_levels(
            differences(pixels, self.low, self.high, i16(gain), LEVEL_SLACK), self.busy, WEAK, weights
        )
        _add_levels(
            differences(pixels, self.low, self.high, i16(gain), SHADOW_SLACK), self.busy, STRONG, weights
        )
        for row in range(frame.height):
            weights[row * width] = weights[row * width + width - 1] = 0
        return Plane(weights, width, frame.height)


def _add_excess(
    before: vec[u8], after: vec[u8], rises: vec[u8], falls: vec[u8], allowed: i16, out: vec[u8]
) -> None:
    """Join to `out`, as a vector's second component, how far each slope passes the scene's times `allowed`.

    `allowed` is Q5, and below 128. The length is an octagon's, held at 255.
    """
    n = u64(len(out))
    if u64(len(before)) != n or u64(len(after)) != n or u64(len(rises)) != n or u64(len(falls)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        at = i64(k)
        slope, other = i16(after[at]) - i16(before[at]), i16(out[at])
        rise, fall = (i16(rises[at]) * allowed) >> 5, (i16(falls[at]) * allowed) >> 5
        excess = max(max(slope - rise, -slope - fall), i16(0))
        out[at] = u8(min(max(excess, other) + ((3 * min(excess, other)) >> 3), i16(255)))
        k += 1


def _median(values: vec[u8]) -> i64:
    """Of a sample; the lower of the two in the middle."""
    counts = vec[i64]([0] * 256)
    wanted: i64 = 0
    for at in range(i64(0), len(values), SAMPLE_STEP):
        counts[i64(values[at])] += 1
        wanted += 1
    value: i64 = 0
    while 2 * counts[value] < wanted:
        wanted -= 2 * counts[value]
        value += 1
    return value


def _weigh(excess: vec[u8], levels: vec[u8], least: i16) -> None:
    """Turn each excess into a weight."""
    n = u64(len(excess))
    if u64(len(levels)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        at = i64(k)
        slope, limit = i16(excess[at]), least + (max(i16(levels[at]), i16(DIM)) >> 5)
        excess[at] = u8((((limit - slope) >> 15) & WEAK) + (((2 * limit - slope) >> 15) & (STRONG - WEAK)))
        k += 1


def _add_levels(changed: vec[u8], busy: vec[u8], weight: u8, weights: vec[u8]) -> None:
    """Give at least that weight to each busy cell whose change is 128 or more."""
    n = u64(len(weights))
    if u64(len(changed)) != n or u64(len(busy)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        at = i64(k)
        weights[at] = max(weights[at], ((changed[at] & busy[at]) >> 7) * weight)
        k += 1


def _paint_inside(outline: Silhouette, solid: Plane) -> None:
    """Set the cells of `solid` that the outline surrounds.

    The outline is thickened by a cell to close its gaps, and what it then surrounds is thinned by two. That
    brings it back to the part's true edge, and leaves nothing of a lone edge, which surrounds nothing.
    """
    shape = outline.drawn(ROOM)
    left, top, width, height = outline.left - ROOM, outline.top - ROOM, shape.width, shape.height
    _close_at_frame(shape, left < 0, top < 0, left + width > solid.width, top + height > solid.height)
    inside = _thinned(_surrounded(spread(shape, True)))
    # A tail that is both thin and faint is a crease or a shadow at the part's foot.
    drawn = brightest(shape.pixels, inside.pixels, inside.pixels, 255)
    firm = brightest(_thinned(inside).pixels, drawn, drawn, 0)
    near = spread(spread(Plane(firm, width, height), True), True).pixels
    kept, cells, stride = brightest(near, inside.pixels, inside.pixels, 255), solid.pixels, solid.width
    for y in range(max(-top, i64(0)), min(height, solid.height - top)):
        for x in range(max(-left, i64(0)), min(width, stride - left)):
            if kept[y * width + x] == STRONG:
                cells[(top + y) * stride + left + x] = 255


def _thinned(shape: Plane) -> Plane:
    """An edge is marked in the cells beside it, and thickened by a square. This undoes both at any angle."""
    return darkest_beside(spread(shape, False))


def _close_at_frame(shape: Plane, left: bool, top: bool, right: bool, bottom: bool) -> None:
    """The frame cuts an outline open. On each side that it cuts, join the loose ends along the rim."""
    width, height = shape.width, shape.height
    if left:
        _join_ends(shape.pixels, 0, width, height, 1, top, bottom)
    if right:
        _join_ends(shape.pixels, width - 1, width, height, -1, top, bottom)
    if top:
        _join_ends(shape.pixels, 0, 1, width, width, left, right)
    if bottom:
        _join_ends(shape.pixels, (height - 1) * width, 1, width, -width, left, right)


def _join_ends(
    pixels: vec[u8], start: i64, step: i64, count: i64, inwards: i64, from_corner: bool, to_corner: bool
) -> None:
    """The side has `count` cells, `step` apart. Where the next side is cut too, the rim turns the corner."""
    ends = [k for k in range(count) if pixels[start + k * step + ROOM * inwards] == STRONG]
    if ends:
        for k in range(i64(0) if from_corner else ends[0], count if to_corner else ends[-1] + 1):
            pixels[start + k * step] = STRONG


def _surrounded(shape: Plane) -> Plane:
    """255 where three of the four lines through a cell meet the shape at both ends, and 0 elsewhere.

    The lines are the row, the column and the diagonals. A flood from outside would pour through any gap in
    the outline, but a gap costs a cell only one of its lines.
    """
    out, backwards = _lines_met(shape, 1), _lines_met(shape, -1)
    n = u64(len(out))
    if u64(len(backwards)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        unmet = i16((out[i64(k)] & backwards[i64(k)]) ^ 15)
        out[i64(k)] = u8(((unmet & (unmet - 1)) - 1) >> 8 & 255)
        k += 1
    return Plane(out, shape.width, shape.height)


def _lines_met(shape: Plane, step: i64) -> vec[u8]:
    """A bit for each line that meets the shape before the cell, in reading order or, by -1, against it."""
    width, met = shape.width, shape.pixels[:]
    k: u64 = 0
    while k < u64(len(met)):
        met[i64(k)] = (met[i64(k)] >> 7) * 15  # any weight has its top bit set
        k += 1
    for row in range(i64(1), shape.height - 1):
        at = row * width + 1 if step > 0 else len(met) - row * width - 2
        ahead = step - step * width  # from a cell to its neighbour in the last row, one step on
        last, slanting, above = met[at - step], met[at + ahead - 2 * step], met[at + ahead - step]
        for _column in range(width - 2):
            beyond = met[at + ahead]
            last = met[at] | (slanting & 2) | (above & 4) | (beyond & 8) | (last & 1)
            met[at], slanting, above, at = last, above, beyond, at + step
    return met

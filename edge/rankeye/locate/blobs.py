"""What differs from the empty scene, as connected blobs with their moments."""

from typing import Final

from librt.vecs import append, extend, pop, vec
from mypy_extensions import i16, i64, u8, u64

from rankeye.image.plane import Plane
from rankeye.integers import square_root

LIT: Final = 16  # a darker cell tells nothing of the light
BLOCK: Final = 4  # cells on a block's side. Pieces in neighbouring blocks are one blob.
FILLED: Final = 12  # a block counts from this mean weight, which is most of one cell's
LEVEL_SLACK: Final = 8  # for `differences`, where grey levels must tell a part from the scene
SAMPLE_STEP: Final = 29  # a median is taken over every so many cells


def light(frame: Plane, empty: Plane, dimmest: i64) -> i64:
    """The median ratio of the frame to the empty scene, in Q6, from `dimmest` up to 2."""
    counts = vec[i64]([0] * 128)
    total: i64 = 0
    sampled: i64 = 0
    for at in range(i64(0), len(empty.pixels), SAMPLE_STEP):
        level = i64(empty.pixels[at])
        sampled += 1
        if level >= LIT:
            counts[min((64 * i64(frame.pixels[at]) + (level >> 1)) // level, i64(127))] += 1
            total += 1
    if 4 * total < sampled:  # a part could cover all that is lit
        return 64
    below: i64 = 0
    for ratio in range(dimmest, i64(127)):
        below += counts[ratio]
        if 2 * below >= total - counts[127] and 8 * below >= total:
            return ratio
    return 64


def differences(frame: vec[u8], low: vec[u8], high: vec[u8], gain: i16, slack: i16) -> vec[u8]:
    """Each cell's weight: 0 from `low` to `high`, and 255 from 8 levels beyond.

    Those bounds are multiplied by the Q6 `gain`, and then widened by `slack` levels and `slack` 64ths.
    """
    out = vec[u8]([0] * len(frame))
    n = u64(len(out))
    if u64(len(frame)) != n or u64(len(low)) != n or u64(len(high)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        at = i64(k)
        level = i16(frame[at])
        least, most = min((i16(low[at]) * gain) >> 6, i16(255)), (i16(high[at]) * gain) >> 6
        excess = max(least - ((least * slack) >> 6) - level, level - most - ((most * slack) >> 6)) - slack
        out[at] = u8(min(max(32 * excess, i16(0)), i16(255)))
        k += 1
    return out


def spread(plane: Plane, bright: bool) -> Plane:
    """The brightest, or else the darkest, of each cell's 3x3 neighbourhood."""
    flip: u8 = 0 if bright else 255
    return Plane(_down(_across(plane, flip), plane.width, flip), plane.width, plane.height)


def darkest_beside(plane: Plane) -> Plane:
    """The darkest of each cell and the four that share a side with it."""
    darkest = _brightest(_across(plane, 255), _down(plane.pixels, plane.width, 255), plane.pixels, 255)
    return Plane(darkest, plane.width, plane.height)


def _across(plane: Plane, flip: u8) -> vec[u8]:
    pixels, width, end = plane.pixels, plane.width, len(plane.pixels)
    west, east = extend(pixels[:1], pixels[: end - 1]), extend(pixels[1:], pixels[end - 1 :])
    for row in range(plane.height):  # a row's ends have no neighbour beyond
        first, last = row * width, row * width + width - 1
        west[first], east[last] = pixels[first], pixels[last]
    return _brightest(west, pixels, east, flip)


def _down(pixels: vec[u8], width: i64, flip: u8) -> vec[u8]:
    last_row = len(pixels) - width
    north, south = extend(pixels[:width], pixels[:last_row]), extend(pixels[width:], pixels[last_row:])
    return _brightest(north, pixels, south, flip)


def _brightest(out: vec[u8], second: vec[u8], third: vec[u8], flip: u8) -> vec[u8]:
    """Of three, in the place of the first. With `flip` at 255 it is the darkest."""
    n = u64(len(out))
    if u64(len(second)) != n or u64(len(third)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        at = i64(k)
        out[at] = max(max(out[at] ^ flip, second[at] ^ flip), third[at] ^ flip) ^ flip
        k += 1
    return out


def blobs(weights: Plane) -> list[vec[i64]]:
    """Each group of filled blocks that touch, even at a corner. A block is named by its first cell."""
    blocks = weights.halved().halved()
    left, width, height = blocks.pixels[:], blocks.width, blocks.height
    found: list[vec[i64]] = []
    for seed in range(len(left)):
        if left[seed] < FILLED:
            continue
        left[seed] = 0
        members, waiting = vec[i64](), vec[i64]([seed])
        while len(waiting):
            waiting, block = pop(waiting)
            column, row = block % width, block // width
            members = append(members, BLOCK * (row * weights.width + column))
            for y in range(max(row - 1, i64(0)), min(row + 2, height)):
                for x in range(max(column - 1, i64(0)), min(column + 2, width)):
                    if left[y * width + x] >= FILLED:
                        left[y * width + x] = 0
                        waiting = append(waiting, y * width + x)
        found.append(members)
    return found


class Silhouette:
    """A blob's bounds in cells, and its weighted moments. No side of `weights` may pass 512."""

    def __init__(self, weights: Plane, blocks: vec[i64]) -> None:
        self.weights = weights
        self.cells = vec[i64]()
        self.left, self.top, self.right, self.bottom = weights.width, weights.height, i64(0), i64(0)
        self.mass: i64 = 0
        sum_x: i64 = 0
        sum_y: i64 = 0
        for block in blocks:
            column, row = block % weights.width, block // weights.width
            for y in range(row, row + BLOCK):
                for x in range(column, column + BLOCK):
                    weight = i64(weights.pixels[y * weights.width + x])
                    if weight:
                        self.cells = append(self.cells, (weight << 20) + (y << 10) + x)
                        self.left, self.right = min(self.left, x), max(self.right, x + 1)
                        self.top, self.bottom = min(self.top, y), max(self.bottom, y + 1)
                        self.mass += weight
                        sum_x += weight * (16 * x + 8)
                        sum_y += weight * (16 * y + 8)
        self.x, self.y = sum_x // self.mass, sum_y // self.mass  # in Q4 cells, as all lengths below
        xx: i64 = 0
        xy: i64 = 0
        yy: i64 = 0
        for cell in self.cells:
            across, down = self._across(cell), self._down(cell)
            xx += (cell >> 20) * across * across
            xy += (cell >> 20) * across * down
            yy += (cell >> 20) * down * down
        xx, xy, yy = xx // self.mass, xy // self.mass, yy // self.mass
        self.radius = max(square_root(xx + yy), i64(16))  # of gyration
        gap = square_root((xx - yy) * (xx - yy) + 4 * xy * xy)  # between the two principal moments
        self.elongated = 2 * gap > xx + yy  # the axis is then sure, but not its sense
        # The long axis, as a Q12 unit vector, by the half-angle formulas. It points to the thinner end.
        self.cos = square_root(((gap + xx - yy) << 23) // gap) if gap else i64(4096)
        self.sin = square_root(max((1 << 24) - self.cos * self.cos, i64(0))) * (-1 if xy < 0 else 1)
        skew: i64 = 0
        for cell in self.cells:
            along = (self._across(cell) * self.cos + self._down(cell) * self.sin) >> 15
            skew += (cell >> 20) * along * along * along
        if skew < 0:
            self.cos, self.sin = -self.cos, -self.sin

    def _across(self, cell: i64) -> i64:
        return 16 * (cell & 1023) + 8 - self.x

    def _down(self, cell: i64) -> i64:
        return 16 * ((cell >> 10) & 1023) + 8 - self.y

    def drawn(self, border: i64) -> Plane:
        """Its weights, within its bounds and a border."""
        width, height = self.right - self.left + 2 * border, self.bottom - self.top + 2 * border
        pixels = vec[u8]([0] * (width * height))
        for cell in self.cells:
            x, y = (cell & 1023) - self.left + border, ((cell >> 10) & 1023) - self.top + border
            pixels[y * width + x] = u8(cell >> 20)
        return Plane(pixels, width, height)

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
    darkest = brightest(_across(plane, 255), _down(plane.pixels, plane.width, 255), plane.pixels, 255)
    return Plane(darkest, plane.width, plane.height)


def _across(plane: Plane, flip: u8) -> vec[u8]:
    pixels, width, end = plane.pixels, plane.width, len(plane.pixels)
    west, east = extend(pixels[:1], pixels[: end - 1]), extend(pixels[1:], pixels[end - 1 :])
    for row in range(plane.height):  # a row's ends have no neighbour beyond
        first, last = row * width, row * width + width - 1
        west[first], east[last] = pixels[first], pixels[last]
    return brightest(west, pixels, east, flip)


def _down(pixels: vec[u8], width: i64, flip: u8) -> vec[u8]:
    last_row = len(pixels) - width
    north, south = extend(pixels[:width], pixels[:last_row]), extend(pixels[width:], pixels[last_row:])
    return brightest(north, pixels, south, flip)


def brightest(out: vec[u8], second: vec[u8], third: vec[u8], flip: u8) -> vec[u8]:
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
        pixels, width = weights.pixels, weights.width
        # Each cell is its weight << 20, its row << 10 and its column.
        cells, count = vec[i64]([0] * (BLOCK * BLOCK * len(blocks))), i64(0)
        left, top, right, bottom = width, weights.height, i64(0), i64(0)
        mass, sum_x, sum_y, xx, xy, yy = i64(0), i64(0), i64(0), i64(0), i64(0), i64(0)
        for block in blocks:
            column, row = block % width, block // width
            for y in range(row, row + BLOCK):
                for x in range(column, column + BLOCK):
                    weight = i64(pixels[y * width + x])
                    if weight:
                        cells[count], count = (weight << 20) + (y << 10) + x, count + 1
                        left, right, top, bottom = min(left, x), max(right, x), min(top, y), max(bottom, y)
                        mass, sum_x, sum_y = mass + weight, sum_x + weight * x, sum_y + weight * y
                        xx, xy, yy = xx + weight * x * x, xy + weight * x * y, yy + weight * y * y
        self.cells, self.mass = cells[:count], mass
        self.left, self.top, self.right, self.bottom = left, top, right + 1, bottom + 1
        x, y = 16 * sum_x // mass, 16 * sum_y // mass
        self.x, self.y = x + 8, y + 8  # in Q4 cells, as all lengths below
        # The sums move from the first cell to the centre.
        self.xx = (256 * xx - 32 * x * sum_x) // mass + x * x
        self.xy = (256 * xy - 16 * (x * sum_y + y * sum_x)) // mass + x * y
        self.yy = (256 * yy - 32 * y * sum_y) // mass + y * y
        self.radius = max(square_root(self.xx + self.yy), i64(16))  # of gyration

    def axis(self) -> tuple[i64, i64, bool]:
        """The long axis as a Q12 cosine and sine, and whether it is sure. It points to the thinner end."""
        xx, xy, yy = self.xx, self.xy, self.yy
        gap = square_root((xx - yy) * (xx - yy) + 4 * xy * xy)  # between the two principal moments
        cos = square_root(((gap + xx - yy) << 23) // gap) if gap else i64(4096)  # by the half-angle formulas
        sin = square_root(max((1 << 24) - cos * cos, i64(0))) * (-1 if xy < 0 else 1)
        skew: i64 = 0
        for cell in self.cells:
            across, down = 16 * (cell & 1023) + 8 - self.x, 16 * ((cell >> 10) & 1023) + 8 - self.y
            along = (across * cos + down * sin) >> 15
            skew += (cell >> 20) * along * along * along
        sense: i64 = -1 if skew < 0 else 1
        return sense * cos, sense * sin, 2 * gap > xx + yy

    def drawn(self, border: i64) -> Plane:
        """Its weights, within its bounds and a border."""
        width, height = self.right - self.left + 2 * border, self.bottom - self.top + 2 * border
        pixels = vec[u8]([0] * (width * height))
        for cell in self.cells:
            x, y = (cell & 1023) - self.left + border, ((cell >> 10) & 1023) - self.top + border
            pixels[y * width + x] = u8(cell >> 20)
        return Plane(pixels, width, height)

"""B-splines as integer tables, and the pooling of rows with them (thesis 8.2)."""

from typing import Final

from librt.vecs import append, extend, vec
from mypy_extensions import i64, u8, u16, u64

PHASES: Final = 8  # a step is counted in eighths of a cell, so its weights repeat every eight nodes


def b_spline(degree: i64, distance: i64) -> i64:
    """6 * 256^3 times the B-spline of degree 1, 2 or 3 (8.6), exactly, at `distance` in Q8."""
    t = max(distance, -distance)
    if degree == 1:
        return 6 * 256 * 256 * max(256 - t, i64(0))
    outer = max(128 * (degree + 1) - t, i64(0))
    inner = max(128 * (degree - 1) - t, i64(0))
    if degree == 2:
        return 3 * 256 * (outer * outer - 3 * inner * inner)
    return outer * outer * outer - 4 * inner * inner * inner


def shares(weights: vec[i64], whole: i64) -> vec[i64]:
    """Integers in proportion to `weights` that add up to exactly `whole`: the running sum is rounded."""
    total: i64 = 0
    for weight in weights:
        total += weight
    result = vec[i64]()
    running: i64 = 0
    given: i64 = 0
    for weight in weights:
        running += weight
        due = (2 * running * whole + total) // (2 * total)
        result = append(result, due - given)
        given = due
    return result


class Spline:
    """The weights by which cells add up to nodes that stand `step` eighths of a cell apart.

    Node n is centred at (n + 1/2) steps and cell c at c + 1/2 cells. A node's weights sum to 256.
    """

    def __init__(self, degree: i64, step: i64) -> None:
        self.step = step
        self.firsts = vec[i64]()
        self.weights = vec[vec[u16]]()
        reach = (degree + 1) * step // 16 + 2
        for phase in range(i64(PHASES)):
            centre = (2 * phase + 1) * step  # in sixteenths of a cell
            first = centre // 16 - reach
            heights = vec[i64]()
            for cell in range(first, first + 2 * reach + 1):
                offset = 16 * cell + 8 - centre
                heights = append(heights, b_spline(degree, 128 * max(offset, -offset) // step))
            taps = shares(heights, 256)
            start: i64 = 0
            end = len(taps)
            while not taps[start]:
                start += 1
            while not taps[end - 1]:
                end -= 1
            self.firsts = append(self.firsts, first + start)
            padding = [0] * ((start - end) & 3)  # the loops take four rows at a time
            self.weights = append(self.weights, vec[u16]([int(tap) for tap in taps[start:end]] + padding))

    def nodes(self, cells: i64) -> i64:
        """How many nodes span so many cells, to the nearest."""
        return (PHASES * cells + (self.step >> 1)) // self.step

    def pool(self, rows: vec[vec[u8]], length: i64, margin: i64) -> vec[u8]:
        """Each node's weighted mean of the rows, rounded half up, one after the other.

        `margin` more nodes stand at each end. Rows that do not exist count as zero.
        """
        count = self.nodes(len(rows))
        pooled = vec[u8](capacity=(count + 2 * margin) * length)
        sums, out = vec[u16]([128] * length), vec[u8]([0] * length)
        blank = out[:]
        for node in range(-margin, count + margin):
            weights = self.weights[node & 7]
            first = self.firsts[node & 7] + (node >> 3) * self.step
            for tap in range(i64(0), len(weights), 4):
                at = first + tap
                a = rows[at] if 0 <= at < len(rows) else blank
                b = rows[at + 1] if 0 <= at + 1 < len(rows) else blank
                c = rows[at + 2] if 0 <= at + 2 < len(rows) else blank
                d = rows[at + 3] if 0 <= at + 3 < len(rows) else blank
                p, q, r, s = weights[tap], weights[tap + 1], weights[tap + 2], weights[tap + 3]
                if tap + 4 < len(weights):
                    _add_rows(a, b, c, d, p, q, r, s, sums)
                else:
                    _finish_rows(a, b, c, d, p, q, r, s, sums, out)
            pooled = extend(pooled, out)
        return pooled


def _add_rows(
    a: vec[u8], b: vec[u8], c: vec[u8], d: vec[u8], p: u16, q: u16, r: u16, s: u16, sums: vec[u16]
) -> None:
    n = u64(len(sums))
    if u64(len(a)) != n or u64(len(b)) != n or u64(len(c)) != n or u64(len(d)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        at = i64(k)
        sums[at] += u16(a[at]) * p + u16(b[at]) * q + u16(c[at]) * r + u16(d[at]) * s
        k += 1


def _finish_rows(
    a: vec[u8],
    b: vec[u8],
    c: vec[u8],
    d: vec[u8],
    p: u16,
    q: u16,
    r: u16,
    s: u16,
    sums: vec[u16],
    out: vec[u8],
) -> None:
    """As `_add_rows`, then divided by 256. A sum is at most 255 * 256 + 128, and goes back to the 128."""
    n = u64(len(out))
    if u64(len(sums)) != n or u64(len(a)) != n or u64(len(b)) != n or u64(len(c)) != n or u64(len(d)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        at = i64(k)
        total = sums[at] + u16(a[at]) * p + u16(b[at]) * q + u16(c[at]) * r + u16(d[at]) * s
        sums[at], out[at] = 128, u8(total >> 8)
        k += 1

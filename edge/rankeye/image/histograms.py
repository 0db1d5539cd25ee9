"""Local histograms of contrast events over position, direction and rank (thesis 8.3).

Events are first added up in small square cells, and B-splines then pool the cells into a lattice. Pooling
the same cells at another step gives another pyramid level without touching a pixel again.
The eight directions of one bin are the eight bytes of a u64, so an event costs one addition.
"""

from functools import lru_cache
from typing import Final

from librt.vecs import append, vec
from mypy_extensions import i32, i64, u8, u16, u32, u64

from rankeye.bundle import Section
from rankeye.image.contrast import COARSE_POLAR, CODES, DIRECTIONS, LEVELS, POLAR, contrast_events
from rankeye.image.plane import Plane
from rankeye.image.splines import Spline, b_spline, shares

MAX_BINS: Final = 8
MAX_WEIGHT: Final = 31
SPREADS: Final = (MAX_WEIGHT + 1) * DIRECTIONS
CHUNK: Final = 6144  # pixels at a time, to stay in the cache


class Cells:
    """Sums of events, in rows of [column][bin][direction]. Cell (0, 0) starts at pixel (1, 1)."""

    def __init__(self, rows: vec[vec[u8]], columns: i64, bins: i64) -> None:
        self.rows = rows
        self.columns = columns
        self.bins = bins


class Lattice:
    """One byte for each [column][row][bin][direction]."""

    def __init__(self, entries: vec[u8], columns: i64, rows: i64, bins: i64) -> None:
        self.entries = entries
        self.columns = columns
        self.rows = rows
        self.bins = bins


class Binning:
    """How an event adds to its cell.

    Its strength, from 0 to 127, is its level or, if `ranked`, the share of the picture's events that are
    weaker (8.4). The strength picks a bin and a weight, and a B-spline spreads that over the directions.
    """

    def __init__(self, section: Section) -> None:
        self.floor: i64 = section.integer("floor", 0, 255)
        self.shift: i64 = section.integer("cell_shift", 0, 2)
        self.bins: i64 = section.integer("bins", 1, MAX_BINS)
        self.ranked: bool = section.value("ranked", bool)
        self.bin_of = section.u8s("bin_of", LEVELS)
        self.weight_of = section.u8s("weight_of", LEVELS)
        for strength in range(LEVELS):
            section.require(i64(self.bin_of[strength]) < self.bins, "bin_of names a bin that does not exist")
            section.require(self.weight_of[strength] <= MAX_WEIGHT, f"a weight is above {MAX_WEIGHT}")
        self.coarse: bool = section.has("coarse") and section.value("coarse", bool)
        self.polar = COARSE_POLAR if self.coarse else POLAR
        self.gap: i64 = (
            section.integer("row_gap", 1, min(self.shift + 1, i64(2))) if section.has("row_gap") else 1
        )
        self.rows = (1 << self.shift) // self.gap  # of events, in a cell
        degree, most = section.integer("direction_degree", 1, 3), 255 // (self.rows << self.shift)
        self.spreads = _spreads(degree, most)
        self.places = self._places(vec[i64]([level for level in range(i64(LEVELS))]))
        self.by_code = vec[u64]()
        if self.rows > 1 and self.bins == 1 and not self.ranked:  # a code alone decides what is added
            self.by_code = _by_code(degree, most, self.coarse, bytes(memoryview(self.places)))

    def _places(self, strengths: vec[i64]) -> vec[i32]:
        """For each level, weight * DIRECTIONS + bin. Level 0 is no event, and has no weight."""
        places = vec[i32]([0] * LEVELS)
        for level in range(i64(1), i64(LEVELS)):
            strength = strengths[level]
            places[level] = i32(self.weight_of[strength]) * DIRECTIONS + i32(self.bin_of[strength])
        return places

    def cells(self, plane: Plane) -> Cells:
        width, shift = plane.width, self.shift
        columns, count = max(width - 2, i64(0)) >> shift, max(plane.height - 2, i64(0)) >> shift
        rows = vec[vec[u8]](capacity=count)
        words = vec[u64]([0] * (columns * self.bins))
        row_bytes = _bytes_of(words)
        band = count if self.ranked else 1 + CHUNK // (1 + width * self.rows)  # ranks need every event
        while len(rows) < count:
            top, band = len(rows) << shift, min(band, count - len(rows))
            events = contrast_events(plane, self.floor, top, band * self.rows, self.gap, self.coarse)
            places = self.places
            if self.ranked:
                places = self._places(_ranks(events, self.polar, width, columns << shift, count * self.rows))
            for row in range(band):
                self._sum_cells(events, row * self.rows * width, width, places, words)
                rows = append(rows, vec[u8](row_bytes))
        return Cells(rows, columns, self.bins)

    def _sum_cells(self, events: vec[u16], start: i64, stride: i64, places: vec[i32], out: vec[u64]) -> None:
        """One row of cells, whose first event is at `start`."""
        _clear(out)
        if len(self.by_code):
            for pair in range(self.rows >> 1):
                _add_squares(
                    events, u32(start + 2 * pair * stride), u32(stride), self.shift == 2, self.by_code, out
                )
            return
        length = ((stride - 2) >> self.shift) << self.shift
        for y in range(self.rows):
            row = events[start + y * stride : start + y * stride + length]
            _scatter(row, self.polar, places, self.spreads, u64(self.shift), u64(self.bins), out)


def _clear(words: vec[u64]) -> None:
    k: u64 = 0
    while k < u64(len(words)):
        words[i64(k)] = 0
        k += 1


def _scatter(
    events: vec[u16],
    polar: vec[u16],
    places: vec[i32],
    spreads: vec[u64],
    shift: u64,
    bins: u64,
    out: vec[u64],
) -> None:
    """Add a row of events to their cells. The masks change nothing, but they prove the indices sound."""
    if len(polar) != CODES or len(places) != LEVELS or len(spreads) != SPREADS:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < u64(len(events)):
        event = u32(polar[i64(events[i64(k)] & (CODES - 1))])
        place = u32(places[i64((event >> 6) & (LEVELS - 1))])
        spread = spreads[i64((place & (MAX_WEIGHT * DIRECTIONS)) | (event & 63))]
        out[i64(u32((k >> shift) * bins) + (place & 63))] += spread
        k += 1


def _count_levels(events: vec[u16], polar: vec[u16], counts: vec[i64]) -> None:
    if len(polar) != CODES or len(counts) != LEVELS:
        raise ValueError("lengths differ")
    for event in events:
        counts[i64((polar[i64(event & (CODES - 1))] >> 6) & (LEVELS - 1))] += 1


def _ranks(events: vec[u16], polar: vec[u16], stride: i64, width: i64, height: i64) -> vec[i64]:
    """The counting sort of 8.4, in 128ths. Events of one level share the rank in the middle of theirs."""
    counts = vec[i64]([0] * LEVELS)
    for y in range(height):
        _count_levels(events[y * stride : y * stride + width], polar, counts)
    ranks = vec[i64]([0] * LEVELS)
    total = width * height - counts[0]
    weaker: i64 = 0
    for level in range(i64(1), i64(LEVELS)):
        if counts[level]:
            ranks[level] = (2 * weaker + counts[level]) * (LEVELS // 2) // total
            weaker += counts[level]
    return ranks


@lru_cache(maxsize=8)
def _by_code(degree: int, most: int, coarse: bool, packed_places: bytes) -> vec[u64]:
    """Stages with the same settings share one table, which then stays in the processor's cache."""
    places, spreads = vec[i32](memoryview(packed_places).cast("i")), _spreads(degree, most)
    polar = COARSE_POLAR if coarse else POLAR
    return vec[u64]([spreads[i64(places[i64(event >> 6)]) + i64(event & 63)] for event in polar])


def _spreads(degree: i64, most: i64) -> vec[u64]:
    """At weight * DIRECTIONS + direction, the bytes that an event adds (8.10). None is above `most`."""
    table = vec[u8]([0] * (SPREADS * 8))
    # A byte is less than one above its exact share, and so at most `most`.
    full = most * (6 << 24) // b_spline(degree, 0)
    for between in range(i64(8)):
        heights = vec[i64]([b_spline(degree, 256 * (node - 1) - 32 * between) for node in range(i64(4))])
        for weight in range(i64(MAX_WEIGHT + 1)):
            parts = shares(heights, full * weight // MAX_WEIGHT)
            for sector in range(i64(8)):
                start = 8 * (weight * DIRECTIONS + 8 * sector + between)
                for node in range(i64(4)):
                    table[start + ((sector + node - 1) & 7)] = u8(parts[node])
    return as_words(table)


def _add_squares(
    events: vec[u16], start: u32, stride: u32, wide: bool, table: vec[u64], out: vec[u64]
) -> None:
    """`_scatter` for two rows at once, where there is one bin. A cell is 2 events across or, if `wide`, 4.

    Unsigned indices spare the tests for negative ones, and reading the right one first spares the left's.
    """
    if len(table) != CODES:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < u64(len(out)):
        for _square in range(i64(2) if wide else i64(1)):
            upper, lower = i64(start), i64(start + stride)
            a, b = i64(events[upper + 1]) & (CODES - 1), i64(events[upper]) & (CODES - 1)
            c, d = i64(events[lower + 1]) & (CODES - 1), i64(events[lower]) & (CODES - 1)
            out[i64(k)] += table[a] + table[b] + table[c] + table[d]
            start += 2
        k += 1


def pool(cells: Cells, spline: Spline, margin: i64) -> Lattice:
    """The local histograms (8.14), as means. The lattice overhangs by `margin` nodes on every side."""
    rows, columns = spline.nodes(len(cells.rows)) + 2 * margin, spline.nodes(cells.columns) + 2 * margin
    # Pooling across is pooling down the transposed picture, which keeps the loops contiguous.
    across = _transposed(_pooled_down(cells, spline, margin), rows, cells.columns, cells.bins)
    return Lattice(_pooled_down(across, spline, margin), columns, rows, cells.bins)


def _pooled_down(cells: Cells, spline: Spline, margin: i64) -> vec[u8]:
    return spline.pool(cells.rows, cells.columns * cells.bins * 8, margin)


def _transposed(entries: vec[u8], rows: i64, columns: i64, bins: i64) -> Cells:
    """From [row][column][bin][direction], a row for each column."""
    words, turned = as_words(entries), vec[vec[u8]](capacity=columns)
    out = vec[u64]([0] * (rows * bins))
    column_bytes = _bytes_of(out)
    for column in range(columns):
        for part in range(bins):
            source, target = u32(column * bins + part), u64(part)
            while target < u64(len(out)):
                out[i64(target)] = words[i64(source)]
                source += u32(columns * bins)
                target += u64(bins)
        turned = append(turned, vec[u8](column_bytes))
    return Cells(turned, rows, bins)


def as_words(entries: vec[u8]) -> vec[u64]:
    return vec[u64](memoryview(entries).cast("Q")) if len(entries) else vec[u64]()


def as_bytes(words: vec[u64]) -> vec[u8]:
    return vec[u8](_bytes_of(words))


def _bytes_of(words: vec[u64]) -> memoryview:
    """A view, which follows later changes to `words`."""
    return memoryview(words).cast("B") if len(words) else memoryview(b"")

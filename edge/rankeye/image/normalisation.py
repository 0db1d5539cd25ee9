"""Histogram entries as logarithms, so that products are sums and normalising is a subtraction.

Dividing an entry by the contrast around its node makes a face independent of its light and background.
"""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i64, u8, u16, u32, u64

from rankeye.bundle import Section
from rankeye.image.histograms import Lattice, as_bytes, as_words
from rankeye.integers import log2_q8

PER_OCTAVE: Final = 16
EVEN_BYTES: Final = 0x00FF00FF00FF00FF
EACH_BYTE: Final = 0x0101010101010101
TOTALS: Final = 512  # one bin's eight directions add up to at most 382, and so do all bins together


def _logs() -> vec[u8]:
    """16 log2(n + 1), rounded down."""
    return vec[u8]([u8(log2_q8(n + 1) >> 4) for n in range(i64(2 * TOTALS))])


LOGS: Final = _logs()


class Normaliser:
    """An entry h becomes LOGS[h] + 127 - min(LOGS[mean + `damping`], 127), from 0 to 255.

    The mean is that of the nodes' totals within `reach` nodes each way, with zero outside the lattice.
    With no reach there is no division, and an entry is LOGS[h]. Last, it is looked up in any `curve`.
    """

    def __init__(self, section: Section, curved: bool = False) -> None:
        self.reach: i64 = section.integer("reach", 0, 4)
        damping: i64 = section.integer("damping", 0, 255)
        self.gains = vec[u8]([127 - min(LOGS[mean + damping], u8(127)) for mean in range(i64(TOTALS))])
        self.curve = section.u8s("curve", 256) if curved else vec[u8]([u8(log) for log in range(i64(256))])
        self.undivided = vec[u8]([self.curve[i64(LOGS[entry])] for entry in range(i64(256))])

    def logs(self, lattice: Lattice) -> Lattice:
        entries = lattice.entries[:]
        if self.reach:
            _divide(entries, self._gains(lattice), LOGS, self.curve)
        else:
            _look_up(entries, self.undivided)
        return Lattice(entries, lattice.columns, lattice.rows, lattice.bins)

    def _gains(self, lattice: Lattice) -> vec[u8]:
        """One for each entry. The nodes' totals stand on a grid with `reach` zeros around each column."""
        reach, columns, rows, bins = self.reach, lattice.columns, lattice.rows, lattice.bins
        words, by_mean, stride, side = as_words(lattice.entries), self.gains, rows + reach, 2 * reach + 1
        totals = vec[u16]([0] * (columns * stride + 2 * reach * (stride + 1)))
        for column in range(columns):
            for part in range(bins):
                word, first = u32(column * rows * bins + part), (column + reach) * stride + reach
                for at in range(first, first + rows):
                    totals[at] += _byte_sum(words[i64(word)])
                    word += u32(bins)
        sums = _moving_sums(_moving_sums(totals, side, 1), side, stride)
        share = 65536 // (side * side)  # in Q16; the mean is rounded down
        for column in range(columns):
            for part in range(bins):
                word = u32(column * rows * bins + part)
                for at in range(column * stride, column * stride + rows):
                    words[i64(word)] = u64(by_mean[(i64(sums[at]) * share) >> 16]) * EACH_BYTE
                    word += u32(bins)
        return as_bytes(words)


def _byte_sum(word: u64) -> u16:
    word = (word & EVEN_BYTES) + ((word >> 8) & EVEN_BYTES)
    word += word >> 32
    return u16((word + (word >> 16)) & 0xFFFF)


def _moving_sums(values: vec[u16], count: i64, gap: i64) -> vec[u16]:
    """The sum of `count` values, `gap` apart, from each place where they all fit."""
    sums = values[: len(values) - (count - 1) * gap]
    for term in range(i64(1), count):
        _add(values[term * gap : term * gap + len(sums)], sums)
    return sums


def _add(values: vec[u16], sums: vec[u16]) -> None:
    n = u64(len(sums))
    if u64(len(values)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        sums[i64(k)] += values[i64(k)]
        k += 1


def _look_up(values: vec[u8], table: vec[u8]) -> None:
    if len(table) != 256:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < u64(len(values)):
        values[i64(k)] = table[i64(values[i64(k)])]
        k += 1


def _divide(entries: vec[u8], gains: vec[u8], logs: vec[u8], curve: vec[u8]) -> None:
    n = u64(len(entries))
    if u64(len(gains)) != n or len(logs) < 256 or len(curve) != 256:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        entries[i64(k)] = curve[i64(logs[i64(entries[i64(k)])] + gains[i64(k)])]
        k += 1

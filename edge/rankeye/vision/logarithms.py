"""Histogram entries as logarithms, so that products are sums and normalising is a subtraction.

Dividing an entry by the contrast around its node makes a face independent of its light and background.
"""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i64, u8, u16, u64

from rankeye.bundle import Section
from rankeye.vision.histograms import Lattice, as_words
from rankeye.vision.integers import log2_q8

PER_OCTAVE: Final = 16
EVEN_BYTES: Final = 0x00FF00FF00FF00FF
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
        """One for each bin of each node. The sums over squares come from a table of sums over corners."""
        reach, columns, rows, bins = self.reach, lattice.columns, lattice.rows, lattice.bins
        totals, stride = _byte_sums(as_words(lattice.entries)), rows + 1
        corners = vec[i64]([0] * ((columns + 1) * stride))
        for column in range(columns):
            running: i64 = 0
            for row in range(rows):
                for part in range(bins):
                    running += i64(totals[(column * rows + row) * bins + part])
                corners[(column + 1) * stride + row + 1] = corners[column * stride + row + 1] + running
        gains, by_mean = vec[u8]([0] * len(totals)), self.gains
        share = 65536 // ((2 * reach + 1) * (2 * reach + 1))  # in Q16; the mean is rounded down
        for column in range(columns):
            left, right = max(column - reach, i64(0)) * stride, min(column + reach + 1, columns) * stride
            for row in range(rows):
                top, bottom = max(row - reach, i64(0)), min(row + reach + 1, rows)
                total = (
                    corners[right + bottom]
                    - corners[right + top]
                    - corners[left + bottom]
                    + corners[left + top]
                )
                for part in range(bins):
                    gains[(column * rows + row) * bins + part] = by_mean[(total * share) >> 16]
        return gains


def _look_up(values: vec[u8], table: vec[u8]) -> None:
    if len(table) != 256:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < u64(len(values)):
        values[i64(k)] = table[i64(values[i64(k)])]
        k += 1


def _divide(entries: vec[u8], gains: vec[u8], logs: vec[u8], curve: vec[u8]) -> None:
    if len(logs) < 256 or len(curve) != 256:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < u64(len(entries)):
        entries[i64(k)] = curve[i64(logs[i64(entries[i64(k)])] + gains[i64(k >> 3)])]
        k += 1


def _byte_sums(words: vec[u64]) -> vec[u16]:
    out = vec[u16]([0] * len(words))
    n = u64(len(out))
    if u64(len(words)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        word = words[i64(k)]
        word = (word & EVEN_BYTES) + ((word >> 8) & EVEN_BYTES)
        word += word >> 32
        out[i64(k)] = u16((word + (word >> 16)) & 0xFFFF)
        k += 1
    return out

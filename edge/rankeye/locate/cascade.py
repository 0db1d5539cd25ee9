"""The detector's one form of test, run over many windows at once (thesis 9.3, 9.4).

A test multiplies the entries of its product set within each bin (9.2), and adds the bins' products with
weights (9.6). All this is done on logarithms. A table turns the sum into a score, and a window leaves
as soon as its running score falls below the test's bound. The thesis's tests have eight bins and a table
of 0 and 1. Boosted tests have one bin.
"""

from typing import Final

from librt.vecs import append, extend, vec
from mypy_extensions import i8, i16, i32, i64, u8, u32, u64

from rankeye.bundle import Section
from rankeye.image.histograms import Lattice
from rankeye.integers import clamp

MAX_TESTS: Final = 4096
MAX_FACTORS: Final = 16
MAX_LOOKUPS: Final = 1 << 15  # entries that all tests together read in one window
STEPS: Final = 16  # entries in a test's table
VOTE: Final = vec[i8]([0] + [1] * (STEPS - 1))  # the table of the thesis's tests
MAX_SUM: Final = 3 * 255  # of a boosted test's entries
NO_WEIGHT: Final = -32768  # the logarithm of zero

# 16 log2(1 + 2^(-d/16)), rounded, is the number of these that exceed d: what the smaller of two terms,
# d below the larger, adds to it.
CARRY_LIMITS: Final = (89, 63, 51, 42, 36, 31, 26, 23, 19, 16, 13, 11, 8, 6, 4, 2)
CARRIES: Final = vec[u8]([sum(gap < limit for limit in CARRY_LIMITS) for gap in range(CARRY_LIMITS[0] + 1)])


class Windows:
    """The first `count` windows still in the running, in order: each one's first entry, and its score."""

    def __init__(self, starts: vec[i32]) -> None:
        self.starts = starts
        self.scores = vec[i32]([0] * len(starts))
        self.count: i64 = len(starts)

    def best(self, threshold: i64, most: i64) -> vec[i64]:
        """Which windows reach `threshold`. Past `most` of them, the best; the first among equals."""
        if self._reaching(threshold) > most:
            step: i64 = 1 << 25  # above any score's distance from a threshold
            while step:
                if self._reaching(threshold + step) > most:
                    threshold += step
                step >>= 1
        ties = most - self._reaching(threshold + 1)
        chosen = vec[i64]()
        for k in range(self.count):
            if i64(self.scores[k]) > threshold:
                chosen = append(chosen, k)
            elif i64(self.scores[k]) == threshold and ties:
                chosen = append(chosen, k)
                ties -= 1
        return chosen

    def _reaching(self, threshold: i64) -> i64:
        count: i64 = 0
        for k in range(self.count):
            if i64(self.scores[k]) >= threshold:
                count += 1
        return count


class Cascade:
    """A section's tests, in order. Each field is one array for all, so that few reads miss the cache."""

    def __init__(self, section: Section, columns: i64, rows: i64, bins: i64) -> None:
        self.firsts = vec[i32]([0])  # test t has the factors from firsts[t] up to firsts[t + 1]
        self.entries = vec[u8]()  # each factor's column, row and direction
        self.log_weights = vec[i16]()
        self.lows = vec[i32]()
        self.shifts = vec[i32]()
        self.tables = vec[i8]()
        self.bounds = vec[i32]()
        # A boosted test's table, spread over every sum: its score is at (sum + lift) >> shift, with no clamp.
        self.spread = vec[i8]()
        self.lifts = vec[i32]()  # -1 for another kind of test
        self.voters: i64 = 0  # so many tests at the start only vote, and drop no window
        for test in section.children("tests", MAX_TESTS):
            entries = test.u8s("entries", 3 * test.integer("factors", 1, MAX_FACTORS))
            for at in range(i64(0), len(entries), 3):
                if i64(entries[at]) >= columns or i64(entries[at + 1]) >= rows or entries[at + 2] >= 8:
                    raise test.error("an entry lies outside the window")
            self.entries = extend(self.entries, entries)
            self.firsts = append(self.firsts, i32(len(self.entries) // 3))
            self.log_weights = extend(self.log_weights, test.i16s("log_weights", bins))
            self.lows = append(self.lows, test.integer("low", -(1 << 16), 1 << 16))
            self.shifts = append(self.shifts, test.integer("shift", 0, 8))
            self.tables = extend(self.tables, test.i8s("table", STEPS))
            self.bounds = append(self.bounds, test.integer("bound", -(1 << 24), 1 << 24))
            triple = bins == 1 and len(entries) == 9
            self.lifts = append(self.lifts, self._spread_last() if triple and self.shifts[-1] else -1)
            votes = triple and not self.shifts[-1] and self.tables[-STEPS:] == VOTE
            if votes and self.bounds[-1] <= 0 and self.voters == len(self.bounds) - 1:
                self.voters += 1
        lookups = i64(self.firsts[-1]) * bins
        section.require(lookups <= MAX_LOOKUPS, f"the tests read more than {MAX_LOOKUPS} entries")

    def _spread_last(self) -> i32:
        """Add the last test's table to `spread`, and give its lift."""
        shift, low, start = self.shifts[-1], self.lows[-1] - i32(self.log_weights[-1]), i32(len(self.spread))
        rest, table = -low & ((1 << shift) - 1), self.tables[-STEPS:]
        for step in range(((MAX_SUM + rest) >> shift) + 1):
            self.spread = append(self.spread, table[i64(_step((step << shift) - rest, low, shift))])
        return (start << shift) + rest

    def run(self, lattice: Lattice, windows: Windows) -> None:
        """Leave only the windows that pass every test."""
        starts, scores, lifts, test = windows.starts, windows.scores, self.lifts, self.voters
        if test and windows.count:
            votes = self._votes(lattice, i64(starts[windows.count - 1] >> 3) + 1)
            for k in range(windows.count):
                scores[k] += i32(votes[i64(starts[k] >> 3)])
        while windows.count and test < len(lifts):
            if (
                test + 3 < len(lifts)
                and lifts[test] | lifts[test + 1] | lifts[test + 2] | lifts[test + 3] >= 0
            ):
                self._run_four(test, lattice, windows)
                test += 4
            else:
                self._run_one(test, lattice, windows)
                test += 1

    def _run_one(self, test: i64, lattice: Lattice, windows: Windows) -> None:
        logs, starts, scores, tables = lattice.entries, windows.starts, windows.scores, self.tables
        table, low, shift, bound = u32(test * STEPS), self.lows[test], self.shifts[test], self.bounds[test]
        first, end = i64(self.firsts[test]), i64(self.firsts[test + 1])
        rows, bins = lattice.rows, lattice.bins
        offsets = vec[u32]([_offset(self.entries, factor, rows, bins) for factor in range(first, end)])
        weights = self.log_weights[test * bins : (test + 1) * bins]
        kept: i64 = 0
        for k in range(windows.count):
            value = i32(_weighted_sum(logs, i64(starts[k]), offsets, weights))
            score = scores[k] + i32(tables[i64(table + _step(value, low, shift))])
            starts[kept], scores[kept] = starts[k], score
            kept += i64(1 + ((score - bound) >> 31))  # with no branch to mispredict
        windows.count = kept

    def _run_four(self, test: i64, lattice: Lattice, windows: Windows) -> None:
        """Four boosted tests in one pass, which takes far less time than four passes do."""
        logs, starts, scores, spread = lattice.entries, windows.starts, windows.scores, self.spread
        a0, b0, c0, lift0, shift0, bound0 = self._boosted(test, lattice.rows)
        a1, b1, c1, lift1, shift1, bound1 = self._boosted(test + 1, lattice.rows)
        a2, b2, c2, lift2, shift2, bound2 = self._boosted(test + 2, lattice.rows)
        a3, b3, c3, lift3, shift3, bound3 = self._boosted(test + 3, lattice.rows)
        count = u64(windows.count)
        if count > u64(len(starts)) or len(starts) != len(scores):
            raise ValueError("lengths differ")
        kept: u32 = 0
        k: u64 = 0
        while k < count:  # the masks change nothing, but spare a check of each shift
            at = u32(starts[i64(k)])
            sum0 = u32(logs[i64(at + a0)]) + u32(logs[i64(at + b0)]) + u32(logs[i64(at + c0)])
            score0 = scores[i64(k)] + i32(spread[i64((sum0 + lift0) >> (shift0 & 15))])
            sum1 = u32(logs[i64(at + a1)]) + u32(logs[i64(at + b1)]) + u32(logs[i64(at + c1)])
            score1 = score0 + i32(spread[i64((sum1 + lift1) >> (shift1 & 15))])
            sum2 = u32(logs[i64(at + a2)]) + u32(logs[i64(at + b2)]) + u32(logs[i64(at + c2)])
            score2 = score1 + i32(spread[i64((sum2 + lift2) >> (shift2 & 15))])
            sum3 = u32(logs[i64(at + a3)]) + u32(logs[i64(at + b3)]) + u32(logs[i64(at + c3)])
            score3 = score2 + i32(spread[i64((sum3 + lift3) >> (shift3 & 15))])
            starts[i64(kept)], scores[i64(kept)] = i32(at), score3
            below = (score0 - bound0) | (score1 - bound1) | (score2 - bound2) | (score3 - bound3)
            kept += u32(1 + (below >> 31))
            k += 1
        windows.count = i64(kept)

    def _boosted(self, test: i64, rows: i64) -> tuple[u32, u32, u32, u32, u32, i32]:
        """The offsets of its three factors, its lift, its shift and its bound."""
        entries, at, pitch = self.entries, i64(u32(3 * self.firsts[test])), u32(8 * rows)
        c = u32(entries[at + 8]) + 8 * u32(entries[at + 7]) + pitch * u32(entries[at + 6])
        b = u32(entries[at + 5]) + 8 * u32(entries[at + 4]) + pitch * u32(entries[at + 3])
        a = u32(entries[at + 2]) + 8 * u32(entries[at + 1]) + pitch * u32(entries[at])
        return a, b, c, u32(self.lifts[test]), u32(self.shifts[test]), self.bounds[test]

    def _votes(self, lattice: Lattice, nodes: i64) -> vec[i16]:
        """The voters' count for a window at each of the first `nodes`.

        Every window takes these tests. With each direction's entries side by side, many take one at a step.
        """
        logs, every = lattice.entries, lattice.columns * lattice.rows
        planes = vec[vec[u8]]([_direction(logs, u32(direction), every) for direction in range(8)])
        votes = vec[i16]([0] * nodes)
        for test in range(self.voters):
            factors = vec[vec[u8]](capacity=3)
            for factor in range(3 * test, 3 * test + 3):
                offset = i64(_offset(self.entries, factor, lattice.rows, 1))
                factors = append(factors, planes[offset & 7][offset >> 3 : (offset >> 3) + nodes])
            low = clamp(i64(self.lows[test]) - i64(self.log_weights[test]), -1, MAX_SUM)
            _vote(factors[0], factors[1], factors[2], i16(low), votes)
        return votes


def _direction(logs: vec[u8], at: u32, nodes: i64) -> vec[u8]:
    out = vec[u8]([0] * nodes)
    k: u64 = 0
    while k < u64(len(out)):
        out[i64(k)] = logs[i64(at)]
        at, k = at + 8, k + 1
    return out


def _vote(a: vec[u8], b: vec[u8], c: vec[u8], low: i16, votes: vec[i16]) -> None:
    """Add one where a + b + c is above `low`."""
    n = u64(len(votes))
    if u64(len(a)) != n or u64(len(b)) != n or u64(len(c)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        votes[i64(k)] -= (low - i16(a[i64(k)]) - i16(b[i64(k)]) - i16(c[i64(k)])) >> 15
        k += 1


def _offset(entries: vec[u8], factor: i64, rows: i64, bins: i64) -> u32:
    """From a window's first entry to this factor's entry in bin 0."""
    at = i64(u32(3 * factor))
    return u32((i64(entries[at]) * rows + i64(entries[at + 1])) * bins * 8 + i64(entries[at + 2]))


def _step(value: i32, low: i32, shift: i32) -> u32:
    """The mask changes nothing, but spares a check of the shift."""
    return u32(min(max((value - low) >> (shift & 15), i32(0)), i32(STEPS - 1)))


def _weighted_sum(logs: vec[u8], start: i64, offsets: vec[u32], log_weights: vec[i16]) -> i64:
    """16 log2 of 9.6's scalar product. Each bin after the first can add an error of a half."""
    total: i64 = 2 * NO_WEIGHT
    for weight in log_weights:
        term = i64(weight)
        for offset in offsets:
            term += i64(logs[start + i64(offset)])
        gap = max(term - total, total - term)
        total = max(term, total) + i64(CARRIES[min(gap, len(CARRIES) - 1)])
        start += 8
    return total

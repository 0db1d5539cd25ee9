"""Sequential minimal optimisation: the compiled inner loop of `solver`, which states the problem.

Each step moves weight between two multipliers of one group. The first is the one whose rise lowers the
cost fastest; its partner is the one that promises the largest gain, by the second-order rule of Fan, Chen
and Lin (JMLR 6, 2005). The step is 5.2 of Borer's thesis, clipped to the bounds.
"""

from math import ceil
from typing import Any, Final

from librt.vecs import vec
from mypy_extensions import i64, u64

INFINITY: Final = float("inf")
FLATTEST: Final = 1e-12  # of the largest diagonal entry: stands in for the zero curvature between duplicates


class Multipliers:
    """Multipliers, their bounds, and the cost's slope on each side of them.

    Group g runs from `edges[g]` to `edges[g + 1]`. `gradient` leaves out the epsilon term.
    """

    def __init__(
        self, alpha: vec[float], lower: vec[float], upper: vec[float], edges: vec[i64], epsilon: float
    ) -> None:
        self.alpha = alpha
        self.lower = lower
        self.upper = upper
        self.edges = edges
        self.epsilon = epsilon
        self.gradient = vec[float]()
        # Added to the gradient, these give the slope just above and just below each multiplier. They are
        # infinite at a bound, which spares the scans a test that the processor cannot predict.
        self.above = vec[float]([0.0] * len(alpha))
        self.below = vec[float]([0.0] * len(alpha))
        for i in range(len(alpha)):
            self.place(i, alpha[i])

    def place(self, i: i64, value: float) -> None:
        self.alpha[i] = value
        self.above[i] = INFINITY if value >= self.upper[i] else self.epsilon if value >= 0 else -self.epsilon
        self.below[i] = -INFINITY if value <= self.lower[i] else self.epsilon if value > 0 else -self.epsilon

    def extremes(self, group: i64) -> tuple[float, float]:
        """The lowest slope above any of the group's multipliers, and the highest slope below any."""
        start, end = u64(self.edges[group]), u64(self.edges[group + 1])
        return _extremes(self.gradient, self.above, self.below, start, end)

    def count_free(self, group: i64) -> i64:
        """How many of the group's multipliers are at no bound, and so have one slope on both sides."""
        above, below = self.above, self.below
        free: i64 = 0
        for i in range(self.edges[group], self.edges[group + 1]):
            if above[i] == below[i]:
                free += 1
        return free

    def level(self, group: i64) -> float:
        """The slope that the group's free multipliers share: libsvm's ρ, or minus the bias.

        Where none is free it is the middle of the optimal interval, or its one finite end.
        """
        total, free = 0.0, self.count_free(group)
        for i in range(self.edges[group], self.edges[group + 1]):
            if self.above[i] == self.below[i]:
                total += self.gradient[i] + self.above[i]
        if free:
            return total / float(free)
        lowest, highest = self.extremes(group)
        return highest if lowest == INFINITY else lowest if highest == -INFINITY else (lowest + highest) / 2


class Smo:
    """Optimises multipliers, given their matrix: `matrix[i]` is a buffer of doubles."""

    def __init__(self, multipliers: Multipliers, matrix: Any, diagonal: vec[float]) -> None:
        self.multipliers = multipliers
        self.matrix = matrix
        self.diagonal = diagonal
        self.rows = vec[vec[float]]([vec[float]()] * len(diagonal))  # copied from the matrix on first use
        self.held: i64 = 0
        self.most_rows = len(diagonal)  # past this many, all the copies are dropped
        largest = 0.0
        for value in diagonal:
            largest = max(largest, abs(value))
        self.flattest = FLATTEST * largest if largest > 0 else FLATTEST

    def run(self, tolerance: float, most_steps: i64) -> i64:
        """Step in each group by turns until no gap exceeds `tolerance`, and return the count of steps."""
        steps: i64 = 0
        while steps < most_steps:
            before = steps
            for group in range(len(self.multipliers.edges) - 1):
                if self._step(group, tolerance):
                    steps += 1
            if steps == before:
                break
        return steps

    def _step(self, group: i64, tolerance: float) -> bool:
        m = self.multipliers
        start, end = u64(m.edges[group]), u64(m.edges[group + 1])
        i = _lowest(m.gradient, m.above, start, end)
        if i < 0:
            return False
        lowest = m.gradient[i] + m.above[i]
        row, own = self._row(i), self.diagonal[i]
        j = _best_partner(m.gradient, m.below, self.diagonal, row, lowest, own, self.flattest, start, end)
        if j < 0:
            return False
        # The partner's own slope nearly always shows that the gap is open, which saves a scan.
        is_open = m.gradient[j] + m.below[j] - lowest > tolerance or m.extremes(group)[1] - lowest > tolerance
        return is_open and self._move(i, j, 0.0)

    def exchange(self, i: i64, j: i64, grid: float) -> bool:
        """Step on a pair of the caller's choice, by a multiple of `grid` unless that is 0. Did they move?"""
        m = self.multipliers
        if m.gradient[j] + m.below[j] > m.gradient[i] + m.above[i]:
            return self._move(i, j, grid)
        return m.gradient[i] + m.below[i] > m.gradient[j] + m.above[j] and self._move(j, i, grid)

    def _move(self, i: i64, j: i64, grid: float) -> bool:
        """Raise multiplier i, and lower j as much."""
        m = self.multipliers
        row = self._row(i)
        curvature = max(self.diagonal[i] + self.diagonal[j] - 2 * row[j], self.flattest)
        rising, falling = m.alpha[i], m.alpha[j]
        # The epsilon term bends at zero, so a step stops there too.
        ceiling = min(m.upper[i], 0.0) if m.epsilon > 0 and rising < 0 else m.upper[i]
        floor = max(m.lower[j], 0.0) if m.epsilon > 0 and falling > 0 else m.lower[j]
        step = (m.gradient[j] + m.below[j] - (m.gradient[i] + m.above[i])) / curvature
        step = min(step, min(ceiling - rising, falling - floor))
        if grid > 0:  # the nearest multiple (5.7, 5.8), and the smaller in a tie, so that every step gains
            step = grid * ceil(step / grid - 0.5 - 1e-9)
            if step <= 0:
                return False
        # Land on a bound exactly: a residue of rounding would count as a support vector.
        near = step * (1 + 1e-12) + grid / 2
        m.place(i, ceiling if near >= ceiling - rising else rising + step)
        m.place(j, floor if near >= falling - floor else falling - step)
        _add_difference(m.gradient, row, self._row(j), step)
        return True

    def _row(self, i: i64) -> vec[float]:
        if len(self.rows[i]) == 0:
            if self.held >= self.most_rows:
                self.rows, self.held = vec[vec[float]]([vec[float]()] * len(self.rows)), 0
            self.rows[i] = vec[float](self.matrix[i])
            self.held += 1
        return self.rows[i]


# The loops below stand alone, behind a length guard, so that the C compiler can drop their bounds checks.


def _extremes(
    gradient: vec[float], above: vec[float], below: vec[float], start: u64, end: u64
) -> tuple[float, float]:
    if end > u64(len(gradient)) or end > u64(len(above)) or end > u64(len(below)):
        raise ValueError("the group ends past the multipliers")
    lowest, highest = INFINITY, -INFINITY
    k = start
    while k < end:
        lowest = min(lowest, gradient[i64(k)] + above[i64(k)])
        highest = max(highest, gradient[i64(k)] + below[i64(k)])
        k += 1
    return lowest, highest


def _lowest(gradient: vec[float], above: vec[float], start: u64, end: u64) -> i64:
    """The multiplier with the lowest slope above it, or -1 if none can rise."""
    if end > u64(len(gradient)) or end > u64(len(above)):
        raise ValueError("the group ends past the multipliers")
    best: i64 = -1
    lowest = INFINITY
    k = start
    while k < end:
        slope = gradient[i64(k)] + above[i64(k)]
        if slope < lowest:
            best = i64(k)
            lowest = slope
        k += 1
    return best


def _best_partner(
    gradient: vec[float],
    below: vec[float],
    diagonal: vec[float],
    row: vec[float],
    lowest: float,
    own: float,
    flattest: float,
    start: u64,
    end: u64,
) -> i64:
    """The multiplier whose fall gains most: the largest (difference of slopes)² / curvature."""
    if end > u64(len(gradient)) or end > u64(len(below)) or end > u64(len(diagonal)) or end > u64(len(row)):
        raise ValueError("the group ends past the multipliers")
    best: i64 = -1
    best_gain = 0.0
    k = start
    while k < end:
        difference = gradient[i64(k)] + below[i64(k)] - lowest
        square = difference * abs(difference)
        curvature = max(own + diagonal[i64(k)] - 2 * row[i64(k)], flattest)
        if square > best_gain * curvature:  # rarely true, so the division is rarely paid for
            best = i64(k)
            best_gain = square / curvature
        k += 1
    return best


def _add_difference(gradient: vec[float], plus: vec[float], minus: vec[float], step: float) -> None:
    n = u64(len(gradient))
    if u64(len(plus)) != n or u64(len(minus)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        gradient[i64(k)] += step * (plus[i64(k)] - minus[i64(k)])
        k += 1

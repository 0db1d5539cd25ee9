"""Judging a log's columns by their values: clocks, codes for "no reading", wild values and rows of totals."""

import re

import numpy as np
from numpy.typing import NDArray

from rankeye_models.kernels import Floats, Indices

LEAST_TICKS = 8  # steps that it takes to tell a clock from a reading
RESTARTS = 0.1  # the share of a clock's steps that may go the other way
JITTER = 0.25  # of its usual step
EVEN_STEPS = 0.75  # the share of its steps that are within the jitter
UNIX_TIMES = (9e8, 4e9)  # seconds, from 1998 to 2096
WILD = 100  # times the span of all other values
# What loggers write for no reading: nines, a round negative number, or the end of an integer's range.
CODE = re.compile(r"-?(9{2,}(\.9+)?|[67]999)|-[1-9]0*|-12[78]|-?3276[78]|-?327\.6[78]|6553[45]|655\.35|-?214748364[78]|429496729[45]")


def is_clock(values: Floats, files: Indices) -> bool:
    """Whether the column counts time or rows. It may restart with each file, wrap around, or tick slowly.

    Classes are often recorded in turn. A clock then scores well on held-out rows, and misleads ever after.
    What tells it from a reading that merely rises is the evenness of its steps.
    """
    present = ~np.isnan(values)
    values, files = values[present], files[present]
    whole = bool(np.all(values == np.rint(values)))
    if whole and len(values) > 2 * LEAST_TICKS and np.mean(np.diff(np.sort(values)) == 1) >= 0.95:
        return True  # row numbers, in any order
    steps = np.diff(values)[np.diff(files) == 0]
    moves = np.flatnonzero(steps)
    if len(moves) < LEAST_TICKS:
        return False
    ticks = steps[moves] * np.sign(np.median(steps[moves]))
    if np.mean(ticks <= 0) > RESTARTS:
        return False
    if any(UNIX_TIMES[0] <= values.min() / unit and values.max() / unit <= UNIX_TIMES[1] for unit in (1, 1e3, 1e6, 1e9)):
        return True
    if len(moves) >= (1 - RESTARTS) * len(steps):
        return _even(ticks) or (whole and len(moves) == len(steps) > 4 * LEAST_TICKS)
    return whole and _even(ticks) and _even(np.diff(moves))  # seconds, in a log of several rows a second


def only_rises(values: Floats, files: Indices) -> bool:
    steps = np.diff(values)[np.diff(files) == 0]
    return len(steps) > 4 * LEAST_TICKS and not (steps < 0).any() and np.mean(steps > 0) > 0.5


def _even(steps: Floats | Indices) -> bool:
    usual = np.median(steps)
    return bool(np.mean(np.abs(steps - usual) <= JITTER * usual) >= EVEN_STEPS)


def false_readings(values: Floats, classes: Indices | None) -> list[float]:
    """The values at the column's two ends that are no readings: codes such as -9999, and wild ones.

    A code looks like one, and stands apart: the gap to the rest is wider than their nearest quarter. A wild
    value is rare, and lies absurdly far off. Either is kept if it marks a class, as a dead sensor's code may.
    """
    found: list[float] = []
    for sign in 1, -1:
        ordered = np.sort(sign * values[~np.isnan(values) & ~np.isin(values, found)])
        for _ in range(3):
            rest = ordered[np.searchsorted(ordered, ordered[:1], side="right").sum() :]
            if len(rest) < 10 or rest[0] == rest[-1]:
                break
            value, gap, span = float(sign * ordered[0]), rest[0] - ordered[0], rest[len(rest) * 19 // 20] - rest[0]
            quarter = max(rest[len(rest) // 4] - rest[0], 3 * np.diff(np.unique(rest)[:2]).sum())
            code = gap > quarter and (CODE.fullmatch(f"{value:.10g}") or abs(value) > 1e30)
            wild = gap > WILD * (rest[-1] - rest[0]) and span > 0 and len(rest) >= 0.98 * len(ordered)
            if not (code or wild) or _marks_a_class(values == value, classes):
                break
            found.append(value)
            ordered = rest
    return found


def _marks_a_class(rows: NDArray[np.bool_], classes: Indices | None) -> bool:
    if classes is None or classes.max() == 0 or rows.sum() < 3:
        return False
    own = classes == classes[rows][0]
    return bool(own[rows].all() and rows[own].mean() > 0.5)


def ends_in_totals(x: Floats) -> bool:
    """Whether the last row is each column's sum or mean, as a spreadsheet's may be."""
    if len(x) < 10 or not x[-1].any():
        return False
    sums = x[:-1].sum(axis=0)
    means = x.shape[1] > 1 and np.allclose(sums / (len(x) - 1), x[-1], rtol=1e-6, atol=0)
    return bool(means or np.allclose(sums, x[-1], rtol=1e-4, atol=0))

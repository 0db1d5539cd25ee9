"""Judging a log's columns by their values: clocks, codes for "no reading", wild values and rows of totals."""

import re

import numpy as np
from numpy.typing import NDArray

from rankeye_models.kernels import Floats, Indices

LEAST_TICKS = 8  # steps that it takes to tell a clock from a reading
RESTARTS = 0.1  # the share of a clock's steps that may go the other way
JITTER = 0.25  # of its usual step
EVEN_STEPS = 0.75  # the share of its steps that are within the jitter
STRIDE = 32  # ticks over which a clock's rounding cancels
UNIX_TIMES = (9e8, 4e9)  # seconds, from 1998 to 2096
UNITS = (1, 1e3, 1e6, 1e9)  # in a second
LEAST_REPEATS = 3
MOST_REPEATS = 0.1  # the share of rows; a commoner value is a real state, unless it looks like a code
LEAST_LEVELS = 20  # different readings; with fewer, any of them repeats
WILD = 100  # times the span of all other values
# What loggers write for no reading: nines, a round negative number, or the end of an integer's range.
CODE = re.compile(
    r"-?(9{2,}(\.9+)?|[67]999)|-[1-9]0*|-12[78]|-?3276[78]|-?327\.6[78]|6553[45]|655\.35|-?214748364[78]|429496729[45]"
)


def is_clock(values: Floats, files: Indices) -> bool:
    """Whether the column counts time or rows. It may restart with each file, wrap around, or tick slowly.

    Classes are often recorded in turn. A clock then scores well on held-out rows, and misleads ever after.
    What tells it from a reading that merely rises is its steady pace, and that it never slips back a little.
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
    if any(UNIX_TIMES[0] * unit <= values.min() <= values.max() <= UNIX_TIMES[1] * unit for unit in UNITS):
        return True
    if whole and len(moves) == len(steps) > STRIDE and not _slips(ticks):
        return True  # a count of milliseconds or pulses, however uneven
    forwards = ticks > 0
    return not _slips(ticks) and _steady(ticks[forwards], np.diff(moves, prepend=-1)[forwards])


def only_rises(values: Floats, files: Indices) -> bool:
    steps = np.diff(values)[np.diff(files) == 0]
    return len(steps) > STRIDE and not (steps < 0).any() and np.mean(steps > 0) > 0.5


def is_needless_tally(values: Floats, others: Floats, files: Indices, classes: Indices) -> bool:
    """Whether a column that only rises is better left out, though its pace is too uneven to prove it a clock.

    Random steps at one mean pace may be a clock, a meter, or a column that the table was sorted by. Where
    classes were recorded in turn it would tell them apart by accident, so it goes if the `others` can.
    """
    steps = np.diff(values)[np.diff(files) == 0]
    steps = steps[steps > 0]
    if len(steps) < 0.9 * (len(values) - files[-1]) or np.mean(np.diff(classes) != 0) > RESTARTS:
        return False
    paces = [part.mean() for part in np.array_split(steps, 4)]
    is_random = np.diff(steps).var() > steps.var()  # neighbouring steps of a smooth curve are alike
    return bool(is_random and max(paces) < 2 * min(paces) and _tell_classes(others, classes))


def _tell_classes(x: Floats, classes: Indices) -> bool:
    """Whether naive Bayes, learnt on every other row, makes under half the errors of a guess."""
    rows = np.flatnonzero(~np.isnan(x).any(axis=1))[:: 1 + x.size // 100_000]
    learnt, tried = rows[::2], rows[1::2]
    known = np.intersect1d(classes[learnt], classes[tried])
    if len(known) < 2 or not x.shape[1]:
        return False
    costs = []
    for own in (x[learnt[classes[learnt] == c]] for c in known):
        variances = own.var(axis=0) + 1e-3 * x[rows].var(axis=0) + 1e-30
        costs.append(np.sum((x[tried] - own.mean(axis=0)) ** 2 / variances + np.log(variances), axis=1))
    answers = known[np.argmin(costs, axis=0)]
    return bool(
        np.mean([np.mean(answers[classes[tried] == c] != c) for c in known]) < (1 - 1 / len(known)) / 2
    )


def _slips(ticks: Floats) -> bool:
    """Whether it goes back by a tick or so, as noise does. Two rows out of order are forgiven."""
    return int(np.sum((ticks < 0) & (ticks > -2 * np.median(ticks)))) > 2


def _steady(ticks: Floats, rows: Indices) -> bool:
    """Whether it advances at one pace, given each tick's size and the rows that it took.

    Rounding to a few decimals makes single ticks uneven, but cancels over many. A smooth curve has even
    ticks, but their size wanders.
    """
    paces = ticks / rows
    if len(ticks) < 2 * STRIDE:
        return _even(paces, JITTER)
    strides = [np.convolve(each, np.ones(STRIDE), "valid") for each in (ticks, rows)]
    quarters = [np.median(part) for part in np.array_split(paces, 4)]
    return _even(strides[0] / strides[1], 1.25 / STRIDE) or (
        _even(paces, JITTER) and bool(np.ptp(quarters) <= JITTER / 2 * np.median(paces))
    )


def _even(values: Floats, tolerance: float) -> bool:
    usual = np.median(values)
    return bool(np.mean(np.abs(values - usual) <= tolerance * usual) >= EVEN_STEPS)


def false_readings(values: Floats, classes: Indices | None) -> list[float]:
    """The values at the column's two ends that are no readings: codes such as -9999, and wild ones.

    One that marks a class is kept, as a dead sensor's code may.
    """
    found: list[float] = []
    for sign in 1, -1:
        for _ in range(3):
            ordered = np.sort(sign * values[~np.isnan(values) & ~np.isin(values, found)])
            if not len(ordered):
                break
            value = float(sign * ordered[0])
            rows = values == value
            if not _is_false(value, ordered, _strikes_anywhere(value, rows, classes)) or _marks(
                rows, classes
            ):
                break
            found.append(value)
    return found


def _is_false(value: float, ordered: Floats, anywhere: bool) -> bool:
    """Whether `value`, which comes first in the `ordered` column, stands too far apart to be a reading.

    The more it looks like a code, the smaller the gap that it needs.
    """
    rest = ordered[ordered > ordered[0]]
    if len(rest) < 10 or rest[0] == rest[-1]:
        return False
    count, gap, levels = len(ordered) - len(rest), rest[0] - ordered[0], np.unique(rest)
    quarter, most = rest[len(rest) // 4] - rest[0], rest[len(rest) * 19 // 20] - rest[0]
    if CODE.fullmatch(f"{value:.10g}") or abs(value) > 1e30:
        return bool(gap > max(quarter, 3 * (levels[1] - levels[0])))
    if gap > WILD * (rest[-1] - rest[0]) and most > 0 and count <= 0.02 * len(ordered):
        return True
    # Any other code shows by coming back exactly, where readings seldom do.
    repeats = LEAST_REPEATS <= count <= MOST_REPEATS * len(ordered) and len(levels) >= LEAST_LEVELS
    return bool(repeats and gap > 2 * (rest[-1] - rest[0]) and anywhere)


def _strikes_anywhere(value: float, rows: NDArray[np.bool_], classes: Indices | None) -> bool:
    """Whether the value comes in several classes. Without classes it is assumed, unless 0 may mean "off"."""
    return bool(np.ptp(classes[rows])) if classes is not None and classes.any() else value != 0


def _marks(rows: NDArray[np.bool_], classes: Indices | None) -> bool:
    """Whether these rows make up most of the classes that they lie in, while some class has next to none."""
    if classes is None or rows.sum() < LEAST_REPEATS:
        return False
    shares = np.bincount(classes, rows) / np.bincount(classes)
    return bool(shares[classes[rows]].mean() > 0.5 and shares.min() < 0.05)


def ends_in_totals(x: Floats) -> bool:
    """Whether the last row is each column's sum or mean, as a spreadsheet's may be."""
    if len(x) < 10 or not x[-1].any():
        return False
    sums = x[:-1].sum(axis=0)
    means = x.shape[1] > 1 and np.allclose(sums / (len(x) - 1), x[-1], rtol=1e-6, atol=0)
    return bool(means or np.allclose(sums, x[-1], rtol=1e-4, atol=0))

"""The thesis's detector, learnt from positive examples alone (9.3 to 9.5).

A test multiplies the histograms of a set A within each bin (9.2), and a one-class machine on that product
gives its weights and margin (9.9). The tests with the widest margins are chosen, so long as their splines
overlap little (9.15). Each level's sets are the last level's, joined with one of the first level's (9.19).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankeye.image.normalisation import PER_OCTAVE
from rankeye.locate.cascade import NO_WEIGHT, VOTE
from rankeye_models.kernels import Linear
from rankeye_models.svm.open_set import CollapseError, solve_open_set
from rankeye_models.vision.arrays import Bytes, Fields, Floats

NU = 2 / 3
LAMBDA = 4 / 5  # each weaker bin counts so much of the one before (9.5)
MOST = 80  # tests in a level
GIVEN_UP = 0.2  # the share of the examples that the threshold refuses (9.4.2)
# 9.12: the product of two cubic B-splines 0 to 4 nodes apart, over that of one with itself.
OVERLAPS = np.array([2416, 1191, 120, 1, 0]) / 2416
BATCH = 256  # sets whose products are held at once

Indices = NDArray[np.intp]


class Tests(NamedTuple):
    """One level. Test c passes where weights[c] · (the product of the entries sets[c]) ≥ margins[c]."""

    sets: Indices  # each a row of (column, row, direction)
    weights: Floats
    margins: Floats
    threshold: int  # how many must pass

    def passed(self, windows: Bytes) -> NDArray[np.bool_]:
        """For windows of the runtime's logarithms, shaped (count, columns, rows, bins, 8)."""
        return np.asarray(_outputs(_histograms(windows), self.sets, self.weights) >= self.margins)

    def fields(self) -> Fields:
        """A detector's `tests` and `threshold`. A window leaves once too few tests are left to save it."""
        with np.errstate(divide="ignore"):
            logs = PER_OCTAVE * np.log2(self.weights / self.margins[:, None])
        tests = [
            {
                "factors": len(entries),
                "entries": entries.astype(np.uint8).tobytes(),
                "log_weights": np.maximum(np.rint(row), NO_WEIGHT).astype("<i2").tobytes(),
                "low": -1,
                "shift": 0,
                "table": bytes(VOTE),
                "bound": self.threshold - (len(logs) - 1 - index),
            }
            for index, (entries, row) in enumerate(zip(self.sets, logs, strict=True))
        ]
        return {"tests": tests, "threshold": self.threshold}


def _histograms(windows: Bytes) -> Floats:
    """Shape (columns, rows, 8, bins, examples). They are what the scanner multiplies, rounding and all."""
    return np.ascontiguousarray(2 ** (windows.transpose(1, 2, 4, 3, 0) / np.float32(PER_OCTAVE)))


def _products(histograms: Floats, sets: Indices) -> Floats:
    return np.asarray(histograms[sets[..., 0], sets[..., 1], sets[..., 2]].prod(axis=1))


def _outputs(histograms: Floats, sets: Indices, weights: Floats) -> Floats:
    return np.asarray(np.einsum("cb,cbn->nc", weights, _products(histograms, sets)))


def _rough_margins(features: Floats) -> Floats:
    """Each one-class machine's margin, nearly, for features shaped (sets, bins, examples).

    At the optimum, w is the mean of the share ν of the examples with the lowest outputs. One step towards
    that ranks thousands of sets at once, and the solver is kept for those that are chosen.
    """
    rank = int(np.ceil(NU * features.shape[2])) - 1
    outputs = np.einsum("cb,cbn->cn", features.mean(axis=2), features)
    lowest = outputs <= np.partition(outputs, rank)[:, rank, None]
    weights = np.einsum("cn,cbn->cb", lowest / lowest.sum(axis=1, keepdims=True, dtype=np.float32), features)
    return np.asarray(np.partition(np.einsum("cb,cbn->cn", weights, features), rank)[:, rank])


def _one_class(features: Floats) -> tuple[Floats, float]:
    """9.14 for features shaped (bins, examples): w and ρ."""
    rows = features.T.astype(float)
    try:
        solution = solve_open_set(rows, np.zeros(len(rows), int), Linear(), NU, 0, tol=1e-2)
    except CollapseError:
        return np.zeros(len(features)), 0
    return solution.multipliers @ rows, float(solution.margins[0])


def _select(sets: Indices, margins: Floats, limit: float, most: int) -> Indices:
    """9.15: the widest margins first, of the sets that overlap each chosen one by less than `limit`."""
    waiting = sets[np.argsort(-margins, kind="stable")]
    chosen: list[Indices] = []
    while len(waiting) and len(chosen) < most:
        chosen.append(waiting[0])
        apart = np.minimum(np.abs(waiting[1:, :, None, :2] - waiting[0, :, :2]), len(OVERLAPS) - 1)
        waiting = waiting[1:][OVERLAPS[apart].prod(axis=3).sum(axis=(1, 2)) < limit]
    return np.array(chosen)


def _joined(sets: Indices, singles: Indices) -> Indices:
    """9.19: each set with each single entry that it lacks, once."""
    codes = np.array([1 << 16, 1 << 8, 1])
    pairs = [np.repeat(sets @ codes, len(singles), axis=0), np.tile(singles @ codes, (len(sets), 1))]
    joined = np.sort(np.hstack(pairs))
    joined = np.unique(joined[(np.diff(joined) > 0).all(axis=1)], axis=0)
    return np.asarray(joined[..., None] // codes % 256)


def _adjusted(outputs: Floats, margins: Floats) -> Floats:
    """9.4.1: for an example that fails every test, the margin that is nearest to passing it gives way."""
    margins = margins.copy()
    for example in outputs:
        if (example < margins).all():
            nearest = np.argmax(example / margins)
            margins[nearest] = example[nearest]
    return margins


def learn_hierarchy(windows: Bytes, most: int = MOST, given_up: float = GIVEN_UP) -> Iterator[Tests]:
    """Level 0, 1, 2 and so on, from windows as `Tests.passed` takes them, until no set is left."""
    histograms = _histograms(windows)
    unit = float(histograms.max())  # so that the histograms are at most one (8.17)
    histograms /= unit
    roots = (LAMBDA ** (np.arange(windows.shape[3]) / 2)).astype(np.float32)  # they make 9.5 a plain product
    sets = np.indices(histograms.shape[:3]).reshape(3, -1).T[:, None]
    singles, kappa = None, 1.0
    while len(sets):
        size, scales = sets.shape[1], roots[:, None] * np.float32(kappa**0.5)
        batches = np.array_split(sets, len(sets) // BATCH + 1)
        rough = np.concatenate([_rough_margins(_products(histograms, batch) * scales) for batch in batches])
        sets = _select(sets, rough, size / 2, most)
        machines = [_one_class(features) for features in _products(histograms, sets) * scales]
        weights = np.array([w for w, _ in machines]) * scales.T
        margins = np.array([rho for _, rho in machines])
        sets, weights, margins = sets[margins > 0], weights[margins > 0], margins[margins > 0]
        if not len(sets):
            return
        kappa /= margins.mean()  # 9.21
        outputs = _outputs(histograms, sets, weights)
        margins = _adjusted(outputs, margins)
        counts = np.sort((outputs >= margins).sum(axis=1))
        yield Tests(sets, weights / unit**size, margins, int(counts[int(given_up * len(counts))]))
        singles = sets if singles is None else singles
        sets = _joined(sets, singles)

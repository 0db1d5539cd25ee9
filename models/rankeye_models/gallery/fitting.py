"""Chapter 4's machine on a gallery's vectors, and the two measures on which its margins rest.

The training margin ρ suits views like the enrolled ones, and refuses nearly everyone on another day.
A margin that holds strangers off rests instead on two measures that `Fit` gives for each class: its output
for its own views, and how far its output spreads over strangers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankeye_models.kernels import Gaussian, bands
from rankeye_models.svm.open_set import (
    TOLERANCE,
    couple,
    outlier_counts,
    quantiles,
    solve_class,
    solve_open_set,
)
from rankeye_models.vision.arrays import Floats

Views = NDArray[np.int8]  # one vector of the describer to a row

COUPLING = 0.95  # just short of 1, where two classes with the same views would collapse to nothing
EXACT_UP_TO = 4096  # views; the exact solver's time and memory grow as their square
SAMPLE = 2048  # beyond that, so many views stand for the other classes
PASSES = 2


@dataclass(frozen=True)
class MachineSettings:
    nu: float = 0.1
    variance: float = 1.0  # the σ² of 9.23, for vectors of unit length


class Fit:
    """The machine in floating point. Its outputs are shifted so that a wholly unrelated vector gives 0."""

    def __init__(self, classes: Sequence[Views], length: int, settings: MachineSettings) -> None:
        self.length, self.settings = length, settings
        self.kernel = Gaussian(1 / (2 * settings.variance * length**2))
        vectors = np.concatenate(classes)
        labels = np.repeat(np.arange(len(classes)), [len(views) for views in classes])
        if len(vectors) <= EXACT_UP_TO:
            solution = solve_open_set(vectors.astype(float), labels, self.kernel, settings.nu, COUPLING)
            multipliers, margins = solution.multipliers, solution.margins
        else:
            multipliers, margins = solve_by_class(vectors, labels, self.kernel, settings.nu)
        support = multipliers > 0
        self.vectors, self.labels, self.multipliers = vectors[support], labels[support], multipliers[support]
        self.unrelated = float(couple(np.full(len(classes), np.exp(-1 / settings.variance)), COUPLING)[0])
        # The output for the enrolled views themselves. The more they differ, the lower it is, and the
        # less of it is owed to a light or a pose that a stranger at the same camera would share.
        self.own = margins - self.unrelated

    def outputs(self, vectors: Views) -> Floats:
        """(w_c - γ w̄_c)·φ(x) for each row x, with a column for each class."""
        count, outputs = len(self.vectors), np.empty((len(vectors), len(self.own)))
        gram = self.kernel.gram(np.concatenate([self.vectors, vectors], dtype=np.float32))
        for part in bands(len(vectors), count):
            terms = np.empty((part.stop - part.start, count), np.float32)
            gram.fill(gram.points[count:][part], slice(count), terms)
            outputs[part] = self._coupled(terms) - self.unrelated
        return outputs

    def lengths(self) -> Floats:
        """Each class's ‖w_c‖²: the output for its own views, were there no other class."""
        each = [self.labels == label for label in range(len(self.own))]
        terms = [(self.multipliers[own], self.vectors[own].astype(float)) for own in each]
        return np.array([alpha @ self.kernel(rows, rows) @ alpha for alpha, rows in terms])

    def spreads_along(self, axes: Floats) -> Floats:
        """Each output's deviation, to first order, over vectors that are `axes` times white noise."""
        slope = 2 * self.kernel.gamma * np.exp(-2 * self.kernel.gamma * self.length**2)
        return np.asarray(
            slope * np.linalg.norm(axes.T @ self._coupled(self.vectors.T.astype(float)), axis=0)
        )

    def _coupled(self, terms: Floats) -> Floats:
        """From a column for each support vector, which it overwrites, to one for each class."""
        starts = np.flatnonzero(np.diff(self.labels, prepend=-1))
        terms *= self.multipliers.astype(terms.dtype)
        return couple(np.add.reduceat(terms, starts, axis=1).astype(float), COUPLING)


def solve_by_class(
    vectors: Views, labels: NDArray[np.intp], kernel: Gaussian, nu: float
) -> tuple[Floats, Floats]:
    """The multipliers and margins of `solve_open_set`, nearly, in time that grows only as the views do.

    A class feels the others only through their mean, w̄. With many classes, that mean hardly depends on any
    one of them, and a sample estimates it well. So each class is solved alone against the sample, and
    again once the sample follows the new multipliers. `labels` must be in rising order.
    """
    sizes = np.bincount(labels)
    multipliers, outputs = 1 / sizes[labels], np.zeros(len(labels))
    gram = kernel.gram(vectors.astype(np.float32))
    for _ in range(PASSES):
        # Evenly spaced along the multipliers' running sum, so that each view is drawn as often as it counts.
        drawn = np.searchsorted(multipliers.cumsum(), (np.arange(SAMPLE) + 0.5) * len(sizes) / SAMPLE)
        push, strangers = np.empty(len(labels)), SAMPLE - np.bincount(labels[drawn], minlength=len(sizes))
        for part in bands(len(labels), SAMPLE):
            values = np.empty((part.stop - part.start, SAMPLE), np.float32)
            gram.fill(gram.points[part], drawn, values)
            values *= labels[part, None] != labels[drawn]
            push[part] = -COUPLING * values.sum(axis=1) / strangers[labels[part]]
        for own in map(slice, sizes.cumsum() - sizes, sizes.cumsum()):
            solver, _ = solve_class(
                vectors[own].astype(float), push[own], kernel, nu, TOLERANCE, 1, lambda *_: None
            )
            multipliers[own], outputs[own] = solver.alpha, solver.gradient
    return multipliers, quantiles(outputs, labels, outlier_counts(nu, sizes))


def directions(vectors: NDArray[Any]) -> Floats:
    """The rows at unit length, so that their products are cosines."""
    rows = vectors.astype(np.float32)
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-9))

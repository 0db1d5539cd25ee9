"""The open-set machine, learnt by stochastic gradient descent (Borer's thesis, chapter 6).

A step shows one example x of a class c. With θ = 1 if c rejects it, and 0 if not (6.7, 6.8):

    w_c ← (1 - gη) w_c + gη θ φ(x)/ν,    ρ_c ← ρ_c + η (1 - θ/ν),    g = 1 + γ/(m-1).

The classes that have an example waiting step together. The others stay as they are, so that a class is not
forgotten for being rare.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rankeye_models.kernels import Floats, Indices, Kernel, batches
from rankeye_models.svm.open_set import couple, turns
from rankeye_models.svm.revision import OpenSetModel

FIRST_ROWS = 100  # a new class starts as the mean of at most this many (6.3)
BLOCK_ROWS = 256  # whose kernel values are computed together


@dataclass
class OnlineRule:
    """`rate` is η. Without one, η falls as 1/t, and ρ moves in units of the class's typical |d|."""

    model: OpenSetModel
    kernel: Kernel
    nu: Floats
    coupling: float
    rate: float | None
    budget: int

    def learn(self, x: Floats, classes: Indices, report: Callable[[int, float], None]) -> None:
        """`report` is told the count of rows done, and their share."""
        order = np.argsort(turn := turns(classes), kind="stable")
        first = (self.model.seen[classes] == 0) & (turn < FIRST_ROWS)
        if first.any():
            self._start(x[first], classes[first])
        order = order[~first[order]]
        for part in batches(len(order), BLOCK_ROWS):
            self._descend(x[order[part]], classes[order[part]], turn[order[part]])
            self._truncate()
            report(part.stop, part.stop / len(order))

    def _start(self, x: Floats, classes: Indices) -> None:
        model = self.model
        counts = np.bincount(classes, minlength=len(model.margins))
        self._add(x, classes, 1 / counts[classes])
        self._truncate()
        model.set_margins(x, classes, self.kernel, self.nu, self.coupling)

    def _descend(self, x: Floats, classes: Indices, turn: Indices) -> None:
        model, count = self.model, len(self.model.margins)
        gain = 1 + self.coupling / (count - 1) if count > 1 else 1.0
        # A term lasts 1/η steps, and a share ν of steps adds one. Any slower, and new terms would be
        # too light ever to win a place in the budget.
        slowest = self.nu * count / (2 * self.budget)
        sums, among = model.sums(x, self.kernel), self.kernel(x, x)
        kept, added = np.ones(count), np.zeros(len(x))
        for rows in np.split(np.arange(len(x)), np.flatnonzero(np.diff(turn)) + 1):
            c = classes[rows]
            nu = self.nu[c]
            decisions = couple(sums[rows], self.coupling)[np.arange(len(c)), c] - model.margins[c]
            model.seen[c] += 1
            if self.rate is None:
                rate = np.minimum(np.maximum(1 / model.seen[c], slowest[c]), nu / 2) / gain
                forgetting = np.maximum(rate, 1 / model.seen[c])
                model.spreads[c] += (np.abs(decisions) - model.spreads[c]) * forgetting
                unit = model.spreads[c]
            else:
                rate, unit = np.full(len(c), self.rate), np.ones(len(c))
            model.margins[c] += rate * unit * (1 - (decisions < 0) / nu)
            decay = np.ones(count)
            decay[c] -= gain * rate
            kept *= decay
            added *= decay[classes]
            added[rows] = gain * rate * (decisions < 0) / nu
            sums *= decay
            sums[:, c] += among[:, rows] * added[rows]
        model.multipliers = model.multipliers * kept[model.classes]
        self._add(x[added > 0], classes[added > 0], added[added > 0])

    def _add(self, x: Floats, classes: Indices, multipliers: Floats) -> None:
        """Add terms. An example that its class already holds only gains weight."""
        model = self.model
        vectors, classes = np.vstack([model.vectors, x]), np.append(model.classes, classes)
        multipliers = np.append(model.multipliers, multipliers)
        totals = vectors.sum(axis=1)  # equal rows have equal totals, which are quick to compare
        for new in range(len(model.vectors), len(vectors)):
            for old in np.flatnonzero((totals[:new] == totals[new]) & (classes[:new] == classes[new])):
                if np.array_equal(vectors[old], vectors[new]):
                    multipliers[old] += multipliers[new]
                    multipliers[new] = 0
                    break
        model.vectors, model.classes, model.multipliers = vectors, classes, multipliers
        model.keep(np.flatnonzero(multipliers))

    def _truncate(self) -> None:
        """Drop the lightest terms, but no class's last. The nearest term of its class takes each's weight."""
        model = self.model
        if len(model.multipliers) <= self.budget:
            return
        order = np.argsort(-model.multipliers, kind="stable")
        order = order[np.argsort(turns(model.classes[order]) > 0, kind="stable")]
        kept, dropped = np.sort(order[: self.budget]), order[self.budget :]
        for part in batches(len(dropped), BLOCK_ROWS):
            terms = dropped[part]
            distances = self.kernel.distance(model.vectors[terms], model.vectors[kept])
            distances[model.classes[terms, None] != model.classes[kept]] = np.inf
            np.add.at(model.multipliers, kept[distances.argmin(axis=1)], model.multipliers[terms])
        model.keep(kept)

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
from rankeye_models.svm.revision import BLOCK_ROWS, OpenSetModel

FIRST_ROWS = 100  # a new class starts as the mean of at most this many (6.3)


@dataclass
class OnlineRule:
    """`rate` is η."""

    model: OpenSetModel
    kernel: Kernel
    nu: Floats
    coupling: float
    rate: float
    budget: int

    def learn(self, x: Floats, classes: Indices, report: Callable[[int, float], None]) -> None:
        """`report` is told the count of rows done, and their share."""
        self.model.kept = None
        order = np.argsort(turn := turns(classes), kind="stable")
        first = (self.model.seen[classes] == 0) & (turn < FIRST_ROWS)
        if first.any():
            self._start(x[first], classes[first])
        order = order[~first[order]]
        for part in batches(len(order), BLOCK_ROWS):
            self._descend(x[order[part]], classes[order[part]], turn[order[part]])
            self.model.truncate(self.budget, self.kernel)
            report(part.stop, part.stop / len(order))

    def _start(self, x: Floats, classes: Indices) -> None:
        model = self.model
        counts = np.bincount(classes, minlength=len(model.margins))
        model.add_terms(x, classes, 1 / counts[classes])
        self.model.truncate(self.budget, self.kernel)
        model.set_margins(x, classes, self.kernel, self.nu, self.coupling)

    def _descend(self, x: Floats, classes: Indices, turn: Indices) -> None:
        model, count = self.model, len(self.model.margins)
        gain = 1 + self.coupling / (count - 1) if count > 1 else 1.0
        sums, among = model.sums(x, self.kernel), self.kernel(x, x)
        kept, added = np.ones(count), np.zeros(len(x))
        for rows in np.split(np.arange(len(x)), np.flatnonzero(np.diff(turn)) + 1):
            c = classes[rows]
            nu = self.nu[c]
            decisions = couple(sums[rows], self.coupling)[np.arange(len(c)), c] - model.margins[c]
            model.seen[c] += 1
            model.margins[c] += self.rate * (1 - (decisions < 0) / nu)
            decay = np.ones(count)
            decay[c] -= gain * self.rate
            kept *= decay
            added *= decay[classes]
            added[rows] = gain * self.rate * (decisions < 0) / nu
            sums *= decay
            sums[:, c] += among[:, rows] * added[rows]
        model.multipliers = model.multipliers * kept[model.classes]
        model.add_terms(x[added > 0], classes[added > 0], added[added > 0])

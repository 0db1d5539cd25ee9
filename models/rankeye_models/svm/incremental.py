"""The open-set machine, kept at its optimum as rows arrive.

Only support vectors shape the solution, and a row that lies deep inside its class will not become one. So it
is enough to keep the rows nearest to the margin, and to solve problem 4.16 on those and the new ones, with
the multipliers' bound 1/(ν l) that all l rows would have. While nothing has been forgotten, that is `fit`'s
answer.

At least ν l rows are support vectors, so a budget limits l. Past it the oldest rows are forgotten, which also
lets the machine follow a drift.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rankeye_models.kernels import Floats, Indices, Kernel, batches
from rankeye_models.splitting import thinned
from rankeye_models.svm.open_set import (
    CollapseError,
    couple,
    outlier_counts,
    quantiles,
    solve_open_set,
    turns,
)
from rankeye_models.svm.revision import KeptRows, OpenSetModel

KEPT_PER_VECTOR = 2  # rows kept, for each vector in the budget
BOUNDED_SHARE = 0.6  # of the budget, for rows outside the margin; those on it take the rest
LEAST_BLOCK = 500  # new rows solved for together
YOUNG = 100  # up to so many rows of a class, every new one is solved for


def kept_after_fit(x: Floats, classes: Indices, support: Indices, budget: int) -> KeptRows:
    """The support vectors, and a sample of other rows, which keeps holes from opening between those."""
    rows = np.union1d(support, thinned(classes, max(KEPT_PER_VECTOR * budget, 1)))
    return KeptRows(x[rows], classes[rows], turns(classes)[rows], np.bincount(classes))


@dataclass
class IncrementalRule:
    model: OpenSetModel
    kernel: Kernel
    nu: Floats
    coupling: float
    budget: int
    tol: float
    cache_size: float

    def learn(self, x: Floats, classes: Indices, report: Callable[[int, float], None]) -> None:
        """`report` is told the count of rows done, and their share."""
        model = self.model
        if model.kept is None:  # only support vectors are left, and their ages are not known
            sizes = np.bincount(model.classes)[model.classes]
            arrivals = (turns(model.classes) + 1) * model.seen[model.classes] // sizes - 1
            model.kept = KeptRows(model.vectors, model.classes, arrivals, model.seen.copy())
        order = np.argsort(turns(classes), kind="stable")
        for part in batches(len(order), max(self.budget, LEAST_BLOCK)):
            self._learn_block(model.kept, x[order[part]], classes[order[part]])
            report(part.stop, part.stop / len(order))

    def _learn_block(self, kept: KeptRows, x: Floats, classes: Indices) -> None:
        model = self.model
        # Rows that their classes accept leave the optimum where it is, but for a slowly tightening bound.
        settled = model.seen[classes].min() > YOUNG and len(kept.x) < 2 * KEPT_PER_VECTOR * self.budget
        settled = settled and bool(np.all(self._outputs(x, classes) >= model.margins[classes]))
        kept.add(x, classes, model.seen[classes] + turns(classes))
        counts = np.bincount(classes, minlength=len(model.seen))
        model.seen += counts
        horizon = np.ceil(BOUNDED_SHARE * self.budget / (len(counts) * self.nu)).astype(np.intp)
        kept.spans = np.minimum(kept.spans + counts, np.maximum(kept.spans, horizon))
        kept.keep(np.flatnonzero(kept.arrivals >= (model.seen - kept.spans)[kept.classes]))
        if not settled:
            self._solve(kept)

    def _solve(self, kept: KeptRows) -> None:
        model = self.model
        present, classes, sizes = np.unique(kept.classes, return_inverse=True, return_counts=True)
        nu = np.minimum(self.nu[present] * kept.spans[present] / sizes, 1)
        try:
            solution = solve_open_set(
                kept.x, classes, self.kernel, nu, self.coupling, self.tol, self.cache_size
            )
        except CollapseError:
            self.coupling /= 2
            solution = solve_open_set(
                kept.x, classes, self.kernel, nu, self.coupling, self.tol, self.cache_size
            )
        support = np.flatnonzero(solution.multipliers)
        model.keep(support[:0])
        model.add_terms(kept.x[support], kept.classes[support], solution.multipliers[support])
        model.margins[present] = solution.margins
        too_many = len(model.vectors) > self.budget
        model.truncate(self.budget, self.kernel)
        if too_many or len(kept.x) > KEPT_PER_VECTOR * self.budget:
            outputs = self._outputs(kept.x, kept.classes)
            if too_many:  # the same share of rows stays outside the margin
                model.margins[present] = quantiles(outputs, classes, outlier_counts(nu, sizes))
            order = np.argsort(outputs, kind="stable")
            # Support vectors stay first. Then the classes take turns, so that a busy one starves no other.
            rank = np.where(solution.multipliers[order] > 0, -1, turns(classes[order]))
            nearest = np.argsort(rank, kind="stable")[: KEPT_PER_VECTOR * self.budget]
            kept.keep(np.sort(order[nearest]))

    def _outputs(self, x: Floats, classes: Indices) -> Floats:
        """Each row's output in its own class."""
        return couple(self.model.sums(x, self.kernel), self.coupling)[np.arange(len(x)), classes]

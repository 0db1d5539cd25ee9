"""A fitted open-set machine that can still change: a class at a time, or by rows as they arrive."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from rankeye_models.kernels import Floats, Indices, Kernel, batches
from rankeye_models.svm.open_set import couple, outlier_counts, quantiles, solve_class, turns
from rankeye_models.svm.solver import Progress

BLOCK_ROWS = 256  # whose kernel values are computed together


@dataclass
class KeptRows:
    """The rows that `incremental` solves on. They stand for the latest `spans[c]` rows of each class c."""

    x: Floats
    classes: Indices
    arrivals: Indices  # for each row, the count of earlier rows of its class
    spans: Indices

    def add(self, x: Floats, classes: Indices, arrivals: Indices) -> None:
        self.x, self.classes = np.vstack([self.x, x]), np.append(self.classes, classes)
        self.arrivals = np.append(self.arrivals, arrivals)

    def keep(self, rows: Indices) -> None:
        self.x, self.classes, self.arrivals = self.x[rows], self.classes[rows], self.arrivals[rows]


@dataclass
class OpenSetModel:
    """w_c is the sum of multipliers_i φ(vectors_i) over the terms i of class c."""

    vectors: Floats
    classes: Indices
    multipliers: Floats
    margins: Floats
    seen: Indices  # rows of each class
    kept: KeptRows | None = None  # None where the support vectors are all that is known

    @classmethod
    def empty(cls, columns: int) -> "OpenSetModel":
        none, no_indices = np.zeros(0), np.zeros(0, np.intp)
        return cls(np.zeros((0, columns)), no_indices, none, none, no_indices)

    def weights(self) -> csr_array:
        """The multipliers, with a row for each term and a column for each class."""
        count = len(self.classes)
        return csr_array((self.multipliers, self.classes, np.arange(count + 1)), (count, len(self.margins)))

    def sums(self, x: Floats, kernel: Kernel) -> Floats:
        """w_c·φ(x), of shape (rows, classes)."""
        return kernel.expand(x, self.vectors, self.weights())

    def keep(self, terms: Indices) -> None:
        self.vectors, self.classes = self.vectors[terms], self.classes[terms]
        self.multipliers = self.multipliers[terms]

    def renumbered(self, places: Indices, count: int) -> "OpenSetModel":
        """A copy with `count` classes, in which class c has become `places[c]`. The new ones are empty."""
        margins, (seen, spans), kept = np.zeros(count), np.zeros((2, count), np.intp), self.kept
        margins[places], seen[places] = self.margins, self.seen
        if kept is not None:
            spans[places] = kept.spans
            kept = replace(kept, classes=places[kept.classes], spans=spans)
        return OpenSetModel(self.vectors, places[self.classes], self.multipliers, margins, seen, kept)

    def add_terms(self, x: Floats, classes: Indices, multipliers: Floats) -> None:
        """A row that its class already holds only gains weight."""
        vectors, classes = np.vstack([self.vectors, x]), np.append(self.classes, classes)
        rows = np.column_stack([classes, vectors])
        keys = np.ascontiguousarray(rows).view(f"V{rows.itemsize * rows.shape[1]}").ravel()
        _, firsts, same = np.unique(keys, return_index=True, return_inverse=True)
        merged = np.bincount(firsts[same], np.append(self.multipliers, multipliers), len(vectors))
        self.vectors, self.classes, self.multipliers = vectors, classes, np.asarray(merged, float)
        self.keep(np.flatnonzero(merged))

    def truncate(self, budget: int, kernel: Kernel) -> None:
        """Drop the lightest terms, but no class's last. The nearest term of its class takes each's weight."""
        if len(self.multipliers) <= budget:
            return
        order = np.argsort(-self.multipliers, kind="stable")
        order = order[np.argsort(turns(self.classes[order]) > 0, kind="stable")]
        kept, dropped = np.sort(order[:budget]), order[budget:]
        for part in batches(len(dropped), BLOCK_ROWS):
            terms = dropped[part]
            distances = kernel.distance(self.vectors[terms], self.vectors[kept])
            distances[self.classes[terms, None] != self.classes[kept]] = np.inf
            np.add.at(self.multipliers, kept[distances.argmin(axis=1)], self.multipliers[terms])
        self.keep(kept)

    def set_margins(
        self, x: Floats, classes: Indices, kernel: Kernel, nu: Floats, coupling: float, slack: float = 0.0
    ) -> None:
        """For each class that has rows here, put the margin `slack` below their ν-quantile (4.18)."""
        outputs = couple(self.sums(x, kernel), coupling)[np.arange(len(x)), classes]
        present, numbers, sizes = np.unique(classes, return_inverse=True, return_counts=True)
        margins = quantiles(outputs, numbers, outlier_counts(nu[present], sizes))
        self.margins[present] = margins - slack - 1e-9 * np.abs(margins)
        self.seen[present] = sizes

    def retrain(
        self,
        target: int,
        x: Floats,
        classes: Indices,
        kernel: Kernel,
        nu: Floats,
        coupling: float,
        tol: float,
        cache_size: float,
        progress: Progress,
    ) -> tuple[int, bool]:
        """Solve for one class with the others fixed, then set every margin again (9.8.2).

        Returns the solver's steps, and whether it converged.
        """
        own, self.kept = x[classes == target], None
        self.keep(np.flatnonzero(self.classes != target))
        push = couple(self.sums(own, kernel), coupling)[:, target]
        solver, goal = solve_class(own, push, kernel, nu[target], tol, cache_size, progress)
        support = np.flatnonzero(solver.alpha)
        self.vectors = np.vstack([self.vectors, own[support]])
        self.classes = np.append(self.classes, np.full(len(support), target))
        self.multipliers = np.append(self.multipliers, solver.alpha[support])
        self.set_margins(x, classes, kernel, nu, coupling, goal)
        return solver.steps, solver.gap <= goal

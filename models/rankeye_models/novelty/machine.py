"""One open-set machine with a given metric and kernel: what the search for settings fits many times."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls
from scipy.sparse import csr_array, vstack

from rankeye_models.kernels import Floats, Indices, Kernel, bands
from rankeye_models.novelty.margins import WEAKEST
from rankeye_models.novelty.metric import Metric
from rankeye_models.svm.open_set import couple, solve_open_set

TOLERANCE = 1e-2  # the margins are set afterwards, so a tighter solution would gain nothing
PUSHED_AT_ONCE = 200  # strangers that join a class's negative terms in one round
MOST_PUSH_ROUNDS = 10


@dataclass(frozen=True, eq=False)
class FittedMachine:
    metric: Metric
    kernel: Kernel
    coupling: float
    vectors: Floats  # after the metric
    weights: csr_array  # of shape (vectors, classes)
    scales: Floats  # the margins that the solver chose, by which outputs are divided to give strengths

    @classmethod
    def solve(
        cls, x: Floats, classes: Indices, metric: Metric, kernel: Kernel, nu: float, coupling: float
    ) -> "FittedMachine":
        z = metric.transform(x)
        solution = solve_open_set(z, classes, kernel, nu, coupling, TOLERANCE)
        support = np.flatnonzero(solution.multipliers)
        scales = np.maximum(solution.margins, 0.01 * np.abs(solution.margins).mean())
        multipliers = solution.multipliers[support]
        if (
            coupling == 0
        ):  # classes are then independent, and on one scale a tight class cannot outbid the rest
            multipliers, scales = multipliers / scales[classes[support]], np.ones(len(scales))
        terms = multipliers, classes[support]
        weights = csr_array((*terms, np.arange(len(support) + 1)), (len(support), len(scales)))
        return cls(metric, kernel, coupling, z[support], weights, scales)

    def sums(self, x: Floats) -> Floats:
        """Each class's sum of terms, before the coupling."""
        z = self.metric.transform(x)
        gram = self.kernel.gram(np.vstack([z, self.vectors]))
        dtype = np.float32 if gram.single_error < WEAKEST else np.float64  # single takes a third of the time
        sums, weights = np.empty((len(z), len(self.scales))), self.weights.T.astype(dtype)
        for part in bands(len(z), len(self.vectors)):
            values: Floats = np.empty((len(self.vectors), part.stop - part.start), dtype)
            gram.fill(gram.points[len(z) :], part, values)
            sums[part] = (weights @ values).T
        return sums

    def strengths(self, x: Floats) -> Floats:
        return couple(self.sums(x), self.coupling) / self.scales

    def refusing(self, strangers: Floats) -> "FittedMachine":
        """The nearest machine, in feature space, in which every class's strength on these rows is about 0."""
        z, strengths = self.metric.transform(strangers), self.strengths(strangers)
        pushes = np.column_stack([self._push(z, column) for column in strengths.T])
        used = np.flatnonzero(pushes.any(axis=1))
        # The terms pass through the coupling like any others, so it is undone in advance.
        terms = -(pushes[used] * self.scales) @ np.linalg.pinv(couple(np.eye(pushes.shape[1]), self.coupling))
        weights = vstack([self.weights, csr_array(terms)], "csr")
        return replace(self, vectors=np.vstack([self.vectors, z[used]]), weights=weights)

    def _push(self, z: Floats, strengths: Floats) -> Floats:
        """b ≥ 0 that minimises ½ bᵀKb - strengthsᵀb, so that Kb ≥ strengths. The worst rows enter first."""
        push, left = np.zeros(len(z)), strengths
        for _ in range(MOST_PUSH_ROUNDS):
            worst = np.argsort(-left)[:PUSHED_AT_ONCE]
            if left[worst[0]] < WEAKEST / 2:
                break
            active = np.union1d(np.flatnonzero(push), worst[left[worst] >= WEAKEST / 2])
            factor = cholesky(self.kernel(z[active], z[active]) + 1e-6 * np.eye(len(active)))
            push[active] = nnls(factor, solve_triangular(factor, strengths[active], trans="T"))[0]
            left = strengths - self.kernel.expand(z, z[active], push[active])
        return push

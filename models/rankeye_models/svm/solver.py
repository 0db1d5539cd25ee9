"""One solver for every support vector problem.

    minimise    ½ αᵀQα + linearᵀα + epsilon Σ|α_i|
    subject to  lower ≤ α ≤ upper, and each group's multipliers keep the sum that they start with,

where Q_ij is k(x_i, x_j), times `cross` if i and j lie in different groups. Multipliers carry their signs:

    C-SVC        one group; α_i between 0 and y_i C; linear = -y; start at 0
    ε-SVR        one group; α_i between -C and C; linear = -y; epsilon = ε; start at 0
    one class    one group; α_i between 0 and 1/(νl); start with sum 1
    open set     the same for each class, and cross = -γ/(m-1)

Each round picks a working set of likely multipliers, optimises it by SMO on its own small matrix, and only
then fetches the kernel rows of those that moved, all together. BLAS thus computes nearly every kernel
value in a large product, and a step of SMO costs the same however many points there are.

A group's gap is the highest slope of the cost below any multiplier that can fall, less the lowest slope
above any that can rise. The optimum has no positive gap. This is libsvm's stopping rule.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rankeye_models.kernels import Floats, Gram, Indices, batches, require_finite
from rankeye_models.svm.cache import RowCache
from rankeye_models.svm.working_set import WorkingSets

CACHE_MEGABYTES = 400.0
ROUND_GAIN = 0.1  # a round on part of a group ends at this share of the gap: the rest will upset it anyway
MOST_STEPS = 20_000_000
RESTART_ROWS = 512  # kernel rows between reports of progress, while the first gradient is summed

# Steps so far, the gap (infinite until it is known), and the gap to reach.
Progress = Callable[[int, float, float], None]


@dataclass(frozen=True)
class Problem:
    """The module's problem. Group g is the points from `edges[g]` to `edges[g + 1]`, and none is empty."""

    gram: Gram
    start: Floats
    lower: Floats
    upper: Floats
    linear: Floats
    edges: Indices
    cross: float = 1.0
    epsilon: float = 0.0
    likely: Sequence[int] = ()  # a guess at the support vectors, which saves the rounds that would find them


class Solver:
    """One optimisation. After `run`, read `alpha`, `gradient` (Qα + linear), `gap` and `steps`."""

    def __init__(
        self,
        problem: Problem,
        tolerance: float,
        cache_size: float = CACHE_MEGABYTES,
        progress: Progress | None = None,
    ) -> None:
        """`tolerance` is the gap that `run` will be asked for, roughly: it sets the precision to start in."""
        self.problem = problem
        self.cache_size = cache_size
        self.progress = progress or (lambda steps, gap, goal: None)
        start, lower, upper = np.array([problem.start, problem.lower, problem.upper], float)
        self.working_sets = WorkingSets(start, lower, upper, problem.edges.tolist(), problem.epsilon)
        self.working_sets.expect(list(problem.likely))
        self.multipliers = self.working_sets.multipliers
        self.alpha: Floats = np.asarray(self.multipliers.alpha)  # a read-only view, always current
        self.stalled = False
        self._bound = max(-float(lower.min()), float(upper.max()))  # no multiplier's magnitude passes it
        self._restart(np.float32 if self._single_suffices(tolerance) else np.float64)

    @property
    def steps(self) -> int:
        return self.working_sets.steps

    def run(self, tolerance: float | Callable[[], float]) -> bool:
        """Optimise until the gap is within `tolerance`, and say whether that was reached.

        A callable tolerance is asked again after each round.
        """
        while True:
            goal = tolerance() if callable(tolerance) else tolerance
            if self.cache.dtype is np.float32 and not self._single_suffices(goal):
                del self.cache  # before the next is made
                self._restart(np.float64)
                continue
            self.progress(self.steps, self.gap, goal)
            if self.gap <= goal or self.stalled or self.steps >= MOST_STEPS:
                return self.gap <= goal
            self._round(goal)

    def objective(self) -> float:
        smooth = self.alpha @ (self.gradient + self.problem.linear) / 2
        return float(smooth + self.problem.epsilon * np.abs(self.alpha).sum())

    def _single_suffices(self, tolerance: float) -> bool:
        """Single precision doubles both BLAS's speed and the cache's reach, where its error is harmless."""
        largest = tolerance / (4 * self.problem.gram.single_error)  # that a multiplier may be
        return bool(largest > 0.0025 and (largest > self._bound or largest > np.abs(self.alpha).max()))

    def _restart(self, dtype: type) -> None:
        problem = self.problem
        self.cache = RowCache(problem.gram, problem.edges, problem.cross, dtype, self.cache_size)
        self.gradient = np.array(problem.linear, float)
        support = np.flatnonzero(self.alpha)
        for part in batches(len(support), RESTART_ROWS):
            self.progress(self.steps, np.inf, 0.0)
            self.cache.add_rows(self.gradient, support[part], self.alpha[support[part]])
        self.gap = self.working_sets.measure(require_finite(self.gradient))

    def _round(self, tolerance: float) -> None:
        matrix = self.cache.block(np.asarray(self.working_sets.choose(), np.intp))
        diagonal = self._finite(matrix.diagonal().copy())
        gain = ROUND_GAIN
        if self.working_sets.whole:  # nothing upsets a group that is all there is
            gain = ROUND_GAIN**3 if len(self.problem.edges) > 2 else 0.0
        # Aiming below the tolerance saves the rounds that would each mend a last small excess.
        moved, changes = self.working_sets.optimise(
            matrix, diagonal, max(tolerance / 2, self.gap * gain), tolerance / 2
        )
        self.stalled = len(moved) == 0
        if len(matrix) == len(self.gradient):  # SMO has kept all of it up to date
            self.gradient = np.array(self.multipliers.gradient)
        else:
            self.cache.add_rows(self.gradient, np.asarray(moved, np.intp), np.asarray(changes))
        self.gap = self.working_sets.measure(self._finite(self.gradient))

    def _finite(self, values: Floats) -> Floats:
        """Single precision is used only with a bounded kernel and small multipliers, so it needs no check."""
        return values if self.cache.dtype is np.float32 else require_finite(values)

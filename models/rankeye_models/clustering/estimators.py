"""The two clustering algorithms, as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from rankeye_models.clustering.found import Clusters, spread_seeds
from rankeye_models.clustering.swaps import climb
from rankeye_models.clustering.two_step import alternate
from rankeye_models.estimator import KernelEstimator, require_count
from rankeye_models.expansion import NONE, Expansion
from rankeye_models.kernels import Floats, Indices, batches, centred, require_finite
from rankeye_models.progress import Bar

CLUSTERED = 0.8  # by default the clusters hold this share of the rows between them


class _Clustering(ClusterMixin, KernelEstimator):  # type: ignore[misc]
    n_clusters: int
    size: float | None
    coupling: float
    centre: bool
    n_init: int
    max_samples: int
    random_state: Any
    verbose: bool

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        for name in "n_clusters", "n_init", "max_samples":
            require_count(name, getattr(self, name))
        share = CLUSTERED / self.n_clusters if self.size is None else self.size
        if not 0 < share < 1:
            raise ValueError(f"size must be a share of the rows, between 0 and 1, not {share}")
        if not 0 <= self.coupling < np.inf:
            raise ValueError(f"coupling must be 0 or more, not {self.coupling}")
        rows = validate_data(self, X, dtype=np.float64)
        if (count := min(len(rows), self.max_samples)) <= self.n_clusters:
            raise ValueError(f"n_samples={count} must be more than n_clusters={self.n_clusters}")
        kernel, x = self._choose_kernel(rows)
        random = check_random_state(self.random_state)
        sample = np.sort(random.permutation(len(x))[:count])
        x, size = x[sample], max(1, int(share * count + 1e-9))

        with Bar(self.verbose, self.n_init + 1) as bar:
            matrix = require_finite(kernel(x, x))
            means = matrix.mean(axis=1)
            if self.centre:
                matrix = centred(matrix, means, means, means.mean())
            runs = []
            for _ in range(self.n_init):
                runs.append(self._search(matrix, spread_seeds(matrix, self.n_clusters, random), size, random))
                bar.next_part()
                bar.show(steps := sum(run.steps for run in runs), 0)
            best = min(runs, key=lambda run: run.cost)
            weights, self.margins_ = best.weights, best.margins
            if self.centre:  # the same outputs from the plain kernel, which a board can run
                weights = weights - weights.mean(axis=1, keepdims=True)
                self.margins_ = self.margins_ + weights @ means
            used = np.flatnonzero(np.abs(weights).max(axis=0) > 1e-12 * np.abs(weights).max())
            self.support_, self.support_vectors_, self.dual_coef_ = sample[used], x[used], weights[:, used]
            self.members_ = np.sort(sample[best.members])
            self.objective_, self.n_iter_ = best.cost, max(1, best.steps)
            self.labels_ = np.empty(len(rows), np.intp)
            for part in batches(len(rows), self.max_samples):
                self.labels_[part] = self._expansion().predict(rows[part])
                bar.show(steps, part.stop / len(rows))
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """d_c(x), of shape (rows, clusters). Cluster c accepts where d_c ≥ 0: none may, or several."""
        return self._outputs(X)

    def _expansion(self) -> Expansion:
        model = self.kernel_, self.support_vectors_, self.dual_coef_.T, -self.margins_
        return Expansion(*model, "accepted", np.arange(len(self.margins_)), NONE)

    def _search(self, matrix: Floats, seeds: Indices, size: int, random: np.random.RandomState) -> Clusters:
        raise NotImplementedError


class SwapClustering(_Clustering):
    """Finds clusters of one size, and leaves the other rows out: section 7.3 of Borer's thesis.

    `predict` and `labels_` give the best cluster that accepts a row, or -1.

    Parameters
    ----------
    n_clusters : int
    size : float or None
        The share of the rows in each cluster (the thesis's 1 - ν). By default 0.8 / n_clusters.
    coupling : float
        How far each cluster is pushed from the others. Clusters may overlap where it is low.
    kernel, gamma, degree, coef0, verbose : as in `SVC`
    n_init, random_state : the count of random starts, of which the best is kept, and their seed
    max_samples : int
        The clusters of a longer table are learnt from this many rows, drawn at random.

    Attributes
    ----------
    labels_, members_ : each row's cluster, and the row numbers that each cluster was given
    support_, support_vectors_, dual_coef_, margins_ : d_c(x) is dual_coef_[c] · k(vectors, x) - margins_[c]
    kernel_, objective_, n_iter_ : as used; the best start's cost, and its steps
    """

    centre = True

    def __init__(
        self,
        n_clusters: int = 3,
        size: float | None = None,
        coupling: float = 4.0,
        kernel: Any = "rbf",
        gamma: float | str = "scale",
        *,
        degree: int = 3,
        coef0: float = 0.0,
        n_init: int = 10,
        max_samples: int = 4000,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.size = size
        self.coupling = coupling
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.n_init = n_init
        self.max_samples = max_samples
        self.random_state = random_state
        self.verbose = verbose

    def _search(self, matrix: Floats, seeds: Indices, size: int, random: np.random.RandomState) -> Clusters:
        return climb(matrix, seeds, size, self.coupling)


class TwoStepClustering(_Clustering):
    """Finds disjoint clusters with soft margins, much as k-means does: section 7.2 of Borer's thesis.

    Parameters and attributes are `SwapClustering`'s, with `size` the thesis's (1 - ν_tot)/m, `coupling` its
    γ, and these besides.

    nu : float
        The share of a cluster's members that lie outside its margin, and so are labelled -1.
    learning_rate, max_iter : η, and the count of steps
    centre : bool
        Move the feature space's origin to the rows' mean. A linear kernel needs that.
    """

    def __init__(
        self,
        n_clusters: int = 3,
        size: float | None = None,
        coupling: float = 0.25,
        kernel: Any = "rbf",
        gamma: float | str = "scale",
        *,
        nu: float = 0.1,
        learning_rate: float = 0.01,
        max_iter: int = 200,
        centre: bool = True,
        degree: int = 3,
        coef0: float = 0.0,
        n_init: int = 10,
        max_samples: int = 4000,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.size = size
        self.coupling = coupling
        self.kernel = kernel
        self.gamma = gamma
        self.nu = nu
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.centre = centre
        self.degree = degree
        self.coef0 = coef0
        self.n_init = n_init
        self.max_samples = max_samples
        self.random_state = random_state
        self.verbose = verbose

    def _search(self, matrix: Floats, seeds: Indices, size: int, random: np.random.RandomState) -> Clusters:
        require_count("max_iter", self.max_iter)
        if size * len(seeds) > len(matrix):
            raise ValueError(
                f"size must be at most 1/n_clusters, as the clusters are disjoint, not {self.size}"
            )
        if not 0 < self.learning_rate < 1:
            raise ValueError(f"learning_rate must be between 0 and 1, not {self.learning_rate}")
        return alternate(
            matrix, seeds, size, self.nu, self.coupling, self.learning_rate, self.max_iter, random
        )

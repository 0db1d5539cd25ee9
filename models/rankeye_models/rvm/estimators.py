"""The relevance vector machines, as scikit-learn estimators."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_array

from rankeye_models.estimator import KernelEstimator, require_several
from rankeye_models.expansion import Expansion, Rule
from rankeye_models.kernels import Floats, Indices, Kernel, Lookup, bands, require_finite, require_positive
from rankeye_models.progress import Bar
from rankeye_models.rvm.evidence import maximise
from rankeye_models.rvm.likelihoods import Classification, Posterior, Regression, condense
from rankeye_models.svm.open_set import turns

BASIS_MEGABYTES = 256.0
TOLERANCE = 1e-2
FEWEST_CENTRES = 32
CONDENSED_CENTRES = 1024  # regression can afford this many on any number of rows


@dataclass(frozen=True)
class _Candidates:
    """The basis functions to choose from: the kernel at each centre and, last, the constant."""

    kernel: Kernel
    x: Floats
    centres: Floats
    numbers: Indices  # of the centres, among the rows or as given

    def blocks(self, bar: Bar) -> Iterator[tuple[slice, Floats]]:
        """Some rows, and the kernel's values on them, with a row for each centre."""
        for part in bands(len(self.x), len(self.centres)):
            yield part, require_finite(self.kernel(self.x[part], self.centres)).T
            bar.show(0, 0)

    def basis(self, bar: Bar) -> Floats:
        basis = np.empty((len(self.centres) + 1, len(self.x)))
        for part, block in self.blocks(bar):
            basis[:-1, part] = block
        basis[-1] = 1
        return basis


class _RelevanceMachine(KernelEstimator):
    centres: ArrayLike | None
    tol: float
    cache_size: float

    def _candidates(self, x: Floats, classes: Indices, fewest: int) -> _Candidates:
        require_positive("tol", self.tol)
        require_positive("cache_size", self.cache_size)
        kernel, x = self._choose_kernel(x)
        if self.centres is None:
            numbers = _fair_sample(classes, max(fewest, self._room(len(x))))
            return _Candidates(kernel, x, x[numbers], numbers)
        centres = check_array(self.centres, dtype=np.float64, input_name="centres")
        if isinstance(kernel, Lookup):
            raise ValueError("a precomputed kernel has its own centres: leave centres unset")
        if centres.shape[1] != x.shape[1]:
            raise ValueError(f"centres have {centres.shape[1]} columns, and the rows {x.shape[1]}")
        return _Candidates(kernel, x, centres, np.arange(len(centres)))

    def _room(self, rows: int) -> int:
        """The count of functions whose values on these rows fit the cache."""
        return int(self.cache_size * 2**20 / (8 * rows))

    def _keep(self, posteriors: list[Posterior], candidates: _Candidates) -> Indices:
        """Set the fitted attributes, and give the functions that they describe."""
        centres, numbers = candidates.centres, candidates.numbers
        used = np.unique(np.concatenate([[len(centres)], *(posterior.active for posterior in posteriors)]))
        weights = np.zeros((len(posteriors), len(used)))
        for row, posterior in zip(weights, posteriors, strict=True):
            row[np.searchsorted(used, posterior.active)] = posterior.weights
        self.relevance_, self.relevance_vectors_ = numbers[used[:-1]], centres[used[:-1]]
        self.dual_coef_, self.intercept_ = weights[:, :-1], weights[:, -1]
        self.log_evidence_ = sum(posterior.evidence for posterior in posteriors)
        return used


class RVR(RegressorMixin, _RelevanceMachine):  # type: ignore[misc]
    """Relevance vector regression: few vectors, error bars, and no C or ε to tune.

    Parameters
    ----------
    kernel, gamma, degree, coef0, verbose : as in `SVC`, but the kernel need not be positive definite
    centres : array of shape (count, columns), or None
        Where basis functions may sit. By default at every training row, or at as many, drawn from all
        over the table, as `cache_size` holds (for regression, at least 1,024).
    noise : float or None
        The targets' noise, as a standard deviation. By default it is learnt.
    tol : float
        The least gain in log evidence that is worth a step.
    cache_size : float
        Megabytes for the basis functions' values.

    Attributes
    ----------
    relevance_, relevance_vectors_ : each vector's number among the rows or centres, and its row
    dual_coef_, intercept_ : the posterior means
    covariance_ : the posterior covariance of the weights and, last, the intercept
    kernel_, noise_, log_evidence_, n_iter_ : as used or found
    """

    def __init__(
        self,
        kernel: Any = "rbf",
        gamma: float | str = "scale",
        *,
        degree: int = 3,
        coef0: float = 0.0,
        centres: ArrayLike | None = None,
        noise: float | None = None,
        tol: float = TOLERANCE,
        cache_size: float = BASIS_MEGABYTES,
        verbose: bool = False,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.centres = centres
        self.noise = noise
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        if self.noise is not None:
            require_positive("noise", self.noise)
        x, targets = self._measured(X, y)
        mean = targets.mean()  # the intercept's prior is centred here, so the targets' origin does not matter
        targets = targets - mean
        candidates = self._candidates(x, np.zeros(len(x), np.intp), CONDENSED_CENTRES)
        with Bar(self.verbose) as bar:
            if len(candidates.centres) <= self._room(len(x)):
                basis = candidates.basis(bar)
            else:
                ends = np.stack([np.ones(len(x)), targets])
                rows = condense(np.vstack([block, ends[:, part]]) for part, block in candidates.blocks(bar))
                basis, targets = rows[:-1], rows[-1]
            likelihood = Regression(basis, targets, self.noise and self.noise**2, len(x))
            posterior, steps = maximise(likelihood, self.tol, bar)
        used = self._keep([posterior], candidates)
        self.intercept_ = self.intercept_ + mean
        places = np.searchsorted(used, posterior.active)
        self.covariance_ = np.zeros((len(used), len(used)))
        self.covariance_[np.ix_(places, places)] = posterior.noise * posterior.root.T @ posterior.root
        self.noise_ = posterior.noise**0.5
        self.n_iter_ = max(1, steps)
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The predictive mean and, if asked for, its standard deviation, noise included."""
        expansion, x = self.expansion(), self._rows(X)
        return (expansion.predict(x), expansion.deviations(x)) if return_std else expansion.predict(x)

    def _expansion(self) -> Expansion:
        model = self.kernel_, self.relevance_vectors_, self.dual_coef_.T, self.intercept_
        return Expansion(*model, "value", covariance=self.covariance_, noise=self.noise_**2)


class RVC(ClassifierMixin, _RelevanceMachine):  # type: ignore[misc]
    """Relevance vector classification: few vectors, probabilities, and no C to tune.

    Three or more classes get a machine each, against the rest. Parameters and attributes are `RVR`'s,
    without the noise and the covariance; `dual_coef_` has a row for each machine.
    """

    def __init__(
        self,
        kernel: Any = "rbf",
        gamma: float | str = "scale",
        *,
        degree: int = 3,
        coef0: float = 0.0,
        centres: ArrayLike | None = None,
        tol: float = TOLERANCE,
        cache_size: float = BASIS_MEGABYTES,
        verbose: bool = False,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.centres = centres
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, classes = self._labelled(X, y)
        require_several(self.classes_)
        positives = range(len(self.classes_) == 2, len(self.classes_))
        candidates = self._candidates(x, classes, FEWEST_CENTRES)
        found = []
        with Bar(self.verbose, len(positives)) as bar:
            basis = candidates.basis(bar)
            for positive in positives:
                found.append(maximise(Classification(basis, 1.0 * (classes == positive)), self.tol, bar))
                bar.next_part()
        self._keep([posterior for posterior, _ in found], candidates)
        self.n_iter_ = np.array([max(1, steps) for _, steps in found])
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """The log-odds: of the second class if there are two, and otherwise of each against the rest."""
        outputs = self._outputs(X)
        return outputs[:, 0] if len(self.classes_) == 2 else outputs

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each class's probability. `predict` gives the likeliest."""
        return self.expansion().probabilities(self._rows(X))

    def _expansion(self) -> Expansion:
        model = self.kernel_, self.relevance_vectors_, self.dual_coef_.T, self.intercept_
        rule: Rule = "sign" if len(self.classes_) == 2 else "highest"
        return Expansion(*model, rule, self.classes_, logistic=True)


def _fair_sample(classes: Indices, count: int) -> Indices:
    """Up to `count` row numbers, sorted: the classes take turns, so that a rare one is not missed."""
    if count >= len(classes):
        return np.arange(len(classes))
    order = np.random.default_rng(0).permutation(len(classes))
    return np.sort(order[np.argsort(turns(classes[order]), kind="stable")[:count]])

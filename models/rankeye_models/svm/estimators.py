"""The closed-set support vector machines, as scikit-learn estimators."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_array

from rankeye_models.estimator import KernelEstimator, require_several, warn_unless
from rankeye_models.expansion import Expansion, Rule
from rankeye_models.kernels import Floats, Indices, require_positive
from rankeye_models.progress import Bar
from rankeye_models.svm.margin import at_half_angle, regress, separate
from rankeye_models.svm.solver import CACHE_MEGABYTES


class SVC(ClassifierMixin, KernelEstimator):  # type: ignore[misc]
    """A maximum-margin classifier. With the same settings it solves the same problem as scikit-learn's.

    Parameters
    ----------
    C : float
        The cost of a row inside its margin. `math.inf` is the hard margin, and `fit` says if there is none.
    kernel : "rbf", "linear", "poly", "spline", "precomputed", a `kernels.Kernel` or a callable
    gamma, degree, coef0, class_weight, tol, cache_size : as in scikit-learn's SVC
    multi_class : "ovo" or "ovr"
        A machine for each pair of classes, and a vote; or one for each class against the rest.
    half_angle : bool
        Put each boundary at half the angle between its margins. The kernel must have k(x, x) = 1.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    classes_, class_weight_, kernel_ : as used
    support_, support_vectors_, n_support_ : the support vectors' row numbers and rows, class by class, and
        each class's count of them
    dual_coef_, intercept_ : a row and a bias for each machine. Between pairs of three or more classes most
        are zero, and `dual_coef_` is a sparse array.
    n_iter_ : each machine's steps
    """

    def __init__(
        self,
        C: float = 1.0,
        kernel: Any = "rbf",
        gamma: float | str = "scale",
        *,
        degree: int = 3,
        coef0: float = 0.0,
        class_weight: Mapping[Any, float] | str | None = None,
        multi_class: Literal["ovo", "ovr"] = "ovo",
        half_angle: bool = False,
        tol: float = 1e-3,
        cache_size: float = CACHE_MEGABYTES,
        verbose: bool = False,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.class_weight = class_weight
        self.multi_class = multi_class
        self.half_angle = half_angle
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the classes. A row's weight multiplies its C."""
        if self.C != np.inf:  # noqa: SIM300 (C is no constant)
            require_positive("C", self.C)
        require_positive("tol", self.tol)
        if self.multi_class not in ("ovo", "ovr"):
            raise ValueError(f"multi_class must be 'ovo' or 'ovr', not {self.multi_class!r}")
        x, classes = self._labelled(X, y)
        require_several(self.classes_)
        weights = self._weigh(classes, sample_weight)
        kernel, x = self._choose_kernel(x)
        if self.half_angle and not np.allclose(kernel.diagonal(x), 1):
            raise ValueError("half_angle needs k(x, x) = 1: use 'rbf', or wrap the kernel in Normalised")

        count = len(self.classes_)
        self._rule: Rule = "sign" if count == 2 else "votes" if self.multi_class == "ovo" else "highest"
        gram = kernel.gram(x)
        supports, multipliers, biases, steps = [], [], [], []
        supporting = np.zeros(len(x), bool)  # a row at the edge of its class tends to serve several machines
        with Bar(self.verbose, count if self._rule == "highest" else count * (count - 1) // 2) as bar:
            for rows, positive in self._contests(np.where(weights > 0, classes, -1)):
                signs = np.where(classes[rows] == positive, 1.0, -1.0)
                costs = self.C * weights[rows]
                likely = supporting[rows].nonzero()[0].tolist()
                solution = separate(gram.subset(rows), signs, costs, self.tol, self.cache_size, bar, likely)
                warn_unless(solution.converged)
                used = np.flatnonzero(solution.weights)
                supports.append(rows[used])
                supporting[supports[-1]] = True
                multipliers.append(solution.weights[used])
                biases.append((at_half_angle(solution) if self.half_angle else solution).bias)
                steps.append(solution.steps)
                bar.next_part()

        terms = np.concatenate(supports)
        support = np.flatnonzero(supporting)
        self.support_ = support[np.argsort(classes[support], kind="stable")]
        self.support_vectors_ = x[self.support_]
        self.n_support_ = np.bincount(classes[support], minlength=count)
        place = np.empty(len(x), np.intp)
        place[self.support_] = np.arange(len(support))
        shape, sizes = (len(biases), len(support)), list(map(len, supports))
        if self._rule == "votes":
            self.dual_coef_ = csr_array(
                (np.concatenate(multipliers), place[terms], np.cumsum([0, *sizes])), shape
            )
        else:
            self.dual_coef_ = np.zeros(shape)
            self.dual_coef_[np.repeat(np.arange(len(sizes)), sizes), place[terms]] = np.concatenate(
                multipliers
            )
        self.intercept_ = np.array(biases)
        self.n_iter_ = np.array(steps)
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """With two classes, y(x): positive for the second. With more, a score for each class.

        Between pairs the score is the class's votes, plus a fraction that grows with its outputs' sum.
        `expansion().outputs(X)` has each pair's own.
        """
        outputs = self._outputs(X)
        if self._rule != "votes":
            return outputs[:, 0] if self._rule == "sign" else outputs
        expansion = self._expansion()
        leads = expansion.leads(outputs)
        scores: Floats = expansion.votes(outputs) + leads / (4 * np.abs(leads) + 4)
        # A tied vote goes to the first class, so that class's score must be the highest too.
        scores[np.arange(len(scores)), expansion.choose(outputs)] += 0.5
        return scores

    def _expansion(self) -> Expansion:
        return Expansion(
            self.kernel_, self.support_vectors_, self.dual_coef_.T, self.intercept_, self._rule, self.classes_
        )

    def _weigh(self, classes: Indices, sample_weight: ArrayLike | None) -> Floats:
        self.class_weight_ = np.ones(len(self.classes_))
        if isinstance(self.class_weight, Mapping):  # scikit-learn's helper would look the label "1" up as 1
            labels, given = self.classes_.tolist(), self.class_weight
            if (lacking := set(labels) - set(given)) and set(given) - set(labels):
                raise ValueError(f"class_weight names other classes, and lacks {sorted(lacking)}")
            self.class_weight_ = np.array([given.get(label, 1) for label in labels], float)
        elif self.class_weight is not None:
            self.class_weight_ = compute_class_weight(
                self.class_weight, classes=np.unique(classes), y=classes
            )
        weights: Floats = _row_weights(sample_weight, len(classes)) * self.class_weight_[classes]
        for label, total in zip(self.classes_.tolist(), np.bincount(classes, weights), strict=True):
            if not 0 < total < np.inf:
                raise ValueError(f"class {label!r} needs a positive weight in all, not {total}")
        return weights

    def _contests(self, classes: Indices) -> Iterator[tuple[Indices, int]]:
        """Each machine's rows, and its positive class. Rows of class -1 take no part."""
        count = len(self.classes_)
        if self._rule == "votes":
            members = [np.flatnonzero(classes == c) for c in range(count)]
            return ((np.concatenate([members[i], members[j]]), i) for i, j in combinations(range(count), 2))
        return ((np.flatnonzero(classes >= 0), c) for c in range(self._rule == "sign", count))


class SVR(RegressorMixin, KernelEstimator):  # type: ignore[misc]
    """ε-insensitive regression. With the same settings it solves the same problem as scikit-learn's.

    Parameters
    ----------
    C, epsilon : float
        Each unit of error beyond `epsilon` costs C.
    kernel, gamma, degree, coef0, tol, cache_size, verbose : as in `SVC`

    Attributes
    ----------
    kernel_, support_, support_vectors_, dual_coef_, intercept_, n_iter_ : as in scikit-learn's SVR
    """

    def __init__(
        self,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: Any = "rbf",
        gamma: float | str = "scale",
        *,
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        cache_size: float = CACHE_MEGABYTES,
        verbose: bool = False,
    ) -> None:
        self.C = C
        self.epsilon = epsilon
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the targets. A row's weight multiplies its C."""
        require_positive("C", self.C)
        require_positive("tol", self.tol)
        if not 0 <= self.epsilon < np.inf:
            raise ValueError(f"epsilon must be 0 or more, not {self.epsilon}")
        x, targets = self._measured(X, y)
        costs = self.C * _row_weights(sample_weight, len(x))
        kernel, x = self._choose_kernel(x)
        with Bar(self.verbose) as bar:
            solution = regress(kernel.gram(x), targets, costs, self.epsilon, self.tol, self.cache_size, bar)
        warn_unless(solution.converged)
        self.support_ = np.flatnonzero(solution.weights)
        self.support_vectors_ = x[self.support_]
        self.dual_coef_ = solution.weights[None, self.support_]
        self.intercept_ = np.array([solution.bias])
        self.n_iter_ = max(1, solution.steps)
        return self

    def _expansion(self) -> Expansion:
        return Expansion(self.kernel_, self.support_vectors_, self.dual_coef_.T, self.intercept_, "value")


def _row_weights(sample_weight: ArrayLike | None, count: int) -> Floats:
    if sample_weight is None:
        return np.ones(count)
    weights: Floats = check_array(sample_weight, dtype=float, ensure_2d=False, input_name="sample_weight")
    if weights.shape != (count,):
        raise ValueError(f"sample_weight must have shape {(count,)}, not {weights.shape}")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample weights must not be negative, nor all zero")
    return weights

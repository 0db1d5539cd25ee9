"""The open-set machine as a scikit-learn estimator."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from rankeye_models.estimator import KernelEstimator, require_count, warn_unless
from rankeye_models.expansion import Expansion, Rule
from rankeye_models.kernels import Floats, Indices, require_positive
from rankeye_models.progress import Bar
from rankeye_models.svm.incremental import IncrementalRule, kept_after_fit
from rankeye_models.svm.online import OnlineRule
from rankeye_models.svm.open_set import (
    TOLERANCE,
    CollapseError,
    OpenSetSolution,
    outlier_counts,
    require_coupling,
    solve_open_set,
)
from rankeye_models.svm.revision import OpenSetModel
from rankeye_models.svm.solver import CACHE_MEGABYTES
from rankeye_models.svm.stepwise import Accuracy, Method, Pairs


class OpenSetSVC(ClassifierMixin, KernelEstimator):  # type: ignore[misc]
    """A classifier that may answer "none of these": problem 4.16 of Borer's thesis.

    Parameters
    ----------
    nu : float, a sequence in the order of `classes_`, or a dict by label
        At most this share of a class's training rows is rejected, and at least this share are support
        vectors.
    coupling : float from 0 to 1
        How far each class is pushed from the others (the thesis's γ). At 0 each is a one-class SVM. Where
        the classes overlap so much that the solution is w = 0, `fit` warns and halves it.
    kernel : "rbf", "linear", "poly", "spline", "precomputed", a `kernels.Kernel` or a callable
    gamma, degree, coef0 : as in scikit-learn's SVC
    reject : bool
        If false, `predict` gives the best class even where none accepts.
    reject_label : a label that no class has, or "auto"
        "auto" is "unknown" among texts; among numbers it is -1, or one less than a negative lowest class.
    pairs : "second-order", "maximum" or "scan"
        How the solver picks two multipliers. The first is the fastest; the others are the thesis's.
    accuracy : "full", "finite" or "binary"
        With the thesis's pairs: refine the multipliers from a coarse grid, or keep each at 0 or its bound.
    learning_rate : float or None
        By default `partial_fit` keeps the machine at `fit`'s optimum. A number is the η of the thesis's
        online rule (chapter 6), which is quicker for each row and names more strangers.
    budget : int
        The most vectors that `partial_fit` keeps.
    tol : float
        The solver's stopping gap, relative to the mean margin.
    cache_size : float
        Megabytes of kernel rows kept.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    classes_, reject_label_, kernel_, coupling_ : as used
    support_, support_vectors_, support_classes_, dual_coef_ : each support vector's row number, row,
        index into `classes_` and multiplier, class by class
    n_support_, margins_ : each class's count of support vectors, and its ρ
    objective_, n_iter_ : the dual's cost F, and the solver's steps

    `partial_fit` and `retrain` remove `support_` and `objective_`, which belong to one table.
    """

    def __init__(
        self,
        nu: ArrayLike | Mapping[Any, float] = 0.05,
        coupling: float = 1.0,
        kernel: Any = "rbf",
        gamma: float | str = "scale",
        *,
        degree: int = 3,
        coef0: float = 0.0,
        reject: bool = True,
        reject_label: Any = "auto",
        pairs: Pairs = "second-order",
        accuracy: Accuracy = "full",
        learning_rate: float | None = None,
        budget: int = 2000,
        tol: float = TOLERANCE,
        cache_size: float = CACHE_MEGABYTES,
        verbose: bool = False,
    ) -> None:
        self.nu = nu
        self.coupling = coupling
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.reject = reject
        self.reject_label = reject_label
        self.pairs = pairs
        self.accuracy = accuracy
        self.learning_rate = learning_rate
        self.budget = budget
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, classes = self._labelled(X, y)
        self.reject_label_ = choose_reject_label(self.reject_label, self.classes_, self.reject)
        kernel, x = self._choose_kernel(x)
        nu, method = self._nu_by_class(self.classes_), Method(self.pairs, self.accuracy)

        def solve(coupling: float) -> OpenSetSolution:
            self.coupling_ = coupling
            with Bar(self.verbose) as bar:
                return solve_open_set(
                    x, classes, kernel, nu, coupling, self.tol, self.cache_size, bar, method
                )

        try:
            solution = solve(self.coupling)
        except CollapseError:
            solution = solve(self.coupling / 2)
            message = f"the classes overlap, and coupling={self.coupling} collapses to w = 0"
            warnings.warn(f"{message}; used {self.coupling_}. Or raise nu.", ConvergenceWarning, stacklevel=2)
        warn_unless(solution.converged)

        support = np.flatnonzero(solution.multipliers)
        self.support_ = support = support[np.argsort(classes[support], kind="stable")]
        self.objective_ = solution.objective
        terms = x[support], classes[support], solution.multipliers[support]
        model = OpenSetModel(*terms, solution.margins, np.bincount(classes))
        model.kept = kept_after_fit(x, classes, support, self.budget)
        return self._adopt(model, self.classes_, solution.steps)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Learn from more rows, from nothing or after `fit`.

        A class may first appear at any time, so `classes` is not needed, and is ignored. The first call fixes
        the kernel: give `gamma` as a number if that call has few rows.
        """
        require_count("budget", self.budget)
        if self.learning_rate is not None and not 0 < self.learning_rate < 0.5:
            raise ValueError(f"learning_rate must be between 0 and 0.5, not {self.learning_rate}")
        x, numbers, labels, model = self._revise(X, y)
        if self.budget < len(labels):
            raise ValueError(f"a budget of {self.budget} vectors cannot hold {len(labels)} classes")
        nu = self._nu_by_class(labels)
        common = model, self.kernel_, nu, self.coupling_
        rule: IncrementalRule | OnlineRule
        if self.learning_rate is None:
            rule = IncrementalRule(*common, self.budget, self.tol, self.cache_size)
        else:
            rule = OnlineRule(*common, self.learning_rate, self.budget)
        with Bar(self.verbose) as bar:
            rule.learn(x, numbers, bar.show)
        self.coupling_ = rule.coupling
        return self._adopt_revision(model, labels, int(model.seen.max()))

    def retrain(self, X: ArrayLike, y: ArrayLike, label: Any) -> Self:
        """Learn the class `label` again, or add it, with the other classes' vectors fixed (9.8.2).

        Every margin then has to be set again, so the table must hold rows of all the classes.
        """
        check_is_fitted(self, "n_iter_")
        require_positive("tol", self.tol)
        x, numbers, labels, model = self._revise(X, y)
        names, given = labels.tolist(), set(labels[numbers].tolist())
        for name in [*names, label]:
            if name not in given:
                raise ValueError(
                    f"y has no row of class {name!r}, and each margin is set from its class's rows"
                )
            if name != label and name not in self.classes_.tolist():
                raise ValueError(f"{name!r} is a new class too: add one at a time, or use fit")
        settings = self.kernel_, self._nu_by_class(labels), self.coupling_, self.tol, self.cache_size
        with Bar(self.verbose) as bar:
            steps, converged = model.retrain(names.index(label), x, numbers, *settings, bar)
        warn_unless(converged)
        return self._adopt_revision(model, labels, steps)

    def class_decisions(self, X: ArrayLike) -> Floats:
        """d_c(x), of shape (rows, classes). Class c accepts where d_c ≥ 0: none may, or several."""
        return self._outputs(X)

    def decision_function(self, X: ArrayLike) -> Floats:
        """`class_decisions`. With two classes and no rejection it is d_1 - d_0, as scikit-learn expects."""
        decisions = self.class_decisions(X)
        return decisions[:, 1] - decisions[:, 0] if len(self.classes_) == 2 and not self.reject else decisions

    def _expansion(self) -> Expansion:
        rule: Rule = "accepted" if self.reject else "highest"
        model = self.kernel_, self.support_vectors_, self._model.weights(), -self.margins_
        return Expansion(*model, rule, self.classes_, self.reject_label_, self.coupling_)

    def _revise(self, X: ArrayLike, y: ArrayLike) -> tuple[Floats, Indices, NDArray[Any], OpenSetModel]:
        """The rows, their classes' numbers, all the labels, and a copy of the model to work on."""
        if self._precomputed:
            raise ValueError("a precomputed kernel knows only the rows of one table: use fit")
        fitted = hasattr(self, "n_iter_")
        x, given = validate_data(self, X, y, dtype=np.float64, reset=not fitted)
        labels = unique_labels(self.classes_, given) if fitted else unique_labels(given)
        choose_reject_label(self.reject_label, labels, self.reject)
        if not fitted:
            require_coupling(self.coupling)
            self._choose_kernel(x)
            self.coupling_ = self.coupling
        known = self.classes_ if fitted else labels[:0]
        model = self._model if fitted else OpenSetModel.empty(x.shape[1])
        model = model.renumbered(np.searchsorted(labels, known), len(labels))
        return x, np.searchsorted(labels, given), labels, model

    def _adopt_revision(self, model: OpenSetModel, labels: NDArray[Any], steps: int) -> Self:
        for stale in "support_", "objective_":
            self.__dict__.pop(stale, None)
        model.keep(np.argsort(model.classes, kind="stable"))
        self.reject_label_ = choose_reject_label(self.reject_label, labels, self.reject)
        return self._adopt(model, labels, steps)

    def _adopt(self, model: OpenSetModel, labels: NDArray[Any], steps: int) -> Self:
        self._model, self.classes_ = model, labels
        self.support_vectors_, self.support_classes_ = model.vectors, model.classes
        self.dual_coef_, self.margins_ = model.multipliers, model.margins
        self.n_support_ = np.bincount(model.classes)
        self.n_iter_ = max(1, steps)
        return self

    def _nu_by_class(self, classes: NDArray[Any]) -> Floats:
        nu: Any = self.nu
        if isinstance(nu, Mapping):
            if missing := [label for label in classes.tolist() if label not in nu]:
                raise ValueError(f"nu has no value for class {missing[0]!r}")
            nu = [nu[label] for label in classes.tolist()]
        outlier_counts(nu, np.ones(len(classes), np.intp))  # for its check of the values
        return np.broadcast_to(np.asarray(nu, float), len(classes))


def choose_reject_label(label: Any, classes: NDArray[Any], rejects: bool) -> Any:
    """What "auto" comes to among these classes. If the estimator `rejects`, no class may have the label."""
    labels = classes.tolist()
    if isinstance(label, str) and label == "auto":
        label = "unknown" if isinstance(labels[0], str) else min(labels[0], 0) - 1
    if rejects and label in labels:
        raise ValueError(f"{label!r} is both a class and the reject label: set reject_label")
    return label

"""What the scikit-learn estimators share: the kernel's settings, the checks of input, and predicting."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from rankeye_models.expansion import Expansion
from rankeye_models.kernels import Floats, Indices, Kernel, Lookup, Precomputed, named_kernel


class KernelEstimator(BaseEstimator):  # type: ignore[misc]
    kernel: Any
    gamma: float | str
    degree: int
    coef0: float

    def expansion(self) -> Expansion:
        """The fitted model as sums of kernel values. It shares the estimator's arrays."""
        check_is_fitted(self, "n_iter_")
        return self._expansion()

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        return self.expansion().predict(self._rows(X))

    def _expansion(self) -> Expansion:
        raise NotImplementedError

    @property
    def _precomputed(self) -> bool:
        return self.kernel in ("precomputed", Precomputed())

    def _rows(self, X: ArrayLike) -> Floats:
        rows: Floats = validate_data(self, X, dtype=np.float64, reset=False)
        return rows

    def _outputs(self, X: ArrayLike) -> Floats:
        return self.expansion().outputs(self._rows(X))

    def _labelled(self, X: ArrayLike, y: ArrayLike) -> tuple[Floats, Indices]:
        """The training rows, and each one's index into `classes_`."""
        if _plainly_sound(X, y) and not hasattr(self, "feature_names_in_"):
            x, labels = np.asarray(X), np.asarray(y)
            self.n_features_in_ = x.shape[1]
        else:
            x, labels = validate_data(self, X, y, dtype=np.float64)
        if labels.dtype.kind not in "biuU":  # these are always classes, and the check is slow for a small fit
            check_classification_targets(labels)
        self.classes_, classes = np.unique(labels, return_inverse=True)
        return x, classes

    def _measured(self, X: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        x, targets = validate_data(self, X, y, dtype=np.float64)
        if targets.dtype != np.float64:
            targets = check_array(targets, dtype=np.float64, ensure_2d=False, input_name="y")
        return x, targets

    def _choose_kernel(self, x: Floats) -> tuple[Kernel, Floats]:
        """Set `kernel_`, and give the kernel and points to train on. Precomputed points are their indices."""
        self.kernel_ = named_kernel(self.kernel, x, self.gamma, self.degree, self.coef0)
        if not isinstance(self.kernel_, Precomputed):
            return self.kernel_, x
        if x.shape[0] != x.shape[1]:
            raise ValueError(f"a precomputed kernel must be square, not of shape {x.shape}")
        return Lookup(x), np.arange(len(x), dtype=float)[:, None]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._precomputed
        return tags


def _plainly_sound(x: Any, y: Any) -> bool:
    """Whether these are finite doubles, each row with a label. Fuller checks take a third of a small fit."""
    if not (type(x) is type(y) is np.ndarray and x.dtype == np.float64 and y.dtype.kind in "biuU"):
        return False
    return bool(x.ndim == 2 and x.size and y.shape == x.shape[:1] and np.isfinite(x).all())


def require_several(classes: NDArray[Any]) -> None:
    if len(classes) < 2:
        raise ValueError(f"there is only one class, {classes.tolist()[0]!r}; OpenSetSVC can learn one alone")


def require_count(name: str, value: Any) -> None:
    if not (isinstance(value, Integral) and int(value) >= 1):
        raise ValueError(f"{name} must be a whole number from 1 up, not {value}")


def warn_unless(converged: bool) -> None:
    if not converged:
        warnings.warn("the solver stopped short of tol: scale the inputs", ConvergenceWarning, stacklevel=3)

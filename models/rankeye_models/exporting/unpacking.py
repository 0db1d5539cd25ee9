"""Taking a fitted estimator apart: an affine map of the row, then an expansion."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, issparse
from sklearn import svm
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils.validation import check_is_fitted

from rankeye.kernel.kernel_machine import MAX_DEGREE
from rankeye_models.expansion import Expansion
from rankeye_models.kernels import Floats, Gaussian, Linear, Polynomial, named_kernel
from rankeye_models.novelty.metric import Metric
from rankeye_models.windows import Windows

KERNELS = "the integer machine runs linear, polynomial and Gaussian kernels"


class ExportError(ValueError):
    """The model cannot be made into a bundle that gives its answers."""


@dataclass(frozen=True, eq=False)
class Unpacked:
    """`expansion` takes the rows that `steps` make. A change dx of the row moves those by dx · `gain`."""

    steps: list[Any]
    gain: Floats  # a vector if each column is scaled alone, and of shape (columns, inputs) if they mix
    expansion: Expansion

    def transform(self, x: Floats) -> Floats:
        for step in self.steps:
            x = call_on_array(step.transform, x)
        return x


def call_on_array(method: Any, x: Floats) -> NDArray[Any]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        return np.asarray(method(x.copy()))  # a step made with copy=False writes over its input


def unpack(steps: list[Any], expansion: Expansion, columns: int) -> Unpacked:
    """The steps must all be affine, on rows of so many columns."""
    kernel = expansion.kernel
    if not isinstance(kernel, Linear | Polynomial | Gaussian):
        raise ExportError(f"{KERNELS}, not {type(kernel).__name__}")
    if isinstance(kernel, Polynomial) and kernel.degree > MAX_DEGREE:
        raise ExportError(f"the degree is {kernel.degree}, and the limit is {MAX_DEGREE}")
    gain: Floats = np.ones(columns)
    for factor in map(_gain, steps):
        if factor.ndim < 2:
            gain = gain * factor
        else:
            gain = gain[:, None] * factor if gain.ndim == 1 else gain @ factor
    return Unpacked(steps, gain, expansion)


def split(estimator: Any) -> tuple[list[Any], Expansion]:
    """The steps that a row goes through, and the model at their end."""
    if isinstance(estimator, Pipeline):
        steps, expansion = split(estimator.steps[-1][1])
        return [*_flatten(estimator.steps[:-1]), *steps], expansion
    if hasattr(estimator, "best_estimator_"):  # a finished search
        return split(estimator.best_estimator_)
    if isinstance(estimator, TransformedTargetRegressor):
        steps, expansion = split(estimator.regressor_)
        return steps, _in_target_units(expansion, estimator.transformer_)
    if isinstance(estimator, svm.SVC | svm.NuSVC | svm.SVR | svm.NuSVR | svm.OneClassSVM):
        return [], _libsvm_expansion(estimator)
    if isinstance(estimator, svm.LinearSVC | svm.LinearSVR | LinearDiscriminantAnalysis):
        return [], _linear_expansion(estimator)
    if hasattr(estimator, "expansion"):
        return [estimator.metric_] if hasattr(estimator, "metric_") else [], estimator.expansion()
    known = "rankeye's estimators, and scikit-learn's support vector machines and LinearDiscriminantAnalysis"
    raise ExportError(f"cannot export {type(estimator).__name__}; export takes {known}")


def _flatten(named_steps: list[tuple[str, Any]]) -> list[Any]:
    steps = []
    for _, step in named_steps:
        if isinstance(step, Pipeline):
            steps += _flatten(step.steps)
        elif step is not None and step != "passthrough":
            steps.append(step)
    return steps


def _gain(step: Any) -> Floats:
    """The linear part of a step. Its constant part is found later, by running it."""
    kind = type(step)  # a subclass might do anything
    if getattr(step, "clip", False):
        raise ExportError(f"cannot export {kind.__name__}(clip=True): a bundle never clips its inputs")
    if kind is MinMaxScaler:
        return np.asarray(step.scale_, float)
    if kind in (StandardScaler, RobustScaler, MaxAbsScaler):
        return np.asarray(1 if step.scale_ is None else 1 / step.scale_, float)
    if kind is PCA:
        deviations = np.maximum(np.sqrt(step.explained_variance_), np.finfo(float).eps) if step.whiten else 1
        return np.asarray(step.components_.T / deviations, float)
    if kind is Metric:
        return np.asarray(step.gain, float)
    if kind is LinearDiscriminantAnalysis:
        images = call_on_array(step.transform, np.eye(step.n_features_in_ + 1, step.n_features_in_))
        return np.asarray(images[:-1] - images[-1], float)
    if isinstance(step, SelectorMixin):
        return selection(step.get_support())
    if kind in (SimpleImputer, Windows):
        raise ExportError(f"{kind.__name__} must be the pipeline's first step")
    known = "scikit-learn's four scalers, PCA, LinearDiscriminantAnalysis and feature selectors"
    raise ExportError(
        f"cannot export the step {kind.__name__}; export knows {known}, SimpleImputer and Windows"
    )


def selection(kept: NDArray[np.bool_]) -> Floats:
    """The gain of a step that keeps these columns and drops the rest."""
    if kept.all():
        return np.ones(len(kept))
    return np.asarray(np.arange(len(kept))[:, None] == np.flatnonzero(kept), float)


def _in_target_units(expansion: Expansion, scaler: Any) -> Expansion:
    factor = 1 / _gain(scaler).item()
    return replace(
        expansion,
        weights=expansion.weights * factor,
        biases=call_on_array(scaler.inverse_transform, expansion.biases[None])[0],
        covariance=None if expansion.covariance is None else expansion.covariance * factor**2,
        noise=expansion.noise * factor**2,
    )


def _linear_expansion(model: Any) -> Expansion:
    """Each output's coefficients are one vector of a linear kernel."""
    check_is_fitted(model)
    normals = np.atleast_2d(dense(model.coef_))
    terms = Linear(), normals, np.eye(len(normals)), np.zeros(len(normals)) + model.intercept_
    if isinstance(model, svm.LinearSVR):
        return Expansion(*terms, "value")
    return Expansion(*terms, "sign" if len(model.classes_) == 2 else "highest", model.classes_)


def _libsvm_expansion(model: Any) -> Expansion:
    check_is_fitted(model)
    if model.kernel not in ("linear", "poly", "rbf"):
        raise ExportError(f"{KERNELS}, not {model.kernel!r}")
    vectors, coefficients = dense(model.support_vectors_), dense(model.dual_coef_)
    # Only the private attribute holds what gamma="scale" came to.
    kernel = named_kernel(model.kernel, vectors, float(model._gamma), model.degree, model.coef0)
    biases = np.asarray(model.intercept_, float)
    if isinstance(model, svm.SVR | svm.NuSVR):
        return Expansion(kernel, vectors, coefficients.T, biases, "value")
    classes = np.array([-1, 1]) if isinstance(model, svm.OneClassSVM) else model.classes_
    if len(classes) == 2:
        return Expansion(kernel, vectors, coefficients.T, biases, "sign", classes)
    # A vector has a coefficient against each class but its own.
    rivals, rows = np.nonzero(coefficients)
    values = coefficients[rivals, rows]
    own = np.repeat(np.arange(len(classes)), model.n_support_)[rows]
    rivals = rivals + (rivals >= own)
    first, second = np.minimum(own, rivals), np.maximum(own, rivals)
    pairs = first * (2 * len(classes) - first - 3) // 2 + second - 1
    weights = coo_array((values, (rows, pairs)), shape=(len(vectors), len(biases))).tocsc()
    return Expansion(kernel, vectors, weights, biases, "votes", classes, break_ties=bool(model.break_ties))


def dense(table: Any) -> Floats:
    return np.asarray(table.toarray() if issparse(table) else table, float)

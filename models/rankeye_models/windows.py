"""The runtime's window features, as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from rankeye.bundle import Section
from rankeye.series.features import MAX_STEP, MAX_WINDOW_VALUES, UNITS_PER_STEP, WindowFeatures
from rankeye.series.spectrum import MAX_LENGTH, bins_for
from rankeye_models.estimator import require_count
from rankeye_models.kernels import Floats
from rankeye_models.series import cut_windows, describe_windows

MOST_STEPS = 1 << 16  # across a column's readings; the runtime's range is then 2,048 times as wide
MOST_SURVEYED = 1 << 20  # readings of a column that are searched for its smallest step


class Windows(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns each window of readings into its columns' level, spread, skewness, kurtosis and log spectrum.

    A sample is one window: X has the shape (windows, length, columns), or holds each window as a flat row.
    `cut` makes such samples from a series. The runtime computes the features, so a board gets the same bits.
    As the first step of a pipeline, it travels in the bundle that `export` writes.

    Parameters
    ----------
    length : int
        The rows in a window.
    step : int or None
        The rows from one window's start to the next, for `cut` and on the board. By default it is `length`.
    bands : int
        The most bands in a column's spectrum. They widen towards high frequencies.

    Attributes
    ----------
    n_columns_ : the readings in a row
    section_ : the bundle's `windows` section
    """

    def __init__(self, length: int, step: int | None = None, bands: int = 12) -> None:
        self.length = length
        self.step = step
        self.bands = bands

    def cut(self, series: ArrayLike) -> Floats:
        """The whole windows of one unbroken series of shape (rows, columns), as a view."""
        self._check_settings()
        rows = np.asarray(series, float)
        return cut_windows(rows[:, None] if rows.ndim == 1 else rows, self.length, self.step or self.length)

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Choose the integers' scale: each column's middle, and its smallest step."""
        return self.fit_readings((windows := self._windows(X)).reshape(-1, windows.shape[2]))

    def fit_readings(self, rows: Floats) -> Self:
        """`fit`, from rows of shape (rows, columns) that need not be cut into windows first."""
        self._check_settings()
        if rows.shape[1] * self.length > MAX_WINDOW_VALUES:
            raise ValueError(f"a window may hold {MAX_WINDOW_VALUES:,} values, rows times columns")
        centres, steps = np.transpose([_centre_and_step(column) for column in rows.T])
        edges = _band_edges(self.length, self.bands)
        self.n_columns_ = rows.shape[1]
        self.section_ = {
            "length": int(self.length),
            "step": int(self.step or self.length),
            "columns": self.n_columns_,
            "centres": centres.astype("<f8").tobytes(),
            "gains": (UNITS_PER_STEP / steps).astype("<f8").tobytes(),
            "bands": len(edges) - 1,
            "edges": edges.astype("<i4").tobytes(),
        }
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """The features, of shape (windows, features). A few missing readings (NaN) are filled in."""
        features = describe_windows(self._runtime(), windows := self._windows(X))
        if len(lost := np.flatnonzero(np.isnan(features[:, 0]))):
            cause = (
                "too many readings are missing" if np.isnan(windows[lost[0]]).any() else "it is out of range"
            )
            raise ValueError(f"window {lost[0] + 1} cannot be described: {cause}")
        return features

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        numbered = [f"column {j + 1}" for j in range(self.n_columns_)]
        return np.array(
            self._runtime().names(numbered if input_features is None else [*input_features]), object
        )

    def _runtime(self) -> WindowFeatures:
        check_is_fitted(self)
        return WindowFeatures(Section(self.section_, "the windows"))

    def _check_settings(self) -> None:
        require_count("length", self.length)
        require_count("step", self.length if self.step is None else self.step)
        require_count("bands", self.bands)
        if not 2 <= self.length <= MAX_LENGTH or (self.step or 0) > MAX_STEP:
            raise ValueError(f"a window has 2 to {MAX_LENGTH:,} rows, and a step at most {MAX_STEP:,}")

    def _windows(self, X: ArrayLike) -> Floats:
        self._check_settings()
        x = np.asarray(X, float)
        if x.ndim == 2 and x.shape[1] % self.length == 0:
            x = x.reshape(len(x), self.length, x.shape[1] // self.length)
        if x.ndim != 3 or x.shape[1] != self.length or not x.size:
            wanted = f"(windows, {self.length}, columns)"
            raise ValueError(f"X must have the shape {wanted}, not {x.shape}; cut() makes that from a series")
        return x


def _centre_and_step(readings: Floats) -> tuple[float, float]:
    readings = readings[np.isfinite(readings)]
    if not len(readings):
        raise ValueError("a column holds no reading at all")
    low, high = float(readings.min()), float(readings.max())
    gaps = np.diff(np.unique(readings[:: 1 + len(readings) // MOST_SURVEYED]))
    if not len(gaps):
        return low, max(abs(low), 1.0) / MOST_STEPS
    return (low + high) / 2, max(float(gaps.min()), (high - low) / MOST_STEPS)


def _band_edges(length: int, bands: int) -> NDArray[np.intp]:
    """Bins that part the spectrum into bands, evenly spaced in the square root of the frequency.

    The taper spreads a tone over a few bins, so no band is narrower than two.
    """
    bins = bins_for(length)
    bands = max(1, min(bands, length // 4))
    widening = np.linspace(0, 1, bands + 1) ** 2 * (bins - 2 * bands)
    return np.asarray(1 + 2 * np.arange(bands + 1) + np.rint(widening), np.intp)

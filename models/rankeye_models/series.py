"""From a series to its windows' features, without scikit-learn, which takes a second to import."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rankeye.series.features import WindowFeatures
from rankeye_models.kernels import Floats


def cut_windows(rows: Floats, length: int, step: int) -> Floats:
    """The whole windows of rows of shape (rows, columns), as a view of shape (windows, length, columns)."""
    if len(rows) < length:
        return np.empty((0, length, rows.shape[1]))
    return sliding_window_view(rows, length, axis=0)[::step].swapaxes(1, 2)


def describe_windows(runtime: WindowFeatures, windows: Floats) -> Floats:
    """Each window's features. They are NaN where a reading is out of range, or too many are missing."""
    features = np.full((len(windows), runtime.count), np.nan)
    for row, window in zip(features, windows, strict=True):
        if len(values := runtime.describe(window.ravel())):
            row[:] = values
    return features

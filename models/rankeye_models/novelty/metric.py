"""The distance that the kernel measures: an affine map, learnt from how rows vary within their class."""

from dataclasses import dataclass

import numpy as np

from rankeye_models.kernels import Floats, Indices
from rankeye_models.splitting import residuals
from rankeye_models.svm.open_set import turns

MOST_WHITENED = 1000  # columns; whitening needs their covariance matrix, which the board must apply too
STRETCHES = 4  # of each class's rows, whose means show the drift
WHITENING_SHRINKAGE = 0.2  # keeps directions in which rows hardly vary from counting for too much
DRIFT_WEIGHT = 4.0  # later rows will have drifted about twice as far as the log shows


@dataclass(frozen=True, eq=False)
class Metric:
    """z = (x - centre) · gain. The gain is a vector if each column is scaled alone, or else a matrix."""

    centre: Floats
    gain: Floats

    def transform(self, x: Floats) -> Floats:
        return (x - self.centre) * self.gain if self.gain.ndim == 1 else (x - self.centre) @ self.gain


def standardising(x: Floats) -> Metric:
    """Each column gets a mean of 0 and a deviation of 1."""
    deviations = x.std(axis=0)
    return Metric(x.mean(axis=0), 1 / np.where(np.ptp(x, axis=0) > 0, deviations, 1))


def unscaled(x: Floats) -> Metric:
    """The columns keep their proportions, and rows lie 1 from their mean, as a root mean square."""
    return Metric(x.mean(axis=0), np.full(x.shape[1], 1 / (np.sqrt(x.var(axis=0).sum()) or 1)))


def share_a_unit(x: Floats) -> bool:
    """Whether the columns span much the same range, as the pixels of a picture or a spectrum's bins do."""
    spans = np.ptp(x, axis=0)
    return bool(np.quantile(spans, 0.1) > spans.max() / 2)


def within_class(x: Floats, classes: Indices, shrinkage: float, whiten: bool) -> Metric:
    """A metric in which rows lie 1 from their class's mean, as a root mean square.

    The within-class variance is blended with a sphere: a `shrinkage` of 1 leaves standardised columns. With
    `whiten`, correlations between columns are undone too. What drifts during the log counts for less.
    """
    standard = standardising(x)
    within = residuals(standard.transform(x), classes)
    stretch = classes * STRETCHES + turns(classes) * STRETCHES // np.bincount(classes)[classes]
    drifts = within - residuals(within, stretch)
    variances = np.mean(within**2 + DRIFT_WEIGHT * drifts**2, axis=0)
    sphere = float(variances.mean()) or 1.0
    gain = 1 / np.sqrt((1 - shrinkage) * variances + shrinkage * sphere)
    scaled = within * gain
    if whiten:
        drifts = drifts * gain
        values, directions = np.linalg.eigh((scaled.T @ scaled + DRIFT_WEIGHT * drifts.T @ drifts) / len(x))
        turning = directions / np.sqrt(
            (1 - WHITENING_SHRINKAGE) * values + WHITENING_SHRINKAGE * (values.mean() or 1)
        )
        scaled, gain = scaled @ turning, gain[:, None] * turning
    radius = float(np.sqrt(np.sum(scaled**2) / len(x))) or 1.0
    return Metric(standard.centre, (standard.gain * gain.T).T / radius)

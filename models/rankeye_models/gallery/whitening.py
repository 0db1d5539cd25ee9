"""Learning the rest of the recognition kernel from the gallery (thesis 9.9).

The enrolled views show how faces vary at this camera: its lights, its angles, its focus. Strangers vary in
the same ways, so those directions say little of who someone is, and they are shrunk.
"""

from collections.abc import Sequence

import numpy as np

from rankeye.describe.describer import LIMIT
from rankeye_models.gallery.fitting import Fit, MachineSettings, Views, directions
from rankeye_models.vision.arrays import Fields, Floats, linear_fields

RIDGE = 1 / 120  # the variance, at unit length, of a direction that shrinks by the root of two


def shrinking(variations: Floats, ridge: float) -> Floats:
    """(1 + VᵀV / ridge)^-½ for the rows V. The smaller of their two Gram matrices is enough for it."""
    few = len(variations) < variations.shape[1]
    variances, axes = np.linalg.eigh(variations @ variations.T if few else variations.T @ variations)
    variances = np.maximum(variances, 1e-12)
    if few:
        axes = variations.T @ axes / np.sqrt(variances)
    return np.asarray(np.eye(len(axes)) - (axes * (1 - (1 + variances / ridge) ** -0.5)) @ axes.T)


def metric_fields(matrix: Floats, length: int) -> Fields:
    """The runtime's `Metric`. `matrix` has a row for each output."""
    outputs, inputs = matrix.shape
    linear = linear_fields(256 * matrix, np.full(inputs, 128), np.zeros(outputs))
    return {"outputs": outputs, "length": length} | linear


class WhitenedFit(Fit):
    """The machine behind that metric. It takes the describer's vectors."""

    def __init__(self, classes: Sequence[Views], length: int, settings: MachineSettings) -> None:
        self.length = length
        variations = np.concatenate(classes, dtype=float)
        for rows in np.split(variations, np.cumsum([len(views) for views in classes])[:-1]):
            rows[:] = (rows - rows.mean(axis=0)) / len(rows) ** 0.5 / (length * len(classes) ** 0.5)
        self.matrix = shrinking(variations, RIDGE)
        del variations  # in a large gallery, it is the largest array
        super().__init__([self._mapped(views) for views in classes], length, settings)

    def outputs(self, vectors: Views) -> Floats:
        return super().outputs(self._mapped(vectors))

    def spreads(self, variances: Floats) -> Floats:
        """Each output's deviation over strangers whose components have these variances."""
        mapped = self.matrix * np.sqrt(variances)
        return self.spreads_along(mapped * np.sqrt(variances.sum()) / np.linalg.norm(mapped))

    def _mapped(self, vectors: Views) -> Views:
        return np.asarray(
            np.clip(np.rint(self.length * directions(vectors @ self.matrix)), -LIMIT, LIMIT), np.int8
        )

"""How closely a bundle follows the float model, measured by running both on a sample."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankeye import Machine
from rankeye_models.expansion import NONE
from rankeye_models.exporting.shrinking import evenly
from rankeye_models.exporting.unpacking import ExportError, Unpacked
from rankeye_models.kernels import Floats, Indices

MOST_CHECKED = 10_000  # rows
MOST_SCORES = 1 << 22  # rows times outputs, at which scores are compared

# Errors are shares of the outputs' standard deviation.
LEAST_AGREEMENT = 0.998
MOST_ERROR = 0.005
SLIGHT_ERROR = 0.002  # a smaller bundle must do this well, so that unseen rows stay within the limits above
# Where the true answers are known, rounding is also harmless if it adds this little to the model's own error.
MOST_ADDED_ERROR = 0.01  # as a share of a regression's root mean square error
MOST_ADDED_MISTAKES = 0.002  # as a share of a classifier's rows


@dataclass(frozen=True)
class Agreement:
    rows: int
    labels: float | None  # the share that are the same; None for a regression
    ties: float  # the share that differ at an error under SLIGHT_ERROR: they lie on the boundary itself
    error: float  # the largest for a regression, and the root mean square of the scores for a classifier
    harmless: bool = False  # the bundle is about as near to the true answers as the float model is

    def is_close(self) -> bool:
        return self.error <= SLIGHT_ERROR and (self.labels is None or self.labels >= 0.999)

    def is_enough(self) -> bool:
        same_labels = self.labels is None or self.labels + self.ties >= LEAST_AGREEMENT
        return self.harmless or (self.error <= MOST_ERROR and same_labels)

    def __str__(self) -> str:
        if self.labels is None:
            return f"on {self.rows:,} rows, values are within {self.error:.3%} of their deviation"
        same = round(self.labels * self.rows)
        ties = f"; {round(self.ties * self.rows):,} lie on the boundary" if self.ties else ""
        labels = f"{same:,} of {self.rows:,} labels agree ({self.labels:.2%}{ties})"
        return f"{labels}, and scores differ by {self.error:.3%} of their deviation"


class Reference:
    """The float model's answers on a sample, and the true answers `y` if they are known."""

    def __init__(
        self, model: Unpacked, sample: Floats, y: NDArray[Any] | None, most: int = MOST_CHECKED
    ) -> None:
        expansion = model.expansion
        self.rows = evenly(sample, min(most, max(200, MOST_SCORES // len(expansion.biases))))
        self.y = None if y is None else evenly(y, len(self.rows))
        z = model.transform(self.rows)
        self.outputs = expansion.outputs(z)
        # The vectors keep the deviation from vanishing with a small sample.
        wider = np.vstack([self.outputs, expansion.outputs(evenly(expansion.vectors, 200))])
        deviation = np.sqrt((self.outputs if len(z) >= 200 else wider).var(axis=0).mean())
        if (
            expansion.rule == "accepted"
        ):  # training rows may all lie on the margin, but strangers lie a margin off
            deviation = max(deviation, np.abs(expansion.biases).mean())
        self.deviation = float(max(deviation, 1e-7 * np.abs(wider).max())) or 1.0
        self.choices = None if expansion.classes is None else expansion.choose(self.outputs)
        self.bars = None if expansion.covariance is None else expansion.deviations(z)

    def check_unpacking(self, model: Unpacked, rows: Floats, own: NDArray[Any], name: str) -> None:
        """Raise unless `model` gives the answers that the estimator itself gave for these rows."""
        expansion, z = model.expansion, model.transform(rows)
        ours = expansion.predict(z)
        if expansion.classes is None:
            same = np.abs(own.ravel() - ours) <= SLIGHT_ERROR * self.deviation
        else:
            same = (own == ours) | (np.abs(expansion.outputs(z)).min(axis=1) < 1e-6 * self.deviation)
        if not same.all():
            raise ExportError(f"{name}'s answers do not follow from its coefficients")

    def compare(self, machine: Machine) -> Agreement:
        scores = [machine.scores(row) for row in self.rows]
        if None in scores:
            raise ExportError("the sample's values are too far from zero, for their spread, to be scaled")
        errors = np.abs(np.array(scores) - self.outputs) / self.deviation
        if self.choices is None:
            error = errors.max()
            if self.bars is not None:
                misses = np.abs(np.array([machine.deviation(row) for row in self.rows]) - self.bars)
                error = max(error, (misses / np.maximum(self.bars, self.deviation)).max())
            return Agreement(len(errors), None, 0.0, float(error), self._values_as_good(np.array(scores)))
        places = {label: n for n, label in enumerate(machine.labels)} | {None: NONE}
        choices = np.array([places[label] for label in machine.predict_many(self.rows)])
        same = choices == self.choices
        ties = ~same & (errors.max(axis=1) <= SLIGHT_ERROR)
        error, harmless = np.sqrt(np.mean(errors**2)), self._labels_as_good(choices, places)
        return Agreement(len(same), float(same.mean()), float(ties.mean()), float(error), harmless)

    def _values_as_good(self, values: Floats) -> bool:
        if self.y is None:
            return False
        ours, own = (np.linalg.norm(outputs[:, 0] - self.y) for outputs in (values, self.outputs))
        return bool(ours <= (1 + MOST_ADDED_ERROR) * own)

    def _labels_as_good(self, choices: Indices, places: dict[Any, int]) -> bool:
        if self.y is None:
            return False
        truth = np.array([places.get(label, NONE) for label in self.y.tolist()])
        return bool(np.mean(choices != truth) <= np.mean(self.choices != truth) + MOST_ADDED_MISTAKES)

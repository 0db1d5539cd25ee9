"""Margins that name at most a chosen share of strangers' frames.

A margin that is right for the average stranger fails in a family, whose visitors are of its own age and
origin. Some faces are also more common than others. So the face model carries a cohort, the vectors of many
people of every kind, and each person's margin starts from the outputs of those in it who are most like them.
rankeye_lab's calibration finds how far above them it must lie.
"""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from rankeye.bundle import Section
from rankeye_models.gallery.fitting import MachineSettings, Views, directions
from rankeye_models.gallery.whitening import WhitenedFit
from rankeye_models.kernels import bands
from rankeye_models.vision.arrays import Fields, Floats

LEAST = 1e-3  # a margin is positive, even that of two names with the same views
LOOK_ALIKES = 10  # of the cohort, for each person
TRUST = 0.7  # the share of their likeness that counts; the rest is luck, which other strangers will not have
# No name gets more of the rate than it would among so many. With the whole of it, a lone name's margin is so
# low that one look-alike among a home's few visitors is named again and again.
HOUSEHOLD = 4
MAX_COHORT = 1 << 13
COEFFICIENTS = 7


class Yardstick(NamedTuple):
    """For each class, what its outputs are measured by. `origin` and `unit` are in cosines."""

    origin: Floats
    unit: Floats  # the deviation over the cohort
    variety: Floats  # of its own views: 0 if they are all the same, 0.25 in a sitting and 0.55 on the web

    @staticmethod
    def of(fit: WhitenedFit, classes: Sequence[Views], cohort: Views) -> "Yardstick":
        parts = [cosines(fit, fit.outputs(cohort[part])) for part in bands(len(cohort), len(fit.vectors))]
        likeness = np.concatenate(parts)
        nearest = np.partition(likeness, -LOOK_ALIKES, axis=0)[-LOOK_ALIKES:].mean(axis=0)
        lengths = np.linalg.norm([directions(views).mean(axis=0) for views in classes], axis=1)
        variety = np.sqrt(np.maximum(1 - lengths, 0))
        return Yardstick(TRUST * nearest, np.maximum(likeness.std(axis=0), 1e-6), variety)


def cosines(fit: WhitenedFit, outputs: Floats) -> Floats:
    """The cosines to a single view that would give these outputs. In these terms, σ² hardly matters."""
    variance = fit.settings.variance
    return np.asarray(np.sign(outputs) * variance * np.log1p(np.abs(outputs) * np.exp(1 / variance)))


def terms(classes: int, rate: float) -> Floats:
    """A margin is linear in these. The rate is split among the classes; the rest is for small galleries."""
    return np.outer([1, -NormalDist().inv_cdf(rate / classes)], [1, classes == 1, 1 / classes]).ravel()


class CohortMargins(NamedTuple):
    cohort: Views
    # A margin's height in a `Yardstick`'s units: the weights of `terms`, and then that of `variety`.
    # Averaging varied views brings out what a look-alike shares too, so more photos need a higher margin.
    coefficients: Floats

    @staticmethod
    def read(section: Section, dimensions: int) -> "CohortMargins":
        count = section.integer("count", LOOK_ALIKES, MAX_COHORT)
        cohort = np.array(section.numbers("cohort", "b", count * dimensions), np.int8).reshape(count, -1)
        return CohortMargins(cohort, _finite(section, "coefficients", COEFFICIENTS))

    def fields(self) -> Fields:
        coefficients = self.coefficients.astype("<f4").tobytes()
        return {"count": len(self.cohort), "cohort": self.cohort.tobytes(), "coefficients": coefficients}

    def of(self, fit: WhitenedFit, classes: Sequence[Views], rate: float) -> Floats:
        """Each class's margin, counted as `fit` counts its outputs."""
        origin, unit, variety = Yardstick.of(fit, classes, self.cohort)
        rate *= min(len(classes) / HOUSEHOLD, 1)
        height = self.coefficients[:-1] @ terms(len(classes), rate) + self.coefficients[-1] * variety
        cosine, variance = np.minimum(origin + height * unit, 1), fit.settings.variance
        return np.asarray(np.maximum(np.expm1(cosine / variance) * np.exp(-1 / variance), LEAST))


class ShareMargins(NamedTuple):
    """The margins of bundles of formats 1 and 2, which carry no cohort.

    A class accepts an output that is both a share of its own views' output, and so many deviations above the
    output for strangers at large.
    """

    variances: Floats  # of strangers' components
    share: Floats  # this and `deviations` weigh the terms in `of`
    deviations: Floats

    @staticmethod
    def read(section: Section, dimensions: int) -> "ShareMargins":
        variances = _finite(section, "variances", dimensions)
        section.require(bool(np.all(variances > 0)), "variances must be positive")
        return ShareMargins(variances, _finite(section, "share", 4), _finite(section, "deviations", 4))

    def of(self, fit: WhitenedFit, classes: Sequence[Views], rate: float) -> Floats:
        given = np.array([1, len(classes) == 1, np.log(len(classes)), -np.log(rate / 2)])
        # The share was calibrated at the default σ². At another, it is that of the same cosine.
        calibrated, variance = MachineSettings().variance, fit.settings.variance
        cosine = calibrated * np.log1p(max(self.share @ given, 0) * np.expm1(1 / calibrated))
        share = np.expm1(cosine / variance) / np.expm1(1 / variance)
        margins = np.maximum(share * fit.own, self.deviations @ given * fit.spreads(self.variances))
        return np.asarray(np.maximum(margins, LEAST))


def read_margins(section: Section, dimensions: int) -> CohortMargins | ShareMargins:
    return (CohortMargins if section.has("cohort") else ShareMargins).read(section, dimensions)


def _finite(section: Section, key: str, count: int) -> Floats:
    numbers = np.array(section.numbers(key, "f", count), float)
    section.require(bool(np.isfinite(numbers).all()), f"{key} must be finite")
    return numbers

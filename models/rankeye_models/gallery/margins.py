"""Margins that name at most a chosen share of strangers' frames.

A margin that is right for the average stranger fails in a family, whose visitors are of its own age and
origin. Some faces are also more common than others. So the face model carries a cohort, the vectors of many
people of every kind, and each person's margin starts from the outputs of those in it who are most like them.
rankeye_lab's calibration finds how far above them it must lie.

Blurred faces are unlike that cohort, and far too like each other. So there are cohorts of blurred faces too,
and the margin of someone whose views are blurred rises to what those call for.
"""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankeye.bundle import Section
from rankeye_models.gallery.fitting import MachineSettings, Views, directions
from rankeye_models.gallery.whitening import WhitenedFit
from rankeye_models.vision.arrays import Fields, Floats

LEAST = 1e-3  # a margin is positive, even that of two names with the same views
LOOK_ALIKES = 10  # of the cohort, for each person
TRUST = 0.7  # the share of their likeness that counts; the rest is luck, which other strangers will not have
# No name gets more of the rate than it would among so many. With the whole of it, a lone name's margin is so
# low that one look-alike among a home's few visitors is named again and again.
HOUSEHOLD = 4
# A real blur is never quite that of a cohort, so the rise that a blurred cohort calls for counts twice.
BLUR_CAUTION = 2
MOST_BLURRINESS = 1.4  # of a view that is fitted beside sharper ones: a defocus of about a 16th of the face
MAX_COHORT, MAX_BLURRED = 1 << 13, 16
COEFFICIENTS = 7


class Yardstick(NamedTuple):
    """For each class, what its outputs are measured by, in cosines."""

    origin: Floats
    unit: Floats  # the deviation over the cohort

    @staticmethod
    def of(fit: WhitenedFit, cohort: Views) -> "Yardstick":
        likeness = cosines(fit, fit.outputs(cohort))
        nearest = np.partition(likeness, -LOOK_ALIKES, axis=0)[-LOOK_ALIKES:].mean(axis=0)
        return Yardstick(TRUST * nearest, np.maximum(likeness.std(axis=0), 1e-6))

    def cosine_at(self, height: Floats) -> Floats:
        return self.origin + height * self.unit


def varieties(classes: Sequence[Views]) -> Floats:
    """Of each class's views: 0 if they are all the same, 0.25 in a sitting and 0.55 on the web."""
    lengths = np.linalg.norm([directions(views).mean(axis=0) for views in classes], axis=1)
    return np.asarray(np.sqrt(np.maximum(1 - lengths, 0)))


def cosines(fit: WhitenedFit, outputs: Floats) -> Floats:
    """The cosines to a single view that would give these outputs. In these terms, σ² hardly matters."""
    variance = fit.settings.variance
    return np.asarray(np.sign(outputs) * variance * np.log1p(np.abs(outputs) * np.exp(1 / variance)))


def terms(classes: int, rate: float) -> Floats:
    """A margin is linear in these. The rate is split among the classes; the rest is for small galleries."""
    return np.outer([1, -NormalDist().inv_cdf(rate / classes)], [1, classes == 1, 1 / classes]).ravel()


class CohortMargins(NamedTuple):
    cohort: Views
    # A margin's height in a `Yardstick`'s units: the weights of `terms`, and then that of `varieties`.
    # Averaging varied views brings out what a look-alike shares too, so more photos need a higher margin.
    coefficients: Floats
    blurred: Sequence[Views] = ()  # a cohort for each kind of blur

    @staticmethod
    def read(section: Section, dimensions: int) -> "CohortMargins":
        blurred = section.children("blurred", MAX_BLURRED) if section.has("blurred") else []
        sharp, *others = (_read_cohort(each, dimensions) for each in [section, *blurred])
        return CohortMargins(sharp, _finite(section, "coefficients", COEFFICIENTS), others)

    def fields(self) -> Fields:
        sharp, *blurred = (
            {"count": len(one), "cohort": one.tobytes()} for one in [self.cohort, *self.blurred]
        )
        return sharp | {"coefficients": self.coefficients.astype("<f4").tobytes(), "blurred": blurred}

    def of(self, fit: WhitenedFit, classes: Sequence[Views], rate: float) -> Floats:
        """Each class's margin, counted as `fit` counts its outputs."""
        rate *= min(len(classes) / HOUSEHOLD, 1)
        common = self.coefficients[:-1] @ terms(len(classes), rate)
        height = common + self.coefficients[-1] * varieties(classes)
        cosine = Yardstick.of(fit, self.cohort).cosine_at(height)
        blurriness = self.blurriness(np.array([views.mean(axis=0) for views in classes]))
        if blurriness.any():
            called_for = np.max([Yardstick.of(fit, one).cosine_at(height) for one in self.blurred], axis=0)
            cosine += BLUR_CAUTION * np.minimum(blurriness, 1) * np.maximum(called_for - cosine, 0)
        cosine, variance = np.minimum(cosine, 1), fit.settings.variance
        return np.asarray(np.maximum(np.expm1(cosine / variance) * np.exp(-1 / variance), LEAST))

    def blurriness(self, vectors: NDArray[Any]) -> Floats:
        """0 up to halfway from the sharp cohort's mean to a blurred one's, 1 at that one, and more beyond."""
        sharp, farthest = self.cohort.mean(axis=0), np.zeros(len(vectors))
        for cohort in self.blurred:
            way = cohort.mean(axis=0) - sharp
            farthest = np.maximum(farthest, (vectors @ way - sharp @ way) / max(way @ way, 1))
        return np.maximum(2 * farthest - 1, 0)

    def sharper(self, classes: list[Views]) -> list[Views]:
        """Less the most blurred views of those who have others. One such view lets strangers in."""
        ends = np.cumsum([*map(len, classes)])[:-1]
        sound = np.split(self.blurriness(np.concatenate(classes)) < MOST_BLURRINESS, ends)
        return [views[kept] if kept.any() else views for views, kept in zip(classes, sound, strict=True)]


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


def _read_cohort(section: Section, dimensions: int) -> Views:
    count = section.integer("count", LOOK_ALIKES, MAX_COHORT)
    return np.array(section.numbers("cohort", "b", count * dimensions), np.int8).reshape(count, -1)


def _finite(section: Section, key: str, count: int) -> Floats:
    numbers = np.array(section.numbers(key, "f", count), float)
    section.require(bool(np.isfinite(numbers).all()), f"{key} must be finite")
    return numbers

"""How high a margin must be, found on people of whom the describer has learnt nothing.

Each population is tried on its own: both the gallery and the strangers come from it. The margins follow
whichever population is worst, since a user's family and visitors are one population and not the average.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product

import numpy as np
from numpy.random import Generator

from rankeye.bundle import Section
from rankeye_lab.face_model.command import Report
from rankeye_lab.face_model.photos import Photo
from rankeye_models.gallery.fitting import MachineSettings, Views, directions
from rankeye_models.gallery.margins import CohortMargins, Yardstick, cosines, terms, varieties
from rankeye_models.gallery.subjects import Enroller
from rankeye_models.gallery.whitening import WhitenedFit
from rankeye_models.vision.arrays import Floats

SIZES = 1, 2, 4, 12, 24  # of the galleries tried
RATES = 0.1, 0.03, 0.01, 0.003, 0.001
CARE = 1, 1, 3, 1, 1  # how closely the margins follow each rate: most of all the default
ENROLLED, MOST_GALLERIES = 400, 120  # over all the galleries of one size from one population
MOST_VIEWS = 8
# The rate aimed at is this share of the one promised. Most false names come from a few look-alikes, so one
# gallery's rate strays far from the average.
CAUTION = 0.5
NAMESAKE = 0.7  # the cosine from which two faces of a set are taken for one person, listed twice

People = Sequence[Views]


def described(model: Section, photos: Iterable[Photo]) -> list[Views]:
    """Each person's vectors, as enrolment makes them, from the photos that show one face."""
    enroller = Enroller(model)
    people: dict[str, list[Views]] = {}
    for photo in photos:
        if len(vectors := enroller.look("", photo.picture).vectors) == 1:
            people.setdefault(photo.person, []).append(vectors)
    found = [np.concatenate(views) for views in people.values()]
    # A few are listed twice, and would count as strangers to themselves.
    faces, owners = directions(np.concatenate(found)), np.repeat(range(len(found)), [*map(len, found)])
    repeated = owners[((faces @ faces.T > NAMESAKE) & (owners[:, None] > owners)).any(axis=1)]
    return [views for person, views in enumerate(found) if person not in repeated]


def calibrate(
    populations: Mapping[str, People],
    cohort: Views,
    length: int,
    random: Generator,
    report: Report,
) -> CohortMargins:
    def heights(people: People, size: int, views: int, slope: float = 0) -> tuple[Floats, float]:
        """The height that holds each of `RATES` in random galleries, and the mean variety of their views."""
        counts = np.array([len(person) for person in people])
        eligible = np.flatnonzero(counts >= min(views, np.sort(counts)[-min(2 * size, len(people))]))
        probes = np.concatenate([person[:MOST_VIEWS] for person in people])
        owners = np.repeat(np.arange(len(people)), np.minimum(counts, MOST_VIEWS))
        highest, means = [], []
        for _ in range(min(ENROLLED // size + 1, MOST_GALLERIES)):
            chosen = random.choice(eligible, min(size, len(people) - 1), replace=False)
            classes = [random.permutation(people[index])[:views] for index in chosen]
            fit = WhitenedFit(classes, length, MachineSettings())
            (origin, unit), variety = Yardstick.of(fit, cohort), varieties(classes)
            strangers = cosines(fit, fit.outputs(probes[~np.isin(owners, chosen)]))
            highest.append(((strangers - origin) / unit - slope * variety).max(axis=1))
            means.append(variety.mean())
        return np.quantile(np.concatenate(highest), 1 - CAUTION * np.array(RATES)), float(np.mean(means))

    # More photos must let no more strangers in, so the margin rises with variety as any population needs.
    slope = 0.0
    for name, people in populations.items():
        if sum(len(person) > 1 for person in people) >= 8:
            one, many = ([heights(people, size, views) for size in (1, 4)] for views in (1, MOST_VIEWS))
            rise = np.mean([(high - low)[:3] for (low, _), (high, _) in zip(one, many, strict=True)])
            slope = max(slope, float(rise / max(many[0][1], 0.1)))
            report(f"{name}: more photos need {rise:.2f} more than one, at a variety of {many[0][1]:.2f}")
    worst = np.full((len(SIZES), len(RATES)), -np.inf)
    for name, people in populations.items():
        tried = (1, MOST_VIEWS) if max(map(len, people)) > 1 else (1,)
        needed = np.max(
            [[heights(people, size, views, slope)[0] for size in SIZES] for views in tried], axis=0
        )
        report(f"{name} ({len(people)}): {needed[:, 2].round(2)} at 1%, {needed[:, 4].round(2)} at 0.1%")
        worst = np.maximum(worst, needed)
    given = np.array([terms(size, rate) for size, rate in product(SIZES, RATES)])
    care = np.tile(CARE, len(SIZES))
    weights = np.linalg.lstsq(care[:, None] * given, care * worst.ravel(), rcond=None)[0]
    report(f"the margins less what is needed:\n{((given @ weights).reshape(worst.shape) - worst).round(2)}")
    return CohortMargins(cohort, np.append(weights, slope))

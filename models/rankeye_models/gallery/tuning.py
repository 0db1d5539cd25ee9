"""Choosing ν and σ² by validation (thesis 9.7.1).

Each split hides some individuals altogether, who then play strangers, and some files of the others. The
frames of a clip stay together, and so do neighbouring files, which are often of one sitting.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from rankeye_models.gallery.fitting import MachineSettings, Views
from rankeye_models.gallery.gallery import Gallery
from rankeye_models.gallery.individual import covering
from rankeye_models.gallery.policy import Enrolled

NUS = (0.05, 0.1, 0.3, 0.6)
VARIANCES = (0.5, 1.0, 2.0, 4.0)
SPLITS = 4
STRANGER_COST = 10  # naming a stranger counts as so many misses


class Validation(NamedTuple):
    settings: MachineSettings
    named: float  # the share of the held-out views of known individuals
    strangers_named: float


def tune(gallery: Gallery, individuals: Sequence[Enrolled]) -> Validation:
    """The settings with the fewest errors at the gallery's own margins. Among equals, the defaults."""
    if len(individuals) < 2 or all(len(set(found.origins)) < 2 for found in individuals):
        raise ValueError("tuning needs at least two people, and two or more files of one of them")
    splits = list(_splits(individuals))
    candidates = [MachineSettings(), *(MachineSettings(*pair) for pair in product(NUS, VARIANCES))]
    results = [_validate(gallery, settings, splits) for settings in candidates]
    return min(results, key=lambda result: STRANGER_COST * result.strangers_named - result.named)


class _Split(NamedTuple):
    classes: list[Views]
    probes: Views
    truth: list[int]  # each probe's class, or -1 for a stranger


def _splits(individuals: Sequence[Enrolled]) -> Iterator[_Split]:
    for turn in range(SPLITS):
        classes: list[Views] = []
        probes, truth = [], []
        for index, found in enumerate(individuals):
            views, (files, file_of, _) = found.views, found.by_file()
            if index % min(SPLITS, len(individuals)) == turn % len(individuals):
                held, label = np.ones(len(views), bool), -1
            else:
                parts = min(SPLITS, len(files))
                held, label = (file_of * parts // len(files) == turn % parts) & (parts > 1), len(classes)
                classes.append(views[~held][covering(views[~held])])
            probes.append(views[held][covering(views[held])])
            truth += [label] * len(probes[-1])
        yield _Split(classes, np.concatenate(probes), truth)


def _validate(gallery: Gallery, settings: MachineSettings, splits: Sequence[_Split]) -> Validation:
    answers = []
    for classes, probes, _ in splits:
        fit, margins, *_ = gallery.policy.fit(classes, gallery.false_accepts, settings)
        scores = fit.outputs(probes) / margins - 1
        answers.append(np.where(scores.max(axis=1) >= 0, scores.argmax(axis=1), -1))
    answer, truth = np.concatenate(answers), np.concatenate([split.truth for split in splits])
    known = truth >= 0
    return Validation(
        settings,
        float((answer == truth)[known].sum() / max(known.sum(), 1)),
        float(np.mean(answer[~known] >= 0)),
    )

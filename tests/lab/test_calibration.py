"""Margins that are calibrated on some made-up people hold their rate on others."""

import numpy as np
import pytest

from rankeye_lab.face_model import calibration
from rankeye_models.gallery.fitting import MachineSettings, directions
from rankeye_models.gallery.whitening import WhitenedFit

DIMENSIONS, LENGTH = 64, 256
LIGHT = np.random.default_rng(9).normal(size=DIMENSIONS)


def people(random, count, views, shared=0.0):
    """`shared` is how much of one camera's light every face holds."""
    centres = random.normal(size=(count, 1, DIMENSIONS)) + shared * LIGHT
    noisy = centres + 0.6 * random.normal(size=(count, views, DIMENSIONS))
    return list(np.rint(LENGTH * directions(noisy)).astype(np.int8))


@pytest.fixture(scope="module")
def margins():
    random = np.random.default_rng(0)
    populations = {"web": people(random, 60, 8), "studio": people(random, 400, 1, 0.5)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(calibration, "ENROLLED", 120)
        cohort = np.concatenate(people(random, 500, 1))
        return calibration.calibrate(populations, cohort, LENGTH, random, lambda line: None)


@pytest.mark.parametrize("shared", [0, 0.5])
@pytest.mark.parametrize("views", [1, 8])
@pytest.mark.parametrize("size", [1, 4, 12])
def test_each_population_keeps_the_rate_and_knows_its_own(margins, shared, views, size):
    random, strangers, known = np.random.default_rng(1), [], []
    for _ in range(80 // size):
        enrolled = people(random, size, views + 1, shared)
        classes = [person[1:] for person in enrolled]
        fit = WhitenedFit(classes, LENGTH, MachineSettings())
        lowest = margins.of(fit, classes, 0.01)
        strangers += list(
            (fit.outputs(np.concatenate(people(random, 100 * size, 1, shared))) >= lowest).any(axis=1)
        )
        known += list(fit.outputs(np.array([person[0] for person in enrolled])).diagonal() >= lowest)
    assert np.mean(strangers) <= 0.01 and np.mean(known) >= 0.9

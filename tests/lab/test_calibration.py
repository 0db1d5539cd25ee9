"""Margins that are calibrated on some made-up people hold their rate on others."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from rankeye_lab.face_model import blurring, calibration
from rankeye_lab.face_model.photos import photos, upright
from rankeye_models import Gallery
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


def blurred(views):
    """Blur leaves few of a face's traits, and gives all faces one of its own."""
    return np.rint(LENGTH * directions(views * (np.arange(DIMENSIONS) < 24) + 12 * LIGHT)).astype(np.int8)


def test_a_blurred_cohort_raises_the_margins_of_blurred_people_alone(margins):
    random = np.random.default_rng(2)
    wary = margins._replace(blurred=[blurred(np.concatenate(people(random, 256, 1)))])
    first, *others = people(random, 4, 1)
    fit = WhitenedFit(classes := [blurred(first), *others], LENGTH, MachineSettings())
    before, after = (each.of(fit, classes, 0.01) for each in (margins, wary))
    outputs = fit.outputs(blurred(np.concatenate(people(random, 1000, 1))))[:, 0]
    assert np.mean(outputs >= after[0]) <= 0.01 < 0.05 < np.mean(outputs >= before[0])
    assert list(after[1:]) == list(before[1:])


@pytest.mark.parametrize("blur", [lambda x: gaussian_filter(x, 4), lambda x: blurring.smeared(x, 0.3, 13)])
def test_the_shipped_model_holds_off_blurred_strangers(shared, blur):
    policy = Gallery().policy
    crops = {photo.person: upright(photo)[0] for photo in photos(shared / "london")}.values()
    found = [policy.enroller.look("", np.pad(blur(crop), 8, "edge"), False).vectors for crop in crops]
    faces, named = np.concatenate([vectors[:1] for vectors in found]), []
    for index, face in enumerate(faces):
        fit, margin, *_ = policy.fit([face[None]], 0.01, MachineSettings())
        named.append(np.mean(fit.outputs(np.delete(faces, index, axis=0)) >= margin))
    assert len(faces) > 50 and np.mean(named) <= 0.01

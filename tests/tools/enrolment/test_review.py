"""Which photos of a folder `train` leaves out, and what it says of the rest."""

from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from PIL import Image

from rankeye import Recognizer
from rankeye.describe.thresholds import Thresholds
from rankeye_lab.benchmarks.datasets import load_frames
from rankeye_models.faces import face_model
from rankeye_models.gallery.fitting import directions
from rankeye_models.gallery.policy import Enrolled
from rankeye_models.gallery.review import too_alike, without_misfiled
from rankeye_models.gallery.subjects import Enroller

LIMITS = Thresholds(face_model())


def views(person, count, likeness):
    """Vectors whose cosines to each other are about `likeness`."""
    centre, *noise = directions(np.random.default_rng(person).normal(size=(count + 1, 512)))
    return np.rint(600 * (likeness**0.5 * centre + (1 - likeness) ** 0.5 * np.array(noise))).astype(np.int8)


def left_out(**folders):
    notes = {}
    found = {name: Enrolled(rows, [f"{name}{n}" for n in range(len(rows))]) for name, rows in folders.items()}
    kept = without_misfiled(found, {}, notes.__setitem__, LIMITS)
    assert sum(len(one.views) for one in kept.values()) == sum(map(len, folders.values())) - len(notes)
    return notes


@pytest.mark.parametrize("likeness", [0.4, 0.9])
@pytest.mark.parametrize(("own", "strangers"), [(2, 0), (20, 0), (3, 1), (18, 2), (15, 5)])
def test_a_strangers_photos_cannot_vouch_for_each_other(likeness, own, strangers):
    folder = np.concatenate([views(0, own, likeness), views(1, strangers + 1, 0.9)[1:]])
    assert list(left_out(Ann=folder)) == [f"Ann{n}" for n in range(own, own + strangers)]


def test_the_enrolled_views_outvote_new_photos_of_a_stranger():
    ann, notes = views(0, 6, 0.6), {}
    found = {"Ann": Enrolled(np.array([*ann[:2], *views(1, 2, 0.9)]), list("abcd"))}
    assert without_misfiled(found, {"Ann": ann[2:]}, notes.__setitem__, LIMITS)["Ann"].origins == ["a", "b"]


def test_of_two_photos_only_one_that_is_plainly_anothers_is_left_out():
    ann, bo = views(0, 2, 0.2), views(1, 4, 0.9)
    assert left_out(Ann=ann, Bo=bo) == {}
    notes = left_out(Ann=np.array([ann[0], bo[0]]), Bo=bo[1:])
    assert list(notes) == ["Ann1"] and "more like Bo than like Ann" in notes["Ann1"]


@pytest.mark.parametrize(("count", "likeness", "expected"), [(2, 0.5, True), (9, 0.9, True), (3, 0.6, False)])
def test_photos_may_be_too_few_or_too_alike(count, likeness, expected):
    assert too_alike(views(0, count, likeness), LIMITS) == expected


def test_two_photos_of_a_stranger_at_the_same_camera_are_left_out(shared):
    enroller, kept = Enroller(face_model()), []
    folders = sorted(path for path in (shared / "faces94").iterdir() if path.is_dir())[:41]
    people = [
        [enroller.look(str(path), np.asarray(Image.open(path))) for path in sorted(each.iterdir())[:6]]
        for each in folders
    ]
    for own, stranger in pairwise(people):
        found = {"Ann": enroller.choose([*own, *stranger[:2]], print)}
        origins = without_misfiled(found, {}, print, LIMITS)["Ann"].origins
        kept.append([sample.origin in origins for sample in [*own, *stranger[:2]]])
    assert np.mean(kept, axis=0)[:6].min() >= 0.95 and np.mean(kept, axis=0)[6:].max() <= 0.05


@pytest.fixture(scope="module")
def clip(shared):
    """clip("p1/bird") is the samples of that signer's clip. All have one origin, so they can be spliced."""
    enroller = Enroller(face_model())

    @cache
    def samples(name):
        return [enroller.look("clip", frame) for frame in load_frames(shared / "signers" / f"{name}.mkv")]

    return samples


@pytest.mark.parametrize("step", [1, 3])
@pytest.mark.parametrize(("name", "plain"), [("p1/bird", (0.5, 0.6)), ("p3/walk", (0.8, 0.9))])
def test_a_hand_or_a_turn_does_not_make_a_second_person(clip, name, plain, step):
    samples, notes = clip(name)[::step], {}
    found = Enroller(face_model()).choose(samples, notes.__setitem__)
    assert notes == {} and plain[0] < len(found.views) / len(samples) < plain[1]


def test_someone_who_is_always_found_less_surely_is_still_a_second_person(clip):
    enroller, notes = Enroller(face_model()), {}
    sure, unsure = clip("p1/bird")[-20:], clip("p3/walk")[:60]
    assert not len(enroller.choose(sure + unsure[:20], notes.__setitem__).views)
    assert "it shows several people" in notes["clip"]
    found = enroller.choose(sure + unsure, notes.__setitem__)
    assert np.array_equal(found.views, [sample.vectors[0] for sample in unsure])


def test_two_right_photos_from_two_days_are_not_accused(cli, shared, tmp_path):
    status, out, err = cli(
        "train", shared.parent / "cases/two-photos-misfiled/photos", "-o", tmp_path / "a.rkb"
    )
    assert (status, out.count(": 2 views")) == (0, 6)
    assert err == "" and "The photos of everyone are too few or too alike" in out


def test_sunglasses_are_not_learnt_as_identity(cli, shared, tmp_path):
    case = shared.parent / "cases/sunglasses"
    assert cli("train", case / "photos", "-o", tmp_path / "a.rkb")[0] == 0
    model = Recognizer.load(tmp_path / "a.rkb")
    seen = [
        s for path in (case / "strangers").iterdir() for s in model.identify(np.asarray(Image.open(path)))
    ]
    assert len(seen) >= 35 and sum(sighting.name is not None for sighting in seen) <= 1

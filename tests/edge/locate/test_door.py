"""Faces as a door camera sees them: what is found, what is wrong with the view, and what is left out."""

import numpy as np
import pytest
from scipy.ndimage import uniform_filter1d

from rankeye import Recognizer, bundle
from rankeye.locate.area import holds, merged, without
from rankeye.locate.locator import turn_to_find
from rankeye.stopwatch import STOPWATCH
from rankeye_models.vision.arrays import pyramid_of
from rankeye_tools.drawn import CAST, STRANGER, Face, Pose, room, scene

BEARD, OTHER = Face(CAST["beard"]), Face(STRANGER)
FRAME = scene(room(), [(OTHER, Pose(160, 100))])
PAIR = scene(room(), [(BEARD, Pose(110, 100)), (OTHER, Pose(195, 100))])


@pytest.fixture(scope="module")
def model(cast_bundle):
    return Recognizer.load(cast_bundle)


def dimmed(frame, light, noise):
    dim = frame * light + np.random.default_rng(0).normal(0, noise, frame.shape)
    return dim.round().clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("frame", "flaw"),
    [
        (FRAME, None),
        (scene(room(), [(OTHER, Pose(160, 100, roll=0.52))]), None),
        (dimmed(FRAME, 0.25, 3), None),
        (dimmed(FRAME, 0.25, 6), "dark"),
        (dimmed(FRAME, 0.08, 0), "dark"),
        (dimmed(FRAME, 0.8, 22), "noisy"),
        (scene(room(), [(OTHER, Pose(160, 100, 14))]), "small"),
        (uniform_filter1d(FRAME, 15), "blurred"),
    ],
)
def test_a_poor_view_is_found_and_its_flaw_is_named(model, frame, flaw):
    (sighting,) = model.identify(frame, model.finest)
    assert holds([sighting.box], 160, 105)
    assert (sighting.name, sighting.flaw) == (None, flaw)


def test_small_faces_are_sought_by_a_stream_but_by_identify_only_on_request(model):
    frame = scene(room(), [(OTHER, Pose(160, 100, 14))])
    assert model.identify(frame) == []
    assert len(model.stream().push(frame)) == 1
    assert model.stream(48).push(frame) == []


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_the_turn_that_would_show_a_face_is_found(model, quarters):
    locator, turned = model.extractor.locator, np.rot90(FRAME, quarters)
    assert model.identify(turned) == []
    assert turn_to_find(locator, pyramid_of(turned), 0) == 90 * quarters
    assert turn_to_find(locator, pyramid_of(scene(room(), [])), 0) == 0


def test_a_screen_that_could_stall_a_frame_is_refused(cast_bundle):
    top = bundle.read(cast_bundle)
    fields = top.fields["detector"]["screen"]
    inputs = len(fields["hidden"][0]["weights"]) // fields["hidden"][0]["outputs"]
    wide = {"outputs": 256, "biases": bytes(1024), "multipliers": bytes(1024)}
    fields["hidden"] = [wide | {"weights": bytes(256 * count)} for count in (inputs, 256, 256)]
    with pytest.raises(bundle.BundleError, match=r"limited to \d+ products"):
        Recognizer(top)


def test_a_name_goes_to_one_face_in_a_frame(model):
    twice = scene(room(), [(BEARD, Pose(80, 100)), (BEARD, Pose(240, 100))])
    stream = model.stream()
    for first, second in [model.identify(twice), *(stream.push(twice) for _ in range(4))]:
        assert (first.name, second.name, second.nearest) == ("beard", None, "beard")
        assert second.score < 0


def test_an_ignored_area_is_not_searched(model):
    assert [s.name for s in model.identify(PAIR, ignore=[(0, 0, 150, 999)])] == [None]
    assert [s.name for s in model.stream(ignore=[(150, 0, 999, 999)]).push(PAIR)] == ["beard"]
    STOPWATCH.start()
    assert model.identify(PAIR, ignore=[(0, 0, 320, 240)]) == []
    assert "align" not in STOPWATCH.stop()


@pytest.mark.parametrize(
    "areas", [[(0, 0, 5)], [(-1, 0, 5, 5)], [(0, 0, 0, 5)], (0, 0, 5, 5), [(0, 0, 1, 1)] * 65]
)
def test_unsound_areas_are_refused(model, areas):
    with pytest.raises(ValueError, match="ignore"):
        model.identify(FRAME, ignore=areas)


@pytest.mark.parametrize("seed", range(5))
def test_areas_are_cut_exactly_and_merged_without_loss(seed):
    def mask(boxes):
        covered = np.zeros((60, 60), bool)
        for x, y, width, height in boxes:
            covered[y : y + height, x : x + width] = True
        return covered

    area, holes = (
        [*map(tuple, part)] for part in np.random.default_rng(seed).integers(1, 30, (2, 4, 4)).tolist()
    )
    assert np.array_equal(mask(without(area, holes)), mask(area) & ~mask(holes))
    assert mask(merged(area, 3))[mask(area)].all()


@pytest.mark.parametrize("alone", [False, True])
def test_a_portrait_shows_one_face(model, alone):
    for sighting in model.identify(PAIR):
        portrait = model.portrait(PAIR, sighting.box, alone)
        assert [s.name for s in model.identify(portrait, model.finest)] == [sighting.name]


@pytest.mark.parametrize("alone", [False, True])
@pytest.mark.parametrize("box", [(115, 150, 90, 85), (60, 20, 220, 220), (195, 70, 70, 90)])
def test_the_portrait_of_a_false_detection_shows_no_resident(model, box, alone):
    frame = scene(room(), [(BEARD, Pose(160, 100))])
    assert model.identify(model.portrait(frame, box, alone), model.finest) == []

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.ndimage import convolve1d

from rankeye import BundleError, Recognizer, bundle
from rankeye.describe.describer import Describer
from rankeye.describe.patch import Patch
from rankeye.image.detail import fine_detail
from rankeye.image.plane import plane_of
from rankeye.image.pose import ONE, upright
from rankeye_models.faces import FINDER_PATH, face_model
from rankeye_models.vision.arrays import array_of, picture_of, pyramid_of, section
from rankeye_models.vision.settings import Histograms, PatchLayout
from rankeye_tools.drawn import CAST, STRANGER, Face, Pose, photos, room, scene


@pytest.fixture(scope="module")
def model(cast_bundle):
    return Recognizer.load(cast_bundle)


def test_any_number_of_faces_best_first(model):
    frames = [photos(looks, 1, seed=5)[0] for looks in [*CAST.values(), STRANGER]]
    sightings = model.identify(np.hstack(frames))
    assert {s.box[0] // 320: s.name for s in sightings} == dict(enumerate([*CAST, None]))
    assert [s.score for s in sightings] == sorted((s.score for s in sightings), reverse=True)
    assert all((s.name == s.nearest) == (s.score >= 0) and s.track is None for s in sightings)
    assert pickle.loads(pickle.dumps(sightings)) == sightings


def test_min_size_skips_smaller_faces(model):
    frame = photos(CAST["beard"], 1)[0]
    assert len(model.identify(frame)) == 1
    assert model.identify(frame, min_size=200) == []
    with pytest.raises(ValueError, match="min_size"):
        model.identify(frame, min_size=0)


def test_the_default_size_suits_a_small_frame(model):
    frame = scene(room(128, 128), [(Face(CAST["beard"]), Pose(64, 56, 15))])
    assert model.identify(frame, min_size=48) == []
    assert len(model.identify(frame)) == len(model.stream().push(frame)) == 1


def test_threads_may_share_a_recognizer(model):
    frames = [frame for looks in CAST.values() for frame in photos(looks, 2)] * 10
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(model.identify, frames)) == [model.identify(frame) for frame in frames]


def test_an_untrained_model_is_not_a_recognizer():
    with pytest.raises(BundleError, match="kind is 'model'"):
        Recognizer.load(FINDER_PATH)


def test_parts_must_fit_each_other(cast_bundle):
    fields = bundle.read(cast_bundle).fields
    with pytest.raises(BundleError, match="each name needs an output"):
        Recognizer(section(fields | {"names": list("abcde")}))
    with pytest.raises(BundleError, match="does not take the describer's vectors"):
        Recognizer(
            section(fields | {"describer": fields["describer"] | {"projection": None}, "whitening": None})
        )


@pytest.mark.parametrize("levels", [range(256), [0, 255], range(100, 110)])
def test_detail_against_floats(levels):
    picture = np.random.default_rng(0).choice(levels, (30, 41)).astype(np.uint8)
    logs, spline = np.log2(picture + 8.0), np.array([1, 4, 6, 4, 1]) / 16
    expected = np.clip(128 + 512 * (logs - convolve1d(convolve1d(logs, spline, 0), spline, 1)), 0, 255)
    assert np.abs(picture_of(fine_detail(plane_of(picture))) - expected[2:-2, 2:-2]).max() <= 4


def test_a_folded_patch_is_the_same_in_a_mirror():
    picture = photos(CAST["glasses"], 1)[0]
    layout = PatchLayout(Histograms(), 64, 64, 64, 4, folded=True)
    patch, pose = Patch(section(layout.fields())), upright(160 * ONE, 110 * ONE, 64 * ONE)
    plain, mirrored = (array_of(patch.features(pyramid_of(p), pose)) for p in (picture, picture[:, ::-1]))
    assert plain.std() > 20
    assert np.abs(plain.astype(int) - mirrored).mean() < 2


def test_description_against_floats():
    fields = face_model().child("describer").fields
    describer, projection = Describer(section(fields)), fields["projection"]
    pyramid, pose = pyramid_of(photos(CAST["beard"], 1)[0]), upright(160 * ONE, 110 * ONE, 80 * ONE)
    weights = np.frombuffer(projection["weights"], np.int8).reshape(projection["outputs"], -1)
    features = earlier = describer.features(pyramid, pose)
    for layer in describer.layers:
        features, earlier = layer.apply(features, earlier), features
    expected = weights @ array_of(features).astype(float)
    expected += np.frombuffer(projection["biases"], "<i4")
    expected *= np.frombuffer(projection["multipliers"], "<i4")
    expected = np.clip(expected * fields["length"] / np.linalg.norm(expected), -127, 127)
    assert np.abs(array_of(describer.describe(pyramid, pose)) - expected).max() < 0.52


@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_recognizer_pickles_and_copies(cast_bundle, clone):
    model, frame = Recognizer.load(cast_bundle), photos(CAST["beard"], 1)[0]
    assert clone(model).identify(frame) == model.identify(frame) != []


def test_min_size_may_be_any_integer_but_no_fraction(cast_bundle):
    model, frame = Recognizer.load(cast_bundle), photos(CAST["beard"], 1)[0]
    assert model.identify(frame, np.int32(40)) == model.identify(frame, 40) != []
    assert model.stream(np.uint8(40)).push(frame) == model.stream(40).push(frame)
    with pytest.raises(TypeError):
        model.identify(frame, 40.5)


@pytest.mark.parametrize("value", [2.5, float("nan"), 1, "high"])
def test_a_threshold_out_of_range_is_refused(cast_bundle, value):
    fields = bundle.read(cast_bundle).fields | {"thresholds": {"doubt": value}}
    top = bundle.decode(bundle.encode(fields), "a.rkb")
    assert top.version == 3
    with pytest.raises(BundleError, match="thresholds: doubt"):
        Recognizer(top)


def test_with_no_names_everyone_is_a_stranger():
    fields = face_model().fields | {"kind": "recognizer", "names": [], "no_names": True}
    model, frame = Recognizer(bundle.decode(bundle.encode(fields), "a.rkb")), photos(CAST["beard"], 1)[0]
    stream = model.stream()
    for (sighting,) in [model.identify(frame), *(stream.push(frame) for _ in range(12))]:
        assert (sighting.name, sighting.nearest) == (None, "")

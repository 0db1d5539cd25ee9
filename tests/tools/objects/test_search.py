import numpy as np
import pytest

from rankeye import Recognizer, bundle
from rankeye.image.histograms import Lattice
from rankeye.locate.detector import Detector
from rankeye_models import enrol_objects
from rankeye_models.objects.cutouts import clutter
from rankeye_models.objects.hierarchy import LAMBDA, NU, OVERLAPS, learn_hierarchy
from rankeye_models.vision.arrays import section
from rankeye_models.vision.settings import Histograms, WindowLayout
from rankeye_tools.drawn.parts import Laid, bench, lay

KNOWN = ["bracket", "A12"]


def crop(part):
    return lay(np.zeros((128, 128), np.uint8), [Laid(part, 64, 64, 116)])


def room(seed):
    return clutter(np.random.default_rng(seed), 240) // 2


@pytest.fixture(scope="module", params=["positives only", "backgrounds"])
def model(request):
    backgrounds = [room(seed) for seed in range(100, 120)] if request.param == "backgrounds" else []
    data = enrol_objects({p: [crop(p)] for p in KNOWN}, backgrounds=backgrounds)
    return Recognizer(bundle.decode(data, "test"))


@pytest.mark.parametrize("part", KNOWN)
def test_an_object_is_found_at_any_size(model, part):
    for seed, size in enumerate((56, 75, 100, 150)):
        (found,) = model.identify(lay(room(seed), [Laid(part, 110, 130, size, 4)], noise=2))
        x, y, width, height = found.box
        assert found.name == part
        assert np.allclose([x + width / 2, y + height / 2, width], [110, 130, 0.95 * size], atol=size / 10)


def test_strangers_and_clutter_get_no_name(model):
    frames = [lay(room(seed), [Laid(part, 120, 120)]) for seed, part in enumerate(["nut", "key", "XYZ"])]
    frames += [room(seed) for seed in range(10)] + [np.zeros((3, 3), np.uint8)]
    assert not any(sighting.name for frame in frames for sighting in model.identify(frame))


def test_a_stream_follows_two_objects(model):
    stream = model.stream()
    frames = [lay(bench(), [Laid("bracket", 60 + x, 60), Laid("A12", 250 - x, 180)]) for x in range(0, 99, 9)]
    seen = {(sighting.track, sighting.name) for frame in frames for sighting in stream.push(frame)}
    assert sorted(name for _, name in seen) == sorted(KNOWN)


def test_add_and_remove_are_the_same_fit_as_train(cli, folders, tmp_path):
    one, both = tmp_path / "one.rkb", tmp_path / "both.rkb"
    assert cli("train", "--objects", folders("one", {"key": [crop("key")]}), "-o", one)[::2] == (0, "")
    assert (
        cli("train", "--objects", folders("both", {p: [crop(p)] for p in ("key", "A12")}), "-o", both)[0] == 0
    )
    before = one.read_bytes()
    status, _, errors = cli("add", one, "A12", tmp_path / "both" / "A12", "--backgrounds", tmp_path / "one")
    assert status == 1 and "trained without --backgrounds" in errors
    assert cli("add", one, "A12", tmp_path / "both" / "A12")[0] == 0
    assert one.read_bytes() == both.read_bytes()
    assert cli("remove", one, "A12")[0] == 0
    assert one.read_bytes() == before


def test_views_and_backgrounds_that_teach_nothing_are_refused(cli, folders, tmp_path):
    crops = folders("crops", {"key": [np.zeros((99, 99), np.uint8), crop("key")[::16]]})
    status, _, errors = cli("train", "--objects", crops, "-o", tmp_path / "p.rkb")
    assert status == 1 and "blank" in errors and "too small" in errors and "no usable view" in errors
    tiny = folders("tiny", {"": [room(0)[:20, :20]]})
    status, _, errors = cli("train", "--objects", crops, "--backgrounds", tiny, "-o", tmp_path / "p.rkb")
    assert status == 1 and "backgrounds are too small" in errors


@pytest.fixture(scope="module")
def windows():
    random = np.random.default_rng(0)
    typical = random.integers(10, 100, (7, 7, 3, 8))
    return (typical + random.integers(-10, 11, (90, 7, 7, 3, 8))).astype(np.uint8)


def test_a_first_level_test_is_the_one_class_machine(windows):
    from sklearn.svm import OneClassSVM

    tests = next(learn_hierarchy(windows))
    column, row, direction = tests.sets[-1, 0]
    roots = LAMBDA ** (np.arange(3) / 2)
    reference = OneClassSVM(kernel="linear", nu=NU).fit(
        2 ** (windows[:, column, row, :, direction] / 16) * roots
    )
    expected = reference.coef_[0] * roots / reference.offset_
    assert np.allclose(tests.weights[-1] / tests.margins[-1], expected, rtol=0.03)


def test_the_hierarchy_keeps_its_rules_and_the_scanner_agrees(windows):
    layout = WindowLayout(Histograms(bins=3), (16,), 7, 7, 7, 0).fields()
    for level, tests in zip(range(4), learn_hierarchy(windows), strict=False):
        assert tests.sets.shape[1] == level + 1
        apart = np.abs(tests.sets[:, None, :, None, :2] - tests.sets[None, :, None, :, :2])
        overlaps = OVERLAPS[np.minimum(apart, 4)].prod(axis=4).sum(axis=(2, 3))
        assert np.triu(overlaps, 1).max() < (level + 1) / 2
        counts = tests.passed(windows).sum(axis=1)
        assert counts.min() >= 1 and np.mean(counts < tests.threshold) <= 0.2
        detector = Detector(section(layout | tests.fields()))
        scans = [
            detector.scan(Lattice(section({"e": w.tobytes()}).u8s("e", w.size), 7, 7, 3)) for w in windows
        ]
        assert np.mean([bool(scan.count) for scan in scans] == (counts >= tests.threshold)) > 0.8

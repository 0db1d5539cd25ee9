"""Linear maps, product tests, the detector's geometry, the finder, and what their loaders accept."""

from pathlib import Path

import numpy as np
import pytest
from librt.vecs import vec
from mypy_extensions import i32, u8
from scipy.ndimage import gaussian_filter

import rankeye_models
from rankeye import BundleError, bundle
from rankeye.describe.linear import MAX_INPUTS, Linear
from rankeye.describe.patch import Patch
from rankeye.image.histograms import Lattice
from rankeye.image.plane import MAX_SIDE
from rankeye.image.pose import ONE
from rankeye.locate.cascade import NO_WEIGHT, VOTE, Cascade, Windows
from rankeye.locate.detector import MAX_CANDIDATES, Detector
from rankeye.locate.finder import ANY_SIZE, Finder
from rankeye_models.vision.arrays import (
    array_of,
    matrix_of,
    nodes_of,
    pose_of,
    pyramid_of,
    section,
    similarity,
)
from rankeye_models.vision.settings import Histograms, PatchLayout, WindowLayout
from rankeye_tools import drawn

WINDOW = WindowLayout(Histograms(reach=0), (12, 15, 19), columns=9, rows=10, span=8.75, margin=1).fields()
PATCH = PatchLayout(Histograms(), 16, 16, 16, 8).fields()
NOISE = np.random.default_rng(9).integers(256, size=(120, 160), dtype=np.uint8)
ODD_FRAMES = [
    *[np.resize(NOISE, shape) for shape in [(1, 1), (2, 2), (3, 3), (1, 90), (2, 300), (300, 2), (5, 7)]],
    *[np.full((50, 60), grey, np.uint8) for grey in (0, 255)],
    NOISE[:41, :53],
    (NOISE[:50, :50] >> 7) * np.uint8(255),
]


@pytest.fixture(scope="module")
def faces():
    return Finder(bundle.read(Path(rankeye_models.__file__).parent / "faces" / "finder.rkb"))


def linear_fields(weights, biases, multipliers):
    return {
        "weights": np.asarray(weights, "i1").tobytes(),
        "biases": np.asarray(biases, "<i4").tobytes(),
        "multipliers": np.asarray(multipliers, "<i4").tobytes(),
    }


def product_fields(entries, log_weights, table, low=0, shift=0, bound=0):
    return {
        "factors": len(entries),
        "entries": np.asarray(entries, "u1").tobytes(),
        "log_weights": np.asarray(log_weights, "<i2").tobytes(),
        "table": np.asarray(table, "i1").tobytes(),
        "low": int(low),
        "shift": int(shift),
        "bound": int(bound),
    }


def constant_stage(outputs):
    fields = linear_fields(np.zeros((7, Patch(section(PATCH)).size)), outputs, [1 << 24] * 7)
    return fields | {"patch": PATCH}


@pytest.mark.parametrize("inputs", [1, 15, 16, 17, 1000, MAX_INPUTS])
def test_linear_is_exact_up_to_its_limits(inputs):
    random = np.random.default_rng(inputs)
    weights = np.array([random.integers(-128, 128, inputs), [-128] * inputs, [127] * inputs, [1] * inputs])
    biases, multipliers = [-77, -(1 << 31), (1 << 31) - 1, 5], [123456, 1 << 30, 1 << 30, 0]
    linear = Linear(section(linear_fields(weights, biases, multipliers)), inputs, 4)
    for features in random.integers(256, size=inputs), np.full(inputs, 255):
        expected = np.floor((weights @ features + np.array(biases, float)) * multipliers / 2**24)
        assert list(linear.apply(vec[u8](features.tolist()))) == expected.tolist()


@pytest.mark.parametrize(("bins", "factors"), [(1, 3), (1, 1), (1, 2), (1, 16), (2, 3), (8, 4), (8, 16)])
def test_a_product_test_follows_9_6(bins, factors):
    random = np.random.default_rng([bins, factors])
    logs = random.integers(256, size=(30, 20, bins, 8))
    logs[:6], logs[-6:] = 0, 255
    lattice = Lattice(vec[u8](logs.ravel().tolist()), 30, 20, bins)
    entries = random.integers([5, 4, 8], size=(factors, 3))
    log_weights = random.integers(-40, 40, bins)
    log_weights[2::3] = NO_WEIGHT
    products = np.prod([2 ** (logs[u : u + 26, v : v + 17, :, d] / 16) for u, v, d in entries], axis=0)
    values = 16 * np.log2(products @ 2 ** (log_weights / 16)).ravel()
    starts = ((np.arange(26)[:, None] * 20 + np.arange(17)) * bins * 8).ravel()

    def run(**settings):
        windows = Windows(vec[i32](starts.tolist()))
        tests = section({"tests": [product_fields(entries, log_weights, **settings)]})
        Cascade(tests, 5, 4, bins).run(lattice, windows)
        return array_of(windows.starts)[: windows.count], array_of(windows.scores)[: windows.count]

    error = (bins - 1) / 2 + 1e-6  # in sixteenths of an octave
    for low, shift in [
        (np.median(values) - 8, 0),
        (np.median(values) - 128, 4),
        (0, 8),
        (-65536, 0),
        (65536, 8),
    ]:
        _, steps = run(table=range(16), low=low, shift=shift)
        least, most = (np.clip((values + e - int(low)) // 2**shift, 0, 15) for e in (-error, error))
        assert np.all((least <= steps) & (steps <= most))
        table = random.permutation([-128, 127, *range(14)])
        kept, scores = run(table=table, low=low, shift=shift, bound=7)
        assert np.array_equal(kept, starts[table[steps] >= 7])
        assert np.array_equal(scores, table[steps][table[steps] >= 7])


@pytest.mark.parametrize("count", [2, 7])
def test_boosted_tests_that_run_in_pairs_do_as_they_would_one_by_one(count):
    random = np.random.default_rng(count)
    lattice = Lattice(vec[u8](random.choice([0, 70, 130, 255], 30 * 20 * 8).tolist()), 30, 20, 1)
    starts = ((np.arange(26)[:, None] * 20 + np.arange(17)) * 8).ravel().tolist()
    tests = [
        product_fields(
            random.integers([5, 4, 8], size=(3, 3)), [9 * n], random.integers(-9, 12, 16), 90, 5, -5
        )
        for n in range(count)
    ]
    found = []
    for cascades in [tests], [[test] for test in tests]:
        windows = Windows(vec[i32](starts))
        for part in cascades:
            Cascade(section({"tests": part}), 5, 4, 1).run(lattice, windows)
        found.append(list(zip(windows.starts, windows.scores, strict=True))[: windows.count])
    assert found[0] == found[1] and 0 < len(found[0]) < len(starts)


def test_tests_that_only_vote_are_counted_like_any_others():
    random = np.random.default_rng(0)
    lattice = Lattice(vec[u8](random.integers(256, size=30 * 20 * 8).tolist()), 30, 20, 1)
    starts = ((np.arange(26)[:, None] * 20 + np.arange(17)) * 8).ravel().tolist()
    tests = [
        product_fields(
            random.integers([5, 4, 8], size=(3, 3)), [weight], table=VOTE, low=low, shift=0, bound=bound
        )
        for weight, low, bound in [(0, 380, 0), (-30, 300, 0), (9, -65536, -5), (9, 65536, 0), (0, 400, 3)]
    ]
    found = []
    for before in [], [tests[0] | {"table": bytes(16)}]:  # this one changes no score, but is no voter
        cascade, windows = Cascade(section({"tests": before + tests}), 5, 4, 1), Windows(vec[i32](starts))
        cascade.run(lattice, windows)
        assert cascade.voters == (0 if before else 4) and 0 < windows.count < len(starts)
        found.append(list(zip(windows.starts, windows.scores, strict=True))[: windows.count])
    assert found[0] == found[1]


@pytest.mark.parametrize(("threshold", "most"), [(0, 999), (0, 50), (-(1 << 24), 7), (18, 50), (1 << 24, 5)])
def test_only_the_best_windows_are_kept(threshold, most):
    scores = np.random.default_rng(most).integers(-20, 20, 300)
    windows = Windows(vec[i32]([0] * 300))
    windows.scores = vec[i32](scores.tolist())
    best = [k for k in np.argsort(-scores, kind="stable")[:most] if scores[k] >= threshold]
    assert list(windows.best(threshold, most)) == sorted(best)


def test_every_level_knows_where_its_windows_lie():
    """The centre of a spot's events, read off each lattice, is the spot's."""
    y, x = np.indices((400, 480)) + 0.5
    spot = gaussian_filter(60 + 150.0 * (np.hypot(x - 251, y - 187) < 40), 4).astype(np.uint8)
    levels = Detector(section(WINDOW)).levels(pyramid_of(spot), 0, 150 * ONE)
    assert [level.size / ONE for level in levels] == [
        8.75 * step / 4 * 2**octave for octave in range(3) for step in (12, 15, 19)
    ][:8]
    for level in levels:
        mass = (2 ** (nodes_of(level.lattice) / 16) - 1).sum(2)
        column, row = (np.average(index, weights=mass) for index in np.indices(mass.shape))
        pose = level.pose((3 * level.lattice.rows + 2) * 8)  # its middle is at node (3 + 4, 2 + 4.5)
        found = np.array([pose.x + (column - 7) * level.step, pose.y + (row - 6.5) * level.step])
        assert found / ONE == pytest.approx([251, 187], abs=0.1 * level.step / ONE)


def test_a_stage_corrects_the_pose_within_bounds_or_drops_it():
    def refined(outputs, x=80):
        finder = Finder(section({"aspect": ONE, "aligner": {"stages": [constant_stage(outputs)]}}))
        return finder.refine(pyramid_of(NOISE), pose_of(similarity(40, 0.3, x, 60)))

    change = np.array([[1.125, 0.25, 0.0625], [-0.25, 0.875, -0.125], [0, 0, 1]])
    found = matrix_of(refined([256, -512, 512, -(1 << 31), (1 << 31) - 1, -512, 0]))
    assert found == pytest.approx(similarity(40, 0.3, 80, 60) @ change, abs=1e-3)
    assert refined([0, 0, 0, 0, 0, 0, -1]) is None
    assert refined([1024, 0, 0, 0, 0, 0, 0], x=155) is None  # it has left the frame


def test_each_face_is_found_once_and_small_ones_only_on_request(faces):
    poses = [drawn.Pose(110, 140, 50), drawn.Pose(300, 120, 32, 0.1), drawn.Pose(440, 90, 18)]
    people = zip(map(drawn.Face, drawn.CAST.values()), poses, strict=True)
    pyramid = pyramid_of(drawn.scene(drawn.room(520, 320), people))
    for min_size, count in (24, 3), (60, 2), (300, 0):
        boxes = sorted(faces.box(pyramid, pose) for pose in faces.find(pyramid, min_size))
        assert len(boxes) == count
        for (left, top, width, height), pose in zip(boxes, poses, strict=False):
            assert left + width / 2 == pytest.approx(pose.x, abs=0.2 * pose.eyes)
            assert top < pose.y < top + height / 2
            assert 1.6 < width / pose.eyes < 2.8


def test_odd_frames_hold_no_face(faces):
    for frame in [*ODD_FRAMES, NOISE, np.resize(NOISE, (40, MAX_SIDE)), np.resize(NOISE, (MAX_SIDE, 3))]:
        assert faces.find(pyramid_of(frame), 48) == []
    for frame in ODD_FRAMES:
        assert faces.find(pyramid_of(frame), 1) == []


def test_with_no_detector_the_object_is_the_frame():
    finder, pyramid = Finder(section({"aspect": 2 * ONE})), pyramid_of(NOISE)
    [pose] = finder.find(pyramid, 48)
    assert matrix_of(pose).tolist() == [[160, 0, 80], [0, 60, 60], [0, 0, 1]]
    assert finder.box(pyramid, pose) == (0, 0, 160, 120)


def test_a_detector_that_passes_everything_gives_a_bounded_answer():
    fields = WINDOW | {"span": 8, "columns": 1, "rows": 1, "margin": 0, "threshold": -(1 << 24)}
    candidates = Detector(section(fields)).detect(pyramid_of(np.resize(NOISE, (700, 900))), 0, ANY_SIZE)
    assert len(candidates) == MAX_CANDIDATES


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"cell_shift": 0, "bins": 3}, "memory"),
        ({"bins": 8, "steps": bytes([8, 8, 8])}, "memory"),
        ({"steps": bytes([7, 8, 9])}, "step"),
        ({"margin": 5}, "margin"),
        ({"bin_of": bytes([1] * 128)}, "bin"),
        ({"weight_of": bytes([32] * 128)}, "weight"),
        *[
            ({"tests": [product_fields([entry], [0], range(16))]}, "outside the window")
            for entry in [(9, 0, 0), (0, 10, 0), (0, 0, 8)]
        ],
        ({"tests": [product_fields([(0, 0, 0)] * 16, [0], range(16))] * 2049}, "tests read"),
    ],
)
def test_an_unsound_detector_is_refused(change, cause):
    with pytest.raises(BundleError, match=cause):
        Detector(section(WINDOW | change))


def extreme_finder(random):
    """Each setting at one end of its range or the other, or anywhere between."""

    def pick(low, high):
        return int(random.choice([low, high, random.integers(low, high + 1)]))

    def histograms():
        bins = pick(1, 8)
        ranges = {"floor": (0, 255), "cell_shift": (0, 2), "reach": (0, 4), "damping": (0, 255)}
        return {key: pick(*ends) for key, ends in ranges.items()} | {
            "bins": bins,
            "ranked": bool(pick(0, 1)),
            "bin_of": bytes(random.integers(bins, size=128).tolist()),
            "weight_of": bytes([pick(0, 31)] * 128),
            "direction_degree": pick(1, 3),
            "degree": pick(1, 3),
        }

    def stage():
        ranges = {"scale": (4, 512), "width": (4, 24), "height": (4, 24), "x": (-ONE, ONE), "step": (8, 16)}
        patch = PATCH | histograms() | {key: pick(*ends) for key, ends in ranges.items()}
        patch |= {"detail": bool(pick(0, 1)), "folded": bool(pick(0, 1))}
        weights = random.integers(-128, 128, (7, Patch(section(patch)).size))
        biases = [pick(-(1 << 31), (1 << 31) - 1) for _ in range(6)] + [(1 << 31) - 1]
        return linear_fields(weights, biases, [pick(0, 1 << 30)] * 7) | {"patch": patch}

    detector, columns, rows, levels = histograms(), pick(1, 64), pick(1, 64), pick(1, 8)
    tests = [
        product_fields(
            [(pick(0, columns - 1), pick(0, rows - 1), pick(0, 7)) for _ in range(random.choice([1, 3, 16]))],
            [pick(-32768, 32767) for _ in range(detector["bins"])],
            [pick(-128, 127) for _ in range(16)],
            pick(-65536, 65536),
            pick(0, 8),
            pick(-(1 << 24), 0),
        )
        for _ in range(pick(0, 3))
    ]
    detector |= {"columns": columns, "rows": rows, "margin": pick(0, min(columns, rows) // 2)}
    detector |= {"levels": levels, "steps": bytes(pick(8, 128) for _ in range(levels)), "tests": tests}
    detector |= {"span": pick(8, 1024) >> pick(0, 3), "threshold": pick(-(1 << 24), 0)}
    aligner = {"stages": [stage() for _ in range(pick(0, 6))]}
    return Finder(section({"detector": detector, "aligner": aligner, "aspect": pick(256, 65536)}))


def test_whatever_loads_runs():
    loaded = found = 0
    for seed in range(400):
        try:
            finder = extreme_finder(np.random.default_rng(seed))
        except BundleError:
            continue
        loaded += 1
        for pyramid in map(pyramid_of, ODD_FRAMES):
            for pose in finder.find(pyramid, 1):
                left, top, width, height = finder.box(pyramid, pose)
                assert 0 <= left < left + width <= pyramid.width
                assert 0 <= top < top + height <= pyramid.height
                found += 1
    assert loaded > 100
    assert found > 1000

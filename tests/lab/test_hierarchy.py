"""The thesis's detector, which is learnt from positive examples alone."""

import numpy as np
import pytest

from rankeye.image.histograms import Lattice
from rankeye.locate.detector import Detector
from rankeye_lab.papers.hierarchy import LAMBDA, NU, OVERLAPS, learn_hierarchy
from rankeye_models.vision.arrays import section
from rankeye_models.vision.settings import Histograms, WindowLayout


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

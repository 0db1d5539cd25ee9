"""The recipe's trainers at a small scale, on drawn shapes."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from rankeye.locate.finder import Finder
from rankeye_models.vision.alignment import Start, fit_aligner
from rankeye_models.vision.arrays import matrix_of, pose_of, pyramid_of, section, similarity
from rankeye_models.vision.boosting import boost
from rankeye_models.vision.scenes import Scene, coordinates, misplaced
from rankeye_models.vision.settings import Histograms, PatchLayout, WindowLayout


def clutter(random, side=80):
    return np.clip(128 + 400 * gaussian_filter(random.normal(size=(side, side)), 2.5), 0, 255).astype(
        np.uint8
    )


def target(random):
    """A ring with a bar across it."""
    pose = similarity(random.uniform(24, 46), random.normal(0, 0.05), *random.uniform(35, 45, 2))
    u, v = coordinates(pose, (80, 80))
    radius = np.hypot(u, v)
    shape = np.where((radius > 0.35) | (np.abs(v) < 0.1), 40, 220)
    return Scene(np.where(radius < 0.5, shape, clutter(random)).astype(np.uint8), pose)


@pytest.fixture(scope="module")
def scenes():
    random = np.random.default_rng(0)
    return [target(random) for _ in range(500)]


def test_a_boosted_detector_finds_new_objects_and_little_else(scenes):
    random = np.random.default_rng(1)
    layout = WindowLayout(Histograms(saturation=0.6), (12, 15, 19), 9, 9, 8.75, 1)
    backgrounds = [(clutter(random, 160), None) for _ in range(150)]
    detector = boost(layout, scenes[50:], lambda: iter(backgrounds), 12, 0.02, random, lambda line: None)
    finder = Finder(section({"detector": detector, "aspect": 4096}))
    found = [
        any(misplaced(matrix_of(pose), truth)[0] < 0.15 for pose in finder.find(pyramid_of(picture), 24))
        for picture, truth in scenes[:50]
    ]
    assert np.mean(found) > 0.9
    assert sum(len(finder.find(pyramid_of(clutter(random)), 24)) for _ in range(50)) < 15


def test_an_aligner_corrects_a_rough_pose(scenes):
    random = np.random.default_rng(2)
    starts = [
        Start(picture, pose_of(truth @ similarity(1, 0, *random.normal(0, 0.05, 2))), truth)
        for picture, truth in scenes
    ]
    stage = PatchLayout(Histograms(saturation=0.6), 20, 24, 24, 4), 0.0
    aligner = Finder(section({"aligner": fit_aligner([stage], starts[50:], random, print), "aspect": 4096}))
    poses = [aligner.refine(pyramid_of(start.picture), start.pose) for start in starts[:50]]
    errors = [misplaced(matrix_of(pose), start.truth)[0] for pose, start in zip(poses, starts, strict=False)]
    assert np.median(errors) < 0.015

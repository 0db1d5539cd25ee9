import numpy as np
import pytest

from rankeye.track.lucas_kanade import template_at
from rankeye_models.vision.arrays import matrix_of, pose_of, pyramid_of, similarity
from rankeye_tools.drawn import CAST, STRANGER, Face, Pose, room, scene

HERE = pose_of(similarity(64, 0, 160, 108))


def frame(looks, x=160, y=100):
    return scene(room(seed=3), [(Face(looks), Pose(x, y, 30))], 0)


@pytest.fixture(scope="module")
def likeness():
    return template_at(pyramid_of(frame(CAST["beard"])), HERE)


@pytest.mark.parametrize("exposure", [1, 0.8])
@pytest.mark.parametrize(("right", "down"), [(0, 0), (1, 0), (-4, 2), (3, -5)])
def test_it_finds_how_far_the_face_has_moved(likeness, right, down, exposure):
    picture = (np.roll(frame(CAST["beard"]), (down, right), (0, 1)) * exposure).astype(np.uint8)
    found = likeness.find(pyramid_of(picture), HERE)
    assert matrix_of(found.pose)[:2, 2] == pytest.approx([160 + right, 108 + down], abs=0.5)


def test_another_face_or_none_is_not_taken_for_it(likeness):
    for picture in (
        frame(STRANGER),
        frame(CAST["fringe"]),
        frame(CAST["beard"], 60),
        np.zeros((1, 1), np.uint8),
    ):
        assert likeness.find(pyramid_of(picture), HERE) is None


def test_a_blank_is_never_found():
    blank = pyramid_of(np.full((240, 320), 90, np.uint8))
    assert template_at(blank, HERE).find(blank, HERE) is None

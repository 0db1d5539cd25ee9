"""However little of a frame is read, the pixels are those that the whole frame gives."""

import numpy as np
import pytest

from rankeye.image.plane import checked, plane_of
from rankeye.image.pose import crop
from rankeye.image.pyramid import Pyramid
from rankeye_models.vision.arrays import pose_of, similarity

LAYOUTS = {
    "plain": lambda frame: frame[:400, :600].copy(),
    "odd": lambda frame: frame[:401, :603].copy(),
    "padded rows": lambda frame: frame[:400, :600],
    "mirrored": lambda frame: frame[::-1, ::-1],
}


def frame_of(layout):
    return LAYOUTS[layout](np.random.default_rng(0).integers(256, size=(410, 620), dtype=np.uint8))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_crops_from_parts_are_those_from_whole_octaves(layout):
    frame, random = frame_of(layout), np.random.default_rng(1)
    whole = Pyramid(plane_of(frame))
    whole.octave(5)
    from_parts = 0
    for _ in range(300):
        lazy = Pyramid(checked(frame))
        size, angle, x, y = random.uniform([8, -4, -60, -60], [150, 4, 680, 470])
        for shift in 0, 1, 20:  # the second is often served by the first one's part
            pose = pose_of(similarity(size, angle, x + shift, y - shift))
            assert crop(lazy, pose, 16, 16, 20).buffer() == crop(whole, pose, 16, 16, 20).buffer()
        from_parts += lazy.last is not None
    assert from_parts > 200


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_buffer_is_halved_in_place_as_its_copy_is(layout):
    frame = frame_of(layout)
    for halvings in 2, 1, 0:
        expected = Pyramid(plane_of(frame)).octave(halvings).buffer()
        assert Pyramid(checked(frame)).octave(halvings).buffer() == expected

"""Integer helpers, frames, halvings, poses and crops, against floating point."""

import ctypes
import math

import numpy as np
import pytest
from scipy.ndimage import convolve, map_coordinates

from rankeye.image.detail import fine_detail
from rankeye.image.plane import MAX_SIDE, plane_of
from rankeye.image.pose import ONE, crop
from rankeye.integers import log2_q8, square_root
from rankeye_models.vision.arrays import matrix_of, picture_of, pose_of, pyramid_of, similarity


def noise(height, width):
    return np.random.default_rng([height, width]).integers(256, size=(height, width), dtype=np.uint8)


def halved(picture):
    height, width = picture.shape[0] // 2, picture.shape[1] // 2
    return np.floor(picture[: 2 * height, : 2 * width].reshape(height, 2, width, 2).mean((1, 3)) + 0.5)


def test_square_root_is_exact():
    roots = [*range(1, 70), 46341, 1 << 16, (1 << 31) - 1]
    for value in [root * root + step for root in roots for step in (-1, 0, 1)] + [(1 << 62) - 1]:
        assert square_root(value) == math.isqrt(value)


def test_log2_is_rounded_down_to_a_256th():
    for value in [*range(1, 1100), 1 << 31, (1 << 32) - 1]:
        assert 0 <= 256 * math.log2(value) - log2_q8(value) < 1.001


@pytest.mark.parametrize(
    "frame",
    [
        noise(9, 14)[::2, 1::3],
        noise(9, 14)[::-1, ::-1],
        noise(9, 14).T,
        noise(9, 14)[:, :1],
        np.broadcast_to(np.uint8(7), (3, 5)),
        memoryview(bytes(range(12))).cast("B", (3, 4)),
        (ctypes.c_ubyte * 3 * 2)((1, 2, 3), (4, 5, 6)),
    ],
)
def test_any_layout_gives_the_same_plane(frame):
    assert np.array_equal(picture_of(plane_of(frame)), np.asarray(frame))


@pytest.mark.parametrize(
    ("frame", "error", "cause"),
    [
        (None, TypeError, "NoneType"),
        ([[1, 2], [3, 4]], TypeError, "list"),
        (b"abcd", ValueError, "height, width"),
        (np.uint8(3), ValueError, "height, width"),
        (np.zeros((4, 4, 3), np.uint8), ValueError, "grey"),
        (np.zeros((0, 4), np.uint8), ValueError, "4x0"),
        (np.broadcast_to(np.uint8(0), (4097, 4096)), ValueError, "4096x4097"),
        (np.zeros((1, MAX_SIDE + 1), np.uint8), ValueError, "side"),
        (np.zeros((4, 4), "datetime64[s]"), TypeError, "uint8"),
        *[(np.zeros((4, 4), kind), TypeError, kind) for kind in ("int8", "uint16", "float32", "bool")],
    ],
)
def test_a_wrong_frame_is_refused_with_its_cause(frame, error, cause):
    with pytest.raises(error, match=cause):
        plane_of(frame)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 2), (3, 2), (33, 67), (64, 64), (99, 130)])
def test_halving_is_the_rounded_mean(shape):
    for picture in noise(*shape), np.full(shape, 255, np.uint8):
        plane, expected = plane_of(picture).halved(), halved(picture)
        assert (plane.height, plane.width) == expected.shape
        assert list(plane.pixels) == expected.ravel().tolist()


def test_poses_compose_as_matrices():
    outer, inner = pose_of(similarity(90, 0.4, 200, 130)), pose_of(similarity(1.2, -0.2, 0.1, -0.25))
    moved = outer.moved(inner)
    assert matrix_of(moved) == pytest.approx(matrix_of(outer) @ matrix_of(inner), abs=1 / ONE)
    assert moved.size() / ONE == pytest.approx(108, abs=0.2)


@pytest.mark.parametrize(
    ("shape", "pose", "octave"),
    [
        ((120, 160), similarity(20, 0, 80, 60), 0),
        ((120, 160), similarity(29, 0.5, 80.3, 60.7), 0),
        ((120, 160), similarity(31, -2, 80.3, 60.7), 1),
        ((120, 160), similarity(90, 3, 70, 50), 2),
        ((120, 160), similarity(3, 1, 159, 0), 0),
        ((120, 160), similarity(25, 0.3, 2, 118), 0),
        ((120, 160), similarity(20, 0, -1e6, 1e6), 0),
        ((120, 160), similarity(1e5, 0.1, 80, 60), 5),
        ((2, 2), similarity(5, 0.2, 1, 1), 0),
        ((40, MAX_SIDE), similarity(20, 0.2, MAX_SIDE - 5, 20), 0),
        ((MAX_SIDE, 40), similarity(20, 0.2, 20, MAX_SIDE - 30), 0),
    ],
)
def test_crop_is_bilinear(shape, pose, octave):
    source = picture = noise(*shape)
    for _ in range(octave):
        source = halved(source)
    pose = pose_of(pose)
    v, u = np.indices((31, 26)) - np.array([15, 12.5])[:, None, None]
    x, y, _ = np.tensordot(matrix_of(pose), [u / 20, v / 20, np.ones_like(u)], 1) / 2**octave - 0.5
    expected = map_coordinates(source.astype(float), [y, x], order=1, mode="nearest")
    found = picture_of(crop(pyramid_of(picture), pose, 20, 26, 31))
    # A position is up to 1/256 short on each axis, which on noise costs a grey level each.
    assert np.abs(found - expected).max() <= 2.6
    assert np.abs(found - expected).mean() <= 1


@pytest.mark.parametrize("shape", [(5, 5), (5, 40), (40, 5), (33, 67)])
def test_detail_is_the_log_of_a_pixel_over_its_surround(shape):
    taps = np.array([1, 4, 6, 4, 1]) / 16
    for picture in noise(*shape), 100 + noise(*shape) // 8, 255 * (noise(*shape) >> 7), noise(*shape) | 255:
        logs = np.log2(picture + 8.0)
        expected = np.clip(128 + 512 * (logs - convolve(logs, np.outer(taps, taps))), 0, 255)[2:-2, 2:-2]
        # Twice the error of one logarithm and two smoothings.
        assert np.abs(picture_of(fine_detail(plane_of(picture))) - expected).max() <= 4

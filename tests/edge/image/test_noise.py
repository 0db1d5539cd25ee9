import numpy as np
import pytest
from scipy.ndimage import convolve

from rankeye.image.noise import denoised, deviation, smoothed
from rankeye.image.plane import plane_of
from rankeye_models.vision.arrays import picture_of, pyramid_of
from rankeye_tools.drawn import room


def noisy(grey, noise):
    shaded = grey * room() / room().mean()
    return (shaded + np.random.default_rng(0).normal(0, noise, shaded.shape)).round().clip(0).astype(np.uint8)


@pytest.mark.parametrize("noise", [0, 1, 3, 6, 12])
def test_the_noise_is_measured_whatever_the_scene_shows(noise):
    assert deviation(pyramid_of(noisy(60, noise))) == pytest.approx(noise, rel=0.2)


@pytest.mark.parametrize("shape", [(3, 3), (4, 41), (30, 17)])
def test_smoothing_is_the_b_spline_and_leaves_the_rim(shape):
    picture = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    expected = picture.copy()
    expected[1:-1, 1:-1] = (convolve(picture.astype(int), np.outer([1, 2, 1], [1, 2, 1])) + 8 >> 4)[
        1:-1, 1:-1
    ]
    assert np.array_equal(picture_of(smoothed(plane_of(picture))), expected)


def test_only_the_octaves_that_noise_would_drown_are_smoothed():
    quiet, dim = pyramid_of(noisy(150, 1)), pyramid_of(noisy(40, 3))
    assert denoised(quiet) is quiet
    assert [denoised(dim).octave(k) is dim.octave(k) for k in range(4)] == [False, False, True, True]

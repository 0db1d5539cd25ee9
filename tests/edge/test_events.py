import numpy as np
import pytest
from librt.vecs import vec
from mypy_extensions import i16
from scipy.ndimage import gaussian_filter

from rankeye import Events, Recognizer
from rankeye.events import ACROSS, DOWN, GREYS, QUADRANT
from rankeye.image.poisson import HIGHEST, STEEPEST, integrate
from rankeye_tools.drawn import CAST, photos


def array(values):
    return np.array(memoryview(values))


def likeness(picture, events):
    return np.corrcoef(np.log(picture.ravel() + 4.0), np.log(array(events.picture()).ravel() + 4.0))[0, 1]


def test_the_tables_match_their_formulas():
    assert array(QUADRANT).tolist() == np.rint(4096 * np.cos(np.arange(17) * np.pi / 32)).tolist()
    assert np.abs(array(GREYS) - np.maximum(259 * np.exp(-np.arange(4096) / 512) - 4, 0)).max() < 0.51
    level, direction = np.divmod(np.arange(8192), 64)
    vector = level / 2 * np.array([np.cos(direction * np.pi / 32), np.sin(direction * np.pi / 32)])
    length = np.abs(vector).max(axis=0) + 3 / 8 * np.abs(vector).min(axis=0)
    contrast = vector / (4 * np.maximum(63 - length, 6))
    expected = np.clip(512 * (contrast + contrast**3 / 12), -STEEPEST, STEEPEST)
    assert np.allclose([array(ACROSS), array(DOWN)], expected, rtol=0.005, atol=0.7)


@pytest.mark.parametrize("shape", [(128, 128), (97, 131), (60, 200)])
def test_a_surface_is_recovered_from_its_differences(shape):
    surface = gaussian_filter(np.random.default_rng(0).normal(size=shape), 3)
    surface *= 200 / surface.std()
    y, x = (vec[i16](np.rint(2 * slope).astype(np.int16).ravel()) for slope in np.gradient(surface))
    error = array(integrate(x, y, shape[1], shape[0])).reshape(shape) - surface
    assert error.std() < 40 and (error - gaussian_filter(error, 3)).std() < 5


@pytest.mark.parametrize("sign", [1, -1])
def test_the_steepest_field_saturates_and_does_not_wrap(sign):
    x, y = (vec[i16](np.full(64 * 64, value, np.int16)) for value in (sign * STEEPEST, 0))
    surface = sign * array(integrate(x, y, 64, 64)).reshape(64, 64)
    assert surface[:, :8].max() < 0 < surface[:, -8:].min() and np.abs(surface).max() == HIGHEST


def test_events_give_the_picture_back_at_any_exposure_and_without_the_weakest():
    (photo,) = photos(CAST["beard"], 1)
    events = Events.from_picture(photo)
    listed = list(events)
    assert [level for *_, level in listed] == sorted((level for *_, level in listed), reverse=True)
    assert Events(320, 240, listed).picture() == events.picture()
    assert likeness(photo, events) > 0.97
    assert likeness(photo, Events.from_picture(photo // 3)) > 0.95
    assert likeness(photo, Events(320, 240, listed[: len(listed) // 2])) > 0.95
    assert 0.003 < (array(events.picture()) >= 251).mean() < 0.05


def test_identify_and_streams_take_events(cast_bundle):
    model = Recognizer.load(cast_bundle)
    for name, looks in CAST.items():
        events = Events.from_picture(photos(looks, 1, seed=1)[0])
        assert [found.name for found in model.identify(events)] == [name]
        assert [found.nearest for found in model.stream().push(events)] == [name]
        assert model.identify(events)[0].score == model.identify(events.picture())[0].score
    assert model.identify(Events(128, 128)) == []


def test_any_field_of_any_small_size_gives_a_picture():
    random = np.random.default_rng(0)
    for width in range(1, 15):
        for height in range(1, 15):
            field = random.integers(1 << 16, size=width * height, dtype=np.uint16)
            assert Events.from_field(width, height, field).picture().shape == (height, width)
            flat = Events.from_picture(np.full((height, width), 99, np.uint8))
            assert list(flat) == [] and len(set(flat.picture().tobytes())) == 1


@pytest.mark.parametrize("event", [(4, 0, 0, 1), (0, -1, 0, 1), (0, 0, 64, 1), (0, 0, 0, 0), (0, 0, 0, 128)])
def test_an_impossible_event_is_refused(event):
    with pytest.raises(ValueError, match="an event must be within 4x3"):
        Events(4, 3, [event])


def test_impossible_sizes_are_refused():
    for size in (0, 4), (-2, -2), (10**6, 10**6):
        with pytest.raises(ValueError, match="a frame must have"):
            Events(*size)
    with pytest.raises(ValueError, match="cannot have 5 entries"):
        Events.from_field(2, 2, np.zeros(5, np.uint16))

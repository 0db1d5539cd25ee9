"""Parts under a fixed camera as the light changes, hands come and go, and the perspective shifts."""

import numpy as np
import pytest
from scipy import ndimage

from rankeye import Recognizer, bundle
from rankeye.image.plane import plane_of
from rankeye.locate.blobs import spread
from rankeye_models import enrol_objects
from rankeye_models.objects.backdrops import clutter
from rankeye_tools.drawn.parts import Laid, bench, lay

EMPTY = bench(grain=4) + np.uint8(60)
Y, X = np.indices(EMPTY.shape)
BOLT = Laid("bolt", 160, 150)


def trained(empty, parts=("bolt", "A12")):
    views = {part: [lay(empty, [Laid(part, 120, 120, angle=angle)]) for angle in (0, 50)] for part in parts}
    return Recognizer(bundle.decode(enrol_objects(views, empty=empty), "test"))


@pytest.fixture(scope="module")
def model():
    return trained(EMPTY)


def grey(levels):
    return np.clip(levels, 0, 255).astype(np.uint8)


def verdicts(model, frames):
    """Each track's name, at ten frames a second."""
    stream = model.stream()
    seen = {s.track: s.name for number, frame in enumerate(frames) for s in stream.push(frame, number / 10)}
    return list(seen.values())


def reached(frame, depth, x=160):
    """The frame with an arm that comes in from the top."""
    return np.where((np.abs(X - x) < 30) & (depth > Y), np.uint8(20), frame)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (7, 40)])
def test_spread_is_a_filter_of_three_by_three(shape):
    picture = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    for bright, reference in (True, ndimage.maximum_filter), (False, ndimage.minimum_filter):
        assert np.array_equal(spread(plane_of(picture), bright).buffer(), reference(picture, 3))


LIGHTS = {
    "dim": 0.4,
    "from one side": 0.6 + X / 450,
    "a soft shadow": 0.82 + 0.18 * np.tanh((np.hypot(X - 60, Y - 90) - 80) / 20),
}


@pytest.mark.parametrize("light", LIGHTS)
def test_a_change_of_light_is_no_part_and_spoils_none(model, light):
    assert model.identify(grey(EMPTY * LIGHTS[light])) == []
    assert [s.name for s in model.identify(grey(lay(EMPTY, [BOLT]) * LIGHTS[light]))] == ["bolt"]


@pytest.mark.parametrize(("part", "least"), [("key", 11), ("nut", 11), ("gear", 10)])
def test_one_upright_view_serves_for_other_angles(part, least):
    data = enrol_objects({part: [lay(EMPTY, [Laid(part, 120, 120)])]}, empty=EMPTY)
    model = Recognizer(bundle.decode(data, "test"))
    frames = [lay(EMPTY, [Laid(part, 140, 120, angle=angle)], 0.8, 2, angle) for angle in range(0, 360, 35)]
    assert sum(model.identify(frame)[0].name == part for frame in frames) >= least


def test_a_resting_part_is_never_absorbed_as_the_light_drifts(model):
    stream, frame = model.stream(), lay(EMPTY, [BOLT])
    seen = [stream.push(grey(frame * (1 - k / 300) * (1 - k * X / 200_000)), 60.0 * k) for k in range(150)]
    assert {(s.track, s.name) for (s,) in seen} == {(1, "bolt")}


def test_a_clear_part_with_a_broken_rim_is_one_part(model):
    rim = (np.abs(np.hypot(X - 160, Y - 120) - 60) < 2) & (np.abs(Y - 120) > 3)
    (found,) = model.identify(grey(EMPTY - 50.0 * rim))
    assert np.allclose(found.box, (98, 58, 124, 124), atol=4)


def test_a_plain_part_that_the_frame_cuts_is_found(model):
    for inside, box in (
        ((X < 80) & (Y < 60), (0, 0, 80, 60)),
        ((X > 100) & (X < 200) & (Y > 150), (100, 150, 100, 90)),
    ):
        (found,) = model.identify(grey(EMPTY + 70.0 * inside))
        assert np.allclose(found.box, box, atol=3)


def test_a_faint_hard_shadow_is_not_part_of_the_part():
    dark = np.full(EMPTY.shape, 20, np.uint8)
    shaded = grey(dark - 6.0 * (np.hypot(X - 160, Y - 150) < 60))
    assert [sighting.name for sighting in trained(dark).identify(lay(shaded, [BOLT]))] == ["bolt"]


def test_a_part_is_whole_on_a_busy_scene():
    busy = ndimage.zoom(clutter(np.random.default_rng(2), 160)[:120] // 3, 2, order=1)
    found = trained(busy, ["bracket"]).identify(lay(busy, [Laid("bracket", 200, 110, angle=100)], 0.8, 2))
    assert [sighting.name for sighting in found] == ["bracket"]


def test_a_hand_is_no_part_and_what_it_covers_is_counted_once(model):
    frame = lay(EMPTY, [BOLT])
    depths = [0, 0, 40, 80, 120, *[160] * 10, 120, 80, 40, 0, 0]
    assert verdicts(model, [reached(frame, depth) for depth in depths]) == ["bolt"]


@pytest.mark.parametrize(("other", "name"), [("XYZ", None), ("bolt", "bolt")])
def test_a_part_that_a_hand_exchanges_gets_its_own_verdict(model, other, name):
    first, second = (lay(EMPTY, [Laid(part, 160, 150)]) for part in ("A12", other))
    frames = [first] * 2 + [reached(first, 160), reached(second, 160)] + [second] * 6
    assert verdicts(model, frames) == ["A12", name]


def test_two_parts_that_a_shadow_joins_are_not_counted_again():
    apart = lay(EMPTY, [Laid("bolt", 90, 150), Laid("bolt", 230, 150)])
    joined = np.where((np.abs(X - 160) < 40) & (np.abs(Y - 150) < 6), np.uint8(20), apart)
    views = {"bolt": [lay(EMPTY, [BOLT]), joined]}  # as a careless capture leaves it
    model = Recognizer(bundle.decode(enrol_objects(views, empty=EMPTY), "test"))
    assert verdicts(model, [apart] * 2 + [joined] * 8 + [apart] * 2) == ["bolt"] * 2
    assert len(verdicts(model, [apart] * 2 + [joined] * 70)) == 3  # a heap that stays is reported once


def test_a_track_does_not_pass_to_a_hand_at_the_edge(model):
    stream = model.stream()
    assert stream.push(lay(EMPTY, [Laid("bolt", 160, 130)]))
    assert [stream.push(reached(EMPTY, 100, 230)) for _ in range(4)] == [[]] * 4


def test_a_label_that_is_exchanged_between_two_frames_gets_its_own_verdict():
    frames = [
        lay(EMPTY, [Laid(label, 160, 150)], noise=2, seed=k) for label in ("A12", "A13") for k in range(5)
    ]
    assert verdicts(trained(EMPTY, ["A12", "A13"]), frames) == ["A12", "A13"]


@pytest.mark.parametrize("scene", ["another", "moved", "for a plain one"])
def test_a_view_of_another_scene_is_not_enrolled(scene):
    busy, other = (clutter(np.random.default_rng(seed), 240) // 2 for seed in (2, 4))
    empty = bench(240, 240) if scene == "for a plain one" else busy
    view, notes = lay(np.roll(busy, 12, (0, 1)) if scene == "moved" else other, [BOLT]), []
    with pytest.raises(ValueError, match="no frame has a usable view"):
        enrol_objects({"bolt": [view]}, lambda *note: notes.append(note), empty=empty)
    assert "its scene is not that of --empty" in notes[0][1]


def test_a_part_keeps_its_verdict_as_it_recedes(model):
    frames = [lay(EMPTY, [Laid("bolt", 160, 180 - 4 * k, 80 - k)]) for k in range(36)]
    assert model.identify(frames[-1])[0].name is None
    assert verdicts(model, frames) == ["bolt"]


@pytest.mark.parametrize(("frames", "speed", "expected"), [(5, 0, []), (30, 0, [None]), (12, 12, [None])])
def test_a_speck_beside_a_part_is_a_stranger_once_it_stays_or_travels(model, frames, speed, expected):
    shown = [lay(EMPTY, [Laid("A12", 160, 150), Laid("nut", 40 + speed * k, 40, 18)]) for k in range(frames)]
    assert verdicts(model, [*shown, lay(EMPTY, [Laid("A12", 160, 150)])]) == ["A12", *expected]

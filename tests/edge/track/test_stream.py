from itertools import count

import numpy as np
import pytest
from librt.vecs import vec
from mypy_extensions import i16, i64

from rankeye import Recognizer, bundle
from rankeye.describe.thresholds import Thresholds
from rankeye.image.pose import ONE
from rankeye.sighting import SCORE_UNIT
from rankeye.stopwatch import STOPWATCH
from rankeye.track.evidence import Evidence, Pooling
from rankeye_tools.drawn import CAST, STRANGER, Face, Pose, room, scene

ROOM = room(seed=3)
BEARD, FRINGE, OTHER = Face(CAST["beard"]), Face(CAST["fringe"]), Face(STRANGER)
POOLING = Pooling(Thresholds(bundle.Section({}, "defaults")))


class Camera:
    """A stream whose frames each have other noise. `rate` is in frames a second."""

    def __init__(self, model, rate=None, **settings):
        self.stream, self.numbers, self.rate = model.stream(**settings), count(), rate

    def push(self, frame, number=0):
        return self.stream.push(frame, self.rate and number / self.rate)


@pytest.fixture
def stream(cast_bundle):
    return Camera(Recognizer.load(cast_bundle))


def show(stream, *people, background=ROOM):
    """Each person is a face and its x. The sightings come back from left to right."""
    number = next(stream.numbers)
    frame = scene(background, [(face, Pose(x, 100, 30)) for face, x in people], number)
    return sorted(stream.push(frame, number), key=lambda sighting: sighting.box)


def test_ids_stay_with_people_who_move(stream):
    seen = [show(stream, (BEARD, 60 + 2 * n), (OTHER, 260 - 3 * n)) for n in range(14)]
    assert {tuple(s.name for s in both) for both in seen} == {("beard", None)}
    (ids,) = {tuple(s.track for s in both) for both in seen}
    assert len(set(ids)) == 2


def test_a_jump_keeps_the_id(stream):
    assert len({show(stream, (BEARD, x))[0].track for x in (100, 135, 160, 260)}) == 1


@pytest.mark.parametrize("wait", range(1, 6))
def test_a_newcomer_is_found_within_five_frames(stream, wait):
    for _ in range(wait):
        show(stream, (BEARD, 80))
    last = [show(stream, (BEARD, 80), (FRINGE, 240)) for _ in range(5)][-1]
    assert [s.name for s in last] == ["beard", "fringe"]


def test_a_still_empty_scene_is_searched_once_and_a_newcomer_at_once(stream):
    assert show(stream) == []
    STOPWATCH.start()
    assert [show(stream) for _ in range(11)] == [[]] * 11
    assert "detect" not in STOPWATCH.stop()
    assert show(stream, (BEARD, 160))[0].name == "beard"


@pytest.mark.parametrize("background", [ROOM, ROOM[::-1] / 2])
def test_a_name_is_withdrawn_at_once_when_the_face_is_swapped(stream, background):
    before = [show(stream, (BEARD, 160))[0] for _ in range(8)][-1]
    after = [show(stream, (OTHER, 160), background=background)[0] for _ in range(3)]
    assert before.name == "beard"
    assert [s.name for s in after] == [None] * 3
    assert after[-1].track != before.track


def test_a_name_does_not_pass_to_a_face_that_slides_in_front(stream):
    for x in [*range(250, 160, -6), 160, 160]:
        last = show(stream, (BEARD, 160), (OTHER, x))
    assert [s.name for s in last] == [None]


def test_a_look_alike_does_not_live_on_the_earlier_frames_score(cast_bundle):
    """With these thresholds every face resembles the track, as a look-alike's would."""
    top = bundle.read(cast_bundle)
    top.fields["thresholds"] = top.fields.get("thresholds", {}) | {"same_track": -1.0, "lost_score": -2.0}
    camera = Camera(Recognizer(top))
    before = [show(camera, (BEARD, 160))[0] for _ in range(20)][-1]
    after = [show(camera, (OTHER, 160))[0] for _ in range(6)]
    assert {s.track for s in after} == {before.track}
    assert [s.name for s in [before, after[0], *after[2:]]] == ["beard"] * 2 + [None] * 4


def test_a_lost_track_gives_nothing_and_its_id_returns_only_to_the_same_person(stream):
    first = show(stream, (BEARD, 160))[0]
    assert show(stream) == []
    assert show(stream, (OTHER, 160))[0].track != first.track
    assert show(stream) == []
    assert show(stream, (BEARD, 160))[0].track == first.track


@pytest.mark.parametrize(("rate", "same"), [(None, False), (10, False), (30, True)])
def test_an_id_is_kept_for_two_seconds_or_thirty_frames(cast_bundle, rate, same):
    camera = Camera(Recognizer.load(cast_bundle), rate, first_track=7)
    assert show(camera, (BEARD, 160))[0].track == 7
    assert not any(show(camera) for _ in range(40))
    assert show(camera, (BEARD, 160))[0].track == (7 if same else 8)
    assert camera.stream.next_track == (8 if same else 9)


def test_a_slow_camera_looks_for_newcomers_on_every_frame(cast_bundle):
    camera = Camera(Recognizer.load(cast_bundle), rate=2)
    show(camera, (BEARD, 80))
    assert len(show(camera, (BEARD, 80), (FRINGE, 240))) == 2


@pytest.mark.parametrize(
    ("face", "x", "continues"), [(BEARD, 160, 1), (BEARD, 60, None), (FRINGE, 160, None)]
)
def test_a_new_track_may_continue_a_named_one_that_was_just_lost_there(cast_bundle, face, x, continues):
    top = bundle.read(cast_bundle)
    top.fields["thresholds"] = {"same_track": 1.5}  # so that no face is known again by its look
    camera = Camera(Recognizer(top))
    assert [(s.name, s.continues) for s in show(camera, (BEARD, 160))] == [("beard", None)]
    assert show(camera) == []
    assert [(s.track, s.continues) for s in show(camera, (face, x))] == [(2, continues)]


def test_a_newcomer_is_found_after_the_frame_grows_around_a_face(stream):
    for number in range(12):
        stream.push(scene(ROOM, [(BEARD, Pose(60, 100, 30))], number)[:, :160])
    seen = [show(stream, (BEARD, 60), (FRINGE, 240)) for _ in range(12)]
    assert [one.name for one in seen[-1]] == ["beard", "fringe"]


def test_frames_may_change_size(stream):
    show(stream, (BEARD, 160))
    assert stream.push(np.zeros((1, 1), np.uint8)) == []
    assert show(stream, (BEARD, 160))[0].name == "beard"


def test_a_settled_face_is_dropped_as_it_leaves_the_frame(stream):
    seen = [show(stream, (BEARD, x)) for x in [40] * 9 + [*range(40, -8, -3)]]
    assert [s.name for s in seen[12]] == ["beard"]
    assert seen[-3:] == [[]] * 3


def test_without_an_aligner_the_box_keeps_up_with_a_face_that_nears(cast_bundle):
    top = bundle.read(cast_bundle)
    del top.fields["aligner"]
    model = Recognizer(top)
    stream = model.stream()
    for size in [28] * 8 + [28 + step / 2 for step in range(12)]:
        frame = scene(ROOM, [(BEARD, Pose(160, 100, size))], 0)
        (followed,), (found,) = stream.push(frame), model.identify(frame)
        assert followed.box == pytest.approx(found.box, abs=4)


def test_without_a_detector_the_whole_frame_is_always_judged(cast_bundle):
    top = bundle.read(cast_bundle)
    del top.fields["detector"]
    model, picture = Recognizer(top), scene(ROOM, [(BEARD, Pose(160, 100, 30))], 0)
    stream = model.stream()
    for left in [128] * 9 + [*range(128, 134)]:
        frame = picture[68:148, left : left + 64]
        (sighting,), (alone,) = stream.push(frame), model.identify(frame)
        assert (sighting.box, sighting.nearest) == ((0, 0, 64, 80), alone.nearest)


def test_no_aligner_can_make_a_pose_grow_until_it_overflows(cast_bundle):
    top = bundle.read(cast_bundle)
    stage = top.fields["aligner"]["stages"][-1]
    stage["weights"] = bytes(len(stage["weights"]))
    top.fields["aligner"]["sure"] = 0
    stage["biases"] = np.array([0, 0, ONE // 4, 0, 0, ONE // 4, 0], "<i4").tobytes()
    stage["multipliers"] = np.full(7, 1 << 24, "<i4").tobytes()
    top.fields["aligner"]["stages"] = [stage]
    stream, frame = Recognizer(top).stream(), scene(ROOM, [(BEARD, Pose(160, 100, 30))], 0)
    widths = [stream.push(frame)[0].box[2] for _ in range(120)]
    assert max(widths) == 320 and min(widths[20:]) < 100  # it fills the frame, and is found afresh


def test_lingering_wins_a_stranger_no_name():
    """Scores that drift about a level at which one frame in sixty passes on its own."""
    random, look, named = np.random.default_rng(0), vec[i16]([1] * 4), 0
    for _ in range(20):
        evidence, drift, scores = Evidence(POOLING, 0), 0.0, []
        for step in random.normal(size=(3000, 2)):
            drift = 0.98 * drift + 0.02 * step[0]
            score = vec[i64]([round((-0.3 + drift + 0.1 * step[1]) * SCORE_UNIT)])
            scores.append((score[0], evidence.add(look, score)[0]))
            evidence.record(-1, score)
        alone, pooled = np.max(scores, axis=0)
        assert alone > 0
        named += pooled >= 0
    assert named <= 1


@pytest.mark.parametrize("rate", [5, 10, 30])
def test_a_stranger_is_confirmed_within_half_a_second_but_never_by_one_frame(cast_bundle, rate):
    camera = Camera(Recognizer.load(cast_bundle), rate)
    confirmed = [show(camera, (OTHER, 160))[0].confirmed for _ in range(rate // 2 + 1)]
    assert confirmed[:2] == [False, False] and confirmed[-1]


def test_a_small_face_is_found_where_something_moved(stream):
    assert show(stream) == []
    frame = scene(ROOM, [(OTHER, Pose(250, 60, 14))])
    assert [s.flaw for s in [stream.push(frame) for _ in range(26)][-1]] == ["small"]


def test_noise_alone_is_not_taken_for_movement(stream):
    frames = (ROOM * 60 + np.random.default_rng(0).normal(0, 4, (12, *ROOM.shape))).clip(0).astype(np.uint8)
    stream.push(frames[0])
    STOPWATCH.start()
    assert not any(map(stream.push, frames))
    assert "detect" not in STOPWATCH.stop()


def test_a_portrait_on_the_wall_stops_counting_but_someone_who_stands_still_does_not(cast_bundle):
    camera = Camera(Recognizer.load(cast_bundle), rate=1)
    seen = [show(camera, (FRINGE, 70), (BEARD, 250 - 10 * min(n, 3))) for n in range(30)]
    assert [s.name for s in seen[15]] == ["fringe", "beard"]
    assert {tuple(s.name for s in both) for both in seen[21:]} == {("beard",)}
    assert [s.name for s in show(camera, (FRINGE, 90))] == ["fringe"]


def test_a_portrait_that_flickers_stops_counting_too(cast_bundle):
    camera = Camera(Recognizer.load(cast_bundle), rate=1)
    seen = [show(camera, (FRINGE, 70)) if n % 7 < 6 else show(camera) for n in range(30)]
    assert seen[15] and not any(seen[22:])


@pytest.mark.parametrize(("away", "forgotten"), [(20, False), (70, True)])
def test_a_picture_is_forgotten_once_it_is_gone(cast_bundle, away, forgotten):
    camera = Camera(Recognizer.load(cast_bundle), rate=1)
    assert [show(camera, (FRINGE, 70)) for _ in range(23)][-1] == []
    assert not any(show(camera) for _ in range(away))
    assert bool(show(camera, (FRINGE, 70))) == forgotten


def test_a_stall_neither_makes_a_visitor_a_picture_nor_confirms_one_frame(cast_bundle):
    camera = Camera(Recognizer.load(cast_bundle), rate=10)
    assert all(show(camera, (BEARD, 80)) for _ in range(15))
    camera.numbers = count(40)
    assert [s.confirmed for s in show(camera, (BEARD, 80), (OTHER, 240))] in ([True], [True, False])
    assert all(show(camera, (BEARD, 80))[0].name == "beard" for _ in range(5))


@pytest.mark.parametrize("gap", [0, 2])
def test_a_poor_view_of_a_stranger_does_not_take_a_named_faces_id(stream, gap):
    def dark(*faces):
        return stream.push(scene(ROOM, [(face, Pose(160, 100, 30)) for face in faces], 0) // 12)

    before = [dark(BEARD) for _ in range(8)][-1][0]
    assert not any(dark() for _ in range(gap))
    after = [dark(OTHER) for _ in range(8)][-1][0]
    assert (before.name, after.name, after.flaw) == ("beard", None, "dark")
    assert after.track != before.track == after.continues


@pytest.mark.parametrize("face", [BEARD, OTHER])
@pytest.mark.parametrize("size", [(320, 240), (640, 480)])
def test_a_face_that_shows_nothing_new_is_seldom_described(stream, face, size):
    frame, described = scene(room(*size), [(face, Pose(160, 100, 30))]), []
    for number in range(60):
        STOPWATCH.start()
        assert len(stream.push(np.roll(frame, number, axis=1))) == 1
        described += [number] * ("describe" in STOPWATCH.stop())
    assert 3 <= len(described) <= 8 and described[-1] >= 50


def test_no_frame_is_held_once_it_is_pushed(cast_bundle):
    stream = Recognizer.load(cast_bundle).stream()
    for _ in range(12):
        pixels = bytearray(scene(ROOM, [(BEARD, Pose(160, 100, 30))], 0).tobytes())
        assert stream.push(memoryview(pixels).cast("B", ROOM.shape))
        pixels.clear()  # which Python refuses while anything holds a view of them

import numpy as np
import pytest
from librt.vecs import vec
from mypy_extensions import i16, i64

from rankeye import Recognizer, bundle
from rankeye.image.pose import ONE
from rankeye.sighting import SCORE_UNIT
from rankeye.track.evidence import Evidence
from rankeye_tools.drawn import CAST, STRANGER, Face, Pose, room, scene

ROOM = room(seed=3)
BEARD, FRINGE, OTHER = Face(CAST["beard"]), Face(CAST["fringe"]), Face(STRANGER)


@pytest.fixture
def stream(cast_bundle):
    return Recognizer.load(cast_bundle).stream()


def show(stream, *people, background=ROOM):
    """Each person is a face and its x. The sightings come back from left to right."""
    frame = scene(background, [(face, Pose(x, 100, 30)) for face, x in people], stream.frame)
    return sorted(stream.push(frame), key=lambda sighting: sighting.box)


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
    assert [show(stream) for _ in range(12)] == [[]] * 12
    assert stream.searched == 1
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


def test_a_look_alike_does_not_live_on_the_earlier_frames_score():
    """The vectors are the same, and the scores only a little below the margin."""
    evidence, look, names = Evidence(0), vec[i16]([1] * 4), []
    for score in [SCORE_UNIT] * 20 + [-SCORE_UNIT // 10] * 20:
        scores = vec[i64]([score])
        assert evidence.admits(look, scores)
        evidence.weigh(0, score)
        names.append(evidence.add(look, scores)[0] >= 0)
        evidence.note(0 if names[-1] else -1, scores)
    assert names == [True] * 22 + [False] * 18


def test_a_lost_track_gives_nothing_and_its_id_returns_only_to_the_same_person(stream):
    first = show(stream, (BEARD, 160))[0]
    assert show(stream) == []
    assert show(stream, (OTHER, 160))[0].track != first.track
    assert show(stream) == []
    assert show(stream, (BEARD, 160))[0].track == first.track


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
        assert [s.box for s in stream.push(frame)] == [s.box for s in model.identify(frame)]


def test_without_a_detector_the_whole_frame_is_always_judged(cast_bundle):
    top = bundle.read(cast_bundle)
    del top.fields["detector"]
    stream, picture = Recognizer(top).stream(), scene(ROOM, [(BEARD, Pose(160, 100, 30))], 0)
    for left in [128] * 9 + [*range(128, 134)]:
        stream.push(picture[68:148, left : left + 64])
        assert [(track.pose.x, track.pose.ux) for track in stream.tracks] == [(32 * ONE, 64 * ONE)]


def test_no_aligner_can_make_a_pose_grow_until_it_overflows(cast_bundle):
    top = bundle.read(cast_bundle)
    stage = top.fields["aligner"]["stages"][-1]
    stage["weights"] = bytes(len(stage["weights"]))
    stage["biases"] = np.array([0, 0, ONE // 4, 0, 0, ONE // 4, 0], "<i4").tobytes()
    stage["multipliers"] = np.full(7, 1 << 24, "<i4").tobytes()
    top.fields["aligner"]["stages"] = [stage]
    stream, frame = Recognizer(top).stream(), scene(ROOM, [(BEARD, Pose(160, 100, 30))], 0)
    for _ in range(40):
        stream.push(frame)
        assert 0 < stream.tracks[0].pose.size() < 4 * 320 * ONE


def test_lingering_wins_a_stranger_no_name():
    """Scores that drift about a level at which one frame in sixty passes on its own."""
    random, look, named = np.random.default_rng(0), vec[i16]([1] * 4), 0
    for _ in range(20):
        evidence, drift, scores = Evidence(0), 0.0, []
        for step in random.normal(size=(3000, 2)):
            drift = 0.98 * drift + 0.02 * step[0]
            score = vec[i64]([round((-0.3 + drift + 0.1 * step[1]) * SCORE_UNIT)])
            scores.append((score[0], evidence.add(look, score)[0]))
            evidence.note(-1, score)
        alone, pooled = np.max(scores, axis=0)
        assert alone > 0
        named += pooled >= 0
    assert named <= 1

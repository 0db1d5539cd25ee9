import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rankeye import Recognizer, Sighting
from rankeye_sensor import Frame, grey_pixels
from rankeye_tools.service.visits import Visits

FRAME = Frame(grey_pixels(bytes(4), 2, 2), "camera", (2, 2))


def play(frames, rate=10, score=-0.3, flaw=None):
    """Each frame maps tracks to a name or None. Each event is its frame, kind, track and name."""
    visits, told = Visits(), []
    for number, frame in enumerate(frames):
        sightings = [
            Sighting((9 * track, 0, 2, 2), name or "?", 1 if name else score, track, flaw=flaw)
            for track, name in frame.items()
        ]
        told += [(number, kind, v.track, v.name) for kind, v in visits.see(FRAME, sightings, number / rate)]
    return told + [("end", kind, visit.track, visit.name) for kind, visit in visits.end()]


def test_arrival_is_told_at_once_and_a_name_as_soon_as_it_is_known():
    assert play([{}] + [{1: None}] * 3 + [{1: "Ann"}] * 7 + [{}] * 30) == [
        (1, "arrived", 1, None),
        (4, "verdict", 1, "Ann"),
        (30, "left", 1, "Ann"),
    ]


@pytest.mark.parametrize(("rate", "frame"), [(30, 60), (10, 20), (0.5, 4)])
def test_a_stranger_is_given_both_time_and_frames(rate, frame):
    assert play([{1: None}] * 99, rate)[1] == (frame, "verdict", 1, None)


@pytest.mark.parametrize(("rate", "gap"), [(30, 50), (0.5, 3)])
def test_neither_a_gap_nor_a_dip_in_the_score_is_news(rate, gap):
    told = play([{1: "Ann"}] + [{}] * gap + [{1: None}] * 99 + [{1: "Ann"}] * 3, rate)
    assert [kind for _, kind, *_ in told] == ["arrived", "verdict", "left"]


@pytest.mark.parametrize(("flaw", "verdicts"), [(None, [(0, "Ann"), (30, None)]), ("turned", [(0, "Ann")])])
def test_a_name_ends_after_two_seconds_of_fair_looks_that_are_far_from_it(flaw, verdicts):
    told = play([{1: "Ann"}] * 10 + [{1: None}] * 60, score=-0.9, flaw=flaw)
    assert [(number, name) for number, kind, _, name in told if kind == "verdict"] == verdicts


def test_a_verdict_is_corrected_by_two_frames_but_not_by_one():
    told = play([{1: None}] * 30 + [{1: "Bob"}, {1: None}, {1: "Ann"}, {1: "Ann"}])
    assert told[1:] == [(20, "verdict", 1, None), (33, "verdict", 1, "Ann"), ("end", "left", 1, "Ann")]


def test_a_cut_off_view_is_replaced_once_by_a_whole_one_of_the_same_name():
    frame, visits, taken = Frame(grey_pixels(bytes(10_000), 100, 100), "camera", (100, 100)), Visits(), []
    for number, (x, width, score) in enumerate([(0, 50, 1), (5, 40, -1), (9, 40, 1), (20, 60, 1)]):
        list(visits.see(frame, [Sighting((x, 10, width, 50), "Ann", score, 1)], number / 10))
        taken.append(visits.open[1].view.box[0])
    assert taken == [0, 0, 9, 9]


def test_someone_back_elsewhere_is_not_last_said_to_have_left():
    told = play([{1: "Ann"}, {}] + [{2: "Ann"}] * 40)
    assert told[2:] == [
        (2, "arrived", 2, None),
        (2, "left", 1, "Ann"),
        (2, "verdict", 2, "Ann"),
        ("end", "left", 2, "Ann"),
    ]


@pytest.mark.parametrize(
    ("scores", "arrival"), [([-0.2] * 5 + [0.1] * 35, None), ([-0.2] * 40, 20), ([-0.9] * 40, 1)]
)
def test_a_new_track_in_the_same_place_continues_a_visit_only_by_earning_its_name(scores, arrival):
    visits, told = Visits(), []
    for number, score in enumerate([1, *scores]):
        sighting = Sighting(
            (0, 0, 2, 2), "Ann", score, 2 if number else 1, 1 if number and score > -0.5 else None
        )
        told += [(number, kind, v.track, v.name) for kind, v in visits.see(FRAME, [sighting], number / 10)]
    assert [number for number, kind, *_ in told[2:] if kind == "arrived"] == [arrival] * bool(arrival)
    assert [(visit.track, visit.name) for _, visit in visits.end()] == [(2, None) if arrival else (1, "Ann")]


@settings(derandomize=True, database=None)
@given(st.lists(st.dictionaries(st.integers(1, 3), st.sampled_from([None, "Ann", "Bob"])), max_size=30))
def test_every_visit_is_an_arrival_then_verdicts_then_a_departure(frames):
    told = play(frames, rate=1)
    for track in {track for frame in frames for track in frame}:
        assert re.fullmatch("(av+l)+", "".join(kind[0] for _, kind, of, _ in told if of == track))


def test_each_part_is_counted_once_even_if_it_is_hidden_for_long():
    frames = [{1: "bolt"}, {1: "bolt", 2: None}, {3: "bolt"}, *[{}] * 30, {1: "bolt"}, {4: "bolt"}]
    visits, counts = Visits(parts=True), []
    for number, frame in enumerate(frames):
        sightings = [
            Sighting((0, 0, 2, 2), "bolt", 1 if name else -1, track) for track, name in frame.items()
        ]
        counts += [v.count for kind, v in visits.see(FRAME, sightings, number / 10) if kind == "verdict"]
    assert counts == [1, 1, 2, 2, 3]
    assert visits.counts == {"bolt": 3, None: 1}


def test_only_a_confirmed_face_arrives_and_only_a_fair_look_makes_a_stranger():
    visits, told = Visits(), []
    for number in range(80):
        flaw = "turned" if number < 50 else None
        sighting = Sighting((0, 0, 2, 2), "Ann", -1, 1, flaw=flaw, confirmed=number >= 3)
        told += [(number, kind) for kind, _ in visits.see(FRAME, [sighting], number / 10)]
    assert told == [(3, "arrived"), (70, "verdict")]


def test_a_name_that_another_face_has_taken_is_withdrawn():
    told = play([{1: "Ann"}] * 3 + [{2: "Ann", 1: None}] * 3)
    verdicts = [(number, track, name) for number, kind, track, name in told if kind == "verdict"]
    assert verdicts == [(0, 1, "Ann"), (3, 2, "Ann"), (4, 1, None)]


@pytest.mark.parametrize(("lost_score", "verdicts"), [(-0.5, ["Ann"]), (-0.2, ["Ann", None])])
def test_the_bundle_says_which_score_is_plainly_a_strangers(cast_bundle, lost_score, verdicts):
    model = Recognizer.load(cast_bundle)
    model.extractor.thresholds.values["lost_score"] = lost_score
    visits, told = Visits().suit(model), []
    for number, score in enumerate([1] + [-0.3] * 30):
        events = visits.see(FRAME, [Sighting((0, 0, 2, 2), "Ann", score, 1)], number / 10)
        told += [visit.name for kind, visit in events if kind == "verdict"]
    assert told == verdicts


@pytest.mark.parametrize(
    ("live", "sway", "arrivals"), [(True, 1, [0, 205]), (True, 4, [0, 100, 200]), (False, 1, [0, 100, 200])]
)
def test_a_portrait_calls_once_in_a_run_and_a_person_in_its_place_arrives_as_they_move(live, sway, arrivals):
    visits, told = Visits(live=live), []
    for number in range(210):  # a second a frame; the light is on for 20 of every 100
        box = (50 + number % 2 * sway + 20 * (number >= 205), 50, 60, 60)
        sightings = [Sighting(box, "Ann", 1, 1 + number // 100)] * (number % 100 < 20)
        told += [number for kind, _ in visits.see(FRAME, sightings, number) if kind == "arrived"]
    assert told == arrivals

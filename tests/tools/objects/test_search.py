import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from rankeye import Recognizer, bundle
from rankeye.extractor import Extractor
from rankeye_models import Gallery, enrol_objects
from rankeye_models.objects.backdrops import blank, clutter
from rankeye_models.objects.cutouts import cut_out
from rankeye_models.objects.models import object_model
from rankeye_models.objects.sides import sides_of
from rankeye_models.vision.arrays import similarity
from rankeye_tools.drawn.parts import Laid, bench, lay

KNOWN = ["bracket", "A12"]


def crop(part):
    return lay(np.zeros((128, 128), np.uint8), [Laid(part, 64, 64, 116)])


def room(seed):
    return clutter(np.random.default_rng(seed), 240) // 2


@pytest.fixture(scope="module", params=["positives only", "backgrounds"])
def model(request):
    backgrounds = [room(seed) for seed in range(100, 120)] if request.param == "backgrounds" else []
    data = enrol_objects({p: [crop(p)] for p in KNOWN}, backgrounds=backgrounds)
    return Recognizer(bundle.decode(data, "test"))


@pytest.mark.parametrize("part", KNOWN)
def test_an_object_is_found_at_any_size(model, part):
    for seed, size in enumerate((56, 75, 100, 150)):
        (found,) = model.identify(lay(room(seed), [Laid(part, 110, 130, size, 4)], noise=2))
        x, y, width, height = found.box
        assert found.name == part
        assert np.allclose([x + width / 2, y + height / 2, width], [110, 130, 0.95 * size], atol=size / 10)


def test_strangers_and_clutter_get_no_name(model):
    frames = [lay(room(seed), [Laid(part, 120, 120)]) for seed, part in enumerate(["nut", "key", "XYZ"])]
    frames += [room(seed) for seed in range(10)] + [np.zeros((3, 3), np.uint8)]
    assert not any(sighting.name for frame in frames for sighting in model.identify(frame))


def test_twenty_like_objects_are_all_found(model):
    laid = [Laid("A12", x, y, 75) for x in range(50, 500, 100) for y in range(50, 400, 100)]
    assert names(model, [lay(bench(500, 400), laid, noise=2)]) == ["A12"] * 20


def test_a_label_with_one_other_character_gets_no_name(model):
    for label in "A12", "A13", "A17", "B12":
        frames = [lay(room(seed), [Laid(label, 120, 120, 60 + 20 * seed, 9 * seed)]) for seed in range(4)]
        assert names(model, frames) == (["A12"] * 4 if label == "A12" else [])


def test_a_nut_is_no_washer_and_a_washers_hole_may_show_anything():
    model = Recognizer(bundle.decode(enrol_objects({"washer": [crop("washer")]}), "test"))
    for part, expected in ("washer", ["washer"] * 4), ("nut", []):
        assert names(model, [lay(room(k), [Laid(part, 120, 120, 90, 20 * k)]) for k in range(4)]) == expected


def test_the_scene_in_a_crop_is_not_taken_for_a_mark_on_the_object():
    view = lay(room(9), [Laid("gear", 120, 120, 116)])[58:182, 58:182]
    model = Recognizer(bundle.decode(enrol_objects({"gear": [view]}, max_turn=0), "test"))
    assert names(model, [lay(room(k), [Laid("gear", 120, 120, 90)]) for k in range(4)]) == ["gear"] * 4


def test_retraining_keeps_the_side_that_a_camera_showed(cli, folders, tmp_path):
    path = tmp_path / "p.rkb"
    train = "train", folders("crops", {"part": [crop("A12")]}), "--max-turn", "0", "-o", path
    assert cli(*train)[0] == 0
    with Gallery.editing(path) as gallery:
        gallery.add("part", [crop("bracket")], origin="picam")
    taught = path.read_bytes()
    assert (cli(*train)[0], path.read_bytes()) == (0, taught)


def test_one_files_view_is_listed_and_taken_out_alone(cli, folders, tmp_path):
    path, views = tmp_path / "p.rkb", {"label": [crop("A13"), crop("A12"), crop("key")]}
    assert cli("train", "--objects", folders("crops", views), "-o", path, "--max-turn", 0)[0] == 0
    assert all(f"views from label/{number}.png" in cli("inspect", path)[1] for number in range(3))
    assert cli("remove", path, "label", "--from", "0.png", "--from", "2.png")[0] == 0
    frames = [lay(bench(), [Laid(part, 120, 120)]) for part in ("A13", "A12", "key")]
    assert [names(Recognizer.load(path), [frame]) for frame in frames] == [[], ["label"], []]
    assert b"0.png" not in path.read_bytes() and len(bundle.read(path).fields["searches"]) == 1


def test_views_are_grouped_by_their_looks_and_framed_alike():
    key, patch = cut_out(crop("key")), Extractor(object_model()).describer.patches[0]
    misframed = key._replace(box=key.box @ similarity(1.08, 0, 0.07, -0.07))  # as a shadow would leave it
    sides = sorted(sides_of([key, key, misframed, cut_out(crop("gear"))], patch), key=len)
    assert [len(side) for side in sides] == [1, 3]
    assert np.abs(misframed.box - key.box).max() > 6 > 2 * np.abs(sides[1][2].box - sides[1][0].box).max()


def test_a_stream_follows_two_objects(model):
    stream = model.stream()
    frames = [lay(bench(), [Laid("bracket", 60 + x, 60), Laid("A12", 250 - x, 180)]) for x in range(0, 99, 9)]
    seen = {(sighting.track, sighting.name) for frame in frames for sighting in stream.push(frame)}
    assert sorted(name for _, name in seen) == sorted(KNOWN)


@pytest.mark.parametrize(("gap", "tracks"), [(8, 1), (12, 2)])
def test_a_resting_object_keeps_its_track_through_a_short_miss(model, gap, tracks):
    stream, shown = model.stream(), [lay(bench(), [Laid("A12", 160, 120)])] * 3
    frames = enumerate(shown + [bench()] * gap + shown)
    assert len({s.track for number, frame in frames for s in stream.push(frame, number / 10)}) == tracks


def test_add_and_remove_are_the_same_fit_as_train(cli, folders, tmp_path):
    one, both = tmp_path / "one.rkb", tmp_path / "both.rkb"
    assert cli("train", "--objects", folders("one", {"key": [crop("key")]}), "-o", one)[::2] == (0, "")
    assert (
        cli("train", "--objects", folders("both", {p: [crop(p)] for p in ("key", "A12")}), "-o", both)[0] == 0
    )
    before = one.read_bytes()
    status, _, errors = cli("add", one, "A12", tmp_path / "both" / "A12", "--backgrounds", tmp_path / "one")
    assert status == 1 and "trained without --backgrounds" in errors
    assert cli("add", one, "A12", tmp_path / "both" / "A12")[0] == 0
    assert one.read_bytes() == both.read_bytes()
    assert cli("remove", one, "A12")[0] == 0
    assert one.read_bytes() == before


def test_views_and_backgrounds_that_teach_nothing_are_refused(cli, folders, tmp_path):
    crops = folders("crops", {"key": [np.zeros((99, 99), np.uint8), crop("key")[::16]]})
    status, _, errors = cli("train", "--objects", crops, "-o", tmp_path / "p.rkb")
    assert status == 1 and "blank" in errors and "too small" in errors and "no usable view" in errors
    tiny = folders("tiny", {"": [room(0)[:20, :20]]})
    status, _, errors = cli("train", "--objects", crops, "--backgrounds", tiny, "-o", tmp_path / "p.rkb")
    assert status == 1 and "backgrounds are too small" in errors


def names(model, frames):
    return [sighting.name for frame in frames for sighting in model.identify(frame) if sighting.name]


def blanks():
    random = np.random.default_rng(7)
    return [blank(random, edges, 160) for edges in (0, 1, 2) * 15]


def test_a_search_bears_a_turn_of_45_degrees(model):
    frames = [lay(room(1), [Laid("bracket", 120, 120, 90, angle)]) for angle in (-45, -20, 30, 45)]
    assert names(model, frames) == ["bracket"] * 4


def test_a_search_bears_any_turn_when_asked(cli, folders, tmp_path):
    command = "train", folders("crops", {"key": [crop("key")]}), "-o", tmp_path / "p.rkb", "--max-turn"
    assert cli(*command, 180)[::2] == (0, "")
    model = Recognizer.load(tmp_path / "p.rkb")
    for angle in range(0, 360, 25):
        found = model.identify(lay(bench(), [Laid("key", 200, 100, 100, angle)], noise=2))[0]
        x, y, width, height = found.box
        assert found.name == "key" and np.allclose([x + width / 2, y + height / 2], [200, 100], atol=15)
    assert "from 0 to 180" in cli(*command, 200)[2]
    assert "is for a search" in cli(*command, 90, "--whole-frame")[2]


def test_a_view_with_a_plain_border_names_itself_and_no_blank_area():
    note = np.pad(room(3)[:60, :150] * 2, ((20, 20), (20, 60)), constant_values=255)
    model = Recognizer(bundle.decode(enrol_objects({"note": [note]}), "test"))
    assert names(model, [note]) == ["note"]
    assert names(model, blanks()) == []


def test_train_reports_its_trials_and_warns_of_what_it_cannot_find(cli, folders, tmp_path):
    noise = np.random.default_rng(0).integers(90, 160, (200, 200), np.uint8)
    crops = folders("crops", {"key": [crop("key")], "sand": [noise]})
    status, out, errors = cli("train", "--objects", crops, "-o", tmp_path / "p.rkb")
    assert status == 0 and re.search(r"Tried key: named in 1 of 1 own views, (1[5-9]|20) of 20 drawn", out)
    assert "Tried 40 scenes without the objects: a name in 0" in out
    (warning,) = errors.splitlines()
    assert "sand: it cannot be searched for reliably" in warning and "A fixed camera" in warning


def test_a_look_alike_is_refused_when_it_is_shown(cli, folders, tmp_path):
    crops, others = (folders(part, {part: [crop(part)]}) for part in ("M8x40", "M8x45"))
    assert cli("train", "--objects", crops, "--strangers", others, "-o", tmp_path / "p.rkb")[0] == 0
    frames = [lay(bench(), [Laid(part, 120, 120, 90, 10)]) for part in ("M8x40", "M8x45")]
    assert [names(Recognizer.load(tmp_path / "p.rkb"), [frame]) for frame in frames] == [["M8x40"], []]


def test_an_object_is_added_to_a_search_of_format_1(cli, folders, tmp_path):
    path = shutil.copy(Path(__file__).parents[2] / "bundles" / "kept" / "searched.rkb", tmp_path)
    assert cli("add", path, "key", folders("crops", {"key": [crop("key")]}) / "key")[::2] == (0, "")
    assert "in format 1," in cli("inspect", path)[1]
    model, parts = Recognizer.load(path), ["washer", "bracket", "key", "gear", "A12", "nut"]
    assert names(model, [lay(bench(), [Laid(part, 120, 120, 90)]) for part in parts]) == parts[:3]
    assert names(model, blanks()) == []

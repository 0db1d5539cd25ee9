import json

import numpy as np
import pytest
from PIL import Image

from rankeye import BundleError, Recognizer, bundle
from rankeye_models import Gallery, enrol_objects
from rankeye_tools.drawn.parts import Laid, bench, lay

KNOWN, STRANGERS = ["washer", "bolt", "bracket", "A12"], ["nut", "gear", "key", "XYZ"]
EMPTY = bench(grain=8)


def in_jig(part, count, seed=0):
    random = np.random.default_rng(seed)
    places = [Laid(part, *random.uniform(62.5, 65.5, 2), 100, random.uniform(-2, 2)) for _ in range(count)]
    return [lay(bench(128, 128), [place], random.uniform(0.8, 1.1), 2, seed) for place in places]


def tossed(part, count, seed=0, size=80):
    random = np.random.default_rng(seed)
    places = [Laid(part, *random.uniform(80, 160, 2), size, random.uniform(0, 360)) for _ in range(count)]
    return [lay(EMPTY, [place], random.uniform(0.75, 1.1), 2, seed) for place in places]


def names(model, frames):
    return [sighting.name for frame in frames for sighting in model.identify(frame)]


def loaded(data):
    return Recognizer(bundle.decode(data, "test"))


@pytest.fixture(scope="module")
def cutting():
    return enrol_objects({part: tossed(part, 3) for part in KNOWN}, empty=EMPTY)


def test_the_whole_frame_is_named_or_refused(cli, folders, tmp_path):
    path = tmp_path / "parts.rkb"
    crops = folders("crops", {part: in_jig(part, 6) for part in KNOWN})
    assert cli("train", "--objects", crops, "--whole-frame", "-o", path)[::2] == (0, "")
    probes = folders("probes", {part: in_jig(part, 5, seed=1) for part in KNOWN + STRANGERS})
    status, out, _ = cli("evaluate", path, probes, "--json", "--html", tmp_path / "report.html")
    assert (status, json.loads(out)["named"], json.loads(out)["strangers named"]) == (0, 1, 0)
    assert cli("inspect", path)[0] == 0


def test_train_warns_of_a_part_whose_held_out_views_are_missed(cli, folders, tmp_path):
    views = {"bolt": in_jig("bolt", 8), "mixed": [in_jig(part, 1)[0] for part in STRANGERS]}
    status, out, errors = cli("train", "--whole-frame", folders("crops", views), "-o", tmp_path / "p.rkb")
    assert status == 0 and "Tried bolt: named in 8 of 8 own views, 8 of 8 held-out views" in out
    assert "mixed: it is often missed" in errors and "bolt: it is" not in errors


def test_one_view_of_one_object_is_enough():
    model = loaded(enrol_objects({"washer": in_jig("washer", 1)}, whole_frame=True))
    assert names(model, in_jig("washer", 3, seed=1)) == ["washer"] * 3
    others = [bench(128, 128), np.zeros((1, 1), np.uint8), *(in_jig(part, 1)[0] for part in STRANGERS)]
    assert names(model, others) == [None] * 6


def test_add_and_remove_are_the_same_fit_as_train(cli, folders, tmp_path):
    def trained(top, pictures):
        assert cli("train", "--whole-frame", folders(top, pictures), "-o", tmp_path / f"{top}.rkb")[0] == 0
        return tmp_path / f"{top}.rkb"

    views = {part: in_jig(part, 4) for part in KNOWN[:3]}
    everything = trained("all", views).read_bytes()
    two = trained("two", {part: views[part] for part in KNOWN[:2]}).read_bytes()
    path = trained("some", {"washer": views["washer"][:2], "bolt": views["bolt"]})
    assert cli("add", path, "washer", *(tmp_path / f"all/washer/{n}.png" for n in (2, 3)))[0] == 0
    assert cli("add", path, "bracket", tmp_path / "all" / "bracket")[0] == 0
    assert path.read_bytes() == everything
    assert cli("remove", path, "bracket")[0] == 0
    assert path.read_bytes() == two


def test_the_rate_and_the_strangers_apply(cli, folders, tmp_path):
    crops, path = folders("crops", {"A12": in_jig("A12", 5)}), tmp_path / "parts.rkb"
    twin = in_jig("A12", 1, seed=3)[0] // 8 * 8

    def score(*options):
        assert cli("train", "--whole-frame", crops, "-o", path, *options)[0] == 0
        return Recognizer.load(path).identify(twin)[0].score

    assert score("--false-accepts", "0.0001%") == score() < score("--replace") > 0
    assert score("--strangers", folders("others", {"twin": [twin]})) < 0


def test_retraining_keeps_a_cameras_views_or_stops(cli, folders, tmp_path):
    path, parts = tmp_path / "parts.rkb", folders("parts", {part: tossed(part, 3) for part in KNOWN[:2]})
    scenes = folders("scenes", {"empty": [EMPTY, bench(grain=4)]}) / "empty"
    train = "train", parts, "-o", path, "--empty"
    assert cli(*train, scenes / "0.png")[0] == 0
    with Gallery.editing(path) as gallery:
        gallery.add("bolt", tossed("bolt", 2, seed=4), origin="picam")
        gallery.refuse(tossed("nut", 3), origin="picam")
    taught = path.read_bytes()
    assert "2 views from a camera, 1 look-alike" in cli(*train, scenes / "0.png")[1]
    status, out, err = cli(*train, scenes / "1.png")
    assert (status, out, path.read_bytes()) == (1, "", taught) and "another model or scene" in err


def test_retraining_refuses_no_part_that_now_has_a_name(cli, folders, tmp_path):
    path, crops = tmp_path / "parts.rkb", folders("crops", {part: in_jig(part, 4) for part in KNOWN[:2]})
    assert cli("train", "--whole-frame", crops, "-o", path)[0] == 0
    with Gallery.editing(path) as gallery:
        gallery.remove("bolt", refuse=True)
        gallery.refuse(in_jig("nut", 3), origin="picam")
    assert "bundle: 1 look-alike" in cli("train", "--whole-frame", crops, "-o", path)[1]
    assert names(Recognizer.load(path), in_jig("bolt", 2, seed=1)) == ["bolt"] * 2


def test_doubtful_folders_are_pointed_out(cli, folders, tmp_path):
    views = {"bolt": in_jig("bolt", 3), "screw": in_jig("bolt", 3, seed=1), "key": in_jig("key", 8)}
    views["nut"] = [*in_jig("nut", 3), *in_jig("key", 1, seed=5)]
    status, _, errors = cli("train", "--whole-frame", folders("crops", views), "-o", tmp_path / "parts.rkb")
    assert status == 0 and len(errors.splitlines()) == 2
    assert "bolt and screw: they look the same" in errors
    assert "3.png: may be misfiled: it looks more like key" in errors


def test_a_part_is_named_at_any_place_and_angle(cutting):
    model = loaded(cutting)
    for part in KNOWN + STRANGERS:
        assert names(model, tossed(part, 5, seed=1)) == [part if part in KNOWN else None] * 5


@pytest.mark.parametrize("light", [0.6, 1, 1.5])
def test_the_empty_scene_holds_nothing(cutting, light):
    assert loaded(cutting).identify(lay(np.roll(EMPTY, 1, axis=0), [], light, noise=3)) == []


def test_size_is_not_undone():
    sizes = {"M6": 70, "M8": 84}
    views = {name: tossed("washer", 2, size=size) for name, size in sizes.items()}
    model = loaded(enrol_objects(views, empty=EMPTY))
    frames = [tossed("washer", 1, 1, size)[0] for size in (58, 70, 84, 100)]
    assert names(model, frames) == [None, "M6", "M8", None]


def test_several_parts_each_have_their_box(cutting):
    frame = lay(EMPTY, [Laid("washer", 70, 70), Laid("bolt", 220, 160, angle=90)])
    boxes = {sighting.name: sighting.box for sighting in loaded(cutting).identify(frame)}
    assert np.allclose([boxes["washer"], boxes["bolt"]], [(32, 32, 76, 76), (201, 121, 38, 78)], atol=3)


def test_a_frame_may_have_another_size_but_not_another_shape(cutting):
    model, frame = loaded(cutting), Image.fromarray(tossed("bolt", 1, seed=2)[0])
    assert names(model, [np.asarray(frame.resize(size)) for size in ((640, 480), (400, 300))]) == ["bolt"] * 2
    with pytest.raises(ValueError, match="not the shape of the empty scene, such as 320x240"):
        model.identify(np.asarray(frame)[:180])


@pytest.mark.parametrize("speed", [12, 45, 70])
def test_a_stream_gives_one_verdict_for_each_part(cutting, speed):
    belt, stream, verdicts = ["bolt", "gear", "washer", "washer", "key"], loaded(cutting).stream(), {}
    for travel in range(0, 1100, speed):
        parts = [Laid(part, travel - 50 - 160 * k, 120, angle=50 * k) for k, part in enumerate(belt)]
        for sighting in stream.push(lay(EMPTY, parts, noise=2, seed=travel)):
            verdicts.setdefault(sighting.track, set()).add((sighting.name, sighting.score))
    given = [name for track in verdicts.values() for name, _ in track]
    assert sorted(given, key=str) == [None, None, "bolt", "washer", "washer"]


def test_a_name_does_not_pass_to_the_part_that_takes_its_place():
    stream = loaded(enrol_objects({part: in_jig(part, 6) for part in KNOWN}, whole_frame=True)).stream()
    seen = [
        (part, sighting.name, sighting.track)
        for part in ("washer", "nut", "bolt", "A12")
        for frame in in_jig(part, 8, seed=1)
        for sighting in stream.push(frame)
    ]
    expected = [("washer", "washer", 1), ("nut", None, 2), ("bolt", "bolt", 3), ("A12", "A12", 4)]
    assert list(dict.fromkeys(seen)) == expected


@pytest.mark.parametrize("mode", ["whole frame", "cut out"])
def test_each_stranger_in_a_row_has_its_own_verdict(cutting, mode):
    """No frame is empty between them, and each is shown in another light and place on every frame."""
    whole = enrol_objects({"bolt": in_jig("bolt", 3)}, whole_frame=True)
    stream, tracks = loaded(whole if mode == "whole frame" else cutting).stream(), []
    for part in STRANGERS:
        lying = [lay(EMPTY, [Laid(part, 160 + n % 3, 120)], 1 - n % 2 / 5, 2, n) for n in range(8)]
        seen = [stream.push(frame) for frame in (in_jig(part, 8) if mode == "whole frame" else lying)]
        (track,) = {sighting.track for (sighting,) in seen[2:] if sighting.name is None}
        tracks.append(track)
    assert tracks == [1, 2, 3, 4]


def test_what_passes_over_a_stranger_gives_it_no_second_verdict():
    stream = loaded(enrol_objects({"bolt": in_jig("bolt", 3)}, whole_frame=True)).stream()
    nut = in_jig("nut", 4)
    hand = [lay(nut[0], [Laid("key", 25 * n, 64, 140, 40 * n)]) for n in range(6)]
    assert [s.track for frame in nut + hand + nut for s in stream.push(frame)] == [1] * 12


@pytest.mark.parametrize("company", [[], ["bracket"], ["bracket", "gear"]])
def test_print_counts_whatever_else_is_enrolled(company):
    """Two views of these differ much in their fine features, which once faded for the whole gallery."""
    model = loaded(enrol_objects({p: in_jig(p, 2) for p in ["A12", *company]}, whole_frame=True))
    assert names(model, in_jig("XYZ", 8, seed=1)) == [None] * 8


def test_a_thin_part_is_enrolled_and_not_the_heavier_scrap_beside_it():
    frame = np.array(EMPTY)
    frame[40:200, 40:44] = frame[196:200, 40:200] = frame[20:70, 240:290] = 220
    model = loaded(enrol_objects({"wire": [frame]}, empty=EMPTY))
    assert {s.box[0] < 100: s.name for s in model.identify(frame)} == {True: "wire", False: None}


def test_training_says_which_frames_show_no_single_part(cli, folders, tmp_path):
    Image.fromarray(EMPTY).save(tmp_path / "empty.png")
    two = lay(EMPTY, [Laid("bolt", 70, 70), Laid("bolt", 220, 160)])
    crops = folders("crops", {"bolt": [*tossed("bolt", 1), EMPTY, two, EMPTY[:100]]})
    status, out, errors = cli(
        "train", "--objects", crops, "--empty", tmp_path / "empty.png", "-o", tmp_path / "p"
    )
    assert status == 0 and "bolt: 1 view\n" in out
    for line, cause in zip(errors.splitlines(), ["nothing in it", "several parts", "shape"], strict=True):
        assert cause in line
    status, _, errors = cli("train", crops, "--empty", tmp_path / "gone.png", "-o", tmp_path / "p")
    assert status == 1 and "gone.png: No such file" in errors


@pytest.mark.parametrize(("part", "key", "value"), [("empty", "width", 600), ("whitening", "outputs", 3)])
def test_the_loader_checks_the_new_sections(cutting, part, key, value):
    fields = bundle.decode(cutting, "test").fields
    (fields["objects"] | fields)[part][key] = value
    with pytest.raises(BundleError, match=part):
        loaded(bundle.encode(fields))

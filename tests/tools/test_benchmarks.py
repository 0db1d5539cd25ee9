import csv
import math
import os
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image

from rankeye import Recognizer
from rankeye_lab.benchmarks import __main__ as harness
from rankeye_lab.benchmarks import door, scaling, sensors, service, strangers, streams, timing, web
from rankeye_lab.benchmarks.accuracy import judge_shot, try_gallery
from rankeye_lab.benchmarks.bench import SYSTEMS
from rankeye_lab.benchmarks.datasets import FaceSet, Shot, signers
from rankeye_lab.benchmarks.sections import publish
from rankeye_lab.benchmarks.tables import Table, write_section
from rankeye_lab.face_model.photos import Photo
from rankeye_tools.drawn import CAST, STRANGER, Face, Looks, Pose, photos, room, scene
from rankeye_tools.evaluation.trials import Trial, named_at


def trial(known, score, right=True):
    return Trial("a", known, True, score, "a" if right and known else "b")


def test_named_at_lets_exactly_the_allowed_strangers_through():
    strangers = [trial(False, score) for score in range(200)]  # 1% lets 198 and 199 through
    known = [trial(True, 197.5), trial(True, 197), trial(True, 500, right=False), trial(True, -math.inf)]
    assert named_at(strangers + known, 0.01) == 0.25
    assert named_at(strangers + known, 0.02) == 0.5


def test_a_frames_answer_is_its_best_sighting_wherever_that_lies():
    shot = Shot(Path(), None, "ann", (100, 100, 50, 60), "")
    face = SimpleNamespace(box=(95, 105, 55, 55), nearest="ann", score=-1, name=None)
    wall = SimpleNamespace(box=(0, 0, 50, 50), nearest="bob", score=1, name="bob")
    assert judge_shot(shot, True, [face, wall]) == Trial("ann", True, True, 1, wall.nearest, wall.name)
    assert not judge_shot(shot, True, [wall]).found
    assert judge_shot(shot, True, []).score == -math.inf


def test_uncompiled_code_is_not_timed(monkeypatch):
    monkeypatch.setattr(timing, "find_spec", lambda name: ModuleSpec(name, None, origin="plain.py"))
    with pytest.raises(ValueError, match="not compiled"):
        timing.take_turns([len], ["a"])


def test_writing_a_section_leaves_the_rest_of_the_page(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("above\n<!-- a -->\nold\n<!-- /a -->\nbelow\n")
    table = Table("Set", ["x"])
    table.add("Found", ["1%"])
    write_section(page, "a", table.markdown())
    assert (
        page.read_text()
        == "above\n<!-- a -->\n| Set   | x   |\n| ----- | --- |\n| Found | 1%  |\n<!-- /a -->\nbelow\n"
    )
    with pytest.raises(ValueError, match="<!-- b -->"):
        write_section(page, "b", "")


def test_a_section_goes_to_its_own_page_which_states_the_hardware_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        Path(f"{name}.md").write_text(f"<!-- hardware --><!-- /hardware --><!-- {name} --><!-- /{name} -->")
    assert publish(["b"], lambda name: [Table("Set", ["x"])] * 2, "*.md") == 0
    assert "Set" not in Path("a.md").read_text()
    assert Path("b.md").read_text().count("Set") == 2
    assert Path("b.md").read_text().count("One core of") == 1
    assert publish(["c"], lambda name: [Table("Set", ["x"])], "*.md") == 1


def test_the_manual_has_one_place_for_every_section():
    pages = "".join(page.read_text("utf-8") for page in Path(__file__).parents[2].glob(harness.PAGES))
    assert [name for name in harness.SECTIONS if pages.count(f"<!-- /{name} -->") != 1] == []


def test_each_section_has_a_process_and_a_failure_stops_no_other(tmp_path, capfd, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    monkeypatch.setitem(harness.SECTIONS, "frames", None)  # only this process would see that
    assert harness.main(["--data", str(tmp_path), "--only", "rankeye", "frames", "visits"]) == 1
    out, err = capfd.readouterr()
    assert out.split() == ["##", "frames", "##", "visits"]
    assert err.count("frames.csv") == 2 and err.endswith("failed: frames, visits\n")


def test_every_section_on_faces_runs_on_drawn_data(tmp_path, capsys, monkeypatch):
    rows = [["file", "person", "role", *"xywh", "sitting"]]
    labels = {"race": "Drawn", "gender": "Any", "age": "30-39"}
    drawn_group = [Photo(name, photos(looks, 1)[0], None, labels) for name, looks in CAST.items()]
    for name, looks in {**CAST, "plain": Looks(), "stranger": STRANGER}.items():
        for role, x in [("enrol", 150), ("probe", 170)][name == "stranger" :]:
            path = tmp_path / "bioid" / role / name / "1.png"
            path.parent.mkdir(parents=True)
            Image.fromarray(scene(room(), [(Face(looks), Pose(x, 100))])).save(path)
            rows.append([f"{role}/{name}/1.png", name, role, x - 35, 60, 70, 100, 1])
    with open(tmp_path / "bioid" / "frames.csv", "w", newline="") as file:
        csv.writer(file).writerows(rows)
    for name in "orl", "fei", "cfp", "pointing":
        (tmp_path / name).symlink_to("bioid")
    (tmp_path / "backgrounds" / "test").mkdir(parents=True)
    Image.fromarray(scene(room(), [])).save(tmp_path / "backgrounds" / "test" / "1.png")
    (tmp_path / "video").mkdir()
    (tmp_path / "video" / "david").symlink_to(tmp_path / "bioid" / "probe")
    monkeypatch.setattr(strangers, "GALLERIES", 1)
    monkeypatch.setattr(strangers, "photos", lambda *_: drawn_group)
    (tmp_path / "signers").symlink_to(tmp_path / "bioid" / "probe")
    monkeypatch.setattr(strangers, "SIZES", (1, 4))
    (tmp_path / "lfw").symlink_to(tmp_path / "bioid" / "enrol")
    (tmp_path / "budgets.toml").write_text('total = "100s"')
    monkeypatch.setattr(scaling, "BUDGETS", tmp_path / "budgets.toml")
    monkeypatch.setattr(scaling, "GALLERIES", (1, 4))
    monkeypatch.setattr(scaling, "SCENES_EACH", 1)
    monkeypatch.setattr(streams, "VISIT", 1)
    monkeypatch.setattr(sensors, "DAMAGED_FRAMES", 20)
    monkeypatch.setattr(sensors, "SOAK_FRAMES", 50)
    others = "unknown", "logs", "window", "tables", "fit", "fixed", "object"
    for name in [name for name in harness.SECTIONS if name.startswith(others)]:
        monkeypatch.delitem(harness.SECTIONS, name)  # these read other data than faces
    for name in "finding", "events":
        monkeypatch.delitem(harness.SECTIONS, name)  # and these need the neural pair
    monkeypatch.setattr(service, "STARTS", 1)
    monkeypatch.setattr(web, "TURNS", 1)
    monkeypatch.setattr(web, "WATCH_SECONDS", 0.2)

    for name in harness.SECTIONS:
        assert harness.main(["--data", str(tmp_path), "--only", "rankeye", name]) == 0
    out = " ".join(capsys.readouterr().out.split())
    assert all(f"## {name}" in out for name in harness.SECTIONS)
    assert "| Face found | 100.0% |" in out and "4 trials of known people and 1 of strangers" in out


@pytest.mark.parametrize("peer", [name for name in SYSTEMS if name != "rankeye"])
def test_a_peer_is_set_up_well_enough_to_know_orl(shared, peer):
    pytest.importorskip("cv2", reason="needs the bench extra")
    if not Path("/usr/share/opencv4/lbpcascades").is_dir():
        pytest.skip("needs Debian's opencv-data")
    orl = FaceSet.load("ORL", shared / "orl")
    gallery = orl.galleries()[0]
    trials = try_gallery(
        SYSTEMS[peer](shared), gallery, [shot for shot in orl.probes if shot.person in gallery]
    )
    assert sum(trial.found and trial.right for trial in trials) >= 0.6 * len(trials)


def test_neither_an_empty_room_nor_a_printed_skull_arrives(shared, cast_bundle):
    model = Recognizer.load(cast_bundle)
    clips = [shared / "video" / "no-face.mp4", *signers(shared)[door.SKULL][:3]]
    assert [door.arrivals(model, clip) for clip in clips] == [0, 1, 1, 1]


def test_a_hand_before_a_face_makes_no_second_visit(shared, cast_bundle):
    assert door.arrivals(Recognizer.load(cast_bundle), shared / "signers" / "p1" / "bird.mkv") == 1

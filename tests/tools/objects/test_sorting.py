"""A parts sorter, through the commands."""

import json
import os

import numpy as np
import pytest
from PIL import Image

from rankeye import Recognizer, bundle
from rankeye_models import enrol_objects
from rankeye_sensor import Frame, grey_pixels
from rankeye_tools.drawn.parts import Laid, bench, lay
from rankeye_tools.service import reloading
from rankeye_tools.service.session import Snapshot
from rankeye_tools.service.visits import View

EMPTY = bench(grain=8)
KEPT = os.path.join(os.path.dirname(__file__), "..", "..", "bundles", "kept")


def trained(empty):
    views = {part: [lay(empty, [Laid(part, 120, 120)])] for part in ("bolt", "washer")}
    return enrol_objects(views, empty=empty)


@pytest.fixture
def parts(tmp_path):
    (path := tmp_path / "parts.rkb").write_bytes(trained(EMPTY))
    return path


@pytest.fixture
def events(cli, parts, tmp_path):
    def watch(scenes, *options):
        frames = [lay(EMPTY, scene, 0.8, 2, seed) for seed, scene in enumerate(scenes)]
        clip = tmp_path / "belt.y4m"
        header = b"YUV4MPEG2 W320 H240 F10:1 Cmono\n"
        clip.write_bytes(header + b"".join(b"FRAME\n" + frame.tobytes() for frame in frames))
        options += "--events", "--json", "--snapshots", tmp_path / "seen"
        status, out, err = cli("run", parts, clip, *options)
        assert (status, err) == (0, "")
        return [json.loads(line) for line in out.splitlines()]

    return watch


def as_frame(pixels):
    return Frame(grey_pixels(pixels.tobytes(), *pixels.shape[::-1]), "camera", pixels.shape[::-1])


def test_each_part_is_a_visit_with_its_verdict_at_once(events):
    order = ["bolt", "bolt", "key", "bolt"]
    told = events([scene for part in order for scene in [[Laid(part, 160, 120)]] * 4 + [[]] * 2])
    arrivals, verdicts = ([e for e in told if e["event"] == kind] for kind in ("arrived", "verdict"))
    assert [verdict["name"] for verdict in verdicts] == ["bolt", "bolt", None, "bolt"]
    assert [verdict["frame"] for verdict in verdicts] == [arrival["frame"] for arrival in arrivals]
    assert [verdict["count"] for verdict in verdicts] == [1, 2, 1, 3]


def test_parts_in_an_ignored_area_are_not_counted(events):
    lanes = [[Laid("bolt", x, 60), Laid("bolt", x, 180)] for x in range(-40, 360, 40)]
    told = events(lanes * 2, "--ignore-area", "0,0,320,120")
    assert [(e["count"], e["box"][1] > 120) for e in told if e["event"] == "verdict"] == [
        (1, True),
        (2, True),
    ]


def test_labels_do_not_hide_a_small_picture(cli, folders, tmp_path):
    small = folders("small", {"a long name for a bolt": [lay(bench(64, 64), [Laid("bolt", 32, 32, 50)])]})
    assert cli("train", "--whole-frame", small, "-o", tmp_path / "p.rkb")[0] == 0
    assert cli("run", tmp_path / "p.rkb", next(small.glob("*/*")), "--save", tmp_path / "out.png")[0] == 0
    with Image.open(tmp_path / "out.png") as saved:
        assert 0.01 < np.mean(np.ptp(saved, axis=2) > 0) < 0.08


@pytest.mark.parametrize("company", [[], [Laid("bolt", 70, 120)], [Laid("washer", 10, 120)]])
@pytest.mark.parametrize("frames", [1, 4])
def test_a_strangers_snapshot_enrols_it(cli, events, parts, company, frames):
    told = events([[Laid("key", 220, 120, angle=30), *company]] * frames + [company])
    (stranger,) = [e for e in told if e["event"] == "verdict" and e["box"][0] > 150]
    assert cli("add", parts, "key", stranger["snapshot"])[::2] == (0, "")
    (sighting,) = Recognizer.load(parts).identify(lay(EMPTY, [Laid("key", 100, 100, angle=200)]))
    assert sighting.name == "key"


def test_a_searchs_snapshot_is_the_objects_box():
    model, view = Recognizer.load(f"{KEPT}/searched.rkb"), View(as_frame(EMPTY), (10, 20, 50, 40), True)
    assert np.array_equal(Snapshot(model, view, None).frame.pixels, EMPTY[20:60, 10:60])


def test_a_new_bundle_for_another_camera_is_not_taken_up(parts, capsys, monkeypatch):
    monkeypatch.setattr(reloading, "SETTLE", 0)
    file, frame = reloading.BundleFile(str(parts)), as_frame(EMPTY)
    parts.write_bytes(trained(bench(240, 240)))
    assert not file.refresh(frame) and not file.refresh(frame)
    assert f"{parts}: a 320x240 frame has not the shape" in capsys.readouterr().err
    assert file.model.identify(EMPTY) == []


def test_messages_suit_objects_and_name_the_file(cli, folders, parts):
    probes = folders("probes", {"bolt": [EMPTY, bench(240, 240)]})
    assert cli("run", parts, probes / "bolt/0.png")[1].endswith(": nothing\n")
    for command in ("run", "evaluate"):
        status, _, err = cli(command, parts, probes)
        assert status == 1 and "1.png: a 240x240 frame has not the shape" in err
    assert "give a SOURCE" in cli("bench", parts)[2]


@pytest.mark.parametrize("kind", ["cut-out", "searched"])
def test_bench_tells_the_stages_apart(cli, kind):
    out = cli("bench", f"{KEPT}/{kind}.rkb", f"{KEPT}/{kind}.png", "--runs", 2, "--stream", "--json")[1]
    assert "motion" in json.loads(out)["stages_ms"]
    out = cli("bench", f"{KEPT}/{kind}.rkb", f"{KEPT}/{kind}.png", "--runs", 2, "--json")[1]
    assert {"detect", "align", "describe", "decide"} <= set(json.loads(out)["stages_ms"])


def test_inspect_counts_the_searches(cli):
    summary = json.loads(cli("inspect", f"{KEPT}/searched.rkb", "--json")[1])
    assert sum(part["bytes"] for part in summary["parts"].values()) > 0.99 * summary["bytes"]


def test_inspect_gives_one_line_to_a_folder_of_captured_frames(cli, folders, tmp_path):
    views = {"bolt": [lay(bench(64, 64), [Laid("bolt", 32, 32, 50, angle)]) for angle in range(7)]}
    assert cli("train", "--whole-frame", folders("parts", views), "-o", tmp_path / "p.rkb")[0] == 0
    assert "\n    7 views from 7 files in bolt, added" in cli("inspect", tmp_path / "p.rkb")[1]
    assert len(json.loads(cli("inspect", tmp_path / "p.rkb", "--json")[1])["views"]["bolt"]) == 7


def test_a_barely_known_part_is_named_after_an_empty_jig():
    jig = bench(128, 128)
    views = {part: [lay(jig, [Laid(part, 64, 64, 100)])] for part in ("bolt", "washer")}
    model = Recognizer(bundle.decode(enrol_objects(views, whole_frame=True), "test"))
    turned = (lay(jig, [Laid("bolt", 64, 64, 100, angle)]) for angle in np.arange(0, 30, 0.25))
    barely = next(frame for frame in turned if 0 < model.identify(frame)[0].score < 0.5)
    stream = model.stream()
    answers = [stream.push(frame) for frame in [jig] * 4 + [barely] * 4]
    assert (answers[3][0].name, answers[7][0].name) == (None, "bolt")


@pytest.mark.parametrize("start", [-60, 270])
def test_close_parts_on_a_fast_belt_keep_their_own_verdicts(events, start):
    order = ["bolt", "key", "washer", "bolt", "bolt", "gear"]
    places = [
        [Laid(p, start + 70 * n - 120 * k, 120, 80, 30 * k) for k, p in enumerate(order)] for n in range(16)
    ]
    told = events([[laid for laid in scene if -60 < laid.x < 380] for scene in places])
    names = [event["name"] or "" for event in told if event["event"] == "verdict"]
    assert sorted(names) == ["", "", "bolt", "bolt", "bolt", "washer"]

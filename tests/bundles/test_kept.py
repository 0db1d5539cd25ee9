"""Bundles that an earlier version wrote still open, and answer as they did. make_kept.py made them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rankeye import Machine, Recognizer
from rankeye_tools.drawn import CAST, photos

KEPT = Path(__file__).with_name("kept")
RECOGNIZERS = sorted(path.stem for path in KEPT.glob("*.png"))
MACHINES = sorted({path.stem for path in KEPT.glob("*.rkb")} - set(RECOGNIZERS))


def expected(kind):
    return json.loads((KEPT / f"{kind}.json").read_text())


@pytest.mark.parametrize("kind", RECOGNIZERS)
def test_a_recognizer_answers_bit_for_bit(kind):
    sightings = Recognizer.load(KEPT / f"{kind}.rkb").identify(
        np.asarray(Image.open(KEPT / f"{kind}.png")), 48
    )
    assert [{"box": list(s.box), "name": s.name, "score": s.score} for s in sightings] == expected(kind)
    assert sightings[0].name


@pytest.mark.parametrize("kind", RECOGNIZERS)
def test_a_gallery_can_still_be_changed(cli, tmp_path, kind):
    path, name = shutil.copy(KEPT / f"{kind}.rkb", tmp_path), expected(kind)[0]["name"]
    (other,) = set(Recognizer.load(path).names) - {name}
    assert cli("remove", path, other)[0] == 0
    model = Recognizer.load(path)
    assert model.names == [name]
    assert model.identify(np.asarray(Image.open(KEPT / f"{kind}.png")), 48)[0].name == name


def test_a_frame_that_a_bundle_cannot_take_is_named(cli):
    status, _, err = cli("run", KEPT / "cut-out.rkb", KEPT / "whole-frame.png")
    assert status == 1 and "whole-frame.png: a 64x64 frame" in err


@pytest.mark.parametrize("kind", MACHINES)
def test_a_machine_answers_bit_for_bit(kind):
    machine = Machine.load(KEPT / f"{kind}.rkb")
    for case in expected(kind):
        assert (machine.predict(case["row"]), machine.scores(case["row"])) == (case["answer"], case["scores"])


def test_a_table_can_still_be_added_to(cli, tmp_path):
    path, log = shutil.copy(KEPT / "windows.rkb", tmp_path), tmp_path / "hot.csv"
    readings = np.random.default_rng(0).normal(60, 1, (80, 3))
    np.savetxt(log, readings, "%.1f", ",")
    assert cli("add", path, "hot", log)[0] == 0
    windows = [readings[:8], *(case["row"] for case in expected("windows"))]
    assert Machine.load(path).predict_many(windows) == ["hot", "calm", "rough"]


@pytest.mark.parametrize(("kind", "version"), [("faces", 1), ("faces-2", 2), ("searched", 1)])
def test_a_changed_bundle_keeps_its_format(cli, tmp_path, kind, version):
    path = shutil.copy(KEPT / f"{kind}.rkb", tmp_path)
    assert f"in format {version}," in cli("inspect", path)[1]
    assert cli("remove", path, Recognizer.load(path).names[0])[0] == 0
    assert json.loads(cli("inspect", path, "--json")[1])["format"] == version


@pytest.mark.parametrize("kind", ["faces", "faces-2"])
def test_an_older_face_model_takes_a_newcomer_and_is_pointed_out_once(cli, save, cast_bundle, tmp_path, kind):
    path, folder = shutil.copy(KEPT / f"{kind}.rkb", tmp_path), tmp_path / "glasses"
    save(folder, photos(CAST["glasses"], 3))
    assert cli("add", path, "Zed", folder)[0] == 0
    _, out, err = cli("run", path, folder)
    assert out.count("Zed") == 3
    assert err.count("training again") == cli("inspect", path)[2].count("training again") == 1
    assert cli("run", cast_bundle, folder)[2] == cli("inspect", cast_bundle)[2] == ""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from rankeye import Recognizer, bundle
from rankeye_models import Gallery, Origin
from rankeye_models.faces import face_model
from rankeye_models.gallery.fitting import directions
from rankeye_models.gallery.individual import MAX_VIEWS, Individual, covering
from rankeye_models.gallery.whitening import metric_fields
from rankeye_tools.drawn import CAST, STRANGER, photos, room, scene

ODD = "<script>&\x1b"


@pytest.fixture(scope="module")
def drawn(save, tmp_path_factory):
    root = tmp_path_factory.mktemp("drawn")
    for name, looks in {**CAST, "stranger": STRANGER}.items():
        save(root / name, photos(looks, 4))
    return root


@pytest.fixture
def train(cli, drawn, tmp_path):
    def call(names, *options):
        folder = tmp_path / "-".join(names)
        for name in names:
            shutil.copytree(drawn / name, folder / name, dirs_exist_ok=True)
        status, call.out, call.err = cli("train", folder, "-o", f"{folder}.rkb", *options)
        assert status == 0, call.err
        return folder.with_suffix(".rkb")

    return call


def test_add_and_remove_agree_with_a_fresh_fit(cli, train, drawn):
    two, three = (train(names, "--false-accepts", "0.1%") for names in (["fringe", "glasses"], list(CAST)))
    before = two.read_bytes()
    first, *rest = sorted((drawn / "beard").iterdir())
    assert cli("add", two, "beard", *rest)[0] == cli("add", two, "beard", first)[0] == 0
    assert two.read_bytes() == three.read_bytes()
    assert cli("remove", two, "beard")[0] == 0
    assert two.read_bytes() == before


def test_refusals_leave_the_bundle_alone(save, cli, train, tmp_path):
    path = train(["beard"])
    before = path.read_bytes()
    save(tmp_path / "empty", [scene(room(), [])])
    assert "did you mean 'beard'" in cli("remove", path, "Beard")[2]
    assert "no usable face" in cli("add", path, "x", tmp_path / "empty")[2]
    assert "blank" in cli("add", path, " ", tmp_path / "empty")[2]
    assert "must be from" in cli("train", tmp_path / "beard", "-o", path, "--false-accepts", "1")[2]
    assert path.read_bytes() == before


def test_several_at_once_lose_nothing(train, drawn):
    path = train(["beard", "stranger"])
    commands = [("add", path, name, drawn / name) for name in ("fringe", "glasses")] + [
        ("remove", path, "stranger")
    ]
    running = [subprocess.Popen([sys.executable, "-m", "rankeye_tools", *command]) for command in commands]
    assert [process.wait() for process in running] == [0, 0, 0]
    assert Recognizer.load(path).names == sorted(CAST)


def test_a_lower_rate_lowers_every_score(train):
    frame = photos(CAST["beard"], 1, seed=3)[0]
    rates = "0.1", "0.01", "0.0001"
    scores = [
        Recognizer.load(train(CAST, "--false-accepts", rate)).identify(frame)[0].score for rate in rates
    ]
    assert scores[0] > scores[1] > scores[2]


def test_a_look_alike_given_as_a_stranger_is_refused(save, train, tmp_path):
    twin = replace(CAST["beard"], nose_length=0.78, mouth_height=1.22, brow_arch=0.08, seed=11)
    frame, own = photos(twin, 1, seed=3)[0], photos(CAST["beard"], 1, seed=3)[0]
    assert Recognizer.load(train(CAST)).identify(frame)[0].name == "beard"
    save(tmp_path / "neighbours" / "twin", photos(twin, 4))
    model = Recognizer.load(train(CAST, "--strangers", tmp_path / "neighbours"))
    assert model.names == sorted(CAST)
    assert [model.identify(picture)[0].name for picture in (frame, own)] == [None, "beard"]


def test_a_known_person_among_the_strangers_is_pointed_out(train, drawn):
    train(["beard"], "--strangers", drawn)
    assert re.fullmatch(r".*beard/0.png: this stranger looks like beard, .*\n", train.err)


def test_a_misfiled_photo_and_a_doubled_person_are_pointed_out(cli, train, drawn):
    path = train(CAST)
    assert train.err == ""
    before = path.read_bytes()
    status, _, err = cli("add", path, "beard", drawn / "fringe" / "0.png")
    assert "0.png: it looks like fringe, not beard" in err
    assert (status, path.read_bytes()) == (1, before)
    err = cli("add", path, "specs", drawn / "glasses", "--replace")[2]
    assert "glasses and specs: they cannot be told apart" in err


def test_a_misfiled_photo_leaves_no_trace(train, drawn, tmp_path):
    clean = train(["beard", "fringe"]).read_bytes()
    shutil.copy(drawn / "fringe" / "1.png", tmp_path / "beard-fringe" / "beard" / "odd.png")
    assert train(["beard", "fringe"]).read_bytes() == clean
    assert re.fullmatch(r".*odd.png: not used: it .*\n", train.err)


def test_of_two_photos_that_disagree_neither_is_dropped(save, cli, tmp_path):
    save(tmp_path / "two" / "beard", [*photos(CAST["beard"], 1), *photos(STRANGER, 1)])
    assert cli("train", tmp_path / "two", "-o", tmp_path / "two.rkb")[0] == 0
    assert len(Gallery.read(bundle.read(tmp_path / "two.rkb")).named["beard"].views) == 2


@pytest.mark.parametrize("rate", [0.01, 0.5])
def test_rounding_fails_no_sound_gallery_and_a_wrong_metric_fails_any(monkeypatch, rate):
    random, gallery = np.random.default_rng(0), Gallery(face_model(), false_accepts=rate)
    light = random.normal(size=(5, gallery.policy.dimensions))
    for name in "abcd":
        views = random.normal(size=gallery.policy.dimensions) + random.normal(size=(40, 5)) @ light
        views = np.rint(gallery.policy.length * directions(views)).astype(np.int8)
        gallery.named[name] = Individual(views, [Origin()] * 40, [])
    gallery = Gallery.read(bundle.decode(gallery.bundle(), "sound"))
    monkeypatch.setattr(
        "rankeye_models.gallery.faces.metric_fields",
        lambda matrix, n: metric_fields(np.eye(len(matrix)), n),
    )
    with pytest.raises(ValueError, match="differ from the float"):
        gallery.bundle()


def test_tuning_is_kept_in_the_bundle(cli, train, tmp_path):
    settings = Gallery.read(bundle.read(train(CAST, "--tune"))).settings
    assert f"nu {settings.nu}, sigma squared {settings.variance}. Held out, 100.0% of known" in train.out
    train(["beard"])
    assert "at least two people" in cli("train", tmp_path / "beard", "-o", tmp_path / "x.rkb", "--tune")[2]


def test_thinning_keeps_a_rare_kind_of_view():
    random = np.random.default_rng(0)
    views = np.concatenate([random.integers(-5, 5, (1000, 16)), np.full((1, 16), 90)]).astype(np.int8)
    assert len(covering(views)) == MAX_VIEWS
    assert (views[covering(views)] == 90).all(axis=1).any()


@pytest.fixture
def labelled(save, tmp_path):
    folder = tmp_path / "labelled"
    save(folder / "beard", [*photos(CAST["beard"], 2, 4), *photos(CAST["fringe"], 1, 4), scene(room(), [])])
    save(folder / ODD, photos(STRANGER, 2, 4))
    return folder


def test_evaluate_turns_the_pictures(cli, save, cast_bundle, tmp_path):
    save(tmp_path / "beard", [np.rot90(photo) for photo in photos(CAST["beard"], 2, 4)])
    assert json.loads(cli("evaluate", cast_bundle, tmp_path, "--json", "--rotate", 90)[1])["named"] == 1


def test_evaluate_counts_each_kind_of_answer(cli, cast_bundle, labelled):
    figures = json.loads(cli("evaluate", cast_bundle, labelled, "--json")[1])
    assert figures["people"]["beard"] == {
        "found": 0.75,
        "named": 0.5,
        "wrongly named": 0.25,
        "strangers named": None,
    }
    assert (figures["frames"], figures["strangers named"]) == (6, 0)
    out = cli("evaluate", cast_bundle, labelled)[1]
    assert out.splitlines()[-1].split() == ["(all)", "6", "83.3%", "50.0%", "25.0%", "0.0%"]
    assert "\x1b" not in out


def test_the_report_is_self_contained_and_keeps_names_as_text(cli, cast_bundle, labelled, tmp_path):
    assert cli("evaluate", cast_bundle, labelled, "--html", tmp_path / "report.html")[0] == 0
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;&amp;\\x1b" in page
    assert sorted(re.findall(r'src="([^;]*)', page)) == ["data:image/jpeg"] * 2 + ["data:image/svg+xml"] * 2
    assert '<td class="wrong">1</td>' in page


@pytest.mark.parametrize("name", ["../x", "a/#", "=1+1", "$\\frac{$", "李\nZoë\x1b[2J", "{0}%s", "x" * 300])
def test_any_name_stays_text_in_every_command(cli, cast_bundle, drawn, tmp_path, name):
    path, source = shutil.copy(cast_bundle, tmp_path), drawn / "stranger" / "0.png"
    for command in [
        ("add", path, name, source),
        ("inspect", path),
        ("run", path, source, "--events", "--save", tmp_path / "saved"),
        ("evaluate", path, drawn, "--html", tmp_path / "report.html"),
    ]:
        status, out, err = cli(*command)
        assert (status, err) == (0, "") and "\x1b" not in out and "李\n" not in out
    assert json.loads(cli("run", path, source, "--json")[1])["sightings"][0]["name"] == name
    assert cli("remove", path, name)[0] == 0
    assert (tmp_path / "cast.rkb").read_bytes() == cast_bundle.read_bytes()

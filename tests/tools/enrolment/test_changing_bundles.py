"""Changing a face bundle without its photos, and losing nobody on the way."""

import json
import re
import shutil
import subprocess
import time
from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from rankeye import Recognizer, bundle
from rankeye_lab.benchmarks.datasets import FaceSet
from rankeye_models import Gallery, MismatchError, Origin, enrol
from rankeye_models.gallery.individual import MAX_VIEWS
from rankeye_models.gallery.policy import Enrolled
from rankeye_tools.drawn import CAST, STRANGER, photos

TWIN = replace(CAST["beard"], nose_length=0.78, mouth_height=1.22, brow_arch=0.08, seed=11)


@pytest.fixture(scope="module")
def drawn(save, tmp_path_factory):
    """PGM files, which a board reads without Pillow."""
    root = tmp_path_factory.mktemp("drawn")
    for name, looks in {"cast/beard": CAST["beard"], "cast/fringe": CAST["fringe"]}.items():
        save(root / name, photos(looks, 4), ".pgm")
    for name, looks in {"stranger": STRANGER, "twin": TWIN, "later": CAST["beard"]}.items():
        save(root / name, photos(looks, 3, seed=5), ".pgm")
    return root


@pytest.fixture
def path(cli, drawn, tmp_path):
    assert cli("train", drawn / "cast", "-o", tmp_path / "a.rkb")[0] == 0
    return tmp_path / "a.rkb"


def name_of(path, looks):
    return Recognizer.load(path).identify(photos(looks, 1, seed=3)[0])[0].name


def test_numpy_alone_gives_the_same_bundle(cli, board, path, drawn, tmp_path):
    other = tmp_path / "board.rkb"
    subprocess.run([*board(having=["numpy"]), "train", drawn / "cast", "-o", other], check=True)
    for command, *rest in [
        ("add", "Sam", drawn / "stranger"),
        ("rename", "Sam", "Zoë"),
        ("refuse", drawn / "twin"),
        ("set", "--false-accepts", "0.5%"),
        ("remove", "fringe"),
    ]:
        assert cli(command, path, *rest)[0] == 0
        subprocess.run([*board(having=["numpy"]), command, other, *rest], check=True)
    assert other.read_bytes() == path.read_bytes()
    assert name_of(other, STRANGER) == "Zoë"
    without = subprocess.run([*board(), "remove", other, "beard"], capture_output=True, text=True)
    assert 'pip install "rankeye[enrol]"' in without.stderr


def test_blurred_photos_are_pointed_out_and_cost_sharp_ones_nothing(cli, save, shared, tmp_path):
    sharp, *others = [shot.pixels for shot in FaceSet.load("ORL", shared / "orl").enrolment[:4]]
    save(tmp_path / "photos" / "Ann", [gaussian_filter(np.pad(one, 16, "edge"), 5.5) for one in others])
    path = tmp_path / "a.rkb"
    assert "Ann are blurred" in cli("train", tmp_path / "photos", "-o", path)[1]
    assert Recognizer.load(path).identify(sharp)[0].name is None
    save(tmp_path / "sharp", others)
    status, out, _ = cli("add", path, "Ann", tmp_path / "sharp", "--replace")
    assert status == 0 and "are blurred" not in out
    assert Recognizer.load(path).identify(sharp)[0].name == "Ann"


def test_train_drops_nobody_unless_told_to(cli, path, drawn):
    train = "train", drawn / "cast", "-o", path
    assert cli(*train)[0] == 0
    assert cli("add", path, "Sam", drawn / "stranger")[0] == 0
    before = path.read_bytes()
    for options, loss in [((), "faces of Sam, which"), (["--whole-frame"], "Sam, beard, fringe")]:
        status, out, err = cli(*train, *options)
        assert (status, out, path.read_bytes()) == (1, "", before) and loss in err and "--replace" in err
    with pytest.raises(FileExistsError, match="replace=True"):
        Gallery().save(path)
    assert cli(*train, "--replace")[0] == 0
    assert Recognizer.load(path).names == ["beard", "fringe"]


def test_retraining_keeps_what_the_photos_cannot_give_again(cli, path, drawn):
    train, fresh = ("train", drawn / "cast", "-o", path), path.read_bytes()
    with Gallery.editing(path) as gallery:
        gallery.add("beard", photos(CAST["beard"], 2, seed=7), origin="picam")
    assert cli("refuse", path, drawn / "stranger")[0] == cli("set", path, "--false-accepts", "0.1%")[0] == 0
    taught = path.read_bytes()
    status, out, err = cli(*train)
    assert (status, err, path.read_bytes()) == (0, "", taught)
    assert "--false-accepts 0.001, 2 views from a camera, 1 look-alike" in out

    assert cli(*train, "--false-accepts", "1%", "--strangers", drawn / "twin")[0] == 0
    gallery = Gallery.load(path)
    assert gallery.false_accepts == 0.01 and len(gallery.named["beard"].views) == 6
    assert {origin.where[:5] for one in gallery.refused for origin in one.origins} == {"twin/"}

    path.write_bytes(taught)
    status, _, err = cli(*train, "--replace")
    assert (status, path.read_bytes()) == (0, fresh)
    assert "beard: dropped 2 views that add took from picam" in err
    assert "no longer refuses 1 look-alike" in err and "--false-accepts 0.001" in err


def test_retraining_keeps_nothing_that_the_photos_contradict(cli, path, drawn):
    fresh = path.read_bytes()
    with Gallery.editing(path) as gallery:
        gallery.remove("fringe", refuse=True)
        gallery.add("beard", photos(CAST["fringe"], 2, seed=7), origin="picam", replace=True)
    taught, (status, _, err) = path.read_bytes(), cli("train", drawn / "cast", "-o", path)
    assert (status, path.read_bytes()) == (1, taught) and "picam for beard (unlike the photos)" in err
    assert cli("remove", path, "beard", "--from", "picam")[0] == 0
    assert (cli("train", drawn / "cast", "-o", path)[0], path.read_bytes()) == (0, fresh)


def test_retraining_with_another_model_stops_rather_than_name_a_look_alike(cli, path, drawn):
    assert cli("refuse", path, drawn / "stranger")[0] == 0
    fields = bundle.read(path).fields
    fields["describer"]["length"] -= 1
    path.write_bytes(older := bundle.encode(fields))
    status, _, err = cli("train", drawn / "cast", "-o", path)
    assert (status, path.read_bytes()) == (1, older) and "--strangers gives them again" in err
    assert cli("train", drawn / "cast", "-o", path, "--strangers", drawn / "stranger")[0] == 0


def test_train_spares_a_tables_model(cli, drawn, tmp_path):
    (path := tmp_path / "table.rkb").write_bytes(bundle.encode({"kind": "machine"}))
    assert "a model of a table" in cli("train", drawn / "cast", "-o", path)[2]


def test_train_spares_a_look_alike_whom_no_file_holds(cli, path, drawn):
    with Gallery.editing(path) as gallery:
        gallery.refuse(photos(TWIN, 3), origin="door")
    assert cli("train", drawn / "cast", "-o", path, "--strangers", drawn / "stranger")[0] == 0
    assert "door" in {one.origins[0].where for one in Gallery.load(path).refused}
    gallery.refused.clear()
    with pytest.raises(FileExistsError, match="holds a look-alike added from door"):
        gallery.save(path)
    Gallery.load(path).save(path)


@pytest.mark.parametrize("spelling", ["Zo\u00eb ", "\u00a0Zoe\u0308", "Zoe\u0308\n"])
def test_names_that_differ_in_space_or_composition_are_one(cli, path, drawn, spelling):
    assert cli("rename", path, "beard ", "Zo\u00eb")[0] == cli("add", path, spelling, drawn / "later")[0] == 0
    assert Recognizer.load(path).names == ["Zo\u00eb", "fringe"]
    assert cli("remove", path, spelling)[0] == 0
    assert name_of(path, CAST["beard"]) is None
    both = {"Zo\u00eb": photos(STRANGER, 1), spelling: photos(STRANGER, 1, seed=1)}
    assert Recognizer(bundle.decode(enrol(both), "new")).names == ["Zo\u00eb"]


def test_two_spellings_in_a_stored_bundle_go_together(cli, path, drawn):
    assert cli("add", path, "other", drawn / "later", "--replace")[0] == 0
    path.write_bytes(bundle.encode(bundle.read(path).fields | {"names": ["beard", "fringe", "beard "]}))
    assert json.loads(cli("inspect", path, "--json")[1])["names"] == ["beard", "fringe"]
    assert cli("remove", path, "beard")[0] == 0
    assert (Recognizer.load(path).names, name_of(path, CAST["beard"])) == (["fringe"], None)


@pytest.mark.parametrize(
    ("name", "folder", "said"),
    [
        ("Carl", "later", "looks like beard, not Carl"),
        ("fringe", "later", "beard"),
    ],
)
def test_add_refuses_views_of_someone_else(cli, path, drawn, name, folder, said):
    before = path.read_bytes()
    status, _, err = cli("add", path, name, drawn / folder)
    assert (status, path.read_bytes()) == (1, before) and said in err and "--replace" in err
    assert f"{name}: 3 views" in cli("add", path, name, drawn / folder, "--replace")[1]


def test_add_refuses_a_stranger_whose_photos_vouch_for_each_other(cli, shared, tmp_path):
    shutil.copytree(sorted((shared / "orl" / "enrol").iterdir())[0], tmp_path / "photos" / "Ann")
    assert cli("train", tmp_path / "photos", "-o", tmp_path / "a.rkb")[0] == 0
    status, _, err = cli("add", tmp_path / "a.rkb", "Ann", shared / "signers" / "p3" / "book.mkv")
    assert status == 1 and "--replace" in err


@pytest.mark.parametrize("how", ["folder", "listed", "files"])
def test_a_wrong_add_is_listed_and_can_be_undone(cli, path, drawn, how):
    before = path.read_bytes()
    assert cli("add", path, "beard", drawn / "stranger", "--replace")[0] == 0
    assert name_of(path, STRANGER) == "beard"
    assert re.search(r"\n    1 view from stranger/2.pgm, added 20\d\d-\d\d-\d\d\n", cli("inspect", path)[1])
    assert str(drawn).encode() not in path.read_bytes()
    assert "no such view came from later" in cli("remove", path, "beard", "--from", "later")[2]
    sources = {
        "folder": [f"{drawn}/stranger/"],
        "listed": [f"stranger/{n}.pgm" for n in range(3)],
        "files": sorted((drawn / "stranger").iterdir()),
    }
    assert "Removed 3 views" in cli("remove", path, "beard", *(f"--from={each}" for each in sources[how]))[1]
    assert path.read_bytes() == before


def test_undoing_an_add_past_the_fitted_views_restores_the_bundle(cli, path):
    def add(camera, seed):
        with Gallery.editing(path) as gallery:
            views = np.random.default_rng(seed).integers(-55, 56, (MAX_VIEWS + 20, 128), np.int8)
            gallery.add_views("beard", Enrolled(views, [camera] * len(views)), Origin.now, replace=True)
        return path.read_bytes()

    before, after = add("right", 0), add("wrong", 1)
    beard = Gallery.read(bundle.decode(after, "")).named["beard"]
    assert (len(beard.views), len(beard.fitted_views())) == (4 + 2 * MAX_VIEWS, MAX_VIEWS)
    assert cli("remove", path, "beard", "--from", "wrong")[0] == 0
    assert path.read_bytes() == before


def test_a_cameras_views_are_told_apart_by_their_time(cli, path, monkeypatch):
    with Gallery.editing(path) as gallery:
        for seed, when in enumerate(["2020-01-31 08:15:00", "2020-01-31 19:00:00"], 7):
            monkeypatch.setattr(time, "strftime", lambda _, when=when: when)
            assert gallery.add("beard", photos(CAST["beard"], 2, seed), origin="picam") == 2
    assert "no such views" in cli("remove", path, "beard", "--added", "2019")[2]
    assert cli("remove", path, "beard", "--from", "picam", "--added", "2020-01-31 08")[0] == 0
    rows = json.loads(cli("inspect", path, "--json")[1])["views"]["beard"]
    assert len(rows) == 5 and rows[0] == {"from": "picam", "added": "2020-01-31 19:00:00", "count": 2}


def test_the_rate_and_a_look_alike_change_as_a_fresh_train_would(cli, path, drawn, tmp_path):
    before, fresh = path.read_bytes(), tmp_path / "fresh.rkb"
    shutil.copytree(drawn / "twin", tmp_path / "neighbours" / "twin")
    options = "--false-accepts", "0.1%", "--strangers", tmp_path / "neighbours"
    assert cli("train", drawn / "cast", "-o", fresh, *options)[0] == 0
    assert cli("set", path, *options[:2])[0] == cli("refuse", path, drawn / "twin")[0] == 0
    assert path.read_bytes() == fresh.read_bytes()
    assert "1 look-alike to refuse" in cli("inspect", path)[1]
    assert "must be from" in cli("set", path, "--false-accepts", "2")[2]
    assert cli("set", path, "--false-accepts", "1%")[0] == cli("refuse", path, "twin", "--undo")[0] == 0
    assert path.read_bytes() == before


def test_someone_can_lose_their_name_and_stay_refused(cli, path):
    assert cli("remove", path, "--refuse", "beard")[0] == 0
    assert (len(Gallery.load(path).refused), name_of(path, CAST["beard"])) == (1, None)


def test_rename_joins_two_names_only_when_told_to(cli, path):
    assert "already has the name 'fringe'" in cli("rename", path, "beard", "fringe")[2]
    assert "blank" in cli("rename", path, "beard", " ")[2]
    assert cli("rename", path, "beard", "fringe", "--replace")[0] == 0
    assert [name_of(path, CAST[name]) for name in ("beard", "fringe")] == ["fringe"] * 2


def test_a_bundle_starts_empty_and_can_be_emptied(cli, tmp_path):
    Gallery().save(path := tmp_path / "new.rkb")
    empty = path.read_bytes()
    assert (name_of(path, CAST["beard"]), bundle.read(path).version) == (None, 3)
    with Gallery.editing(path) as gallery:
        gallery.refuse(photos(STRANGER, 2), origin="hall")
    with Gallery.editing(path) as gallery:
        gallery.add("Ann", {"one": photos(CAST["beard"], 2), "two": photos(CAST["beard"], 1, seed=1)})
        with pytest.raises(MismatchError, match="looks like Ann"):
            gallery.add("Bob", photos(CAST["beard"], 2, seed=2))
        assert gallery.remove_views("Ann", ["two"]) == 1
        assert gallery.remove_views(None, ["hall"]) == 2
    assert name_of(path, CAST["beard"]) == "Ann"
    assert cli("remove", path, "Ann")[0] == cli("inspect", path)[0] == 0
    assert path.read_bytes() == empty


@pytest.mark.parametrize("key", ["where", "when", "live", "views", "searches"])
@pytest.mark.parametrize("value", [None, [], [{}] * 4, b"\xff" * 8, b"x", 7])
def test_damaged_origins_are_an_error_or_harmless(cli, path, key, value):
    fields = bundle.read(path).fields
    fields["gallery"]["origins"][0][key] = value
    path.write_bytes(bundle.encode(fields))
    for status, _, err in cli("inspect", path), cli("remove", path, "fringe"):
        assert status == 0 or "gallery: origins 0: " in err


def test_a_note_among_the_photos_is_named_and_passed_over(cli, path, drawn, tmp_path):
    folder, before = shutil.copytree(drawn / "cast", tmp_path / "photos"), path.read_bytes()
    (folder / "beard" / "notes.txt").write_text("taken in the hall\n" * 200)
    status, _, err = cli("train", folder, "-o", path)
    assert (status, path.read_bytes()) == (0, before) and re.fullmatch(r".*notes.txt: not used: .*\n", err)

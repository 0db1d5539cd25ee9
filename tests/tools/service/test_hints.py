"""What the commands say about a camera that is turned, too far away or in the dark."""

import shutil

import numpy as np
import pytest

from rankeye_tools.drawn import CAST, STRANGER, Face, Pose, photos, room, scene

PHOTOS = photos(CAST["beard"], 2)


@pytest.mark.parametrize(
    ("quarters", "given", "advice"),
    [
        (2, 0, "upside down: give --rotate 180"),
        (1, 0, "on their side: give --rotate 90"),
        (1, 180, "on their side: give --rotate 90"),
        (0, 270, "on their side: leave out --rotate"),
    ],
)
def test_every_command_says_which_turn_would_work(cli, save, cast_bundle, tmp_path, quarters, given, advice):
    folder = tmp_path / "photos" / "Ann"
    save(folder, [np.rot90(photo, quarters) for photo in PHOTOS])
    for command, expected in [
        (["train", folder.parent, "-o", tmp_path / "new.rkb"], 1),
        (["add", shutil.copy(cast_bundle, tmp_path), "Ann", folder], 1),
        (["capture", folder, tmp_path / "captured"], 1),
        (["run", cast_bundle, folder], 0),
    ]:
        status, _, err = cli(*command, "--rotate", given)
        assert status == expected and err.count(advice) == 1


@pytest.mark.parametrize(
    ("quarters", "options"), [((1,), []), ((1, 2), []), ((1, 1), ["--ignore-area", "0,0,999,999"])]
)
def test_run_advises_no_turn_on_one_try_or_from_an_ignored_area(
    cli, save, cast_bundle, tmp_path, quarters, options
):
    save(tmp_path, [np.rot90(PHOTOS[0], turn) for turn in quarters])
    status, _, err = cli("run", cast_bundle, tmp_path, *options)
    assert status == 0 and "--rotate" not in err


def test_run_spends_no_search_on_the_turns_of_a_lone_picture(cli, save, cast_bundle, tmp_path, monkeypatch):
    monkeypatch.delattr("rankeye_tools.service.hints.turn_to_find")
    save(tmp_path, [scene(room(), [])])
    assert "nobody" in cli("run", cast_bundle, tmp_path / "0.png")[1]


def test_one_turned_photo_among_others_is_pointed_out(cli, save, tmp_path):
    save(tmp_path / "photos" / "Ann", [*PHOTOS, np.rot90(PHOTOS[0], 3)])
    status, _, err = cli("train", tmp_path / "photos", "-o", tmp_path / "new.rkb")
    assert status == 0 and "2.png: not used" in err and "turned by 270 degrees" in err


@pytest.mark.parametrize(("eyes", "divisor", "flaw"), [(14, 1, "small"), (32, 12, "dark"), (32, 1, None)])
def test_run_says_once_what_keeps_it_from_judging(cli, save, cast_bundle, tmp_path, eyes, divisor, flaw):
    save(tmp_path, [scene(room(), [(Face(STRANGER), Pose(160, 100, eyes))]) // divisor] * 25)
    status, out, err = cli("run", cast_bundle, tmp_path)
    assert status == 0 and out.count("someone" if flaw else "stranger") == 25
    assert [f"too {flaw}" in line for line in err.splitlines()] == [True] * bool(flaw)

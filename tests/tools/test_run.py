import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rankeye import Recognizer, bundle
from rankeye_tools.drawn import CAST, STRANGER, Face, Pose, room, scene
from rankeye_tools.media import open_source, writers
from rankeye_tools.media.annotation import KNOWN_COLOUR, STRANGER_COLOUR


@pytest.fixture(scope="module")
def pair():
    """Someone known on the left, and a stranger on the right."""
    return Image.fromarray(
        scene(room(), [(Face(CAST["fringe"]), Pose(80, 100)), (Face(STRANGER), Pose(240, 100))])
    )


@pytest.fixture
def photo(pair, tmp_path):
    pair.save(tmp_path / "pair.png")
    return tmp_path / "pair.png"


@pytest.fixture
def clip(pair, tmp_path):
    rest = [pair.rotate(0, translate=(shift, 0)) for shift in (2, 4)]
    pair.save(tmp_path / "clip.png", save_all=True, append_images=rest, duration=40)
    return tmp_path / "clip.png"


def sightings(out):
    return json.loads(out)["sightings"]


def test_json_holds_what_python_gives(cli, cast_bundle, pair, photo):
    status, out, err = cli("run", cast_bundle, photo, "--json")
    expected = [
        {"box": list(s.box), "name": s.name, "nearest": s.nearest, "score": s.score}
        for s in Recognizer.load(cast_bundle).identify(np.asarray(pair))
    ]
    assert (status, err) == (0, "")
    assert json.loads(out) == {"frame": 0, "source": str(photo), "sightings": expected}
    assert [s["name"] for s in expected] == ["fringe", None]


def test_a_line_of_text_for_each_frame(cli, cast_bundle, clip):
    lines = cli("run", cast_bundle, clip)[1].splitlines()
    assert len(lines) == 3
    assert lines[1].startswith(f"{clip} frame 1, 0.04 s: #")
    assert re.search(r"#\d fringe \(\+.*; #\d stranger \(-", lines[1])


def test_min_size_passes_over_smaller_faces(cli, cast_bundle, photo):
    assert cli("run", cast_bundle, photo, "--min-size", 150)[1] == f"{photo}: nobody\n"


def test_boxes_refer_to_a_huge_sideways_photo_upright(cli, cast_bundle, pair, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    pair.resize((5120, 3840), Image.Resampling.BILINEAR).rotate(90, expand=True).save(
        tmp_path / "a.jpg", exif=exif
    )
    known = sightings(cli("run", cast_bundle, tmp_path / "a.jpg", "--json", "--min-size", 600)[1])[0]
    x, y, width, height = (value / 16 for value in known["box"])
    assert known["name"] == "fringe"
    assert abs(x + width / 2 - 80) < 8 and y < 100 < y + height and 50 < width < 100


@pytest.mark.parametrize("name", ["a.png", "a.pgm"])
@pytest.mark.parametrize("size", [(1, 1), (70_000, 3), (1, 70_000)])
def test_a_picture_of_any_shape_gets_an_answer(cli, cast_bundle, tmp_path, name, size):
    Image.new("L", size).save(tmp_path / name)
    assert cli("run", cast_bundle, tmp_path / name) == (0, f"{tmp_path / name}: nobody\n", "")


def test_a_damaged_picture_fails_the_run_but_not_the_other_frames(cli, cast_bundle, photo, tmp_path):
    (tmp_path / "notes.txt").write_text("a note")
    status, out, err = cli("run", cast_bundle, tmp_path)
    assert (status, out.count("\n")) == (0, 1) and "notes.txt" in err
    (tmp_path / "cut.png").write_bytes(photo.read_bytes()[:999])
    status, out, err = cli("run", cast_bundle, tmp_path)
    assert (status, out.count("\n")) == (1, 1) and "cut.png: the picture is damaged" in err


@pytest.mark.parametrize("command", ["run", "inspect"])
def test_a_bad_bundle_is_named_with_the_cause(cli, cast_bundle, photo, tmp_path, command):
    fields = bundle.read(cast_bundle).fields
    (tmp_path / "cut.rkb").write_bytes(cast_bundle.read_bytes()[:-9])
    (tmp_path / "hollow.rkb").write_bytes(bundle.encode({**fields, "machine": {}}))
    causes = {
        "gone.rkb": "No such file",
        "cut.rkb": "damaged",
        "hollow.rkb": "machine",
        "pair.png": "not a rankeye",
    }
    for name, cause in causes.items():
        status, out, err = cli(command, tmp_path / name, *[photo] * (command == "run"))
        assert (status, out, err.count("\n")) == (1, "", 1)
        assert f"{name}: {cause}" in err


def test_a_saved_picture_has_a_box_of_each_colour(cli, cast_bundle, photo, tmp_path):
    known, stranger = sightings(cli("run", cast_bundle, photo, "--json", "--save", tmp_path / "out.png")[1])
    with Image.open(tmp_path / "out.png") as saved:
        for sighting, colour in [(known, KNOWN_COLOUR), (stranger, STRANGER_COLOUR)]:
            x, y, _, height = sighting["box"]
            assert saved.getpixel((x, y + height // 2)) == colour


@pytest.mark.parametrize("name", ["out.gif", "out.webp", "out.mp4", "out.mkv", "OUT.MOV"])
def test_a_saved_clip_keeps_its_pace(cli, cast_bundle, clip, tmp_path, name):
    assert cli("run", cast_bundle, clip, "--save", tmp_path / name)[0] == 0
    frames = list(open_source(tmp_path / name))
    assert [frame.time for frame in frames] == pytest.approx([0, 0.04, 0.08])
    assert frames[0].size == (320, 240)


@pytest.mark.parametrize("name", ["out.mp4", "out"])
def test_pictures_of_mixed_sizes_are_all_saved(cli, cast_bundle, pair, tmp_path, name):
    for folder, size in [("a", (161, 121)), ("b", (1, 1)), ("c", (90, 300))]:
        (tmp_path / "in" / folder).mkdir(parents=True)
        pair.resize(size).save(tmp_path / "in" / folder / "same.jpg")
    assert cli("run", cast_bundle, tmp_path / "in", "--save", tmp_path / name)[0] == 0
    assert len(list(open_source(tmp_path / name))) == 3


def test_saving_never_overwrites_the_source(cli, cast_bundle, photo, tmp_path):
    before = photo.read_bytes()
    for source, out in [(photo, photo), (tmp_path, photo), (tmp_path, tmp_path), (f"virtual:{photo}", photo)]:
        status, _, err = cli("run", cast_bundle, source, "--save", out)
        assert status == 1 and "write over the source" in err
    assert cli("run", cast_bundle, photo, "--save", tmp_path)[0] == 0
    assert photo.read_bytes() == before


@pytest.mark.parametrize(
    "name", ["a.png", "a.jpg", "a.gif", "a.webp", "a.mp4", "a.mkv", "a.mov", "a/000000-pair.jpg"]
)
def test_saving_is_private_and_replaces_only_an_earlier_copy(cli, cast_bundle, photo, tmp_path, name):
    file, out = tmp_path / name, tmp_path / name.partition("/")[0]
    for _ in range(2):
        assert cli("run", cast_bundle, photo, "--save", out)[0] == 0
        assert (file.stat().st_mode | out.stat().st_mode) & 0o077 == 0
    file.write_bytes(b"a holiday photo")
    file.chmod(0o644)
    status, _, err = cli("run", cast_bundle, photo, "--save", out)
    assert status == 1 and f"{file}: " in err and "--replace" in err
    assert file.read_bytes() == b"a holiday photo"
    assert cli("run", cast_bundle, photo, "--save", out, "--replace")[0] == 0
    assert file.stat().st_mode & 0o077 == 0 and len(list(open_source(file))) == 1


def test_what_was_saved_from_a_pipe_has_no_original_and_is_kept(cli, cast_bundle, pair, tmp_path):
    (tmp_path / "raw").write_bytes(pair.tobytes())
    command = "run", cast_bundle, tmp_path / "raw", "--size", "320x240", "--save", tmp_path / "a.mp4"
    assert [cli(*command)[0], cli(*command)[0]] == [0, 1]


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_rotate_sets_a_picture_upright_and_boxes_refer_to_that(
    cli, cast_bundle, pair, photo, tmp_path, degrees
):
    pair.rotate(degrees, expand=True).save(tmp_path / "turned.png")
    turned = cli("run", cast_bundle, tmp_path / "turned.png", "--json", "--rotate", degrees)[1]
    assert sightings(turned) == sightings(cli("run", cast_bundle, photo, "--json")[1]) != []


@pytest.mark.parametrize(
    ("name", "cause"),
    [("a.jpg", "several frames"), ("a.heic", "cannot save"), ("no/a.mp4", "does not exist")],
)
def test_an_unsuitable_output_is_explained(cli, cast_bundle, clip, tmp_path, name, cause):
    status, _, err = cli("run", cast_bundle, clip, "--save", tmp_path / name)
    assert status == 1 and cause in err and not (tmp_path / name).exists()


def test_an_animation_past_its_limit_keeps_its_start(cli, cast_bundle, clip, tmp_path, monkeypatch):
    monkeypatch.setattr(writers, "MAX_ANIMATION_PIXELS", 2 * 320 * 240)
    status, _, err = cli("run", cast_bundle, clip, "--save", tmp_path / "a.gif")
    assert status == 1 and "save to .mp4" in err
    assert len(list(open_source(tmp_path / "a.gif"))) == 2


def test_inspect_accounts_for_the_bytes(cli, cast_bundle):
    summary = json.loads(cli("inspect", cast_bundle, "--json")[1])
    assert (summary["kind"], set(summary["names"])) == ("recognizer", set(CAST))
    assert summary["bytes"] == cast_bundle.stat().st_size
    assert 0 < summary["bytes"] - sum(part["bytes"] for part in summary["parts"].values()) < 300
    text = cli("inspect", cast_bundle)[1]
    assert all(word in text for word in [*CAST, "detector", "machine", *summary["parts"]])


def test_a_persons_name_stays_text(cli, cast_bundle, photo, tmp_path):
    fields = bundle.read(cast_bundle).fields
    fields["names"] = [f"\x1b[2J\n{name}" for name in fields["names"]]
    (tmp_path / "a.rkb").write_bytes(bundle.encode(fields))
    for arguments in (
        ["inspect", tmp_path / "a.rkb"],
        ["run", tmp_path / "a.rkb", photo, "--save", tmp_path / "a.jpg"],
    ):
        status, out, _ = cli(*arguments)
        assert status == 0 and r"\x1b[2J\nfringe" in out and "\x1b" not in out
    assert sightings(cli("run", tmp_path / "a.rkb", photo, "--json")[1])[0]["name"] == "\x1b[2J\nfringe"


def test_a_picture_of_the_wrong_shape_is_passed_over_in_a_folder(cli, tmp_path):
    kept = Path(__file__).parents[1] / "bundles" / "kept"
    (tmp_path / "part").mkdir()
    stills = [Image.new("L", (50, 200), level) for level in (0, 9)]
    stills[0].save(tmp_path / "part/1.png", save_all=True, append_images=stills[1:])
    shutil.copy(kept / "cut-out.png", tmp_path / "part/2.png")
    for command, answered in ("run", '2.png", "sightings": [{'), ("evaluate", '"frames": 1,'):
        status, out, err = cli(command, kept / "cut-out.rkb", tmp_path, "--json")
        assert (status, err.count("\n")) == (1, 1) and "1.png: a 50x200 frame" in err and answered in out
    assert cli("run", kept / "cut-out.rkb", tmp_path / "part/1.png")[:2] == (1, "")

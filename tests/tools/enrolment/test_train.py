import os
import stat

import numpy as np
import pytest
from PIL import Image

from rankeye import Recognizer
from rankeye_tools.drawn import CAST, STRANGER, Pose, photos
from rankeye_tools.drawn.faces import Face
from rankeye_tools.drawn.scenes import room, scene


def names(bundle, looks):
    model = Recognizer.load(bundle)
    return {sighting.name for frame in photos(looks, 3, seed=9) for sighting in model.identify(frame)}


def together(left, right, sizes=(30, 30), seed=0):
    poses = Pose(85, 100, sizes[0]), Pose(235, 100, sizes[1])
    return scene(room(seed=seed), zip((Face(left), Face(right)), poses, strict=True), seed)


@pytest.fixture
def train(cli, tmp_path):
    return lambda *options: cli("train", tmp_path / "photos", "-o", tmp_path / "out.rkb", *options)


def test_one_person_with_one_photo(save, train, tmp_path):
    save(tmp_path / "photos" / "beard", photos(CAST["beard"], 1))
    status, out, err = train()
    assert (status, err) == (0, "")
    assert "beard: 1 view\n" in out
    assert names(tmp_path / "out.rkb", CAST["beard"]) == {"beard"}
    assert names(tmp_path / "out.rkb", CAST["fringe"]) == {None}
    if os.name == "posix":
        assert stat.S_IMODE((tmp_path / "out.rkb").stat().st_mode) == 0o600


def test_large_photos_tight_crops_and_clips(save, train, tmp_path, cast_bundle):
    large, cropped, clip = (tmp_path / "photos" / name for name in CAST)
    frames = [photos(looks, 3) for looks in CAST.values()]
    save(large, [np.asarray(Image.fromarray(frames[0][0]).resize((4000, 3000)))], ".jpg")
    x, y, width, height = Recognizer.load(cast_bundle).identify(frames[1][0])[0].box
    save(cropped, [frames[1][0][y + height // 8 : y + height, x + 3 : x + width - 3]])
    clip.mkdir()
    first, *rest = map(Image.fromarray, frames[2])
    first.save(clip / "clip.gif", save_all=True, append_images=rest)
    status, out, err = train()
    assert (status, err) == (0, "")
    assert f"{clip.name}: 3 views" in out
    for name, looks in CAST.items():
        assert names(tmp_path / "out.rkb", looks) == {name}


def test_each_unusable_file_is_listed_with_its_cause(save, train, tmp_path):
    folder = tmp_path / "photos" / "beard"
    save(folder, [*photos(CAST["beard"], 1), scene(room(), [])])
    (folder / "cut.png").write_bytes((folder / "0.png").read_bytes()[:500])
    (folder / ".DS_Store").write_bytes(b"x")
    (folder.parent / "loose.jpg").write_bytes(b"x")
    status, _, err = train()
    assert status == 0
    assert len(err.splitlines()) == 3
    assert "1.png: not used: no face was found" in err
    assert "cut.png: not used: the picture is damaged" in err
    assert "loose.jpg: not used: it is in no name's folder" in err


def test_a_failure_leaves_the_old_bundle(save, train, tmp_path):
    (tmp_path / "out.rkb").write_bytes(b"old")
    (tmp_path / "photos").mkdir()
    status, _, err = train()
    assert status == 1
    assert "photos: the folder is empty" in err
    save(tmp_path / "photos" / "beard", photos(CAST["beard"], 1))
    save(tmp_path / "photos" / "nobody", [scene(room(), [])])
    status, _, err = train()
    assert status == 1
    assert "nobody: no usable face" in err
    assert (tmp_path / "out.rkb").read_bytes() == b"old"


def test_among_several_faces_the_one_who_recurs_is_enrolled(save, train, tmp_path):
    beard, fringe = CAST["beard"], CAST["fringe"]
    save(tmp_path / "photos" / "beard", [together(fringe, beard, (40, 26)), *photos(beard, 1)])
    status, out, err = train()
    assert (status, err) == (0, "")
    assert "beard: 2 views" in out
    assert names(tmp_path / "out.rkb", fringe) == {None}


def test_a_stranger_is_not_taken_for_being_the_only_one_alone(save, train, tmp_path):
    beard, folder = CAST["beard"], tmp_path / "photos" / "beard"
    fringe = CAST["fringe"]
    save(folder, [*photos(STRANGER, 1), *(together(beard, fringe, (46, 18), seed) for seed in (0, 1))])
    status, out, err = train()
    assert status == 0 and "beard: 2 views" in out and "0.png: not used: its face is missing" in err
    assert names(tmp_path / "out.rkb", beard) == {"beard"}
    assert names(tmp_path / "out.rkb", STRANGER) == {None}
    save(folder, [*photos(STRANGER, 1), *(together(beard, fringe, seed=seed) for seed in (0, 1))])
    status, _, err = train()
    assert status == 1 and "unclear which is meant" in err


def test_a_bystander_is_never_taken_silently(save, train, tmp_path):
    save(tmp_path / "photos" / "beard", [together(CAST["beard"], STRANGER)])
    status, _, err = train()
    assert status == 1
    assert "0.png: not used: it has several faces" in err
    save(tmp_path / "photos" / "beard", [together(CAST["beard"], STRANGER, (46, 18))])
    status, _, err = train()
    assert status == 0
    assert "much the largest was taken" in err


@pytest.mark.parametrize(("own", "photo", "usable"), [(8, 0, True), (3, 0, False), (2, 1, True)])
def test_someone_who_passes_through_a_clip_is_not_enrolled(save, train, tmp_path, own, photo, usable):
    folder = tmp_path / "photos" / "beard"
    save(folder, photos(CAST["beard"], photo, seed=5))
    first, *rest = map(Image.fromarray, [*photos(STRANGER, 3), *photos(CAST["beard"], own)])
    first.save(folder / "clip.gif", save_all=True, append_images=rest)
    status, out, err = train()
    if usable:
        assert f"beard: {own + photo} views" in out and "clip.gif: not used in 3 of" in err
        assert names(tmp_path / "out.rkb", STRANGER) == {None}
    else:
        assert status == 1 and "it shows several people" in err


def test_real_frames_from_another_sitting(cli, shared, tmp_path):
    assert cli("train", shared / "orl" / "enrol", "-o", tmp_path / "orl.rkb")[0] == 0
    model = Recognizer.load(tmp_path / "orl.rkb")
    probes = sorted((shared / "orl" / "probe").glob("*/*"))
    right = [
        [s.name for s in model.identify(np.asarray(Image.open(path)))] == [path.parent.name]
        for path in probes
    ]
    assert np.mean(right) > 0.85


def test_a_sideways_clip_is_told_even_if_it_begins_empty(train, tmp_path):
    frames = [scene(room(), [], seed) for seed in range(3)] + photos(CAST["beard"], 10)
    first, *rest = (Image.fromarray(np.rot90(frame)) for frame in frames)
    (folder := tmp_path / "photos" / "beard").mkdir(parents=True)
    first.save(folder / "clip.gif", save_all=True, append_images=rest)
    status, _, err = train()
    assert status == 1 and "give --rotate 90" in err

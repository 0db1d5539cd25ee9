import os
import shutil
import signal
import threading
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import uniform_filter1d

from rankeye_models.faces import face_model
from rankeye_sensor import Frame
from rankeye_tools.drawn import CAST, STRANGER, Face, Pose, photos, room, scene
from rankeye_tools.enrolment.judges import Album, FaceJudge, Unfit


@pytest.fixture(scope="module")
def sitting():
    """Varied frames of the stranger, each held for a second."""
    turns = [(0, 0, 30), (0.5, -1, 44), (-0.5, 1, 26), (0.3, 1, 25), (-0.4, -1, 40), (0.6, 0, 34)]
    poses = [Pose(160, 100, eyes, 0, yaw, lamp) for yaw, lamp, eyes in turns]
    return [frame for pose in poses for frame in [scene(room(), [(Face(STRANGER), pose)])] * 5]


def test_the_round_trip_from_a_board(start, cli, sitting, views, tmp_path):
    folder = tmp_path / "photos" / "Zoë"
    kept = {}
    for count in (3, 6):
        capture = start("capture", "-", folder, "--count", 3)
        with suppress(BrokenPipeError):  # it stops reading once it has enough
            capture.show(*sitting)
        status, out, err = capture.ended()
        assert (status, err) == (0, "") and "Saved 3 frames" in out
        files = {path: path.read_bytes() for path in folder.iterdir()}
        assert len(files) == count and kept.items() <= files.items() and len(set(files.values())) == 3
        kept = files
    assert {path.stat().st_mode & 0o777 for path in [folder, *kept]} == {0o700, 0o600}
    assert np.array_equal(Image.open(min(kept)), sitting[0])
    assert cli("train", tmp_path / "photos", "-o", tmp_path / "family.rkb")[0] == 0
    run = start("run", tmp_path / "family.rkb", "-", "--events")
    run.show(views["stranger"])
    assert "is Zoë" in run.finish()[1]


@pytest.mark.parametrize(
    ("problem", "spoil"),
    [
        ("no face", lambda views: views["empty"]),
        ("too dark", lambda views: views["beard"] // 8),
        ("too dark", lambda views: views["empty"] // 8),
        ("too bright", lambda views: views["empty"] // 16 + 240),
        ("too bright", lambda views: (255 * (views["beard"] / 255) ** 0.2).astype(np.uint8)),
        ("too far", lambda views: scene(room(), [(Face(CAST["beard"]), Pose(160, 100, 17))])),
        ("several faces", lambda views: views["both"]),
        ("blurred", lambda views: uniform_filter1d(views["beard"], 9, axis=1)),
    ],
)
def test_it_says_what_is_wrong_and_shows_it(cli, views, tmp_path, problem, spoil):
    Image.fromarray(spoil(views)).save(tmp_path / "a.png")
    status, out, err = cli("capture", tmp_path / "a.png", tmp_path / "out")
    assert status == 1 and out.startswith(problem) and problem in err
    assert os.listdir(tmp_path / "out") == [".refused.pgm"]
    assert np.array_equal(Image.open(tmp_path / "out" / ".refused.pgm"), spoil(views))


def test_someone_else_at_the_same_camera_is_not_kept():
    album = Album(FaceJudge(face_model(), str))
    first, other = (photos(looks, 1)[0] for looks in (CAST["beard"], CAST["fringe"]))
    assert album.offer(Frame(first.data, "camera", first.shape[::-1]))
    with pytest.raises(Unfit, match="the same person"):
        album.offer(Frame(other.data, "camera", other.shape[::-1]))


def test_someone_who_keeps_still_is_saved_once_and_may_stop(start, views, tmp_path):
    capture = start("capture", "-", tmp_path)
    capture.show(*[views["beard"]] * 20)
    capture.out.until("saved 1 of 20")
    capture.send_signal(signal.SIGINT)
    assert capture.ended()[::2] == (130, "") and len(os.listdir(tmp_path)) == 1


def test_a_flashing_camera_gives_its_lit_frames(start, sitting, tmp_path):
    capture = start("capture", "-", tmp_path)
    capture.show(*[frame // (1 + 19 * (number % 2)) for number, frame in enumerate(sitting)])
    status, out, _ = capture.finish()
    assert status == 0 and "15 too dark" in out and 3 <= len(os.listdir(tmp_path)) <= 6


@pytest.mark.parametrize("live", [[], ["--live"]])
@pytest.mark.parametrize("command", ["add", "capture"])
def test_an_endless_source_is_watched_for_a_while(cli, cast_bundle, views, y4m, tmp_path, command, live):
    def camera():
        with suppress(BrokenPipeError), open(tmp_path / "camera", "wb") as pipe:
            while not done.wait(0.02):
                pipe.write(y4m([views["stranger"]]))

    os.mkfifo(tmp_path / "camera")
    done = threading.Event()
    threading.Thread(target=camera, daemon=True).start()
    family = shutil.copy(cast_bundle, tmp_path)
    arguments = (
        [family, "Zoë", tmp_path / "camera"] if command == "add" else [tmp_path / "camera", tmp_path / "out"]
    )
    status, out, _ = cli(command, *arguments, "--seconds", 0.3, *live)
    done.set()
    assert status == 0 and ("4 names" if command == "add" else "Saved 1 frame") in out

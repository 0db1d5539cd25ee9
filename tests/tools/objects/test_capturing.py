import numpy as np
import pytest
from PIL import Image

from rankeye_sensor import Frame, grey_pixels
from rankeye_tools.drawn.parts import Laid, bench, lay
from rankeye_tools.enrolment.judges import SceneJudge, Unfit


def saved(folder):
    return [np.asarray(Image.open(path)) for path in sorted(folder.glob("[0-9]*.pgm"))]


def test_only_new_views_of_one_whole_part_are_kept(cli, folders, tmp_path):
    Image.fromarray(bench()).save(empty := tmp_path / "empty.png")
    key, bolt = Laid("key", 160, 120), Laid("bolt", 160, 120)
    scenes = [[], [key._replace(x=5)], [key], [key._replace(x=200)], [key, bolt._replace(x=50)], [bolt]]
    scenes.append([Laid("gear", 200, 120, 150), Laid("washer", 50, 120, 70)])
    frames = [lay(bench(), parts) for parts in scenes]
    source = folders("camera", {"": frames})
    status, out, _ = cli("capture", source, tmp_path / "key", "--objects", "--empty", empty)
    assert status == 0 and np.array_equal(saved(tmp_path / "key"), [frames[2], frames[5]])
    assert all(cause in out for cause in ("nothing there", "cut off", "nothing new", "several parts"))
    assert cli("capture", source, tmp_path / "crops", "--empty", empty, "--crop")[0] == 0
    assert [view.shape[1] < 170 for view in saved(tmp_path / "crops")] == [True, True]


def test_without_the_empty_scene_an_object_must_rest(cli, tmp_path):
    frames = [lay(bench(), [Laid("key", x, 120)]) for x in (40, 80, 120, 160, 160, 160)]
    clip = tmp_path / "clip.y4m"
    clip.write_bytes(b"YUV4MPEG2 W320 H240 F5:1 Cmono\n" + b"".join(b"FRAME\n" + f.tobytes() for f in frames))
    status, out, _ = cli("capture", clip, tmp_path / "key", "--objects")
    (view,) = saved(tmp_path / "key")
    assert status == 0 and "moving" in out and view[120, 180] > 150


@pytest.mark.parametrize("level", [0, 255])
def test_an_empty_scene_may_be_black_or_backlit(cli, folders, tmp_path, level):
    scene = np.full((120, 160), level, np.uint8)
    assert cli("capture", folders("camera", {"": [scene] * 2}), tmp_path / "scene", "--scene")[0] == 0
    assert np.array_equal(saved(tmp_path / "scene"), [scene])


def test_a_camera_settles_before_its_empty_scene_is_taken():
    judge, frame = SceneJudge(live=True), Frame(grey_pixels(bytes(4), 2, 2), "camera", (2, 2), 7.0)
    with pytest.raises(Unfit, match="settling"):
        judge.shot(frame)
    assert judge.shot(frame._replace(time=8.0)).frame.time == 8

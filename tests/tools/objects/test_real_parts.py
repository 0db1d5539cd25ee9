"""The defaults on real photos and clips. These skip without the data."""

import re

import pytest

from rankeye_lab.benchmarks.datasets import load_frames
from rankeye_lab.benchmarks.fixed_camera import load_objects
from rankeye_lab.benchmarks.real_objects import RATES, RESTS
from rankeye_lab.benchmarks.systems import loaded
from rankeye_models import enrol_objects


@pytest.mark.parametrize("mode", ["whole_frame", "empty"])
def test_components_are_named_and_diodes_are_not(shared, mode):
    views, probes = (load_objects(shared / "parts" / "components" / part) for part in ("enrol", "probe"))
    model = loaded(enrol_objects(views, **{mode: probes["background"][0] if mode == "empty" else True}))
    named = [
        (kind, s.name) for kind, frames in probes.items() for f in frames for s in model.identify(f) if s.name
    ]
    assert len(named) >= 43 and all(kind == name for kind, name in named)


def test_train_warns_of_views_60_degrees_apart_but_not_of_20(shared, cli, folders, tmp_path):
    views = load_objects(shared / "coil20" / "enrol")
    views = {"close": views["obj01"], "sparse": views["obj05"][::3], "round": views["obj15"][::3]}
    command = "train", "--whole-frame", folders("views", views), "--false-accepts", "0.0001"
    status, out, errors = cli(*command, "-o", tmp_path / "p.rkb")
    assert status == 0 and int(re.search(r"Tried close: .* (\d+) of 18 held-out", out)[1]) < 0.7 * 18
    assert re.findall(r"(\w+): it is often missed", errors) == ["sparse"]


@pytest.mark.parametrize(
    ("clip", "expected"), [("bottles", ["bottle"] * len(RESTS)), ("cars", ["car", None, None, None])]
)
def test_each_part_in_a_clip_has_one_track(shared, clip, expected):
    folder = shared / "parts" / clip
    stream = loaded(
        enrol_objects(load_objects(folder / "enrol"), empty=load_frames(folder / "empty.png")[0])
    ).stream()
    frames = enumerate(load_frames(folder / "clip.mp4"))
    seen = {s.track: s.name for number, frame in frames for s in stream.push(frame, number / RATES[clip])}
    assert list(seen.values()) == expected

"""The same pixels give the same bits: compiled here, interpreted, and compiled for ARM under qemu-user."""

import itertools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import msgpack
import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rankeye_models import RVC, RVR, SVC, SVR, OpenSetSVC, Windows, export
from rankeye_models.vision.settings import Histograms, PatchLayout, WindowLayout
from rankeye_tools import drawn
from rankeye_tools.cli import main

HERE = Path(__file__).parent
PROJECT = HERE.parents[1]
RUNTIME = PROJECT / "edge" / "rankeye"


def packed(frame):
    return frame.shape, frame.tobytes()


def settings(random):
    """Fields that serve as a detector and also as a patch."""
    for shift, bins, ranked, degree in [(0, 2, False, 1), (1, 8, True, 3), (2, 1, True, 2), (1, 1, False, 3)]:
        histograms = Histograms(cell_shift=shift, bins=bins, ranked=ranked, degree=degree, reach=degree)
        tests = [
            {
                "factors": factors,
                "entries": random.integers([3, 3, 8], size=(factors, 3), dtype=np.uint8).tobytes(),
                "log_weights": random.integers(-30, 30, bins, dtype=np.int16).tobytes(),
                "low": 20 * factors,
                "shift": 4,
                "table": random.integers(-100, 128, 16, dtype=np.int8).tobytes(),
                "bound": -100,
            }
            for factors in (1, 3, 5)
        ]
        window = WindowLayout(histograms, (13, 21), columns=3, rows=3, span=4, margin=1)
        yield PatchLayout(histograms, 30, 24, 28, 6).fields() | window.fields() | {"tests": tests}


def machines(folder, rows, labels):
    """A bundle for each kind of kernel, scaling and answer."""
    scaled, projected = make_pipeline(StandardScaler(), SVC()), make_pipeline(PCA(2), SVC(kernel="poly"))
    for estimator in scaled, projected, OpenSetSVC(), RVC(kernel="linear"), RVR(), SVR():
        export(estimator.fit(rows, labels), folder / "machine.rkb", rows)
        yield (folder / "machine.rkb").read_bytes()
    windows = Windows(12, 1).cut(rows)
    model = make_pipeline(Windows(12), StandardScaler(), SVR()).fit(windows, rows[11:, 0])
    yield export(model, None, windows).data


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")
    for name, looks in drawn.CAST.items():
        (folder / "people" / name).mkdir(parents=True)
        for number, photo in enumerate(drawn.photos(looks, 4)):
            Image.fromarray(photo).save(folder / "people" / name / f"{number}.png")
    assert not main(["train", str(folder / "people"), "-o", str(folder / "drawn.rkb")])
    random = np.random.default_rng(0)
    frames = [frame for frame, _ in drawn.parade(drawn.CAST | {"stranger": drawn.STRANGER}, 2)]
    frames += [frames[3][:, 1:].repeat(2, 0).repeat(2, 1)[1:, 1:], np.full((1, 1), 255, np.uint8)]
    frames += [255 * random.integers(2, size=(99, 131), dtype=np.uint8)]
    rows, labels = load_iris(return_X_y=True)
    fields = {
        "machines": list(machines(folder, rows, labels)),
        "rows": [*(rows + random.normal(0, 0.1, rows.shape))[::3].tolist(), [1e9, 0, 0, 0]],
        "bundle": (folder / "drawn.rkb").read_bytes(),
        "frames": [packed(frame) for frame in frames],
        "small": packed(drawn.photos(drawn.STRANGER, 1)[0][::4, ::5]),
        # Long enough for the face to settle, and be followed by its likeness.
        "clip": [packed(np.roll(frames[2], 2 * step, axis=1)) for step in range(12)],
        "kept": [
            (path.with_suffix(".rkb").read_bytes(), packed(np.asarray(Image.open(path))))
            for path in sorted((PROJECT / "tests" / "bundles" / "kept").glob("*.png"))
        ],
        "settings": list(settings(random)),
    }
    (folder / "cases").write_bytes(msgpack.packb(fields))
    return folder / "cases"


def answers(command, cases, **environment):
    command = [*command, HERE / "answers.py", cases]
    return json.loads(subprocess.check_output(command, env=os.environ | environment))


@pytest.fixture(scope="module")
def native(cases):
    found = answers([sys.executable], cases)
    if not found["compiled"]:
        pytest.skip("needs the compiled runtime")
    sightings = list(itertools.chain(*found["sightings"]))
    assert len(sightings) >= 10
    assert {nearest for _, _, nearest, _ in sightings} == set(drawn.CAST)
    assert any(found["sensed"]) and all(found["followed"][4:]) and all(found["kept"])
    assert {answer for answer, _ in found["machines"][0]} == {0, 1, 2, None}
    return found


def test_interpreted(cases, native, tmp_path):
    fields = msgpack.unpackb(cases.read_bytes())
    fewer = {"frames": fields["frames"][:3] + fields["frames"][-2:], "clip": fields["clip"][:4]}
    (cases := tmp_path / "fewer").write_bytes(msgpack.packb(fields | fewer))  # as a face takes seconds
    native = answers([sys.executable], cases)
    assert any(native["sightings"])
    shutil.copytree(RUNTIME, tmp_path / "rankeye", ignore=shutil.ignore_patterns("*.so", "*.pyd"))
    path = os.pathsep.join([str(tmp_path), str(PROJECT / "firmware_iface")])
    assert answers([sys.executable], cases, PYTHONPATH=path) == native | {"compiled": False}


@pytest.mark.parametrize(
    ("arch", "processor", "differences"),
    [
        ("armhf", "cortex-a7", {"bits": 32, "neon": True}),
        ("armhf", "cortex-a7,neon=off", {"bits": 32}),
        ("arm64", "cortex-a53", {}),
    ],
)
def test_on_arm(arch, processor, differences, installed, request):
    installed(arch)
    cases, native = request.getfixturevalue("cases"), request.getfixturevalue("native")
    found = answers([HERE / "cross.sh", arch, "python"], cases, PYTHON=sys.executable, QEMU_CPU=processor)
    assert found == native | differences

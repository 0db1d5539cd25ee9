"""Every feature, small and large, through Python and through the command, on drawn and made-up data.

`make bench` times these. Otherwise each runs once, untimed, and the largest sizes are left out.
"""

import shutil
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from PIL import Image

from rankeye import Machine, Recognizer, bundle
from rankeye_models import SVC, enrol, export
from rankeye_models.faces import face_model
from rankeye_models.gallery.gallery import Gallery
from rankeye_models.gallery.individual import Individual
from rankeye_models.gallery.origins import Origin
from rankeye_tools.drawn import CAST, STRANGER, Face, Pose, photos, room, scene


def pytest_generate_tests(metafunc):
    timed = metafunc.config.getoption("benchmark_enable")
    for name, sizes in {"people": [1, 4, 500], "rows": [100, 3000, 100_000]}.items():
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, sizes if timed else sizes[:2])


def rankeye(*arguments):
    command = [sys.executable, "-m", "rankeye_tools", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def thrice(benchmark, job, *arguments):
    return benchmark.pedantic(job, arguments, rounds=3)


def crowd(width, height, faces):
    face = Face(CAST["beard"])
    return scene(
        room(width, height), [(face, Pose(64 + 160 * (n % 4), 56 + 240 * (n // 4), 28)) for n in range(faces)]
    )


@pytest.fixture(scope="module")
def model(cast_bundle):
    return Recognizer.load(cast_bundle)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("photos")
    for name, looks in {**CAST, "stranger": STRANGER}.items():
        (root / name).mkdir()
        for number, frame in enumerate(photos(looks, 4)):
            Image.fromarray(frame).save(root / name / f"{number}.jpg")
    return root


@cache
def gallery_of(people):
    """The bearded one, and made-up vectors for the others."""
    gallery = Gallery.read(bundle.decode(enrol({"beard": photos(CAST["beard"], 4)}), "beard"))
    width = gallery.policy.dimensions
    random = np.random.default_rng(0)
    for number in range(people - 1):
        views = random.normal(0, 25, width) + random.normal(0, 20, (10, width))
        gallery.named[f"person {number}"] = Individual(
            np.clip(views, -127, 127).astype(np.int8), [Origin()] * 10, []
        )
    return gallery


@cache
def table(rows):
    random = np.random.default_rng(0)
    labels = random.integers(3, size=rows)
    return random.normal(size=(rows, 12)) + 3 * np.eye(12)[labels], labels


@cache
def fitted(rows):
    return SVC().fit(*table(rows))


@pytest.fixture
def machine_path(tmp_path):
    export(fitted(3000), tmp_path / "m.rkb", sample=table(3000)[0])
    return tmp_path / "m.rkb"


@pytest.mark.parametrize(
    ("width", "height", "faces"),
    [(128, 128, 1), (320, 240, 0), (320, 240, 1), (640, 480, 8), (1920, 1080, 1)],
)
def test_identify(benchmark, model, width, height, faces):
    assert [s.nearest for s in benchmark(model.identify, crowd(width, height, faces))] == ["beard"] * faces


@pytest.mark.parametrize("faces", [0, 1, 8])
def test_stream(benchmark, model, faces):
    assert len(benchmark(model.stream().push, crowd(640, 480, faces))) == faces


def test_identify_among(benchmark, people):
    model = Recognizer(bundle.decode(gallery_of(people).bundle(), "gallery"))
    assert benchmark(model.identify, crowd(320, 240, 1))[0].name == "beard"


def test_fit_gallery(benchmark, people):
    assert len(thrice(benchmark, gallery_of(people).bundle)) > len(bundle.encode(face_model().fields))


def test_load(benchmark, people, tmp_path):
    (tmp_path / "g.rkb").write_bytes(gallery_of(people).bundle())
    assert len(benchmark(Recognizer.load, tmp_path / "g.rkb").names) == people


def test_train_command(benchmark, folder, tmp_path):
    assert "4 names" in thrice(benchmark, rankeye, "train", folder, "-o", tmp_path / "g.rkb")


def test_add_command(benchmark, people, folder, tmp_path):
    (tmp_path / "g.rkb").write_bytes(gallery_of(people).bundle())
    out = thrice(benchmark, rankeye, "add", tmp_path / "g.rkb", "new", folder / "stranger")
    assert f"{people + 1} names" in out


def test_remove_command(benchmark, cast_bundle, tmp_path):
    assert "2 names" in thrice(
        benchmark, lambda: rankeye("remove", shutil.copy(cast_bundle, tmp_path), "beard")
    )


@pytest.mark.parametrize(("command", "lines"), [("run", 16), ("evaluate", 6)])
def test_folder_command(benchmark, cast_bundle, folder, command, lines):
    assert len(thrice(benchmark, rankeye, command, cast_bundle, folder).splitlines()) == lines


def test_fit(benchmark, rows):
    assert thrice(benchmark, SVC().fit, *table(rows)).score(*table(100)) > 0.9


def test_export(benchmark, rows, tmp_path):
    estimator, (x, _) = fitted(rows), table(rows)
    thrice(benchmark, lambda: export(estimator, tmp_path / "m.rkb", sample=x))
    assert Machine.load(tmp_path / "m.rkb").predict(x[0]) == estimator.predict(x[:1])[0]


def test_predict_one(benchmark, machine_path):
    assert benchmark(Machine.load(machine_path).predict, [0, 3] + [0] * 10) == 1


def test_predict_many(benchmark, machine_path, rows):
    x, labels = table(rows)
    assert np.mean(thrice(benchmark, Machine.load(machine_path).predict_many, x) == labels) > 0.9


def test_fit_command(benchmark, rows, tmp_path):
    header = ",".join([*"abcdefghijkl", "kind"])
    np.savetxt(tmp_path / "t.csv", np.column_stack(table(rows)), "%.4g", ",", header=header, comments="")
    benchmark.pedantic(rankeye, ("fit", tmp_path / "t.csv", "--target", "kind", "-o", tmp_path / "m.rkb"))
    assert len(Machine.load(tmp_path / "m.rkb").labels) == 3


def test_predict_command(benchmark, machine_path, rows, tmp_path):
    np.savetxt(tmp_path / "t.csv", table(rows)[0], "%.4g", ",")
    assert (
        len(thrice(benchmark, rankeye, "predict", machine_path, tmp_path / "t.csv").splitlines()) == rows + 1
    )

"""Makes kept/: a small bundle of each kind from drawn data, an input for each, and the answers.

    python tests/bundles/make_kept.py [KIND ...]

Later versions must open these files and answer alike, so a kind that is there is made again only by name.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rankeye import Machine, Recognizer
from rankeye_models import RVC, RVR, SVC, OpenSetSVC, enrol, enrol_objects, export
from rankeye_tools.cli import main
from rankeye_tools.drawn import CAST, STRANGER, Face, Pose, photos, room, scene
from rankeye_tools.drawn.parts import Laid, bench, lay

KEPT = Path(__file__).with_name("kept")
PARTS = "washer", "bracket"
ROWS = [[0, 0, 0], [4, 4.5, 3.5], [8, 7, 9], [12, -5, 3], [1e6, 0, 0]]


def faces():
    people = [(Face(CAST["beard"]), Pose(45, 40, 26)), (Face(STRANGER), Pose(130, 40, 26))]
    return enrol({name: photos(CAST[name], 3) for name in ("beard", "fringe")}), scene(room(176, 104), people)


def whole_frame():
    def shot(part, angle):
        return lay(bench(64, 64), [Laid(part, 32, 32, 50, angle)])

    views = {part: [shot(part, -2), shot(part, 2)] for part in PARTS}
    return enrol_objects(views, whole_frame=True), shot("bracket", 0)


def cut_out():
    empty = bench(176, 104)
    views = {part: [lay(empty, [Laid(part, 80, 50, 60, angle)]) for angle in (0, 130)] for part in PARTS}
    frame = lay(empty, [Laid("bracket", 45, 50, 60, 70), Laid("gear", 130, 52, 60)])
    return enrol_objects(views, empty=empty), frame


def searched():
    crops = {part: [lay(np.zeros((128, 128), np.uint8), [Laid(part, 64, 64, 116)])] for part in PARTS}
    return enrol_objects(crops), lay(bench(128, 104), [Laid("bracket", 60, 50, 70)])


# "faces-2" has the fields of format version 2. "windows" and each "-3" are of version 3, and the rest of 1.
RECOGNIZERS = {
    "faces": faces,
    "faces-2": faces,
    "faces-3": faces,
    "whole-frame": whole_frame,
    "cut-out": cut_out,
    "cut-out-3": cut_out,
    "searched": searched,
    "searched-3": searched,
}
MACHINES = {
    "votes": [SVC(kernel="poly", degree=2, coef0=1)],
    "open-set": [OpenSetSVC()],
    "probabilities": [PCA(2), RVC()],
    "error-bars": [RVR()],
}


def exported(path, kind):
    classes = np.arange(45) % 3
    x = 4 * classes[:, None] + np.random.default_rng(0).normal(size=(45, 3))
    y = x.sum(axis=1) if kind == "error-bars" else np.array(["low", "middle", "high"])[classes]
    export(make_pipeline(StandardScaler(), *MACHINES[kind]).fit(x, y), path, x, columns=["a", "b", "c"])
    return ROWS


def windows(path):
    """By `fit`, so that it has a code for no reading, and the examples that `add` needs. Gives windows."""
    readings = np.random.default_rng(0).normal(20, np.repeat([1, 9], 120)[:, None], (240, 3)).round(1)
    readings[5, 1] = -9999
    with tempfile.TemporaryDirectory() as folder:
        for name, rows in zip(["calm", "rough"], np.split(readings, 2), strict=True):
            np.savetxt(Path(folder, f"{name}.csv"), rows, "%g", ",", header="a,b,c", comments="")
        main(["fit", folder, "--window", "8", "--step", "6", "-o", str(path)])
    return [readings[start : start + 8].tolist() for start in (0, 130)]


def make(kind):
    path = KEPT / f"{kind}.rkb"
    if kind in RECOGNIZERS:
        data, frame = RECOGNIZERS[kind]()
        path.write_bytes(data)
        Image.fromarray(frame).save(path.with_suffix(".png"))
        return [
            {"box": s.box, "name": s.name, "score": s.score}
            for s in Recognizer.load(path).identify(frame, 48)
        ]
    rows = windows(path) if kind == "windows" else exported(path, kind)
    machine = Machine.load(path)
    return [{"row": row, "answer": machine.predict(row), "scores": machine.scores(row)} for row in rows]


if __name__ == "__main__":
    for kind in [*RECOGNIZERS, *MACHINES, "windows"]:
        if kind in sys.argv[1:] or not (KEPT / f"{kind}.json").exists():
            lines = ",\n ".join(map(json.dumps, make(kind)))
            (KEPT / f"{kind}.json").write_text(f"[{lines}]\n")

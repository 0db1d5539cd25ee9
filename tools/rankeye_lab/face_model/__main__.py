"""Rebuild the pretrained face model from its training sets, with a fixed seed."""

import argparse
import time
from pathlib import Path

import numpy as np

from rankeye import bundle
from rankeye.files import write_atomically
from rankeye_lab.benchmarks.datasets import DATA, labelled_files, load_frames
from rankeye_lab.face_model.portraits import Portrait, pose_from
from rankeye_lab.face_model.recipe import train_recognition
from rankeye_models.faces import DESCRIBER_PATH, FINDER_PATH

WEB_SET = "lfw"
CAMERA_SETS = ("faces94", "faces96", "london")
LANDMARKS = ("eye1", "eye2", "nose", "mouth1", "mouth2")
SEED = 0


def portraits(folder: Path) -> list[Portrait]:
    found = []
    for row, path in labelled_files(folder):
        if row["role"] == "train":
            points = np.array([[row[f"{name}_x"], row[f"{name}_y"]] for name in LANDMARKS], float)
            found.append(Portrait(row["person"], load_frames(path)[0], pose_from(points)))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m rankeye_lab.face_model", description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="default: %(default)s")
    options = parser.parse_args()
    if not (options.data / WEB_SET).is_dir():
        parser.error(f"{options.data / WEB_SET} is missing; docs/face-model.md lists the training sets")
    start = time.monotonic()

    def report(line: str) -> None:
        print(f"{time.monotonic() - start:5.0f} s  {line}", flush=True)

    web, *cameras = (portraits(options.data / name) for name in (WEB_SET, *CAMERA_SETS))
    fields = train_recognition(
        bundle.read(FINDER_PATH).fields, web, cameras, np.random.default_rng(SEED), report
    )
    write_atomically(DESCRIBER_PATH, bundle.encode({"kind": "model"} | fields))


if __name__ == "__main__":
    main()

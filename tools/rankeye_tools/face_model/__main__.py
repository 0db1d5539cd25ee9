"""Rebuild the pretrained face model from its training sets, with a fixed seed."""

import argparse
import time
from pathlib import Path

import numpy as np

from rankeye.files import write_atomically
from rankeye_models.faces import MODEL_PATH
from rankeye_models.faces.portraits import Portrait, pose_from
from rankeye_models.faces.recipe import build
from rankeye_tools.benchmarks.datasets import DATA, labelled_files, load_frames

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
    parser = argparse.ArgumentParser(prog="python -m rankeye_tools.face_model", description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA, help="default: %(default)s")
    parser.add_argument("-o", "--output", type=Path, default=MODEL_PATH, help="default: the shipped model")
    options = parser.parse_args()
    if not (options.data / WEB_SET).is_dir():
        parser.error(f"{options.data / WEB_SET} is missing; docs/face-model.md lists the training sets")
    start = time.monotonic()

    def report(line: str) -> None:
        print(f"{time.monotonic() - start:5.0f} s  {line}", flush=True)

    web, *cameras = (portraits(options.data / name) for name in (WEB_SET, *CAMERA_SETS))
    data = build(web, cameras, load_frames(options.data / "backgrounds" / "train"), SEED, report)
    write_atomically(options.output, data)
    report(f"wrote {options.output}, {len(data):,} bytes")


if __name__ == "__main__":
    main()

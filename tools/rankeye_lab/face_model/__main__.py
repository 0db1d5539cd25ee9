"""Rebuild the face describer and its margins, for the finder that the package holds."""

import argparse
from pathlib import Path

from rankeye.files import write_atomically
from rankeye_lab.face_model.command import begin
from rankeye_lab.face_model.distillation import STEPS
from rankeye_lab.face_model.photos import KEPT_BACK
from rankeye_lab.face_model.recipe import CAMERA_SETS, train_describer
from rankeye_models.faces import DESCRIBER_PATH


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m rankeye_lab.face_model", description=__doc__)
    parser.add_argument(
        "--work",
        type=Path,
        default=Path("build/face-model"),
        help="what a run resumes from; default: %(default)s",
    )
    parser.add_argument("--steps", type=int, default=STEPS, help="default: %(default)s")
    options, report = begin(parser, (*KEPT_BACK, *CAMERA_SETS, "teacher"))
    write_atomically(DESCRIBER_PATH, train_describer(options.data, options.work, options.steps, report))
    report(f"wrote {DESCRIBER_PATH}")


if __name__ == "__main__":
    main()

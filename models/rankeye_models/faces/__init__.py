"""The pretrained face model (docs/face-model.md). Its two halves are trained apart, so each has a file."""

from pathlib import Path

from rankeye import bundle

FINDER_PATH = Path(__file__).with_name("finder.rkb")
DESCRIBER_PATH = Path(__file__).with_name("describer.rkb")


def face_model() -> bundle.Section:
    """How to find and describe faces: all of a face bundle except the people in it."""
    return bundle.Section(
        bundle.read(FINDER_PATH).fields | bundle.read(DESCRIBER_PATH).fields, "the face model"
    )

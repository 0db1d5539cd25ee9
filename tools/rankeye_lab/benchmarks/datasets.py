"""Labelled frames, read by the product's own loader."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankeye_tools.media import open_source

Pixels = NDArray[np.uint8]
People = dict[str, list[Pixels]]

DATA = Path("../shared/data")
GALLERY_SIZE = 4
HELD_OUT = "0"  # the last digit of the FairFace people on whom the face model is measured


class Shot(NamedTuple):
    """One frame of a data set, with who is in it and where."""

    path: Path
    pixels: Pixels
    person: str
    box: tuple[float, ...]  # x, y, width, height
    sitting: str  # frames that were taken on one occasion share this


class FaceSet(NamedTuple):
    """A data set, split into the frames to enrol from and the probes to test on."""

    name: str
    enrolment: list[Shot]
    probes: list[Shot]

    @classmethod
    def load(cls, name: str, folder: Path) -> "FaceSet":
        shots: dict[str, list[Shot]] = {"enrol": [], "probe": []}
        for row, path in labelled_files(folder):
            if row["role"] in shots:
                box = tuple(float(row[key]) for key in "xywh")
                shot = Shot(path, load_frames(path)[0], row["person"], box, row.get("sitting", ""))
                shots[row["role"]].append(shot)
        return cls(name, shots["enrol"], shots["probe"])

    def galleries(self) -> list[People]:
        """The enrolled people in order of name, four to a gallery."""
        names = sorted({shot.person for shot in self.enrolment})
        return [self.gallery(names[n : n + GALLERY_SIZE]) for n in range(0, len(names), GALLERY_SIZE)]

    def gallery(self, names: Iterable[str]) -> People:
        """The enrolment frames of these people."""
        return {name: [shot.pixels for shot in self.enrolment if shot.person == name] for name in names}


def labelled_files(folder: Path) -> list[tuple[dict[str, str], Path]]:
    """Each row of a set's frames.csv, and the file that it describes."""
    with open(folder / "frames.csv", newline="", encoding="utf-8") as file:
        return [(row, folder / row["file"]) for row in csv.DictReader(file)]


def signers(data: Path) -> dict[str, list[Path]]:
    """Each person's clips."""
    folders = sorted(path for path in (data / "signers").iterdir() if path.is_dir())
    return {folder.name: sorted(folder.iterdir()) for folder in folders}


def load_frames(source: Path | str) -> list[Pixels]:
    return [np.asarray(frame.pixels) for frame in open_source(source)]

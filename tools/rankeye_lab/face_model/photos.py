"""The describer's photos: which are learnt from and which are kept back, and upright crops of them."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rankeye_lab.benchmarks.datasets import HELD_OUT, labelled_files, load_frames
from rankeye_lab.face_model.portraits import pose_from, squeeze
from rankeye_models.vision.arrays import Bytes, Floats, similarity
from rankeye_models.vision.scenes import resampled

POINTS = ("eye1", "eye2", "nose", "mouth1", "mouth2")
# People whose number ends in these digits are never learnt from.
MEASURING = (int(HELD_OUT),)
CALIBRATION = (1,)  # also for choosing among designs
KEPT_BACK = {"fairface": MEASURING + CALIBRATION, "lfw": CALIBRATION, "cfp": CALIBRATION}
CHILDREN = "0-2", "3-9"  # FairFace's ages
SIDE, SCALE = 96, 64  # of an upright crop, in pixels, and the pixels to a face's width
NARROWEST = 0.3  # a face's width over its height; a head that is turned further shows too little of it


class Photo(NamedTuple):
    person: str
    picture: Bytes
    landmarks: Floats
    labels: dict[str, str]  # the set's own columns


def landmarks_in(row: dict[str, str]) -> Floats:
    """The five points in a row of frames.csv."""
    return np.array([[row[f"{name}_x"], row[f"{name}_y"]] for name in POINTS], float)


def photos(folder: Path, digits: tuple[int, ...] = tuple(range(10))) -> Iterator[Photo]:
    """A set's training rows, of the people whose number ends in one of these digits."""
    for row, path in labelled_files(folder):
        if row["role"] == "train" and int(row["person"]) % 10 in digits:
            yield Photo(f"{folder.name}/{row['person']}", load_frames(path)[0], landmarks_in(row), row)


def to_learn_from(data: Path) -> Iterator[Photo]:
    for name, kept_back in KEPT_BACK.items():
        yield from photos(data / name, tuple(digit for digit in range(10) if digit not in kept_back))


def by_group(faces: Iterable[Photo]) -> dict[str, list[Photo]]:
    """FairFace's photos by its authors' labels for race and gender, and its children again as a group."""
    groups: dict[str, list[Photo]] = {}
    for photo in faces:
        groups.setdefault(f"{photo.labels['race']}, {photo.labels['gender'].lower()}", []).append(photo)
        if photo.labels["age"] in CHILDREN:
            groups.setdefault("Under ten", []).append(photo)
    return dict(sorted(groups.items()))


def upright(photo: Photo) -> tuple[Bytes, Floats] | None:
    """The face turned upright and brought to one size, but not stretched; None for a profile.

    With it come its landmarks there, in face widths from the crop's centre.
    """
    pose = pose_from(photo.landmarks)
    if squeeze(pose) < NARROWEST:
        return None
    (a, b, x), (c, d, y) = pose[:2]
    # A turn of the head narrows a face and a nod shortens it, so the longer axis tells its size.
    frame = similarity(max(np.hypot(b, d), np.hypot(a, c)), np.arctan2(c - b, a + d), x, y)
    crop = resampled(photo.picture, frame, similarity(SCALE, 0, SIDE / 2, SIDE / 2), SIDE, SIDE)
    return crop, (np.column_stack([photo.landmarks, np.ones(5)]) @ np.linalg.inv(frame).T)[:, :2]

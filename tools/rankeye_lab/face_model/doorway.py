"""What a door camera might see, made from the training sets: scenes with one face, and scenes with none."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator

from rankeye_lab.benchmarks.datasets import HELD_OUT, labelled_files, load_frames
from rankeye_lab.face_model.photos import landmarks_in
from rankeye_lab.face_model.portraits import ASPECT, Portrait, pose_from, skin, squeeze, widened, with_glasses
from rankeye_models.vision.arrays import Bytes, Floats, similarity, size_of
from rankeye_models.vision.scenes import (
    MIRROR,
    Scene,
    backdrop,
    coordinates,
    lit,
    photographed,
    resampled,
    varied_background,
)

# How often a face of each set is drawn. FairFace is the largest, but its crops show little around the face.
SETS = {"lfw": 1.5, "fairface": 1.0, "cfp": 2.0, "faces94": 0.7, "faces96": 1.5, "london": 6.0}
PROFILE = 0.3  # a pose that is narrower than this has a hidden eye, whose landmark is a guess
CHECKED = "1"  # the last digit of the people whom the finder is checked on, and does not learn from


class Doorway:
    """An endless supply of scenes, from some of the people and backgrounds."""

    def __init__(
        self, portraits: Sequence[Portrait], shares: Sequence[float], rooms: Sequence[Bytes]
    ) -> None:
        self.portraits, self.rooms = portraits, rooms
        self.shares = np.cumsum(shares) / np.sum(shares)

    def faces(self, count: int, random: Generator) -> Iterator[Scene]:
        for _ in range(count):
            yield self._scene(self._someone(random), _roll(random), random)

    def room(self, random: Generator) -> Bytes:
        room = varied_background(self.rooms[int(random.integers(len(self.rooms)))], random)
        return _in_dim_light(room, 0.25, random) if random.random() < 0.15 else room

    def empty(self, count: int, random: Generator) -> Iterator[Bytes]:
        """Most are rooms and streets. Some are made to look more like a face than those do."""
        for _ in range(count):
            kind, room = random.random(), self.rooms[int(random.integers(len(self.rooms)))]
            if kind < 0.3:
                yield self._beside_a_face(random)
            elif kind < 0.45:  # on its side or its head, a portrait still has hair, skin and clothes
                yield self._scene(self._someone(random), random.uniform(0.45, 1.55) * np.pi, random).picture
            elif kind < 0.5:  # or the border of a tight crop would pass for a sign of a face
                top, left = random.integers(np.array(room.shape) - 80)
                cut = Portrait("", room[top : top + 80, left : left + 80], similarity(63, 0, 40, 40))
                yield self._scene(cut, _roll(random), random).picture
            else:
                room = self.room(random)
                room = _symmetric(room, random) if random.random() < 0.3 else room
                yield _printed(room, random) if random.random() < 0.15 else room

    def _beside_a_face(self, random: Generator) -> Bytes:
        """What a portrait shows from the mouth down or, unless others may be there, from an eye outwards."""
        while True:
            person, picture, pose = self._someone(random)
            (left, right, _), (_, _, mouth), _ = np.maximum(
                pose @ [[-0.2, 0.2, 0], [0, 0, 0.25], [1, 1, 1]], 0
            ).astype(int)
            sides = [] if person.startswith("lfw") else [picture[:, :left], picture[:, right:]]
            parts = [part for part in [picture[mouth:], *sides] if min(part.shape) >= 36]
            if parts:
                break
        part = np.ascontiguousarray(parts[int(random.integers(len(parts)))])
        zoom, (rows, columns) = random.uniform(0.7, 2), part.shape
        width, height = round(columns * zoom) + 16, round(rows * zoom) + 16
        moved = similarity(zoom, random.normal(0, 0.3), width / 2, height / 2)
        part = resampled(part, similarity(1, 0, columns / 2, rows / 2), moved, width, height)
        return photographed(part.astype(np.float32), random.random(), random)

    def _someone(self, random: Generator) -> Portrait:
        return self.portraits[int(np.searchsorted(self.shares, random.random()))]

    def _scene(self, portrait: Portrait, roll: float, random: Generator) -> Scene:
        """Sizes spread over the detector's second octave and, less often, over its first."""
        size = (23.5 if random.random() < 0.25 else 47) * 2 ** random.random()
        width, height = round(1.8 * size), round(2 * size)
        x, y = np.array([width, height]) / 2 + random.uniform(-0.08, 0.08, 2) * size
        # Only the pose's size and angle are set anew. Its shear and aspect belong to the face.
        (a, b), (c, d) = portrait.pose[:2, :2]
        shape = np.eye(3)
        shape[:2, :2] = np.linalg.solve([[a + d, b - c], [c - b, a + d]], portrait.pose[:2, :2])
        shape[1] *= np.exp(random.normal(-0.02, 0.06))  # a face that is seen from above or below is shorter
        shape[:2] /= size_of(shape)
        flip = MIRROR if random.random() < 0.5 else np.eye(3)
        pose = similarity(size, roll, x, y) @ flip @ shape @ flip
        plain = resampled(portrait.picture, portrait.pose @ flip, pose, width, height)
        frontal = squeeze(portrait.pose) > 0.85
        if frontal and random.random() < 0.12:  # few in these sets wear them
            plain = with_glasses(plain, pose, random)
        picture = lit(plain.astype(np.float32), pose, random.random(), random)
        u, v = coordinates(pose, picture.shape)
        if random.random() < 0.1:
            picture = self._covered(picture, u, v, skin(plain, u, v), random)
        if random.random() < 0.7:  # otherwise the photo's edge repeats
            across, down = coordinates(pose @ np.linalg.inv(portrait.pose @ flip), picture.shape)
            rows, columns = portrait.picture.shape
            beyond = np.maximum(
                np.abs(across - columns / 2) - columns / 2, np.abs(down - rows / 2) - rows / 2
            )
            outside = np.clip(beyond + 1, 0, 1)
            if frontal and random.random() < 0.5:
                head = np.hypot(u / random.uniform(0.53, 0.7), (v + 0.08) / random.uniform(0.75, 0.95))
                head = np.minimum(head, np.where(v > 0, np.abs(u) / 0.4, 9))
                outside = np.maximum(outside, np.clip((head - 1) * 12, 0, 1))
            picture = picture + outside * (backdrop(self.rooms, width, height, random) - picture)
        left, top, right, bottom = (
            # At times the face reaches a side of the frame.
            round(max(room - random.uniform(0.85, 1.25) * half * size, 0)) if random.random() < 0.07 else 0
            for room, half in ((x, 0.5), (y, ASPECT / 2), (width - x, 0.5), (height - y, ASPECT / 2))
        )
        photo = photographed(picture[top : height - bottom, left : width - right], random.random(), random)
        if random.random() < 0.2:
            photo = _in_dim_light(photo, size / 300, random)
        return Scene(photo, similarity(1, 0, -left, -top) @ pose)

    def _covered(self, picture: Floats, u: Floats, v: Floats, tone: float, random: Generator) -> Floats:
        """With something like a hand or a scarf over the chin, the mouth or a cheek."""
        angle, across, down = random.uniform([-0.3, 0.15, 0.15], [np.pi + 0.3, 0.35, 0.3]).tolist()
        x, y = float(0.5 * np.cos(angle)), float(0.5 * np.sin(angle))
        cover = np.clip((1 - np.hypot((u - x) / across, (v - y) / down)) * 8, 0, 1)
        thing: Floats = backdrop(self.rooms, picture.shape[1], picture.shape[0], random).astype(np.float32)
        thing = tone * (0.5 + thing / 255) if random.random() < 0.7 else thing
        return np.asarray(picture + cover * (thing - picture))


def _roll(random: Generator) -> float:
    return random.normal(0, 0.15) if random.random() < 0.6 else random.uniform(-0.65, 0.65)


def _symmetric(picture: Bytes, random: Generator) -> Bytes:
    """A strip of the picture, and its mirror images side by side."""
    strip = picture[:, : int(random.integers(30, 120))]
    return np.pad(strip, ((0, 0), (0, picture.shape[1] - strip.shape[1])), "symmetric")


def _printed(picture: Bytes, random: Generator) -> Bytes:
    """In two tones, like a sign or the print on a shirt."""
    ink, paper = random.permutation([random.uniform(5, 70), random.uniform(120, 240)]).tolist()
    share = np.clip((picture - np.float32(np.median(picture[::8, ::8]))) / 12 + 0.5, 0, 1)
    return photographed(ink + share * (paper - ink), 0.5, random)


def _in_dim_light(picture: Bytes, noisiest: float, random: Generator) -> Bytes:
    """Darker, with noise whose deviation is up to that share of the mean grey level."""
    dim = picture * np.float32(min(random.uniform(18, 70) / (picture.mean() + 1), 1))
    noise = float(dim.mean() * np.exp(random.uniform(np.log(0.02), np.log(noisiest))))
    return np.asarray(
        np.clip(dim + noise * random.standard_normal(dim.shape, np.float32) + 0.5, 0, 255), np.uint8
    )


def load(data: Path) -> tuple[Doorway, Doorway]:
    """The scenes to learn from, and those of other people and backgrounds to check on."""
    parts: list[tuple[list[Portrait], list[float]]] = [([], []), ([], [])]
    for name, share in SETS.items():
        for row, path in labelled_files(data / name):
            if row["role"] != "train" or (name == "fairface" and row["person"].endswith(HELD_OUT)):
                continue
            points = landmarks_in(row)
            pose = pose_from(points)
            if squeeze(pose) < PROFILE or (name == "fairface" and not _is_central(pose)):
                continue
            # Turned heads are rare and hard, so they are drawn more often. The nose shows the turn.
            across, down, _ = np.linalg.solve(widened(pose), [*points[2], 1])
            turn = min(np.hypot(across / 0.2, (down - 0.097) / 0.08), 2)
            portraits, shares = parts[row["person"].endswith(CHECKED)]
            portraits.append(Portrait(f"{name} {row['person']}", load_frames(path)[0], widened(pose)))
            shares.append(share * (1 + 0.75 * turn**2))
    rooms = load_frames(data / "backgrounds" / "train")
    kept = len(rooms) * 9 // 10
    return Doorway(*parts[0], rooms[:kept]), Doorway(*parts[1], rooms[kept:])


def _is_central(pose: Floats) -> bool:
    """FairFace's authors centred and levelled each face. Landmarks that disagree with them are wrong."""
    height, roll = np.hypot(*pose[:2, 1]), np.arctan2(pose[0, 1], pose[1, 1])
    return bool(
        45 < height < 85 and abs(roll) < 0.4 and abs(pose[0, 2] - 40) < 18 and abs(pose[1, 2] - 38) < 10
    )

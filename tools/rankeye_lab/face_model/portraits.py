"""Labelled faces, and the scenes that are made from them for training."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rankeye_models.vision.arrays import Bytes, Floats, similarity, size_of
from rankeye_models.vision.scenes import MIRROR, Scene, backdrop, coordinates, lit, photographed, resampled

# The eyes, the nose and the mouth's corners of a mean face, in face widths from the centre of its box.
LANDMARKS = np.array([[-0.228, -0.163], [0.228, -0.163], [0, 0.097], [-0.194, 0.301], [0.194, 0.301]])
ASPECT = 1.3  # a box's height over its width


class Portrait(NamedTuple):
    person: str
    picture: Bytes
    pose: Floats


def pose_from(landmarks: Floats) -> Floats:
    """The affine map that best lays the mean face on five landmarks. The nose is left out: it sticks out."""
    flat = [0, 1, 3, 4]
    fitted = np.linalg.lstsq(np.column_stack([LANDMARKS[flat], np.ones(4)]), landmarks[flat], rcond=None)[0]
    return np.vstack([fitted.T, [0, 0, 1]])


def skin(picture: Bytes, u: Floats, v: Floats) -> float:
    """The mean grey level of the face's middle. `u` and `v` are the pixels' `coordinates`."""
    return max(float(picture[np.hypot(u, v) < 0.35].mean()), 1)


def with_glasses(picture: Bytes, pose: Floats, random: Generator) -> Bytes:
    """The face in a pair of frames, from round to square and from dark to bright."""
    u, v = coordinates(pose, picture.shape)
    tone = skin(picture, u, v) * random.choice([0.15, 0.4, 1.5])
    across, down, height, rim, power = random.uniform(
        [0.16, 0.08, -0.16, 0.006, 2], [0.2, 0.16, -0.11, 0.028, 3.5]
    )
    u, v = np.abs(u), v - height
    radius = (np.abs((u - 0.24) / across) ** power + np.abs(v / down) ** power) ** (1 / power)
    to_bridge = np.where(radius > 1, np.abs(v + 0.4 * down), 1)
    distance = np.minimum(np.abs(radius - 1) * (across + down) / 2, to_bridge)
    cover = np.clip((rim - distance) * size_of(pose) + 0.5, 0, 1) * (u < 0.52) * random.uniform(0.5, 1)
    behind = picture * np.where(radius < 1, random.uniform(0.75, 1.05), 1)
    return np.asarray(np.minimum(behind + cover * (tone - behind), 255), np.uint8)


def scene_from(
    portrait: Portrait,
    size: float,
    tilt: float,
    strength: float,
    backgrounds: Sequence[Bytes],
    random: Generator,
) -> Scene:
    """The face `size` pixels wide, tilted with that deviation, perhaps mirrored, and otherwise varied."""
    width, height = round(1.9 * size), round(2.1 * size)
    x, y = np.array([width, height]) / 2 + random.uniform(-0.08, 0.08, 2) * size
    # Only the pose's size and angle are set anew. Its shear and aspect belong to the face.
    (a, b), (c, d) = portrait.pose[:2, :2]
    shape = np.eye(3)
    shape[:2, :2] = np.linalg.solve(np.array([[a + d, b - c], [c - b, a + d]]) / 2, portrait.pose[:2, :2])
    flip = MIRROR if random.random() < 0.5 else np.eye(3)
    pose = similarity(size, random.normal(0, tilt), x, y) @ flip @ shape @ flip
    plain = resampled(portrait.picture, portrait.pose @ flip, pose, width, height)
    if random.random() < 0.15 * strength:  # few in the news wear them
        plain = with_glasses(plain, pose, random)
    picture = lit(plain.astype(np.float32), pose, strength * random.random(), random)
    if random.random() < 0.4 * strength:
        u, v = coordinates(pose, picture.shape)
        head = np.hypot(u / random.uniform(0.55, 0.7), (v + 0.08) / random.uniform(0.8, 0.95))
        outside = np.clip((np.minimum(head, np.where(v > 0, np.abs(u) / 0.4, 9)) - 1) * 12, 0, 1)
        picture = picture + outside * (backdrop(backgrounds, width, height, random) - picture)
    left, top, right, bottom = (
        # At times the face reaches a side of the frame.
        round(max(room - random.uniform(0.85, 1.25) * half * size, 0))
        if random.random() < 0.08 * strength
        else 0
        for room, half in ((x, 0.5), (y, ASPECT / 2), (width - x, 0.5), (height - y, ASPECT / 2))
    )
    picture = picture[top : height - bottom, left : width - right]
    return Scene(
        photographed(picture, strength * random.random() ** 0.5, random), similarity(1, 0, -left, -top) @ pose
    )

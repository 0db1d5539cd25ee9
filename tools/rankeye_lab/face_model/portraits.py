"""Labelled faces, and the pose that their landmarks give."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rankeye_models.vision.arrays import Bytes, Floats, size_of
from rankeye_models.vision.scenes import coordinates

# The eyes, the nose and the mouth's corners of a mean face, in face widths from the centre of its box.
LANDMARKS = np.array([[-0.228, -0.163], [0.228, -0.163], [0, 0.097], [-0.194, 0.301], [0.194, 0.301]])
ASPECT = 1.3  # a box's height over its width
NARROWEST = 0.7  # the aligner's poses are at least this wide for their height, however far a head turns


class Portrait(NamedTuple):
    person: str
    picture: Bytes
    pose: Floats


def pose_from(landmarks: Floats) -> Floats:
    """The affine map that best lays the mean face on five landmarks. The nose is left out: it sticks out."""
    flat = [0, 1, 3, 4]
    fitted = np.linalg.lstsq(np.column_stack([LANDMARKS[flat], np.ones(4)]), landmarks[flat], rcond=None)[0]
    return np.vstack([fitted.T, [0, 0, 1]])


def squeeze(pose: Floats) -> float:
    """A pose's width over its height: 1 from the front, and 0.5 with the head turned by 60°."""
    return float(np.linalg.det(pose[:2, :2]) / (pose[:2, 1] @ pose[:2, 1]))


def widened(pose: Floats) -> Floats:
    """The pose with the same centre and height, but no narrower than `NARROWEST`."""
    wide = pose.copy()
    wide[:2, 0] += max(NARROWEST - squeeze(pose), 0) * np.array([pose[1, 1], -pose[0, 1]])
    return wide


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

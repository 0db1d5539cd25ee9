"""Varied copies of labelled pictures: other sizes, angles, lights, lenses and backgrounds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rankeye.image.pose import crop
from rankeye_models.vision.arrays import Bytes, Floats, picture_of, pose_of, pyramid_of, similarity, size_of

MIRROR = np.diag([-1.0, 1.0, 1.0])


class Scene(NamedTuple):
    picture: Bytes
    pose: Floats  # of the object in it, as `matrix_of` gives


def resampled(picture: Bytes, pose: Floats, new_pose: Floats, width: int, height: int) -> Bytes:
    """A picture in which what stood at `pose` stands at `new_pose`."""
    scale = 64  # any value that keeps the pose's rounding negligible
    centred = pose @ np.linalg.inv(new_pose) @ similarity(scale, 0, width / 2, height / 2)
    return picture_of(crop(pyramid_of(picture), pose_of(centred), scale, width, height))


def coordinates(pose: Floats, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Each pixel's place in the object's own coordinates."""
    y, x = np.arange(shape[0], dtype=np.float32)[:, None] + 0.5, np.arange(shape[1], dtype=np.float32) + 0.5
    u, v = ((a * x + c) + b * y for a, b, c in np.linalg.inv(pose)[:2].tolist())
    return u, v


def backdrop(backgrounds: Sequence[Bytes], width: int, height: int, random: Generator) -> Bytes:
    """A piece of a background picture or, at times, a plain wall."""
    if not backgrounds or random.random() < 0.4:
        return np.full((height, width), random.choice([0, 255, *random.integers(256, size=3)]), np.uint8)
    picture = backgrounds[int(random.integers(len(backgrounds)))]
    x, y = random.uniform(0.3, 0.7, 2) * picture.shape[::-1]
    here = similarity(random.uniform(0.7, 1.5), 0, width / 2, height / 2)
    return resampled(picture, similarity(1, 0, x, y), here, width, height)


def lit(picture: Floats, pose: Floats, strength: float, random: Generator) -> Floats:
    """The picture under uneven light, with a soft shadow's edge somewhere across the object."""
    u, v = coordinates(pose, picture.shape)
    slope_u, slope_v, shadow = (strength * random.normal(0, [0.7, 0.35, 0.35])).tolist()
    angle, place, sharpness = random.normal(0, 0.5), random.normal(0, 0.15), random.uniform(3, 14)
    edge = np.tanh((u * float(np.cos(angle)) + v * float(np.sin(angle)) - place) * sharpness)
    light: Floats = np.exp(slope_u * np.clip(u, -0.6, 0.6) + slope_v * np.clip(v, -0.7, 0.7) + shadow * edge)
    return picture * light


def photographed(picture: Floats, strength: float, random: Generator) -> Bytes:
    """The picture through another camera: focus, exposure, tone curve, haze and noise."""
    blur = float(strength * random.uniform(-0.25, 0.3))  # below zero it sharpens
    picture = picture.copy()
    picture[1:-1] += blur * (picture[2:] + picture[:-2] - 2 * picture[1:-1])
    picture[:, 1:-1] += blur * (picture[:, 2:] + picture[:, :-2] - 2 * picture[:, 1:-1])
    exposure, gamma = np.exp(strength * random.normal([-0.25, 0], [0.5, 0.25])).tolist()
    haze = float(strength * max(random.normal(0, 0.12), 0))
    picture = np.clip(picture * (exposure / 255), 1e-4, 1) ** gamma * (255 * (1 - haze)) + 160 * haze
    noise = float(strength * abs(random.normal(0, 5))) * (random.random(picture.shape, np.float32) - 0.5)
    return np.asarray(np.clip(picture + noise + 0.5, 0, 255), np.uint8)


def varied_background(picture: Bytes, random: Generator) -> Bytes:
    """A background at another size, angle and exposure, which holds new windows to learn from."""
    height, width = picture.shape
    centre = similarity(1, 0, width / 2, height / 2)
    angle = random.normal(0, 0.15) + (random.integers(4) * np.pi / 2 if random.random() < 0.3 else 0)
    moved = (
        centre @ similarity(random.uniform(1, 1.6), angle) @ (MIRROR if random.random() < 0.5 else np.eye(3))
    )
    return photographed(resampled(picture, centre, moved, width, height).astype(np.float32), 0.7, random)


def misplaced(found: Floats, truth: Floats) -> tuple[float, float]:
    """How far a pose is from the true one: its centre in widths, and its size in octaves."""
    size = size_of(truth)
    return float(np.hypot(*(found - truth)[:2, 2]) / size), float(abs(np.log2(size_of(found) / size)))

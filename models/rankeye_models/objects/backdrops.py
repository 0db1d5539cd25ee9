"""Drawn scenes that hold no object: what a search learns to pass over, and is tried on."""

import numpy as np
from numpy.random import Generator

from rankeye_models.vision.arrays import Bytes, similarity
from rankeye_models.vision.scenes import photographed, resampled


def clutter(random: Generator, side: int = 256) -> Bytes:
    """Overlapping rectangles and ovals of all sizes and greys, with edges spread much as a room's are."""
    room = side * 3 // 2
    picture = np.full((room, room), random.integers(256), np.uint8)
    count = int(random.integers(1, room**2 // 150))
    lengths = np.sort(5 / random.uniform(0.025, 1, count))[::-1, None]
    corners = random.integers(-20, room, (count, 2))
    ends = corners + 1 + (random.uniform(0.1, 1, (count, 2)) * lengths).astype(int)
    greys, ovals = random.integers(256, size=count), random.random(count) < 0.3
    shapes = np.column_stack([np.maximum(corners, 0), np.maximum(ends, 0), greys, ovals])
    for left, top, right, bottom, grey, oval in shapes.tolist():
        piece = picture[top:bottom, left:right]
        if oval and piece.size:
            v, u = (np.arange(0.5, length) / length - 0.5 for length in piece.shape)
            piece[u**2 + v[:, None] ** 2 < 0.25] = grey
        else:
            piece[:] = grey
    turned = similarity(1, random.uniform(0, np.pi) * random.integers(2), side / 2, side / 2)
    picture = resampled(picture, similarity(1, 0, room / 2, room / 2), turned, side, side)
    return photographed(picture.astype(np.float32), 1, random)


def blank(random: Generator, edges: int, side: int = 128) -> Bytes:
    """A plain, shaded or noisy surface, crossed by so many straight edges."""
    y, x = np.indices((side, side)) / side - 0.5
    picture = np.full((side, side), random.uniform(0, 280))
    for _ in range(edges):
        angle = random.choice([random.uniform(0, 2 * np.pi), random.integers(4) * np.pi / 2])
        picture[x * np.cos(angle) + y * np.sin(angle) > random.uniform(-0.3, 0.3)] = random.uniform(0, 280)
    slope_x, slope_y, vignette = random.normal(0, 0.6, 3) * random.integers(2)
    picture *= np.exp(slope_x * x + slope_y * y - abs(vignette) * (x**2 + y**2))
    picture += random.normal(0, random.choice([0, 1, 3, 10]), picture.shape)
    return np.asarray(np.clip(picture, 0, 255), np.uint8)


def empty_scenes(seed: int, count: int) -> list[Bytes]:
    """Clutter and blank surfaces by turns."""
    random = np.random.default_rng(seed)
    return [blank(random, k // 2 % 3) if k % 2 else clutter(random, 192) for k in range(count)]

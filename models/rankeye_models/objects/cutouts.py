"""Taking an object out of its cropped view, and showing it in other scenes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from rankeye_models.vision.arrays import Bytes, Floats, picture_of, pyramid_of, similarity
from rankeye_models.vision.scenes import Scene, backdrop, photographed, resampled

LONGEST = 256  # pixels; a larger view is halved
SHORTEST = 16
PLAIN = 8  # grey levels by which a plain surround may differ from its median
TILT = 0.07  # the deviation of the angle at which an object is shown, in radians


class Cutout(NamedTuple):
    picture: Bytes
    mask: Bytes  # 255 on the object
    box: Floats  # from the unit square around the origin to the object's bounds

    def shape(self) -> Floats:
        """Its width and height, over the longer of them."""
        sides = self.box.diagonal()[:2]
        return np.asarray(sides / sides.max())


def cut_out(view: Any) -> Cutout:
    """If the view has a plain surround, the object is what lies within it. If not, it fills the view."""
    pyramid, octave = pyramid_of(view), 0
    while max(pyramid.width, pyramid.height) >> octave > LONGEST:
        octave += 1
    if min(pyramid.width, pyramid.height) >> octave < SHORTEST:
        raise ValueError("it is too small or too narrow")
    picture = picture_of(pyramid.octave(octave))
    rim = np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])
    surround = np.median(rim)
    differs = np.abs(ndimage.uniform_filter(picture, 2, float) - surround) > PLAIN + surround / 16
    if not differs.any():
        raise ValueError("it is blank")
    mask = np.ones(picture.shape, bool)
    if np.mean(np.abs(rim - surround) <= PLAIN + surround / 16) > 0.6:
        closed = ndimage.binary_closing(np.pad(differs, 3), iterations=2)
        solid = ndimage.binary_fill_holes(closed)[3:-3, 3:-3]
        labels, _ = ndimage.label(solid)
        areas = np.bincount(labels[solid])
        # Shrinking it by a pixel leaves no rim of the surround.
        within = ndimage.binary_erosion(solid & (areas >= areas.max() / 10)[labels])
        mask = within if within.sum() >= SHORTEST**2 / 4 else mask
    rows, columns = ndimage.find_objects(mask.astype(np.uint8))[0]
    box = similarity(1, 0, (columns.start + columns.stop) / 2 + 2, (rows.start + rows.stop) / 2 + 2)
    box = box @ np.diag([columns.stop - columns.start, rows.stop - rows.start, 1])
    return Cutout(np.pad(picture, 2, "edge"), np.pad(255 * mask.astype(np.uint8), 2), box)


def pasted(cutout: Cutout, pose: Floats, behind: Bytes) -> Floats:
    height, width = behind.shape
    opacity = resampled(cutout.mask, cutout.box, pose, width, height) / np.float32(255)
    return np.asarray(
        behind + opacity * (resampled(cutout.picture, cutout.box, pose, width, height) - 1.0 * behind)
    )


def scene_of(cutout: Cutout, size: float, backdrops: Sequence[Bytes], random: Generator) -> Scene:
    """The object about `size` pixels long, a little tilted, stretched and sheared, through another camera."""
    side = int(1.7 * size)
    x, y = side / 2 + random.uniform(-0.07, 0.07, 2) * size
    stretch = np.diag([*cutout.shape() * np.exp(random.normal(0, 0.035, 2)), 1])
    stretch[0, 1] = random.normal(0, 0.03) * stretch[1, 1]
    pose = similarity(size, random.normal(0, TILT), x, y) @ stretch
    picture = pasted(cutout, pose, backdrop(backdrops, side, side, random)).astype(np.float32)
    return Scene(photographed(picture, 0.4, random), pose)


def clutter(random: Generator, side: int = 256) -> Bytes:
    """Overlapping rectangles of all sizes and greys, whose edges are spread much as a room's are."""
    picture = np.full((side, side), random.integers(256), np.float32)
    for length in np.sort(4 / random.uniform(0.025, 1, 400))[::-1]:
        x, y = random.integers(-20, side, 2)
        width, height = 1 + (random.uniform(0.1, 1, 2) * length).astype(int)
        picture[max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)] = random.integers(256)
    angle = random.choice([0, random.uniform(0, 90)])
    return photographed(ndimage.rotate(picture, angle, reshape=False, order=1, mode="mirror"), 1, random)

"""Taking an object out of its cropped view, and showing it in other scenes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage

from rankeye_models.vision.arrays import Bytes, Floats, picture_of, pyramid_of, similarity
from rankeye_models.vision.scenes import Scene, backdrop, photographed, resampled

LONGEST = 256  # pixels; a larger view is halved
SHORTEST = 16
PLAIN = 8  # grey levels by which a plain surround may differ from an even slope, beside 1/16 of its level
TIPS = 0.03  # the share of a mask at each end that does not move its box: a lead, or the tip of a shadow
# A search tries an object every 0.52 radians. Half of that is left over, and another viewpoint adds to it.
TILT = 0.42  # radians each way at which it is shown
FAINT = 3  # times PLAIN, within which it is unsure where the object ends
CLEAR_RIM = 0.8  # the share of a plain view's rim that is surround; a close crop touches the rest
HOLE = 0.1  # of a view's longer side; a narrower patch of the surround's grey is taken for print
OWN_SURROUND = 0.3  # the share of the scenes in which an object keeps its view's surround


Mask = NDArray[np.bool_]


class Cutout(NamedTuple):
    picture: Bytes
    mask: Bytes  # 255 on the object
    box: Floats  # from the unit square around the origin to the object's box
    opaque: Bytes | None  # 255 where the scene cannot show through it; None if the view does not tell
    plain: bool  # whether its surround is plain all round, so that no edge in the view is the scene's

    def shape(self) -> Floats:
        """Its width and height, over the longer of them."""
        sides = np.hypot(*self.box[:2, :2])
        return np.asarray(sides / sides.max())


def cut_out(view: Any) -> Cutout:
    """If the view has a plain surround, the object is what lies within it. If not, it fills the view."""
    pyramid, octave = pyramid_of(view), 0
    while max(pyramid.width, pyramid.height) >> octave > LONGEST:
        octave += 1
    if min(pyramid.width, pyramid.height) >> octave < SHORTEST:
        raise ValueError("it is too small or too narrow")
    picture = picture_of(pyramid.octave(octave))
    if np.ptp(ndimage.uniform_filter(picture, 2, float)) <= PLAIN + np.median(picture) / 16:
        raise ValueError("it is blank")
    apart = _from_surround(picture)
    mask = None if apart is None else _within(apart <= 1)
    plain = (
        apart is not None and np.mean(np.concatenate([*apart[[0, -1]], *apart.T[[0, -1]]]) <= 1) >= CLEAR_RIM
    )
    opaque = _opaque(mask, apart) if plain and apart is not None and mask is not None else None
    mask = np.ones(picture.shape, bool) if mask is None else mask
    first, last = np.quantile(np.argwhere(mask)[:, ::-1], [TIPS, 1 - TIPS], axis=0)
    size, (x, y) = np.maximum((last - first) / (1 - 2 * TIPS) + 1, SHORTEST / 4), (first + last) / 2 + 2.5
    box = similarity(1, 0, x, y) @ np.diag([*size, 1])
    return Cutout(
        np.pad(picture, 2, "edge"),
        _padded(mask),
        box,
        None if opaque is None else _padded(opaque),
        bool(plain),
    )


def _padded(mask: Mask) -> Bytes:
    return np.pad(255 * mask.astype(np.uint8), 2)


def _from_surround(picture: Bytes) -> Floats | None:
    """How far each pixel is from the surround's grey, where up to 1 is plain.

    None unless most of the view's rim and corners are plain or evenly shaded.
    """
    y, x = np.indices(picture.shape) / max(picture.shape)
    terms, levels = (
        np.stack([np.ones(picture.shape), x, y, x * y], axis=2),
        ndimage.uniform_filter(picture, 2, float),
    )
    rim = np.pad(np.zeros(np.subtract(picture.shape, 2), bool), 1, constant_values=True)
    surround = np.full(picture.shape, np.median(levels[rim]))
    for _ in range(4):  # each fit leaves out what the last one took for the object
        apart = np.abs(levels - surround) / (PLAIN + np.abs(surround) / 16)
        plain = apart <= 1
        surround = terms @ np.linalg.lstsq(terms[rim & plain], levels[rim & plain])[0]
    if plain[rim].mean() < 0.6 or plain[[0, 0, -1, -1], [0, -1, 0, -1]].sum() < 3 or plain.all():
        return None
    return np.asarray(apart)


def _within(plain: Mask) -> Mask | None:
    """The object's mask, holes and all, or None if little is left of it."""
    solid = ndimage.binary_fill_holes(ndimage.binary_closing(np.pad(~plain, 3), iterations=2))[3:-3, 3:-3]
    labels, _ = ndimage.label(solid)
    areas = np.bincount(labels[solid])
    # Shrinking it by a pixel leaves no rim of the surround.
    within: Mask = ndimage.binary_erosion(solid & (areas >= areas.max() / 10)[labels])
    return within if within.sum() >= SHORTEST**2 / 4 else None


def _opaque(mask: Mask, apart: Floats) -> Mask | None:
    """The mask, less its holes and any rim that is nearly as grey as the surround.

    A patch of that grey with marks on it is no hole, but the object's face. A mask in pieces gives None, as
    they lie on something unseen.
    """
    if ndimage.label(ndimage.binary_dilation(mask, iterations=2))[1] > 1:
        return None
    patches, _ = ndimage.label(mask & (apart <= 1))
    opaque = ~ndimage.binary_propagation(~mask, mask=~mask | (apart <= FAINT))
    for label in np.unique(patches[2 * ndimage.distance_transform_edt(patches) >= HOLE * max(mask.shape)]):
        patch = patches == label
        if ndimage.binary_fill_holes(patch).sum() < 1.03 * patch.sum():
            opaque &= ~ndimage.binary_dilation(patch)
    return np.asarray(opaque)


def pasted(cutout: Cutout, pose: Floats, behind: Bytes) -> Floats:
    height, width = behind.shape
    opacity = resampled(cutout.mask, cutout.box, pose, width, height) / np.float32(255)
    return np.asarray(
        behind + opacity * (resampled(cutout.picture, cutout.box, pose, width, height) - 1.0 * behind)
    )


def scene_of(cutout: Cutout, size: float, backdrops: Sequence[Bytes], random: Generator) -> Scene:
    """The object about `size` pixels long, tilted, stretched and sheared, through another camera.

    A view's border may be the object's, or only where the photo ends. So at times the surround goes on.
    """
    side = int(1.7 * size)
    x, y = side / 2 + random.uniform(-0.07, 0.07, 2) * size
    stretch = np.diag([*cutout.shape() * np.exp(random.normal(0, 0.04, 2)), 1])
    stretch[0, 1] = random.normal(0, 0.03) * stretch[1, 1]
    lean = np.arctan2(cutout.box[1, 0], cutout.box[0, 0])  # so that it is tilted from how its view shows it
    pose = similarity(size, lean + random.uniform(-TILT, TILT), x, y) @ stretch
    picture: Floats | Bytes
    if random.random() < OWN_SURROUND:
        picture = resampled(cutout.picture, cutout.box, pose, side, side)
    else:
        picture = pasted(cutout, pose, backdrop(backdrops, side, side, random))
    return Scene(photographed(picture.astype(np.float32), 0.4, random), pose)

"""What a side keeps of its views to refuse look-alikes, which `rankeye.locate.likeness` explains."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from rankeye.describe.patch import Patch
from rankeye.locate.aligner import Aligner
from rankeye_models.gallery.fitting import Views
from rankeye_models.gallery.individual import covering, row_key
from rankeye_models.objects.cutouts import Cutout
from rankeye_models.objects.limits import LOOSE, LOOSEST, OUTLIER, TYPICAL, with_limits
from rankeye_models.vision.arrays import (
    Bytes,
    Fields,
    Floats,
    array_of,
    matrix_of,
    pose_of,
    pyramid_of,
    similarity,
    size_of,
)
from rankeye_models.vision.scenes import resampled

INSIDE = 230  # of 255, the share of a node that must be opaque


def looks_of(side: Sequence[Cutout], rows: Sequence[Views], patch: Patch, aligner: Aligner) -> Fields:
    """The side's views as its aligner frames them. `rows` are the gallery's for each view."""
    views, entries = [], []
    for cutout, own in zip(side, rows, strict=True):
        pyramid = pyramid_of(cutout.picture)
        pose = aligner.align(pyramid, pose_of(cutout.box)) or pose_of(cutout.box)
        entries.append(array_of(patch.features(pyramid, pose)))
        look = {"entries": entries[-1].tobytes(), "inside": _inside(cutout, patch, matrix_of(pose)).tobytes()}
        least = (TYPICAL, OUTLIER) if cutout.opaque is not None else LOOSE if cutout.plain else LOOSEST
        views.append(look | {"least": list(least), "rows": list(map(row_key, own))})
    return with_limits([views[k] for k in covering((np.array(entries) >> 1).astype(np.int8))])


def _inside(cutout: Cutout, patch: Patch, pose: Floats) -> Bytes:
    """1 for each node that lies on the object or, where that is unknown, in the oval that fills its box."""
    if cutout.opaque is not None:
        step = (
            size_of(pose) * int(patch.width) / int(patch.scale * patch.columns)
        )  # a node sees so far each way
        around = ndimage.uniform_filter(cutout.opaque, round(1.7 * step), mode="constant")
        return np.asarray(cover(around, pose, patch) >= INSIDE, np.uint8)
    places = (np.arange(patch.columns) + 0.5) / patch.columns - 0.5
    return np.asarray(np.hypot(places, places[:, None]).ravel() < 0.42, np.uint8)


def cover(mask: Bytes, pose: Floats, patch: Patch) -> Floats:
    """The mask's mean around each node of a square patch at that pose, a column after a column."""
    nodes = int(patch.columns)
    over = similarity(4 * nodes * int(patch.scale) / int(patch.width), 0, 2 * nodes, 2 * nodes)
    shown = resampled(mask, pose, over, 4 * nodes, 4 * nodes)
    return np.asarray(shown.reshape(nodes, 4, nodes, 4).mean(axis=(1, 3)).T.ravel())

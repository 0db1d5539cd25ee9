"""Grouping an object's views into sides, and framing the views of a side alike.

A view's box follows its mask, which a shadow or a lead moves. An aligner that learnt such boxes would frame a
new view as none of the old ones, and much of the naming radius would be spent on that. So each box is first
moved to where its view is most like the others of its side, which is known as congealing.
"""

from collections.abc import Sequence

import numpy as np

from rankeye.describe.patch import Patch
from rankeye.image.pyramid import Pyramid
from rankeye_models.objects.cutouts import Cutout
from rankeye_models.objects.radii import SEARCH
from rankeye_models.vision.arrays import Floats, array_of, pose_of, pyramid_of, similarity

MAX_SIDES = 8
# One aligner for views that are further apart than any radius would also bend strangers to fit them.
SIDE_WIDTH = SEARCH.most_of_few
STEPS = 0.04, 0.04, 0.04, 0.02, 0.01  # by which a box is moved in turn, in its own lengths


def sides_of(cutouts: Sequence[Cutout], patch: Patch) -> list[list[Cutout]]:
    """From the most typical view on, each side starts at the view that is least like those so far."""
    pyramids = [pyramid_of(cutout.picture) for cutout in cutouts]
    looks = np.array([_look(patch, p, cutout.box) for p, cutout in zip(pyramids, cutouts, strict=True)])

    def framed(view: int, look: Floats) -> Cutout:
        return cutouts[view]._replace(box=_box_like(look, patch, pyramids[view], cutouts[view].box))

    first = int(np.argmax(looks @ looks.mean(axis=0)))
    apart, framed_looks = [], []  # of every view, for each side
    while True:
        views = [(pyramid, framed(k, looks[first])) for k, pyramid in enumerate(pyramids)]
        framed_looks.append(np.array([_look(patch, pyramid, each.box) for pyramid, each in views]))
        # They are compared in a square, as a cascade sees them, so that another shape is another side.
        squares = np.array([_look(patch, pyramid, each.box / [*each.shape(), 1]) for pyramid, each in views])
        apart.append(np.square(squares - squares[first]).sum(axis=1))
        nearest = np.min(apart, axis=0)
        if len(apart) == MAX_SIDES or nearest.max() <= SIDE_WIDTH:
            break
        first = int(nearest.argmax())
    sides = [np.flatnonzero(np.argmin(apart, axis=0) == side) for side in range(len(apart))]
    means = [each[side].mean(axis=0) for each, side in zip(framed_looks, sides, strict=True)]
    return [[framed(k, mean) for k in side.tolist()] for side, mean in zip(sides, means, strict=True)]


def _look(patch: Patch, pyramid: Pyramid, box: Floats) -> Floats:
    """Which way the edges run at each place, as a search's kernel sees it, at unit length."""
    nodes = array_of(patch.features(pyramid, pose_of(box))).reshape(-1, 8).astype(np.float32)
    centred = (nodes - nodes.sum(axis=1, keepdims=True) / 8).ravel()
    return np.asarray(centred / max(float(centred @ centred) ** 0.5, 1e-9))


def _box_like(look: Floats, patch: Patch, pyramid: Pyramid, box: Floats) -> Floats:
    """The box or one of its edges, moved a step at a time so that what it holds is more like `look`."""
    best = _look(patch, pyramid, box) @ look
    for step in (sign * step for step in STEPS for sign in (1, -1)):
        lengths = np.append(np.hypot(*box[:2, :2]), 1)
        turn = similarity(1, 2 * step) * lengths / lengths[:, None]  # which keeps its corners square
        shifts = similarity(1, 0, step, 0), similarity(1, 0, 0, step)
        edges = [
            similarity(1, 0, step * x, step * y) @ np.diag([1 + 2 * step * x**2, 1 + 2 * step * y**2, 1])
            for x, y in ((1, 0), (-1, 0), (0, 1), (0, -1))
        ]
        for move in *shifts, *edges, turn:
            if (likeness := _look(patch, pyramid, box @ move) @ look) > best:
                box, best = box @ move, likeness
    return box

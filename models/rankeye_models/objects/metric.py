"""Learning the distance in the recognition kernel (9.23), and which histograms matter to it (9.9).

Under a fixed camera, the directions in which one object's views vary are shrunk. The others are left alone,
because a stranger differs in ways that no enrolled object shows. The histograms that carry the most stay as
they are. The rest are summed in groups: an edge where no enrolled object has one must still count.

A search meets every kind of clutter, and shrinking would hide the structure that tells an object from it.
"""

from collections.abc import Sequence

import numpy as np

from rankeye_models.gallery.fitting import Views, directions
from rankeye_models.gallery.whitening import shrinking
from rankeye_models.vision.arrays import Floats

RIDGE = 3e-4  # the variance, at unit length, from which a direction is shrunk
COPY_WEIGHT = 2  # of the variation between a view's copies, beside that between views
FINE_GAP = 0.05  # the squared distance between neighbouring views at which fine features count half
FEW = 3  # so few views lie far apart even in a jig, and must not fade every object's print
KEPT = 320
GROUP = 16
OUTPUT_LENGTH = 360


def nearest(probes: Floats, views: Floats) -> Floats:
    """Squared distances from each probe to the nearest copy of each view, all at unit length."""
    cosines = probes @ views.reshape(-1, views.shape[-1]).T
    return np.asarray(np.maximum(2 - 2 * cosines.reshape(len(probes), *views.shape[:2]).max(axis=2), 0))


def feature_scales(classes: Sequence[Views], fine: slice, faintness: Floats) -> Floats:
    """The `fine` features fade where they change too much from one view to the next to be relied on.

    They also fade if most parts have some `faintness`: the middle of a translucent part shows the scene.
    """
    scales, gaps = np.ones(classes[0].shape[-1], np.float32), np.zeros(len(classes))
    for index, views in enumerate(directions(views[..., fine]) for views in classes):
        if len(views) > FEW and views.size:
            gaps[index] = np.median((nearest(views[:, 0], views) + 9 * np.eye(len(views))).min(axis=1))
    scales[fine] = (1 - np.median(faintness)) / (1 + (np.median(gaps) / FINE_GAP) ** 4)
    return scales


def learn_metric(classes: Sequence[Views], scales: Floats) -> Floats:
    """A matrix with a row for each output. Each class has the shape (views, copies, features)."""
    size, changes, typical = len(scales), [], []
    for views in classes:
        copies = directions(views * scales)
        means = copies.mean(axis=1)
        within = (copies - means[:, None]).reshape(-1, size) * (COPY_WEIGHT / views.shape[1]) ** 0.5
        changes += [(means - means.mean(axis=0)) / len(views) ** 0.5, within / len(views) ** 0.5]
        typical.append(means / len(views) ** 0.5)
    whitening = shrinking(np.concatenate(changes) / len(classes) ** 0.5, RIDGE).astype(np.float32)
    order = np.argsort(-np.square(np.concatenate(typical) @ whitening).sum(axis=0), kind="stable")
    whitening *= scales
    rest = whitening[np.sort(order[KEPT:])]
    groups = [rest[at : at + GROUP] for at in range(0, len(rest), GROUP)]
    return np.vstack([whitening[np.sort(order[:KEPT])], *(g.sum(axis=0) / len(g) ** 0.5 for g in groups)])


def centring(features: int) -> Floats:
    """A search's metric, which takes from each histogram the mean of its eight directions.

    What is left says which way the edges run at each place. Noise and fine texture run every way, and a plain
    area has no edges, so neither looks like anything.
    """
    return np.asarray(np.kron(np.eye(features // 8), np.eye(8) - 1 / 8))

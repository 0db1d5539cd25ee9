"""How far from its enrolled views an object may be and keep its name.

Distances are squared, between vectors of unit length. Held-out objects alone would give a radius far too
wide whenever no two enrolled objects look alike. So the radius follows held-out views, within two bounds.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankeye_models.gallery.fitting import Views, directions
from rankeye_models.objects.metric import nearest
from rankeye_models.vision.arrays import Floats

FOLDS = 4
SAMPLE = 2000  # views that play strangers
STRETCH = 1.5  # the radius, in distances of the held-out views
SLOPE = 0.15  # the radius goes as the rate of false accepts to this power
OWN_SHARE = 0.7  # a few views estimate an object's own radius badly, so the others' count too


class Bounds(NamedTuple):
    least: float  # views that hardly differ, such as a clip's, say nothing of tomorrow's placing and light
    most: float  # unrelated things begin to be named beyond this, in a gallery of ten
    most_of_few: float  # and beyond this, however few objects there are to be taken for
    share: float = 0.5  # the quantile of the held-out views' distances that the radius follows


WHOLE_FRAME = Bounds(0.022, 0.036, 0.085)
CUT_OUT = Bounds(0.022, 0.025, 0.085)  # centred and scaled, all things look more alike
# A search's views are aligned, so most lie close to another. Only the furthest show how the object varies.
SEARCH = Bounds(0.36, 0.36, 0.45, share=0.9)
OLDER_SEARCH = Bounds(0.035, 0.055, 0.085)


def folds(views: Views) -> NDArray[np.intp]:
    """Each row's fold. Rows that were made from one view share a fold, and a lone view is in none (-1)."""
    view_of = np.unique(views[:, 0], axis=0, return_inverse=True)[1].ravel()
    return np.asarray(view_of % FOLDS if view_of.any() else view_of - 1)


def held_out(
    classes: Sequence[Views], metric_of: Callable[[Sequence[Views]], Floats], share: float
) -> Floats:
    """Each class's quantile of a view's distance to the others, under a metric that has not seen it."""
    distances: list[list[float]] = [[] for _ in classes]
    assigned = [folds(views) for views in classes]
    for fold in range(1 + max(each.max() for each in assigned)):
        hidden = [each == fold for each in assigned]
        metric = metric_of([views[~out] for views, out in zip(classes, hidden, strict=True)])
        for views, out, record in zip(classes, hidden, distances, strict=True):
            mapped = directions(views @ metric.T.astype(np.float32))
            itself = (views[out, None, 0] == views[:, 0]).all(axis=2)
            record += (nearest(mapped[out, 0], mapped) + 9 * itself).min(axis=1).tolist()
    return np.array([np.quantile(record, share) if record else 0 for record in distances])


def from_others(mapped: Sequence[Floats], rate: float) -> Floats:
    """For each class, the distance within which that share of the other classes' views lie."""
    if len(mapped) == 1:
        return np.array([np.inf])
    probes = np.concatenate([views[:, 0] for views in mapped])
    owners = np.repeat(np.arange(len(mapped)), [len(views) for views in mapped])
    step = len(probes) // SAMPLE + 1
    probes, owners = probes[::step], owners[::step]
    apart = [nearest(probes[owners != c], views).min(axis=1) for c, views in enumerate(mapped)]
    return np.array([np.quantile(each, rate) if len(each) else np.inf for each in apart])


def radii(own: Floats, mapped: Sequence[Floats], faintness: Floats, rate: float, bounds: Bounds) -> Floats:
    """`own` is what `held_out` gave, and `mapped` holds the classes after the metric, at unit length.

    A reflection or a shadow adds as much to a faint part as to a clear one, and so moves its unit vector
    further. Its least radius therefore rises to the greatest as its `faintness` goes from 0 to 1.
    """
    own = np.clip(STRETCH * own, 1e-4, 2 * bounds.most_of_few)
    usual = own**OWN_SHARE * np.median(own) ** (1 - OWN_SHARE)
    least = bounds.least + faintness * (bounds.most_of_few - bounds.least)
    # Where enrolled objects are nearer to each other than that, strangers may well be too.
    floor = np.clip(from_others(mapped, rate) / 2, bounds.least / 5, least)
    fewer = 10 / len(mapped)
    most = min(bounds.most * fewer ** (0.75 if fewer > 1 else SLOPE), bounds.most_of_few)
    return np.asarray(np.minimum(np.maximum(usual, floor), most) * (rate / 0.01) ** SLOPE)

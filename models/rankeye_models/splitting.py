"""Cutting rows that are in time order into folds, without mixing neighbours.

Neighbouring rows of a log are nearly alike. A random split puts a twin of each held-out row among the
training rows, and so flatters any score or margin that is measured on it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankeye_models.kernels import Floats, Indices
from rankeye_models.svm.open_set import turns

SLIGHT_CORRELATION = 0.15  # between neighbouring rows


def numbered(values: NDArray[Any]) -> Indices:
    """For each value, the count of different values that appeared before it first did."""
    _, firsts, inverse = np.unique(values, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(firsts))[inverse], np.intp)


def progress(classes: Indices, groups: Indices) -> Floats:
    """How far through its class's rows each row's group ends: above 0, and 1 for the last.

    Groups count from 0, in time order. All rows of a group get the same value, so no cut divides it.
    """
    order = np.argsort(groups, kind="stable")
    shares = np.empty(len(order))
    shares[order] = (turns(classes[order]) + 1) / np.bincount(classes)[classes[order]]
    pairs, pair = np.unique(groups * (classes.max() + 1) + classes, return_inverse=True)
    ends = np.zeros(len(pairs))
    np.maximum.at(ends, pair, shares)
    # A group that holds several classes takes the mean of where it ends in each.
    return np.asarray(np.bincount(groups, ends[pair])[groups] / np.bincount(groups)[groups], float)


def consecutive_folds(classes: Indices, groups: Indices, count: int) -> Indices:
    """Each row's fold, from 0 to `count` - 1: the earliest rows of each class first, and groups whole."""
    if groups.max() < count:
        return groups
    return np.asarray(np.ceil(progress(classes, groups) * count - 1e-9) - 1, np.intp)


def residuals(x: Floats, classes: Indices) -> Floats:
    """Each row less the mean of its class."""
    sums = np.transpose([np.bincount(classes, column) for column in x.T])
    centred: Floats = x - sums[classes] / np.bincount(classes)[classes, None]
    return centred


def is_shuffled(x: Floats, classes: Indices) -> bool:
    """Whether, in every column, a row is no more like the next of its class than chance would make it."""
    centred = residuals(x, classes)[np.argsort(classes, kind="stable")]
    alike = np.einsum("ij,ij->j", centred[1:], centred[:-1])
    limit = max(SLIGHT_CORRELATION, 4 / np.sqrt(len(x)))  # chance gives a deviation of 1/√rows
    return bool(np.all(alike <= min(limit, 0.5) * np.einsum("ij,ij->j", centred, centred)))


def thinned(classes: Indices, most: int) -> Indices:
    """The numbers of at most `most` rows, evenly spaced within each class. The largest classes lose first."""
    if len(classes) <= most:
        return np.arange(len(classes))
    return spaced(classes, max(1, int(np.sort(turns(classes))[most])))


def spaced(classes: Indices, quotas: Indices | int) -> Indices:
    """The numbers of rows that are evenly spaced within each class, up to its quota."""
    sizes, turn = np.bincount(classes), turns(classes)
    kept = np.minimum(sizes, quotas)[classes]
    return np.flatnonzero((turn + 1) * kept // sizes[classes] > turn * kept // sizes[classes])

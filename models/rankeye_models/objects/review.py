"""Pointing out what would spoil a gallery of objects: a view that is filed under two names."""

from collections.abc import Iterator, Mapping

import numpy as np

from rankeye_models.gallery.fitting import Views, directions
from rankeye_models.gallery.policy import Enrolled
from rankeye_models.objects.metric import nearest
from rankeye_models.objects.views import by_copy

# Squared distances before the metric, at unit length. Unrelated objects are about 0.25 apart.
SAME = 0.01, 0.04  # two objects are one if their views are as near as their own, within these bounds
NEARER = 3  # a misfiled view is so many times nearer to another object than to the rest of its own


def twin_of(views: Views, named: Mapping[str, Views]) -> str | None:
    """The name, if any, of which these are surely views."""
    own = directions(by_copy(views)[:, 0])
    apart = {
        name: np.median(nearest(own, directions(by_copy(each))).min(axis=1)) for name, each in named.items()
    }
    return name if apart[name := min(apart, key=apart.__getitem__)] < SAME[0] else None


def doubts(found: Mapping[str, Enrolled], named: Mapping[str, Views]) -> Iterator[tuple[str, str]]:
    """What looks wrong with the objects `found`. `named` is the gallery, which already holds them."""
    names = list(named)
    views = np.concatenate([directions(by_copy(each)) for each in named.values()])
    starts = np.cumsum([0, *map(len, named.values())])[:-1]
    twins = set()
    for name, learnt in found.items():
        if learnt.searches:  # its rows are of made-up scenes, not of files
            continue
        files, first = np.unique(learnt.origins, return_index=True)
        apart = nearest(directions(by_copy(learnt.views)[first, 0]), views)
        own = names.index(name)
        mine = apart[:, starts[own] : starts[own] + len(named[name])]
        mine[mine < 1e-5] = np.inf  # itself
        home = mine.min(axis=1)
        # The second nearest view of each other object, as the nearest may be the misfiled one.
        apart = np.column_stack([np.sort(part)[:, :2][:, -1] for part in np.split(apart, starts[1:], axis=1)])
        apart[:, own] = np.inf
        alike = np.flatnonzero(np.median(apart, axis=0) < np.clip(1.5 * np.median(home), *SAME))
        twins |= {tuple(sorted((name, names[other]))) for other in alike}
        for file, distance, others in zip(files.tolist(), home, apart, strict=True):
            if not len(alike) and NEARER * others.min() < distance < np.inf:
                yield file, f"may be misfiled: it looks more like {names[others.argmin()]} than like {name}"
    for pair in sorted(twins):
        yield " and ".join(pair), "they look the same in grey, and both may be refused"

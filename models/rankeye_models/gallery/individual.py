"""All that a gallery keeps of one person or object."""

import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankeye_models.gallery.fitting import Views
from rankeye_models.gallery.origins import Origin, Origins
from rankeye_models.gallery.policy import Enrolled
from rankeye_models.objects.limits import with_limits
from rankeye_models.vision.arrays import Fields

MAX_VIEWS = 100  # that one enrolment keeps, and to which the machine is fitted


@dataclass(frozen=True, eq=False)
class Individual:
    views: Views
    origins: list[Origin]  # one for each view
    searches: list[tuple[Origin, Fields]]  # for an object that must be searched for

    @staticmethod
    def of(found: Enrolled, stamp: Callable[[str], Origin]) -> "Individual":
        """What one enrolment keeps. `stamp` says what to record of each file or camera in `found`."""
        table = {origin: stamp(origin) for origin in set(found.origins)}
        origins, kept = [table[origin] for origin in found.origins], covering(found.views)
        searches = [(origins[0], search) for search in found.searches]
        return Individual(found.views[kept], [origins[row] for row in kept], searches)

    @staticmethod
    def joined(*parts: "Individual") -> "Individual":
        """One with the views and searches of all the parts, each once.

        None makes way for another's, so that taking a part out again leaves just what was there before.
        """
        views = np.concatenate([part.views for part in parts])
        origins = [origin for part in parts for origin in part.origins]
        searches: list[tuple[Origin, Fields]] = []
        for origin, search in (pair for part in parts for pair in part.searches):
            if all(search["tests"] != earlier["tests"] for _, earlier in searches):
                searches.append((origin, search))
        kept = _distinct(views)
        return Individual(views[kept], [origins[row] for row in kept], searches)

    def fitted_views(self) -> Views:
        return self.views if len(self.views) <= MAX_VIEWS else self.views[covering(self.views)]

    def without(self, unwanted: Collection[Origin | str]) -> "Individual":
        """Less what came from these origins, or from these places at any time."""
        gone = {origin for origin in self.origins if origin in unwanted or origin.where in unwanted}
        kept = [row for row, origin in enumerate(self.origins) if origin not in gone]
        rows = {row_key(self.views[row]) for row, origin in enumerate(self.origins) if origin in gone}
        searches = []
        for origin, search in self.searches if kept else []:
            if "looks" not in search:  # all its rows are listed under the search's origin
                searches += [] if origin in gone else [(origin, search)]
            elif left := [look for look in search["looks"]["views"] if rows.isdisjoint(look["rows"])]:
                search = search | {"looks": with_limits(left)}
                searches.append((self.origins[kept[0]] if origin in gone else origin, search))
        return Individual(self.views[kept], [self.origins[row] for row in kept], searches)

    def origin_fields(self) -> Fields:
        return Origins(self.origins, [origin for origin, _ in self.searches]).fields()


def row_key(row: Views) -> int:
    """By this, a search knows the gallery's rows that were made from each of its looks."""
    return zlib.crc32(row.tobytes())


def covering(views: Views) -> NDArray[np.intp]:
    """The rows of the distinct views or, of too many, those that cover the rest best."""
    if len(rows := _distinct(views)) <= MAX_VIEWS:
        return rows
    points = views[rows].astype(np.float32)
    squares = np.einsum("ij,ij->i", points, points)
    chosen, distances = [int(np.argmax(points @ points.mean(axis=0)))], np.full(len(rows), np.inf)
    while len(chosen) < MAX_VIEWS:
        distances = np.minimum(distances, squares + squares[chosen[-1]] - 2 * points @ points[chosen[-1]])
        chosen.append(int(distances.argmax()))
    return rows[sorted(chosen)]


def _distinct(views: Views) -> NDArray[np.intp]:
    """Each view's first row, in the views' sorted order, so that the order of enrolment leaves no trace."""
    keys = np.ascontiguousarray(views).view(np.uint8) ^ 128  # as bytes, they now sort as the numbers do
    return np.unique(keys.view(f"V{views.shape[1]}").ravel(), return_index=True)[1]

"""Where and when each view was added, so that a wrong one can be found and taken out.

`inspect` reads this on any board, so it needs no numpy.
"""

import os
import time
from typing import Any, NamedTuple

from rankeye.bundle import Section
from rankeye.locate.search import MAX_SEARCHES


class Origin(NamedTuple):
    where: str = ""  # empty for the views of a bundle that recorded none
    when: str = ""  # local time, as "2027-01-31" or "2027-01-31 08:15:00"
    live: bool = False  # whether no file is known to hold the pictures, so that `train` cannot redo them

    @staticmethod
    def of_file(path: str) -> "Origin":
        """A file's name and its folder's, as the rest of a path may be private, and today's date.

        With the time of day too, the same photos would never give the same bundle twice.
        """
        folder, name = os.path.split(os.path.abspath(path))
        return Origin(_text(f"{os.path.basename(folder)}/{name}"), time.strftime("%Y-%m-%d"))

    @staticmethod
    def now(where: str) -> "Origin":
        """For a camera, a pipe or frames in memory."""
        return Origin(_text(where), time.strftime("%Y-%m-%d %H:%M:%S"), live=True)

    def is_from(self, source: str) -> bool:
        """Whether `source` is this place as it is listed, or names this file or the folder that held it."""
        if self.live or not self.where:
            return self.where == source
        path, (folder, _, name) = Origin.of_file(source).where, self.where.partition("/")
        return self.where in (source, path) or name == source or folder == path.partition("/")[2]


class Origins(NamedTuple):
    """One individual's: an origin for each of their views, and for each search that finds them."""

    views: list[Origin]
    searches: list[Origin]

    def fields(self) -> dict[str, Any]:
        table = sorted({*self.views, *self.searches})
        places = {origin: place.to_bytes(2, "little") for place, origin in enumerate(table)}
        fields: dict[str, Any] = {key: [getattr(origin, key) for origin in table] for key in Origin._fields}
        return fields | {key: b"".join(map(places.__getitem__, part)) for key, part in self._asdict().items()}


def read_origins(top: Section) -> list[Origins]:
    """Each output's origins, from a trained bundle. The named come first, in the order of `names`."""
    gallery = top.child("gallery")
    views = gallery.numbers("counts", "H", len(gallery.value("counts", bytes)) // 2)
    gallery.require(sum(views) <= len(gallery.value("vectors", bytes)), "counts exceed the vectors")
    searches = [0] * len(views)
    for search in top.children("searches", MAX_SEARCHES) if top.has("searches") else []:
        searches[search.integer("owner", 0, len(views) - 1)] += 1
    counts = list(zip(views, searches, strict=True))
    if not gallery.has("origins"):
        return [Origins(*([Origin()] * count for count in pair)) for pair in counts]
    sections = gallery.children("origins", len(counts))
    gallery.require(len(sections) == len(counts), "origins must have an entry for each output")
    return list(map(_read, sections, counts))


def _read(section: Section, counts: tuple[int, int]) -> Origins:
    where, when, live = section.texts("where"), section.texts("when"), section.value("live", list)
    section.require(len(where) == len(when) == len(live), "where, when and live differ in length")
    table = list(map(Origin, where, when, map(bool, live)))
    places = [section.numbers(key, "H", count) for key, count in zip(Origins._fields, counts, strict=True)]
    section.require(all(place < len(table) for part in places for place in part), "an index is out of range")
    return Origins(*([table[place] for place in part] for part in places))


def _text(name: str) -> str:
    """A file's name need not be valid UTF-8, but a bundle's text must."""
    return name.encode(errors="replace").decode()

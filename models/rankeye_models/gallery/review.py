"""Keeping out what would spoil a gallery: a misfiled photo, or two names for one face.

A single view of someone else is enough to give them the name, so a file that could well be a stranger's is
left out. It may instead be just the view in other light that the gallery needs, so its owner is told.
"""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from rankeye.describe.thresholds import Thresholds
from rankeye_models.gallery.fitting import Views, directions
from rankeye_models.gallery.policy import Enrolled, Note
from rankeye_models.vision.arrays import Floats

# The cosines that these rules use depend on the describer, and come with it as `limits`.
WITNESSES = 200  # in a larger folder, about so many files stand for the rest
FEWEST = 3  # views


def without_misfiled(
    found: Mapping[str, Enrolled], known: Mapping[str, Views], note: Note, limits: Thresholds
) -> dict[str, Enrolled]:
    """What was found, less the misfiled files. `known` is the gallery so far.

    A file is misfiled if it is less than half as like its folder as the folder's typical file is, or as it is
    itself like another name. Likeness to a folder is a median, so a few photos of one stranger cannot vouch
    for each other. It is relative, so it suits both the frames of one sitting and photos from many years.
    """
    if not found:
        return {}
    everyone = dict(known) | {name: one.views for name, one in found.items() if name not in known}
    names, centres = list(everyone), _centres(everyone.values())
    sound = {}
    for name, enrolled in found.items():
        files, file_of, each = enrolled.by_file()
        misfiled = np.zeros(len(files), bool)
        if len(files) > 1:
            # Views that are already enrolled are better witnesses than the new files are for each other.
            own = np.median(each @ directions(known[name]).T, axis=1) if name in known else _to_the_rest(each)
            rivals = each @ centres.T
            rivals[:, names.index(name)] = -1
            typical, rival = np.median(own), rivals.max(axis=1)
            # Chance likeness sets no standard: where nobody is like anybody, nobody is accused.
            standard = np.maximum(typical * (typical > limits["alike"]), rival * (rival > limits["twins"]))
            misfiled = (standard > 0) & (own < standard / 2)
            misfiled &= not misfiled.all()
            for place in np.flatnonzero(misfiled):
                other = names[rivals[place].argmax()]
                doubt = (
                    f"more like {other} than like {name}"
                    if rival[place] > limits["related"]
                    else f"unlike the other views of {name}"
                )
                note(files[place], f"not used: it looks {doubt}; if it is right, give it to rankeye add")
        sound[name] = enrolled.only(~misfiled[file_of])
    return sound


def _to_the_rest(faces: Floats) -> Floats:
    """Each face's median cosine to the others: of two middle ones, the higher."""
    others = np.arange(0, len(faces), len(faces) // WITNESSES + 1)
    likeness = faces @ faces[others].T
    likeness[others, np.arange(len(others))] = np.inf  # a face's cosine to itself is sorted last
    middles = np.isfinite(likeness).sum(axis=1) // 2
    return np.asarray(np.sort(likeness)[np.arange(len(faces)), middles])


def too_alike(views: Views, limits: Thresholds) -> bool:
    """Whether these views show too little of how a face changes: two of them are mostly the same view."""
    return len(views) < FEWEST or bool(np.median(_to_the_rest(directions(views))) > limits["one_sitting"])


def mismatch(name: str, found: Enrolled, known: Mapping[str, Views], limits: Thresholds) -> str | None:
    """The first file that is clearly of another enrolled person, or of nobody like `name`, in words.

    Each is compared with the gallery alone, as two photos of one stranger would vouch for each other.
    """
    if not known:
        return None
    names, (files, _, each) = list(known), found.by_file()
    for file, likeness in zip(files, each @ _centres(known.values()).T, strict=True):
        best = int(likeness.argmax())
        own = likeness[names.index(name)] if name in known else -1
        if likeness[best] > max(limits["twins"], own + 2 * limits["lead"]):
            return f"{file}: it looks like {names[best]}, not {name}"
        if name in known and own < limits["alike"]:
            return f"{file}: it looks nothing like the views of {name}"
    return None


def _centres(individuals: Iterable[Views]) -> Floats:
    return directions(np.array([views.mean(axis=0) for views in individuals]))


def twin_of(views: Views, named: Mapping[str, Views], limits: Thresholds) -> str | None:
    """The name, if any, from which these views cannot be told apart."""
    likeness = _centres(named.values()) @ _centres([views])[0]
    return list(named)[likeness.argmax()] if likeness.max() > limits["twins"] else None


def confusable(named: Mapping[str, Views], limits: Thresholds) -> Iterator[tuple[str, str]]:
    """The pairs of names that cannot be told apart."""
    names, centres = list(named), _centres(named.values())
    for first, second in np.argwhere(np.triu(centres @ centres.T, 1) > limits["twins"]):
        yield names[first], names[second]

"""Keeping out what would spoil a gallery: a passer-by in a clip, a misfiled photo, two names for one face.

A single view of someone else is enough to give them the name, so a file that could well be a stranger's is
left out. It may instead be just the view in other light that the gallery needs, so its owner is told.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankeye_models.gallery.fitting import Views, directions
from rankeye_models.vision.arrays import Floats

# Cosines. Two people are near 0, or 0.15 at one camera. One person is near 0.45 in two web photos, and near
# 0.8 within a sitting. The shares below are of LFW, Faces94, Faces96 and the London set.
UNRELATED = 0.15  # one photo in a hundred is below this to the mean of the person's others
ALIKE = 0.22  # from here, a face may be the one in another photo
SAME_CAMERA = 0.4  # one stranger in a hundred reaches this by sharing the light and the lens
RELATED = 0.45
TWINS = 0.6
LEAD = 0.1  # by how much the likest must beat the next, to be clearly the one
DOMINANT = 2  # failing that, a face so many times as wide or as frequent as any other is the subject
OUTLIER = 0.55  # a file is unlike the rest below this share of their likeness to each other

Note = Callable[[str, str], None]  # a file, and what its owner should know about it


class Enrolled(NamedTuple):
    """One individual's vectors, and the file that each came from."""

    views: Views
    origins: list[str]

    def only(self, kept: NDArray[np.bool_]) -> "Enrolled":
        return Enrolled(self.views[kept], [self.origins[row] for row in np.flatnonzero(kept)])

    def by_file(self) -> tuple[list[str], NDArray[np.intp], Floats]:
        """The files, each view's place among them, and each file's mean direction."""
        places = {origin: place for place, origin in enumerate(dict.fromkeys(self.origins))}
        file_of = np.array([places[origin] for origin in self.origins], np.intp)
        sums = np.zeros((len(places), self.views.shape[1]))
        np.add.at(sums, file_of, self.views)
        return list(places), file_of, directions(sums)


def without_passers_by(found: Enrolled, known: Views, note: Note) -> Enrolled:
    """Of each clip, the frames of its subject alone. `known` holds views from an earlier enrolment."""
    files, file_of, each = found.by_file()
    everything = each.sum(axis=0) + directions(known).sum(axis=0)
    kept = np.ones(len(file_of), bool)
    for place in np.flatnonzero(np.bincount(file_of) > 1):
        rows = np.flatnonzero(file_of == place)
        elsewhere = directions(everything - each[place]) if len(files) + len(known) > 1 else None
        kept[rows] = subject = _subject(directions(found.views[rows]), elsewhere)
        if not subject.any():
            note(files[place], "not used: it shows several people, and it is unclear which is meant; trim it")
        elif not subject.all():
            frames = f"{(~subject).sum():,} of {len(rows):,} frames"
            note(files[place], f"not used in {frames}: it looks like another")
    return found.only(kept)


def _subject(faces: Floats, elsewhere: Floats | None) -> NDArray[np.bool_]:
    """Which faces are of the one who is in the other files or, failing that, in most of the clip."""
    sums = faces[:1].copy()
    for face in faces[1:]:
        likeness = sums @ face / np.maximum(np.linalg.norm(sums, axis=1), 1e-9)
        if likeness.max() >= RELATED:
            sums[likeness.argmax()] += face
        else:
            sums = np.vstack([sums, face])
    centres = directions(sums)
    group_of = (faces @ centres.T).argmax(axis=1)
    sizes = np.bincount(group_of, minlength=len(centres))
    likeness = np.zeros(len(centres)) if elsewhere is None else centres @ elsewhere
    for main, recurs in (likeness.argmax(), True), (sizes.argmax(), False):
        same = centres @ centres[main] >= RELATED  # one person falls into several groups as they turn
        if recurs:
            clear = likeness[main] >= max(ALIKE, likeness[~same].max(initial=-1) + LEAD)
        else:
            clear = sizes[same].sum() >= DOMINANT * sizes[~same].max(initial=0)
        if clear:
            return np.asarray((same | (recurs & (likeness >= RELATED)))[group_of])
    return np.zeros(len(faces), bool)


def without_misfiled(
    found: Mapping[str, Enrolled], known: Mapping[str, Views], note: Note
) -> dict[str, Enrolled]:
    """What was found, less each file that is clearly of someone else. `known` is the gallery so far.

    Someone new always keeps a view.
    """
    if not found:
        return {}
    totals = {name: views.sum(axis=0) for name, views in known.items()}
    totals |= {name: totals.get(name, 0) + views.sum(axis=0) for name, (views, _) in found.items()}
    names, centres = list(totals), directions(np.array(list(totals.values())))
    sound = {}
    for name, enrolled in found.items():
        files, file_of, each = enrolled.by_file()
        fresh = {view.tobytes() for view in enrolled.views}
        earlier = [view for view in known.get(name, ()) if view.tobytes() not in fresh]
        peers = np.concatenate([each, directions(np.array(earlier).reshape(-1, each.shape[1]))])
        rivals = each @ centres.T
        rivals[:, names.index(name)] = -1
        kept, rival = np.ones(len(peers), bool), rivals.max(axis=1)
        own = _to_the_rest(peers)
        # The worst first, so that a sound file is not judged by a misfiled one.
        for place in np.argsort(own[: len(files)] - rival):
            if kept.sum() < 2 or own[place] >= max(rival[place], SAME_CAMERA):
                continue
            rest = peers[kept & (np.arange(len(peers)) != place)]
            # A stranger at the same camera is about as like the other names as this one. And a file that is
            # added on its own is often the very view that the gallery did not know.
            leads = len(names) > 1 and own[place] >= max(rival[place], 0) + LEAD
            doubt, clear = _unlike(each[place], rest, name, trusted=leads or len(files) == 1)
            if rival[place] > max(own[place], RELATED):
                doubt = f"it looks more like {names[rivals[place].argmax()]} than like {name}"
                clear = clear or rival[place] > own[place] + 2 * LEAD
            if doubt:
                note(files[place], f"{'not used' if clear else 'may be misfiled'}: {doubt}")
            if clear:
                kept[place] = False
                own[kept] = _to_the_rest(peers[kept])
        sound[name] = enrolled.only(kept[file_of])
    return sound


def _to_the_rest(faces: Floats) -> Floats:
    """Each face's likeness to the mean of the others."""
    return np.asarray(np.einsum("ij,ij->i", faces, directions(faces.sum(axis=0) - faces)))


def _unlike(face: Floats, rest: Floats, name: str, trusted: bool) -> tuple[str, bool]:
    """What is wrong with a file beside the rest, if anything, and whether to leave it out."""
    likeness, witnessed = face @ directions(rest.sum(axis=0)), len(rest) > 1
    usual = np.median(_to_the_rest(rest)) if witnessed else RELATED
    if likeness >= np.clip(OUTLIER * usual, UNRELATED, SAME_CAMERA):
        return "", False
    doubt = f"it does not look like the other views of {name}"
    if (rest @ face).max() >= RELATED:  # it may be of another sitting
        return doubt if likeness < UNRELATED else "", False
    if witnessed and likeness < UNRELATED:
        return f"{doubt}; if it is right, give another like it too", True
    if witnessed and not trusted:
        return f"{doubt}; if it is right, give it to rankeye add on its own", True
    return doubt, False


def _centres(individuals: Iterable[Views]) -> Floats:
    return directions(np.array([views.mean(axis=0) for views in individuals]))


def twin_of(views: Views, named: Mapping[str, Views]) -> str | None:
    """The name, if any, from which these views cannot be told apart."""
    likeness = _centres(named.values()) @ _centres([views])[0]
    return list(named)[likeness.argmax()] if likeness.max() > TWINS else None


def confusable(named: Mapping[str, Views]) -> Iterator[tuple[str, str]]:
    """The pairs of names that cannot be told apart."""
    names, centres = list(named), _centres(named.values())
    for first, second in np.argwhere(np.triu(centres @ centres.T, 1) > TWINS):
        yield names[first], names[second]

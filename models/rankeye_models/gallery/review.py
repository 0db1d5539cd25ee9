"""Keeping out what would spoil a gallery: a passer-by in a clip, a misfiled photo, two names for one face.

A single view of someone else is enough to give them the name, so a file that could well be a stranger's is
left out. It may instead be just the view in other light that the gallery needs, so its owner is told.
"""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from rankeye.describe.thresholds import Thresholds
from rankeye_models.gallery.fitting import Views, directions
from rankeye_models.gallery.policy import Enrolled, Note
from rankeye_models.vision.arrays import Floats

# The cosines that these rules use depend on the describer, and come with it as `limits`.
MAJORITY = 2  # a face that is so many times as frequent in a clip as any other is its subject
OUTLIER = 0.55  # a file is unlike the rest below this share of their likeness to each other


def without_passers_by(found: Enrolled, known: Views, note: Note, limits: Thresholds) -> Enrolled:
    """Of each clip, the frames of its subject alone. `known` holds views from an earlier enrolment."""
    files, file_of, each = found.by_file()
    everything = each.sum(axis=0) + directions(known).sum(axis=0)
    kept = np.ones(len(file_of), bool)
    for place in np.flatnonzero(np.bincount(file_of) > 1):
        rows = np.flatnonzero(file_of == place)
        elsewhere = directions(everything - each[place]) if len(files) + len(known) > 1 else None
        kept[rows] = subject = _subject(directions(found.views[rows]), elsewhere, limits)
        if not subject.any():
            note(files[place], "not used: it shows several people, and it is unclear which is meant; trim it")
        elif not subject.all():
            frames = f"{(~subject).sum():,} of {len(rows):,} frames"
            note(files[place], f"not used in {frames}: it looks like another")
    return found.only(kept)


def _subject(faces: Floats, elsewhere: Floats | None, limits: Thresholds) -> NDArray[np.bool_]:
    """Which faces are of the one who is in the other files or, failing that, in most of the clip."""
    sums = faces[:1].copy()
    for face in faces[1:]:
        likeness = sums @ face / np.maximum(np.linalg.norm(sums, axis=1), 1e-9)
        if likeness.max() >= limits["related"]:
            sums[likeness.argmax()] += face
        else:
            sums = np.vstack([sums, face])
    centres = directions(sums)
    group_of = (faces @ centres.T).argmax(axis=1)
    sizes = np.bincount(group_of, minlength=len(centres))
    likeness = np.zeros(len(centres)) if elsewhere is None else centres @ elsewhere
    for main, recurs in (likeness.argmax(), True), (sizes.argmax(), False):
        same = (
            centres @ centres[main] >= limits["related"]
        )  # one person falls into several groups as they turn
        if recurs:
            clear = likeness[main] >= max(limits["alike"], likeness[~same].max(initial=-1) + limits["lead"])
        else:
            clear = sizes[same].sum() >= MAJORITY * sizes[~same].max(initial=0)
        if clear:
            return np.asarray((same | (recurs & (likeness >= limits["related"])))[group_of])
    return np.zeros(len(faces), bool)


def without_misfiled(
    found: Mapping[str, Enrolled], known: Mapping[str, Views], note: Note, limits: Thresholds
) -> dict[str, Enrolled]:
    """What was found, less each file that is clearly of someone else. `known` is the gallery so far.

    Someone new always keeps a view.
    """
    if not found:
        return {}
    totals = {name: views.sum(axis=0) for name, views in known.items()}
    totals |= {name: totals.get(name, 0) + one.views.sum(axis=0) for name, one in found.items()}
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
            if kept.sum() < 2 or own[place] >= max(rival[place], limits["same_camera"]):
                continue
            rest = peers[kept & (np.arange(len(peers)) != place)]
            # A stranger at the same camera is about as like the other names as this one. And a file that is
            # added on its own is often the very view that the gallery did not know.
            leads = len(names) > 1 and own[place] >= max(rival[place], 0) + limits["lead"]
            doubt, clear = _unlike(each[place], rest, name, limits, trusted=leads or len(files) == 1)
            if rival[place] > max(own[place], limits["related"]):
                doubt = f"it looks more like {names[rivals[place].argmax()]} than like {name}"
                clear = clear or rival[place] > own[place] + 2 * limits["lead"]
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


def _unlike(face: Floats, rest: Floats, name: str, limits: Thresholds, trusted: bool) -> tuple[str, bool]:
    """What is wrong with a file beside the rest, if anything, and whether to leave it out."""
    likeness, witnessed = face @ directions(rest.sum(axis=0)), len(rest) > 1
    usual = np.median(_to_the_rest(rest)) if witnessed else limits["related"]
    if likeness >= np.clip(OUTLIER * usual, limits["unrelated"], limits["same_camera"]):
        return "", False
    doubt = f"it does not look like the other views of {name}"
    if (rest @ face).max() >= limits["related"]:  # it may be of another sitting
        return doubt if likeness < limits["unrelated"] else "", False
    if witnessed and likeness < limits["unrelated"]:
        return f"{doubt}; if it is right, give another like it too", True
    if witnessed and not trusted:
        return f"{doubt}; if it is right, give it to rankeye add on its own", True
    return doubt, False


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

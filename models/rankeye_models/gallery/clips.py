"""Whose clip it is: keeping out a passer-by, and views in which a hand or a turn has hidden the subject.

A clip's faces are sorted into groups of related ones, and the groups are compared. One person falls into
several groups as they turn. The cosines depend on the describer, and come with it as `limits`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankeye.describe.thresholds import Thresholds
from rankeye_models.gallery.fitting import Views, directions
from rankeye_models.gallery.policy import Enrolled, Note
from rankeye_models.vision.arrays import Floats

MAJORITY = 2  # a face that is so many times as frequent in a clip as any other is its subject
POOR = 2 / 3  # a face that is found with less than this share of its own sureness is covered or turned away


class Trace(NamedTuple):
    """What the finder knew of a view."""

    sureness: int
    stayed: bool  # whether the view before it is of the frame before, and at the same place


def without_passers_by(
    found: Enrolled, traces: list[Trace], known: Views, note: Note, limits: Thresholds
) -> Enrolled:
    """Of each clip, the plain frames of its subject alone. `known` holds views from an earlier enrolment."""
    files, file_of, each = found.by_file()
    everything = each.sum(axis=0) + directions(known).sum(axis=0)
    kept = np.ones(len(file_of), bool)
    for place in np.flatnonzero(np.bincount(file_of) > 1):
        rows = np.flatnonzero(file_of == place)
        elsewhere = directions(everything - each[place]) if len(files) + len(known) > 1 else None
        faces = directions(found.views[rows])
        centres = _groups(faces, limits)
        group_of = (faces @ centres.T).argmax(axis=1)
        votes = _votes(faces, centres, group_of, [traces[row] for row in rows], limits)
        subject = _subject(centres, votes, elsewhere, limits)
        kept[rows] = subject[group_of]
        if not subject.any():
            note(files[place], "not used: it shows several people, and it is unclear which is meant; trim it")
        elif others := votes[~subject].sum():
            note(files[place], f"not used in {others:,} of {len(rows):,} frames: it looks like another")
    return found.only(kept)


def _groups(faces: Floats, limits: Thresholds) -> Floats:
    """The direction of each group."""
    sums = faces[:1].copy()
    for face in faces[1:]:
        likeness = sums @ face / np.maximum(np.linalg.norm(sums, axis=1), 1e-9)
        if likeness.max() >= limits["related"]:
            sums[likeness.argmax()] += face
        else:
            sums = np.vstack([sums, face])
    return directions(sums)


def _votes(
    faces: Floats, centres: Floats, group_of: NDArray[np.intp], traces: list[Trace], limits: Thresholds
) -> NDArray[np.intp]:
    """Each group's frames. Those of a poor group count for the plainer one from which it grew.

    A hand can leave a face as unlike itself as another's. But the face stays in its place, keeps some
    likeness from one frame to the next, and is found much less surely than before.
    """
    sureness, stayed = np.array(traces).T
    votes = np.bincount(group_of, minlength=len(centres))
    sure = np.bincount(group_of, np.maximum(sureness, 0), len(centres)) / np.maximum(votes, 1)
    unbroken = (stayed[1:] > 0) & (np.einsum("ij,ij->i", faces[:-1], faces[1:]) >= limits["alike"])
    touching = np.zeros((len(centres), len(centres)), bool)
    touching[group_of[:-1][unbroken], group_of[1:][unbroken]] = True
    touching |= touching.T
    for poor in np.argsort(sure):  # the poorest first, so that its frames are passed all the way up
        if (plainer := touching[poor] & (sure[poor] < POOR * sure)).any():
            heir = np.where(plainer, centres @ centres[poor], -1).argmax()
            votes[heir], votes[poor] = votes[heir] + votes[poor], 0
            touching[heir] = touching[:, heir] = touching[heir] | touching[poor]
    return votes


def _subject(
    centres: Floats, votes: NDArray[np.intp], elsewhere: Floats | None, limits: Thresholds
) -> NDArray[np.bool_]:
    """Which groups are of the one who is in the other files or, failing that, in most of the clip."""
    likeness = np.zeros(len(centres)) if elsewhere is None else centres @ elsewhere
    for main, recurs in (likeness.argmax(), True), (votes.argmax(), False):
        same = centres @ centres[main] >= limits["related"]
        if recurs:
            rival = likeness[~same & (votes > 0)].max(initial=-1)
            clear = likeness[main] >= max(limits["alike"], rival + limits["lead"])
        else:
            clear = votes[same].sum() >= MAJORITY * votes[~same].max(initial=0)
        if clear:
            return np.asarray(same | (recurs & (likeness >= limits["related"])))
    return np.zeros(len(centres), bool)

"""Which face is meant: from frames of one person to their vectors, even where others are in view too."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from rankeye.bundle import Section
from rankeye.describe.thresholds import Thresholds
from rankeye.extractor import Extractor
from rankeye.image.plane import Plane, plane_of
from rankeye.image.pose import Pose, same_object
from rankeye.image.pyramid import Pyramid
from rankeye.locate.locator import dominant, turn_to_find
from rankeye_models.gallery.clips import Trace, without_passers_by
from rankeye_models.gallery.fitting import Views, directions
from rankeye_models.gallery.policy import Enrolled, Frames, Note
from rankeye_models.vision.arrays import Floats, array_of, picture_of

SMALLEST = 28  # pixels; a narrower face holds too little to learn from
SMALLEST_SHARE = 24  # and one under this fraction of the picture's shorter side is in the background
REFERENCES = 500  # faces against which a crowded frame is compared
TURN_EVERY = 10  # frames of a clip that has shown no face yet
# The note on a picture without a face, by the clockwise turn after which it would show one.
NO_FACE = {0: "not used: no face was found"} | {
    turn: f"not used: no face was found, but there is one if it is turned by {turn} degrees clockwise"
    for turn in (90, 180, 270)
}


class Sample(NamedTuple):
    """The faces of one frame."""

    origin: str
    vectors: Views
    poses: list[Pose]
    turn: int = 0  # if it has no face, the degrees clockwise by which it would show one


class Enroller:
    def __init__(self, model: Section) -> None:
        self.extractor = Extractor(model)

    def look_through(self, frames: Frames) -> Iterator[Sample]:
        """`look` at each frame. Turning one costs three more searches, so few of a clip's are tried."""
        for origin, own in groupby(frames, itemgetter(0)):
            faceless = True
            for number, (_, frame) in enumerate(own):
                sample = self.look(origin, frame, turning=faceless and number % TURN_EVERY == 0)
                faceless = faceless and not len(sample.vectors) and not sample.turn
                yield sample

    def look(self, origin: str, frame: Any, turning: bool = True) -> Sample:
        """Every face in one frame. If there is none, `turning` tries the frame's other three turns."""
        plane, extractor = plane_of(frame), self.extractor
        side = min(plane.width, plane.height)
        smallest = max(SMALLEST, side // SMALLEST_SHARE)
        faces = extractor.locator.locate(pyramid := Pyramid(plane), smallest)
        if not faces:  # it may be a tight crop, and the detector needs some room around a face
            faces = extractor.locator.locate(Pyramid(_padded(plane)), max(smallest, side // 2))
        vectors = np.array([array_of(extractor.vector(face, face.pose)) for face in faces], np.int8)
        turn = turn_to_find(extractor.locator, pyramid, smallest) if turning and not faces else 0
        return Sample(origin, vectors.reshape(-1, extractor.dimensions), [face.pose for face in faces], turn)

    def choose(self, samples: list[Sample], note: Note, known: Views | None = None) -> Enrolled:
        """The individual's face in each sample. Of several, it is the one that recurs in the other files.

        `known` holds their views from an earlier enrolment.
        """
        blank, limits = np.empty((0, self.extractor.dimensions), np.int8), self.extractor.thresholds
        known = blank if known is None else known
        alone = [sample for sample in samples if len(sample.vectors) == 1]
        sure = np.concatenate([known, *(sample.vectors for sample in alone)])
        reference = directions(sure.mean(axis=0)) if len(sure) else None
        crowded = [sample for sample in samples if len(sample.vectors) > 1]
        crowded = crowded[:: len(crowded) // REFERENCES + 1]
        views, origins, traces = [blank], [], []
        problems: dict[str, str] = {}
        if alone and not len(known) and _outvoted(alone, reference, crowded, limits):
            problem = "not used: its face is missing from most of the other files, where someone else recurs"
            reference, problems = None, {sample.origin: problem for sample in alone}
            samples = [sample for sample in samples if sample.origin not in problems]
        last: Pose | None = None
        for sample in samples:
            face = 0 if len(sample.vectors) == 1 else None
            if len(sample.vectors) > 1:
                face = _recurring(sample, reference, crowded, limits)
                areas = [pose.size() ** 2 for pose in sample.poses]
                if face is None and reference is None and (face := dominant(areas)) is not None:
                    problems[sample.origin] = "has several faces; the one that is much the largest was taken"
            if face is not None:
                views.append(sample.vectors[face : face + 1])
                origins.append(sample.origin)
                traces.append(_trace(sample.poses[face], last))
            last = None if face is None else sample.poses[face]
        used = set(origins)
        for sample in samples:
            if sample.origin not in used and len(sample.vectors):
                problems[sample.origin] = (
                    "not used: it has several faces, and it is unclear which is meant; crop it"
                )
            elif sample.origin not in used and problems.get(sample.origin, NO_FACE[0]) == NO_FACE[0]:
                problems[sample.origin] = NO_FACE[sample.turn]
        for origin, problem in problems.items():
            note(origin, problem)
        return without_passers_by(Enrolled(np.concatenate(views), origins), traces, known, note, limits)


def _trace(pose: Pose, last: Pose | None) -> Trace:
    """A face has stayed in its place if its centre moved by less than a quarter of its width."""
    return Trace(pose.sureness, last is not None and same_object(pose, pose.size() // 2, last, 0))


def _padded(plane: Plane) -> Plane:
    room = min(plane.width, plane.height, 1024) // 4
    small = plane if plane.width * plane.height < 1 << 23 else plane.halved()
    return plane_of(np.pad(picture_of(small), room, mode="edge"))


def _outvoted(alone: list[Sample], reference: Any, crowded: list[Sample], limits: Thresholds) -> bool:
    """Whether more files share some other face than surely show the one that is seen alone."""
    showing = {sample.origin for sample in alone}
    showing |= {
        sample.origin for sample in crowded if _likeness(sample, reference, []).max() >= limits["same_camera"]
    }
    rest = [s for s in crowded if s.origin not in showing and _recurring(s, reference, [], limits) is None]
    sharing = {sample.origin for sample in rest if _likeness(sample, None, rest).max() >= limits["alike"]}
    return len(sharing) > len(showing)


def _likeness(sample: Sample, reference: Any, crowded: list[Sample]) -> Floats:
    """Each face's cosine to the reference or, with none, its mean cosine to each other file's nearest."""
    faces = directions(sample.vectors)
    if reference is not None:
        return np.asarray(faces @ reference)
    others = [other for other in crowded if other.origin != sample.origin]
    likest = [(faces @ directions(other.vectors).T).max(axis=1) for other in others]
    return np.asarray(np.mean(likest, axis=0)) if others else np.zeros(len(faces))


def _recurring(sample: Sample, reference: Any, crowded: list[Sample], limits: Thresholds) -> int | None:
    """The index of the face that is clearly the one seen elsewhere, or None."""
    likeness = _likeness(sample, reference, crowded)
    second, first = np.sort(likeness)[-2:]
    # With no photo of them alone, a companion who also recurs could as well be the one meant.
    clear = (
        first >= limits["alike"]
        and first - second >= limits["lead"]
        and (reference is not None or second < limits["alike"])
    )
    return int(likeness.argmax()) if clear else None

"""From frames of one individual to their vectors, even where others are in the picture too."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from rankeye.bundle import Section
from rankeye.describe.describer import Describer
from rankeye.image.plane import Plane, Pyramid, plane_of
from rankeye.locate.finder import Finder
from rankeye_models.faces import face_model
from rankeye_models.gallery.fitting import Views, directions
from rankeye_models.gallery.gallery import Gallery
from rankeye_models.gallery.review import (
    ALIKE,
    DOMINANT,
    LEAD,
    SAME_CAMERA,
    Enrolled,
    Note,
    without_misfiled,
    without_passers_by,
)
from rankeye_models.vision.arrays import Floats, array_of, picture_of

SMALLEST = 28  # pixels; a narrower face holds too little to learn from
SMALLEST_SHARE = 24  # and one under this fraction of the picture's shorter side is in the background
REFERENCES = 500  # faces against which a crowded frame is compared


class Sample(NamedTuple):
    """The faces of one frame."""

    origin: str
    vectors: Views
    widths: list[int]


class Enroller:
    def __init__(self, model: Section) -> None:
        self.finder, self.describer = Finder(model), Describer(model.child("describer"))

    def look(self, origin: str, frame: Any) -> Sample:
        plane = plane_of(frame)
        smallest = max(SMALLEST, min(plane.width, plane.height) // SMALLEST_SHARE)
        pyramid = Pyramid(plane)
        poses = self.finder.find(pyramid, smallest)
        if not poses:  # it may be a tight crop, and the detector needs some room around a face
            pyramid = Pyramid(_padded(plane))
            poses = self.finder.find(pyramid, max(smallest, min(plane.width, plane.height) // 2))
        vectors = np.array([array_of(self.describer.describe(pyramid, pose)) for pose in poses], np.int8)
        return Sample(origin, vectors.reshape(-1, self.describer.dimensions), [pose.size() for pose in poses])

    def choose(self, samples: list[Sample], note: Note, known: Views | None = None) -> Enrolled:
        """The individual's face in each sample. Of several, it is the one that recurs in the other files.

        `known` holds their views from an earlier enrolment.
        """
        blank = np.empty((0, self.describer.dimensions), np.int8)
        known = blank if known is None else known
        alone = [sample for sample in samples if len(sample.vectors) == 1]
        sure = np.concatenate([known, *(sample.vectors for sample in alone)])
        reference = directions(sure.mean(axis=0)) if len(sure) else None
        crowded = [sample for sample in samples if len(sample.vectors) > 1]
        crowded = crowded[:: len(crowded) // REFERENCES + 1]
        views, origins = [blank], []
        problems: dict[str, str] = {}
        if alone and not len(known) and _outvoted(alone, reference, crowded):
            problem = "not used: its face is missing from most of the other files, where someone else recurs"
            reference, problems = None, {sample.origin: problem for sample in alone}
            samples = [sample for sample in samples if sample.origin not in problems]
        for sample in samples:
            face = 0 if len(sample.vectors) == 1 else None
            if len(sample.vectors) > 1:
                face = _recurring(sample, reference, crowded)
                if face is None and reference is None and (face := _dominant(sample)) is not None:
                    problems[sample.origin] = "has several faces; the one that is much the largest was taken"
            if face is not None:
                views.append(sample.vectors[face : face + 1])
                origins.append(sample.origin)
        used = set(origins)
        for sample in samples:
            if sample.origin not in used and len(sample.vectors):
                problems[sample.origin] = (
                    "not used: it has several faces, and it is unclear which is meant; crop it"
                )
            elif sample.origin not in used:
                problems.setdefault(sample.origin, "not used: no face was found")
        for origin, problem in problems.items():
            note(origin, problem)
        return without_passers_by(Enrolled(np.concatenate(views), origins), known, note)


def _padded(plane: Plane) -> Plane:
    room = min(plane.width, plane.height, 1024) // 4
    small = plane if plane.width * plane.height < 1 << 23 else plane.halved()
    return plane_of(np.pad(picture_of(small), room, mode="edge"))


def _outvoted(alone: list[Sample], reference: Any, crowded: list[Sample]) -> bool:
    """Whether more files share some other face than surely show the one that is seen alone."""
    showing = {sample.origin for sample in alone}
    showing |= {sample.origin for sample in crowded if _likeness(sample, reference, []).max() >= SAME_CAMERA}
    rest = [s for s in crowded if s.origin not in showing and _recurring(s, reference, []) is None]
    sharing = {sample.origin for sample in rest if _likeness(sample, None, rest).max() >= ALIKE}
    return len(sharing) > len(showing)


def _likeness(sample: Sample, reference: Any, crowded: list[Sample]) -> Floats:
    """Of each face to the reference or, with none, to the likest face in each of the other files."""
    faces = directions(sample.vectors)
    if reference is not None:
        return np.asarray(faces @ reference)
    others = [other for other in crowded if other.origin != sample.origin]
    likest = [(faces @ directions(other.vectors).T).max(axis=1) for other in others]
    return np.asarray(np.mean(likest, axis=0)) if others else np.zeros(len(faces))


def _recurring(sample: Sample, reference: Any, crowded: list[Sample]) -> int | None:
    likeness = _likeness(sample, reference, crowded)
    second, first = np.sort(likeness)[-2:]
    # With no photo of them alone, a companion who also recurs could as well be the one meant.
    clear = first >= ALIKE and first - second >= LEAD and (reference is not None or second < ALIKE)
    return int(likeness.argmax()) if clear else None


def _dominant(sample: Sample) -> int | None:
    second, first = sorted(sample.widths)[-2:]
    return sample.widths.index(first) if first >= DOMINANT * second else None


def enrol(people: Mapping[str, Iterable[Any]], note: Note = lambda origin, problem: None) -> bytes:
    """A face bundle's bytes, from each person's frames. `note` hears of those that could not be used."""
    gallery = Gallery(face_model())
    enroller = Enroller(gallery.model)
    found = {}
    for name, frames in people.items():
        samples = [enroller.look(f"{name}, frame {index}", frame) for index, frame in enumerate(frames)]
        found[name] = enroller.choose(samples, note)
        if not len(found[name].views):
            raise ValueError(f"{name}: no frame has a usable face")
    for name, (views, _) in without_misfiled(found, {}, note).items():
        gallery.add(name, views)
    return gallery.bundle()

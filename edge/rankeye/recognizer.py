"""Frames in, names out."""

from collections.abc import Iterable, Sequence
from operator import index
from typing import Any, Final, SupportsIndex

from mypy_extensions import i64

from rankeye import bundle
from rankeye.bundle import FilePath, Section
from rankeye.classifier import Classifier
from rankeye.extractor import Extractor
from rankeye.image.plane import MAX_PIXELS, checked
from rankeye.image.pyramid import Pyramid
from rankeye.locate.area import Box, checked_areas
from rankeye.locate.finder import Finder
from rankeye.sighting import Sighting, best_first, one_face_a_name
from rankeye.stopwatch import lap
from rankeye.track.stream import Stream

FOR_TRAINING: Final = ("gallery", "margins")  # sections that running never reads

Areas = Iterable[Sequence[SupportsIndex]]  # each is x, y, width and height


class Recognizer:
    """A trained bundle, ready to run. It keeps no state, so threads may share it."""

    def __init__(self, section: Section) -> None:
        if section.fields.get("kind") == "machine":
            raise section.error("it is for a table's rows; use rankeye predict, or Machine in Python")
        section.choice("kind", ("recognizer",))
        self.extractor = Extractor(section)
        self.classifier = Classifier(section, self.extractor)
        self.names = self.classifier.names
        self.kind = self.extractor.kind  # "faces" or "objects"
        locator = self.extractor.locator
        # A `min_size` that finds all the faces that this bundle can; None if the default does.
        self.finest: int | None = (locator.finest or None) if isinstance(locator, Finder) else None
        needed = {key: part for key, part in section.fields.items() if key not in FOR_TRAINING}
        self._section = Section(needed, section.where, section.version)

    @staticmethod
    def load(path: FilePath) -> "Recognizer":
        """Raises BundleError if the file is not a sound bundle."""
        return Recognizer(bundle.read(path))

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._section.fields, self._section.where, self._section.version)

    def identify(
        self, frame: Any, min_size: SupportsIndex | None = None, ignore: Areas = ()
    ) -> list[Sighting]:
        """Who is in a 2-D uint8 buffer, the best score first.

        `min_size` is the narrowest width sought. No centre is sought in the boxes to `ignore`.
        """
        pyramid, classifier = Pyramid(checked(frame)), self.classifier
        lap("frame")
        sightings: list[Sighting] = []
        for match in classifier.matches(pyramid, _checked_size(min_size), checked_areas(ignore)):
            nearest, score = classifier.best_name(match.scores)
            sightings.append(classifier.sighting(match.detection.box, nearest, score, None))
            sightings[-1].flaw = match.detection.flaw
        return one_face_a_name(sightings) if self.kind == "faces" else best_first(sightings)

    def stream(
        self, min_size: SupportsIndex | None = None, first_track: int = 1, ignore: Areas = ()
    ) -> Stream:
        """A stream for the frames of one camera or clip. Its tracks are numbered from `first_track`."""
        if first_track < 1:
            raise ValueError(f"first_track must be 1 or more, not {first_track}")
        return Stream(self.classifier, _checked_size(min_size), first_track, checked_areas(ignore))

    def check(self, frame: Any) -> None:
        """Raise what `identify` would for this frame, such as for another shape than the empty scene's."""
        self.extractor.locator.check(Pyramid(checked(frame)))

    def portrait(self, frame: Any, box: Box, alone: bool = False) -> memoryview | None:
        """A grey picture from which `add` enrols the one in `box` and no other, or None if none is there.

        `alone` says that nobody else was seen in the frame, so that less need be cut away.
        """
        plane = self.extractor.locator.portrait(Pyramid(checked(frame)), box, alone)
        return None if plane is None else plane.buffer()


def _checked_size(min_size: SupportsIndex | None) -> i64:
    if min_size is None:
        return 0
    if not 1 <= index(min_size) <= MAX_PIXELS:
        raise ValueError(f"min_size must be a width in pixels, from 1 up, not {min_size}")
    return index(min_size)


def _restore(fields: dict[str, Any], where: str, version: int) -> Recognizer:
    return Recognizer(Section(fields, where, version))

"""Following faces or parts through video (thesis 9.9, 10.2)."""

from typing import Any

from mypy_extensions import i64

from rankeye.classifier import Classifier
from rankeye.image.plane import checked
from rankeye.image.pyramid import Pyramid
from rankeye.locate.area import Box, holds_centre
from rankeye.locate.finder import Finder
from rankeye.sighting import Sighting, best_first
from rankeye.stopwatch import lap
from rankeye.track.faces import FaceTracker
from rankeye.track.parts import PartTracker
from rankeye.track.tracker import Tracker


class Stream:
    """One camera's frames, in order. It keeps state, so give each camera and thread its own."""

    def __init__(self, classifier: Classifier, min_size: i64, first_track: i64, ignored: list[Box]) -> None:
        self.min_size = min_size  # 0 for the default
        self.ignored = ignored
        locator = classifier.extractor.locator
        self.tracker: Tracker = (
            FaceTracker(classifier, locator, min_size, first_track, ignored)
            if isinstance(locator, Finder)
            else PartTracker(classifier, min_size, first_track)
        )

    @property
    def next_track(self) -> int:
        """The id that the next new track will get."""
        return self.tracker.timeline.next_track

    def push(self, frame: Any, time: float | None = None) -> list[Sighting]:
        """As `Recognizer.identify`, but each sighting has a track, and a score pooled over its frames.

        `time` is the frame's, in seconds from any start. Without it, waits suit about 25 frames a second.
        """
        tracker, picture = self.tracker, checked(frame)
        tracker.timeline.advance(time)
        if tracker.skips():
            return []
        # Parts keep their picture from one frame to the next, so theirs must be a copy.
        pyramid = Pyramid(picture if isinstance(tracker, FaceTracker) else picture.plane())
        lap("frame")
        tracker.look_at(pyramid)
        sightings = tracker.update(pyramid)
        return best_first([seen for seen in sightings if not holds_centre(self.ignored, seen.box)])

"""What a stream gives its tracker, and asks of it."""

from typing import Final

from mypy_extensions import i64

from rankeye.classifier import Classifier
from rankeye.image.pyramid import Pyramid
from rankeye.sighting import Sighting
from rankeye.stopwatch import lap
from rankeye.track.motion import Motion

STILL_SEARCH_EVERY: Final = 64  # frames between searches of a scene in which nothing moves
GAPS: Final = 9  # between the latest frames; the rate is their median, which a stall does not change


class Timeline:
    """A stream's state beside its tracks. `motion_size` is the width of the smallest thing that can move."""

    def __init__(self, motion_size: i64, first_track: i64) -> None:
        self.frame: i64 = 0  # the latest frame's number, from 1
        self.time: float | None = None  # its time in seconds, if the caller gave it
        self.gaps: list[float] = []
        self.interval = 0.0  # the usual seconds between frames; 0 while that is unknown
        self.cut = False  # whether it shows another scene than the last one looked at
        self.motion = Motion(motion_size)
        self.searched: i64 = 0  # the frame of the last search
        self.next_track = first_track

    def advance(self, time: float | None) -> None:
        before = self.time
        if time is not None and before is not None and 0.001 < time - before < 1e9:
            self.gaps.append(time - before)
            if len(self.gaps) > GAPS:
                self.gaps.pop(0)
            self.interval = sorted(self.gaps)[(len(self.gaps) - 1) // 2]
        self.frame, self.time = self.frame + 1, time

    def frames_in(self, seconds: float, otherwise: i64) -> i64:
        """How many frames come in that time, or `otherwise` if the rate is unknown."""
        return round(seconds / self.interval) if self.interval else otherwise

    def search_is_due(self, every: i64) -> bool:
        """Whether the last search is `every` frames old. If nothing has moved since, it lasts far longer."""
        return self.frame - self.searched >= (every if self.motion.has_moved() else STILL_SEARCH_EVERY)

    def note_search(self) -> None:
        self.searched = self.frame
        self.motion.mark()

    def new_track(self) -> i64:
        self.next_track += 1
        return self.next_track - 1


class Tracker:
    """A stream's policy: how it follows what it has found, and when it gives a name."""

    def __init__(self, classifier: Classifier, min_size: i64, timeline: Timeline) -> None:
        self.classifier = classifier
        self.min_size = min_size
        self.timeline = timeline

    def skips(self) -> bool:
        """Whether the frame to which the timeline has just advanced is taken to be empty, unseen."""
        return False

    def look_at(self, pyramid: Pyramid) -> None:
        """Take in that frame's movement, before `update`."""
        self.timeline.cut = self.timeline.motion.is_cut(pyramid)
        lap("motion")

    def update(self, pyramid: Pyramid) -> list[Sighting]:
        """The sightings in the frame to which the timeline has just advanced."""
        raise NotImplementedError

"""Choosing where and when a stream searches for faces that it is not yet following.

A face can only appear where the picture changes, so only that part is searched. Small faces cost four times
as much to search for, but they are far away and in no hurry, so they are sought a fifth as often.
"""

from typing import Final

from mypy_extensions import i64

from rankeye.image.pose import Pose
from rankeye.image.pyramid import Pyramid
from rankeye.integers import clamp
from rankeye.locate.area import Box, holds, merged, without
from rankeye.locate.detector import Level
from rankeye.locate.finder import ANY_SIZE, Finder, smallest_level
from rankeye.track.tracker import Timeline

NOTICE: Final = 0.2  # seconds between searches while the scene moves
NOTICE_FRAMES: Final = 5  # for a stream that is given no times
MAX_NOTICE_FRAMES: Final = 12
SMALL_EVERY: Final = 5  # times as long, for small faces
SWEEP: Final = 30.0  # seconds between searches of the whole frame, for a still face that was missed
SWEEP_FRAMES: Final = 750
DOZE_FRAMES: Final = 50  # without movement, after which only one frame in each notice is looked at
RIM: Final = 16  # pixels; changes that are about this near each other are kept as one box


class Lookout:
    def __init__(self, finder: Finder, timeline: Timeline, min_size: i64, ignored: list[Box]) -> None:
        self.finder = finder
        self.timeline = timeline
        self.min_size = min_size
        self.ignored = ignored
        self.smallest: i64 = 0  # the narrowest level that is ever searched, in Q12 pixels
        self.swept: i64 = 0  # the frame of the last search of the whole frame
        self.searched_small: i64 = 0  # and of the last search for small faces
        self.moved: list[Box] = []  # where something has moved since that one
        self.area: list[Box] = []  # where this frame was searched

    def search(self, pyramid: Pyramid, known: list[Pose], lost: list[Pose]) -> list[Pose]:
        """As `Finder.poses_in`, where a search is due and around the faces that were just `lost`."""
        timeline, detector, frame = self.timeline, self.finder.detector, self.timeline.frame
        if detector is None:
            return self.finder.find(pyramid, 0)
        usual = smallest_level(pyramid, 0)
        smallest = smallest_level(pyramid, self.min_size or self.finder.finest)
        if not self.min_size:
            smallest = min(smallest, usual)
        self.smallest, usual = smallest, max(usual, smallest)
        every = self._every()
        large: list[Box] = []
        small: list[Box] = []
        if timeline.cut or frame - self.swept >= timeline.frames_in(SWEEP, SWEEP_FRAMES):
            large = small = without([(0, 0, pyramid.width, pyramid.height)], self.ignored)
            self.swept, self.searched_small, self.moved = frame, frame, []
            timeline.note_search()
        else:
            if self.is_due():
                large = without(merged(timeline.motion.changes(pyramid), RIM), self.ignored)
            if large:
                timeline.note_search()
                self.moved = merged(self.moved + large, RIM) if smallest < usual else []
            if self.moved and frame - self.searched_small >= SMALL_EVERY * every:
                small, self.searched_small, self.moved = self.moved, frame, []
        for pose in lost:
            size = pose.size()
            near: Box = ((pose.x - size) >> 12, (pose.y - size) >> 12, size >> 11, size >> 11)
            large = [*large, near]
            if 4 * size < 5 * usual:
                small = [*small, near]
        self.area = large
        if not large and not small:
            return []
        levels: list[Level] = detector.levels(pyramid, smallest, usual - 1, small)
        levels += detector.levels(pyramid, usual, ANY_SIZE, large)
        return self.finder.poses_in(pyramid, levels, known, self.ignored)

    def is_due(self) -> bool:
        """Whether this frame is searched, if anything has moved."""
        return self.timeline.frame - self.timeline.searched >= self._every()

    def dozes(self) -> bool:
        """Whether the scene has been still for so long that this frame need not even be looked at."""
        quiet = self.timeline.frame - self.timeline.searched
        return quiet > DOZE_FRAMES and quiet % self._every() != 0

    def _every(self) -> i64:
        return clamp(self.timeline.frames_in(NOTICE, NOTICE_FRAMES), 1, MAX_NOTICE_FRAMES)

    def has_searched(self, pose: Pose) -> bool:
        """Whether this frame's search covered the pose's centre."""
        return holds(self.area, pose.x >> 12, pose.y >> 12)

"""Every face in a frame, once each: the cascade detector's candidates, aligned and checked."""

from typing import Final

from mypy_extensions import i64

from rankeye.bundle import Section
from rankeye.image.noise import denoised
from rankeye.image.plane import Plane
from rankeye.image.pose import ONE, Pose, among, same_object, upright
from rankeye.image.pyramid import Pyramid
from rankeye.locate.aligner import Aligner
from rankeye.locate.area import Box, holds, holds_centre, painted, without
from rankeye.locate.detector import MAX_CANDIDATES, Detector, Level
from rankeye.locate.flaws import flaw_of
from rankeye.locate.locator import Detection, Locator, box_around, in_frame, surroundings
from rankeye.stopwatch import lap

ANY_SIZE: Final = 1 << 40
MIN_SIZE: Final = 48  # pixels


class Finder(Locator):
    """With no detector, the object is the whole frame. With no aligner, it is taken as detected."""

    def __init__(self, section: Section) -> None:
        super().__init__()
        self.detector = Detector(section.child("detector")) if section.has("detector") else None
        self.aligner = Aligner(section.child("aligner")) if section.has("aligner") else None
        self.aspect: i64 = section.integer("aspect", ONE // 16, 16 * ONE)  # a box's height, in Q12 widths
        self.can_follow = self.detector is not None and self.aligner is not None
        self.sure: i64 = self.aligner.sure if self.aligner and self.detector else 0
        # The narrowest face, in pixels, that streams and commands look for by default; 0 for the usual one.
        self.finest: i64 = section.integer("finest", 1, MIN_SIZE) if section.has("finest") else 0

    def locate(self, pyramid: Pyramid, min_size: i64) -> list[Detection]:
        return self.locate_outside(pyramid, min_size, [])

    def locate_outside(self, pyramid: Pyramid, min_size: i64, ignored: list[Box]) -> list[Detection]:
        found: list[Detection] = []
        for pose in self.find(pyramid, min_size, ignored):
            found.append(Detection(self.clearest(pyramid), pose, self.box(pyramid, pose)))
            found[-1].flaw = self.flaw(pyramid, pose)
        return found

    def portrait(self, pyramid: Pyramid, box: Box, alone: bool) -> Plane | None:
        """The frame if it holds no other face. Otherwise the box's surroundings, with others painted out."""
        plane, size = pyramid.octave(0), i64(box[2]) * ONE
        subject = upright((2 * box[0] + box[2]) * ONE >> 1, (2 * box[1] + box[3]) * ONE >> 1, size)
        others: list[Box] = []
        if self.detector is not None:
            for pose in self.poses_in(pyramid, self.detector.levels(pyramid, 0, ANY_SIZE), [], []):
                if not same_object(pose, size * 2 // 3, subject, 0) or 2 * pose.size() < size:
                    other = self.box(pyramid, pose)
                    inside = pose.sureness >= self.sure and holds_centre([box], other)
                    others += [other] if inside else without([other], [box])
        if alone and not others:
            return plane
        return surroundings(painted(plane, others), box, box[2] >> 1)

    def find(self, pyramid: Pyramid, min_size: i64, ignored: list[Box] | None = None) -> list[Pose]:
        """The objects from about `min_size` pixels wide, the surest first, but for the ignored boxes'."""
        detector = self.detector
        if detector is None:
            width, height = pyramid.width * ONE, pyramid.height * ONE
            return [Pose(width >> 1, height >> 1, width, 0, 0, height * ONE // self.aspect)]
        area = without([(0, 0, pyramid.width, pyramid.height)], ignored) if ignored else None
        smallest = smallest_level(pyramid, min_size)
        levels = detector.levels(pyramid, smallest, ANY_SIZE, area)
        poses = self.poses_in(pyramid, levels, [], ignored or [])
        return [pose for pose in poses if self.is_find(pose, smallest)]

    def poses_in(
        self, pyramid: Pyramid, levels: list[Level], known: list[Pose], ignored: list[Box]
    ) -> list[Pose]:
        """What passes the detector and the aligner in these levels: first the sure, and then the doubtful.

        `known` holds poses already aligned in this frame. One that is found again is returned as it is.
        """
        detector = self.detector
        if detector is None:
            return self.find(pyramid, 0)
        poses: list[Pose] = []
        doubtful: list[Pose] = []
        sure = [pose for pose in known if self.sure and pose.sureness >= self.sure]
        for candidate in detector.candidates(
            levels, detector.tests, detector.threshold, MAX_CANDIDATES, sure
        ):
            rough = candidate.mean()
            if among(rough, poses):  # a part of one already found, or the same at another size
                continue
            again = _matching(rough, known)
            pose = again or self.refine(pyramid, rough)
            if pose is not None and not among(pose, poses) and not holds(ignored, pose.x >> 12, pose.y >> 12):
                (poses if again or pose.sureness >= self.sure else doubtful).append(pose)
        for pose in doubtful:
            if not among(pose, poses):
                poses.append(pose)
        return poses

    def is_find(self, pose: Pose, smallest: i64) -> bool:
        """Whether a pose is sure, and no narrower than what the levels from `smallest` were meant to find.

        A screen makes sense of faces far smaller than its window.
        """
        screened = self.detector is not None and self.detector.screen is not None
        return pose.sureness >= self.sure and not (screened and 8 * pose.size() < 7 * smallest)

    def clearest(self, pyramid: Pyramid) -> Pyramid:
        """The pyramid to describe faces from: the one in which they were aligned."""
        return denoised(pyramid) if self.aligner is not None and self.aligner.denoise else pyramid

    def flaw(self, pyramid: Pyramid, pose: Pose) -> str | None:
        """Why this view is too poor to call the face a stranger's, if it is."""
        return None if self.detector is None else flaw_of(pyramid, pose)

    def refine(self, pyramid: Pyramid, pose: Pose, rough: bool = True) -> Pose | None:
        """The aligned pose, or None if no object is there after all."""
        aligner = self.aligner
        aligned = pose if aligner is None else aligner.align(pyramid, pose, rough)
        lap("align")
        return aligned if aligned is not None and in_frame(pyramid, aligned) else None

    def follow(self, pyramid: Pyramid, pose: Pose) -> Pose | None:
        """Where the object that was at `pose` in the last frame is now, or None if it takes a search."""
        if not self.can_follow:
            return None
        moved = self.refine(pyramid, pose)
        reach = pose.size() >> 2  # further than half of this, the aligner's answer is a guess
        return moved if moved is not None and same_object(pose, reach, moved, reach) else None

    def box(self, pyramid: Pyramid, pose: Pose) -> Box:
        if self.detector is None:
            return 0, 0, pyramid.width, pyramid.height
        across = pose.size() >> 1
        return box_around(pyramid, pose, across, (across * self.aspect) >> 12)


def smallest_level(pyramid: Pyramid, min_size: i64) -> i64:
    """The narrowest window, in Q12 pixels, that must be searched to find objects `min_size` pixels wide.

    A `min_size` of 0 means MIN_SIZE, or less in a small frame, where the search is cheap: 30 at 128x128.
    """
    if not min_size:
        min_size = min(min(pyramid.width, pyramid.height) * 15 // 64, i64(MIN_SIZE))
    return min_size * ONE * 7 // 8  # a level also finds objects a seventh wider than its best


def _matching(rough: Pose, known: list[Pose]) -> Pose | None:
    """The first known pose whose centre is within a quarter of a width, and its size within a third."""
    for pose in known:
        size, own = pose.size(), rough.size()
        if same_object(rough, size >> 1, pose, 0) and 3 * max(size, own) < 4 * min(size, own):
            return pose
    return None

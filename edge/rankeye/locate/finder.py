"""Every face in a frame, once each: the cascade detector's candidates, aligned and checked."""

from typing import Final

from mypy_extensions import i64

from rankeye.bundle import Section
from rankeye.image.plane import Plane, Pyramid
from rankeye.image.pose import ONE, Pose, same_object
from rankeye.locate.aligner import Aligner
from rankeye.locate.detector import Detector
from rankeye.locate.locator import Box, Detection, Locator, box_around, in_frame, surroundings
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

    def locate(self, pyramid: Pyramid, min_size: i64) -> list[Detection]:
        return [Detection(pyramid, pose, self.box(pyramid, pose)) for pose in self.find(pyramid, min_size)]

    def portrait(self, pyramid: Pyramid, box: Box, alone: bool) -> Plane | None:
        """Half a width on each side is enough to find the face again, and too little to hold another."""
        return pyramid.octave(0) if alone else surroundings(pyramid.octave(0), box, box[2] >> 1)

    def find(self, pyramid: Pyramid, min_size: i64, known: list[Pose] | None = None) -> list[Pose]:
        """The objects from about `min_size` pixels wide, the surest first.

        `known` holds poses already aligned in this frame. One that is found again is returned as it is.
        """
        detector = self.detector
        if detector is None:
            width, height = pyramid.width * ONE, pyramid.height * ONE
            return [Pose(width >> 1, height >> 1, width, 0, 0, height * ONE // self.aspect)]
        poses: list[Pose] = []
        for candidate in detector.detect(pyramid, smallest_level(pyramid, min_size), ANY_SIZE):
            rough = candidate.mean()
            if among(rough, poses):  # a part of one already found, or the same at another size
                continue
            pose = _matching(rough, known or []) or self.refine(pyramid, rough)
            if pose is not None and not among(pose, poses):
                poses.append(pose)
        return poses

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
        size = pose.size()
        if same_object(rough, size >> 1, pose, 0) and 3 * max(size, rough.ux) < 4 * min(size, rough.ux):
            return pose
    return None


def among(pose: Pose, others: list[Pose]) -> bool:
    """Whether one of the others is the same object."""
    size = pose.size()
    return any(same_object(pose, size, other, other.size()) for other in others)

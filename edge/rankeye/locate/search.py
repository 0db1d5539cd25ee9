"""Searching a frame for users' own objects.

Each side of each object has its own cascade and aligner. All of them scan the same histograms.
"""

from typing import Final

from mypy_extensions import i64

from rankeye.bundle import Section
from rankeye.image.plane import Pyramid
from rankeye.image.pose import ONE, Pose
from rankeye.locate.aligner import Aligner
from rankeye.locate.detector import Detector, Level
from rankeye.locate.finder import ANY_SIZE, smallest_level
from rankeye.locate.locator import Detection, Locator, box_around, in_frame
from rankeye.stopwatch import lap

MAX_SEARCHES: Final = 1024


class Side:
    """The search for one side of one object. `features` is the describer's count of them."""

    def __init__(self, section: Section, detector: Detector, features: i64) -> None:
        self.detector = detector
        self.tests = detector.read_tests(section)
        self.threshold: i64 = section.integer("threshold", -(1 << 24), 1 << 24)
        self.most = section.integer("candidates", 1, 64)
        # The object's own box within the square that a window finds, in Q12.
        self.shape = Pose(0, 0, section.integer("width", 1, ONE), 0, 0, section.integer("height", 1, ONE))
        self.aligner = Aligner(section.child("aligner"))
        self.weights = section.u8s("weights", features)

    def locate(self, pyramid: Pyramid, levels: list[Level]) -> list[Detection]:
        found: list[Detection] = []
        for candidate in self.detector.candidates(levels, self.tests, self.threshold, self.most):
            pose = self.aligner.align(pyramid, candidate.mean().moved(self.shape))
            if pose is not None and in_frame(pyramid, pose):
                found.append(Detection(pyramid, pose, box_around(pyramid, pose, pose.ux >> 1, pose.vy >> 1)))
                found[-1].weights = self.weights
        lap("align")
        return found


class ObjectSearch(Locator):
    def __init__(self, top: Section, features: i64) -> None:
        super().__init__()
        self.guesses = True
        self.detector = Detector(top.child("objects").child("detector"))
        searches = top.children("searches", MAX_SEARCHES) if top.has("searches") else []
        self.sides = [Side(search, self.detector, features) for search in searches]

    def locate(self, pyramid: Pyramid, min_size: i64) -> list[Detection]:
        """`min_size` applies to an object's longer side."""
        levels = self.detector.levels(pyramid, smallest_level(pyramid, min_size), ANY_SIZE)
        return [detection for side in self.sides for detection in side.locate(pyramid, levels)]

"""Finding objects anywhere in a frame. Each side of each object has its own tests; all share the lattices."""

from typing import Final

from mypy_extensions import i64

from rankeye.bundle import Section
from rankeye.image.plane import Pyramid
from rankeye.image.pose import ONE, Pose
from rankeye.locate.aligner import Aligner
from rankeye.locate.detector import Detector, Level
from rankeye.locate.finder import box_around, in_frame
from rankeye.objects.spot import Spot
from rankeye.stopwatch import lap

MAX_SEARCHES: Final = 1024


class Search:
    def __init__(self, section: Section, detector: Detector, features: i64) -> None:
        self.detector = detector
        self.tests = detector.read_tests(section)
        self.threshold: i64 = section.integer("threshold", -(1 << 24), 1 << 24)
        self.most = section.integer("candidates", 1, 64)
        # The object's own box within the square that a window finds, in Q12.
        self.shape = Pose(0, 0, section.integer("width", 1, ONE), 0, 0, section.integer("height", 1, ONE))
        self.aligner = Aligner(section.child("aligner"))
        self.weights = section.u8s("weights", features)

    def spots(self, pyramid: Pyramid, levels: list[Level]) -> list[Spot]:
        spots: list[Spot] = []
        for candidate in self.detector.candidates(levels, self.tests, self.threshold, self.most):
            pose = self.aligner.align(pyramid, candidate.mean().moved(self.shape))
            if pose is not None and in_frame(pyramid, pose):
                spots.append(Spot(pyramid, pose, box_around(pyramid, pose, pose.ux >> 1, pose.vy >> 1)))
                spots[-1].weights = self.weights
        lap("align")
        return spots

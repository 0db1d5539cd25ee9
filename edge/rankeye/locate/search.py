"""Searching a frame for users' own objects.

Each side of each object has its own cascade and aligner. All of them scan the same histograms.

A cascade knows its side upright, give or take half a twelfth of a turn. To find it at other angles, the
frame is turned by one or two twelfths, and the cascade by quarter turns, which only moves its entries.
"""

from typing import Final

from mypy_extensions import i64, u8

from rankeye.bundle import Section
from rankeye.image.plane import MAX_PIXELS, MAX_SIDE, Pyramid
from rankeye.image.pose import ONE, Pose, crop
from rankeye.integers import square_root
from rankeye.locate.aligner import Aligner
from rankeye.locate.cascade import Cascade
from rankeye.locate.detector import Detector, Level
from rankeye.locate.finder import ANY_SIZE, smallest_level
from rankeye.locate.locator import Box, Detection, Locator, box_around, in_frame
from rankeye.stopwatch import lap

MAX_SEARCHES: Final = 1024
TWELFTHS: Final = ((4096, 0), (3547, 2048), (2048, 3547))  # cosines and sines, in Q12
QUARTERS: Final = ((4096, 0), (0, 4096), (-4096, 0), (0, -4096))
CROP_SCALE: Final = 64  # any value at which a pose's rounding does not show


class TurnedFrame:
    """The levels of a frame in which whatever leans clockwise by 0, 1 or 2 twelfths stands upright."""

    def __init__(self, pyramid: Pyramid, detector: Detector, smallest: i64, twelfths: i64) -> None:
        self.to_frame = Pose(0, 0, ONE, 0, 0, ONE)  # from its pixels to the frame's
        self.levels: list[Level] = []
        if not twelfths:
            self.levels = detector.levels(pyramid, smallest, ANY_SIZE)
            return
        cos, sin = TWELFTHS[twelfths]
        width = (pyramid.width * cos + pyramid.height * sin) >> 12
        height = (pyramid.width * sin + pyramid.height * cos) >> 12
        # Only the first octave that is searched is turned. A long, thin frame grows much as it turns.
        octave: i64 = 0
        most = min(4 * pyramid.width * pyramid.height, i64(MAX_PIXELS))
        while (
            detector.size(detector.splines[-1], octave) < smallest
            or (width >> octave) * (height >> octave) > most
            or max(width, height) >> octave > MAX_SIDE
        ):
            octave += 1
        width, height, cos, sin = width >> octave, height >> octave, cos << octave, sin << octave
        centre = Pose(pyramid.width * ONE >> 1, pyramid.height * ONE >> 1, cos, sin, -sin, cos)
        self.to_frame = centre.moved(Pose(-width * ONE >> 1, -height * ONE >> 1, ONE, 0, 0, ONE))
        whole = centre.moved(Pose(0, 0, CROP_SCALE * ONE, 0, 0, CROP_SCALE * ONE))
        turned = Pyramid(crop(pyramid, whole, CROP_SCALE, width, height))
        self.levels = detector.levels(turned, smallest >> octave, ANY_SIZE)


class Side:
    """The search for one side of one object, at `angles` in twelfths. The describer has `features`."""

    def __init__(self, section: Section, detector: Detector, features: i64, angles: list[int]) -> None:
        self.detector, self.angles = detector, angles
        self.tests = {
            quarters: _turned_tests(section, detector, quarters) for quarters in {a // 3 for a in angles}
        }
        self.threshold: i64 = section.integer("threshold", -(1 << 24), 1 << 24)
        self.most = section.integer("candidates", 1, 64)
        # The object's own box within the square that a window finds, in Q12.
        self.shape = Pose(0, 0, section.integer("width", 1, ONE), 0, 0, section.integer("height", 1, ONE))
        self.aligner = Aligner(section.child("aligner"))
        self.weights = section.u8s("weights", features)

    def candidates(self, pyramid: Pyramid, frames: list[TurnedFrame]) -> list[Pose]:
        """The rough poses of the surest windows at all angles together."""
        found: list[tuple[int, Pose]] = []
        for angle in self.angles:
            frame, (cos, sin) = frames[angle % 3], QUARTERS[angle // 3]
            for one in self.detector.candidates(
                frame.levels, self.tests[angle // 3], self.threshold, self.most
            ):
                pose = frame.to_frame.moved(one.mean().moved(Pose(0, 0, cos, sin, -sin, cos)))
                if not angle or in_frame(pyramid, pose):  # a turned frame's corners are only streaks
                    found.append((int(one.score), pose.moved(self.shape)))
        return [pose for _, pose in sorted(found, key=lambda pair: -pair[0])[: self.most]]


class ObjectSearch(Locator):
    def __init__(self, top: Section, features: i64) -> None:
        super().__init__()
        self.guesses = True
        objects = top.child("objects")
        self.detector = detector = Detector(objects.child("detector"))
        self.may_turn = objects.has("turns")
        turns = objects.integer("turns", 0, 6) if self.may_turn else 0
        objects.require(not turns or detector.columns == detector.rows, "only a square window can be turned")
        angles = [angle for angle in range(12) if min(angle, 12 - angle) <= turns]
        self.frames: i64 = 3 if turns else 1
        searches = top.children("searches", MAX_SEARCHES) if top.has("searches") else []
        self.sides = [Side(search, detector, features, angles) for search in searches]

    def locate(self, pyramid: Pyramid, min_size: i64) -> list[Detection]:
        """`min_size` applies to an object's longer side."""
        smallest = smallest_level(pyramid, min_size)
        frames = [TurnedFrame(pyramid, self.detector, smallest, twelfths) for twelfths in range(self.frames)]
        found: list[Detection] = []
        for side in self.sides:
            for rough in side.candidates(pyramid, frames):
                pose = side.aligner.align(pyramid, rough)
                if pose is not None and in_frame(pyramid, pose):
                    found.append(Detection(pyramid, pose, self._box(pyramid, pose)))
                    found[-1].weights = side.weights
            lap("align")
        return found

    def _box(self, pyramid: Pyramid, pose: Pose) -> Box:
        if not self.may_turn:
            return box_around(pyramid, pose, pose.ux >> 1, pose.vy >> 1)
        return box_around(pyramid, pose, _reach(pose.ux, pose.vx), _reach(pose.uy, pose.vy))


def _reach(a: i64, b: i64) -> i64:
    """How far a turned object reaches along an axis on which its sides are `a` and `b` long, in Q12 pixels.

    Its corners are unknown, so this is the mean of a rectangle's reach and an ellipse's.
    """
    a, b = min(max(a, -a) >> 8, i64(1 << 30)), min(max(b, -b) >> 8, i64(1 << 30))
    return (a + b + square_root(a * a + b * b)) << 6


def _turned_tests(section: Section, detector: Detector, quarters: i64) -> Cascade:
    """A side's tests, for when it is turned clockwise by so many quarter turns."""
    tests = detector.read_tests(section)
    entries, last = tests.entries, u8(detector.rows - 1)
    for _quarter in range(quarters):
        for at in range(i64(0), len(entries), 3):
            entries[at], entries[at + 1], entries[at + 2] = (
                last - entries[at + 1],
                entries[at],
                (entries[at + 2] + 2) & 7,
            )
    return tests

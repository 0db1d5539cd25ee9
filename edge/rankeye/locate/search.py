"""Searching a frame for users' own objects.

Each side of each object has its own cascade and aligner. All of them scan the same histograms.

A cascade knows its side at one angle, give or take half a twelfth of a turn. A side has one for upright, and
for one and two twelfths. Quarter turns give the other angles, as they only move a cascade's entries.
"""

from typing import Final

from mypy_extensions import i64, u8

from rankeye.bundle import Section
from rankeye.describe.describer import Describer
from rankeye.image.pose import ONE, Pose
from rankeye.image.pyramid import Pyramid
from rankeye.integers import square_root
from rankeye.locate.aligner import Aligner
from rankeye.locate.cascade import Cascade
from rankeye.locate.detector import Detector, Level
from rankeye.locate.finder import ANY_SIZE, smallest_level
from rankeye.locate.likeness import Looks
from rankeye.locate.locator import Box, Detection, Locator, box_around, in_frame
from rankeye.stopwatch import lap

MAX_SEARCHES: Final = 1024
TWELFTHS: Final = ((4096, 0), (3547, 2048), (2048, 3547))  # cosines and sines, in Q12
QUARTERS: Final = ((4096, 0), (0, 4096), (-4096, 0), (0, -4096))


class Side:
    """The search for one side of one object, at `angles` in twelfths. The describer has `features`."""

    def __init__(self, section: Section, detector: Detector, features: i64, angles: list[int]) -> None:
        self.detector = detector
        learnt = [section, *section.children("turned", 2)] if len(angles) > 1 else [section]
        section.require(len(learnt) == min(len(angles), 3), "it lacks a turned cascade")
        self.cascades: list[tuple[Cascade, int, Pose]] = []  # each with its threshold, and its turn
        for angle in angles:
            own, (cos, sin), (east, south) = learnt[angle % 3], TWELFTHS[angle % 3], QUARTERS[angle // 3]
            turn = Pose(0, 0, cos, sin, -sin, cos).moved(Pose(0, 0, east, south, -south, east))
            threshold = own.integer("threshold", -(1 << 24), 1 << 24)
            self.cascades.append((_turned_tests(own, detector, angle // 3), threshold, turn))
        self.most = section.integer("candidates", 1, 64)
        # The object's own box within the square that a window finds, in Q12.
        self.shape = Pose(0, 0, section.integer("width", 1, ONE), 0, 0, section.integer("height", 1, ONE))
        self.aligner = Aligner(section.child("aligner"))
        self.weights = section.u8s("weights", features)

    def candidates(self, levels: list[Level]) -> list[Pose]:
        """The rough poses of the surest windows at all angles together."""
        found: list[tuple[int, Pose]] = []
        for tests, threshold, turn in self.cascades:
            for one in self.detector.candidates(levels, tests, threshold, self.most):
                found.append((int(one.score), one.mean().moved(turn).moved(self.shape)))
        return [pose for _, pose in sorted(found, key=lambda pair: -pair[0])[: self.most]]


class ObjectSearch(Locator):
    def __init__(self, top: Section, describer: Describer) -> None:
        super().__init__()
        self.guesses = True
        objects = top.child("objects")
        self.detector = detector = Detector(objects.child("detector"))
        self.may_turn = objects.has("turns")
        turns = objects.integer("turns", 0, 6) if self.may_turn else 0
        objects.require(not turns or detector.columns == detector.rows, "only a square window can be turned")
        angles = [angle for angle in range(12) if min(angle, 12 - angle) <= turns]
        searches = top.children("searches", MAX_SEARCHES) if top.has("searches") else []
        self.sides = [Side(search, detector, describer.inputs, angles) for search in searches]
        self.describer = describer
        self.looks = [  # each with the output that it belongs to
            (search.value("owner", int), Looks(search.child("looks"), describer.inputs))
            for search in searches
            if search.has("looks")
        ]

    def locate(self, pyramid: Pyramid, min_size: i64) -> list[Detection]:
        """`min_size` applies to an object's longer side."""
        levels = self.detector.levels(pyramid, smallest_level(pyramid, min_size), ANY_SIZE)
        found: list[Detection] = []
        for side in self.sides:
            for rough in side.candidates(levels):
                pose = side.aligner.align(pyramid, rough)
                if pose is not None and in_frame(pyramid, pose):
                    found.append(Detection(pyramid, pose, self._box(pyramid, pose)))
                    found[-1].weights = side.weights
            lap("align")
        return found

    def confirms(self, detection: Detection, output: i64) -> bool:
        if not self.looks:
            return True
        found = bytes(memoryview(self.describer.features(detection.picture, detection.pose)))
        return any(owner == output and looks.admit(found) for owner, looks in self.looks)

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

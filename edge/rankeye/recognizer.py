"""Frames in, names out."""

from collections.abc import Iterable
from typing import Any

from librt.vecs import vec
from mypy_extensions import i16, i64

from rankeye import bundle
from rankeye.bundle import FilePath, Section
from rankeye.describe.describer import LIMIT, Describer
from rankeye.describe.metric import Metric
from rankeye.image.plane import MAX_PIXELS, Pyramid, plane_of
from rankeye.image.pose import Pose
from rankeye.integers import clamp
from rankeye.kernel.kernel_machine import KernelMachine
from rankeye.locate.finder import Finder
from rankeye.objects.namer import Namer
from rankeye.objects.verdicts import PartStream
from rankeye.sighting import SCORE_UNIT, Sighting, best_first
from rankeye.stopwatch import lap
from rankeye.track.stream import Stream


class Recognizer:
    """A trained bundle, ready to run. It keeps no state, so threads may share it."""

    def __init__(self, section: Section) -> None:
        if section.fields.get("kind") == "machine":
            raise section.error("it is for a table's rows; use rankeye predict, or Machine in Python")
        section.choice("kind", ("recognizer",))
        self.names = section.texts("names")
        self.finder = Finder(section)
        self.describer = Describer(section.child("describer"))
        self.machine = KernelMachine(section.child("machine"))
        self.namer = Namer(section) if section.has("objects") else None
        machine = self.machine
        dimensions = self.describer.dimensions if self.namer is None else self.namer.spotter.dimensions
        self.whitening: Metric | None = None
        if section.has("whitening"):
            self.whitening = Metric(section.child("whitening"), dimensions)
            dimensions = self.whitening.outputs
        section.require(0 < len(self.names) <= machine.outputs, "each name needs an output of the machine")
        fits = machine.inputs == dimensions and machine.input_limit >= LIMIT
        section.require(fits, "the machine does not take the describer's vectors")
        section.require(machine.fraction_bits == 30, "the machine's decision values must be Q30")
        self.gains = section.i32s("gains", machine.outputs)  # Q16; they make the names' values comparable
        for gain in self.gains:
            section.require(gain > 0, "gains must be positive")

    @staticmethod
    def load(path: FilePath) -> "Recognizer":
        """Raises BundleError if the file is not a sound bundle."""
        return Recognizer(bundle.read(path))

    def identify(self, frame: Any, min_size: int | None = None) -> list[Sighting]:
        """Who is in a 2-D uint8 buffer, the best score first. `min_size` is the narrowest width sought."""
        pyramid = Pyramid(plane_of(frame))
        lap("frame")
        sightings: list[Sighting] = []
        if self.namer is not None:
            for one in self.namer.judge(self, pyramid, checked_size(min_size)):
                nearest, value = self.verdict(one.scores)
                sightings.append(Sighting(one.spot.box, self.names[nearest], int(value) / SCORE_UNIT))
            return best_first(sightings)
        for pose in self.finder.find(pyramid, checked_size(min_size)):
            nearest, value = self.verdict(self.scores(self.describer.describe(pyramid, pose)))
            sightings.append(self.sighting(pyramid, pose, nearest, value, None))
        return best_first(sightings)

    def stream(self, min_size: int | None = None) -> Stream:
        """For the frames of one camera or clip, which it follows and pools."""
        if self.namer is not None:
            return PartStream(self, self.namer, checked_size(min_size))
        return Stream(self, checked_size(min_size))

    def sighting(self, pyramid: Pyramid, pose: Pose, nearest: i64, score: i64, track: int | None) -> Sighting:
        return Sighting(self.finder.box(pyramid, pose), self.names[nearest], int(score) / SCORE_UNIT, track)

    def scores(self, vector: Iterable[i16]) -> vec[i64]:
        """Each output's decision value, held within ±2, times its gain. Q24, rounded down."""
        lap("describe")
        whitening = self.whitening
        scores = self.machine.decide(vector if whitening is None else whitening.apply(vector))
        for output in range(len(scores)):
            scores[output] = (clamp(scores[output], -(1 << 31), 1 << 31) * i64(self.gains[output])) >> 22
        lap("decide")
        return scores

    def verdict(self, scores: vec[i64]) -> tuple[i64, i64]:
        """The name with the highest score, the first among equals, and that score.

        Outputs past the names stand for individuals who must be refused. If one of them scores higher,
        the name's score is at most the difference, which is negative.
        """
        names: i64 = len(self.names)
        best: i64 = 0
        for name in range(names):
            if scores[name] > scores[best]:
                best = name
        score = scores[best]
        for refused in range(names, len(scores)):
            if scores[refused] > scores[best]:
                score = min(score, scores[best] - scores[refused])
        return best, score


def checked_size(min_size: int | None) -> i64:
    if min_size is None:
        return 0
    if not 1 <= min_size <= MAX_PIXELS:
        raise ValueError(f"min_size must be a width in pixels, from 1 up, not {min_size}")
    return min_size

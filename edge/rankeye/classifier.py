"""The second half of the pipeline: from a vector to a score for each enrolled individual, and a name.

Scores are Q24: 0 at an individual's margin, and about -1 for someone unrelated.
"""

from collections.abc import Iterable
from typing import Final

from librt.vecs import vec
from mypy_extensions import i16, i32, i64

from rankeye.bundle import Section
from rankeye.describe.describer import LIMIT
from rankeye.describe.metric import Metric
from rankeye.extractor import Extractor
from rankeye.image.pose import Pose
from rankeye.image.pyramid import Pyramid
from rankeye.integers import clamp
from rankeye.kernel.kernel_machine import KernelMachine
from rankeye.kernel.vectors import wide_dot
from rankeye.locate.locator import Box, Detection, outgrows, overlap
from rankeye.sighting import SCORE_UNIT, Sighting, plain_name
from rankeye.stopwatch import lap

# The cosine and sine, in Q12, of a turn divided by so many, and of a sixteenth's halvings.
TURN_STEPS: Final = {1: (4096, 0), 2: (-4096, 0), 16: (3784, 1567), 17: (3819, 1480)}
NUDGES: Final = ((4017, 799), (4076, 401))
SAME_PLACE: Final = 128  # the overlap, in Q8, from which two guesses have found one thing
CLUTTER: Final = -SCORE_UNIT * 3 // 4  # a guess that scores below this is no object at all
LOOK_ALIKE: Final = -SCORE_UNIT // 4  # the score for a name that a closer look does not bear out


class Match:
    """A detection and each output's score, at the angle that scored highest, once it has been `judged`."""

    def __init__(self, detection: Detection) -> None:
        self.detection = detection
        self.pose = detection.pose
        self.vectors: list[vec[i16]] = []  # one for each angle tried
        self.scores = vec[i64]()
        self.best: i64 = -(1 << 62)  # the highest of the scores
        self.claimed = self.best  # and the highest before any was found to be a look-alike's

    def yields_to(self, lesser: "Match") -> bool:
        """Whether this is a look-alike, and a lesser guess for the whole of it has earned another name.

        The refused name cannot come back so: a guess that is badly aligned only hides what differs.
        """
        if self.best >= 0 or lesser.best < 0 or outgrows(self.detection.box, lesser.detection.box):
            return False
        return self.scores[list(lesser.scores).index(lesser.best)] != LOOK_ALIKE

    def distance(self, vector: vec[i16]) -> i64:
        """The squared distance to `vector` at the nearest angle, in Q8 of its squared length, floored."""
        least = min([wide_dot(own, own) - 2 * wide_dot(own, vector) for own in self.vectors])
        length = wide_dot(vector, vector)
        return ((least + length) << 8) // max(length, i64(1))


class Classifier:
    """A bundle with `no_names` has no machine. One nameless output then scores -1 for everyone."""

    def __init__(self, top: Section, extractor: Extractor) -> None:
        self.extractor = extractor
        self.names = [plain_name(name) for name in top.texts("names")]
        self.machine: KernelMachine | None = None
        self.whitening: Metric | None = None
        self.gains = vec[i32]()  # Q16; they make the outputs comparable
        if top.has("no_names"):
            top.require(not self.names, "it has both names and no_names")
            return
        self.machine = machine = KernelMachine(top.child("machine"))
        dimensions = extractor.dimensions
        if top.has("whitening"):
            self.whitening = Metric(top.child("whitening"), dimensions)
            dimensions = self.whitening.outputs
        top.require(0 < len(self.names) <= machine.outputs, "each name needs an output of the machine")
        fits = machine.inputs == dimensions and machine.input_limit >= LIMIT
        top.require(fits, "the machine does not take the describer's vectors")
        top.require(machine.fraction_bits == 30, "the machine's decision values must be Q30")
        self.gains = top.i32s("gains", machine.outputs)
        for gain in self.gains:
            top.require(gain > 0, "gains must be positive")

    def scores(self, vector: Iterable[i16]) -> vec[i64]:
        """Each output's decision value, held within ±2, times its gain. Q24, rounded down."""
        lap("describe")
        machine, whitening = self.machine, self.whitening
        if machine is None:
            return vec[i64]([-SCORE_UNIT])
        scores = machine.decide(vector if whitening is None else whitening.apply(vector))
        for output in range(len(scores)):
            scores[output] = (clamp(scores[output], -(1 << 31), 1 << 31) * i64(self.gains[output])) >> 22
        lap("decide")
        return scores

    def best_name(self, scores: vec[i64]) -> tuple[i64, i64]:
        """The index of the name with the highest score, the first among equals, and that score.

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

    def sighting(self, box: Box, nearest: i64, score: i64, track: int | None) -> Sighting:
        """A verdict as the user sees it."""
        return Sighting(box, self.names[nearest] if self.names else "", int(score) / SCORE_UNIT, track)

    def matches(self, pyramid: Pyramid, min_size: i64, ignored: list[Box] | None = None) -> list[Match]:
        """Locate, describe and score everything in a frame. Of guesses at one place, the best is kept."""
        locator = self.extractor.locator
        detections = locator.locate_outside(pyramid, min_size, ignored or [])
        found = [self.judged(Match(detection)) for detection in detections]
        if not locator.guesses:
            return found
        kept: list[Match] = []
        for match in sorted([one for one in found if one.best >= CLUTTER], key=lambda one: -one.claimed):
            box = match.detection.box
            rivals = [other for other in kept if overlap(box, other.detection.box) >= SAME_PLACE]
            if all(other.yields_to(match) for other in rivals):
                kept = [other for other in kept if other not in rivals]
                kept.append(match)
        return kept

    def judged(self, match: Match) -> Match:
        """The match, with its vectors and scores worked out if they were not yet."""
        if match.vectors:
            return match
        detection = match.detection
        detection.cut()
        pose = detection.pose
        cos, sin = TURN_STEPS[int(detection.turns)]
        for _turn in range(detection.turns):
            self._try(match, pose)
            pose = _turned(pose, cos, sin)
        if detection.turns > 1:
            for cos, sin in NUDGES:
                for pose in [_turned(match.pose, cos, -sin), _turned(match.pose, cos, sin)]:
                    self._try(match, pose)
        return match

    def _try(self, match: Match, pose: Pose) -> None:
        match.vectors.append(self.extractor.vector(match.detection, pose))
        scores = self.scores(match.vectors[-1])
        for output in range(len(scores)):
            match.claimed = max(match.claimed, scores[output])
            named = scores[output] >= 0 and output < len(self.names)
            if named and not self.extractor.locator.confirms(match.detection, output):
                scores[output] = LOOK_ALIKE
            if scores[output] > match.best:
                match.pose, match.scores, match.best = pose, scores, scores[output]


def _turned(pose: Pose, cos: i64, sin: i64) -> Pose:
    return pose.moved(Pose(0, 0, cos, sin, -sin, cos))

"""Naming what the spotter finds: each spot at its best angle, and one answer for each place."""

from typing import TYPE_CHECKING, Final

from librt.vecs import vec
from mypy_extensions import i16, i64

from rankeye.bundle import Section
from rankeye.image.plane import Pyramid
from rankeye.image.pose import Pose
from rankeye.kernel.vectors import wide_dot
from rankeye.objects.spot import Spot, overlap
from rankeye.objects.spotter import Spotter
from rankeye.sighting import SCORE_UNIT

if TYPE_CHECKING:
    from rankeye.recognizer import Recognizer

# The cosine and sine, in Q12, of a half turn, and of a sixteenth of a turn and its halvings.
HALF_TURN: Final = (-4096, 0)
SIXTEENTH: Final = (3784, 1567)
NUDGES: Final = ((4017, 799), (4076, 401))
SAME_PLACE: Final = 128  # the overlap, in Q8, from which two searches have found one thing
CLUTTER: Final = -SCORE_UNIT * 3 // 4  # what a search finds is no object at all below this score


class Judged:
    """A spot and each output's score, in Q24, at the best of the angles tried so far."""

    def __init__(self, spot: Spot) -> None:
        self.spot = spot
        self.pose = spot.pose
        self.vectors: list[vec[i16]] = []  # one for each angle
        self.scores = vec[i64]()
        self.best: i64 = -(1 << 62)

    def distance(self, vector: vec[i16]) -> i64:
        """Squared, at the nearest angle, in Q8 of the vector's own squared length, rounded down."""
        least = min([wide_dot(own, own) - 2 * wide_dot(own, vector) for own in self.vectors])
        length = wide_dot(vector, vector)
        return ((least + length) << 8) // max(length, i64(1))


class Namer:
    def __init__(self, top: Section) -> None:
        self.spotter = Spotter(top)

    def judge(self, model: "Recognizer", pyramid: Pyramid, min_size: i64) -> list[Judged]:
        found = [self._best_angle(model, spot) for spot in self.spotter.spots(pyramid, min_size)]
        if self.spotter.detector is None:
            return found
        kept: list[Judged] = []
        for one in sorted([one for one in found if one.best >= CLUTTER], key=lambda one: -one.best):
            if all(overlap(one.spot.box, other.spot.box) < SAME_PLACE for other in kept):
                kept.append(one)
        return kept

    def _best_angle(self, model: "Recognizer", spot: Spot) -> Judged:
        one, pose = Judged(spot), spot.pose
        cos, sin = HALF_TURN if spot.turns == 2 else SIXTEENTH
        for _turn in range(spot.turns):
            self._try(model, one, pose)
            pose = _turned(pose, cos, sin)
        if spot.turns > 1:
            for cos, sin in NUDGES:
                for pose in [_turned(one.pose, cos, -sin), _turned(one.pose, cos, sin)]:
                    self._try(model, one, pose)
        return one

    def _try(self, model: "Recognizer", one: Judged, pose: Pose) -> None:
        one.vectors.append(self.spotter.vector(one.spot, pose))
        scores = model.scores(one.vectors[-1])
        for score in scores:
            if score > one.best:
                one.pose, one.scores, one.best = pose, scores, score


def _turned(pose: Pose, cos: i64, sin: i64) -> Pose:
    return pose.moved(Pose(0, 0, cos, sin, -sin, cos))

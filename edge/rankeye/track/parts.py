"""The policy for parts: one verdict for each part that passes a camera.

A part is reported from the frame of its verdict until it leaves, always with the same track, name and
score. To count parts, count tracks. Scores are Q24.
"""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i16, i64

from rankeye.classifier import Classifier, Match
from rankeye.image.plane import Pyramid
from rankeye.locate.locator import Box, overlap
from rankeye.sighting import SCORE_UNIT, Sighting
from rankeye.track.tracker import Timeline, Tracker

PATIENCE: Final = 3  # frames that make a part unknown, or that show another part in its place
MAX_MISSING: Final = 2  # frames for which a search may miss an object
UNLIKE: Final = -SCORE_UNIT * 3 // 4  # a named part whose score falls below this has been replaced
SURE: Final = SCORE_UNIT // 2  # a name with this score shows that another part has taken the place
# All strangers score alike, so their looks tell them apart. These are `Match.distance`s.
STEADY: Final = 32  # noise and light leave one part within this
ANOTHER: Final = 64  # two parts are beyond this, unless they differ only in print
RESTING: Final = 240  # the overlap, in Q8, of a box that has not moved
MOTION_SIZE: Final = 16  # pixels; the motion test then compares blocks of 4x4


class Part:
    def __init__(self, match: Match, dx: i64, dy: i64) -> None:
        self.box = match.detection.box
        self.whole = match.detection.whole
        self.look: vec[i16] = match.vectors[0]  # how it has looked for the last `steady` frames
        self.steady: i64 = 0
        self.judged_look = self.look  # and how it looked at its verdict
        self.missing: i64 = 0
        self.sums = vec[i64]()  # of the scores so far, until the verdict
        self.frames: i64 = 0
        self.id: i64 = 0  # none until the verdict
        self.nearest: i64 = 0
        self.score: i64 = 0
        self.doubts: i64 = 0  # frames running that contradict the verdict
        self.dx = dx  # its last movement, in half pixels
        self.dy = dy

    def is_other_stranger(self, match: Match) -> bool:
        return self.id > 0 and self.score < 0 and match.distance(self.judged_look) > ANOTHER

    def distance(self, box: Box) -> i64:
        """How far the box is from where the part is expected, along the worse axis, in half pixels."""
        dx, dy = _shift(self.box, box)
        dx, dy = dx - self.dx, dy - self.dy
        return max(max(dx, -dx), max(dy, -dy))


class PartTracker(Tracker):
    def __init__(self, classifier: Classifier, min_size: i64, first_track: i64) -> None:
        super().__init__(classifier, min_size, Timeline(MOTION_SIZE, first_track))
        self.may_miss = classifier.extractor.locator.may_miss
        self.parts: list[Part] = []
        self.found: list[Match] = []
        self.dx: i64 = 0  # the last movement seen, which a part that enters on the same belt will share
        self.dy: i64 = 0

    def update(self, pyramid: Pyramid) -> list[Sighting]:
        """The parts in view that have their verdict. Cuts are ignored: a large part looks like one."""
        if self.timeline.search_is_due(1):
            self.found = self.classifier.matches(pyramid, self.min_size)
            self.timeline.note_search()
        shown: list[Part] = []
        new, unseen = self.found[:], self.parts[:]
        # On a fast belt the next part may be the nearer, so looks count before distance.
        pairs = [
            (self._is_another(part, match), part.distance(match.detection.box), a, b)
            for a, part in enumerate(unseen)
            for b, match in enumerate(new)
        ]
        for _, distance, a, b in sorted(pairs):
            part, match = self.parts[a], self.found[b]
            longest = max(max(part.box[2], part.box[3]), max(match.detection.box[2], match.detection.box[3]))
            if part in unseen and match in new and distance <= 2 * longest:
                unseen.remove(part)
                new.remove(match)
                self._follow(part, match)
                shown.append(part)
        for match in new:
            self.parts.append(Part(match, self.dx, self.dy))
            self._weigh(self.parts[-1], match, False)
            shown.append(self.parts[-1])
        for part in unseen:
            part.missing += 1
            if part.missing > MAX_MISSING or not self.may_miss:
                self.parts.remove(part)
                if not part.id and part.frames and not self.may_miss:
                    self._decide(part)  # it passed too fast for PATIENCE, and must not pass unreported
                    shown.append(part)
        return [self._sighting(part) for part in shown if part.id and not part.doubts]

    def _follow(self, part: Part, match: Match) -> None:
        box = match.detection.box
        areas = part.box[2] * part.box[3], box[2] * box[3]
        resting = overlap(part.box, box) >= RESTING and 256 * min(areas) >= RESTING * max(areas)
        if (part.whole and match.detection.whole) or not (
            self.dx or self.dy
        ):  # a cut box is better than nothing
            self.dx, self.dy = _shift(part.box, box)
        part.box, part.whole, part.missing = box, match.detection.whole, 0
        part.dx, part.dy = (self.dx, self.dy) if not resting else (i64(0), i64(0))
        self._weigh(part, match, resting)

    def _weigh(self, part: Part, match: Match, resting: bool) -> None:
        """Add this frame's scores to the part's, and give or withdraw its verdict when it is time."""
        if not match.detection.whole and not resting:  # coming or going at the edge, it shows too little
            return
        part.steady += 1
        if match.distance(part.look) > STEADY:
            part.look, part.steady = match.vectors[0], 1
        settled = part.steady >= PATIENCE  # a hand that passes looks different on every frame
        if part.id:
            part.doubts = part.doubts + 1 if self._differs(part, match) else 0
            if part.doubts < PATIENCE and not (settled and part.is_other_stranger(match)):
                return
            part.id, part.frames, part.doubts = 0, 0, 0
        if not part.frames:
            part.sums = vec[i64]([0] * len(match.scores))
        part.frames += 1
        for k in range(len(match.scores)):
            part.sums[k] += match.scores[k]
        if settled or part.frames >= PATIENCE or self.classifier.verdict(part.sums)[1] >= 0:
            self._decide(part)

    def _is_another(self, part: Part, match: Match) -> bool:
        return match.detection.whole and (self._differs(part, match) or part.is_other_stranger(match))

    def _differs(self, part: Part, match: Match) -> bool:
        """Whether the scores are those of another part than the one seen so far."""
        nearest, score = self.classifier.verdict(match.scores)
        if not part.id:
            return part.frames > 0 and score >= SURE
        if part.score >= 0:
            return match.scores[part.nearest] < UNLIKE or (score >= SURE and nearest != part.nearest)
        # After something unrelated, such as an empty jig, any name is news.
        return score >= (0 if part.score < UNLIKE else SURE)

    def _decide(self, part: Part) -> None:
        part.nearest, total = self.classifier.verdict(part.sums)
        part.score, part.judged_look = total // part.frames, part.look
        part.id = self.timeline.new_track()

    def _sighting(self, part: Part) -> Sighting:
        return self.classifier.sighting(part.box, part.nearest, part.score, int(part.id))


def _shift(old: Box, new: Box) -> tuple[i64, i64]:
    """The movement from one box's centre to the other's, in half pixels."""
    return 2 * (new[0] - old[0]) + new[2] - old[2], 2 * (new[1] - old[1]) + new[3] - old[3]

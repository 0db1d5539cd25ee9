"""One verdict for each part that passes a camera.

A part is reported from the frame of its verdict until it leaves, always with the same track, name and
score. To count parts, count tracks. Scores are Q24.
"""

from typing import TYPE_CHECKING, Any, Final

from librt.vecs import vec
from mypy_extensions import i16, i64

from rankeye.image.plane import Pyramid, plane_of
from rankeye.locate.finder import Box
from rankeye.objects.namer import Judged, Namer
from rankeye.objects.spot import overlap
from rankeye.sighting import SCORE_UNIT, Sighting, best_first
from rankeye.stopwatch import lap
from rankeye.track.stream import STILL_SEARCH_EVERY, Stream

if TYPE_CHECKING:
    from rankeye.recognizer import Recognizer

PATIENCE: Final = 3  # frames that make a part unknown, or that show another part in its place
MAX_MISSING: Final = 2  # frames for which a search may miss an object
UNLIKE: Final = -SCORE_UNIT * 3 // 4  # below this, it is not the part that was named
SURE: Final = SCORE_UNIT // 2  # from this, a near miss has given way to a known one
# All strangers score alike, so their looks tell them apart. These are `Judged.distance`s.
STEADY: Final = 32  # noise and light leave one part within this
ANOTHER: Final = 64  # two parts are beyond this, unless they differ only in print
RESTING: Final = 240  # the overlap, in Q8, of a box that has not moved
BLOCKS: Final = 16  # the `min_size` of the motion test: it then looks at blocks of 4x4 pixels


class Part:
    def __init__(self, one: Judged, dx: i64, dy: i64) -> None:
        self.box = one.spot.box
        self.whole = one.spot.whole
        self.look: vec[i16] = one.vectors[0]  # how it has looked for the last `steady` frames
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

    def is_other_stranger(self, one: Judged) -> bool:
        return self.id > 0 and self.score < 0 and one.distance(self.judged_look) > ANOTHER

    def distance(self, box: Box) -> i64:
        """From where it is expected, along the worse axis, in half pixels."""
        dx, dy = _shift(self.box, box)
        dx, dy = dx - self.dx, dy - self.dy
        return max(max(dx, -dx), max(dy, -dy))


class PartStream(Stream):
    def __init__(self, model: "Recognizer", namer: Namer, min_size: i64) -> None:
        super().__init__(model, BLOCKS)
        self.min_size = min_size
        self.namer = namer
        self.parts: list[Part] = []
        self.found: list[Judged] = []
        self.dx: i64 = 0  # the last movement seen, which a part that enters on the same belt will share
        self.dy: i64 = 0

    def push(self, frame: Any) -> list[Sighting]:
        """The parts in view that have their verdict."""
        pyramid = Pyramid(plane_of(frame))
        lap("frame")
        self.frame += 1
        self.motion.is_cut(pyramid)  # a large part would pass for a cut, so only movement counts
        moved = self.motion.has_moved()
        lap("motion")
        if moved or self.frame - self.searched >= STILL_SEARCH_EVERY:
            self.found = self.namer.judge(self.model, pyramid, self.min_size)
            self.searched = self.frame
            self.motion.mark()
        shown: list[Part] = []
        new, unseen = self.found[:], self.parts[:]
        # On a fast belt the next part may be the nearer, so looks count before distance.
        pairs = [
            (j.spot.whole and (self._differs(p, j) or p.is_other_stranger(j)), p.distance(j.spot.box), a, b)
            for a, p in enumerate(unseen)
            for b, j in enumerate(new)
        ]
        for _, distance, a, b in sorted(pairs):
            part, one = self.parts[a], self.found[b]
            longest = max(max(part.box[2], part.box[3]), max(one.spot.box[2], one.spot.box[3]))
            if part in unseen and one in new and distance <= 2 * longest:
                unseen.remove(part)
                new.remove(one)
                self._follow(part, one)
                shown.append(part)
        for one in new:
            self.parts.append(Part(one, self.dx, self.dy))
            self._weigh(self.parts[-1], one, False)
            shown.append(self.parts[-1])
        for part in unseen:
            part.missing += 1
            if part.missing > MAX_MISSING or self.namer.spotter.cutter is not None:
                self.parts.remove(part)
                if not part.id and part.frames and self.namer.spotter.cutter is not None:
                    self._decide(part)  # it passed too fast for PATIENCE, and must not pass unreported
                    shown.append(part)
        return best_first([self._answer(part) for part in shown if part.id and not part.doubts])

    def _follow(self, part: Part, one: Judged) -> None:
        box = one.spot.box
        areas = part.box[2] * part.box[3], box[2] * box[3]
        resting = overlap(part.box, box) >= RESTING and 256 * min(areas) >= RESTING * max(areas)
        if (part.whole and one.spot.whole) or not (self.dx or self.dy):  # a cut box is better than nothing
            self.dx, self.dy = _shift(part.box, box)
        part.box, part.whole, part.missing = box, one.spot.whole, 0
        part.dx, part.dy = (self.dx, self.dy) if not resting else (i64(0), i64(0))
        self._weigh(part, one, resting)

    def _weigh(self, part: Part, one: Judged, resting: bool) -> None:
        """A part that is coming or going at the frame's edge shows too little of itself to count."""
        if not one.spot.whole and not resting:
            return
        part.steady += 1
        if one.distance(part.look) > STEADY:
            part.look, part.steady = one.vectors[0], 1
        settled = part.steady >= PATIENCE  # a hand that passes looks different on every frame
        if part.id:
            part.doubts = part.doubts + 1 if self._differs(part, one) else 0
            if part.doubts < PATIENCE and not (settled and part.is_other_stranger(one)):
                return
            part.id, part.frames, part.doubts = 0, 0, 0
        if not part.frames:
            part.sums = vec[i64]([0] * len(one.scores))
        part.frames += 1
        for k in range(len(one.scores)):
            part.sums[k] += one.scores[k]
        if settled or part.frames >= PATIENCE or self.model.verdict(part.sums)[1] >= 0:
            self._decide(part)

    def _differs(self, part: Part, one: Judged) -> bool:
        """Whether this looks like another part than the one seen so far."""
        nearest, score = self.model.verdict(one.scores)
        if not part.id:
            return part.frames > 0 and score >= SURE
        if part.score >= 0:
            return one.scores[part.nearest] < UNLIKE or (score >= SURE and nearest != part.nearest)
        # After something unrelated, such as an empty jig, any name is news.
        return score >= (0 if part.score < UNLIKE else SURE)

    def _decide(self, part: Part) -> None:
        part.nearest, total = self.model.verdict(part.sums)
        part.score, part.judged_look = total // part.frames, part.look
        self.last_id += 1
        part.id = self.last_id

    def _answer(self, part: Part) -> Sighting:
        return Sighting(part.box, self.model.names[part.nearest], int(part.score) / SCORE_UNIT, int(part.id))


def _shift(old: Box, new: Box) -> tuple[i64, i64]:
    """From one centre to the other, in half pixels."""
    return 2 * (new[0] - old[0]) + new[2] - old[2], 2 * (new[1] - old[1]) + new[3] - old[3]

"""The policy for parts: one verdict for each part that passes a camera.

A part is reported from the frame of its verdict until it leaves, always with the same track, name and
score. To count parts, count tracks. Scores are Q24.

Where parts are found by their outlines, a track is known to stay on one thing. A verdict then outlasts any
gradual change, such as one of perspective, and a hand that covers the part for a while. A part that
looks at a glance as it did on the last frame is not judged again.
"""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i64

from rankeye.classifier import Classifier, Match
from rankeye.image.pyramid import Pyramid
from rankeye.locate.background import BackgroundSubtractor, Blob
from rankeye.locate.locator import Box, outgrows, overlap
from rankeye.sighting import SCORE_UNIT, Sighting
from rankeye.track.tracker import Timeline, Tracker

PATIENCE: Final = 3  # frames that make a part unknown, or that show another part in its place
MAX_MISSING: Final = 2  # frames for which a search may miss an object
LINGER: Final = 1.0  # or seconds, if it has its verdict and stood still
UNLIKE: Final = -SCORE_UNIT * 3 // 4  # a named part whose score falls below this has been replaced
SURE: Final = SCORE_UNIT // 2  # a name with this score shows that another part has taken the place
# All strangers score alike, so their looks tell them apart. These are `Match.distance`s.
STEADY: Final = 32  # noise and light leave one part within this
ANOTHER: Final = 64  # two parts are beyond this, unless they differ only in print
STILL: Final = 8  # a part at rest changes less than this from one frame to the next, and STEADY if it moves
RISE: Final = SCORE_UNIT // 64  # while its score rises by this, an unknown part may be nearing a known view
PAUSE: Final = 2.0  # seconds for which a hand, a heap or a speck must keep still to be a stranger
DWARFED: Final = 8  # a speck has less than this part of the largest area in view
COVERED: Final = 192  # the overlap, in Q8, of a box that lies within another
RESTING: Final = 240  # the overlap, in Q8, of a box that has not moved
MOTION_SIZE: Final = 16  # pixels; the motion test then compares blocks of 4x4


class Part:
    def __init__(self, match: Match, dx: i64, dy: i64) -> None:
        self.box = match.detection.box
        self.whole = match.detection.whole
        self.look = match  # how it has looked for the last `steady` frames
        self.steady: i64 = 0
        self.judged_look = self.look  # and how it looked at its verdict
        self.last_look = self.look  # and when it was last weighed
        self.jumped = False  # whether its look has changed abruptly since a frame last bore out the verdict
        self.resting = False
        self.first = self.box  # where it was first seen whole and at about its present size
        self.entry = None if self.whole else self.box  # where it came in, if that was seen
        self.speck = False  # whether it may be only a glint, a crease or a blurred piece of something larger
        self.best: i64 = -SCORE_UNIT  # its highest score before the verdict
        self.missing: i64 = 0
        self.sums = vec[i64]()  # of the scores so far, until the verdict
        self.frames: i64 = 0
        self.id: i64 = 0  # none until the verdict
        self.nearest: i64 = 0
        self.score: i64 = 0
        self.doubts: i64 = 0  # frames running that contradict the verdict
        self.dx = dx  # its last movement, in half pixels
        self.dy = dy

    def goes_on_as(self, match: Match) -> bool:
        """Whether it keeps its verdict unjudged: the match is where it is expected, and looks as it did."""
        expected = 2 * self.distance(match.detection.box) <= _length(self.box)
        return self.id > 0 and not self.jumped and expected and _resembles(match, self.last_look)

    def lies_in(self, match: Match) -> bool:
        """Whether it has its verdict, and was last seen where this much larger blob now is."""
        box = match.detection.box
        return self.id > 0 and self.whole and outgrows(box, self.box) and overlap(box, self.box) >= COVERED

    def has_travelled(self) -> bool:
        """Whether it has moved by twice its length, as a glint or a crease does not."""
        dx, dy = _shift(self.first, self.box)
        return max(max(dx, -dx), max(dy, -dy)) > 4 * max(_length(self.first), _length(self.box))

    def has_passed(self) -> bool:
        """Whether what has just gone was a part. A hand goes out where it came in."""
        entry = self.entry
        return not self.speck and (entry is None or self.whole or not overlap(entry, self.box))

    def distance(self, box: Box) -> i64:
        """How far the box is from where the part is expected, along the worse axis, in half pixels."""
        dx, dy = _shift(self.box, box)
        dx, dy = dx - self.dx, dy - self.dy
        return max(max(dx, -dx), max(dy, -dy))


class PartTracker(Tracker):
    def __init__(self, classifier: Classifier, min_size: i64, first_track: i64) -> None:
        super().__init__(classifier, min_size, Timeline(MOTION_SIZE, first_track))
        locator = classifier.extractor.locator
        self.may_miss, self.searched = locator.may_miss, locator.guesses
        self.subtractor: BackgroundSubtractor | None = None
        if isinstance(locator, BackgroundSubtractor) and locator.outliner is not None:
            self.subtractor = locator
        self.outlined = self.subtractor is not None
        self.parts: list[Part] = []
        self.found: list[Match] = []
        self.dx: i64 = 0  # the last movement seen, which a part that enters on the same belt will share
        self.dy: i64 = 0

    def update(self, pyramid: Pyramid) -> list[Sighting]:
        """The parts in view that have their verdict. Cuts are ignored: a large part looks like one."""
        if self.timeline.search_is_due(1):
            if self.subtractor is None:
                self.found = self.classifier.matches(pyramid, self.min_size)
            else:
                self.found = [Match(blob) for blob in self.subtractor.blobs(pyramid)]
            self.timeline.note_search()
        heaps = [match for match in self.found if self._is_heap(match)]
        # A part that has become one blob with a hand or a neighbour keeps its place, and may come out again.
        hidden = [part for part in self.parts if any(part.lies_in(heap) for heap in heaps)]
        new, unseen = self.found[:], [part for part in self.parts if part not in hidden]
        seen: list[tuple[Part, Match]] = []
        steady: list[Part] = []
        for part in unseen[:] if self.outlined else []:
            for match in new:
                if match not in heaps and part.goes_on_as(match):
                    unseen.remove(part)
                    new.remove(match)
                    self._follow(part, match)
                    part.last_look = part.judged_look = match
                    steady.append(part)
                    break
        # On a fast belt the next part may be the nearer, so looks count before distance.
        pairs = [
            (self._is_another(part, match), part.distance(match.detection.box), a, b)
            for a, part in enumerate(self.parts)
            for b, match in enumerate(self.found)
            if part in unseen and match in new and self._may_follow(part, match, match in heaps)
        ]
        for _, _, a, b in sorted(pairs):
            part, match = self.parts[a], self.found[b]
            if part in unseen and match in new:
                unseen.remove(part)
                new.remove(match)
                self._follow(part, match)
                seen.append((part, match))
        for match in new:
            self.parts.append(Part(match, self.dx, self.dy))
            seen.append((self.parts[-1], match))
        largest = max([_area(match.detection.box) for match in self.found], default=0)
        for part, match in seen:
            part.speck = self.outlined and DWARFED * _area(part.box) < largest and not part.has_travelled()
            self._weigh(part, match, match in heaps)
        shown = steady + [part for part, _ in seen]
        for part in unseen:
            part.missing += 1
            if part.missing > self._frames_to_wait(part):
                self.parts.remove(part)
                if not part.id and part.frames and not self.may_miss and part.has_passed():
                    self._decide(part)  # it passed too fast for PATIENCE, and must not pass unreported
                    shown.append(part)
        return [self._sighting(part) for part in shown if part.id and not part.doubts]

    def _frames_to_wait(self, part: Part) -> i64:
        """For a part that is not seen. One that was moving has probably left, and its like may follow."""
        step = max(max(part.dx, -part.dx), max(part.dy, -part.dy))
        if self.searched and part.id and 16 * step <= _length(part.box):
            return max(self.timeline.frames_in(LINGER, 25), i64(MAX_MISSING))
        return MAX_MISSING if self.may_miss else 0

    def _is_heap(self, match: Match) -> bool:
        """Whether a blob has joined a part to another, or to something that reaches into the frame."""
        held = len([part for part in self.parts if part.lies_in(match)]) if self.outlined else 0
        return held > int(match.detection.whole)

    def _may_follow(self, part: Part, match: Match, in_heap: bool) -> bool:
        box, whole = match.detection.box, match.detection.whole
        if self.outlined and part.id:
            scrap = whole and DWARFED * _area(box) < _area(part.box)
            if part.whole and (scrap or (in_heap and outgrows(box, part.box))):
                return False
            if not whole and not overlap(part.box, box):  # it is a hand, or the next part coming in
                return False
        return part.distance(box) <= 2 * max(_length(part.box), _length(box))

    def _follow(self, part: Part, match: Match) -> None:
        box = match.detection.box
        areas = _area(part.box), _area(box)
        resting = overlap(part.box, box) >= RESTING and 256 * min(areas) >= RESTING * max(areas)
        # A box that the frame cuts moves less than its part does, but it is better than nothing.
        if (part.whole and match.detection.whole) or not (self.dx or self.dy):
            self.dx, self.dy = _shift(part.box, box)
        part.dx, part.dy = self.dx, self.dy
        resized = self.outlined and 2 * min(areas) < max(areas)
        if resting or (resized and match.detection.whole and areas[1] < areas[0]):  # a hand has let go
            part.dx = part.dy = 0
        grown = self.outlined and areas[1] > 2 * _area(part.first)
        if not part.id and (grown or (resized and match.detection.whole)):
            part.frames = 0  # what was weighed was only a piece, or more than the part
        if match.detection.whole and (resized or grown or not part.whole):
            part.first = box
        part.box, part.whole, part.missing, part.resting = box, match.detection.whole, 0, resting

    def _weigh(self, part: Part, match: Match, in_heap: bool) -> None:
        """Add this frame's scores to the part's, and give or withdraw its verdict when it is time."""
        if not part.whole and not part.resting:  # coming or going at the edge, it shows too little
            part.steady = 0 if self.outlined else part.steady
            return
        part.steady += 1
        if self.outlined and not part.id and part.resting and _resembles(match, part.look):
            match = part.look  # which has been judged
        if self._distance(match, part.look) > STEADY:
            part.look, part.steady = match, 1
        # A heap holds parts that have been counted, so it must wait even if it earns a name.
        doubtful = in_heap or (self.outlined and match.best < 0 and (part.speck or not part.whole))
        if doubtful and part.steady < self.timeline.frames_in(PAUSE, 50):
            return
        step, part.last_look = self._distance(match, part.last_look), match
        part.jumped = part.jumped or not self.outlined or step > (STILL if part.resting else STEADY)
        settled = part.steady >= PATIENCE  # a hand that passes looks different on every frame
        if part.id:
            if not self._is_replaced(part, match, settled):
                return
            part.id, part.frames, part.doubts, part.best = 0, 0, 0, match.best
        if self.outlined and not part.resting and match.best > part.best + RISE:
            part.best, part.frames, part.steady, settled = match.best, 0, 1, False
        if not part.frames:
            part.sums = vec[i64]([0] * len(match.scores))
        part.frames += 1
        for k in range(len(match.scores)):
            part.sums[k] += match.scores[k]
        if settled or part.frames >= PATIENCE or self.classifier.best_name(part.sums)[1] >= 0:
            self._decide(part)

    def _is_replaced(self, part: Part, match: Match, settled: bool) -> bool:
        """Whether another part has by now taken the place of one that has its verdict."""
        if not part.jumped:
            part.judged_look = match
            return False
        part.doubts = part.doubts + 1 if self._differs(part, match) else 0
        part.jumped = part.doubts > 0 or self._is_other_stranger(part, match)
        return part.doubts >= PATIENCE or (settled and self._is_other_stranger(part, match))

    def _is_another(self, part: Part, match: Match) -> bool:
        if not match.detection.whole:
            return False
        if self.outlined and not part.jumped and self._distance(match, part.last_look) <= STEADY:
            return False
        return self._differs(part, match) or self._is_other_stranger(part, match)

    def _is_other_stranger(self, part: Part, match: Match) -> bool:
        return part.id > 0 and part.score < 0 and self._distance(match, part.judged_look) > ANOTHER

    def _distance(self, match: Match, earlier: Match) -> i64:
        return self.classifier.judged(match).distance(self.classifier.judged(earlier).vectors[0])

    def _differs(self, part: Part, match: Match) -> bool:
        """Whether the scores are those of another part than the one seen so far."""
        nearest, score = self.classifier.best_name(self.classifier.judged(match).scores)
        if not part.id:
            return part.frames > 0 and score >= SURE
        if part.score >= 0:
            return match.scores[part.nearest] < UNLIKE or (score >= SURE and nearest != part.nearest)
        # After something unrelated, such as an empty jig, any name is news.
        return score >= (0 if part.score < UNLIKE else SURE)

    def _decide(self, part: Part) -> None:
        part.nearest, total = self.classifier.best_name(part.sums)
        part.score, part.judged_look, part.jumped = total // part.frames, part.look, False
        part.id = self.timeline.new_track()

    def _sighting(self, part: Part) -> Sighting:
        return self.classifier.sighting(part.box, part.nearest, part.score, int(part.id))


def _resembles(match: Match, earlier: Match) -> bool:
    now, then = match.detection, earlier.detection
    return isinstance(now, Blob) and isinstance(then, Blob) and now.resembles(then)


def _area(box: Box) -> int:
    return box[2] * box[3]


def _length(box: Box) -> int:
    return max(box[2], box[3])


def _shift(old: Box, new: Box) -> tuple[i64, i64]:
    """The movement from one box's centre to the other's, in half pixels."""
    return 2 * (new[0] - old[0]) + new[2] - old[2], 2 * (new[1] - old[1]) + new[3] - old[3]

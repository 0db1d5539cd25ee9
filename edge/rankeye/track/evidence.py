"""Pooling what the frames of one track say, without letting a name pass to someone else.

Scores are Q24, as `Recognizer.scores` gives them: 0 at the margin and about -1 for someone unrelated.
"""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i16, i64

from rankeye.integers import log2_q8, square_root
from rankeye.sighting import SCORE_UNIT

MEMORY: Final = 16  # frames; past that, older ones fade
LOOK_MEMORY: Final = 4
DOUBT: Final = SCORE_UNIT // 6  # taken off the first frame's score, half of it off the second's, and so on
# A mean varies less than a frame, so it is spared the caution in a frame's margin, which is about this.
CREDIT: Final = SCORE_UNIT * 2 // 25
FREE_TRIES: Final = 16
TRY_COST: Final = SCORE_UNIT // 16  # for each doubling of the frames without a name, from FREE_TRIES up
# Successive frames of one person are far above this cosine, in Q8, and two people are nearly always below.
ALIKE: Final = 108
LOST_SCORE: Final = -SCORE_UNIT // 2  # two frames running below this are not of the person named
# A look-alike, or a face that fades in, passes both tests, and would live on the earlier frames' score.
# So the means start afresh on the third frame running that is this far from earning the name by itself.
SLACK: Final = SCORE_UNIT // 50  # with more, over 1% of strangers' frames would be near enough
MAX_UNSUPPORTED: Final = 3


class Evidence:
    """Running means of one individual's scores, and of their vectors."""

    def __init__(self, tries: i64) -> None:
        self.frames: i64 = 0
        self.tries = tries  # frames on which they were not named
        self.means = vec[i64]()
        self.look = vec[i64]()  # Q8
        self.named: i64 = -1  # the name last given, if any
        self.slipping = False  # whether the last frame was already far below that name's margin
        self.unsupported: i64 = 0  # frames running

    def resembles(self, vector: vec[i16]) -> bool:
        product: i64 = 0
        ours: i64 = 0
        theirs: i64 = 0
        for k in range(len(self.look)):
            a, b = self.look[k], i64(vector[k])
            product += a * b
            ours += a * a
            theirs += b * b
        return product << 8 >= ALIKE * square_root(ours) * square_root(theirs)

    def admits(self, vector: vec[i16], scores: vec[i64]) -> bool:
        """Whether this frame can be of the same individual."""
        return self.resembles(vector) and not (self.slipping and scores[self.named] < LOST_SCORE)

    def weigh(self, nearest: i64, score: i64) -> None:
        """Hear a frame's own verdict, before the frame is added."""
        supported = self.named < 0 or (nearest == self.named and score >= -SLACK)
        self.unsupported = 0 if supported else self.unsupported + 1
        if self.unsupported == MAX_UNSUPPORTED:
            self.frames = self.unsupported = 0

    def add(self, vector: vec[i16], scores: vec[i64]) -> vec[i64]:
        """Take in a frame, and give the pooled scores. Every division rounds down.

        A stranger's mean wanders, and given time would cross any fixed margin. Its tail is about
        exponential, so a margin that rises with the logarithm of the tries keeps that chance bounded.
        """
        if not self.frames:
            self.means, self.look = scores[:], vec[i64]([0] * len(vector))
        self.frames += 1
        share = 256 // min(self.frames, i64(LOOK_MEMORY))
        for k in range(len(vector)):
            self.look[k] += (((i64(vector[k]) << 8) - self.look[k]) * share) >> 8
        penalty = DOUBT // self.frames + ((TRY_COST * log2_q8(max(self.tries // FREE_TRIES, i64(1)))) >> 8)
        share = 65536 // min(self.frames, i64(MEMORY))
        pooled = scores[:]
        for k in range(len(scores)):
            self.means[k] += ((scores[k] - self.means[k]) * share) >> 16
            pooled[k] = self.means[k] + CREDIT - penalty
        return pooled

    def note(self, named: i64, scores: vec[i64]) -> None:
        """Record the name that this frame was given, or -1."""
        self.named = named
        self.slipping = named >= 0 and scores[named] < LOST_SCORE
        if named < 0:
            self.tries = min(self.tries + 1, i64(1 << 31))

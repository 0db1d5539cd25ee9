"""Pooling what the frames of one track say, without letting a name pass to someone else.

Scores are Q24, as `Classifier.scores` gives them: 0 at the margin and about -1 for someone unrelated.
"""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i16, i64

from rankeye.describe.thresholds import Thresholds
from rankeye.integers import log2_q8, square_root

MEMORY: Final = 16  # frames in the mean of the scores; past that, older ones fade
LOOK_MEMORY: Final = 4  # likewise, for the mean vector
FREE_TRIES: Final = 16  # frames without a name, before the margin starts to rise
# A look-alike, or a face that fades in, resembles the track and would live on the earlier frames' scores.
# So the means start afresh after so many frames running that fall short of the name by more than the slack.
MAX_UNSUPPORTED: Final = 3


class Pooling:
    """The describer's thresholds in fixed point: scores in Q24, and the cosine in Q8."""

    def __init__(self, thresholds: Thresholds) -> None:
        self.doubt = thresholds.fixed("doubt", 24)
        self.credit = thresholds.fixed("credit", 24)
        self.try_cost = thresholds.fixed("try_cost", 24)
        self.slack = thresholds.fixed("slack", 24)
        self.lost_score = thresholds.fixed("lost_score", 24)
        self.same_track = thresholds.fixed("same_track", 8)


class Evidence:
    """Running means of one individual's scores, and of their vectors."""

    def __init__(self, pooling: Pooling, tries: i64) -> None:
        self.pooling = pooling
        self.frames: i64 = 0
        self.fair = False  # whether any of the frames was a fair view
        self.tries = tries  # frames on which they were not named
        self.means = vec[i64]()
        self.look = vec[i64]()  # the mean vector, in Q8
        self.named: i64 = -1  # the last frame's name, if any
        self.slipping = False  # whether that frame on its own was already far below the name's margin
        self.unsupported: i64 = 0  # frames running that fell short of the name on their own

    def resembles(self, vector: vec[i16]) -> bool:
        """Whether the vector points much as the mean vector does."""
        product: i64 = 0
        ours: i64 = 0
        theirs: i64 = 0
        for k in range(len(self.look)):
            a, b = self.look[k], i64(vector[k])
            product += a * b
            ours += a * a
            theirs += b * b
        return product << 8 >= self.pooling.same_track * square_root(ours) * square_root(theirs)

    def admits(self, vector: vec[i16], scores: vec[i64]) -> bool:
        """Whether this frame can be of the same individual."""
        return self.resembles(vector) and not (self.slipping and scores[self.named] < self.pooling.lost_score)

    def check_support(self, nearest: i64, score: i64) -> None:
        """Take a frame's own best name, before `add`. Withdraw a name that has lost its support."""
        supported = self.named < 0 or (nearest == self.named and score >= -self.pooling.slack)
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
        pooling, doublings = self.pooling, log2_q8(max(self.tries // FREE_TRIES, i64(1)))
        penalty = pooling.doubt // self.frames + ((pooling.try_cost * doublings) >> 8)
        share = 65536 // min(self.frames, i64(MEMORY))
        pooled = scores[:]
        for k in range(len(scores)):
            self.means[k] += ((scores[k] - self.means[k]) * share) >> 16
            pooled[k] = self.means[k] + pooling.credit - penalty
        return pooled

    def record(self, named: i64, scores: vec[i64]) -> None:
        """Record the name that this frame was given, or -1."""
        self.named = named
        self.slipping = named >= 0 and scores[named] < self.pooling.lost_score
        if named < 0:
            self.tries = min(self.tries + 1, i64(1 << 31))

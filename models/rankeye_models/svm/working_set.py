"""Chooses the multipliers that `solver` optimises next, and hands them to SMO."""

from typing import Any, Final

from librt.vecs import append, vec
from mypy_extensions import i64, u64

from rankeye_models.svm.smo import INFINITY, Multipliers, Smo

WHOLE: Final = 256  # groups this small in all are taken whole
WHOLE_GROUP: Final = 48  # and so are groups this small on average
DENSE: Final = 4  # and those in which one multiplier in so many is free, up to this size:
MOST_DENSE: Final = 1152
MOST_GROUPS: Final = 16  # in a working set, so that each has enough members to make headway
MOST_SHARED: Final = 256  # free multipliers of several groups: the matrix between groups is mostly waste
MOST_KEPT: Final = 768  # free multipliers in a working set
NEWCOMERS: Final = 32  # at least this many likely risers join them, and as many fallers
CHEAP_WORK: Final = 50_000  # steps times multipliers that cost about as much as starting another round
ROUND_STEPS: Final = 200_000  # Python sees Ctrl-C only between rounds


class WorkingSets:
    """One round is `measure`, `choose`, then `optimise`.

    Arrays come in as buffers of doubles, because mypyc leaks each vec that plain Python passes to it.
    """

    def __init__(self, start: Any, lower: Any, upper: Any, edges: list[int], epsilon: float) -> None:
        self.multipliers = Multipliers(
            vec[float](start), vec[float](lower), vec[float](upper), vec[i64](edges), epsilon
        )
        groups = len(edges) - 1
        self.lowest = vec[float]([0.0] * groups)
        self.highest = vec[float]([0.0] * groups)
        self.last_moved = vec[i64]([0] * len(start))
        self.steps: i64 = 0
        self.chosen = vec[i64]()
        self.chosen_edges = vec[i64]()
        self.whole = False  # whether every chosen group is there in full

    def expect(self, likely: list[int]) -> None:
        """Put these in the first working set, as if they were free."""
        for i in likely:
            self.last_moved[i] = -1

    def measure(self, gradient: Any) -> float:
        """Take a new gradient, and return the largest gap of any group."""
        self.multipliers.gradient = vec[float](gradient)
        gap = 0.0
        for group in range(len(self.lowest)):
            self.lowest[group], self.highest[group] = self.multipliers.extremes(group)
            gap = max(gap, self.highest[group] - self.lowest[group])
        return gap

    def choose(self) -> vec[i64]:
        """The next working set, sorted: from the worst groups, the free multipliers and the worst others."""
        edges = self.multipliers.edges
        groups, size, free = self._worst_groups()
        self.whole = size <= max(WHOLE, WHOLE_GROUP * len(groups), min(DENSE * free, MOST_DENSE))
        wanted = vec[bool]([self.whole] * len(self.last_moved))
        if not self.whole:
            self._mark_likely(groups, wanted)
        chosen = vec[i64]()
        self.chosen_edges = vec[i64]([0])
        for group in groups:
            for i in range(edges[group], edges[group + 1]):
                if wanted[i]:
                    chosen = append(chosen, i)
            self.chosen_edges = append(self.chosen_edges, len(chosen))
        self.chosen = chosen
        return chosen

    def _worst_groups(self) -> tuple[vec[i64], i64, i64]:
        """Those groups in order, the count of their multipliers, and how many of these are free."""
        m, worst = self.multipliers, Largest(MOST_GROUPS)
        for group in range(len(self.lowest)):
            worst.offer(max(0.0, self.highest[group] - self.lowest[group]), group)
        groups: list[int] = []
        size: i64 = 0
        free: i64 = 0
        for _, group in sorted([(-worst.scores[n], worst.items[n]) for n in range(len(worst.items))]):
            own = m.count_free(group)
            if groups and free + own > MOST_SHARED:
                break
            groups.append(group)
            size, free = size + m.edges[group + 1] - m.edges[group], free + own
        return vec[i64](sorted(groups)), size, free

    def _mark_likely(self, groups: vec[i64], wanted: vec[bool]) -> None:
        m = self.multipliers
        gradient, above, below = m.gradient, m.above, m.below
        kept = Largest(MOST_KEPT)
        for group in groups:
            for i in range(m.edges[group], m.edges[group + 1]):
                if above[i] == below[i] or (self.last_moved[i] < 0 and self.steps == 0):
                    kept.offer(float(self.last_moved[i]), i)
        kept.mark(wanted)
        # Ties go to the first, so the first of the worst groups gets its worst pair, and a step is certain.
        risers = Largest(max(i64(NEWCOMERS), len(kept.items) // 4))
        fallers = Largest(risers.size)
        for group in groups:
            start, end = u64(m.edges[group]), u64(m.edges[group + 1])
            _offer_slopes(risers, gradient, above, self.highest[group], -1.0, wanted, start, end)
            _offer_slopes(fallers, gradient, below, self.lowest[group], 1.0, wanted, start, end)
        risers.mark(wanted)
        fallers.mark(wanted)

    def optimise(
        self, matrix: Any, diagonal: Any, enough: float, tolerance: float
    ) -> tuple[vec[i64], vec[float]]:
        """Optimise the chosen multipliers, given their matrix. Return which of them moved, and how far.

        It stops at a gap that is `enough` or, while steps are cheap, goes on towards `tolerance`.
        """
        m = self.multipliers
        part = Multipliers(
            self._pick(m.alpha), self._pick(m.lower), self._pick(m.upper), self.chosen_edges, m.epsilon
        )
        part.gradient = self._pick(m.gradient)
        smo = Smo(part, matrix, vec[float](diagonal))
        steps = smo.run(enough, ROUND_STEPS)
        self.steps += steps + smo.run(tolerance, CHEAP_WORK // len(self.chosen) - steps)
        if len(self.chosen) == len(m.alpha):
            m.gradient = part.gradient
        moved, changes = vec[i64](), vec[float]()
        for i, value in zip(self.chosen, part.alpha):  # noqa: B905 (mypyc makes a plain loop only of a plain zip)
            if value != m.alpha[i]:
                moved, changes = append(moved, i), append(changes, value - m.alpha[i])
                m.place(i, value)
                self.last_moved[i] = self.steps
        return moved, changes

    def _pick(self, values: vec[float]) -> vec[float]:
        return vec[float]([values[i] for i in self.chosen])


class Largest:
    """The `size` items with the largest scores offered, in a heap whose root is the smallest of them."""

    def __init__(self, size: i64) -> None:
        self.size = size
        self.scores = vec[float](capacity=size)
        self.items = vec[i64](capacity=size)
        self.entry = -INFINITY  # the score to beat

    def offer(self, score: float, item: i64) -> None:
        if score > self.entry:
            self._admit(score, item)

    def mark(self, flags: vec[bool]) -> None:
        for item in self.items:
            flags[item] = True

    def _admit(self, score: float, item: i64) -> None:
        place = len(self.items)
        if place < self.size:
            self.scores, self.items = append(self.scores, score), append(self.items, item)
            while place > 0 and self.scores[(place - 1) >> 1] > score:
                place = self._pull(place, (place - 1) >> 1)
        else:
            place = 0
            while (child := 2 * place + 1) < self.size:
                if child + 1 < self.size and self.scores[child + 1] < self.scores[child]:
                    child += 1
                if self.scores[child] >= score:
                    break
                place = self._pull(place, child)
        self.scores[place], self.items[place] = score, item
        if len(self.items) == self.size:
            self.entry = self.scores[0]

    def _pull(self, hole: i64, source: i64) -> i64:
        self.scores[hole], self.items[hole] = self.scores[source], self.items[source]
        return source


def _offer_slopes(
    largest: Largest,
    gradient: vec[float],
    side: vec[float],
    origin: float,
    sign: float,
    taken: vec[bool],
    start: u64,
    end: u64,
) -> None:
    """Offer each multiplier that is not yet taken, scored by how far its slope lies past `origin`."""
    if end > u64(len(gradient)) or end > u64(len(side)):  # so that the C compiler can drop the bounds checks
        raise ValueError("the group ends past the multipliers")
    entry = largest.entry
    k = start
    while k < end:
        score = sign * (gradient[i64(k)] + side[i64(k)] - origin)
        if score > entry and not taken[i64(k)]:
            largest.offer(score, i64(k))
            entry = largest.entry
        k += 1

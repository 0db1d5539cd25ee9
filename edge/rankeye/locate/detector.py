"""Finding objects at every position and size (thesis 9.3 to 9.6, and the hierarchy of 9.9).

Only octaves are real pictures. The levels between them pool the same cells at longer steps. The cascade
drops nearly every window. A `screen` may then drop most of the rest, and say how the object stands in each.
"""

from typing import Final

from librt.vecs import extend, vec
from mypy_extensions import i32, i64, u8

from rankeye.bundle import Section
from rankeye.image.histograms import Binning, Cells, Lattice, pool
from rankeye.image.noise import denoised
from rankeye.image.normalisation import Normaliser
from rankeye.image.pose import ONE, Pose, same_object, upright
from rankeye.image.pyramid import Pyramid
from rankeye.image.splines import Spline
from rankeye.locate.area import Box, merged
from rankeye.locate.cascade import Cascade, Windows
from rankeye.locate.perceptron import VERDICT, Perceptron, corrected
from rankeye.stopwatch import lap

MAX_DENSITY: Final = 16  # bytes for each pixel, of the cells and also of an octave's lattices
MAX_HITS: Final = 8192  # windows in a level; the surest are kept
MAX_SCREEN_PRODUCTS: Final = 1 << 15  # few, since the screen may run on every hit
MAX_VOTES: Final = 1 << 14  # of one window, so that a candidate's sums stay below 2^62
MAX_CANDIDATES: Final = 1024  # in a frame; the surest are kept
MAX_PARTS: Final = 16  # of an octave that are searched one by one
MAX_TURN: Final = 3 * ONE // 4  # the most that the screen changes a term of a window's pose
HOPELESS: Final = -(1 << 25)  # a score below every bound and threshold
ENOUGH: Final = 384  # votes, at 32 to a nat of the screen's verdicts, past which a candidate needs no more


class Level:
    """The logarithms of one lattice, and where its windows lie in the frame, in Q12 pixels."""

    def __init__(self, lattice: Lattice, x: i64, y: i64, step: i64, size: i64) -> None:
        self.lattice = lattice
        self.x = x  # the centre of the first window
        self.y = y
        self.step = step
        self.size = size  # of an object that fits a window

    def pose(self, start: i64) -> Pose:
        node = start // (self.lattice.bins * 8)
        column, row = node // self.lattice.rows, node % self.lattice.rows
        return upright(self.x + column * self.step, self.y + row * self.step, self.size)


class Candidate:
    """Windows that passed every test at about one place. `pose`, `size` and `score` are the best one's."""

    def __init__(self, pose: Pose, size: i64, score: i64) -> None:
        self.pose = pose
        self.size = size
        self.score = score
        self.votes: i64 = 0
        self.sums = Pose(0, 0, 0, 0, 0, 0)  # of the poses times their votes; x and y count from `pose`

    def add(self, pose: Pose, votes: i64) -> None:
        sums = self.sums
        self.votes += votes
        sums.x += votes * (pose.x - self.pose.x)
        sums.y += votes * (pose.y - self.pose.y)
        sums.ux += votes * pose.ux
        sums.uy += votes * pose.uy
        sums.vx += votes * pose.vx
        sums.vy += votes * pose.vy

    def mean(self) -> Pose:
        sums, votes = self.sums, self.votes
        x, y = self.pose.x + sums.x // votes, self.pose.y + sums.y // votes
        return Pose(x, y, sums.ux // votes, sums.uy // votes, sums.vx // votes, sums.vy // votes)


class Detector:
    def __init__(self, section: Section) -> None:
        self.binning = Binning(section)
        self.normaliser = Normaliser(section)
        degree = section.integer("degree", 1, 3)
        steps = section.u8s("steps", section.integer("levels", 1, 8))
        section.require(all(8 <= step <= 128 for step in steps), "a step is outside 8 to 128")
        cells = (self.binning.bins << 11) >> (2 * self.binning.shift)  # bytes for each pixel, in Q8
        lattices: i64 = 0
        for step in steps:
            lattices += cells * 64 // (i64(step) * i64(step))
        section.require(max(cells, lattices) <= MAX_DENSITY << 8, "the histograms would take too much memory")
        self.splines = [Spline(degree, i64(step)) for step in steps]
        self.columns: i64 = section.integer("columns", 1, 64)
        self.rows: i64 = section.integer("rows", 1, 64)
        self.margin: i64 = section.integer("margin", 0, min(self.columns, self.rows) // 2)
        self.span: i64 = section.integer("span", 8, 1024)  # an object's width, in eighths of a step
        # How far the largest window and half a step reach from its centre, in an octave's pixels.
        self.reach: i64 = (max(self.columns, self.rows) + 1) * i64(max(steps)) << self.binning.shift >> 4
        self.tests = self.read_tests(section)
        self.threshold: i64 = section.integer("threshold", -(1 << 24), 1 << 24)
        self.denoise: bool = section.has("denoise") and section.value("denoise", bool)
        self.screen: Perceptron | None = None
        if section.has("screen"):
            entries = self.columns * self.rows * self.binning.bins * 8
            self.screen = Perceptron(section.child("screen"), entries, MAX_SCREEN_PRODUCTS)

    def read_tests(self, section: Section) -> Cascade:
        return Cascade(section, self.columns, self.rows, self.binning.bins)

    def size(self, spline: Spline, octave: i64) -> i64:
        """The width of the objects that a level finds best, in Q12 pixels."""
        return (spline.step * self.span * (ONE // 64)) << (self.binning.shift + octave)

    def level(self, cells: Cells, spline: Spline, octave: i64, left: i64 = 0, top: i64 = 0) -> Level:
        """The cells are those of the octave's pixels from (`left`, `top`) on."""
        lattice = self.normaliser.logs(pool(cells, spline, self.margin))
        step = (spline.step * (ONE // 8)) << (self.binning.shift + octave)
        x = ((left + 1) * ONE << octave) - self.margin * step + self.columns * step // 2
        y = ((top + 1) * ONE << octave) - self.margin * step + self.rows * step // 2
        return Level(lattice, x, y, step, self.size(spline, octave))

    def levels(
        self, pyramid: Pyramid, smallest: i64, largest: i64, area: list[Box] | None = None
    ) -> list[Level]:
        """The levels for objects whose best width is from `smallest` to `largest` Q12 pixels.

        With an `area`, they cover little more than the windows that are centred in it.
        """
        largest = min(largest, 2 * ONE * max(pyramid.width, pyramid.height))
        if self.denoise:
            pyramid = denoised(pyramid)
        levels: list[Level] = []
        octave: i64 = 0
        while min(pyramid.width, pyramid.height) >> octave > 2:
            splines = [s for s in self.splines if smallest <= self.size(s, octave) <= largest]
            for left, top, width, height in self._parts(pyramid, octave, area) if splines else []:
                fitting = [spline for spline in splines if self._fits(spline, width, height)]
                if fitting:
                    plane = pyramid.octave(octave)
                    whole = width == plane.width and height == plane.height
                    cells = self.binning.cells(plane if whole else plane.cut(left, top, width, height))
                    levels += [self.level(cells, spline, octave, left, top) for spline in fitting]
            octave += 1
        return levels

    def _parts(self, pyramid: Pyramid, octave: i64, area: list[Box] | None) -> list[Box]:
        """The boxes to search, in the octave's pixels. That is all of it, if the area's would be more."""
        wide, high, reach = pyramid.width >> octave, pyramid.height >> octave, self.reach
        whole: list[Box] = [(0, 0, wide, high)]
        if area is None:
            return whole
        parts: list[Box] = []
        pixels: i64 = 0
        for x, y, width, height in merged(area, reach << octave):
            left, top = max(i64(x >> octave) - reach, i64(0)), max(i64(y >> octave) - reach, i64(0))
            right, bottom = (
                min(i64(x + width >> octave) + reach, wide),
                min(i64(y + height >> octave) + reach, high),
            )
            if left < right and top < bottom:
                parts.append((left, top, right - left, bottom - top))
                pixels += (right - left) * (bottom - top)
        return parts if pixels < wide * high and len(parts) <= MAX_PARTS else whole

    def _fits(self, spline: Spline, width: i64, height: i64) -> bool:
        """Whether a picture of this size holds a window."""
        columns = spline.nodes((width - 2) >> self.binning.shift) + 2 * self.margin
        rows = spline.nodes((height - 2) >> self.binning.shift) + 2 * self.margin
        return min(width, height) > 2 and columns >= self.columns and rows >= self.rows

    def scan(self, lattice: Lattice) -> Windows:
        """The windows that pass every test."""
        windows = self._windows(lattice)
        self.tests.run(lattice, windows)
        return windows

    def _windows(self, lattice: Lattice) -> Windows:
        """Every window, a column after a column."""
        across, down = lattice.columns - self.columns + 1, lattice.rows - self.rows + 1
        starts = vec[i32]([0] * (across * down))
        node = lattice.bins * 8
        for column in range(across):
            for row in range(down):
                starts[column * down + row] = i32((column * lattice.rows + row) * node)
        return Windows(starts)

    def _rule_out(self, level: Level, windows: Windows, pose: Pose) -> None:
        """Make the first test drop the windows that are the `same_object` as the pose."""
        across, down = level.lattice.columns - self.columns + 1, level.lattice.rows - self.rows + 1
        reach, x, y, step = max(pose.size(), level.size) >> 1, pose.x - level.x, pose.y - level.y, level.step
        for column in range(max((x - reach) // step + 1, i64(0)), min((x + reach - 1) // step + 1, across)):
            for row in range(max((y - reach) // step + 1, i64(0)), min((y + reach - 1) // step + 1, down)):
                windows.scores[column * down + row] = HOPELESS

    def detect(self, pyramid: Pyramid, smallest: i64, largest: i64) -> list[Candidate]:
        """One candidate for each place, the surest first."""
        levels = self.levels(pyramid, smallest, largest)
        return self.candidates(levels, self.tests, self.threshold, MAX_CANDIDATES)

    def candidates(
        self, levels: list[Level], tests: Cascade, threshold: i64, most: i64, found: list[Pose] | None = None
    ) -> list[Candidate]:
        """The windows that pass `tests` and any screen, gathered into at most `most` candidates.

        No time is spent on the windows of objects that are already `found`, which would pass every test.
        """
        # Plain integers sort fastest. A hit's holds minus its score (within ±2^19, as 4096 tests give),
        # its level's place (below 2^11) and its first entry.
        hits: list[int] = []
        for place in range(i64(len(levels))):
            windows = self._windows(levels[place].lattice)
            for known in found or []:
                self._rule_out(levels[place], windows, known)
            tests.run(levels[place].lattice, windows)
            for k in windows.best(threshold, MAX_HITS):
                hits.append((-i64(windows.scores[k]) << 43) + (place << 32) + i64(windows.starts[k]))
        hits.sort()
        screen = self.screen
        candidates: list[Candidate] = []
        for packed in hits:
            hit = i64(packed)
            level, start = levels[(hit >> 32) & 2047], hit & 0xFFFFFFFF
            pose, votes = level.pose(start), min(-(hit >> 43) - threshold + 1, i64(MAX_VOTES))
            owner = _owner(candidates, pose, level.size)
            if screen is not None:
                if owner is not None and owner.votes >= ENOUGH:
                    continue
                outputs = screen.apply(self.window(level.lattice, start))
                if outputs[VERDICT] < 0:
                    continue
                votes = min((outputs[VERDICT] >> 7) + 1, i64(ENOUGH))
                pose = corrected(pose, outputs, MAX_TURN)
                owner = _owner(candidates, pose, level.size)
            if owner is None:
                if len(candidates) == most:
                    break
                owner = Candidate(pose, level.size, -(hit >> 43))
                candidates.append(owner)
            owner.add(pose, votes)
        if screen is not None and len(candidates) > 1:
            candidates.sort(key=lambda candidate: -candidate.votes)
        lap("detect")
        return candidates

    def window(self, lattice: Lattice, start: i64) -> vec[u8]:
        """The entries of the window whose first is at `start`, a column after a column."""
        node = lattice.bins * 8
        entries = vec[u8](capacity=self.columns * self.rows * node)
        for column in range(self.columns):
            first = start + column * lattice.rows * node
            entries = extend(entries, lattice.entries[first : first + self.rows * node])
        return entries


def _owner(candidates: list[Candidate], pose: Pose, own: i64) -> Candidate | None:
    """The surest candidate at this place and of about the size `own`."""
    for candidate in candidates:
        size = candidate.size
        if same_object(candidate.pose, size, pose, own) and 5 * max(size, own) < 9 * min(size, own):
            return candidate
    return None

"""Finding objects at every position and size (thesis 9.3 to 9.6, and the hierarchy of 9.9).

Only octaves are real pictures. The levels between them pool the same cells at longer steps.
"""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i32, i64

from rankeye.bundle import Section
from rankeye.image.histograms import Binning, Cells, Lattice, pool
from rankeye.image.normalisation import Normaliser
from rankeye.image.plane import Pyramid
from rankeye.image.pose import ONE, Pose, same_object, upright
from rankeye.image.splines import Spline
from rankeye.locate.cascade import Cascade, Windows
from rankeye.stopwatch import lap

MAX_DENSITY: Final = 16  # bytes for each pixel, of the cells and also of an octave's lattices
MAX_HITS: Final = 8192  # windows in a level; the surest are kept
MAX_VOTES: Final = 1 << 14  # of one window, so that a candidate's sums stay below 2^62
MAX_CANDIDATES: Final = 1024  # in a frame; the surest are kept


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
    """Windows that passed every test at about one place. `pose` is the best one's."""

    def __init__(self, pose: Pose, score: i64) -> None:
        self.pose = pose
        self.score = score
        self.votes: i64 = 0
        self.x: i64 = 0
        self.y: i64 = 0
        self.size: i64 = 0

    def add(self, pose: Pose, votes: i64) -> None:
        self.votes += votes
        self.x += votes * (pose.x - self.pose.x)
        self.y += votes * (pose.y - self.pose.y)
        self.size += votes * pose.ux

    def mean(self) -> Pose:
        votes = self.votes
        return upright(self.pose.x + self.x // votes, self.pose.y + self.y // votes, self.size // votes)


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
        self.tests = self.read_tests(section)
        self.threshold: i64 = section.integer("threshold", -(1 << 24), 1 << 24)

    def read_tests(self, section: Section) -> Cascade:
        return Cascade(section, self.columns, self.rows, self.binning.bins)

    def size(self, spline: Spline, octave: i64) -> i64:
        """The width of the objects that a level finds best, in Q12 pixels."""
        return (spline.step * self.span * (ONE // 64)) << (self.binning.shift + octave)

    def level(self, cells: Cells, spline: Spline, octave: i64) -> Level:
        lattice = self.normaliser.logs(pool(cells, spline, self.margin))
        step = (spline.step * (ONE // 8)) << (self.binning.shift + octave)
        corner = (ONE << octave) - self.margin * step
        x, y = corner + self.columns * step // 2, corner + self.rows * step // 2
        return Level(lattice, x, y, step, self.size(spline, octave))

    def levels(self, pyramid: Pyramid, smallest: i64, largest: i64) -> list[Level]:
        """The levels for objects whose best width is from `smallest` to `largest` Q12 pixels."""
        largest = min(largest, 2 * ONE * max(pyramid.width, pyramid.height))
        levels: list[Level] = []
        octave: i64 = 0
        while min(pyramid.width, pyramid.height) >> octave > 2:
            splines = [s for s in self.splines if self._wanted(pyramid, s, octave, smallest, largest)]
            if splines:
                cells = self.binning.cells(pyramid.octave(octave))
                for spline in splines:
                    levels.append(self.level(cells, spline, octave))
            octave += 1
        return levels

    def _wanted(self, pyramid: Pyramid, spline: Spline, octave: i64, smallest: i64, largest: i64) -> bool:
        columns = spline.nodes(((pyramid.width >> octave) - 2) >> self.binning.shift) + 2 * self.margin
        rows = spline.nodes(((pyramid.height >> octave) - 2) >> self.binning.shift) + 2 * self.margin
        return (
            columns >= self.columns and rows >= self.rows and smallest <= self.size(spline, octave) <= largest
        )

    def scan(self, lattice: Lattice) -> Windows:
        """The windows that pass every test."""
        return self.scan_with(lattice, self.tests)

    def scan_with(self, lattice: Lattice, tests: Cascade) -> Windows:
        across, down = lattice.columns - self.columns + 1, lattice.rows - self.rows + 1
        starts = vec[i32]([0] * (across * down))
        node = lattice.bins * 8
        for column in range(across):
            for row in range(down):
                starts[column * down + row] = i32((column * lattice.rows + row) * node)
        windows = Windows(starts)
        tests.run(lattice, windows)
        return windows

    def detect(self, pyramid: Pyramid, smallest: i64, largest: i64) -> list[Candidate]:
        """One candidate for each place, the surest first."""
        levels = self.levels(pyramid, smallest, largest)
        return self.candidates(levels, self.tests, self.threshold, MAX_CANDIDATES)

    def candidates(self, levels: list[Level], tests: Cascade, threshold: i64, most: i64) -> list[Candidate]:
        # Plain integers sort fastest. Each hit's has minus its score, its level's place, and its first entry.
        hits: list[int] = []
        for place in range(i64(len(levels))):
            windows = self.scan_with(levels[place].lattice, tests)
            for k in windows.best(threshold, MAX_HITS):
                hits.append((-i64(windows.scores[k]) << 40) + (place << 32) + i64(windows.starts[k]))
        hits.sort()
        candidates: list[Candidate] = []
        for packed in hits:
            hit = i64(packed)
            pose, score = levels[(hit >> 32) & 255].pose(hit & 0xFFFFFFFF), -(hit >> 40)
            owner = _owner(candidates, pose)
            if owner is None:
                if len(candidates) == most:
                    break
                owner = Candidate(pose, score)
                candidates.append(owner)
            owner.add(pose, min(score - threshold + 1, i64(MAX_VOTES)))
        lap("detect")
        return candidates


def _owner(candidates: list[Candidate], pose: Pose) -> Candidate | None:
    """The surest candidate at this place and of about this size."""
    for candidate in candidates:
        size, own = candidate.pose.ux, pose.ux
        if same_object(candidate.pose, size, pose, own) and 5 * max(size, own) < 9 * min(size, own):
            return candidate
    return None

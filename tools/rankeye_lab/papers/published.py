"""The thesis's face system with its own settings (chapters 8 and 9), on the runtime's integer stages."""

from collections.abc import Sequence

import numpy as np

from rankeye.image.histograms import Lattice, doubled, pool
from rankeye.image.plane import plane_of
from rankeye.kernel.kernel_machine import KernelMachine
from rankeye.locate.detector import Detector
from rankeye_models.kernels import Gaussian
from rankeye_models.objects.hierarchy import LAMBDA, Tests
from rankeye_models.quantise import open_set_section
from rankeye_models.svm.open_set import solve_open_set
from rankeye_models.vision.arrays import Bytes, Floats, array_of, nodes_of, section
from rankeye_models.vision.settings import Histograms, WindowLayout

SIDE = 130  # pixels, which give 128x128 events
STEP, COLUMNS, ROWS, BINS = 5, 12, 20, 8
HISTOGRAMS = Histograms(floor=0, bins=BINS, ranked=True, kept=0.8, direction_degree=3, degree=3, reach=0)
LAYOUT = WindowLayout(HISTOGRAMS, (4 * STEP,), COLUMNS, ROWS, span=COLUMNS, margin=0).fields()
FRONT = Detector(section(LAYOUT))
FULL = 376  # the entries of a node would add up to this if no event were dropped (8.18)
HOME = 7, 3  # the column and row of the window that holds a training face
EYES = 1 + STEP * (HOME[0] + COLUMNS / 2), 1 + STEP * (HOME[1] + 9)  # their midpoint, in such a frame
NU, VARIANCE = 0.1, 50
SHIFTS = (0, 0), (2, 0), (0, 2), (2, 2)
ROOTS = np.repeat(LAMBDA ** (np.arange(BINS) / 2), 8).astype(np.float32)  # they make 9.5 a plain product


def lattice_of(frame: Bytes) -> Lattice:
    return pool(FRONT.binning.cells(plane_of(frame)), FRONT.splines[0], 0)


def window_of(lattice: Lattice, column: int = HOME[0], row: int = HOME[1]) -> Bytes:
    return nodes_of(lattice)[column : column + COLUMNS, row : row + ROWS]


def logs_of(lattices: Sequence[Lattice]) -> Bytes:
    """The training windows, as the hierarchy takes them."""
    windows = [window_of(FRONT.normaliser.logs(lattice)) for lattice in lattices]
    return np.reshape(windows, (-1, COLUMNS, ROWS, BINS, 8))


def vector_of(window: Bytes, root: bool = False) -> Floats:
    """Plain distances between these, over FULL, are those of 9.23. `root` takes the entries' square roots."""
    return np.asarray(np.rint((np.sqrt(np.float32(16) * window) if root else window) * ROOTS).ravel())


def kernel_of(variance: float) -> Gaussian:
    return Gaussian(1 / (2 * variance * FULL**2))


class Finder:
    def __init__(self, tests: Tests) -> None:
        self.detector = Detector(section(LAYOUT | tests.fields()))

    def hits(self, lattice: Lattice) -> list[tuple[int, int]]:
        """The column and row of each window that passes. The first passes the most tests (9.8.2)."""
        passed = self.detector.scan(FRONT.normaliser.logs(lattice))
        order = np.argsort(-array_of(passed.scores)[: passed.count], kind="stable")
        nodes = array_of(passed.starts)[order] // (8 * BINS)
        return [divmod(node, int(lattice.rows)) for node in nodes.tolist()]

    def hits_at_twice_the_size(self, frame: Bytes) -> list[tuple[int, int]]:
        return self.hits(doubled(lattice_of(frame), HISTOGRAMS.degree))


class Namer:
    """Chapter 4's machine with the kernel 9.23, in integers."""

    def __init__(self, vectors: Floats, labels: Sequence[int]) -> None:
        kernel = kernel_of(VARIANCE)
        solution = solve_open_set(vectors.astype(float), labels, kernel, NU)
        fields = open_set_section(vectors, labels, solution.multipliers, kernel.gamma, 1, solution.margins)
        self.machine, self.margins = KernelMachine(section(fields)), solution.margins * 2**30

    def scores(self, vector: Floats) -> Floats:
        """Each person's d over their ρ. The thesis names from 0 up."""
        return np.asarray(array_of(self.machine.decide(vector.astype(np.int16))) / self.margins)


def identify(finder: Finder, namer: Namer, frame: Bytes) -> Floats | None:
    lattice = lattice_of(frame)
    hits = finder.hits(lattice)
    return namer.scores(vector_of(window_of(lattice, *hits[0]))) if hits else None

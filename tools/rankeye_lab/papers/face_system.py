"""The thesis's face system with its own settings (chapters 8 and 9), on the runtime's integer stages."""

from collections.abc import Sequence
from math import comb

import numpy as np
from scipy.ndimage import correlate1d

from rankeye.image.histograms import Lattice, pool
from rankeye.image.plane import plane_of
from rankeye.kernel.kernel_machine import KernelMachine
from rankeye.locate.detector import Detector
from rankeye_lab.papers.hierarchy import LAMBDA, Tests
from rankeye_models.kernels import Gaussian
from rankeye_models.quantise import open_set_section
from rankeye_models.svm.open_set import solve_open_set
from rankeye_models.vision.arrays import Bytes, Floats, array_of, nodes_of, section
from rankeye_models.vision.settings import Histograms, WindowLayout

SIDE = 130  # pixels, which give 128x128 contrast events
STEP, COLUMNS, ROWS, BINS = 5, 12, 20, 8
HISTOGRAMS = Histograms(floor=0, bins=BINS, ranked=True, kept=0.8, direction_degree=3, degree=3, reach=0)
LAYOUT = WindowLayout(HISTOGRAMS, (4 * STEP,), COLUMNS, ROWS, span=COLUMNS, margin=0).fields()
FRONT_END = Detector(section(LAYOUT))
NODE_TOTAL = 376  # the entries of a node would add up to this if no event were dropped (8.18)
HOME = 7, 3  # the column and row of the window that holds a training face
EYES = 1 + STEP * (HOME[0] + COLUMNS / 2), 1 + STEP * (HOME[1] + 9)  # their midpoint in a training frame
NU, VARIANCE = 0.1, 50
SHIFTS = (0, 0), (2, 0), (0, 2), (2, 2)  # in pixels: each face is learnt at four places on the lattice
# With each entry weighted by these, the inner product of 9.5 is an ordinary dot product.
ROOTS = np.repeat(LAMBDA ** (np.arange(BINS) / 2), 8).astype(np.float32)


def lattice_of(frame: Bytes) -> Lattice:
    """A frame's local histograms, one at each node of the lattice."""
    return pool(FRONT_END.binning.cells(plane_of(frame)), FRONT_END.splines[0], 0)


def window_of(lattice: Lattice, column: int = HOME[0], row: int = HOME[1]) -> Bytes:
    """The histograms in the window whose first node is at this column and row."""
    return nodes_of(lattice)[column : column + COLUMNS, row : row + ROWS]


def logs_of(lattices: Sequence[Lattice]) -> Bytes:
    """The logarithms of each lattice's HOME window, in the shape that `learn_hierarchy` takes."""
    windows = [window_of(FRONT_END.normaliser.logs(lattice)) for lattice in lattices]
    return np.reshape(windows, (-1, COLUMNS, ROWS, BINS, 8))


def vector_of(window: Bytes, root: bool = False) -> Floats:
    """A window as a vector. Euclidean distances between these, over NODE_TOTAL, are those of 9.23.

    With `root`, each entry is replaced by its square root first.
    """
    return np.asarray(np.rint((np.sqrt(np.float32(16) * window) if root else window) * ROOTS).ravel())


def kernel_of(variance: float) -> Gaussian:
    """The Gaussian kernel of 9.23, with σ² = `variance`."""
    return Gaussian(1 / (2 * variance * NODE_TOTAL**2))


def doubled(lattice: Lattice, degree: int) -> Lattice:
    """The lattice of twice the step, for splines of that degree, without going back to the cells (9.24).

    A B-spline twice as wide is a sum of B-splines, weighted by a row of Pascal's triangle. Node n is centred
    on the old node 2n or, for the quadratic, between that and the next. It rounds as `pool` does.
    """
    order, nodes = degree + 1, nodes_of(lattice).astype(int)
    taps = [256 * comb(order, k) >> order for k in range(order + 1)]
    for axis in 1, 0:
        sums = correlate1d(nodes, taps, axis, mode="constant", origin=-(order % 2))
        nodes = (sums.take(range(0, sums.shape[axis], 2), axis) + 128) >> 8
    entries = section({"entries": nodes.astype(np.uint8).tobytes()}).u8s("entries", nodes.size)
    return Lattice(entries, len(nodes), nodes.shape[1], lattice.bins)


class HierarchyDetector:
    """One level of the thesis's hierarchy of tests (9.3 to 9.5), run by the runtime's scanner."""

    def __init__(self, tests: Tests) -> None:
        self.detector = Detector(section(LAYOUT | tests.fields()))

    def hits(self, lattice: Lattice) -> list[tuple[int, int]]:
        """The column and row of each window that passes, those that pass the most tests first (9.8.2)."""
        passed = self.detector.scan(FRONT_END.normaliser.logs(lattice))
        order = np.argsort(-array_of(passed.scores)[: passed.count], kind="stable")
        nodes = array_of(passed.starts)[order] // (8 * BINS)
        return [divmod(node, int(lattice.rows)) for node in nodes.tolist()]

    def hits_at_twice_the_size(self, frame: Bytes) -> list[tuple[int, int]]:
        """The same for a face twice as large, on the lattice of twice the step (9.24)."""
        return self.hits(doubled(lattice_of(frame), HISTOGRAMS.degree))


class OpenSetClassifier:
    """Chapter 4's machine with the kernel 9.23, in integers."""

    def __init__(self, vectors: Floats, labels: Sequence[int]) -> None:
        kernel = kernel_of(VARIANCE)
        solution = solve_open_set(vectors.astype(float), labels, kernel, NU)
        fields = open_set_section(vectors, labels, solution.multipliers, kernel.gamma, 1, solution.margins)
        self.machine, self.margins = KernelMachine(section(fields)), solution.margins * 2**30

    def scores(self, vector: Floats) -> Floats:
        """Each person's decision value d, over their margin ρ. The thesis gives a name from 0 up."""
        return np.asarray(array_of(self.machine.decide(vector.astype(np.int16))) / self.margins)


def identify(detector: HierarchyDetector, classifier: OpenSetClassifier, frame: Bytes) -> Floats | None:
    """Each person's score for the frame's best window, or None if no window passes."""
    lattice = lattice_of(frame)
    hits = detector.hits(lattice)
    return classifier.scores(vector_of(window_of(lattice, *hits[0]))) if hits else None

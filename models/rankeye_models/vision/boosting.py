"""Learning a cascade of product tests from objects and backgrounds, by real AdaBoost.

Each round adds the product of three entries that best separates the weighted windows, with half the log
ratio of the two classes in each step of its table (Schapire and Singer, 1999). Its exit bound gives up a
small share of the objects' windows. Whenever few background windows are left, the runtime finds more.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from numpy.typing import NDArray

from rankeye.image.pose import ONE
from rankeye.locate.cascade import STEPS
from rankeye.locate.detector import Detector, Level
from rankeye.locate.finder import ANY_SIZE
from rankeye_models.vision.arrays import (
    Bytes,
    Fields,
    Floats,
    array_of,
    nodes_of,
    pyramid_of,
    section,
    size_of,
)
from rankeye_models.vision.scenes import Scene
from rankeye_models.vision.settings import WindowLayout

UNIT = 32  # a score of one nat
SHRINKAGE = 0.7
SAMPLE = 3000  # windows of each class on which a round looks for candidates
BEAM = 24

# A picture or its levels, and any object in it. Windows that frame that badly count as background.
Background = tuple[Bytes | list[Level], Floats | None]
Indices = NDArray[np.intp]


def windows_of(detector: Detector, level: Level) -> Bytes:
    """Shape (across, down, columns, rows, entries of a node)."""
    shape = (detector.columns, detector.rows)
    return np.moveaxis(sliding_window_view(nodes_of(level.lattice), shape, axis=(0, 1)), 2, -1)


def object_windows(detector: Detector, scenes: Iterable[Scene]) -> Bytes:
    """For each scene, the entries of the window that fits its object best."""
    found = []
    reach = 1.02 * 2 ** (0.5 / len(detector.splines))  # halfway to the next level, and a little more
    for picture, pose in scenes:
        size = size_of(pose) * ONE
        levels = detector.levels(pyramid_of(picture), int(size / reach), int(size * reach))
        if levels:
            level = min(levels, key=lambda level: abs(int(level.size) - size))
            windows = windows_of(detector, level)
            column, row = np.rint(
                (pose[:2, 2] * ONE - np.array([level.x, level.y])) / int(level.step)
            ).astype(int)
            if 0 <= column < windows.shape[0] and 0 <= row < windows.shape[1]:
                found.append(windows[column, row].flatten())
    return np.array(found)


def false_windows(
    detector: Detector, backgrounds: Iterator[Background], count: int, random: Generator
) -> Bytes:
    """About `count` windows that pass the tests so far, or as many as the backgrounds hold."""
    found, total = [], 0
    for picture, pose in backgrounds:
        levels = picture if isinstance(picture, list) else detector.levels(pyramid_of(picture), 0, ANY_SIZE)
        for level in levels:
            passed = detector.scan(level.lattice)
            if not passed.count:
                continue
            nodes = array_of(passed.starts)[: passed.count] // 8
            if len(nodes) > 4:  # so that no picture dominates
                nodes = random.choice(nodes, 4, replace=False)
            columns, rows = np.divmod(nodes, int(level.lattice.rows))
            if pose is not None:
                size = size_of(pose) * ONE
                x, y = level.x + columns * level.step, level.y + rows * level.step
                distance = np.hypot(x - pose[0, 2] * ONE, y - pose[1, 2] * ONE) / size
                octaves = abs(np.log2(int(level.size) / size))
                # Further out there may be another object, which has no label.
                wrong = (distance < 0.6) & ((distance > 0.3) | (octaves > 0.75))
                columns, rows = columns[wrong], rows[wrong]
            found.append(
                windows_of(detector, level)[columns, rows].reshape(-1, detector.columns * detector.rows * 8)
            )
            total += len(columns)
        if total >= count:
            break
    return np.concatenate(found) if found else np.empty((0, detector.columns * detector.rows * 8), np.uint8)


class _Class:
    """The windows of one class, an entry to a row, with the scores of those still in the running."""

    def __init__(self, windows: Bytes, sign: int) -> None:
        self.windows, self.entries, self.sign = windows, np.ascontiguousarray(windows.T), sign
        self.alive = np.arange(len(windows))
        self.scores = np.zeros(len(windows), np.int32)

    def sums(self, triple: Indices) -> NDArray[np.int16]:
        sums: NDArray[np.int16] = self.entries[triple].sum(axis=0, dtype=np.int16)[self.alive]
        return sums

    def weights(self) -> Floats:
        weights = np.exp(-self.sign * (self.scores - np.median(self.scores)) / UNIT)
        weights = np.minimum(weights, np.quantile(weights, 0.995))  # some labels are wrong
        return np.asarray(weights / weights.sum())

    def add(self, triple: Indices, test: Fields) -> None:
        self.scores += np.frombuffer(test["table"], np.int8)[
            _steps(self.sums(triple), test["low"], test["shift"])
        ]

    def keep(self, bound: int) -> None:
        passed = self.scores >= bound
        self.alive, self.scores = self.alive[passed], self.scores[passed]


def _steps(sums: NDArray[np.int16], low: int, shift: int) -> NDArray[np.int16]:
    return np.asarray(np.clip((sums - low) >> shift, 0, STEPS - 1))


def _promising_triples(objects: Floats, others: Floats) -> Indices:
    """A beam search for three entries whose sum has the largest Fisher ratio."""
    gap = objects.mean(axis=0) - others.mean(axis=0)
    centred = np.concatenate([objects - objects.mean(axis=0), others - others.mean(axis=0)])
    squares = np.einsum("ij,ij->j", centred, centred) + 1
    sets = np.argsort(-(gap**2) / squares)[:BEAM, None]
    for keep in (1, 2, 2):  # the last pass chooses the first member again
        sets = sets[:, -keep:]
        sums = centred[:, sets].sum(axis=2)
        spread = (sums**2).sum(axis=0)[:, None] + 2 * sums.T @ centred + squares
        ratios = (gap[sets].sum(axis=1)[:, None] + gap) ** 2 / spread
        sets = np.column_stack([sets, ratios.argmax(axis=1)])
    return np.unique(np.sort(sets), axis=0)


def _best_test(objects: _Class, others: _Class, sample: int, random: Generator) -> tuple[Indices, Fields]:
    weights = objects.weights(), others.weights()
    samples = [
        group.windows[random.choice(group.alive, sample, p=share)].astype(np.float32)
        for group, share in zip((objects, others), weights, strict=True)
    ]
    best: tuple[float, Indices, Fields] | None = None
    for triple in _promising_triples(*samples):
        first, last = np.quantile(np.concatenate([s[:, triple].sum(axis=1) for s in samples]), [0.01, 0.99])
        shift = max(round(np.log2(max(last - first, 1) / STEPS)), 0)
        low = round((first + last) / 2) - (STEPS // 2 << shift)
        yes, no = (
            np.bincount(_steps(group.sums(triple), low, shift), share, STEPS)
            for group, share in zip((objects, others), weights, strict=True)
        )
        loss = np.sqrt(yes * no).sum()
        if best is None or loss < best[0]:
            table = np.rint(UNIT * SHRINKAGE * 0.5 * np.log((yes + 1e-3) / (no + 1e-3))).astype(np.int8)
            best = loss, triple, {"low": low, "shift": shift, "table": table.tobytes()}
    assert best is not None
    return best[1:]


def boost(
    layout: WindowLayout,
    scenes: Iterable[Scene],
    backgrounds: Callable[[], Iterator[Background]],
    rounds: int,
    given_up: float,
    random: Generator,
    report: Callable[[str], None],
    fewest: int = 10_000,
    sample: int = SAMPLE,
) -> Fields:
    """A bundle's detector of at most `rounds` tests, which gives up that share of the objects' best windows.

    Each call of `backgrounds` starts a new, finite search for false windows, of which `fewest` are sought.
    """
    fields = layout.fields()
    objects = _Class(object_windows(Detector(section(fields)), scenes), 1)
    wanted = max(len(objects.alive), fewest)
    # Early exits are what saves time, so most of the loss is spent on the first tests.
    losses = 1 / (np.arange(rounds) + 6.0) ** 1.3
    losses *= given_up / losses.sum()
    triples: list[Indices] = []
    others, found = _Class(objects.windows[:0], -1), 0
    for loss in losses:
        if len(others.alive) <= found // 4:
            mined = false_windows(Detector(section(fields)), backgrounds(), wanted, random)
            others = _Class(np.concatenate([others.windows[others.alive], mined]), -1)
            found = len(others.alive)
            report(f"detector: {len(triples)} tests pass {len(objects.alive)} objects, {len(mined)} others")
            if found < wanted // 20:
                break
            for triple, test in zip(triples, fields["tests"], strict=True):
                others.add(triple, test)
        triple, test = _best_test(objects, others, sample, random)
        objects.add(triple, test)
        others.add(triple, test)
        bound = int(np.quantile(objects.scores, loss, method="lower"))
        objects.keep(bound)
        others.keep(bound)
        entries = np.column_stack(np.unravel_index(triple, (layout.columns, layout.rows, 8))).astype(np.uint8)
        triples.append(triple)
        fields["tests"].append(
            test | {"factors": 3, "entries": entries.tobytes(), "log_weights": bytes(2), "bound": bound}
        )
        fields["threshold"] = bound
    return fields

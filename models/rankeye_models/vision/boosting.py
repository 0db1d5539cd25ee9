"""Learning a cascade of product tests from objects and backgrounds, by real AdaBoost.

Each round adds the product of three entries that best separates the weighted windows, with half the log
ratio of the two classes in each step of its table (Schapire and Singer, 1999). Its exit bound gives up a
small share of the objects' windows. Whenever few background windows are left, the runtime finds more.
"""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from rankeye.image.pose import ONE, Pose
from rankeye.locate.cascade import STEPS
from rankeye.locate.detector import Detector, Level
from rankeye.locate.finder import ANY_SIZE
from rankeye_models.vision.arrays import (
    Bytes,
    Fields,
    Floats,
    array_of,
    pose_of,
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
FROM_A_LEVEL = 4  # false windows at most, evenly spread, so that no picture dominates

# A picture or its levels, and any object in it. Windows that frame that badly count as background.
# A level in which no window passes is taken out of its list, as more tests can only drop more.
Background = tuple[Bytes | list[Level], Floats | None]
Indices = NDArray[np.intp]


def object_windows(detector: Detector, scenes: Iterable[Scene]) -> Bytes:
    """For each scene, the entries of the window that fits its object best."""
    found = []
    reach = 1.02 * 2 ** (0.5 / len(detector.splines))  # halfway to the next level, and a little more
    for picture, pose in scenes:
        size = size_of(pose) * ONE
        levels = detector.levels(pyramid_of(picture), int(size / reach), int(size * reach))
        if levels:
            level = min(levels, key=lambda level: abs(int(level.size) - size))
            lattice, step = level.lattice, int(level.step)
            column, row = (
                round((pose[0, 2] * ONE - level.x) / step),
                round((pose[1, 2] * ONE - level.y) / step),
            )
            if 0 <= column <= lattice.columns - detector.columns and 0 <= row <= lattice.rows - detector.rows:
                found.append(array_of(detector.window(lattice, 8 * (column * lattice.rows + row))))
    return np.array(found)


def false_windows(
    detector: Detector, backgrounds: Iterator[Background], count: int, random: Generator
) -> Bytes:
    """About `count` windows that pass the tests so far, or as many as the backgrounds hold."""
    found = []
    for picture, pose in backgrounds:
        levels = picture if isinstance(picture, list) else detector.levels(pyramid_of(picture), 0, ANY_SIZE)
        truth = None if pose is None else pose_of(pose)
        for level in levels[:]:
            passed = detector.scan(level.lattice)
            if not (total := int(passed.count)):
                levels.remove(level)
                continue
            starts, taken, phase = memoryview(passed.starts), min(total, FROM_A_LEVEL), random.random()
            for k in range(taken):
                start = starts[int((k + phase) * total / taken)]
                if truth is None or _frames_badly(level.pose(start), truth):
                    found.append(bytes(memoryview(detector.window(level.lattice, start))))
        if len(found) >= count:
            break
    return np.frombuffer(b"".join(found), np.uint8).reshape(-1, detector.columns * detector.rows * 8)


def _frames_badly(window: Pose, truth: Pose) -> bool:
    """Further out than this there may be another object, which has no label."""
    size = int(truth.size())
    distance, octaves = (
        math.hypot(window.x - truth.x, window.y - truth.y) / size,
        abs(math.log2(int(window.ux) / size)),
    )
    return bool(distance < 0.6 and (distance > 0.3 or octaves > 0.75))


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

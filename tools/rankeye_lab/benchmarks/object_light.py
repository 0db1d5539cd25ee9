"""A fixed camera over busy scenes whose light changes, beside OpenCV's MOG2."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.random import Generator

from rankeye.extractor import Extractor
from rankeye_lab.benchmarks.bench import Bench
from rankeye_lab.benchmarks.datasets import Pixels
from rankeye_lab.benchmarks.object_scenes import scenes, union_share, view_of
from rankeye_lab.benchmarks.tables import Table
from rankeye_models import object_model
from rankeye_models.vision.arrays import Floats, pyramid_of
from rankeye_sensor import Box
from rankeye_tools.evaluation.trials import percent, share

WHOLE = 0.75  # the share of their union that a box must have in common with the true one
Trouble = Callable[[Pixels, Generator], Floats]


def _shadow(frame: Pixels, random: Generator) -> Floats:
    """A round patch with 30% less light, whose rim is about 40 pixels wide."""
    y, x = np.indices(frame.shape) - (random.random(2) * frame.shape)[:, None, None]
    return np.asarray(frame * (0.85 + 0.15 * np.tanh((np.hypot(x, y) - 70) / 20)))


TROUBLES: dict[str, Trouble] = {
    "None": lambda frame, random: frame * 1.0,
    "40% of the exposure": lambda frame, random: frame * 0.4,
    "140% of the exposure": lambda frame, random: frame * 1.4,
    "Light from one side, ±25%": lambda frame, random: frame * np.linspace(0.75, 1.25, frame.shape[1]),
    "A soft shadow, 30% darker": _shadow,
    "The camera shakes by a pixel": lambda frame, random: np.pad(frame, (1, 0), "edge")[:-1, :-1] * 1.0,
}


def _ours(empty: Pixels, frame: Pixels) -> Sequence[Box]:
    return [part.box for part in Extractor(object_model(empty)).locator.locate(pyramid_of(frame), 0)]


def _mog2(empty: Pixels, frame: Pixels) -> Sequence[Box]:
    from rankeye_lab.benchmarks.object_peers import Mog2

    return Mog2(empty, learning=False).boxes(frame)


def measure(bench: Bench) -> Iterator[Table]:
    empties = bench.backgrounds[3::8]
    shown = scenes([("", view_of(bench.data, number, 36)) for number in range(1, 21)], empties)
    finders = {"rankeye": _ours} | ({"MOG2": _mog2} if len(bench.chosen) > 1 else {})
    columns = [f"{name}: {what}" for what in ("one whole part", "false parts") for name in finders]
    table = Table(f"{len(empties)} busy scenes; the change", columns)
    for label, trouble in TROUBLES.items():
        random = np.random.default_rng(0)
        frames = [trouble(frame, random) for frame in [*(one.frame for one in shown), *empties]]
        noisy = [
            np.clip(frame + random.normal(0.5, 2, frame.shape), 0, 255).astype(np.uint8) for frame in frames
        ]
        found = [list(map(find, empties * 2, noisy)) for find in finders.values()]
        whole = [
            share(
                len(b) == 1 and union_share(b[0], one.box) >= WHOLE
                for b, one in zip(each, shown, strict=False)
            )
            for each in found
        ]
        table.add(label, map(percent, [*whole, *(share(map(bool, each[len(shown) :])) for each in found)]))
    yield table

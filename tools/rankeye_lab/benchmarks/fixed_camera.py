"""COIL-20 before a fixed camera: ten objects enrolled, and the other ten as strangers."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image

from rankeye import Recognizer
from rankeye.bundle import Section
from rankeye_lab.benchmarks.bench import Bench
from rankeye_lab.benchmarks.datasets import People, Pixels, load_frames
from rankeye_lab.benchmarks.systems import loaded
from rankeye_lab.benchmarks.tables import Table
from rankeye_lab.benchmarks.timing import duration, require_compiled, run_command, take_turns
from rankeye_models import Gallery, Origin, object_model
from rankeye_tools.evaluation.trials import judge, named_at, percent, rates

SPLITS = 5  # each is used both ways round
STAGE = 224  # pixels; a view fits in it at any angle and shift
BLACK = 4  # the usual level of COIL's surround

Change = Callable[[Pixels, Generator], Pixels]


def _levels(values: np.ndarray) -> Pixels:
    return np.asarray(np.clip(values + 0.5, 0, 255), np.uint8)


def staged(view: Pixels, angle: float = 0, x: int = 0, y: int = 0) -> Pixels:
    stage = Image.fromarray(np.pad(view, (STAGE - len(view)) // 2, constant_values=BLACK))
    return np.asarray(stage.rotate(angle, Image.Resampling.BILINEAR, translate=(x, y), fillcolor=BLACK))


def tossed(view: Pixels, random: Generator) -> Pixels:
    return staged(view, random.uniform(0, 360), *random.integers(-16, 17, 2).tolist())


CHANGES: dict[str, Change] = {
    "Whole frame": lambda view, random: view,
    "With noise of 2 grey levels": lambda view, random: _levels(view + random.normal(0, 2, view.shape)),
    "With 20% less light": lambda view, random: _levels(view * 0.8),
}


def load_objects(folder: Path) -> People:
    return {path.name: load_frames(path) for path in sorted(folder.iterdir())}


def recognizers(model: Section, objects: People) -> list[Recognizer]:
    learner, names = Gallery(model), list(objects)
    learnt = {name: learner.learn(((name, view) for view in views), name) for name, views in objects.items()}
    found = []
    for split in range(SPLITS):
        for half in np.random.default_rng(split).permutation(names).reshape(2, -1).tolist():
            gallery = Gallery(model)
            gallery.add_everyone({name: learnt[name] for name in half}, Origin)
            found.append(loaded(gallery.bundle()))
    return found


def rows(models: list[Recognizer], probes: People, changes: Mapping[str, Change], table: Table) -> None:
    for label, change in changes.items():
        random = np.random.default_rng(0)
        frames = [(name, change(view, random)) for name, views in probes.items() for view in views]
        each = [[judge(name, name in m.names, m.identify(frame)) for name, frame in frames] for m in models]
        trials = [trial for gallery in each for trial in gallery]
        worst = max(list(rates(gallery).values())[-1] or 0 for gallery in each)
        shares = [named_at(trials, 0.01), *list(rates(trials).values())[1:], worst]
        seconds = take_turns([models[0].identify], [frame for _, frame in frames[::5]])[0]
        table.add(label, [*map(percent, shares), duration(seconds)])


def measure(bench: Bench) -> Iterator[Table]:
    enrolment, probes = (load_objects(bench.data / "coil20" / part) for part in ("enrol", "probe"))
    columns = ["Named at 1%", "Named by default", "Wrongly named", "Strangers named"]
    columns += ["In the worst half", "A frame"]
    table = Table("COIL-20", columns)
    rows(recognizers(object_model(whole_frame=True), enrolment), probes, CHANGES, table)
    on_stage = {name: [staged(view) for view in views] for name, views in enrolment.items()}
    models = recognizers(object_model(np.full((STAGE, STAGE), BLACK, np.uint8)), on_stage)
    rows(models, probes, {"`--empty`, at any angle, shifted up to 16 px": tossed}, table)
    yield table


def training(bench: Bench) -> Iterator[Table]:
    require_compiled()
    table = Table("`train --objects` on all of `coil20/enrol`", ["CPU time", "Bundle"])
    with tempfile.TemporaryDirectory() as folder:
        path, empty = Path(folder, "coil.rkb"), Path(folder, "empty.png")
        Image.new("L", (128, 128), BLACK).save(empty)
        modes: dict[str, list[str | Path]] = {
            "`--whole-frame`": ["--whole-frame"],
            "`--whole-frame --empty`": ["--whole-frame", "--empty", empty],
            "A search, from positives only": [],
        }
        for label, options in modes.items():
            views = bench.data / "coil20" / "enrol"
            before = sum(os.times()[2:4])  # of finished commands
            run_command("train", "--objects", views, *options, "-o", path)
            seconds = sum(os.times()[2:4]) - before
            table.add(label, [duration(seconds), f"{path.stat().st_size / 1e6:.2f} MB"])
    yield table

"""The gallery protocol: enrol four people, show every probe frame, and count who is named."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product

import numpy as np

from rankeye_lab.benchmarks.bench import Bench
from rankeye_lab.benchmarks.datasets import FaceSet, People, Pixels, Shot
from rankeye_lab.benchmarks.systems import Rankeye, System
from rankeye_lab.benchmarks.tables import Table
from rankeye_models.faces import face_model
from rankeye_models.gallery.subjects import Enroller
from rankeye_tools.evaluation.trials import Answer, Trial, judge, named_at, percent, rates

SIZES = 1, 4, 12
GALLERIES = 20  # of each size


def measure(bench: Bench) -> Iterator[Table]:
    bioid = [_run(system, bench.bioid) for system in bench.systems]
    yield _table("BioID", bench.names, bioid)
    yield _table("BioID, last two galleries", bench.names, [galleries[-2:] for galleries in bioid])
    yield _table("ORL", bench.names, [_run(system, bench.orl) for system in bench.systems])

    table = Table(f"{len(bench.backgrounds)} scenes without a face", bench.names)
    models = [system.train(bench.bioid.galleries()[0]) for system in bench.systems]
    counts = [sum(len(model.identify(scene)) for scene in bench.backgrounds) for model in models]
    table.add("False detections a frame", (f"{count / len(bench.backgrounds):.3f}" for count in counts))
    yield table


def strangers(bench: Bench) -> Iterator[Table]:
    """Strangers named by default, over seeded random galleries of each size."""
    table = Table(
        "Strangers' frames named by default",
        ["BioID", "ORL"],
        "With 90% intervals, bootstrapped over people.",
    )
    for one_photo, size in product((False, True), SIZES):
        cells = [_strangers_named(faces, size, one_photo) for faces in (bench.bioid, bench.orl)]
        table.add(f"Galleries of {size}{', one photo each' if one_photo else ''}", cells)
    yield table


def _strangers_named(faces: FaceSet, size: int, one_photo: bool) -> str:
    random = np.random.default_rng(size)
    names = sorted({shot.person for shot in faces.enrolment})
    counts = {shot.person: np.zeros(2) for shot in faces.probes}  # named, and shown
    for _ in range(GALLERIES):
        gallery = faces.gallery(random.choice(names, size, replace=False).tolist())
        if one_photo:
            gallery = {name: [_usable_photo(frames, random)] for name, frames in gallery.items()}
        for trial in try_gallery(Rankeye(), gallery, [s for s in faces.probes if s.person not in gallery]):
            counts[trial.person] += trial.name is not None, 1
    people = np.array(list(counts.values()))
    named, shown = random.choice(people, (1000, len(people))).sum(axis=1).T
    low, high = np.quantile(named / np.maximum(shown, 1), [0.05, 0.95])
    return f"{people[:, 0].sum() / people[:, 1].sum():.2%} ({low:.2%} to {high:.2%})"


def _usable_photo(frames: list[Pixels], random: np.random.Generator) -> Pixels:
    """A random one of those that `train` would take."""
    enroller = Enroller(face_model())
    shuffled = (frames[index] for index in map(int, random.permutation(len(frames))))
    return next(frame for frame in shuffled if len(enroller.look("", frame).vectors) == 1)


def try_gallery(system: System, gallery: People, probes: Iterable[Shot]) -> list[Trial]:
    model = system.train(gallery)
    return [judge_shot(shot, shot.person in gallery, model.identify(shot.pixels)) for shot in probes]


def judge_shot(shot: Shot, known: bool, answers: Sequence[Answer]) -> Trial:
    """The face counts as found only if a sighting lies on the labelled one."""
    return judge(shot.person, known, answers)._replace(found=any(_lies_on(a, shot) for a in answers))


def _run(system: System, faces: FaceSet) -> list[list[Trial]]:
    return [try_gallery(system, gallery, faces.probes) for gallery in faces.galleries()]


def _table(title: str, names: list[str], results: list[list[list[Trial]]]) -> Table:
    pooled = [[trial for gallery in galleries for trial in gallery] for galleries in results]
    known = sum(trial.known for trial in pooled[0])
    table = Table(
        title, names, f"{known:,} trials of known people and {len(pooled[0]) - known:,} of strangers."
    )
    add_rates(table, pooled)
    return table


def add_rates(table: Table, columns: Sequence[Sequence[Trial]]) -> None:
    by_default = [rates(trials) for trials in columns]
    table.add("Face found", (percent(rate["found"]) for rate in by_default))
    table.add("Named at 1%", (percent(named_at(trials, 0.01)) for trials in columns))
    table.add("By default: known, rightly named", (percent(rate["named"]) for rate in by_default))
    table.add("By default: known, wrongly named", (percent(rate["wrongly named"]) for rate in by_default))
    table.add("By default: strangers named", (percent(rate["strangers named"]) for rate in by_default))


def _lies_on(answer: Answer, shot: Shot) -> bool:
    """Systems draw their boxes differently, so this asks only for the centre, and the width within twice."""
    x, y, width, height = answer.box
    left, top, face_width, face_height = shot.box
    centred = 0 <= x + width / 2 - left <= face_width and 0 <= y + height / 2 - top <= face_height
    return centred and face_width / 2 <= width <= 2 * face_width

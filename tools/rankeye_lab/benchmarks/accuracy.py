"""The gallery protocol: enrol four people, show every probe frame, and count who is named."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from typing import Any

from rankeye_lab.benchmarks.bench import Bench
from rankeye_lab.benchmarks.datasets import FaceSet, People, Pixels, Shot
from rankeye_lab.benchmarks.systems import System
from rankeye_lab.benchmarks.tables import Table
from rankeye_tools.evaluation.trials import Answer, Trial, judge, named_at, percent, rates

# The peers' slow steps, whose results do not depend on the gallery. Nothing is timed here, so each runs once.
GALLERY_FREE = "find", "embed"


def measure(bench: Bench) -> Iterator[Table]:
    for system, step in product(bench.systems, GALLERY_FREE):
        if hasattr(system, step):
            setattr(system, step, _remembered(getattr(system, step)))
    for faces in bench.face_sets():
        results = [_run(system, faces) for system in bench.systems]
        yield _table(faces.name, bench.names, results)
        if faces is bench.bioid:
            yield _table("BioID, last two galleries", bench.names, [galleries[-2:] for galleries in results])

    table = Table(f"{len(bench.backgrounds)} scenes without a face", bench.names)
    models = [system.train(bench.bioid.galleries()[0]) for system in bench.systems]
    counts = [sum(len(model.identify(scene)) for scene in bench.backgrounds) for model in models]
    table.add("False detections a frame", (f"{count / len(bench.backgrounds):.3f}" for count in counts))
    yield table


def _remembered(step: Callable[..., Any]) -> Callable[..., Any]:
    results: dict[tuple[Any, ...], Any] = {}

    def once(*arrays: Pixels) -> Any:
        if (key := tuple((array.shape, array.tobytes()) for array in arrays)) not in results:
            results[key] = step(*arrays)
        return results[key]

    return once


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

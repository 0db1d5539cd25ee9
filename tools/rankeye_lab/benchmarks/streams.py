"""Visits through `stream`, and what a frame of video costs."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from rankeye_lab.benchmarks.bench import Bench
from rankeye_lab.benchmarks.datasets import Pixels, load_frames
from rankeye_lab.benchmarks.systems import recognizer_of
from rankeye_lab.benchmarks.tables import Table
from rankeye_lab.benchmarks.timing import compared, require_compiled

VISIT = 10  # the fewest frames of one, and the number within which a known person should be named


def visits(bench: Bench) -> Iterator[Table]:
    shots = sorted(bench.bioid.probes, key=lambda shot: (shot.person, shot.sitting))
    sittings = [list(group) for _, group in groupby(shots, lambda shot: (shot.person, shot.sitting))]
    known, wrong, strangers = [], [], []
    for gallery in bench.bioid.galleries():
        model = recognizer_of(gallery)
        for visit in (visit for visit in sittings if len(visit) >= VISIT):
            stream, person = model.stream(), visit[0].person
            names = [{sighting.name for sighting in stream.push(shot.pixels)} for shot in visit]
            misnamed = bool(set().union(*names) - {None, person})
            if person in gallery:
                known.append(any(person in found for found in names[:VISIT]))
                wrong.append(misnamed)
            else:
                strangers.append(misnamed)
    table = Table("BioID visits", ["rankeye"])
    for label, outcomes in (
        (f"Known, named within {VISIT} frames", known),
        ("Known, ever wrongly named", wrong),
        ("Strangers, ever named", strangers),
    ):
        table.add(label, [f"{statistics.mean(outcomes):.1%} ({sum(outcomes)} of {len(outcomes)})"])
    yield table


def video(bench: Bench) -> Iterator[Table]:
    frames, gallery = load_frames(bench.data / "video" / "david"), bench.bioid.galleries()[0]
    jobs = [
        recognizer_of(gallery).stream().push,
        *(system.train(gallery).identify for system in bench.systems),
    ]
    table = Table("Video", ["rankeye `stream.push`", *bench.names], "Means, not medians.")
    seconds, found = _play(jobs, frames)
    table.add("A frame of `david`", compared(seconds))
    table.add(f"Its frames with a sighting, of {len(frames)}", map(str, found))
    table.add("A still, empty scene", compared(_play(jobs, [bench.backgrounds[0]] * 300)[0]))
    yield table


def _play(
    jobs: Sequence[Callable[[Pixels], Sequence[object]]], frames: list[Pixels]
) -> tuple[list[float], list[int]]:
    require_compiled()
    seconds, found = [0.0] * len(jobs), [0] * len(jobs)
    for frame in frames:
        for index, job in enumerate(jobs):
            start = time.process_time()
            found[index] += bool(job(frame))
            seconds[index] += (time.process_time() - start) / len(frames)
    return seconds, found

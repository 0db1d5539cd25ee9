"""Visits through `stream`, and what a frame of video costs."""

import resource
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from rankeye import Recognizer
from rankeye_lab.benchmarks.bench import Bench
from rankeye_lab.benchmarks.datasets import Pixels, load_frames, signers
from rankeye_lab.benchmarks.systems import Model, recognizer_of
from rankeye_lab.benchmarks.tables import Table
from rankeye_lab.benchmarks.timing import compared, require_compiled, run_command
from rankeye_models import enrol
from rankeye_tools.media import open_source

VISIT = 10  # the fewest frames of one, and the number within which a known person should be named
REPEATS = 5  # of a whole command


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
    gallery = bench.bioid.galleries()[0]
    model, others = recognizer_of(gallery), [system.train(gallery) for system in bench.systems]
    table = Table("Video", ["rankeye `stream.push`", *bench.names], "Means, not medians.")
    frames = load_frames(bench.data / "video" / "david")
    seconds, found = _play(model, others, [[(frame, None) for frame in frames]])
    table.add("A frame of `david`", compared(seconds))
    table.add(f"Its frames with a sighting, of {len(frames)}", map(str, found))
    clips = [
        [(np.asarray(f.pixels), f.time) for f in open_source(own[0])] for own in signers(bench.data).values()
    ]
    table.add("A frame of `signers`, 640x480", compared(_play(model, others, clips)[0]))
    table.add(
        "A still, empty scene", compared(_play(model, others, [[(bench.backgrounds[0], None)] * 300])[0])
    )
    yield table


def _play(
    model: Recognizer, others: Sequence[Model], clips: Sequence[Sequence[tuple[Pixels, float | None]]]
) -> tuple[list[float], list[int]]:
    """Mean seconds a frame, and frames with an answer: of a new stream for each clip, then the others."""
    require_compiled()
    seconds, found = [0.0] * (1 + len(others)), [0] * (1 + len(others))
    for clip in clips:
        stream = model.stream()
        for frame, when in clip:
            jobs: list[Callable[[Pixels], Sequence[object]]] = [partial(stream.push, time=when)]
            for index, job in enumerate(jobs + [other.identify for other in others]):
                start = time.process_time()
                found[index] += bool(job(frame))
                seconds[index] += time.process_time() - start
    return [total / sum(map(len, clips)) for total in seconds], found


def events(bench: Bench) -> Iterator[Table]:
    """A whole `run --events` on an H.264 clip, beside a loop over OpenCV's decoder and the neural pair."""
    from rankeye_lab.benchmarks.peers import NeuralPair, decoded

    require_compiled()
    clip, gallery = bench.data / "video" / "signing.mkv", bench.bioid.galleries()[0]
    peer, ours, theirs = NeuralPair(bench.data / "peers").train(gallery), [], []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "office.rkb").write_bytes(enrol(gallery))
        for _ in range(REPEATS):
            start = _children_seconds()
            run_command("run", Path(folder, "office.rkb"), clip, "--events")
            ours.append(_children_seconds() - start)
            start = time.process_time()
            count = len([peer.identify(frame) for frame in decoded(clip)])
            theirs.append(time.process_time() - start)
    note = "rankeye's time includes starting Python and loading the bundle. The peer's does not."
    table = Table("H.264, with decoding", ["`rankeye run --events`", f"OpenCV, {NeuralPair.name}"], note)
    table.add(f"{count} frames of 640x480", compared([statistics.median(ours), statistics.median(theirs)]))
    yield table


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime

"""What a frame costs, and what it costs to get a model. Both use BioID's first gallery."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from rankeye_lab.benchmarks.bench import Bench
from rankeye_lab.benchmarks.datasets import People
from rankeye_lab.benchmarks.tables import Table
from rankeye_lab.benchmarks.timing import command_seconds, compared, duration, take_turns
from rankeye_models import enrol


def frames(bench: Bench) -> Iterator[Table]:
    gallery = bench.bioid.galleries()[0]
    jobs = [system.train(gallery).identify for system in bench.systems]
    table = Table("Time to identify", bench.names)
    table.add("A BioID frame", compared(take_turns(jobs, [shot.pixels for shot in bench.bioid.probes])))
    table.add("A scene without a face", compared(take_turns(jobs, bench.backgrounds)))
    yield table


def training(bench: Bench) -> Iterator[Table]:
    gallery = bench.bioid.galleries()[0]
    shots = [shot for shot in bench.bioid.enrolment if shot.person in gallery]
    table = Table(f"{len(gallery)} people, {len(shots)} frames", bench.names)
    table.add("Training", compared(take_turns([system.train for system in bench.systems], [gallery] * 3)))
    table.add("Model files", (f"{system.train(gallery).size() / 1e6:.2f} MB" for system in bench.systems))
    yield table

    table = Table("Whole command, on the clock", ["rankeye"])
    with tempfile.TemporaryDirectory() as folder:
        photos, bundle = Path(folder, "photos"), Path(folder, "office.rkb")
        for shot in shots:
            (photos / shot.person).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(shot.path, photos / shot.person / shot.path.name)
        probe = bench.bioid.probes[0].path
        table.add(
            "`train` on those frames", [duration(command_seconds("train", photos, "-o", bundle, repeats=3))]
        )
        person = bench.bioid.enrolment[0].person
        newcomer = [shot.path for shot in bench.bioid.enrolment if shot.person == person][:30]
        others = {name: frames for name, frames in _twenty(bench).items() if name != person}
        Path(folder, "others.rkb").write_bytes(enrol(others))
        seconds = command_seconds("add", Path(folder, "others.rkb"), "new", *newcomer, repeats=3)
        table.add(f"`add` {len(newcomer)} frames to a gallery of {len(others)}", [duration(seconds)])
        table.add("`run` on one JPEG", [duration(command_seconds("run", bundle, probe, repeats=9))])
    yield table


def _twenty(bench: Bench) -> People:
    """BioID's sixteen enrolled people, and four of ORL's."""
    return {
        name: frames
        for people in [*bench.bioid.galleries(), bench.orl.galleries()[0]]
        for name, frames in people.items()
    }

"""Finding faces as a door camera sees them (turned, dim, rolled or small), and announcing no phantom."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PIL import Image

from rankeye import Recognizer
from rankeye_lab.benchmarks.accuracy import judge_shot
from rankeye_lab.benchmarks.bench import Bench
from rankeye_lab.benchmarks.datasets import (
    HELD_OUT,
    FaceSet,
    People,
    Pixels,
    Shot,
    labelled_files,
    load_frames,
)
from rankeye_lab.benchmarks.systems import recognizer_of
from rankeye_lab.benchmarks.tables import Table
from rankeye_tools.evaluation.trials import Answer, percent, rates, share
from rankeye_tools.media import open_source
from rankeye_tools.service.visits import Visits

if TYPE_CHECKING:
    from rankeye_lab.benchmarks.peers import NeuralPair

COLUMNS = ["rankeye", "YuNet + MobileFaceNet"]
MARGIN = 40  # pixels around each of their crops
EVERY = 5  # of a clip's frames, one in so many is judged as a still picture
RATE = 30  # frames a second, of `signers`
SMALL = 32  # pixels

Job = Callable[[Pixels], Sequence[Answer]]


class Clip(NamedTuple):
    person: str
    path: Path

    def shots(self, labeller: "NeuralPair", every: int = 1) -> list[Shot]:
        """Its frames in which YuNet sees a face. The face is the highest that it sees."""
        boxes = [
            (frame, [face.box for face in labeller.detect(frame)])
            for frame in load_frames(self.path)[::every]
        ]
        return [
            Shot(self.path, frame, self.person, min(found, key=lambda box: box[1]), "")
            for frame, found in boxes
            if found
        ]


def signers(data: Path) -> list[Clip]:
    return [Clip(path.parent.name, path) for path in sorted((data / "signers").glob("*/*.mkv"))]


def finding(bench: Bench) -> Iterator[Table]:
    from rankeye_lab.benchmarks.peers import NeuralPair

    peer, clips, random = NeuralPair(bench.data / "peers"), signers(bench.data), np.random.default_rng(0)
    first = {clip.person: clip for clip in reversed(clips)}
    people: People = {name: load_frames(clip.path)[::EVERY] for name, clip in first.items()}
    model = recognizer_of(people)
    jobs: list[Job] = [model.identify, peer.train(people).identify]

    table = Table("Found", COLUMNS)
    table.add("`pointing`", _found(jobs, FaceSet.load("", bench.data / "pointing").probes))
    faces = _fairface(bench.data).values()
    groups = [[_share_found(job, shots) for shots in faces] for job in (model.identify, peer.detect)]
    table.add("`fairface`, the worst group", (percent(min(shares)) for shares in groups))
    table.add("`fairface`, the best group", (percent(max(shares)) for shares in groups))
    table.add(f"`signers`, {SMALL} pixels wide, in a stream", _small(model, peer, clips))
    yield table

    shots = [shot for clip in clips if clip != first[clip.person] for shot in clip.shots(peer, EVERY)]
    table = Table("`signers`: found; named; misnamed", COLUMNS, f"{len(shots)} frames in each row.")
    changes: dict[str, Callable[[Shot], Shot]] = {
        "As recorded": lambda shot: shot,
        "A quarter of the light, noise of 3": lambda shot: _dimmed(shot, 3, random),
        "A quarter of the light, noise of 6": lambda shot: _dimmed(shot, 6, random),
        "Rolled by 30°": lambda shot: _rolled(shot, random.choice([-30, 30])),
    }
    for label, change in changes.items():
        changed = [change(shot) for shot in shots]
        outcomes = [rates([judge_shot(shot, True, job(shot.pixels)) for shot in changed]) for job in jobs]
        keys = "found", "named", "wrongly named"
        table.add(label, ("; ".join(percent(outcome[key]) for key in keys) for outcome in outcomes))
    yield table

    empty = load_frames(bench.data / "video" / "no-face.mp4")
    skulls = [clip for clip in clips if clip.person == "p2"]
    table = Table("Phantoms", COLUMNS, "The peer has no visits, so it is given by its frames.")
    arrived = _arrivals(model, bench.data / "video" / "no-face.mp4")
    table.add("`no-face.mp4`", [f"{arrived} arrivals", _frames_with(1, peer.detect, empty)])
    arrived = sum(_arrivals(model, clip.path) - 1 for clip in skulls)
    frames = [frame for clip in skulls for frame in load_frames(clip.path)]
    table.add(
        f"The skull on a shirt, in {len(skulls)} clips",
        [f"{arrived} arrivals", _frames_with(2, peer.detect, frames)],
    )
    yield table


def _share_found(job: Job, shots: Iterable[Shot]) -> float:
    return share(judge_shot(shot, True, job(shot.pixels)).found for shot in shots) or 0


def _found(jobs: Iterable[Job], shots: Sequence[Shot]) -> list[str]:
    return [percent(_share_found(job, shots)) for job in jobs]


def _fairface(data: Path) -> dict[tuple[str, str], list[Shot]]:
    """The held-out tenth by gender and race. Each crop's edge is repeated outwards."""
    groups = defaultdict(list)
    for row, path in labelled_files(data / "fairface"):
        if row["person"].endswith(HELD_OUT):
            box = float(row["x"]) + MARGIN, float(row["y"]) + MARGIN, float(row["w"]), float(row["h"])
            pixels = np.pad(load_frames(path)[0], MARGIN, "edge")
            groups[row["gender"], row["race"]].append(Shot(path, pixels, row["person"], box, ""))
    return groups


def _small(model: Recognizer, peer: "NeuralPair", clips: Iterable[Clip]) -> list[str]:
    """Each clip is reduced until its face is SMALL, and set in a frame of the size that it had."""
    found: list[list[bool]] = [[], []]
    for clip in clips:
        shots, stream = clip.shots(peer), model.stream()
        scale = SMALL / float(np.median([shot.box[2] for shot in shots]))
        for number, shot in enumerate(_reduced(shot, scale) for shot in shots):
            answers: list[Sequence[Answer]] = [
                stream.push(shot.pixels, number / RATE),
                peer.detect(shot.pixels),
            ]
            for record, given in zip(found, answers, strict=True):
                record.append(judge_shot(shot, True, given).found)
    return [percent(share(record)) for record in found]


def _reduced(shot: Shot, scale: float) -> Shot:
    rows, columns = shot.pixels.shape
    small = Image.fromarray(shot.pixels).resize(
        (round(columns * scale), round(rows * scale)), Image.Resampling.BOX
    )
    pixels = np.pad(np.asarray(small), ((0, rows - small.height), (0, columns - small.width)), "edge")
    return shot._replace(pixels=pixels, box=tuple(side * scale for side in shot.box))


def _dimmed(shot: Shot, noise: float, random: np.random.Generator) -> Shot:
    dim = shot.pixels / 4 + random.normal(0, noise, shot.pixels.shape)
    return shot._replace(pixels=np.clip(dim.round(), 0, 255).astype(np.uint8))


def _rolled(shot: Shot, degrees: float) -> Shot:
    x, y, width, height = shot.box
    centre = x + width / 2, y + height / 2
    turned = Image.fromarray(shot.pixels).rotate(degrees, Image.Resampling.BILINEAR, center=centre)
    return shot._replace(pixels=np.asarray(turned))


def _arrivals(model: Recognizer, path: Path) -> int:
    stream, visits = model.stream(), Visits()
    return sum(
        event.kind == "arrived"
        for frame in open_source(path)
        for event in visits.see(frame, stream.push(frame.pixels, frame.time), frame.time or 0)
    )


def _frames_with(faces: int, job: Job, frames: Sequence[Pixels]) -> str:
    return f"{sum(len(job(frame)) >= faces for frame in frames)} of {len(frames)} frames"

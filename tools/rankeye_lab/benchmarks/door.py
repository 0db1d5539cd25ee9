"""Finding faces as a door camera sees them (turned, dim, rolled or small), and announcing no phantom."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from rankeye import Recognizer
from rankeye_lab.benchmarks.accuracy import judge_shot
from rankeye_lab.benchmarks.bench import Bench
from rankeye_lab.benchmarks.datasets import (
    HELD_OUT,
    FaceSet,
    Pixels,
    Shot,
    labelled_files,
    load_frames,
    signers,
)
from rankeye_lab.benchmarks.systems import recognizer_of
from rankeye_lab.benchmarks.tables import Table
from rankeye_sensor import Frame
from rankeye_tools.evaluation.trials import Answer, percent, rates, share
from rankeye_tools.media import open_source
from rankeye_tools.service.visits import Event, Visits

COLUMNS = ["rankeye", "YuNet + MobileFaceNet"]
MARGIN = 40  # pixels around each of their crops
EVERY = 5  # of a clip's frames, one in so many is judged as a still picture
RATE = 30  # frames a second, of `signers`
SMALL = 32  # pixels
SKULL = "p2"  # who wears a print of one

Job = Callable[[Pixels], Sequence[Answer]]


def finding(bench: Bench) -> Iterator[Table]:
    from rankeye_lab.benchmarks.peers import NeuralPair

    # Time does not count here, so YuNet gets the whole frame, in which it finds far more of these faces.
    peer, clips = NeuralPair(bench.data / "peers", reduction=1), signers(bench.data)
    people = {name: load_frames(own[0])[::EVERY] for name, own in clips.items()}
    model, detect = recognizer_of(people), peer.detect
    jobs: list[Job] = [model.identify, detect]

    table = Table("Found", COLUMNS)
    probes = FaceSet.load("Pointing", bench.data / "pointing").probes
    table.add("`pointing`", (percent(_share_found(job, probes)) for job in jobs))
    faces = _fairface(bench.data).values()
    groups = [[_share_found(job, shots) for shots in faces] for job in jobs]
    table.add("`fairface`, the worst group", (percent(min(shares)) for shares in groups))
    table.add("`fairface`, the best group", (percent(max(shares)) for shares in groups))
    labelled = [_labelled(name, clip, detect) for name, own in clips.items() for clip in own]
    table.add(f"`signers`, {SMALL} pixels wide, in a stream", _small(model, detect, labelled))
    yield table

    shots = [
        s for name, own in clips.items() for clip in own[1:] for s in _labelled(name, clip, detect, EVERY)
    ]
    yield _changed(shots, [model.identify, peer.train(people).identify])
    yield _strangers({name: recognizer_of({name: frames}) for name, frames in people.items()}, labelled)

    table = Table("Phantoms", COLUMNS, "The peer makes no visits, so its frames with a phantom are counted.")
    for label, paths, real in (
        ("`no-face.mp4`", [bench.data / "video" / "no-face.mp4"], 0),
        (f"The skull printed on `{SKULL}`, in {len(clips[SKULL])} clips", clips[SKULL], 1),
    ):
        arrived = sum(max(arrivals(model, path) - real, 0) for path in paths)
        haunted = [len(detect(frame)) > real for path in paths for frame in load_frames(path)]
        table.add(label, [f"{arrived} arrivals", f"{sum(haunted)} of {len(haunted)} frames"])
    yield table


def _labelled(person: str, clip: Path, detect: Job, every: int = 1) -> list[Shot]:
    """The clip's frames in which YuNet sees a face. Of several, the person's is the highest."""
    found = [(frame, [face.box for face in detect(frame)]) for frame in load_frames(clip)[::every]]
    return [
        Shot(clip, frame, person, min(boxes, key=lambda box: box[1]), "") for frame, boxes in found if boxes
    ]


def _changed(shots: Sequence[Shot], jobs: Sequence[Job]) -> Table:
    random = np.random.default_rng(0)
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
    return table


def _strangers(galleries: dict[str, Recognizer], clips: Sequence[list[Shot]]) -> Table:
    random = np.random.default_rng(0)
    table = Table("`signers` as strangers, to rankeye", ["Frames named", "Clips in which a visit is named"])
    changes: dict[str, Callable[[list[Shot]], list[Shot]]] = {
        "As recorded": lambda shots: shots,
        "A quarter of the light, noise of 3": lambda shots: [_dimmed(shot, 3, random) for shot in shots],
        "A quarter of the light, noise of 6": lambda shots: [_dimmed(shot, 6, random) for shot in shots],
        f"{SMALL} pixels wide": _shrunk,
    }
    for label, change in changes.items():
        frames, visits = [], []
        for shots in map(change, clips):
            for model in (model for name, model in galleries.items() if name != shots[0].person):
                stills = (model.identify(shot.pixels, model.finest) for shot in shots[::EVERY])
                frames += [any(sighting.name for sighting in sightings) for sightings in stills]
                visits.append(any(event.visit.name for event in _events(model, _filmed(shots))))
        table.add(label, (f"{sum(named)} of {len(named):,}" for named in (frames, visits)))
    return table


def _filmed(shots: Sequence[Shot]) -> Iterator[Frame]:
    for number, shot in enumerate(shots):
        yield Frame(shot.pixels.data, str(shot.path), shot.pixels.shape[::-1], time=number / RATE)


def _share_found(job: Job, shots: Iterable[Shot]) -> float:
    return share(judge_shot(shot, True, job(shot.pixels)).found for shot in shots) or 0


def _fairface(data: Path) -> dict[tuple[str, str], list[Shot]]:
    """The held-out tenth by gender and race. Each crop gets a grey margin."""
    groups = defaultdict(list)
    for row, path in labelled_files(data / "fairface"):
        if row["person"].endswith(HELD_OUT):
            box = float(row["x"]) + MARGIN, float(row["y"]) + MARGIN, float(row["w"]), float(row["h"])
            pixels = np.pad(load_frames(path)[0], MARGIN, constant_values=128)
            groups[row["gender"], row["race"]].append(Shot(path, pixels, row["person"], box, ""))
    return groups


def _small(model: Recognizer, detect: Job, clips: Iterable[list[Shot]]) -> list[str]:
    """A stream searches all of its first frame, so the face comes only after a second without one."""
    found: list[list[bool]] = [[], []]
    for shots in map(_shrunk, clips):
        stream, empty = model.stream(), _emptied(shots[0])
        for number in range(RATE):
            stream.push(empty, number / RATE)
        for number, shot in enumerate(shots, RATE):
            answers: list[Sequence[Answer]] = [
                stream.push(shot.pixels, number / RATE),
                detect(shot.pixels),
            ]
            for record, given in zip(found, answers, strict=True):
                record.append(judge_shot(shot, True, given).found)
    return [percent(share(record)) for record in found]


def _shrunk(shots: list[Shot]) -> list[Shot]:
    """The clip reduced until its face is SMALL, and set in a frame of the size that it had."""
    scale = SMALL / float(np.median([shot.box[2] for shot in shots]))
    return [_reduced(shot, scale) for shot in shots]


def _emptied(shot: Shot) -> Pixels:
    """The frame with the head painted over in its median grey."""
    x, y, width, height = map(round, shot.box)
    empty = shot.pixels.copy()
    empty[max(y - height, 0) : y + 2 * height, max(x - width, 0) : x + 2 * width] = np.median(empty)
    return empty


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


def arrivals(model: Recognizer, path: Path) -> int:
    return sum(event.kind == "arrived" for event in _events(model, open_source(path)))


def _events(model: Recognizer, frames: Iterable[Frame]) -> Iterator[Event]:
    stream, visits = model.stream(), Visits().suit(model)
    for frame in frames:
        yield from visits.see(frame, stream.push(frame.pixels, frame.time), frame.time or 0)

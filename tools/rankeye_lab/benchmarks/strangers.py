"""The promise about strangers, tried on every set with galleries of many sizes and few or many photos.

That is thousands of galleries, so each frame is described once. Its vector then goes through each gallery's
integer machine, as it would in `identify`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, uniform_filter1d

from rankeye.classifier import Classifier
from rankeye.image.plane import plane_of
from rankeye.image.pyramid import Pyramid
from rankeye_lab.benchmarks import sensors
from rankeye_lab.benchmarks.bench import Bench
from rankeye_lab.benchmarks.datasets import FaceSet, Pixels, Shot, load_frames, signers
from rankeye_lab.benchmarks.systems import MIN_SIZE
from rankeye_lab.benchmarks.tables import Table
from rankeye_lab.face_model.photos import MEASURING, by_group, photos
from rankeye_models.faces import face_model
from rankeye_models.gallery.bundling import machine_fields
from rankeye_models.gallery.faces import FacePolicy
from rankeye_models.gallery.fitting import MachineSettings, Views
from rankeye_models.gallery.policy import unheard
from rankeye_models.gallery.subjects import Sample
from rankeye_models.vision.arrays import section

SIZES = 1, 2, 4, 12
PHOTOS = 1, 3, 8, 16
RATES = 0.01, 0.001
GALLERIES = 20  # of each size and number of photos
CLIP_STEP = 4  # frames; those between are nearly the same
BLURS: dict[str, Callable[[Shot], Pixels]] = {
    "out of focus": lambda shot: gaussian_filter(shot.pixels, shot.box[2] / 20),
    "smeared": lambda shot: uniform_filter1d(shot.pixels, round(shot.box[2] / 6)),
}

Counts = NDArray[np.int64]  # (gallery, rate, person, 2): that stranger's frames that were named, and shown


class Person(NamedTuple):
    photos: list[Sample]  # to enrol from
    spare: list[Sample]  # their probes, enrolled only when the photos are too few
    frames: list[list[Any]]  # for each probe, the vector of each face in it


class Trials:
    """Random galleries of one population, whose other people are the strangers."""

    def __init__(self) -> None:
        self.policy = FacePolicy(face_model())

    def person(self, enrolment: Iterable[Pixels], probes: Sequence[Pixels], min_size: int) -> Person:
        extractor = self.policy.extractor
        faces = [extractor.locator.locate(Pyramid(plane_of(frame)), min_size) for frame in probes]
        frames = [[extractor.vector(face, face.pose) for face in found] for found in faces]
        return Person(self.usable(enrolment, "photo"), self.usable(probes[: max(PHOTOS)], "probe"), frames)

    def usable(self, pictures: Iterable[Pixels], kind: str) -> list[Sample]:
        samples = (self.policy.enroller.look(f"{kind} {n}", each) for n, each in enumerate(pictures))
        return [sample for sample in samples if len(sample.vectors) == 1]

    def counts(self, people: Sequence[Person], size: int, count: int) -> Counts | None:
        """None if too few people have so many photos."""
        random = np.random.default_rng([size, count])
        able = [n for n, one in enumerate(people) if one.photos and len(one.photos + one.spare) >= count]
        if len(able) < size or len(people) == size:
            return None
        counts = np.zeros((GALLERIES, len(RATES), len(people), 2), np.int64)
        for gallery in counts:
            chosen = random.choice(able, size, replace=False)
            classes = self._enrolled([people[n] for n in chosen], count, random)
            for rate, each in zip(RATES, gallery, strict=True):
                fields = machine_fields(self.policy.fit(classes, rate, MachineSettings()))
                names = list(map(str, chosen))
                scores = Classifier(section(fields | {"names": names}), self.policy.extractor).scores
                for n in np.setdiff1d(range(len(people)), chosen):
                    named = [any(max(scores(face)) >= 0 for face in frame) for frame in people[n].frames]
                    each[n] = sum(named), len(named)
        return counts

    def _enrolled(self, people: Sequence[Person], count: int, random: np.random.Generator) -> list[Views]:
        found = {}
        for name, (own, spare, _) in enumerate(people):
            samples = [*(own[n] for n in map(int, random.permutation(len(own)))), *spare][:count]
            found[str(name)] = self.policy.enroller.choose(samples, unheard)
        return [one.views for one in self.policy.review(found, {}, unheard).values()]


def measure(bench: Bench) -> Iterator[Table]:
    trials = Trials()
    by_photos = ["With 1 photo", *map(str, PHOTOS[1:])]
    table = Table("Strangers' frames named", ["Worst", *by_photos, "Galleries under 2%", "Worst at 0.1%"])
    for name, people in _populations(bench, trials):
        cells = {(size, count): trials.counts(people, size, count) for size, count in product(SIZES, PHOTOS)}
        tried = {key: counts for key, counts in cells.items() if counts is not None}
        pooled = [[counts for key, counts in tried.items() if key[1] == count] for count in PHOTOS]
        shares = [f"{_share(np.concatenate(each)[:, 0]):.2%}" if each else "-" for each in pooled]
        worst, *rest = _summary(list(tried.values()))
        table.add(name, [worst, *shares, *rest])
    yield table


def groups(bench: Bench) -> Iterator[Table]:
    trials = Trials()
    table = Table("Strangers named within a group", ["Faces", "Worst", "Galleries under 2%", "Worst at 0.1%"])
    for name, group in by_group(photos(bench.data / "fairface", MEASURING)).items():
        # These crops are too tight for `identify`, so strangers too are found as enrolment finds them.
        samples = trials.usable((photo.picture for photo in group), "photo")
        people = [Person([one], [], [list(one.vectors.astype(np.int16))]) for one in samples]
        tried = [counts for size in SIZES if (counts := trials.counts(people, size, 1)) is not None]
        table.add(name, [str(len(people)), *_summary(tried)])
    yield table


def _populations(bench: Bench, trials: Trials) -> Iterator[tuple[str, list[Person]]]:
    def people(faces: FaceSet, min_size: int = MIN_SIZE) -> list[Person]:
        return [
            trials.person(
                [shot.pixels for shot in faces.enrolment if shot.person == name],
                [shot.pixels for shot in faces.probes if shot.person == name],
                min_size,
            )
            for name in sorted({shot.person for shot in faces.enrolment + faces.probes})
        ]

    for faces in bench.face_sets():
        yield faces.name, people(faces)
    fei = FaceSet.load("`fei`", bench.data / "fei")
    for name, change in BLURS.items():
        enrolment, probes = ([one._replace(pixels=change(one)) for one in shots] for shots in fei[1:])
        yield f"{fei.name}, {name}", people(FaceSet(name, enrolment, probes))
    yield "`signers`", [_signer(paths, trials) for paths in signers(bench.data).values()]
    for name, most in ("BioID as contrast events", None), ("The strongest 8,000", 8000):
        yield name, people(sensors.sensed(bench.bioid, False, most), sensors.SMALLEST_FACE)


def _signer(paths: list[Path], trials: Trials) -> Person:
    """They enrol from their first clip, and all of their clips are probes."""
    clips = [load_frames(path)[::CLIP_STEP] for path in paths]
    return trials.person(clips[0], [frame for clip in reversed(clips) for frame in clip], MIN_SIZE)


def _share(counts: Counts) -> float:
    return float(counts[..., 0].sum() / max(counts[..., 1].sum(), 1))


def _summary(cells: Sequence[Counts]) -> list[str]:
    """The worst cell by default with its interval, the share of galleries under 2%, and the worst at 0.1%."""
    people = max((counts[:, 0] for counts in cells), key=_share).sum(axis=0)
    resampled = np.random.default_rng(0).choice(people, (1000, len(people)))
    low, high = np.quantile([_share(each) for each in resampled], [0.05, 0.95])
    under = np.mean([_share(gallery[0]) < 0.02 for counts in cells for gallery in counts])
    strictest = max(_share(counts[:, 1]) for counts in cells)
    return [f"{_share(people):.2%} ({low:.1%} to {high:.1%})", f"{under:.0%}", f"{strictest:.2%}"]

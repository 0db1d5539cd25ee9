"""Rebuild the face model's finder from the training sets, with a fixed seed (`make face-finder`).

Its parts are learnt in the order in which they run: the cascade, the screen, and the aligner's stages. Each
learns from new scenes as the earlier parts, run in integers, leave them.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from librt.vecs import vec
from mypy_extensions import u8
from numpy.random import Generator

from rankeye import bundle
from rankeye.describe.patch import Patch
from rankeye.files import write_atomically
from rankeye.image.noise import denoised
from rankeye.image.pose import ONE, Pose
from rankeye.image.pyramid import Pyramid
from rankeye.locate.aligner import Aligner
from rankeye.locate.detector import Detector, Level
from rankeye.locate.finder import ANY_SIZE, Finder
from rankeye_lab.face_model import doorway
from rankeye_lab.face_model.command import Report, begin
from rankeye_lab.face_model.doorway import Doorway
from rankeye_lab.face_model.perceptrons import Examples, fit_perceptron, stricter
from rankeye_lab.face_model.portraits import ASPECT
from rankeye_models.faces import FINDER_PATH
from rankeye_models.vision.alignment import corrections
from rankeye_models.vision.arrays import (
    Bytes,
    Fields,
    Floats,
    array_of,
    matrix_of,
    pose_of,
    pyramid_of,
    section,
)
from rankeye_models.vision.boosting import Background, boost
from rankeye_models.vision.scenes import misplaced
from rankeye_models.vision.settings import Histograms, PatchLayout, WindowLayout

SEED = 0

# The first level finds faces 28 pixels wide, or 56 in the halved frame, where a default search begins.
# Two levels an octave are enough, since the aligner makes up the difference.
# Every second row of events, in cells a step wide, finds as many faces as all rows in small cells.
SCENE = Histograms(floor=1, cell_shift=2, row_gap=2, coarse=True, saturation=0.6, degree=2, reach=0)
WINDOW = WindowLayout(SCENE, (8, 11), columns=8, rows=9, span=7, margin=1, denoise=True)
TESTS = 256
CASCADE_FACES, CASCADE_ROOMS = 50_000, 6000
GIVEN_UP = 0.13  # of the faces' best windows; the neighbouring windows save most of those faces
SHAPE = Histograms(floor=1, cell_shift=2, coarse=True, saturation=0.6, degree=2, reach=1)


class Plan(NamedTuple):
    """How one perceptron is learnt."""

    hidden: tuple[int, ...]
    faces: int  # scenes with a face
    empty: int  # scenes without
    steps: int
    care: float  # the weight of the pose against the verdict
    least: float  # the log odds, in nats, below which it drops a candidate


SCREEN = Plan((32, 32), 60_000, 15_000, 8_000, 0.3, 0.0)
STAGES = [
    (
        PatchLayout(SHAPE, scale=26, width=32, height=36, step=4),
        Plan((96, 48), 60_000, 30_000, 12_000, 0.5, -2.0),
    ),
    (
        PatchLayout(SHAPE, scale=44, width=48, height=56, step=4),
        Plan((96, 48), 70_000, 50_000, 14_000, 0.7, -1.0),
    ),
]
SLIPS = (0.08, 0.035)  # for each stage, the deviation of the random moves from which it learns to recover
# The nats by which the screen and the earlier stages are relaxed, to leave false candidates to learn from.
LENIENCE = 3.0, 8.0
# The mean verdict that a new face needs, in nats. On the backgrounds that are kept to check on, about one
# scene in a thousand then has a false face.
SURE = 4.5
FINEST = 28  # pixels


def train_cascade(scenes: Doorway, random: Generator, report: Report) -> Fields:
    rooms = [scenes.room(random) for _ in range(CASCADE_ROOMS)]

    def search() -> Iterator[Background]:
        return ((rooms[index], None) for index in random.permutation(len(rooms)))

    return boost(WINDOW, scenes.faces(CASCADE_FACES, random), search, TESTS, GIVEN_UP, random, report)


def _placing(pose: Pose, truth: Floats) -> int:
    """1 if the pose is near enough to be put right, -1 if it frames the face badly, and 0 between.

    It is also 0 further out, where there may be another face, which has no label.
    """
    distance, octaves = misplaced(matrix_of(pose), truth)
    if distance < 0.22 and octaves < 0.5:
        return 1
    return -1 if distance < 0.9 and (distance > 0.4 or octaves > 0.9) else 0


class Collected:
    """Examples for one perceptron, as they are gathered."""

    def __init__(self) -> None:
        self.faces, self.others = bytearray(), bytearray()
        self.poses: list[Floats] = []
        self.truths: list[Floats] = []

    def add(self, features: vec[u8], pose: Pose, truth: Floats | None) -> None:
        (self.others if truth is None else self.faces).extend(memoryview(features))
        if truth is not None:
            self.poses.append(matrix_of(pose))
            self.truths.append(truth)

    def examples(self, columns: int) -> Examples:
        faces = np.frombuffer(self.faces, np.uint8).reshape(len(self.poses), -1)
        others = np.frombuffer(self.others, np.uint8).reshape(-1, faces.shape[1])
        return Examples(faces, corrections(np.array(self.poses), np.array(self.truths)), others, columns)


def screen_examples(cascade: Fields, plan: Plan, scenes: Doorway, random: Generator) -> Examples:
    detector, collected = Detector(section(cascade)), Collected()

    def windows(picture: Bytes, most: int) -> list[tuple[Level, int]]:
        passed = []
        for level in detector.levels(pyramid_of(picture), 0, ANY_SIZE):
            found = detector.scan(level.lattice)
            passed += [(level, start) for start in array_of(found.starts)[: found.count].tolist()]
        return [passed[index] for index in random.permutation(len(passed))[:most]]

    for picture, truth in scenes.faces(plan.faces, random):
        for level, start in windows(picture, 20):
            if placing := _placing(level.pose(start), truth):
                collected.add(
                    detector.window(level.lattice, start), level.pose(start), truth if placing > 0 else None
                )
    for picture in scenes.empty(plan.empty, random):
        for level, start in windows(picture, 80):
            collected.add(detector.window(level.lattice, start), level.pose(start), None)
    return collected.examples(WINDOW.columns)


def stage_examples(
    model: Fields, layout: PatchLayout, plan: Plan, scenes: Doorway, random: Generator
) -> Examples:
    """The patches at the poses that the model so far gives, and at poses such as a moving face leaves."""
    earlier = model["aligner"]["stages"]
    screen = stricter(model["detector"]["screen"], -LENIENCE[0])
    detector = Detector(section(model["detector"] | {"screen": screen}))
    aligner = Aligner(section(model["aligner"] | {"stages": [stricter(s, -LENIENCE[1]) for s in earlier]}))
    patch, collected, slip = Patch(section(layout.fields())), Collected(), SLIPS[len(earlier)]

    def poses(pyramid: Pyramid) -> Iterator[Pose]:
        for candidate in detector.detect(pyramid, 0, ANY_SIZE):
            if pose := aligner.align(pyramid, candidate.mean()):
                yield pose

    def add(pyramid: Pyramid, pose: Pose, truth: Floats | None) -> None:
        collected.add(patch.features(denoised(pyramid), pose), pose, truth)

    for picture, truth in scenes.faces(plan.faces, random):
        pyramid, found = pyramid_of(picture), False
        for pose in poses(pyramid):
            if placing := _placing(pose, truth):
                add(pyramid, pose, truth if placing > 0 else None)
                if placing > 0 and not found:
                    found = True
                    add(pyramid, _slipped(matrix_of(pose), slip / 2, random), truth)
        if found:
            add(pyramid, _slipped(truth, slip, random), truth)
    for picture in scenes.empty(plan.empty, random):
        pyramid = pyramid_of(picture)
        for pose in poses(pyramid):
            add(pyramid, pose, None)
    return collected.examples(patch.columns)


def _slipped(pose: Floats, deviation: float, random: Generator) -> Pose:
    growth, angle, x, y, stretch = random.normal(0, deviation, 5).tolist()
    return pose_of(
        pose @ [[1 + growth + stretch / 2, -angle, x], [angle, 1 + growth - stretch / 2, y], [0, 0, 1]]
    )


def _fitted(examples: Examples, plan: Plan, report: Report) -> Fields:
    report(f"perceptron: {len(examples.faces):,} faces and {len(examples.others):,} others")
    return stricter(fit_perceptron(examples, plan.hidden, plan.steps, plan.care, SEED), plan.least)


def train_finder(data: Path, report: Report) -> bytes:
    """The finder's bytes, from the sets in the folder `data`."""
    random = np.random.default_rng(SEED)
    scenes, unseen = doorway.load(data)
    cascade = train_cascade(scenes, random, report)
    screen = _fitted(screen_examples(cascade, SCREEN, scenes, random), SCREEN, report)
    model: Fields = {
        "kind": "model",
        "finest": FINEST,
        "aspect": round(ASPECT * ONE),
        "detector": cascade | {"screen": screen},
    }
    model["aligner"] = {"denoise": True, "sure": round(SURE * ONE), "stages": []}
    for layout, plan in STAGES:
        perceptron = _fitted(stage_examples(model, layout, plan, scenes, random), plan, report)
        model["aligner"]["stages"].append({"patch": layout.fields()} | perceptron)
    _check(Finder(section(model)), unseen, random, report)
    return bundle.encode(model)


def _check(finder: Finder, unseen: Doorway, random: Generator, report: Report, count: int = 4000) -> None:
    found = sum(
        any(_placing(pose, truth) > 0 for pose in finder.find(pyramid_of(picture), FINEST))
        for picture, truth in unseen.faces(count, random)
    )
    false = sum(len(finder.find(pyramid_of(picture), FINEST)) for picture in unseen.empty(count, random))
    report(f"unseen people and rooms: {found / count:.1%} of faces found; {false} false in {count:,} scenes")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m rankeye_lab.face_model.finding", description=__doc__)
    options, report = begin(parser, (*doorway.SETS, "backgrounds"))
    write_atomically(FINDER_PATH, train_finder(options.data, report))


if __name__ == "__main__":
    main()

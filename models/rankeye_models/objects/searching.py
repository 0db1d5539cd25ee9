"""Learning to find one object anywhere in a frame, from its cropped views.

Views that look alike make one side of the object. Each side gets its own tests, aligner and weights, all
learnt from its views shown before varied backdrops. The tests are boosted against the user's backgrounds or,
if there are none, against drawn scenes.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from rankeye.bundle import Section
from rankeye.extractor import Extractor
from rankeye.image.pose import ONE, Pose
from rankeye.locate.aligner import Aligner
from rankeye.locate.detector import Detector, Level
from rankeye.locate.finder import ANY_SIZE
from rankeye.locate.locator import Detection
from rankeye_models.gallery.fitting import Views
from rankeye_models.gallery.policy import Enrolled, Frames, Note
from rankeye_models.objects.backdrops import empty_scenes
from rankeye_models.objects.cutouts import Cutout, cut_out, scene_of
from rankeye_models.objects.looks import cover, looks_of
from rankeye_models.objects.models import ALIGNING, WINDOW
from rankeye_models.objects.sides import sides_of
from rankeye_models.objects.views import COPIES, by_file
from rankeye_models.vision.alignment import Clutter, Start, fit_aligner
from rankeye_models.vision.arrays import (
    Bytes,
    Fields,
    Floats,
    array_of,
    pose_of,
    pyramid_of,
    section,
    similarity,
)
from rankeye_models.vision.boosting import UNIT, Background, boost
from rankeye_models.vision.scenes import Scene, resampled, varied_background

SCENES = 400  # of each side
ROWS = 8  # of a gallery, at least, for each side
ROUNDS = 24  # tests in a side's cascade
GIVEN_UP = 0.01  # the share of a side's scenes that its cascade may miss
SLACK = 0.25, 2.0  # nats by which its first and last bounds then give way, as real scenes vary more
FALSE_WINDOWS = 1500  # that boosting keeps in hand
SAMPLE = 400  # windows of each class, from which a round chooses its test
CANDIDATES = 64  # of each side in a frame, and so the most like objects that can be found at once
# How far towards clutter each stage of the aligner lets a candidate lie. Until an object is aligned, it is
# much like clutter.
LEEWAY = 0.85, 0.85, 0.75, 0.65
TRIALS = 20  # pictures of each kind on which an object's searches are tried
BACKGROUNDS = 400  # pictures that are used; fewer are varied until there are so many
DRAWN = 60  # scenes that stand in for backgrounds, each in several variations


class Searcher:
    def __init__(self, model: Section, backgrounds: Sequence[Any] = ()) -> None:
        objects = model.child("objects")
        self.extractor, self.detector = Extractor(model), Detector(objects.child("detector"))
        self.patch = self.extractor.describer.patches[0]
        self.twelfths = 3 if objects.fields.get("turns") else 1  # the angles that need a cascade of their own
        self.newest = objects.has("turns")  # a bundle of format 1 or 2 stays in it
        # An older bundle may have normalised histograms, and all its sides must scan the same ones.
        self.window = replace(
            WINDOW, histograms=replace(WINDOW.histograms, reach=int(self.detector.normaliser.reach))
        )
        random = np.random.default_rng(0)
        given = [np.asarray(picture) for picture in backgrounds[:: -(-len(backgrounds) // BACKGROUNDS) or 1]]
        pictures = given or empty_scenes(0, DRAWN)
        more = range(len(pictures), BACKGROUNDS)
        self.backdrops = pictures + [varied_background(pictures[k % len(pictures)], random) for k in more]
        self.levels = [self._levels(picture, 40) for picture in self.backdrops]
        if not any(self.levels):
            raise ValueError("the backgrounds are too small: they need about 64 pixels on a side")
        anywhere = [_anywhere(picture, random) for picture in self.backdrops * 4]
        self.clutter = {layout: Clutter(layout, anywhere) for layout in set(ALIGNING)}

    def _levels(self, picture: Bytes, smallest: int) -> list[Level]:
        return self.detector.levels(pyramid_of(picture), smallest * ONE, ANY_SIZE)

    def learn(self, frames: Frames, note: Note) -> Enrolled:
        found = by_file(frames, cut_out, note)
        cutouts = {zlib.crc32(each.picture.tobytes()): each for views in found.values() for each in views}
        # The pictures alone decide the order and the seed, so that their names and place leave no trace.
        random = np.random.default_rng(sorted(cutouts))
        sides = sides_of([cutouts[key] for key in sorted(cutouts)], self.patch) if cutouts else []
        file_of = {id(each.picture): file for file, views in found.items() for each in views}
        searches, rows, origins = [], list[Views](), []
        for side in sides:
            search, made = self._search(side, random)
            searches.append(search)
            for cutout, own in zip(side, made, strict=True):
                rows += list(own)
                # Without its looks, a search can only be taken out whole, so one file stands for them all.
                origins += [file_of[id(cutout.picture)] if self.newest else next(iter(found))] * len(own)
        views = np.array(rows, np.int8).reshape(-1, COPIES * int(self.extractor.dimensions))
        count = sum(map(len, found.values()))
        return Enrolled(views, origins, searches, count, self._trials([*cutouts.values()], random))

    def _trials(self, cutouts: list[Cutout], random: Generator) -> dict[str, list[Bytes]]:
        own = cutouts[:: len(cutouts) // TRIALS + 1]
        drawn = [
            scene_of(each, 56 * 2 ** random.random(), self.backdrops, random)
            for each in (own * TRIALS)[:TRIALS]
        ]
        return {"own views": [each.picture for each in own], "drawn scenes": [each.picture for each in drawn]}

    def _search(self, side: list[Cutout], random: Generator) -> tuple[Fields, list[Views]]:
        """A side's search, and each view's rows in the gallery."""
        shape = np.exp(np.log([cutout.shape() for cutout in side]).mean(axis=0))
        shape /= shape.max()
        sizes = 44 * 1.7 ** random.random(SCENES)
        scenes = [scene_of(side[k % len(side)], size, self.backdrops, random) for k, size in enumerate(sizes)]
        stretch = np.diag([*shape, 1])
        squares = [Scene(picture, pose @ np.linalg.inv(stretch)) for picture, pose in scenes]
        search, *turned = (self._cascade(_turned(squares, k), random) for k in range(self.twelfths))
        search |= {"candidates": CANDIDATES} | ({"turned": turned} if turned else {})
        starts = [Start(picture, _rough(pose, stretch, random), pose) for picture, pose in scenes * 2]
        search["aligner"] = fit_aligner(
            list(zip(ALIGNING, LEEWAY, strict=True)), starts, random, lambda line: None, self.clutter
        )
        search["width"], search["height"] = np.maximum(np.rint(shape * ONE), 1).astype(int).tolist()
        search["weights"] = self._weights(side, scenes[:100]).tobytes()
        aligner, weights = (
            Aligner(section(search["aligner"])),
            section(search).u8s("weights", len(search["weights"])),
        )

        def vector(picture: Bytes, truth: Floats, start: Pose) -> Views:
            pyramid = pyramid_of(picture)
            detection = Detection(pyramid, aligner.align(pyramid, start) or pose_of(truth), (0, 0, 1, 1))
            detection.weights = weights
            return array_of(self.extractor.vector(detection, detection.pose))

        # A row is the view itself, and then new scenes of it, on which the aligner errs as it will in use.
        def row(cutout: Cutout) -> Views:
            vectors = [vector(cutout.picture, cutout.box, pose_of(cutout.box))]
            for size in 44 * 3 ** random.random(COPIES - 1):
                picture, pose = scene_of(cutout, size, self.backdrops, random)
                vectors.append(vector(picture, pose, _rough(pose, stretch, random)))
            return np.concatenate(vectors).astype(np.int8)

        rows = [np.array([row(cutout) for _ in range(-(-ROWS // len(side)))]) for cutout in side]
        if self.newest:
            search["looks"] = looks_of(side, rows, self.patch, aligner)
        return search, rows

    def _cascade(self, scenes: list[Scene], random: Generator) -> Fields:
        framed = [(self._levels(picture, 0), pose) for picture, pose in scenes[: BACKGROUNDS // 4]]
        levels = [each[:] for each in self.levels]  # as boosting uses them up

        def backgrounds() -> Iterator[Background]:
            for index in random.permutation(len(levels)).tolist():
                yield levels[index], None
                if index % 4 == 0:  # a window that frames the object badly is background too
                    yield framed[index // 4 % len(framed)]

        fields = boost(
            self.window,
            scenes,
            backgrounds,
            ROUNDS,
            GIVEN_UP,
            random,
            lambda line: None,
            FALSE_WINDOWS,
            SAMPLE,
        )
        tests = fields["tests"]
        for test, slack in zip(tests, np.linspace(*SLACK, len(tests)), strict=True):
            test["bound"] -= round(UNIT * float(slack))
        return {"tests": tests, "threshold": tests[-1]["bound"] if tests else 0}

    def _weights(self, side: list[Cutout], scenes: list[Scene]) -> Bytes:
        """The histograms that matter (9.9): those on the object, by how little its scene sways them."""
        covered = np.mean([cover(cutout.mask, cutout.box, self.patch) for cutout in side], axis=0)
        features = np.array(
            [array_of(self.patch.features(pyramid_of(p), pose_of(pose))) for p, pose in scenes]
        )
        spread = features.var(axis=0).reshape(len(covered), -1).mean(axis=1)
        weights = np.repeat(
            np.sqrt(covered / (spread + np.median(spread) + 1)), features.shape[1] // len(covered)
        )
        return np.asarray(np.rint(255 * weights / max(weights.max(), 1e-9)), np.uint8)


def _turned(scenes: list[Scene], twelfths: int) -> list[Scene]:
    """The square scenes, each turned clockwise about its middle."""

    def turn(picture: Bytes, pose: Floats) -> Scene:
        side = len(picture)
        turned = similarity(1, twelfths * np.pi / 6, side / 2, side / 2) @ similarity(
            1, 0, -side / 2, -side / 2
        )
        return Scene(resampled(picture, np.eye(3), turned, side, side), turned @ pose)

    return [turn(*scene) for scene in scenes] if twelfths else scenes


def _anywhere(picture: Bytes, random: Generator) -> Start:
    x, y = random.random(2) * picture.shape[::-1]
    return Start(
        picture, pose_of(similarity(44 * 2 ** random.random(), random.uniform(0, 2 * np.pi), x, y)), None
    )


def _rough(pose: Floats, stretch: Floats, random: Generator) -> Pose:
    """Where a window might put an object: upright, of its side's shape, and somewhat off."""
    size = abs(np.linalg.det(pose) / np.linalg.det(stretch)) ** 0.5
    x, y = pose[:2, 2] + random.normal(0, 0.045 * size, 2)
    return pose_of(similarity(size * np.exp(random.normal(0, 0.09)), 0, x, y) @ stretch)

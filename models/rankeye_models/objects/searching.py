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
from rankeye.locate.detector import Detector
from rankeye.locate.finder import ANY_SIZE
from rankeye.locate.locator import Detection
from rankeye_models.gallery.fitting import Views, directions
from rankeye_models.gallery.policy import Enrolled, Frames, Note
from rankeye_models.objects.backdrops import empty_scenes
from rankeye_models.objects.cutouts import Cutout, cut_out, pasted, scene_of
from rankeye_models.objects.models import ALIGNING, WINDOW
from rankeye_models.objects.views import COPIES, by_file
from rankeye_models.vision.alignment import Start, fit_aligner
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

MAX_SIDES = 8
SIDE_WIDTH = 0.3  # the squared distance, at unit length, within which views are of one side
SCENES = 400  # of each side
ROWS = 8  # of a gallery, at least, for each side
ROUNDS = 24  # tests in a side's cascade
GIVEN_UP = 0.01  # the share of a side's scenes that its cascade may miss
SLACK = 0.25, 2.0  # nats by which its first and last bounds then give way, as real scenes vary more
FALSE_WINDOWS = 1500  # that boosting keeps in hand
SAMPLE = 400  # windows of each class, from which a round chooses its test
CANDIDATES = 10  # of each side in a frame, and so the most like objects that can be found at once
TRIALS = 20  # pictures of each kind on which an object's searches are tried
BACKGROUNDS = 400  # pictures that are used; fewer are varied until there are so many
DRAWN = 60  # scenes that stand in for backgrounds, each in several variations


class Searcher:
    def __init__(self, model: Section, backgrounds: Sequence[Any] = ()) -> None:
        window = model.child("objects").child("detector")
        self.extractor, detector = Extractor(model), Detector(window)
        # An older bundle may have normalised histograms, and all its sides must scan the same ones.
        self.window = replace(
            WINDOW, histograms=replace(WINDOW.histograms, reach=int(detector.normaliser.reach))
        )
        random = np.random.default_rng(0)
        given = [np.asarray(picture) for picture in backgrounds[:: -(-len(backgrounds) // BACKGROUNDS) or 1]]
        pictures = given or empty_scenes(0, DRAWN)
        more = range(len(pictures), BACKGROUNDS)
        self.backdrops = pictures + [varied_background(pictures[k % len(pictures)], random) for k in more]
        self.levels = [detector.levels(pyramid_of(picture), 40 * ONE, ANY_SIZE) for picture in self.backdrops]
        if not any(self.levels):
            raise ValueError("the backgrounds are too small: they need about 64 pixels on a side")

    def learn(self, frames: Frames, note: Note) -> Enrolled:
        found = by_file(frames, cut_out, note)
        cutouts = {zlib.crc32(each.picture.tobytes()): each for views in found.values() for each in views}
        # The pictures alone decide the order and the seed, so that their names and place leave no trace.
        random = np.random.default_rng(sorted(cutouts))
        sides = self._sides([cutouts[key] for key in sorted(cutouts)]) if cutouts else []
        learnt = [self._search(side, random) for side in sides]
        rows = np.array([vector for _, vectors in learnt for vector in vectors], np.int8)
        searches = [search for search, _ in learnt]
        rows = rows.reshape(-1, COPIES * int(self.extractor.dimensions))
        # A side is learnt from all the files together, so the first of them stands for them all.
        origins, count = [*found][:1] * len(rows), sum(map(len, found.values()))
        return Enrolled(rows, origins, searches, count, self._trials([*cutouts.values()], random))

    def _trials(self, cutouts: list[Cutout], random: Generator) -> dict[str, list[Bytes]]:
        own = cutouts[:: len(cutouts) // TRIALS + 1]
        drawn = [
            scene_of(each, 56 * 2 ** random.random(), self.backdrops, random)
            for each in (own * TRIALS)[:TRIALS]
        ]
        return {"own views": [each.picture for each in own], "drawn scenes": [each.picture for each in drawn]}

    def _sides(self, cutouts: list[Cutout]) -> list[list[Cutout]]:
        """From the most typical view on, each side starts at the view that is least like those so far."""
        square, grey = similarity(64, 0, 40, 40), np.full((80, 80), 64, np.uint8)
        shown = [
            pasted(each, square @ np.diag([*each.shape(), 1]), grey).astype(np.uint8) for each in cutouts
        ]
        looks = directions(np.array([self._features(picture, pose_of(square)) for picture in shown]))
        apart = [2 - 2 * looks @ looks[np.argmax(looks @ looks.mean(axis=0))]]
        while len(apart) < MAX_SIDES and (nearest := np.min(apart, axis=0)).max() > SIDE_WIDTH:
            apart.append(2 - 2 * looks @ looks[nearest.argmax()])
        owners = np.argmin(apart, axis=0)
        return [[cutouts[k] for k in np.flatnonzero(owners == side)] for side in range(len(apart))]

    def _features(self, picture: Bytes, pose: Pose) -> Floats:
        return array_of(self.extractor.describer.features(pyramid_of(picture), pose)).astype(np.float32)

    def _search(self, side: list[Cutout], random: Generator) -> tuple[Fields, list[Views]]:
        """A side's search, and the vectors of its rows in the gallery."""
        shape = np.exp(np.log([cutout.shape() for cutout in side]).mean(axis=0))
        shape /= shape.max()
        sizes = 44 * 1.7 ** random.random(SCENES)
        scenes = [scene_of(side[k % len(side)], size, self.backdrops, random) for k, size in enumerate(sizes)]
        stretch = np.diag([*shape, 1])
        search = self._cascade(
            [Scene(picture, pose @ np.linalg.inv(stretch)) for picture, pose in scenes], random
        )
        starts = [Start(picture, _rough(pose, stretch, random), pose) for picture, pose in scenes * 2]
        search["aligner"] = fit_aligner(
            [(layout, 0) for layout in ALIGNING], starts, random, lambda line: None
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
        vectors = []
        for cutout in side * -(-ROWS // len(side)):
            vectors.append(vector(cutout.picture, cutout.box, pose_of(cutout.box)))
            for size in 44 * 3 ** random.random(COPIES - 1):
                picture, pose = scene_of(cutout, size, self.backdrops, random)
                vectors.append(vector(picture, pose, _rough(pose, stretch, random)))
        return search, vectors

    def _cascade(self, scenes: list[Scene], random: Generator) -> Fields:
        def backgrounds() -> Iterator[Background]:
            for index in random.permutation(len(self.levels)):
                yield self.levels[index], None
                if index % 4 == 0:  # a window that frames the object badly is background too
                    yield scenes[int(random.integers(len(scenes)))]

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
        for test, slack in zip(tests, np.linspace(*SLACK, ROUNDS), strict=False):
            test["bound"] -= round(UNIT * float(slack))
        return {"tests": tests, "threshold": tests[-1]["bound"] if tests else 0, "candidates": CANDIDATES}

    def _weights(self, side: list[Cutout], scenes: list[Scene]) -> Bytes:
        """The histograms that matter (9.9): those on the object, by how little its scene sways them."""
        patch = self.extractor.describer.patches[0]
        nodes = int(patch.columns)
        over = similarity(4 * nodes * int(patch.scale) / int(patch.width), 0, 2 * nodes, 2 * nodes)
        masks = [resampled(cutout.mask, cutout.box, over, 4 * nodes, 4 * nodes) for cutout in side]
        cover = np.mean(masks, axis=0).reshape(nodes, 4, nodes, 4).mean(axis=(1, 3)).T.ravel()
        features = np.array([self._features(picture, pose_of(pose)) for picture, pose in scenes])
        spread = features.var(axis=0).reshape(len(cover), -1).mean(axis=1)
        weights = np.repeat(
            np.sqrt(cover / (spread + np.median(spread) + 1)), features.shape[1] // len(cover)
        )
        return np.asarray(np.rint(255 * weights / max(weights.max(), 1e-9)), np.uint8)


def _rough(pose: Floats, stretch: Floats, random: Generator) -> Pose:
    """Where a window might put an object: upright, of its side's shape, and somewhat off."""
    size = abs(np.linalg.det(pose) / np.linalg.det(stretch)) ** 0.5
    x, y = pose[:2, 2] + random.normal(0, 0.045 * size, 2)
    return pose_of(similarity(size * np.exp(random.normal(0, 0.09)), 0, x, y) @ stretch)

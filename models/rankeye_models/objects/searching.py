"""Learning to find one object anywhere in a frame, from its cropped views.

Views that look alike make one side of the object. Each side gets its own tests, aligner and weights, all
learnt from its views shown before varied backdrops. Without pictures of backgrounds, the tests are the
thesis's, and nothing is ever given as a negative example. With them, the tests are boosted.
"""

import zlib
from collections.abc import Iterator, Sequence
from itertools import islice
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
from rankeye_models.gallery.fitting import directions
from rankeye_models.gallery.policy import Enrolled, Frames, Note
from rankeye_models.objects.cutouts import Cutout, clutter, cut_out, pasted, scene_of
from rankeye_models.objects.hierarchy import learn_hierarchy
from rankeye_models.objects.models import ALIGNING, BOOSTED, SEEN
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
from rankeye_models.vision.boosting import Background, boost, object_windows
from rankeye_models.vision.scenes import Scene, resampled, varied_background

MAX_SIDES = 8
SIDE_WIDTH = 0.3  # the squared distance, at unit length, within which views are of one side
SCENES = 240  # of each side
BOOSTED_SCENES = 800
ROWS = 12  # of a gallery, for each side
LEVEL, MOST, GIVEN_UP, CANDIDATES = 2, 60, 0.05, 10  # of the thesis's hierarchy
ROUNDS = 24
BACKGROUNDS = 400  # pictures that are used; fewer are varied until there are so many


class Searcher:
    def __init__(self, model: Section, backgrounds: Sequence[Any] = ()) -> None:
        self.extractor, self.detector = Extractor(model), Detector(model.child("objects").child("detector"))
        random = np.random.default_rng(0)
        given = [np.asarray(picture) for picture in backgrounds[:: -(-len(backgrounds) // BACKGROUNDS) or 1]]
        more = range(len(given), BACKGROUNDS) if given else []
        given += [varied_background(given[index % len(given)], random) for index in more]
        self.levels = [self.detector.levels(pyramid_of(picture), 40 * ONE, ANY_SIZE) for picture in given]
        if given and not any(self.levels):
            raise ValueError("the backgrounds are too small: they need about 64 pixels on a side")
        self.backdrops = given or [clutter(random) for _ in range(24)]

    def learn(self, frames: Frames, note: Note) -> Enrolled:
        found = by_file(frames, cut_out, note)
        cutouts = {zlib.crc32(each.picture.tobytes()): each for views in found.values() for each in views}
        # The pictures alone decide the order and the seed, so that their names and place leave no trace.
        random = np.random.default_rng(sorted(cutouts))
        sides = self._sides([cutouts[key] for key in sorted(cutouts)]) if cutouts else []
        learnt = [self._search(side, random) for side in sides]
        rows = np.array([rows for _, rows in learnt], np.int8)
        searches = [search for search, _ in learnt]
        rows = rows.reshape(-1, COPIES * int(self.extractor.dimensions))
        # A side is learnt from all the files together, so the first of them stands for them all.
        return Enrolled(rows, [*found][:1] * len(rows), searches, sum(map(len, found.values())))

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

    def _search(self, side: list[Cutout], random: Generator) -> tuple[Fields, list[Any]]:
        shape = np.exp(np.log([cutout.shape() for cutout in side]).mean(axis=0))
        shape /= shape.max()
        count = BOOSTED_SCENES if self.levels else SCENES
        sizes = 44 * 2 ** random.random(count)
        scenes = [scene_of(side[k % len(side)], size, self.backdrops, random) for k, size in enumerate(sizes)]
        stretch = np.diag([*shape, 1])
        windows = [Scene(picture, pose @ np.linalg.inv(stretch)) for picture, pose in scenes]
        search = self._boosted(windows, random) if self.levels else self._published(windows)
        starts = [Start(picture, _rough(pose, stretch, random), pose) for picture, pose in scenes * 2]
        stages = ALIGNING + ALIGNING[-1:] if self.levels else ALIGNING  # few candidates can afford another
        search["aligner"] = fit_aligner(stages, starts, random, lambda line: None)
        search["width"], search["height"] = np.maximum(np.rint(shape * ONE), 1).astype(int).tolist()

        # New scenes, which the aligner has not seen, so that it errs on them as it will in use.
        aligner, detections = Aligner(section(search["aligner"])), []
        for k in range(ROWS * COPIES):
            picture, pose = scene_of(side[k % len(side)], 44 * 3 ** random.random(), self.backdrops, random)
            pyramid = pyramid_of(picture)
            aligned = aligner.align(pyramid, _rough(pose, stretch, random))
            detections.append(Detection(pyramid, aligned or pose_of(pose), (0, 0, 1, 1)))
        search["weights"] = self._weights(side, scenes[:100]).tobytes()
        for detection in detections:
            detection.weights = section(search).u8s("weights", len(search["weights"]))
        return search, [
            array_of(self.extractor.vector(detection, detection.pose)) for detection in detections
        ]

    def _published(self, scenes: list[Scene]) -> Fields:
        detector = self.detector
        windows = object_windows(detector, scenes)
        windows = windows.reshape(len(windows), detector.columns, detector.rows, -1, 8)
        *_, tests = islice(learn_hierarchy(windows, MOST, GIVEN_UP), LEVEL + 1)
        return tests.fields() | {"candidates": CANDIDATES}

    def _boosted(self, scenes: list[Scene], random: Generator) -> Fields:
        def search() -> Iterator[Background]:
            for index in random.permutation(len(self.levels)):
                yield self.levels[index], None
                if index % 4 == 0:
                    yield scenes[int(random.integers(len(scenes)))]

        fields = boost(BOOSTED, scenes, search, ROUNDS, 0.04, random, lambda line: None, 3000)
        return {"tests": fields["tests"], "threshold": fields["threshold"], "candidates": 4}

    def _weights(self, side: list[Cutout], scenes: list[Scene]) -> Bytes:
        """The histograms that matter (9.9): those on the object, by how little its scene sways them."""
        patch = self.extractor.describer.patches[0]
        nodes = int(patch.columns)
        over = similarity(4 * nodes * SEEN.scale / SEEN.width, 0, 2 * nodes, 2 * nodes)
        masks = [resampled(cutout.mask, cutout.box, over, 4 * nodes, 4 * nodes) for cutout in side]
        cover = np.mean(masks, axis=0).reshape(nodes, 4, nodes, 4).mean(axis=(1, 3)).T.reshape(-1, 1)
        spread = np.array([self._features(picture, pose_of(pose)) for picture, pose in scenes]).var(axis=0)
        weights = (cover / np.sqrt(spread + np.median(spread) + 1).reshape(len(cover), -1)).ravel()
        return np.asarray(np.rint(255 * weights / max(weights.max(), 1e-9)), np.uint8)


def _rough(pose: Floats, stretch: Floats, random: Generator) -> Pose:
    """Where a window might put an object: upright, of its side's shape, and somewhat off."""
    size = abs(np.linalg.det(pose) / np.linalg.det(stretch)) ** 0.5
    x, y = pose[:2, 2] + random.normal(0, 0.045 * size, 2)
    return pose_of(similarity(size * np.exp(random.normal(0, 0.09)), 0, x, y) @ stretch)

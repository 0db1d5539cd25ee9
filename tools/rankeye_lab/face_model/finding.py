"""The recipe for finding faces: the detector and the aligner."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.random import Generator

from rankeye import bundle
from rankeye.image.pose import ONE
from rankeye.locate.detector import Detector
from rankeye.locate.finder import ANY_SIZE
from rankeye_lab.face_model.portraits import ASPECT, Portrait, scene_from
from rankeye_models.vision.alignment import Start, fit_aligner, stricter
from rankeye_models.vision.arrays import Bytes, Fields, matrix_of, pyramid_of, section
from rankeye_models.vision.boosting import Background, boost
from rankeye_models.vision.scenes import Scene, misplaced, varied_background
from rankeye_models.vision.settings import Histograms, PatchLayout, WindowLayout

# The first level finds faces 28 pixels wide, or 56 in the halved frame, where a default search begins.
# Two levels an octave are enough, since the aligner makes up the difference.
# Every second row of events, in cells a step wide, finds as many faces as all rows in small cells.
SCENE = Histograms(cell_shift=2, row_gap=2, coarse=True, saturation=0.6, degree=2, reach=0)
WINDOW = WindowLayout(SCENE, (8, 11), columns=8, rows=9, span=7, margin=1)
TESTS = 144
GIVEN_UP = 0.08  # of the faces' best windows; the neighbouring windows save most of those faces
TILT = 0.17  # the deviation of a face's roll, in radians
SHAPE = Histograms(cell_shift=2, coarse=True, saturation=0.6, degree=2, reach=1)
# Each stage's patch, and the share of faces that it may take for false.
STAGES = [
    (PatchLayout(SHAPE, scale=22, width=28, height=32, step=4), 0.0015),
    (PatchLayout(SHAPE, scale=34, width=40, height=44, step=4), 0.0035),
    (PatchLayout(SHAPE, scale=52, width=48, height=48, step=4, y=0.05), 0.0035),
]
# The aligner asks for this many nats more than it was trained to. In the training sets, that removes three
# false detections in five, and next to no face.
STRICTER = 1.0

Report = Callable[[str], None]


def train_finder(
    web: Sequence[Portrait],
    cameras: Sequence[Sequence[Portrait]],
    backgrounds: Sequence[Bytes],
    seed: int,
    report: Report,
) -> bytes:
    """The finder's bytes, from photos of many people at large and from sets that each share one camera."""
    random = np.random.default_rng(seed)
    others = [portrait for portraits in cameras for portrait in portraits]
    scenes = face_scenes([*web, *web, *web, *others], backgrounds, random)
    backgrounds = [*backgrounds, *(varied_background(picture, random) for picture in [*backgrounds] * 2)]
    # Upside down, a portrait has no face to find, but it has hair, skin and clothes.
    backgrounds += [np.ascontiguousarray(portrait.picture[::-1]) for portrait in [*web[::5], *others[::3]]]
    model: Fields = {"kind": "model", "aspect": round(ASPECT * ONE)}
    model["detector"] = train_detector(scenes, backgrounds, random, report)
    model["aligner"] = train_aligner(model["detector"], scenes, backgrounds, random, report)
    return bundle.encode(model | {"aligner": stricter(model["aligner"], STRICTER)})


def face_scenes(
    portraits: Sequence[Portrait], backgrounds: Sequence[Bytes], random: Generator
) -> list[Scene]:
    """Sizes spread over the second octave, and for a fifth of them over the first."""
    sizes = random.choice([23.5, 47], len(portraits), p=[0.2, 0.8]) * 2 ** random.random(len(portraits))
    return [
        scene_from(portrait, size, TILT, 1.0, backgrounds, random)
        for portrait, size in zip(portraits, sizes, strict=True)
    ]


def train_detector(
    scenes: Sequence[Scene], backgrounds: Sequence[Bytes], random: Generator, report: Report
) -> Fields:
    def search() -> Iterator[Background]:
        for index in random.permutation(len(backgrounds)):
            yield backgrounds[index], None
            yield scenes[int(random.integers(len(scenes)))]

    return boost(WINDOW, scenes, search, TESTS, GIVEN_UP, random, report)


def train_aligner(
    detector: Fields, scenes: Sequence[Scene], backgrounds: Sequence[Bytes], random: Generator, report: Report
) -> Fields:
    def starts(scanner: Detector, picture: Bytes) -> Iterator[Start]:
        for candidate in scanner.detect(pyramid_of(picture), 0, ANY_SIZE):
            yield Start(picture, candidate.mean(), None)

    whole, found = Detector(section(detector)), []
    for picture, truth in scenes:
        for start in starts(whole, picture):
            distance, octaves = misplaced(matrix_of(start.pose), truth)
            if distance < 0.25 and octaves < 0.5:
                found.append(start._replace(truth=truth))
            elif distance < 0.6 and (distance > 0.35 or octaves > 0.8):
                found.append(start)
    # The whole cascade leaves too few false candidates in the pictures that it has learnt.
    early = detector["tests"][: len(detector["tests"]) // 2]
    half = Detector(section(detector | {"tests": early, "threshold": early[-1]["bound"]}))
    for picture in backgrounds:
        found += [*starts(half, picture), *starts(half, varied_background(picture, random))]
    return fit_aligner(STAGES, [found[index] for index in random.permutation(len(found))], random, report)

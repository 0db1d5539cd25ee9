"""The whole recipe of the pretrained face model (docs/face-model.md)."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.random import Generator

from rankeye.describe.describer import Describer
from rankeye.locate.finder import Finder
from rankeye_lab.face_model.finding import Report
from rankeye_lab.face_model.portraits import Portrait, with_glasses
from rankeye_lab.face_model.relief import Relief
from rankeye_models.gallery.fitting import Views, directions
from rankeye_models.gallery.margins import calibrate
from rankeye_models.vision.arrays import (
    Bytes,
    Fields,
    Floats,
    array_of,
    matrix_of,
    pose_of,
    pyramid_of,
    section,
    similarity,
)
from rankeye_models.vision.projection import fit_projection, scatter
from rankeye_models.vision.scenes import Scene, misplaced, photographed, resampled
from rankeye_models.vision.settings import Histograms, PatchLayout

EDGES = Histograms(coarse=True, saturation=0.6, direction_degree=1, reach=2)
PATCHES = [
    PatchLayout(EDGES, scale=60, width=64, height=80, step=4, folded=True),
    PatchLayout(EDGES, scale=60, width=56, height=64, step=4, folded=True, detail=True),
]
DIMENSIONS = 256
LENGTH = 512  # components then have a deviation of 32, and one in thousands reaches the limit of 127
RIDGE = 0.08
# The weights of turning, lighting, resizing and glasses, beside a person's real variation.
NUISANCES = 3.0, 0.6, 0.4, 0.15
HELD_OUT = 8  # one in so many of the web photos' people is kept for calibration
NAMESAKE = 0.55  # the cosine above which two people of a set are taken to be one, listed twice


def train_recognition(
    model: Fields,
    web: Sequence[Portrait],
    cameras: Sequence[Sequence[Portrait]],
    random: Generator,
    report: Report,
) -> Fields:
    finder = Finder(section(model))
    people = list(_aligned(finder, web).values())
    learnt = [scenes for index, scenes in enumerate(people) if index % HELD_OUT]
    fields: Fields = {"patches": [patch.fields() for patch in PATCHES], "length": LENGTH}
    plain = Describer(section(fields))

    def features(scenes: Sequence[Scene]) -> Bytes:
        return np.array(
            [array_of(plain.features(pyramid_of(picture), pose_of(pose))) for picture, pose in scenes]
        )

    scenes = [scene for person in learnt for scene in person]
    labels = np.repeat(np.arange(len(learnt)), [len(person) for person in learnt])
    report(f"projection: {len(scenes)} photos of {len(learnt)} people")
    fields["projection"] = fit_projection(
        features(scenes), labels, _nuisance(scenes, features, random), DIMENSIONS, RIDGE
    )
    describer = Describer(section(fields))

    def views(scenes: Sequence[Scene]) -> Views:
        return np.array(
            [describer.describe(pyramid_of(picture), pose_of(pose)) for picture, pose in scenes], np.int8
        )

    sets = [
        _distinct([views(person) for person in _aligned(finder, portraits).values()]) for portraits in cameras
    ]
    at_large = [views(person) for person in people[::HELD_OUT]]
    report(f"margins: {[len(people) for people in sets]} people at one camera, {len(at_large)} at large")
    return {"describer": fields, "margins": calibrate(sets, at_large, LENGTH, random).fields()}


def _aligned(finder: Finder, portraits: Sequence[Portrait]) -> Mapping[str, list[Scene]]:
    """Each person's photos, with the pose that the runtime finds. It is steadier than the labelled one."""
    people: dict[str, list[Scene]] = {}
    for person, picture, truth in portraits:
        poses = [matrix_of(pose) for pose in finder.find(pyramid_of(picture), 40)]
        for pose in [pose for pose in poses if misplaced(pose, truth)[0] < 0.2][:1]:
            people.setdefault(person, []).append(Scene(picture, pose))
    return people


def _nuisance(
    scenes: Sequence[Scene], features: Callable[[Sequence[Scene]], Bytes], random: Generator
) -> Floats:
    """The scatter that a turn of the head, a slip of the aligner, light, distance and glasses bring."""
    pose, side = similarity(84, 0, 64, 64), 128
    relief = Relief(pose, side)
    upright = [resampled(*scene, pose, side, side) for scene in scenes]
    before = features([Scene(picture, pose) for picture in upright]).astype(np.float32)
    slips = np.eye(3) + random.normal(0, [0.014, 0.008, 0.007], (len(scenes), 3, 3)) * [[1], [1], [0]]
    turned = [
        Scene(relief.turned(picture, random), pose @ slip)
        for picture, slip in zip(upright, slips, strict=True)
    ]
    relit = [Scene(relief.relit(picture, random), pose) for picture in upright]
    bespectacled = [Scene(with_glasses(picture, pose, random), pose) for picture in upright]
    resized = []
    for picture in upright:
        zoom = similarity(2 ** random.uniform(-1.5, 0.3))
        picture = resampled(picture, pose, zoom @ pose, round(side * zoom[0, 0]), round(side * zoom[0, 0]))
        resized.append(Scene(photographed(picture.astype(np.float32), 0.5, random), zoom @ pose))
    changes = zip((turned, relit, resized, bespectacled), NUISANCES, strict=True)
    return np.asarray(sum(weight * scatter(features(changed) - before) for changed, weight in changes))


def _distinct(people: Sequence[Views]) -> list[Views]:
    """Without those who are listed twice, as a few are: they would count as strangers to themselves."""
    means = directions(np.array([views.mean(axis=0) for views in people]))
    repeated = np.tril(means @ means.T, -1).max(axis=1) > NAMESAKE
    return [views for views, again in zip(people, repeated, strict=True) if not again]

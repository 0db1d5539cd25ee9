"""Learning the aligner: a cascade of ridge regressions from a patch to the pose's correction.

Each stage starts where the earlier ones, run in integers, left the detector's real candidates. Beside the
correction it learns to tell the objects from the false candidates.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from rankeye.describe.patch import Patch
from rankeye.image.pose import ONE, Pose
from rankeye.locate.aligner import Stage
from rankeye_models.vision.arrays import (
    Bytes,
    Fields,
    Floats,
    array_of,
    linear_fields,
    matrix_of,
    pose_of,
    pyramid_of,
    section,
    similarity,
)
from rankeye_models.vision.settings import PatchLayout

RIDGE = 0.03  # as a share of the features' mean variance
CLUTTER_RIDGE = 1.0  # likewise, and large, since real scenes are not those that were learnt
JITTER = 0.3  # the share of starts that are moved at random, to keep a later stage able to recover


class Start(NamedTuple):
    picture: Bytes
    pose: Pose
    truth: Floats | None  # None for a false candidate


class Clutter:
    """What a patch sees of scenes at large, which tells any object from them without examples of its own.

    It is Fisher's discriminant, with the scenes' scatter standing for the object's too.
    """

    def __init__(self, layout: PatchLayout, starts: Sequence[Start]) -> None:
        features = _features(Patch(section(layout.fields())), starts)
        self.mean, scatter = features.mean(axis=0), np.cov(features.T)
        self.inverse = np.linalg.inv(
            scatter + CLUTTER_RIDGE * np.trace(scatter) / len(scatter) * np.eye(len(scatter))
        )

    def axis(self, centre: Floats) -> Floats:
        """Weights by which features rise by 1 from its mean to an object's, which is `centre`."""
        weights = self.inverse @ (centre - self.mean)
        return np.asarray(weights / max(weights @ (centre - self.mean), 1e-9))


def _features(patch: Patch, starts: Sequence[Start]) -> Floats:
    rows = [array_of(patch.features(pyramid_of(start.picture), start.pose)) for start in starts]
    return np.array(rows, np.float32).reshape(len(starts), patch.size)


def corrections(poses: Floats, truths: Floats) -> Floats:
    """What takes each pose's matrix to its truth, as a perceptron's outputs: x, y, ux, uy, vx, vy."""
    changes = np.linalg.solve(poses, truths) - np.eye(3)
    return np.asarray(changes[:, [0, 1, 0, 1, 0, 1], [2, 2, 0, 0, 1, 1]])


def _corrections(starts: Sequence[Start]) -> Floats:
    poses, truths = np.array([matrix_of(s.pose) for s in starts]), np.array([s.truth for s in starts])
    return np.clip(corrections(poses, truths), -0.3, 0.3)


def _jittered(start: Start, spread: float, random: Generator) -> Start:
    if random.random() > JITTER:
        return start
    growth, angle, x, y = random.normal(0, spread, 4)
    moved = matrix_of(start.pose) @ similarity(np.exp(1.5 * growth), 1.5 * angle, x, y)
    return start._replace(pose=pose_of(moved))


def _fit_stage(
    layout: PatchLayout,
    objects: Sequence[Start],
    others: Sequence[Start],
    given_up: float,
    random: Generator,
    clutter: Clutter | None,
) -> Fields:
    patch = Patch(section(layout.fields()))
    jittered = [_jittered(start, 0.8 / layout.scale, random) for start in objects]
    features, targets = _features(patch, jittered), _corrections(jittered)
    centre = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    features -= centre
    scatter = (features.T @ features).astype(np.float64)
    scatter += RIDGE * np.trace(scatter) / len(scatter) * np.eye(len(scatter))
    weights = np.linalg.solve(scatter, features.T @ (targets - targets.mean(axis=0)).astype(np.float32)).T

    verdict: Floats = np.zeros(patch.size)
    bias = 1.0
    if clutter:
        verdict, bias = clutter.axis(centre), given_up
    elif given_up and len(others) > 100:
        from sklearn.linear_model import LogisticRegression  # a second to load, and objects need none

        spread = float(features.std())
        both = np.concatenate([features[:20_000], _features(patch, others) - centre]) / spread
        is_object = np.arange(len(both)) < len(both) - len(others)
        judge = LogisticRegression(C=0.003, class_weight="balanced", max_iter=200).fit(both, is_object)
        verdict = judge.coef_[0] / spread
        bias = -float(np.quantile(features @ verdict.astype(np.float32), given_up))
    offsets = np.append(targets.mean(axis=0), bias)
    return {"patch": layout.fields()} | linear_fields(
        np.vstack([weights, verdict]) * ONE, centre, offsets * ONE
    )


def _refined(fields: Fields, starts: Sequence[Start], judging: bool) -> list[Start]:
    """The starts after one stage. Unless it is `judging`, it drops none."""
    stage = Stage(
        section(fields if judging else fields | {"multipliers": fields["multipliers"][:-4] + bytes(4)})
    )
    poses = [stage.refine(pyramid_of(start.picture), start.pose) for start in starts]
    return [start._replace(pose=pose) for start, pose in zip(starts, poses, strict=True) if pose is not None]


def fit_aligner(
    stages: Sequence[tuple[PatchLayout, float]],
    starts: Sequence[Start],
    random: Generator,
    report: Callable[[str], None],
    clutter: Mapping[PatchLayout, Clutter] = {},
) -> Fields:
    """A bundle's aligner. Each stage has its patch, and the share of the objects that it may give up.

    For a patch that has its `clutter`, the share is instead that of the way from the objects to the clutter.
    """
    objects = [start for start in starts if start.truth is not None]
    others = passing = [start for start in starts if start.truth is None]
    fitted = []
    for layout, given_up in stages:
        fitted.append(_fit_stage(layout, objects, others, given_up, random, clutter.get(layout)))
        objects, passing = _refined(fitted[-1], objects, True), _refined(fitted[-1], passing, True)
        others = _refined(fitted[-1], others, False)  # the few that pass would be too few to learn from
        error = np.median(np.hypot(*_corrections(objects)[:, :2].T))
        report(
            f"aligner: {len(objects)} objects, {error:.4f} widths off centre; {len(passing)} false candidates"
        )
    return {"stages": fitted}

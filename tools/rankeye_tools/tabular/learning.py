"""Fitting and tuning a learner on examples. All parallel work goes through joblib."""

import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from tqdm import tqdm

import rankeye_models
from rankeye_models.kernels import Floats, Indices
from rankeye_models.splitting import thinned
from rankeye_tools.tabular.examples import Examples
from rankeye_tools.tabular.learners import LEARNERS

MOST_TUNING_ROWS = 10_000
MOST_VECTORS = 20_000  # on noisy data they grow as the rows do, and the time to fit as their square
PILOT_ROWS = 5000
LARGE_TOLERANCE = 1e-2  # from so many rows on, the usual 1e-3 takes up to twice as long and scores the same
MOST_RVM_ROWS = 100_000  # with more, too few candidate vectors fit the estimator's cache
DEFAULT_C = 10.0
TRIED_C = (1.0, 10.0, 100.0)
TRIED_GAMMA = (1, 1 / 4, 4, 1 / 16, 16)  # times "scale"; the first of equals wins
RARE = 5  # a class is rare if the largest has so many times its rows


@dataclass(frozen=True)
class Recipe:
    """A learner, the settings that the user gave or that were tuned, and whether to standardise."""

    learner: str
    settings: Mapping[str, Any]
    scaled: bool = True

    def __post_init__(self) -> None:
        known = self.known_settings()
        if unknown := [name for name in self.settings if name not in known]:
            estimator = LEARNERS[self.learner].estimator
            raise ValueError(f"--{unknown[0].replace('_', '-')} is not a setting of {estimator}")

    def known_settings(self) -> dict[str, Any]:
        return dict(getattr(rankeye_models, LEARNERS[self.learner].estimator)().get_params())

    @property
    def calibrated(self) -> bool:
        """Whether the learner scales its own columns, and sets its margins on held-out rows."""
        return LEARNERS[self.learner].estimator == "CalibratedOpenSetSVC"

    def using(self, settings: Mapping[str, Any]) -> "Recipe":
        return replace(self, settings={**self.settings, **settings})

    def fit(
        self, examples: Examples, strangers: Floats | None = None, verbose: bool = False, like: Any = None
    ) -> Any:
        """A learner that tunes itself takes its settings from the model `like`, if there is one."""
        # The reject label must differ from every class, and no label is empty.
        defaults = {
            "C": DEFAULT_C,
            "reject_label": "",
            "verbose": verbose,
            "max_samples": len(examples.x),
            "metric": "auto" if self.scaled else None,
        }
        defaults["class_weight"] = _class_weights(examples)
        if self.learner in ("svc", "svr") and self.scaled and len(examples.x) >= PILOT_ROWS:
            defaults["tol"] = LARGE_TOLERANCE
        known = self.known_settings()
        settings = {name: value for name, value in defaults.items() if name in known} | dict(self.settings)
        model = getattr(rankeye_models, LEARNERS[self.learner].estimator)(**settings)
        if self.calibrated:
            groups = None if examples.grouped_by == "row" else examples.groups
            return model.fit(examples.x, examples.y, groups, strangers, like and like.settings_)
        if self.scaled:
            model = make_pipeline(StandardScaler(), model)
            if not examples.labelled:  # so that C and epsilon mean the same in any unit
                model = TransformedTargetRegressor(model, transformer=StandardScaler(), check_inverse=False)
        return model.fit(examples.x, examples.y)


def affordable_rows(recipe: Recipe, examples: Examples) -> int:
    """How many examples to learn from. A small fit shows what share of them would become support vectors."""
    if recipe.calibrated or len(examples.x) <= MOST_VECTORS:
        return MOST_VECTORS
    if recipe.learner not in ("svc", "svr"):
        return MOST_RVM_ROWS if recipe.learner in ("rvc", "rvr") else len(examples.x)
    pilot = examples.sample(PILOT_ROWS)
    with warnings.catch_warnings(action="ignore"):
        vectors = len(_innermost(recipe.fit(pilot)).support_)
    return MOST_VECTORS * len(pilot.x) // max(vectors, 1)


def _innermost(model: Any) -> Any:
    """The estimator within whatever `Recipe.fit` wrapped it in."""
    model = getattr(model, "regressor_", model)
    return model[-1] if isinstance(model, Pipeline) else model


def _class_weights(examples: Examples) -> dict[str, float] | None:
    """Where a class is rare, weights that make all count alike. Otherwise ignoring it would score best.

    Common classes are weighed down, rather than rare ones up, which would fit each rare row as an island.
    """
    sizes = Counter(examples.y) if examples.labelled else Counter[str]()
    if not sizes or max(sizes.values()) < RARE * min(sizes.values()):
        return None
    least = max(min(sizes.values()), 10)  # so that a class of one or two rows does not flatten all the others
    return {label: least / max(size, least / 5) for label, size in sizes.items()}


def widen_error_bars(model: Any, factor: float) -> None:
    """Multiply the deviations of a fitted RVR."""
    rvr = _innermost(model)
    rvr.noise_, rvr.covariance_ = rvr.noise_ * factor, rvr.covariance_ * factor**2


def tune(recipe: Recipe, examples: Examples, jobs: int) -> dict[str, float]:
    """The C and gamma that do best in cross-validation, leaving alone those that the recipe sets."""
    examples = examples.take(thinned(examples.classes, MOST_TUNING_ROWS))
    known = recipe.known_settings() | dict(recipe.settings)
    variance = (StandardScaler().fit_transform(examples.x) if recipe.scaled else examples.x).var() or 1.0
    gammas = [float(f"{factor / (examples.x.shape[1] * variance):.3g}") for factor in TRIED_GAMMA]
    grid = {"C": TRIED_C} | ({} if known["kernel"] == "linear" else {"gamma": tuple(gammas)})
    candidates = list(
        ParameterGrid({k: v for k, v in grid.items() if k in known and k not in recipe.settings})
    )
    if len(candidates) < 2:
        raise ValueError("--tune searches C and gamma, and neither is left to search")
    if not (splits := examples.tuning_folds()):
        raise ValueError("there are too few rows or groups to tune on")
    tasks = (
        delayed(_score)(recipe.using(settings), examples, *split)
        for settings in candidates
        for split in splits
    )
    results = Parallel(jobs, return_as="generator")(tasks)
    scores = list(tqdm(results, "tuning", len(candidates) * len(splits), leave=False, disable=None))
    return dict(candidates[int(np.reshape(scores, (len(candidates), -1)).mean(axis=1).argmax())])


def _score(recipe: Recipe, examples: Examples, train: Indices, test: Indices) -> float:
    """The mean over classes of the share that is right, or minus the mean square error."""
    with warnings.catch_warnings(action="ignore"):
        try:
            answers = recipe.fit(examples.take(train)).predict(examples.x[test])
        except ValueError:  # settings with no solution lose; the final fit reports any other cause
            return -np.inf
    truth = examples.y[test]
    if not examples.labelled:
        return float(-np.mean((answers - truth) ** 2))
    return float(np.mean([np.mean(answers[truth == label] == label) for label in set(truth)]))

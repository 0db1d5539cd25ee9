"""Tipping's comparisons of the relevance vector machine with the SVM (JMLR 1, 2001)."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold

from rankeye_lab.benchmarks.table_data import Split, load_split
from rankeye_lab.benchmarks.tables import Table
from rankeye_models import RVC, RVR, SVC, SVR
from rankeye_models.kernels import Floats

COLUMNS = ["SVM", "Tipping's", "RVM", "Tipping's"]
DRAWS = 10
Score = Callable[[Any, Split], float]


def sinc(data: Path) -> Iterator[Table]:
    """Regression on sin(x)/x, with three kinds of noise."""
    table = Table("sinc: error, vectors", COLUMNS)
    random = np.random.default_rng(0)
    exact = [_sinc(np.zeros(100))]
    uniform = [_sinc(random.uniform(-0.2, 0.2, 100)) for _ in range(DRAWS)]
    normal = [_sinc(random.normal(0, 0.1, 100)) for _ in range(DRAWS)]
    machines = SVR(10, 0.01, "spline", tol=1e-4), RVR("spline", noise=0.01)
    _add_row(table, "No noise: largest error", machines, exact, _largest_error, ("0.0100, 36", "0.0070, 9"))
    machines = _tuned(SVR(kernel="spline"), C=[0.03, 0.1, 0.3], epsilon=[0.1, 0.15, 0.2]), RVR("spline")
    _add_row(table, "Uniform noise: RMS", machines, uniform, _rms, ("0.0291, 29", "0.0245, 6"))
    machines = _tuned(SVR(gamma=1 / 9), C=[0.3, 1, 3], epsilon=[0.05, 0.1, 0.15]), RVR(gamma=1 / 9)
    _add_row(table, "Gaussian noise: RMS", machines, normal, _rms, ("0.378, 45.2", "0.326, 6.7"))
    yield table


def classification(data: Path) -> Iterator[Table]:
    """Ripley's points and the Pima table."""
    table = Table("Test error, vectors", COLUMNS)
    ripley, random = load_split(data, "ripley"), np.random.default_rng(0)
    subsets = [ripley.trained_on(random.permutation(len(ripley.x))[:100]) for _ in range(DRAWS)]
    for label, gamma, splits, theirs in [
        ("Ripley, 100 rows", 4, subsets, ("10.6%, 38", "9.3%, 4")),
        ("Ripley, all 250", 4, [ripley], ("", "")),
        ("Pima", 0.04, [load_split(data, "pima").standardised()], ("20.1%, 109", "19.6%, 4")),
    ]:
        machines = _tuned(SVC(gamma=gamma), C=[0.3, 1, 3, 10, 30]), RVC(gamma=gamma)
        _add_row(table, label, machines, splits, _error_rate, theirs, ".1%")
    yield table


def _add_row(
    table: Table,
    label: str,
    machines: Sequence[Any],
    splits: Sequence[Split],
    score: Score,
    theirs: Sequence[str],
    style: str = ".4f",
) -> None:
    """Add each machine's mean error and count of vectors over the splits, beside Tipping's in `theirs`."""
    cells = []
    for machine, published in zip(machines, theirs, strict=True):
        fitted = [clone(machine).fit(split.x, split.y) for split in splits]
        models = [getattr(model, "best_estimator_", model) for model in fitted]
        error = np.mean(list(map(score, models, splits)))
        vectors = np.mean([len(model.expansion().vectors) for model in models])
        cells += [f"{error:{style}}, {vectors:.3g}", published]
    table.add(label, cells)


def _tuned(machine: Any, **grid: list[float]) -> Any:
    return GridSearchCV(machine, grid, cv=KFold(5, shuffle=True, random_state=0))


def _sinc(noise: Floats) -> Split:
    """sin(x)/x from -10 to 10, moved to start at 0: the spline is positive definite only from there."""
    x, grid = np.linspace(-10, 10, len(noise)), np.linspace(-10, 10, 1000)
    return Split(x[:, None] + 10, np.sinc(x / np.pi) + noise, grid[:, None] + 10, np.sinc(grid / np.pi))


def _largest_error(model: Any, split: Split) -> float:
    return float(np.abs(model.predict(split.test_x) - split.test_y).max())


def _rms(model: Any, split: Split) -> float:
    return float(np.sqrt(np.mean((model.predict(split.test_x) - split.test_y) ** 2)))


def _error_rate(model: Any, split: Split) -> float:
    return float(1 - model.score(split.test_x, split.test_y))

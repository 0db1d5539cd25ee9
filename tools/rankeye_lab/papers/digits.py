"""Tables 5.1 to 5.3 and 6.1 of Borer's thesis: trained on the USPS digits 0 to 5, and tested on all ten."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.svm import NuSVC

from rankeye_lab.benchmarks.table_data import THESIS_DIGITS, THESIS_GAMMA, THESIS_NU, Split, thesis_digits
from rankeye_lab.benchmarks.tables import Table
from rankeye_lab.papers.plotting import spread
from rankeye_models import OpenSetSVC
from rankeye_models.kernels import Floats, Gaussian
from rankeye_models.svm.open_set import OpenSetSolution, outlier_counts, quantiles, solve_open_set
from rankeye_models.svm.stepwise import Method

KERNEL = Gaussian(THESIS_GAMMA)
EPSILON = 1e-6
RUNS = 5
COLUMNS = ["False accepts", "False rejects", "Vectors", "The thesis"]
Counts = tuple[int, int, int]


def batch(data: Path) -> Iterator[Table]:
    """Tables 5.1 to 5.3."""
    task = thesis_digits(data)
    table = Table("Table 5.1", COLUMNS)
    exact = {}
    for coupling, theirs in (1, "75, 245, 580"), (0.5, "188, 248, 569"), (0, "223, 685, 515"):
        exact[coupling] = _counts(OpenSetSVC(THESIS_NU, coupling, KERNEL, tol=1e-5).fit(task.x, task.y), task)
        table.add(f"γ = {coupling}", [*map(str, exact[coupling]), theirs])
    table.add("Six ν-SVMs, by libsvm", [*map(str, _one_against_the_rest(task)), "71, 241, 2530"])
    yield table

    table = Table("Table 5.2", COLUMNS)
    table.add("Full accuracy", [*map(str, exact[1]), "75, 245, 580"])
    binary = OpenSetSVC(THESIS_NU, kernel=KERNEL, pairs="scan", accuracy="binary")
    runs = [_counts(binary.fit(shuffled.x, shuffled.y), task) for shuffled in _shuffles(task)]
    table.add("Binary", [*map(spread, zip(*runs, strict=True)), "176 ± 4, 252 ± 21, 241"])
    yield table

    table = Table("Table 5.3", ["Steps", "F", "The thesis"])
    for label, method, theirs in [
        ("Scan", Method("scan", "full", EPSILON), "≫ 50,000"),
        ("Scan, finite accuracy", Method("scan", "finite", EPSILON), "9810 ± 390"),
        ("Rule 5.10", Method("maximum", "full", EPSILON), "5640 ± 610"),
        ("Rule 5.10, finite accuracy", Method("maximum", "finite", EPSILON), "3320 ± 160"),
        ("Our default", Method(), ""),
    ]:
        solutions: list[OpenSetSolution] = [
            solve_open_set(shuffled.x, shuffled.y, KERNEL, THESIS_NU, method=method)
            for shuffled in _shuffles(task)
        ]
        cost = np.mean([solution.objective for solution in solutions])
        table.add(label, [spread([solution.steps for solution in solutions]), f"{cost:.5f}", theirs])
    yield table


def online(data: Path) -> Iterator[Table]:
    """Table 6.1."""
    task = thesis_digits(data)
    members = [np.flatnonzero(task.y == digit) for digit in range(THESIS_DIGITS)]
    table = Table("Table 6.1", COLUMNS)
    exact = OpenSetSVC(THESIS_NU, kernel=KERNEL, tol=1e-5).fit(task.x, task.y)
    table.add("Exact", [*map(str, _counts(exact, task)), "75, 245, 580"])
    early, late = [], []
    for seed in range(RUNS):
        random = np.random.default_rng(seed)
        model = OpenSetSVC(THESIS_NU, kernel=KERNEL, learning_rate=1e-4)
        counts = []
        for steps in 100, 1_000, 9_000:  # the first hundred of each class are its start
            rows = np.concatenate([random.choice(own, steps) for own in members])
            counts.append(_counts(model.partial_fit(task.x[rows], task.y[rows]), task))
        early.append(counts[1])
        late.append(counts[2])
    table.add("Online, 1,000 steps", [*map(spread, zip(*early, strict=True)), "229, 179, 1027"])
    table.add("Online, 10,000 steps", [*map(spread, zip(*late, strict=True)), ""])
    yield table


def _shuffles(task: Split) -> Iterator[Split]:
    """The solver starts from each class's first rows, so a shuffle is a random start."""
    return (task.trained_on(np.random.default_rng(seed).permutation(len(task.x))) for seed in range(RUNS))


def _counts(model: OpenSetSVC, task: Split) -> Counts:
    """False accepts, false rejects and the number of vectors."""
    return *_errors(model.class_decisions(task.test_x), task), len(model.dual_coef_)


def _errors(decisions: Floats, task: Split) -> tuple[int, int]:
    """False accepts and false rejects. An example is a false accept for each wrong class that takes it."""
    own = task.test_y[:, None] == np.arange(THESIS_DIGITS)
    return int(np.sum((decisions > 0) & ~own)), int(np.sum((decisions <= 0) & own))


def _one_against_the_rest(task: Split) -> Counts:
    """The counts for six ν-SVMs. Each accepts from the ν-quantile of its own class's outputs up."""
    machines = [
        NuSVC(nu=THESIS_NU, gamma=THESIS_GAMMA, tol=EPSILON).fit(task.x, task.y == digit)
        for digit in range(THESIS_DIGITS)
    ]
    own = np.empty(len(task.x))
    for digit, machine in enumerate(machines):
        own[task.y == digit] = machine.decision_function(task.x[task.y == digit])
    thresholds = quantiles(own, task.y, outlier_counts(THESIS_NU, np.bincount(task.y)))
    outputs = np.column_stack([machine.decision_function(task.test_x) for machine in machines])
    return *_errors(outputs - thresholds, task), sum(len(machine.support_) for machine in machines)

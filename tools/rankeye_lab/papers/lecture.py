"""The kinds of example in Elder's lecture on sparse kernel machines, on points of our own."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rankeye_lab.papers.plotting import Plot, draw_levels, draw_points, panels, ring
from rankeye_models import RVR, SVC, SVR

EPSILON = 0.25


def examples(data: Path) -> Iterator[Plot]:
    """Hard and soft margins, and two regressions on a noisy sine."""
    random = np.random.default_rng(0)
    figure, row = panels("Hard margin", "Soft margin, C = 3", width=3.5)
    for axes, cost, count, blur in zip(row, (math.inf, 3), (40, 150), (0, 0.45), strict=True):
        x = random.uniform(-2, 2, (count, 2))
        classes = (x[:, 1] + blur * random.normal(size=count) > np.sin(2 * x[:, 0])).astype(np.intp)
        model = SVC(cost, gamma=0.7).fit(x, classes)
        draw_points(axes, x, classes)
        ring(axes, model.support_vectors_)
        draw_levels(axes, model.expansion().outputs, 2.2, (-1, 0, 1))
    yield Plot("lecture-svc", figure, synthetic=True)

    x, grid = np.linspace(0, 1, 25)[:, None], np.linspace(0, 1, 200)[:, None]
    targets = np.sin(2 * np.pi * x[:, 0]) + 0.25 * random.normal(size=len(x))
    svr, rvr = SVR(3, EPSILON, gamma=12).fit(x, targets), RVR(gamma=12).fit(x, targets)
    figure, row = panels("SVR and its ε-tube", "RVR and one standard deviation", width=4)
    fits = [(svr.predict(grid), EPSILON, svr.support_), (*rvr.predict(grid, return_std=True), rvr.relevance_)]
    for axes, (mean, width, vectors) in zip(row, fits, strict=True):
        axes.fill_between(grid[:, 0], mean - width, mean + width, color="C1", alpha=0.25)
        axes.plot(grid, mean, color="C1")
        axes.plot(grid, np.sin(2 * np.pi * grid), color="C2", linestyle="dotted")
        axes.scatter(x, targets, s=12)
        ring(axes, np.column_stack([x, targets])[vectors])
    yield Plot("lecture-sine", figure, synthetic=True)

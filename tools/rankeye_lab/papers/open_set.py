"""The open-set machine in the plane: the figures of Borer's chapters 4 and 6, on points of our own."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from rankeye_lab.papers.plotting import (
    Plot,
    draw_arrows,
    draw_levels,
    draw_points,
    from_boxes,
    panels,
    ring,
)
from rankeye_models import OpenSetSVC
from rankeye_models.kernels import Floats, Indices
from rankeye_models.svm.open_set import couple

BOXES = [(-1.1, 0.0, -0.3, 1.0), (0.2, 0.2, 1.1, 0.9), (-0.6, -1.1, 0.7, -0.4)]
REACH = 1.5


def chapter_4(data: Path) -> Iterator[Plot]:
    """Figures 4.1 to 4.4."""
    x, classes = from_boxes(BOXES, 10, np.random.default_rng(0))
    yield Plot("thesis-4.1", _linear_figure(x, classes), synthetic=True)
    yield Plot("thesis-4.2-4.3", _quantile_figure(x, classes), synthetic=True)
    settings = [(0.4, 1), (0.1, 1), (0.1, 0.5), (0.1, 0)]
    figure, row = panels(*(f"ν = {nu}, γ = {coupling}" for nu, coupling in settings))
    for axes, (nu, coupling) in zip(row, settings, strict=True):
        model = OpenSetSVC(nu, coupling, gamma=1.5).fit(x, classes)
        draw_points(axes, x, classes)
        draw_levels(axes, model.class_decisions, REACH)
        ring(axes, model.support_vectors_)
    yield Plot("thesis-4.4", figure, synthetic=True)


def _linear_figure(x: Floats, classes: Indices) -> Figure:
    model = OpenSetSVC(0.3, kernel="linear").fit(x, classes)
    vectors = model.support_vectors_.T @ model.expansion().weights
    figure, row = panels("Each class's w", "w less the others' mean", "Nobody accepts the middle")
    for axes in row:
        draw_points(axes, x, classes)
        axes.set(xlim=(-REACH, REACH), ylim=(-REACH, REACH), aspect="equal")
    draw_arrows(row[0], vectors.T)
    draw_arrows(row[1], couple(vectors, 1).T)
    draw_levels(row[2], model.class_decisions, REACH)
    ring(row[2], model.support_vectors_)
    return figure


def _quantile_figure(x: Floats, classes: Indices) -> Figure:
    nu = 0.35
    model = OpenSetSVC(nu, kernel="linear").fit(x, classes)
    margin = model.margins_[0]
    outputs = np.sort(model.class_decisions(x[classes == 0])[:, 0]) + margin
    figure, (cost, axes) = panels("A class's cost, by its margin", "The margin is the ν-quantile", width=3.5)
    cost.plot(outputs, np.maximum(outputs[:, None] - outputs, 0).mean(axis=1) / nu - outputs, marker=".")
    cost.set(xticks=[margin], xticklabels=["ρ"])
    axes.ecdf(outputs)
    axes.axhline(nu, color="black", linestyle="dotted")
    axes.axvline(margin, color="black", linestyle="dotted")
    axes.set(xticks=[margin], xticklabels=["ρ"], yticks=[0, nu, 1], yticklabels=["0", "ν", "1"])
    return figure


def chapter_6(data: Path) -> Iterator[Plot]:
    """Figures 6.1 and 6.2."""
    yield Plot("thesis-6.1", _one_step_figure(), synthetic=True)
    random = np.random.default_rng(0)
    figure, (start, end, weights) = panels("The mean of ten points", "After 800 steps", "The multipliers")
    model = OpenSetSVC(0.1, gamma=1.5, learning_rate=0.005)
    for axes, count in (start, 10), (end, 800):
        model.partial_fit(*from_boxes(BOXES, count, random))
        draw_points(axes, model.support_vectors_, model.support_classes_)
        draw_levels(axes, model.class_decisions, REACH)
    draw_points(weights, model.support_vectors_, model.support_classes_)
    ring(weights, model.support_vectors_, 4000 * model.dual_coef_)
    weights.set(xlim=(-REACH, REACH), ylim=(-REACH, REACH), aspect="equal")
    yield Plot("thesis-6.2", figure, synthetic=True)


def _one_step_figure() -> Figure:
    figure, row = panels("An accepted point widens the margin", "A rejected one turns w", width=3.5)
    for axes, point in zip(row, ([1.2, 0.4], [-0.3, 1.2]), strict=True):
        model = OpenSetSVC(0.4, kernel="linear", learning_rate=0.1)
        expansions = [model.partial_fit([x], [0]).expansion() for x in ([0.8, 0.1], point)]
        draw_arrows(axes, np.vstack([step.weights.T @ step.vectors for step in expansions]))
        for colour, step in enumerate(expansions):
            draw_levels(axes, step.outputs, REACH, colour=f"C{colour}")
        axes.scatter(point[0], point[1], color="black")
    return figure

"""The figures of chapter 7 of Borer's thesis."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from sklearn.base import clone

from rankeye_lab.benchmarks.table_data import THESIS_GAMMA, Split, thesis_digits
from rankeye_lab.benchmarks.tables import Table
from rankeye_lab.papers.plotting import Plot, draw_arrows, draw_levels, from_boxes, panels, ring
from rankeye_models import SwapClustering, TwoStepClustering
from rankeye_models.kernels import Floats

BOXES = [(-1.2, 0.4, -0.6, 0.9), (0.6, 0.4, 1.2, 0.9), (-0.3, -1.3, 0.3, -0.8), (-0.9, -0.7, 0.9, 0.6)]
REACH = 1.6
DRAWS = 20


def in_the_plane(data: Path) -> Iterator[Plot]:
    """Figures 7.1 to 7.3."""
    x, _ = from_boxes(BOXES, 10, np.random.default_rng(0))
    figure, (one,) = panels("One vector and margin")
    _draw(one, SwapClustering(1, 0.25, kernel="linear"), x)
    yield Plot("thesis-7.1", figure, synthetic=True)

    figure, (sources, linear, gaussian) = panels("Four sources", "Linear kernel", "Gaussian kernel")
    for left, bottom, right, top in BOXES:
        sources.add_patch(Rectangle((left, bottom), right - left, top - bottom, alpha=0.3))
    sources.set(xlim=(-REACH, REACH), ylim=(-REACH, REACH), aspect="equal")
    _draw(linear, TwoStepClustering(3, 0.2, kernel="linear", nu=0.3), x)
    _draw(gaussian, TwoStepClustering(3, 0.2, gamma=1.5, nu=0.3, centre=False), x)
    yield Plot("thesis-7.2", figure, synthetic=True)

    figure, (linear, gaussian) = panels("Linear kernel", "Gaussian kernel")
    _draw(linear, SwapClustering(3, 0.2, 1, "linear"), x)
    _draw(gaussian, SwapClustering(3, 0.2, 1, gamma=1.5), x)
    yield Plot("thesis-7.3", figure, synthetic=True)


def _draw(axes: Axes, model: SwapClustering | TwoStepClustering, x: Floats) -> None:
    model.fit(x)
    axes.scatter(x[:, 0], x[:, 1], s=8, color="black")
    ring(axes, x[model.members_.ravel()])
    draw_levels(axes, model.decision_function, REACH)
    if model.kernel == "linear":
        vectors = model.dual_coef_ @ model.support_vectors_
        draw_arrows(axes, vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def digits(data: Path) -> Iterator[Table | Plot]:
    """Figures 7.4 and 7.5, and how often they come out as in the thesis."""
    task = thesis_digits(data)
    draws = [_hundred_each(task, np.random.default_rng(seed)) for seed in range(DRAWS)]
    settings = {
        "Figure 7.4, γ₊ = 1 as printed": SwapClustering(3, 0.2, 1, "linear"),
        "Figure 7.4, γ₊ = 4": SwapClustering(3, 0.2, 4, "linear"),
        "Figure 7.5": SwapClustering(5, 0.02, 2, gamma=THESIS_GAMMA),
    }
    table = Table(f"{DRAWS} draws of 300 digits", ["Every digit gets a cluster", "Members of the main digit"])
    shown = []
    for label, template in settings.items():
        models = [clone(template).fit(draw.x) for draw in draws]
        members = np.array([draw.y[model.members_] for draw, model in zip(draws, models, strict=True)])
        counts = np.sum(members[..., None] == np.arange(3), axis=2)  # by draw, cluster and digit
        complete = sum(len(set(main)) == 3 for main in counts.argmax(axis=2))
        table.add(label, [f"{complete} of {DRAWS}", f"{counts.max(axis=2).sum() / members.size:.1%}"])
        shown.append(models[0])
    yield table
    vectors = np.array([model.dual_coef_ @ model.support_vectors_ for model in shown[:2]])
    yield Plot("thesis-7.4", _tiles(vectors / np.abs(vectors).max(axis=2, keepdims=True)))
    yield Plot("thesis-7.5", _tiles(16 * draws[0].x[shown[2].members_]))


def _hundred_each(task: Split, random: np.random.Generator) -> Split:
    """A random hundred of each of the digits 0, 1 and 2."""
    rows = [random.choice(np.flatnonzero(task.y == digit), 100, replace=False) for digit in range(3)]
    return task.trained_on(np.concatenate(rows))


def _tiles(images: Floats) -> Figure:
    """Rows of 16x16 images, black at -1 and white at 1."""
    rows, columns, _ = images.shape
    figure = Figure((columns, rows), layout="constrained")
    for axes, image in zip(
        figure.subplots(rows, columns, squeeze=False).flat, images.reshape(-1, 16, 16), strict=True
    ):
        axes.imshow(image, cmap="gray", vmin=-1, vmax=1)
        axes.set_axis_off()
    return figure

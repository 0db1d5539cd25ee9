"""What the experiments share: made-up points in the plane, and drawing them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from rankeye_models.kernels import Floats, Indices

MARKERS = "os^D"
Box = tuple[float, float, float, float]  # left, bottom, right, top


@dataclass(frozen=True)
class Plot:
    """A figure and its file's name. Only a `synthetic` one, which shows no data set, goes in the manual."""

    name: str
    figure: Figure
    synthetic: bool = False

    def save(self, folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / f"{self.name}.png"
        self.figure.savefig(path, dpi=72, metadata={"Software": None})
        return path


def panels(*titles: str, width: float = 3.0) -> tuple[Figure, list[Axes]]:
    """A row of plots, without ticks."""
    figure = Figure((width * len(titles), 3.2), layout="constrained")
    row = list(figure.subplots(1, len(titles), squeeze=False)[0])
    for axes, title in zip(row, titles, strict=True):
        axes.set(title=title, xticks=[], yticks=[])
    return figure, row


def from_boxes(boxes: Sequence[Box], count: int, random: np.random.Generator) -> tuple[Floats, Indices]:
    """`count` uniform points from each box, taking the boxes in turn, and the index of each point's box."""
    classes = np.arange(count * len(boxes)) % len(boxes)
    corners = np.array(boxes)[classes]
    return random.uniform(corners[:, :2], corners[:, 2:]), classes


def draw_points(axes: Axes, x: Floats, classes: Indices) -> None:
    for c in np.unique(classes):
        axes.scatter(x[classes == c, 0], x[classes == c, 1], s=12, color=f"C{c}", marker=MARKERS[c])


def ring(axes: Axes, x: Floats, sizes: ArrayLike = 70) -> None:
    """Circle each point."""
    axes.scatter(x[:, 0], x[:, 1], s=sizes, facecolors="none", edgecolors="black", linewidths=0.7)


def draw_levels(
    axes: Axes,
    outputs: Callable[[Floats], Floats],
    reach: float,
    levels: Sequence[float] = (0,),
    colour: str = "black",
) -> None:
    """Draw the contours of each output at `levels`, within `reach` of the origin. All but 0 are dotted."""
    ticks = np.linspace(-reach, reach, 150)
    values = outputs(np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2))
    styles = ["dotted" if level else "solid" for level in levels]
    for c, output in enumerate(values.T):
        colour = f"C{c}" if values.shape[1] > 1 else colour
        axes.contour(ticks, ticks, output.reshape(150, 150), levels, colors=colour, linestyles=styles)
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")


def draw_arrows(axes: Axes, tips: Floats) -> None:
    """Draw an arrow from the origin to each tip."""
    for c, (x, y) in enumerate(tips):
        axes.annotate("", (x, y), (0, 0), arrowprops={"arrowstyle": "-|>", "color": f"C{c}", "shrinkA": 0})


def spread(values: ArrayLike) -> str:
    """The mean ± the standard deviation, as text."""
    numbers = np.asarray(values, float)
    return f"{numbers.mean():.0f} ± {numbers.std():.0f}"

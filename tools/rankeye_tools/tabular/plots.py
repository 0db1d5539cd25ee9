"""Charts of a table's score: the confusion matrix, and the scores of known and unknown rows."""

import io
import os
import warnings

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rankeye.files import loss_error
from rankeye_models.kernels import Floats
from rankeye_tools.tabular.scoring import Score
from rankeye_tools.terminal import printable

KNOWN_COLOUR, UNKNOWN_COLOUR = "#1f5fa8", "#c2410c"
MAKER = "rankeye fit"  # in each plot's metadata, so that a later one may replace it
FORMATS = {".png": "Software", ".svg": "Creator", ".pdf": "Creator"}  # and the key that holds the maker
MOST_NAMED = 40  # classes; with more, the matrix has no names or counts
LOWEST_RATIO = 0.01  # rows that score less are drawn here


def check_plot_path(path: str, replace: bool) -> None:
    if os.path.splitext(path)[1].lower() not in FORMATS:
        raise ValueError(f"{path}: the plot's name must end in {' or '.join(FORMATS)}")
    if not os.path.isdir(os.path.dirname(os.path.abspath(path))):
        raise ValueError(f"{path}: its folder does not exist")
    if os.path.isfile(path) and not replace:
        with open(path, "rb") as file:
            if MAKER.encode() not in file.read(1 << 24):
                raise loss_error(path, "it holds something other than a plot")


def draw(score: Score, ratios: tuple[Floats, Floats] | None, suffix: str) -> bytes:
    """The picture's file. `ratios` are the known and the unknown rows' best outputs over their margins."""
    side = float(np.clip(2.5 + 0.3 * len(score.labels), 4.5, 12))
    figure = Figure(figsize=(side * (2 if ratios else 1.15), side), layout="constrained")
    panels = figure.subplots(1, 2 if ratios else 1, squeeze=False)[0]
    (_confusion if score.labels else _values)(panels[0], score)
    if ratios:
        _ratios(panels[1], *ratios)
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # a label's letters may be missing from the font
        figure.savefig(file, format=suffix[1:], dpi=120, metadata={FORMATS[suffix]: MAKER})
    return file.getvalue()


def _confusion(axes: Axes, score: Score) -> None:
    truths, answers, counts = score.confusion()
    shares = counts / counts.sum(axis=1, keepdims=True)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set(title="Confusion matrix", xlabel="answer", ylabel="truth")
    if max(counts.shape) <= MOST_NAMED:
        names = [[printable(name)[:24] for name in side] for side in (answers, truths)]
        axes.set_xticks(range(len(answers)), names[0], rotation=45, ha="right", parse_math=False)
        axes.set_yticks(range(len(truths)), names[1], parse_math=False)
        for row, column in zip(*np.nonzero(counts), strict=True):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour, size=8)


def _values(axes: Axes, score: Score) -> None:
    truth = score.truth[score.given]
    axes.plot(truth, truth + score.errors, ".", color=KNOWN_COLOUR, alpha=0.5, rasterized=True)
    axes.axline((score.truth[0], score.truth[0]), slope=1, color="black", linewidth=1)
    axes.set(title="Answers against the truth", xlabel="truth", ylabel="answer")


def _ratios(axes: Axes, known: Floats, unknown: Floats) -> None:
    bins = np.geomspace(LOWEST_RATIO, max(known.max(initial=0), unknown.max(initial=0), 2) * 1.1, 50)
    for name, ratios, colour in ("known", known, KNOWN_COLOUR), ("unknown", unknown, UNKNOWN_COLOUR):
        if len(ratios):
            shares, label = (
                np.full(len(ratios), 1 / len(ratios)),
                f"{name}: {np.mean(ratios >= 1):.1%} accepted",
            )
            axes.hist(
                np.maximum(ratios, LOWEST_RATIO),
                bins.tolist(),
                weights=shares,
                color=colour,
                alpha=0.6,
                label=label,
            )
    axes.axvline(1, color="black", label="margin")
    axes.set(
        xscale="log", title="Scores", xlabel="the best class's output over its margin", ylabel="share of rows"
    )
    axes.legend()

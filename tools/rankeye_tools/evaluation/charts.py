"""The report's charts, as SVG."""

import io
from collections import Counter
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import FuncFormatter, PercentFormatter

from rankeye.locate.cascade import STEPS
from rankeye.locate.detector import Detector
from rankeye_tools.evaluation.trials import Trial, rates

INK, ACCENT = "#1f5fa8", "#c2410c"


def _svg(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="svg", bbox_inches="tight", metadata={"Date": None})
    return file.getvalue()


def trade_off(trials: Sequence[Trial]) -> bytes:
    """Known frames named against strangers' frames named, as the threshold moves. Both kinds must occur."""
    strangers = np.sort([trial.score for trial in trials if not trial.known])[::-1]
    known = np.sort([trial.score if trial.right else -np.inf for trial in trials if trial.known])
    named = 1 - np.searchsorted(known, strangers, side="right") / len(known)
    figure = Figure(figsize=(6, 3.6))
    axes = figure.subplots()
    axes.step(np.arange(len(strangers) + 1) / len(strangers), [*named, named[-1]], where="post", color=INK)
    at = rates(trials)
    point = at["strangers named"] or 0, at["named"] or 0
    axes.plot(*point, "o", color=ACCENT, clip_on=False, label="this bundle's margin")
    axes.set_xscale("symlog", linthresh=10.0 ** min(-np.floor(np.log10(len(strangers))), -1), linscale=0.4)
    axes.set(
        xlim=(0, 1), ylim=(0, 1.02), xlabel="strangers' frames named", ylabel="known frames rightly named"
    )
    axes.xaxis.set_major_formatter(FuncFormatter(lambda rate, _: f"{100 * rate:g}%"))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    return _svg(figure)


def detector_tests(detector: Detector, aspect: float) -> bytes:
    """An arrow for each histogram entry that the tests multiply, as in the thesis's Figure 9.5."""
    more: Counter[tuple[int, ...]] = Counter()
    less: Counter[tuple[int, ...]] = Counter()
    tests = detector.tests
    tables, entries = np.array(tests.tables, int).reshape(-1, STEPS), np.array(tests.entries).reshape(-1, 3)
    for table, factors in zip(tables, np.split(entries, list(tests.firsts))[1:-1], strict=True):
        slope = int(table[len(table) // 2 :].sum() - table[: len(table) // 2].sum())
        for entry in factors.tolist():
            (more if slope >= 0 else less)[tuple(entry)] += abs(slope)
    columns, rows, width = int(detector.columns), int(detector.rows), int(detector.span) / 8
    figure = Figure(figsize=(7, 4))
    panels = zip(
        figure.subplots(1, 2),
        (more, less),
        ("edges expected", "edges not expected"),
        (INK, ACCENT),
        strict=True,
    )
    for axes, weights, title, colour in panels:
        if weights:
            column, row, direction = np.array(list(weights)).T
            length = 0.3 + 0.6 * np.array(list(weights.values())) / max(1, *more.values(), *less.values())
            across, down = length * np.cos(direction * np.pi / 4), length * np.sin(direction * np.pi / 4)
            axes.quiver(
                column + 0.5, row + 0.5, across, down, angles="xy", scale_units="xy", scale=1, color=colour
            )
        corner = (columns - width) / 2, (rows - aspect * width) / 2
        axes.add_patch(Rectangle(corner, width, aspect * width, fill=False, linestyle=":", color="grey"))
        axes.set(title=title, aspect="equal", xlim=(-1, columns + 1), ylim=(rows + 1, -1))
        axes.set_axis_off()
    return _svg(figure)

"""The manual's one chart, drawn from its own tables so that the two cannot differ."""

import re
from pathlib import Path

from matplotlib.figure import Figure

ROWS = ("A BioID frame", "A scene without a face", "640x480, 1 face", "1920x1080, 1 face")
COLOURS = ("#1f5fa8", "#9ca3af", "#6b7280", "#c2410c")


def draw(page: Path, picture: Path) -> None:
    """Draw the times in the ROWS of the tables on `page` as bars, and save them to `picture`."""
    lines = [
        [cell.strip() for cell in line.split("|")[1:-1]] for line in page.read_text("utf-8").splitlines()
    ]
    systems = next(cells[1:] for cells in lines if cells[:1] == ["Time to identify"])
    figure = Figure(figsize=(8, 6), layout="constrained")
    for axes, label in zip(figure.subplots(len(ROWS)), ROWS, strict=True):
        texts = next(cells[1:] for cells in lines if cells[:1] == [label])
        times = [float(text.split()[0]) * (1000 if re.match(r"\S+ s", text) else 1) for text in texts]
        axes.bar_label(axes.barh(systems, times, color=COLOURS), texts, padding=4)
        axes.set(xlim=(0, 1.3 * max(times)), xticks=[])
        axes.set_title(label, loc="left", fontweight="bold")
        axes.invert_yaxis()
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(picture, dpi=90)

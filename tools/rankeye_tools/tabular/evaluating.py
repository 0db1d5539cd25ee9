"""`evaluate` for a table's bundle: its score on labelled logs, as text, JSON or a page of HTML."""

import json
from collections.abc import Sequence

import numpy as np

from rankeye import bundle
from rankeye.files import write_atomically
from rankeye_models.kernels import Floats
from rankeye_models.novelty import NORMAL
from rankeye_tools.tabular.answering import TableModel
from rankeye_tools.tabular.examples import Examples
from rankeye_tools.tabular.logs import Wanted, read_logs
from rankeye_tools.tabular.scoring import Score, margin_ratios, on_features
from rankeye_tools.tabular.table import TableFormat
from rankeye_tools.terminal import complain, counted, printable


def evaluate_logs(
    top: bundle.Section,
    sources: Sequence[str],
    target: str | None,
    form: TableFormat,
    as_json: bool,
    html: str | None,
) -> None:
    """The truth is the `target` column, or the bundle's own, or else each file's folder."""
    model = TableModel(top)
    machine = model.machine
    # The folders that a one-class machine was fitted on count as normal.
    one_class = machine.labels == [NORMAL] and top.has("training")
    normal = top.child("training").texts("taught") if one_class else []
    task, known = "classes" if machine.labels else "value", [*map(str, machine.labels), *normal]
    wanted = Wanted(task, target or machine.target or None, form=form, known=known)
    log = read_logs(sources, wanted, complain, model.columns)
    examples = Examples.of(log, top.fields.get("windows"))
    truth = examples.y
    if normal:
        truth = np.array([NORMAL if label in normal else label for label in truth], object)
    score = Score.of(on_features(top), examples.x, truth)
    if machine.labels and not score.known.any():
        complain(f"no row is of a class that the bundle knows, such as {score.labels[0]!r}; see --target")
    unit = "window" if machine.window else "row"
    headline = f"{counted(len(truth), unit)}: {score.summary()}"
    if html:
        ratios = margin_ratios(top, examples.x) if score.refuses else None
        write_atomically(html, _page(f"{top.where} on {', '.join(sources[:3])}", headline, score, ratios))
    print(_as_json(score, unit) if as_json else _as_text(headline, score))


def _as_json(score: Score, unit: str) -> str:
    fields: dict[str, object] = {f"{unit}s": len(score.truth), **score.figures()}
    if score.labels:
        truths, answers, counts = score.confusion()
        fields["confusion"] = {"truths": truths, "answers": answers, "counts": counts.tolist()}
    return json.dumps(fields)


def _as_text(headline: str, score: Score) -> str:
    if not score.labels:
        return headline
    truths, answers, counts = score.confusion()
    rows = [["truth \\ answer", *map(printable, answers)]]
    rows += [[printable(truth), *map(str, row)] for truth, row in zip(truths, counts, strict=True)]
    first, *rest = (max(map(len, column)) for column in zip(*rows, strict=True))
    matrix = ["  ".join([name.ljust(first), *map(str.rjust, cells, rest)]) for name, *cells in rows]
    return "\n".join([headline, "", *matrix])


def _page(title: str, headline: str, score: Score, ratios: Floats | None) -> bytes:
    from rankeye_tools.evaluation import html
    from rankeye_tools.tabular.plots import draw

    parts = [
        html.HEAD,
        f"<title>{html.text(title)}</title><h1>{html.text(title)}</h1><p>{html.text(headline)}</p>",
    ]
    if score.labels:
        truths, answers, counts = score.confusion()
        rows = []
        for truth, row in zip(truths, counts.tolist(), strict=True):
            expected = answers.index(truth) if truth in score.labels else len(answers) - 1
            styles = ["right" if n == expected else "wrong" for n in range(len(row))]
            rows.append(
                (
                    truth,
                    [
                        f'<td class="{s}">{n}</td>' if n else "<td></td>"
                        for n, s in zip(row, styles, strict=True)
                    ],
                )
            )
        parts += ["<h2>Confusion matrix</h2>", html.table(["truth", *answers], rows)]
    sides = None if ratios is None else (ratios[score.known], ratios[~score.known])
    parts.append(html.image("png", draw(score, sides, ".png"), "Charts of the answers"))
    return "\n".join(parts).encode(errors="backslashreplace")

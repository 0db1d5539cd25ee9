"""The evaluation on pictures, as one HTML page."""

import io
from bisect import insort
from collections import Counter
from collections.abc import Iterator, Sequence

from rankeye import Recognizer, Sighting
from rankeye.image.pose import ONE
from rankeye.locate.finder import Finder
from rankeye_sensor import Frame
from rankeye_tools.evaluation import charts, html
from rankeye_tools.evaluation.trials import Trial, named_at, percent, summary
from rankeye_tools.media.annotation import annotate

SHOWN = 8  # frames of each kind of error
MATRIX_NAMES = 40  # past this, the matrix shows only those who were confused
MISNAMED, REFUSED, MISSED = KINDS = "Given a wrong name", "Known, but refused", "Nothing found"


class WorstFrames:
    """The worst few frames of each kind of error, as HTML. The others are never drawn."""

    def __init__(self) -> None:
        self.kept: dict[str, list[tuple[float, str]]] = {kind: [] for kind in KINDS}

    def offer(self, trial: Trial, frame: Frame, sightings: Sequence[Sighting]) -> None:
        if trial.name not in (None, trial.person):
            kept, rank = self.kept[MISNAMED], -trial.score
        elif not trial.found:
            kept, rank = self.kept[MISSED], 0.0
        elif trial.known and trial.name is None:
            kept, rank = self.kept[REFUSED], trial.score
        else:
            return
        if len(kept) < SHOWN or rank < kept[-1][0]:
            picture, file = annotate(frame, sightings), io.BytesIO()
            picture.thumbnail((448, 448))
            picture.save(file, "JPEG")
            when = "" if frame.time is None else f" at {frame.time:.2f} s"
            caption = f"<b>{html.text(trial.person)}</b><br>{html.text(frame.origin)}{when}"
            image = html.image("jpeg", file.getvalue(), f"A frame of {trial.person}")
            insort(kept, (rank, f"<figure>{image}<figcaption>{caption}</figcaption></figure>"))
            del kept[SHOWN:]


def _confusion(trials: Sequence[Trial], names: Sequence[str]) -> str:
    counts = Counter((trial.person, trial.found, trial.name) for trial in trials)
    people = {trial.person: trial.known for trial in trials}
    if len(names) > MATRIX_NAMES:
        confused = [(person, name) for person, _, name in counts if name not in (None, person)]
        people = {person: people[person] for person, _ in confused}
        names = sorted({name for pair in confused for name in pair} & set(names))

    def cells(person: str) -> Iterator[str]:
        for name in [*names, None]:
            count, expected = counts[person, True, name], person if people[person] else None
            style = "right" if name == expected else "wrong" if name else ""
            yield f'<td class="{style}">{count}</td>' if count else "<td></td>"
        yield f"<td>{counts[person, False, None] or ''}</td>"

    return html.table(
        ["shown", *names, "refused", "not found"], ((person, cells(person)) for person in people)
    )


def page(title: str, model: Recognizer, trials: Sequence[Trial], worst: WorstFrames) -> bytes:
    header, *rows = summary(trials)
    parts = [html.HEAD, f"<title>{html.text(title)}</title><h1>{html.text(title)}</h1>"]
    parts.append(html.table(header, ((row[0], (f"<td>{cell}</td>" for cell in row[1:])) for row in rows)))
    parts.append("<h2>Error trade-off</h2>")
    if (at_one_percent := named_at(trials, 0.01)) is None:
        parts.append("<p>This needs frames both of names that the bundle knows and of strangers.</p>")
    else:
        parts += [
            f"<p>Where 1% of strangers' frames are named, {percent(at_one_percent)} of known frames are.",
            "<code>train --false-accepts</code> moves the margin along the curve.</p>",
            html.image("svg+xml", charts.trade_off(trials), "Known frames named against strangers named"),
        ]
    parts += ["<h2>Confusion matrix</h2>", _confusion(trials, model.names), "<h2>The worst frames</h2>"]
    for kind, kept in worst.kept.items():
        parts += [f"<h3>{kind}</h3>", "".join(figure for _, figure in kept) or "<p>None.</p>"]
    if isinstance(finder := model.extractor.locator, Finder) and finder.detector:
        chart = charts.detector_tests(finder.detector, int(finder.aspect) / ONE)
        parts += [
            "<h2>What the detector tests</h2><p>Each arrow is one histogram entry in a product.",
            "It points from dark to bright, and is longer the more it counts. The box is dotted.</p>",
            html.image("svg+xml", chart, "The positions and directions that the detector tests"),
        ]
    return "\n".join(parts).encode(errors="backslashreplace")

"""Measure a bundle on labelled photos or logs. Names that it does not know count as strangers."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence

from tqdm import tqdm

from rankeye import Recognizer, bundle
from rankeye.files import write_atomically
from rankeye_tools.evaluation.trials import Trial, judge, named_at, rates, summary
from rankeye_tools.media.folders import list_people
from rankeye_tools.media.options import Skipped, add_rotate
from rankeye_tools.media.sources import open_source
from rankeye_tools.options import add_min_size, min_size_in
from rankeye_tools.tabular.table import TableFormat, add_table_options
from rankeye_tools.terminal import blaming, complain, printable


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("bundle", metavar="BUNDLE", help="a file written by rankeye train, or by fit")
    parser.add_argument(
        "sources",
        nargs="+",
        metavar="DATA",
        help="a folder with a folder for each name, not those trained on; or logs, as for fit",
    )
    parser.add_argument(
        "--html", metavar="REPORT", help="also write a report, with charts and the worst frames"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_min_size(parser)
    add_rotate(parser)
    parser.add_argument("--target", metavar="COLUMN", help="a log's true answers (default: as it was fitted)")
    add_table_options(parser)


def run(options: Namespace) -> int:
    if options.html and not options.html.lower().endswith((".html", ".htm")):
        raise ValueError(f"{options.html}: the report's name must end in .html")
    top = bundle.read(options.bundle)
    if top.fields.get("kind") == "machine":
        from rankeye_tools.tabular.evaluating import evaluate_logs

        form = TableFormat.of(options)
        evaluate_logs(top, options.sources, options.target, form, options.json, options.html)
        return 0
    if len(options.sources) > 1:
        raise ValueError("give one folder of photos, with a folder in it for each name")
    return _evaluate_photos(Recognizer(top), options.sources[0], options)


def _evaluate_photos(model: Recognizer, photos: str, options: Namespace) -> int:
    if options.html:
        from rankeye_tools.evaluation import report

        worst = report.WorstFrames()
    people = list_people(photos, complain)
    trials, known, skipped = [], set(model.names), Skipped()
    files = [(person, path) for person, paths in people.items() for path in paths]
    for person, path in tqdm(files, unit=" files", leave=False, disable=None):
        try:
            for frame in open_source(path, rotate=options.rotate):
                with blaming(path):
                    sightings = model.identify(
                        frame.pixels, min_size_in(frame, options.min_size) or model.finest
                    )
                trials.append(judge(person, person in known, sightings))
                if options.html:
                    worst.offer(trials[-1], frame, sightings)
        except ValueError as error:
            with tqdm.external_write_mode():
                skipped(error)
    if not trials:
        raise ValueError(f"{photos}: the folder holds no readable picture or video")
    if options.html:
        page = report.page(f"{options.bundle} on {photos}", model, trials, worst)
        write_atomically(options.html, page, private=True)  # it shows faces
    print(_as_json(trials, people) if options.json else _as_text(trials))
    return skipped.status


def _as_json(trials: Sequence[Trial], people: Iterable[str]) -> str:
    overall = {"frames": len(trials), **rates(trials), "named at 1%": named_at(trials, 0.01)}
    each = {person: rates([trial for trial in trials if trial.person == person]) for person in people}
    return json.dumps(overall | {"people": each})


def _as_text(trials: Sequence[Trial]) -> str:
    rows = [list(map(printable, row)) for row in summary(trials)]
    first, *rest = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([name.ljust(first), *map(str.rjust, cells, rest)]) for name, *cells in rows)

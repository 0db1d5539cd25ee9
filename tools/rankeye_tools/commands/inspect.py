"""Check a bundle, and tell what it holds and what each part weighs."""

import argparse
import json
import os
from collections import Counter
from itertools import groupby
from typing import Any

import msgpack

from rankeye import Machine, Recognizer, bundle
from rankeye.bundle import Section
from rankeye_models.gallery.origins import read_origins
from rankeye_tools.answers import advise_retraining
from rankeye_tools.terminal import counted, printable

# A bundle's kind, and the class that checks it in full.
READERS = {"recognizer": Recognizer, "machine": Machine}
LISTED = 5  # files of one folder, at most, get a line each; --json lists them all


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", metavar="BUNDLE", help="a .rkb file")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(options: argparse.Namespace) -> None:
    top = bundle.read(options.bundle)
    model = READERS[top.choice("kind", tuple(READERS))](top)
    summary = {
        "kind": top.fields["kind"],
        "format": top.version,
        "bytes": os.path.getsize(options.bundle),
        "names": top.fields.get("names", []),
        "parts": {
            name: {"bytes": len(msgpack.packb(part)), "settings": _settings(part)}
            for name, part in top.fields.items()
            if isinstance(part, dict) or name == "searches"
        },
    }
    if isinstance(model, Machine):
        summary |= _machine(model)
    elif isinstance(model, Recognizer):
        advise_retraining(options.bundle, model)
        summary |= _gallery(top, model.names) if top.has("gallery") else {}
    for line in [json.dumps(summary)] if options.json else _lines(options.bundle, summary):
        print(printable(line))


def _machine(model: Machine) -> dict[str, Any]:
    names = model.columns or [""] * len(model.ranges)
    columns = [
        {"name": n, "low": low, "high": high} for n, (low, high) in zip(names, model.ranges, strict=True)
    ]
    windows = {"window": model.window, "step": model.step} if model.window else {}
    return {"names": model.labels, "target": model.target, "rule": model.rule, "columns": columns, **windows}


def _gallery(top: Section, names: list[str]) -> dict[str, Any]:
    """Each name's views, and each refused individual's, counted by where and when they were added."""
    views: dict[str, list[Any]] = {name: [] for name in names}
    refused = []
    for output, origins in enumerate(read_origins(top)):
        counts = sorted(Counter((origin.when, origin.where) for origin in origins.views).items())
        rows = [{"from": where or None, "added": when or None, "count": n} for (when, where), n in counts]
        if output < len(names):
            views[names[output]] += rows
        else:
            refused.append(rows)
    return {"names": list(views), "views": views, "refused": refused}


def _view_lines(rows: list[dict[str, Any]]) -> list[str]:
    """A line for each source, but one for all the files of a folder that gave many on one day."""
    lines = []
    for (added, folder), group in groupby(
        rows, lambda row: (row["added"], os.path.dirname(row["from"] or ""))
    ):
        sources = [(row["count"], row["from"] or "a source that was not recorded") for row in group]
        if folder and len(sources) > LISTED:
            sources = [(sum(count for count, _ in sources), f"{len(sources)} files in {folder}")]
        when = f", added {added}" if added else ""
        lines += [f"    {counted(count, 'view')} from {source}{when}" for count, source in sources]
    return lines


def _settings(part: dict[str, Any] | list[Any]) -> dict[str, Any]:
    if isinstance(part, list):
        return {"count": len(part)}
    return {key: value for key, value in part.items() if isinstance(value, int | float | str)}


def _lines(path: str, summary: dict[str, Any]) -> list[str]:
    lines = [
        f"{path}: a {summary['kind']} in format {summary['format']}, {counted(summary['bytes'], 'byte')}"
    ]
    if names := summary["names"]:
        lines += ["", f"{counted(len(names), 'name')}:"]
        for name in names:
            lines += [f"  {name}", *_view_lines(summary.get("views", {}).get(name, []))]
    if refused := summary.get("refused"):
        lines += ["", f"{counted(len(refused), 'look-alike')} to refuse:"]
        for number, rows in enumerate(refused, 1):
            lines += [f"  {number}", *_view_lines(rows)]
    if columns := summary.get("columns"):
        lines += ["", f"Target: {summary['target'] or 'not named'}", f"Rule: {summary['rule']}"]
        lines += ["", f"{counted(len(columns), 'column')}:"]
        lines += [f"  {c['name'] or n + 1}: {c['low']:.7g} to {c['high']:.7g}" for n, c in enumerate(columns)]
    lines += ["", f"{'Part':12}{'Bytes':>11}{'Share':>7}  Settings"]
    for name, part in summary["parts"].items():
        settings = " ".join(f"{key}={value}" for key, value in part["settings"].items())
        lines.append(
            f"{name:12}{part['bytes']:11,}{part['bytes'] / summary['bytes']:7.0%}  {settings}".rstrip()
        )
    return lines

"""Answer for each row of a table, or of standard input as the rows come."""

import argparse
import csv
import json
import sys
from collections.abc import Callable
from itertools import combinations
from typing import Any

from rankeye import Machine
from rankeye_tools.tabular.matching import positions_for
from rankeye_tools.tabular.numbers import is_number
from rankeye_tools.tabular.table import TableError, add_table_options, open_table
from rankeye_tools.terminal import complain, printable

UNKNOWN = "unknown"

Answer = dict[str, Any]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", metavar="BUNDLE", help="a file written by rankeye fit, or by export")
    parser.add_argument(
        "table", metavar="TABLE", nargs="?", default="-", help="CSV or libsvm text (default: standard input)"
    )
    parser.add_argument(
        "--scores", action="store_true", help="add the probabilities, the error bar or the decision values"
    )
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each row")
    add_table_options(parser)


def run(options: argparse.Namespace) -> int:
    machine = Machine.load(options.bundle)
    status = 0
    with open_table(options.table, options, machine.columns, len(machine.ranges)) as table:
        positions = positions_for(table, machine, options.ignore)
        extras, measure = _extras(machine) if options.scores else ([], lambda values: [])
        write = _write_json if options.json else _csv_writer(machine, extras)
        for row in table.rows(positions):
            answer: Answer = {"row": row.line, "answer": None}
            try:
                values = table.numbers(row, positions)
            except TableError as error:  # one bad reading must not end a sensor's stream
                status, answer["problem"] = 1, str(error)
            else:
                answer["answer"] = machine.predict(values)
                if answer["answer"] is None and (reason := machine.outside(values)):
                    answer["problem"] = f"{table.name}: row {row.line}: no answer: {reason}"
                elif extras:
                    answer["scores"] = dict(zip(extras, measure(values), strict=True))
            write(answer)
            if "problem" in answer or not table.whole:
                sys.stdout.flush()
            if "problem" in answer:
                complain(answer["problem"])
    return status


def _extras(machine: Machine) -> tuple[list[str], Callable[[list[float]], Any]]:
    """The names of the columns that --scores adds, and the function that fills them."""
    if machine.has_probabilities:
        return [f"probability {label}" for label in machine.labels], machine.probabilities
    if machine.has_deviation:
        return ["deviation"], lambda values: [machine.deviation(values)]
    if machine.rule == "value":
        raise ValueError("this model gives only a value; one fitted with --learner rvr has error bars too")
    if machine.rule == "votes":
        return [f"score {a} over {b}" for a, b in combinations(machine.labels, 2)], machine.scores
    return [f"score {label}" for label in machine.labels[machine.rule == "sign" :]], machine.scores


def _write_json(answer: Answer) -> None:
    print(json.dumps(answer))


def _csv_writer(machine: Machine, extras: list[str]) -> Callable[[Answer], None]:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_as_text, [machine.target or "answer", *extras]))
    cells = {label: _as_text(str(label)) for label in machine.labels}
    cells[None] = "" if UNKNOWN in cells else UNKNOWN

    def write(answer: Answer) -> None:
        if "problem" in answer:
            writer.writerow([""] * (1 + len(extras)))
            return
        first = cells[answer["answer"]] if machine.labels else f"{answer['answer']:.10g}"
        writer.writerow(
            [first, *(f"{score:.6g}" for score in answer["scores"].values())] if extras else [first]
        )

    return write


def _as_text(text: str) -> str:
    """A cell that neither a terminal nor a spreadsheet will obey."""
    formula = text.lstrip().startswith(("=", "+", "-", "@")) and not is_number(text)
    return "'" * formula + printable(text)

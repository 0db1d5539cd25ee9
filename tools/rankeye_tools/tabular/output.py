"""`predict`'s work: answering for logs, and printing the answers or their changes as CSV or JSON."""

import csv
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import combinations
from typing import Any

from rankeye import Machine
from rankeye.machine import UNKNOWN
from rankeye_tools.tabular.answering import Answer, TableModel
from rankeye_tools.tabular.numbers import is_number
from rankeye_tools.tabular.states import Debouncer
from rankeye_tools.tabular.table import TableFormat
from rankeye_tools.terminal import complain, printable

Fields = dict[str, Any]


class Printer:
    """Prints a line for each answer or, with `events`, for each change that lasts `hold` answers.

    `on_change` is given each such change, whether or not only those are printed.
    """

    def __init__(
        self,
        model: TableModel,
        *,
        as_json: bool,
        scores: bool,
        events: bool,
        hold: int,
        on_change: Callable[[Fields], None] | None = None,
    ) -> None:
        machine = model.machine
        self.model, self.as_json, self.events, self.on_change = model, as_json, events, on_change
        self.measure: Callable[[Any], Any]
        self.extras, self.measure = _extras(machine) if scores else (list[str](), machine.scores)
        self.debouncer = Debouncer(hold) if events or on_change else None
        self.status = 0  # 1 once a row could not be read
        self._previous: Fields = {}
        self._writer = csv.writer(sys.stdout, lineterminator="\n")
        self._cells = {label: _as_text(str(label)) for label in machine.labels}
        self._cells[None] = "" if UNKNOWN in self._cells else UNKNOWN

    def answer_logs(
        self,
        paths: Sequence[str],
        form: TableFormat,
        waiting: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        """All reading happens within `waiting`, which is where a service may be stopped."""
        answers = self._answers(paths, form)
        while True:
            with waiting():
                found = next(answers, None)
            if found is None:
                return
            path, live, answer = found
            self._show({"file": path} if len(paths) > 1 else {}, answer)
            if live or answer.problem:
                sys.stdout.flush()
            if answer.problem:
                complain(answer.problem)
                self.status |= answer.unreadable

    def _answers(self, paths: Sequence[str], form: TableFormat) -> Iterator[tuple[str, bool, Answer]]:
        for n, path in enumerate(paths):
            with self.model.columns.open(path, form) as table:
                positions = self.model.columns.positions(table, form.ignore)
                if n == 0 and not self.as_json:
                    place = (["file"] * (len(paths) > 1) + ["row"]) * self.events
                    self._writer.writerow(
                        map(_as_text, [*place, self.model.machine.target or "answer", *self.extras])
                    )
                for answer in self.model.answers(table, positions, self._bad_row, bool(self.extras)):
                    yield path, not table.whole, answer

    def _bad_row(self, problem: str) -> None:
        self.status = 1
        complain(problem)

    def _show(self, fields: Fields, answer: Answer) -> None:
        fields["row"], fields["answer"] = answer.line, answer.value
        if answer.problem:
            fields["problem"] = answer.problem
        elif answer.reason:
            fields["reason"] = answer.reason
        elif self.extras:
            fields["scores"] = dict(zip(self.extras, self.measure(answer.readings), strict=True))
        if self.debouncer and self.debouncer.changes((answer.value, bool(answer.problem))):
            event = fields | self._previous
            self._previous = {"previous": answer.value}
            if self.on_change:
                self.on_change(event)
            fields = event if self.events else fields
        elif self.events:
            return
        if self.as_json:
            print(json.dumps(fields))
            return
        cells = (
            [_as_text(str(fields[key])) for key in ("file", "row") if key in fields] if self.events else []
        )
        if answer.problem:
            cells.append("")
        else:
            cells.append(self._cells[answer.value] if len(self._cells) > 1 else f"{answer.value:.10g}")
        if self.extras:
            cells += [f"{score:.6g}" for score in fields.get("scores", {}).values()] or [""] * len(
                self.extras
            )
        self._writer.writerow(cells)


def require_states(machine: Machine) -> None:
    if not machine.labels:
        raise ValueError("this model gives a quantity, and only classes have changes of state")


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


def _as_text(text: str) -> str:
    """A cell that neither a terminal nor a spreadsheet will obey."""
    formula = text.lstrip().startswith(("=", "+", "-", "@")) and not is_number(text)
    return "'" * formula + printable(text)

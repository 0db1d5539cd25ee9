"""A table's rows, through a machine: which columns it takes, and an answer for each row or window.

This runs on the board, so it needs no numpy.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from math import nan
from typing import Any, NamedTuple

from rankeye import Machine, bundle
from rankeye.machine import UNKNOWN
from rankeye_tools.tabular.table import Table, TableError, TableFormat, numbered, open_table


class Answer(NamedTuple):
    line: int  # of the row, or of a window's last row
    value: Any  # the label or the quantity; None for unknown, or if there is a problem
    readings: Any  # the row or the window, if `Machine.scores` is wanted of it and can be had
    problem: str | None = None  # why there is no answer
    reason: str | None = None  # why it is unknown, if it is out of range
    unreadable: bool = False  # the problem is the row's text, rather than its values


class ModelColumns(NamedTuple):
    """The columns that a model takes, and those of the log that it was fitted on, which may be more."""

    names: list[str]  # empty if they have none
    width: int
    target: str
    log_columns: list[str]
    codes: list[tuple[int, float]]  # a column's position, and a value that means no reading there
    units: list[str]  # for each column; "" if its numbers had none

    def open(self, path: str, form: TableFormat, wait: bool = False) -> AbstractContextManager[Table]:
        width = self.width
        widths = [width, width + len(form.ignore), len(self._logged()), len(self.log_columns)]
        return open_table(path, form, self.names, [width for width in widths if width], wait)

    def positions(self, table: Table, ignored: Sequence[str]) -> list[int]:
        """Where the machine's columns are: by name where both sides have names, and otherwise in order."""
        names, width = self.names, self.width
        if table.sparse:
            return [table.find(name) for name in names] if self.log_columns else list(range(1, width + 1))
        kept = table.others(ignored)
        in_order = not names or not table.headed or (self._numbered() and not table.has(names[0]))
        if not in_order:
            return [table.find(name) for name in names]
        if len(kept) == width:
            return kept
        if len(logged := self._logged()) == len(kept) and set(names) <= set(logged) and names:
            return [kept[logged.index(name)] for name in names]
        if names and all(map(table.has, names)):
            return [table.find(name) for name in names]
        lacking = "the model's columns have no names" if table.headed else "it has no header"
        problem = f"{len(kept)} columns, and the model takes {width}; {lacking}, so --ignore any others"
        raise TableError(f"{table.name}: {problem}, as in --ignore {table.columns[0]!r}")

    def _logged(self) -> list[str]:
        """What the logger itself writes, and so what a stream without a header may hold."""
        return [name for name in self.log_columns if name != self.target]

    def _numbered(self) -> bool:
        """Whether the log had no header."""
        return bool(self.log_columns) and self.log_columns[0] == numbered(1)


class TableModel:
    """A table's bundle, ready to answer for tables."""

    def __init__(self, section: bundle.Section) -> None:
        self.section, self.machine = section, (machine := Machine(section))
        logged = section.texts("log_columns") if section.has("log_columns") else []
        width = len(machine.ranges)
        units = section.texts("units") if section.has("units") else [""] * width
        section.require(len(units) == width, "units must be one for each column")
        self.columns = ModelColumns(
            machine.columns, width, machine.target, logged, machine.missing_codes, units
        )

    def answers(
        self, table: Table, positions: list[int], complain: Callable[[str], None], keep_readings: bool
    ) -> Iterator[Answer]:
        """An answer for each row or window, as soon as it is complete.

        `complain` is told of a bad row within a window, which is filled in from its neighbour, and of a
        table that is too short for a window.
        """
        machine, stream = self.machine, self.machine.stream()
        rows, count = table.rows(positions, self.columns.units), 0
        for count, row in enumerate(rows, 1):  # noqa: B007 (it is read after the loop)
            values, problem = table.readings(row, positions)
            for column, code in machine.missing_codes:
                if values[column] == code:
                    values[column] = nan
                    problem = (
                        problem or f"{table.place(row.line, positions[column])}: {code:g} means no reading"
                    )
            if problem:
                filled = machine.fills_missing and table.only_lacks(row, positions)
                problem = None if filled else f"{table.name}: {problem}"
            if not machine.window:
                yield (
                    Answer(row.line, None, None, problem, unreadable=True)
                    if problem
                    else self._answer(table, row.line, values)
                )
                continue
            if problem:
                complain(problem)
            if (value := stream.push(values)) is None:
                continue
            if value != UNKNOWN:
                yield Answer(row.line, value, stream.latest() if keep_readings else None)
            elif stream.lacks_readings():
                yield Answer(
                    row.line, None, None, f"{table.name}: row {row.line}: no answer: too many bad rows"
                )
            else:
                yield self._answer(table, row.line, stream.latest())
        if count < machine.window:
            complain(f"{table.name}: no answer: it has {count:,} rows, and a window takes {machine.window:,}")

    def _answer(self, table: Table, line: int, readings: Any) -> Answer:
        value = self.machine.predict(readings)
        if value is not None or (reason := self.machine.outside(readings)) is None:
            return Answer(line, value, readings)
        if self.machine.rule == "accepted":  # to a model that can say so, this is the clearest unknown of all
            return Answer(line, None, None, reason=reason)
        return Answer(line, None, None, f"{table.name}: row {line}: no answer: {reason}")

"""A table's rows as training examples. Nothing here is slow to import, so a bad table is refused at once."""

import os
import re
from argparse import Namespace
from array import array
from collections.abc import Iterator
from itertools import chain, islice
from math import isclose
from typing import NamedTuple

from rankeye_tools.tabular.layout import MOST_ABOVE, key
from rankeye_tools.tabular.numbers import is_number
from rankeye_tools.tabular.table import (
    LIBSVM_LABEL,
    LOOK_AHEAD,
    MAX_LINE,
    MAX_ROWS,
    Row,
    Table,
    TableError,
    open_table,
)

MAX_VALUES = 30_000_000  # rows times columns
MAX_BYTES = 1 << 30
MAX_CLASSES = 256
CLASS_CHECKS = (1000, 10_000, 100_000)  # rows; so that too many are refused before the table's end
MOST_NUMBERED_CLASSES = 20  # a target with more different whole numbers is taken as a quantity
SUMMARY = re.compile(r"\s*((grand |sub)?totals?|sum|average|mean):?\s*", re.IGNORECASE)
CLOCK = re.compile(r"((date|unix|up)?time(stamp)?|date|epoch|millis|id|index|row|sample)([mu]?s|\W.*)?")


class Examples(NamedTuple):
    columns: list[str]
    values: "array[float]"  # row after row
    target: str
    labels: list[str] | None  # for a classifier
    quantities: list[float] | None  # for a regression
    groups: list[str] | None
    notes: list[str]  # on what was left out, or looks wrong


def read_examples(options: Namespace, task: str | None) -> Examples:
    """`task` is that of the learner, or None to let the target decide."""
    named = [name for name in (options.target, options.group, *options.ignore) if name]
    least_rows = _count_lines(options.table) - MOST_ABOVE - 1
    _check_length(options.table, least_rows, 1)
    with open_table(options.table, options, named[:1]) as table:
        target = options.target or (LIBSVM_LABEL if table.sparse else None)
        if target is None and task != "none":
            raise TableError(f"{table.name}: name the column to learn, as in --target {table.columns[-1]!r}")
        positions = table.others([*named, target] if target else named)
        _check_length(table.name, least_rows, len(positions))
        answer = table.find(target) if target and task != "none" else None
        return _read(table, positions, answer, table.find(options.group) if options.group else None, task)


def _read(
    table: Table, positions: list[int], answer: int | None, group: int | None, task: str | None
) -> Examples:
    rows, notes = table.rows(positions), []
    opening = list(islice(rows, 3))
    if [any(map(is_number, row.cells)) for row in opening] == [False, True, True]:
        notes.append(f"row {opening.pop(0).line} is left out: it holds no numbers, so it may give the units")
    if len(opening) < 2:
        raise TableError(f"{table.name}: it has {'one row' if opening else 'no rows'}; learning needs more")
    first = table.checked(opening[0])
    numeric = [n for n in positions if is_number(first[n])]
    wordy = sorted(set(positions) - set(numeric))
    columns = [table.columns[n] for n in numeric]
    for name in columns:
        table.find(name)  # it refuses a name that two columns have

    for n in wordy:
        notes.append(f"column {table.columns[n]!r} is left out: {first[n].strip()[:40]!r} is not a number")
    values = array("d")
    lines, answers, groups = [], [], []
    for row in chain(opening, rows):
        if 0 in wordy and SUMMARY.fullmatch(row.cells[0]) and not SUMMARY.fullmatch(first[0]):
            notes.append(f"row {row.line} is left out: it sums up the others")
            continue
        values.fromlist(table.numbers(row, numeric))
        _check_wordy(table, wordy, row, opening[0])
        lines.append(row.line)
        if answer is not None:
            answers.append(table.text(row, answer))
            if len(answers) in CLASS_CHECKS:
                _are_classes(table, answer, answers, task)
        if group is not None:
            groups.append(table.text(row, group))
        _check_length(table.name, len(lines), len(numeric))
    if not numeric:
        raise TableError(f"{table.name}: no column of numbers is left to learn from")
    if _ends_in_totals(values, len(numeric)):
        notes.append(f"row {lines.pop()} is left out: it sums up the others")
        del values[-len(numeric) :], answers[-1:], groups[-1:]
    for name in _drop_clocks(columns, values):
        notes.append(f"column {name!r} is left out as a clock or a counter; to learn from it, rename it")

    target, labels, quantities = "", None, None
    if answer is not None:
        target = table.columns[answer]
        if _are_classes(table, answer, answers, task):
            labels = answers
            notes += _near_twins(labels)
        else:
            table.notice(answers[:LOOK_AHEAD])
            quantities = [table.number(line, answer, cell) for line, cell in zip(lines, answers, strict=True)]
    notes = [f"{table.name}: {note}" for note in notes]
    return Examples(columns, values, target, labels, quantities, groups or None, notes)


def _drop_clocks(columns: list[str], values: "array[float]") -> Iterator[str]:
    """Remove and name the columns that are called like a clock, and run one way.

    Classes are often recorded in turn. A clock then scores well on held-out rows, and misleads ever after.
    """
    for name in [name for name in columns if CLOCK.fullmatch(key(name))]:
        every = slice(columns.index(name), None, len(columns))
        ticks = values[every].tolist()
        if len(columns) > 1 and len(set(ticks)) >= 10 and sorted(ticks) in (ticks, ticks[::-1]):
            del values[every], columns[every.start]
            yield name


def _near_twins(labels: list[str]) -> Iterator[str]:
    """A note on labels such as "Idle" and "idle.". They stay apart, since "a" and "A" may be meant to."""
    spellings: dict[str, str] = {}
    for label in dict.fromkeys(labels):
        if (first := spellings.setdefault(key(label).rstrip("."), label)) != label and len(label) > 1:
            yield f"{first!r} and {label!r} are learnt as two classes; if they are one, spell them alike"


def _ends_in_totals(values: "array[float]", width: int) -> bool:
    """Whether the last row is each column's sum, whatever language its label is in."""
    last = values[-width:]
    if len(values) < 10 * width or not any(last):
        return False
    return all(isclose(sum(values[j:-width:width]), last[j], rel_tol=1e-4) for j in range(width))


def _check_wordy(table: Table, wordy: list[int], row: Row, first: Row) -> None:
    """A column that began with a word but holds a number is a reading, and its first cell is at fault."""
    for n in wordy:
        if is_number(row.cells[n]):
            table.number(first.line, n, first.cells[n])


def _are_classes(table: Table, position: int, cells: list[str], task: str | None) -> bool:
    """Whether the target's cells are labels. It refuses too many different ones."""
    if task == "value" or (task is None and _are_quantities(cells)):
        return False
    if (count := len(set(cells))) > MAX_CLASSES:
        problem = f"at least {count:,} different labels, and the limit is {MAX_CLASSES} classes"
        raise TableError(f"{table.name}: column {table.columns[position]!r} has {problem}")
    return True


def _are_quantities(cells: list[str]) -> bool:
    """A few words among many numbers are missing values, which must be reported and not become classes."""
    distinct = set(cells)
    numbers = [cell for cell in distinct if is_number(cell)]
    if len(numbers) <= len(distinct) / 2 or any(re.match(r"0\d", cell) for cell in numbers):
        return False
    fractional = any(re.search(r"[.,]\d*[1-9]", cell) for cell in numbers)
    return (
        len(numbers) > MOST_NUMBERED_CLASSES
        or len(numbers) > len(cells) / 2
        or (fractional and len(numbers) > 2)
    )


def _count_lines(path: str) -> int:
    """Those of a file that are not blank, up to well past the limit, far faster than reading rows."""
    if path == "-" or not os.path.isfile(path):
        return 0
    if os.path.getsize(path) > MAX_BYTES:
        raise TableError(f"{path}: larger than the limit of {MAX_BYTES >> 30} GiB")
    lines = 0
    with open(path, "rb") as file:
        while lines <= 2 * MAX_ROWS and (block := file.read(1 << 20)):
            # A spreadsheet may save a million rows of bare separators below the data.
            lines += len((block + file.readline(MAX_LINE)).translate(None, b'\t;,| "\0\v\f').split())
    return lines


def _check_length(name: str, rows: int, columns: int) -> None:
    if rows > MAX_ROWS or rows * columns > MAX_VALUES:
        raise TableError(
            f"{name}: too long; the limit is {MAX_ROWS:,} rows, and {MAX_VALUES:,} values in all"
        )

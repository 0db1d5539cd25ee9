"""Reading logs to learn from or to measure on: many files into one table, without their false readings."""

import os
import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from math import nan

import numpy as np
from numpy.typing import NDArray

from rankeye_models.kernels import Floats, Indices
from rankeye_tools.tabular import columns as judge
from rankeye_tools.tabular.answering import ModelColumns
from rankeye_tools.tabular.files import LogFile, list_logs
from rankeye_tools.tabular.layout import MOST_ABOVE, key
from rankeye_tools.tabular.numbers import is_missing, is_number
from rankeye_tools.tabular.table import (
    ENCODING_REMEDY,
    LIBSVM_LABEL,
    LOOK_AHEAD,
    MAX_LINE,
    MAX_ROWS,
    UNDECODED,
    Row,
    Table,
    TableError,
    TableFormat,
    open_table,
)
from rankeye_tools.terminal import counted

MAX_VALUES = 30_000_000  # rows times columns
MAX_BYTES = 1 << 30
MAX_CLASSES = 256
MOST_NUMBERED_CLASSES = 20  # a target with more different whole numbers is taken as a quantity
MOST_BAD = 0.2  # the share of rows, or of a folder's files, that may be skipped
MOST_LISTED = 10
FOLDER_TARGET = "class"  # what the answer is called when folders or files give it

Note = Callable[[str], None]


@dataclass(frozen=True)
class Wanted:
    """What to read from the logs."""

    task: str | None  # "classes", "value", "none", or None to let the target decide
    target: str | None = None
    group: str | None = None
    keep: Sequence[str] = ()  # columns to learn from, whatever their values look like
    form: TableFormat = field(default_factory=TableFormat)
    known: Sequence[str] = ()  # classes that a file's or a folder's name may give


@dataclass
class Log:
    """Rows in the order of their files. A bad row stays, with NaN where it lacks a reading."""

    columns: list[str]
    all_columns: list[str]  # of the first file, including those left out
    x: Floats
    target: str
    labels: NDArray[np.object_] | None  # empty where a row has none
    quantities: Floats | None
    groups: NDArray[np.object_] | None  # from a column, or the sites
    files: Indices
    names: list[str]  # of the files' folders or stems, as classes
    codes: list[tuple[int, float]]  # a column's position, and a value that means no reading there
    units: dict[str, str]  # by a column's `key`, where its numbers have one

    @property
    def column_units(self) -> list[str]:
        return [self.units.get(key(column), "") for column in self.columns]

    @property
    def good(self) -> NDArray[np.bool_]:
        good = ~np.isnan(self.x).any(axis=1)
        if self.quantities is not None:
            good &= ~np.isnan(self.quantities)
        for texts in self.labels, self.groups:
            good &= True if texts is None else texts != ""
        return np.asarray(good)


def read_logs(sources: Sequence[str], wanted: Wanted, note: Note, model: ModelColumns | None = None) -> Log:
    """The logs, with the columns that are worth learning from or, given a `model`, with those that it takes.

    `note` is told what was left out. With a model, a table that lacks the target gets its folder's class.
    """
    files = list_logs(sources, wanted.known)
    reader = _Reader(wanted, note, model, _least_rows(files))
    failures = []
    for file in files:
        try:
            reader.read(file)
        except TableError as error:
            if file.named or isinstance(error, _LimitError):
                raise
            failures.append(error)
    if len(failures) > max(1, MOST_BAD * len(files)) or len(failures) == len(files):
        raise failures[0]
    for failure in failures:
        note(f"{failure}; the file is passed over")
    return reader.finish(sources[0] if len(files) > 1 else reader.paths[0])


class _LimitError(TableError):
    pass


class _Reader:
    def __init__(self, wanted: Wanted, note: Note, model: ModelColumns | None, least_rows: int) -> None:
        self.wanted, self.note, self.model, self.least_rows = wanted, note, model, least_rows
        self.columns: list[str] = []
        self.all_columns: list[str] = []
        self.target = ""  # the column's name, if the answers come from one
        self.values, self.lines, self.quantities = array("d"), array("q"), array("d")
        self.answers: list[str] = []
        self.groups: list[str] = []
        self.problems: dict[int, str] = {}  # by row, for those with a cell that could not be read
        self.sources: list[LogFile] = []
        self.paths: list[str] = []
        self.sizes: list[int] = []
        self.wordy_notes: list[str] = []
        self.units: dict[str, str] = {}  # as in `Log`; later files must keep to them

    def read(self, file: LogFile) -> None:
        wanted, model = self.wanted, self.model
        named = [name for name in (wanted.target, wanted.group, *wanted.form.ignore) if name]
        opened = (
            model.open(file.path, wanted.form, True)
            if model
            else open_table(file.path, wanted.form, named[:1], wait=True)
        )
        with opened as table:
            target = wanted.target or (LIBSVM_LABEL if table.sparse else None)
            if model and target and not table.has(target):
                target = None
            answer = table.find(target) if target and wanted.task != "none" else None
            group = table.find(wanted.group) if wanted.group else None
            if model:
                positions = model.positions(table, [*wanted.form.ignore, *([target] if target else [])])
                units = model.units
            else:
                positions = table.others([*named, target] if target else named)
                units = [self.units.get(key(table.columns[n]), "") for n in positions]
            rows = (row for row in table.rows(positions, units, answer) if any(row.cells))
            opening = list(islice(rows, LOOK_AHEAD))
            if not opening:
                raise TableError(f"{table.name}: it has no rows of numbers")
            if model:
                self.columns = model.names or [table.columns[n] for n in positions]
            else:
                positions = self._numeric_columns(table, positions, opening)
            self.units |= {key(table.columns[n]): unit for n, unit in table.units.items()}
            self.all_columns = self.all_columns or table.columns
            self.target = self.target or ("" if answer is None else table.columns[answer])
            start = len(self.lines)
            self._read_rows(table, chain(opening, rows), positions, answer, group, file.label)
            self.sources.append(file)
            self.paths.append(table.name)
            self.sizes.append(len(self.lines) - start)

    def _numeric_columns(self, table: Table, positions: list[int], opening: list[Row]) -> list[int]:
        """The first file's columns in which numbers outnumber words. Later files must have them too."""
        if self.columns:
            by_name = table.headed or table.sparse or len(table.columns) != len(self.all_columns)
            return [table.find(name) if by_name else self.all_columns.index(name) for name in self.columns]
        numeric, notes = [], []
        sample = [
            row for row in opening[:: 1 + len(opening) * len(positions) // 20_000] if not table.misshapen(row)
        ]
        if not sample:
            raise TableError(f"{table.name}: {table.misshapen(opening[0])}")
        for n in positions:
            cells = [row.cells[n] for row in sample if not is_missing(row.cells[n])]
            words = [cell.strip()[:40] for cell in cells if not is_number(cell)]
            if len(words) <= len(cells) / 2:
                numeric.append(table.find(table.columns[n]))  # it refuses a name that two columns have
            else:
                notes.append(
                    f"{table.name}: column {table.columns[n]!r} is left out: {words[0]!r} is not a number"
                )
        if not numeric:
            raise TableError(f"{table.name}: no column of numbers is left to learn from")
        self.wordy_notes = notes
        self.columns = [table.columns[n] for n in numeric]
        return numeric

    def _read_rows(
        self,
        table: Table,
        rows: Iterator[Row],
        positions: list[int],
        answer: int | None,
        group: int | None,
        label: str,
    ) -> None:
        most = min(MAX_ROWS, MAX_VALUES // len(positions))
        if self.least_rows > most:
            raise _too_long(table.name)
        read: dict[str, tuple[str, float]] = {}  # each different target cell, as a label and as a quantity
        for row in rows:
            values, problem = table.readings(row, positions)
            if problem:
                self.problems[len(self.lines)] = problem
            self.values.fromlist(values)
            self.lines.append(row.line)
            text, quantity = label, nan
            if answer is not None:
                cell = "" if problem and table.misshapen(row) else row.cells[answer]
                if cell not in read:
                    read[cell] = table.text(row, answer), table.quantity(row, answer)
                text, quantity = read[cell]
                if len(self.lines) in (1000, 10_000):  # so that too many classes are refused early
                    self._are_classes(table.name, {text for text, _ in read.values()})
            self.answers.append(text)
            self.quantities.append(quantity)
            if group is not None:
                self.groups.append(table.text(row, group))
            if len(self.lines) > most:
                raise _too_long(table.name)

    def _are_classes(self, name: str, distinct: set[str]) -> bool:
        task = self.wanted.task
        if task == "value" or (task is None and self.target and _are_quantities(distinct, len(self.lines))):
            return False
        if len(distinct - {""}) > MAX_CLASSES:
            problem = f"at least {len(distinct):,} different labels, and the limit is {MAX_CLASSES} classes"
            raise _LimitError(f"{name}: {self.target or 'the folder'!r} has {problem}")
        return True

    def finish(self, name: str) -> Log:
        x = np.frombuffer(self.values).reshape(-1, len(self.columns))
        files = np.repeat(np.arange(len(self.sizes)), self.sizes)
        names = list(dict.fromkeys(file.label for file in self.sources))
        groups = np.array(self.groups, object) if self.wanted.group else None
        if not (self.wanted.group or self.target) and len({file.site for file in self.sources}) > 1:
            groups = np.array([file.site for file in self.sources], object)[files]
        log = Log(
            self.columns, self.all_columns, x, self.target, None, None, groups, files, names, [], self.units
        )
        if self.wanted.task != "none":
            self._take_answers(log, name)
        for text in self.wordy_notes:
            self.note(text)
        if self.model:
            log.codes = self.model.codes
            for column, code in log.codes:
                self._blank(x[:, column], code, log.columns[column], name)
        else:
            self._judge_columns(log, name)
        self._report_bad_rows(log, name)
        return log

    def _take_answers(self, log: Log, name: str) -> None:
        by_folder = self.wanted.task != "value" and (self.model or len(log.names) > 1)
        if not self.target and not by_folder:
            example = f"as in --target {self.all_columns[-1]!r}"
            raise TableError(f"{name}: name the column to learn, {example}, or give a folder for each class")
        log.target = self.target or FOLDER_TARGET
        counts = Counter(self.answers)
        if not self._are_classes(name, set(counts)):
            log.quantities = np.frombuffer(self.quantities)
            for value in judge.false_readings(log.quantities, None):
                self._blank(log.quantities, value, log.target, name)
            return
        if any(UNDECODED in label and count > 1 for label, count in counts.items()) or (
            len(self.lines) < 20 and UNDECODED in "".join(counts)
        ):
            raise TableError(f"{name}: its labels are not text in its encoding; {ENCODING_REMEDY}")
        meant = same_class(counts, self.wanted.known)
        for label, usual in meant.items():
            self.note(f"{name}: {label!r} is taken as {usual!r}")
        meant = dict.fromkeys(_damaged_labels(counts) if self.target else (), "") | meant
        log.labels = np.array([meant.get(label, label) for label in self.answers], object)

    def _judge_columns(self, log: Log, name: str) -> None:
        if judge.ends_in_totals(log.x):
            self.problems[len(log.x) - 1] = f"row {self.lines[-1]} sums up the others"
            log.x[-1] = nan
        classes = None if log.labels is None else np.unique(log.labels.astype(str), return_inverse=True)[1]
        if missing := [column for column in self.wanted.keep if key(column) not in map(key, log.columns)]:
            raise TableError(f"{name}: no column of numbers is called {missing[0]!r}")
        kept, clocks, codes = [], [], []
        for j, column in enumerate(log.columns):
            values = log.x[:, j]
            if key(column) in map(key, self.wanted.keep):
                kept.append(j)
                continue
            for value in judge.false_readings(values, classes):
                self._blank(values, value, column, name)
                codes.append((j, value))
            present = values[~np.isnan(values)]
            if len(present) < len(values) / 2 and len(present) < np.max(np.sum(~np.isnan(log.x), axis=0)) / 2:
                self.note(f"{name}: column {column!r} is left out: most of its rows have no reading")
            elif len(present) and np.ptp(present) == 0:
                self.note(f"{name}: column {column!r} is left out: it is always {present[0]:g}")
            elif judge.is_clock(values, log.files):
                clocks.append(j)
            else:
                kept.append(j)
        rising = [j for j in kept if judge.only_rises(log.x[:, j], log.files)]
        others = log.x[:, [j for j in kept if j not in rising] if rising else []]
        for j in (j for j in rising if key(log.columns[j]) not in map(key, self.wanted.keep)):
            if classes is not None and judge.is_needless_tally(log.x[:, j], others, log.files, classes):
                clocks.append(kept.pop(kept.index(j)))
            else:
                self.note(f"{name}: column {log.columns[j]!r} only ever rises; if it is a clock, --ignore it")
        if not kept:  # a table of x and y may well have evenly spaced x
            kept, clocks = clocks, []
            if 0 < len(kept) < len(log.columns):
                self.note(f"{name}: only {log.columns[kept[0]]!r} is left, and it looks like a clock")
        if not kept:
            raise TableError(f"{name}: no column of numbers that vary is left to learn from")
        for j in clocks:
            self.note(f"{name}: column {log.columns[j]!r} is left out as a clock or a counter (see --keep)")
        log.columns, log.x = [log.columns[j] for j in kept], log.x[:, kept]
        log.codes = [(kept.index(j), value) for j, value in codes if j in kept]

    def _blank(self, values: Floats, code: float, column: str, name: str) -> None:
        if len(rows := np.flatnonzero(values == code)):
            values[rows] = nan
            self.note(
                f"{name}: {code:.10g} in column {column!r} is no reading, in {counted(len(rows), 'row')}"
            )

    def _report_bad_rows(self, log: Log, name: str) -> None:
        bad = np.flatnonzero(~log.good)
        if len(bad) > MOST_BAD * len(log.x):
            first, gaps, hint = self._problem(log, int(bad[0])), np.isnan(log.x).sum(axis=0), ""
            if " cells, not " in first and len(bad) > len(log.x) / 2:
                hint = "; are its decimal commas unquoted?"
            elif not self.model and gaps.max() - gaps.min() > len(bad) / 2:
                hint = f"; to do without the worst column, give --ignore {log.columns[gaps.argmax()]!r}"
            raise TableError(f"{first}{hint} ({len(bad):,} of {len(log.x):,} rows are bad: too many to skip)")
        if len(log.x) - len(bad) < 2 and not self.model:
            raise TableError(f"{name}: it has one row; learning needs more")
        for row in bad[:MOST_LISTED].tolist():
            self.note(f"{self._problem(log, row)}; it is skipped")
        if len(bad) > MOST_LISTED:
            self.note(f"{name}: {len(bad):,} of {len(log.x):,} rows are skipped in all")

    def _problem(self, log: Log, row: int) -> str:
        path, place = self.paths[log.files[row]], f"row {self.lines[row]}"
        if len(lacking := np.flatnonzero(np.isnan(log.x[row]))):
            first = f"{place}, column {log.columns[lacking[0]]!r}: "
            problem = self.problems.get(row, "")
            fits = problem.startswith(first) or (problem and ", column" not in problem)
            return f"{path}: {problem if fits else first + 'no reading'}"
        if self.wanted.group and not self.groups[row]:
            return f"{path}: {place}, column {self.wanted.group!r}: the cell is empty"
        cell, kind = self.answers[row][:40], "a number" if log.labels is None else "a whole label"
        cause = f"{cell!r} is not {kind}" if cell else "the cell is empty"
        return f"{path}: {place}, column {log.target!r}: {cause}"


def _damaged_labels(counts: Counter[str]) -> set[str]:
    """Labels that come once, and are a common one cut short, run on, or with a bad byte."""
    common = [label for label, count in counts.items() if count >= 20 and label and not is_number(label)]
    once = [label for label, count in counts.items() if count == 1]
    return {
        label
        for label in once
        if UNDECODED in label or any(c.startswith(label) or label.startswith(c) for c in common)
    }


def same_class(counts: Counter[str], known: Sequence[str]) -> dict[str, str]:
    """For labels such as "Idle" and "IDLE.", or "1" and "1.0", the known or else the commonest spelling.

    Letter case may be meant where a label is short or mixes it, as with "a" and "A", or "AaBb".
    """
    usual: dict[str, str] = {}
    meant: dict[str, str] = {}
    for label in [*known, *(label for label, _ in counts.most_common())]:
        word = unicodedata.normalize("NFKC", label).rstrip(".")
        plain = word in (word.lower(), word.upper(), word.capitalize(), word.title())
        if whole := re.fullmatch(r"(-?\d+)([.,]0)?", word):
            word = whole[1]
        if whole or (plain and sum(map(str.isalpha, word)) > 2):
            first = usual.setdefault(word.casefold(), label)
            meant |= {label: first} if label != first and label not in known else {}
    return meant


def _are_quantities(distinct: set[str], rows: int) -> bool:
    """Whether a target with these different cells is a quantity. A few words among numbers are gaps."""
    numbers = [cell for cell in distinct if is_number(cell)]
    if len(numbers) <= len(distinct) / 2 or any(re.match(r"0\d", cell) for cell in numbers):
        return False
    fractional = any(re.search(r"[.,]\d*[1-9]", cell) for cell in numbers)
    return len(numbers) > min(MOST_NUMBERED_CLASSES, rows / 2) or (fractional and len(numbers) > 2)


def _least_rows(files: list[LogFile]) -> int:
    """Count lines, which is much faster than reading rows, so as to refuse too long a log at once."""
    paths = [file.path for file in files if os.path.isfile(file.path)]
    if sum(map(os.path.getsize, paths)) > MAX_BYTES:
        raise TableError(f"{paths[0]}: larger than the limit of {MAX_BYTES >> 30} GiB")
    lines = 0
    for path in paths:
        lines -= MOST_ABOVE + 1
        with open(path, "rb") as file:
            while block := file.read(1 << 20):
                # A spreadsheet may save a million rows of bare separators below the data.
                lines += len((block + file.readline(MAX_LINE)).translate(None, b'\t;,| "\0\v\f').split())
                if lines > MAX_ROWS:
                    raise _too_long(path)
    return lines


def _too_long(name: str) -> TableError:
    return _LimitError(f"{name}: too long; the limit is {MAX_ROWS:,} rows, and {MAX_VALUES:,} values in all")

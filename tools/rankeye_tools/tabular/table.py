"""The one reader of tables: CSV as spreadsheets, loggers and people save it, and libsvm's text format.

It needs no numpy, and gives each row as soon as its line has come. A damaged line spoils only its own row.
"""

import argparse
import io
import json
import os
import re
import stat
import sys
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from math import nan
from typing import NamedTuple

from rankeye_tools.tabular.layout import MAX_COLUMNS, Lines, find_layout, key, split, trimmed
from rankeye_tools.tabular.numbers import AmbiguousNumber, Numbers, is_missing, is_number, is_reading, unit_of

MAX_ROWS = 1_000_000  # to learn from; any number can be answered
MAX_LINE = 1 << 20  # characters
LOOK_AHEAD = 1000  # rows of a file that are searched for its decimal mark
UNIT_SAMPLE = 9  # rows that are searched for units after the numbers
OTHER_UNITS = 0.1  # the share of a column's rows that may be in another unit, and so be bad rows
MOST_UNIT_ROWS = 8  # under a header; more rows of words are bad rows, and not to be passed over in silence
LIBSVM_LABEL = "label"
NUMBER_STARTS = frozenset("-0123456789")
NOTHING: Iterator[str] = iter(())
UNDECODED = "\ufffd"  # what a byte becomes if it is not text in the file's encoding
ENCODING_REMEDY = 'save it as "CSV UTF-8", or name its encoding, as in --encoding cp1252'
# A serial monitor puts the time before each line: "09:00:01.004 -> ", "[09:00:01] ", or bare before cells
# that something other than a space separates.
_TIME = r"(?:[\d./-]{5,10}[ T])?\d\d?:\d\d:\d\d(?:[.:]\d+)?"
TIME_PREFIX = re.compile(rf"\[{_TIME}\] *|{_TIME} *-?> *|{_TIME}:? +(?=[^ ,;|\t]+[,;|\t])")
COLOUR = re.compile(r"\x1b\[[\d;]*m")  # for a terminal


class TableError(ValueError):
    """The table, or a row of it, cannot be read."""


class Row(NamedTuple):
    line: int  # counted from 1, as a spreadsheet would number it
    cells: list[str]


class TableFormat(NamedTuple):
    """What the user says about how to read a table."""

    ignore: Sequence[str] = ()
    decimal: str | None = None  # "point" or "comma"
    encoding: str | None = None

    @classmethod
    def of(cls, options: argparse.Namespace) -> "TableFormat":
        return cls(options.ignore, options.decimal, options.encoding)


def add_table_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ignore", action="append", default=[], metavar="COLUMN", help="leave a column out; may be repeated"
    )
    parser.add_argument(
        "--decimal", choices=("point", "comma"), help="the decimal mark, where the numbers do not show it"
    )
    parser.add_argument("--encoding", help="such as cp1252, for a file that is not UTF-8 or UTF-16")


@contextmanager
def open_table(
    path: str, form: TableFormat, names: Sequence[str], widths: Sequence[int] = (), wait: bool = False
) -> Iterator["Table"]:
    """The table at `path`, or on standard input for "-". It should have `names`, or one of the `widths`.

    A pipe is read no further than the row in hand, unless the caller can `wait` for more.
    """
    name = "standard input" if path == "-" else path
    with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
        start = file.peek(4)[:4]
        if start in (b"PK\3\4", b"\xd0\xcf\x11\xe0"):
            raise TableError(f"{name}: a workbook or an archive, not text; save the sheet as CSV")
        whole = wait or stat.S_ISREG(os.fstat(file.fileno()).st_mode)
        # A serial line may start with a zero byte, which is no sign of UTF-16.
        encoding = form.encoding or json.detect_encoding(start if whole else start.replace(b"\0", b" "))
        try:
            text = io.TextIOWrapper(file, encoding, errors="replace", newline="")
        except LookupError:
            raise TableError(f"no encoding is called {form.encoding!r}") from None
        yield Table(name, Lines(_lines(text, name, whole)), whole, form, names, widths)


def _lines(text: io.TextIOWrapper, name: str, whole: bool) -> Iterator[str]:
    while line := text.readline(MAX_LINE + 1):
        if len(line) > MAX_LINE:
            if whole:
                raise TableError(f"{name}: a line is longer than the limit of {MAX_LINE:,} characters")
            while line and line[-1] not in "\r\n":
                line = text.readline(MAX_LINE)
            line = UNDECODED
        line = COLOUR.sub("", line) if "\x1b" in line else line
        yield line[prefix.end() :] if ":" in line and (prefix := TIME_PREFIX.match(line)) else line


def tidy(text: str) -> str:
    """One spelling for texts that look alike: composed letters, and single plain spaces."""
    return unicodedata.normalize("NFC", " ".join(text.replace("\0", " ").split()))


def numbered(n: int) -> str:
    """The name of a column that no header names."""
    return f"column{n}"


def _are_units(cells: list[str], numeric: Sequence[int]) -> bool:
    """Whether the row has no number, and has words where numbers belong. A unit may be "-", but not all."""
    worded = any(not is_missing(cells[n]) for n in numeric if n < len(cells))
    return len(cells) > 1 and worded and not any(is_number(cell) or unit_of(cell) for cell in cells)


def _column_unit(rows: list[Row], position: int) -> str:
    """The unit after most of a column's first numbers, or "". Codes such as 4A and 4B have too many kinds."""
    units = (unit_of(row.cells[position]) for row in rows if position < len(row.cells))
    seen = Counter(islice(units, UNIT_SAMPLE))
    if not (unit := next((unit for unit in seen if seen[unit] > seen.total() / 2), "")):
        return ""
    seen.update(units)
    return unit if seen.total() - seen[unit] - seen[""] <= OTHER_UNITS * len(rows) else ""


def _without(units: dict[int, str], row: Row) -> Row:
    """A cell in any other unit stays as it is, and so is no number."""
    for n, unit in units.items():
        if n < len(row.cells) and unit_of(row.cells[n]) == unit:
            row.cells[n] = row.cells[n].strip().removesuffix(unit)
    return row


class Table:
    def __init__(
        self,
        name: str,
        lines: Lines,
        whole: bool,
        form: TableFormat,
        names: Sequence[str],
        widths: Sequence[int],
    ) -> None:
        self.name = name
        self.whole = whole  # reading ahead keeps nobody waiting
        self._lines = lines
        layout = find_layout(lines, names, widths, whole)
        if layout is None:
            raise TableError(f"{name}: it is empty")
        if layout.width > MAX_COLUMNS:
            raise TableError(f"{name}: {layout.width:,} columns, and the limit is {MAX_COLUMNS:,}")
        self._layout = layout
        self.sparse = not layout.delimiter  # libsvm's format
        self.headed = bool(layout.header)
        mark = "." if self.sparse else {"point": ".", "comma": ","}.get(form.decimal or "")
        self._numbers = Numbers(mark, comma_is_usual=layout.delimiter == ";", whole_file=whole)
        if self.sparse:
            self._indices = self._sparse_indices(names, widths[0] if widths else None)
            self.columns = [LIBSVM_LABEL, *map(numbered, self._indices)]
        else:
            named = list(map(tidy, trimmed(layout.header)))
            self.columns = named or [numbered(n + 1) for n in range(layout.width)]
        if whole and UNDECODED in "".join(self.columns):
            raise TableError(f"{name}: its header is not text in its encoding; {ENCODING_REMEDY}")
        self.units: dict[int, str] = {}  # by position, once `rows` has given a row
        self._places: dict[str, list[int]] = {}
        for n, column in enumerate(self.columns):
            self._places.setdefault(key(column), []).append(n)

    def has(self, name: str) -> bool:
        return key(name) in self._places

    def find(self, name: str) -> int:
        """A column's position. Letter case and spaces count only where they tell two columns apart."""
        places = self._places.get(key(name), [])
        places = [n for n in places if self.columns[n] == name] or places
        if len(places) > 1:
            raise TableError(f"{self.name}: {len(places)} columns are called {name!r}; rename one")
        if not places:
            listed = ", ".join(column[:40] for column in self.columns[:12])
            listed += ", ..." * (len(self.columns) > 12)
            has = "its columns are" if self.headed or self.sparse else "it has no header, so its columns are"
            raise TableError(f"{self.name}: no column is called {name!r}; {has} {listed}")
        return places[0]

    def others(self, names: Sequence[str]) -> list[int]:
        """The positions of all named columns but these. One without a name is an index, or is empty."""
        taken = {self.find(name) for name in names}
        return [n for n, column in enumerate(self.columns) if column and n not in taken]

    def rows(
        self, positions: Sequence[int], units: Sequence[str], target: int | None = None
    ) -> Iterator[Row]:
        """Every row, even one of empty cells. The first ones show the decimal mark.

        `units` has one for each position, so that 68 °F is no reading for a model of °C. Where it is "", the
        first rows show that too.
        """
        numeric = [*positions, *([] if target is None else [target])]
        rows = self._sparse_rows() if self.sparse else self._delimited_rows(numeric)
        ahead = list(islice(rows, LOOK_AHEAD if self.whole else 1))
        given = zip(positions, units, strict=True)
        self.units = {n: unit for n, known in given if (unit := known or _column_unit(ahead, n))}
        if self.units:
            ahead = [_without(self.units, row) for row in ahead]
            rows = (_without(self.units, row) for row in rows)
        for row in ahead:
            self._numbers.survey(row.cells, numeric)
        yield from ahead
        for row in rows:
            self._numbers.survey(row.cells, numeric)
            yield row
            if self._numbers.settled:
                yield from rows

    def readings(self, row: Row, positions: Sequence[int]) -> tuple[list[float], str | None]:
        """The row's numbers, with NaN for each that cannot be read, and what is wrong with the first such."""
        cells = row.cells
        if len(cells) != len(self.columns) and (problem := self.misshapen(row)):
            return [nan] * len(positions), problem
        if values := self._numbers.plain([cells[n] for n in positions]):
            return values, None
        values, problem = [], None
        for n in positions:
            try:
                values.append(self._numbers.read(cells[n]))
            except ValueError as error:
                if isinstance(error, AmbiguousNumber) and self.whole:
                    raise TableError(f"{self.name}: {self.place(row.line, n)}: {error}") from None
                values.append(nan)
                problem = problem or f"{self.place(row.line, n)}: {error}"
        return values, problem

    def only_lacks(self, row: Row, positions: Collection[int]) -> bool:
        """Whether each of these cells is a number or says that there is none, rather than being damaged."""
        return not self.misshapen(row) and all(
            is_reading(row.cells[n]) or is_missing(row.cells[n]) for n in positions
        )

    def quantity(self, row: Row, position: int) -> float:
        """A cell that may be a label instead, as a number, or NaN."""
        is_one = not self.misshapen(row) and is_number(row.cells[position])
        return self.readings(row, [position])[0][0] if is_one else nan

    def text(self, row: Row, position: int) -> str:
        """The cell as a label. It is empty in a row of the wrong length."""
        return "" if self.misshapen(row) else tidy(row.cells[position])

    def place(self, line: int, position: int) -> str:
        return f"row {line}, column {self.columns[position]!r}"

    def misshapen(self, row: Row) -> str | None:
        """The problem, if the row has lost or gained a cell: those after that one would be misread."""
        width, cells = len(self.columns), row.cells
        if len(cells) == width or (len(cells) > width and not "".join(cells[width:]).strip()):
            return None
        if len(cells) < width:
            return f"row {row.line} ends early, with {len(cells)} of {width} cells"
        return f"row {row.line} has {len(trimmed(cells))} cells, not {width}"

    def _delimited_rows(self, numeric: Sequence[int]) -> Iterator[Row]:
        delimiter, header, width, start = self._layout
        lines, unit_rows = self._lines, MOST_UNIT_ROWS * self.headed  # that may still follow
        empty: list[Row] = []  # held back, as a spreadsheet may save any number of them below the data
        for _ in range(start):
            lines.take()
        while (line := lines.take()) is not None:
            number = lines.taken
            cells, more = split(
                line, lines.peek(0) if self.whole and '"' in line else NOTHING, delimiter, width
            )
            if not (more or empty or unit_rows) and line[:1] in NUMBER_STARTS and cells != header:
                yield Row(number, cells)  # the usual row, which needs none of the tests below
                continue
            for _ in range(more):
                lines.take()
            first = cells[0].lstrip("\ufeff") if cells else ""
            if not (first.strip(" \t\x1a") or "".join(cells[1:]).strip()):
                if len(cells) > 1 and not self.whole:
                    yield Row(number, cells)
                elif len(cells) > 1 and len(empty) < MAX_ROWS:
                    empty.append(Row(number, []))
                continue
            comment = first.startswith("#") and len(trimmed(cells)) != len(self.columns)
            # Files that were joined, and loggers that restarted, repeat the header and its units.
            if header and first == header[0] and cells[1:] == header[1:]:
                unit_rows = MOST_UNIT_ROWS
            elif not comment and unit_rows and _are_units(cells, numeric):
                unit_rows -= 1
            elif not comment:
                if empty:
                    yield from (Row(row.line, [""] * len(self.columns)) for row in empty)
                    empty = []
                unit_rows = 0
                yield Row(number, cells)

    def _sparse_indices(self, names: Sequence[str], width: int | None) -> range:
        """libsvm counts columns from 1, but some writers count from 0."""
        if width is not None:
            return range(width) if numbered(0) in names else range(1, width + 1)
        low, high = 1, 0
        for line in islice(self._lines.peek(0), MAX_ROWS + 1):
            indices = [int(index) for index in re.findall(r"\s(\d{1,18}):", line.partition("#")[0])]
            low, high = min([low, *indices]), max([high, *indices])
            if high >= MAX_COLUMNS:
                raise TableError(f"{self.name}: it has a column {high:,}, and the limit is {MAX_COLUMNS:,}")
        return range(low, high + 1)

    def _sparse_rows(self) -> Iterator[Row]:
        places = {str(index): n + 1 for n, index in enumerate(self._indices)}
        for n, line in enumerate(iter(self._lines.take, None)):
            if not (words := line.partition("#")[0].split()):
                continue
            cells = [words[0]] + ["0"] * len(places)
            for index, _, value in (word.partition(":") for word in words[":" not in words[0] :]):
                if index in places:
                    cells[places[index]] = value
                elif index != "qid":
                    cells.append(index or ":")  # a column that the table lacks makes the row too long
            yield Row(n + 1, cells)

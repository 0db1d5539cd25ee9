"""The one reader of tables: CSV as spreadsheets and people save it, and libsvm's text format.

It needs no numpy, and gives each row as soon as its line has come.
"""

import argparse
import csv
import io
import json
import os
import re
import stat
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

from rankeye_tools.tabular.layout import MAX_COLUMNS, Lines, find_layout, key, split, trimmed
from rankeye_tools.tabular.numbers import Numbers

MAX_ROWS = 1_000_000  # to learn from; any number can be answered
MAX_LINE = 1 << 20  # characters
LOOK_AHEAD = 1000  # rows of a file that are searched for its decimal mark
LIBSVM_LABEL = "label"


class TableError(ValueError):
    """The table, or a row of it, cannot be read."""


class Row(NamedTuple):
    line: int  # counted from 1, as a spreadsheet would number it
    cells: list[str]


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
    path: str, options: argparse.Namespace, names: Sequence[str], width: int | None = None
) -> Iterator["Table"]:
    """The table at `path`, or on standard input for "-". It should have `names`, or `width` numbers."""
    name = "standard input" if path == "-" else path
    with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
        start = file.peek(4)[:4]
        if start in (b"PK\3\4", b"\xd0\xcf\x11\xe0"):
            raise TableError(f"{name}: a workbook or an archive, not text; save the sheet as CSV")
        try:
            text = io.TextIOWrapper(file, options.encoding or json.detect_encoding(start), newline="")
        except LookupError:
            raise TableError(f"no encoding is called {options.encoding!r}") from None
        whole = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
        yield Table(name, Lines(_lines(text, name)), whole, options, names, width)


def _lines(text: io.TextIOWrapper, name: str) -> Iterator[str]:
    try:
        while line := text.readline(MAX_LINE + 1):
            if len(line) > MAX_LINE:
                raise TableError(f"{name}: a line is longer than the limit of {MAX_LINE:,} characters")
            yield line
    except UnicodeError:
        remedy = 'save it as "CSV UTF-8", or name its encoding, as in --encoding cp1252'
        raise TableError(f"{name}: not {text.encoding.removesuffix('-sig')} text; {remedy}") from None


def _tidy(text: str) -> str:
    """One spelling for texts that look alike: composed letters, and single plain spaces."""
    return unicodedata.normalize("NFC", " ".join(text.replace("\0", " ").split()))


def numbered(n: int) -> str:
    """The name of a column that no header names."""
    return f"column{n}"


class Table:
    def __init__(
        self,
        name: str,
        lines: Lines,
        whole: bool,
        options: argparse.Namespace,
        names: Sequence[str],
        width: int | None,
    ) -> None:
        self.name = name
        self.whole = whole  # a file, not a stream
        self._lines = lines
        layout = find_layout(lines, names, width, len(options.ignore))
        if layout is None:
            raise TableError(f"{name}: it is empty")
        if layout.width > MAX_COLUMNS:
            raise TableError(f"{name}: {layout.width:,} columns, and the limit is {MAX_COLUMNS:,}")
        self._layout = layout
        self.sparse = not layout.delimiter  # libsvm's format
        self.headed = bool(layout.header)
        mark = "." if self.sparse else {"point": ".", "comma": ","}.get(options.decimal)
        self._numbers = Numbers(mark, comma_is_usual=layout.delimiter == ";")
        if self.sparse:
            self._indices = self._sparse_indices(names, width)
            self.columns = [LIBSVM_LABEL, *map(numbered, self._indices)]
        else:
            named = list(map(_tidy, trimmed(layout.header)))
            self.columns = named or [numbered(n + 1) for n in range(layout.width)]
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

    def rows(self, numeric: Sequence[int]) -> Iterator[Row]:
        """Every row that is not blank. The `numeric` columns of the first ones settle the decimal mark."""
        if self.sparse:
            yield from self._sparse_rows()
            return
        rows = self._delimited_rows()
        ahead = []
        for row in islice(rows, LOOK_AHEAD if self.whole else 0):
            ahead.append(row)
            cells = [row.cells[n] for n in numeric if n < len(row.cells)]
            if any(mark in "".join(cells) for mark in ".,"):
                self._numbers.notice(cells)
            if self._numbers.marks:
                break
        yield from ahead
        yield from rows

    def numbers(self, row: Row, positions: Sequence[int]) -> list[float]:
        cells = self.checked(row)
        chosen = [cells[n] for n in positions]
        return self._numbers.plain(chosen) or [self.number(row.line, n, cells[n]) for n in positions]

    def number(self, line: int, position: int, cell: str) -> float:
        try:
            return self._numbers.read(cell)
        except ValueError as error:
            raise self._error(line, position, str(error)) from None

    def notice(self, cells: Sequence[str]) -> None:
        """Let these cells, read as text, speak for the decimal mark too."""
        self._numbers.notice(cells)

    def text(self, row: Row, position: int) -> str:
        if text := _tidy(self.checked(row)[position]):
            return text
        raise self._error(row.line, position, "the cell is empty")

    def _error(self, line: int, position: int, problem: str) -> TableError:
        return TableError(f"{self.name}: row {line}, column {self.columns[position]!r}: {problem}")

    def checked(self, row: Row) -> list[str]:
        """A row of another length has lost or gained a cell, and those after it would be misread."""
        width, cells = len(self.columns), row.cells
        if len(cells) == width or (len(cells) > width and not "".join(cells[width:]).strip()):
            return cells
        if len(cells) < width:
            raise self._error(row.line, len(cells), f"the row ends early, with {len(cells)} of {width} cells")
        hint = "; are its decimal commas unquoted?" * (self._layout.delimiter == ",")
        raise TableError(f"{self.name}: row {row.line} has {len(trimmed(cells))} cells, not {width}{hint}")

    def _delimited_rows(self) -> Iterator[Row]:
        delimiter, header, _, start = self._layout
        reader = split(self._lines.read(start), delimiter)
        ended = 0
        try:
            for cells in reader:
                line, ended = start + ended + 1, reader.line_num
                first = cells[0].lstrip("\ufeff") if cells else ""
                if not (first.strip(" \t\x1a") or "".join(cells[1:]).strip()):
                    continue
                comment = first.startswith(("#", "```")) and len(trimmed(cells)) != len(self.columns)
                # Files that were joined repeat the header.
                if not comment and not (header and first == header[0] and cells[1:] == header[1:]):
                    yield Row(line, cells)
        except csv.Error as error:
            raise TableError(
                f"{self.name}: row {start + ended + 1}: {error}; is a quote left open?"
            ) from None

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
        for n, line in enumerate(self._lines.read(0)):
            if not (words := line.partition("#")[0].split()):
                continue
            cells = [words[0]] + ["0"] * len(places)
            for index, _, value in (word.partition(":") for word in words[":" not in words[0] :]):
                if index in places:
                    cells[places[index]] = value
                elif index != "qid":
                    known = f"{self._indices.start} to {self._indices.stop - 1}"
                    raise TableError(f"{self.name}: row {n + 1}: {index[:40]!r} is not a column from {known}")
            yield Row(n + 1, cells)

"""Finding a table in its file: what separates the cells, and which line is the header."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

from rankeye_tools.tabular.numbers import is_number

if TYPE_CHECKING:
    from _csv import Reader

DELIMITERS = "\t;,| "  # the rarer in text and numbers, the sooner
MAX_COLUMNS = 10_000
MOST_ABOVE = 100  # lines above the header
LIBSVM = re.compile(r"\s*[^\s,;:]+(\s+(qid|\d+):[-+.\deE]+)+\s*(#.*)?")


class Lines:
    """Lines that can be looked at before they are read. None is fetched early, so a stream never waits."""

    def __init__(self, source: Iterator[str]) -> None:
        self.source = source
        self.seen: list[str] = []

    def peek(self, start: int) -> Iterator[str]:
        for n in count(start):
            while n >= len(self.seen):
                if (line := next(self.source, None)) is None:
                    return
                self.seen.append(line)
            yield self.seen[n]

    def read(self, start: int) -> Iterator[str]:
        yield from self.seen[start:]
        yield from self.source


class Layout(NamedTuple):
    delimiter: str  # empty for libsvm's format
    header: list[str]  # empty if there is none
    width: int
    start: int  # the index of the first line after the header


def split(lines: Iterator[str], delimiter: str) -> "Reader":
    if delimiter == " ":
        lines = (line.strip(" \t\r\n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def key(name: str) -> str:
    """What is left of a name without letter case, spaces, and the signs that stand for spaces."""
    return re.sub(r"[\s_\u200b\ufeff]|(?<=\w)-", "", unicodedata.normalize("NFKC", name).casefold())


def find_layout(lines: Lines, names: Sequence[str], width: int | None, spare: int) -> Layout | None:
    """The header is the line with all the `names` or, failing that, the one above the first row of numbers.

    A row of `width` numbers, and `spare` cells of any kind, ends the search at once: on a stream the next
    may be long in coming.
    """
    keys = {key(name) for name in names}
    above: list[Layout] = []  # each earlier line, split in each way
    fallback = None
    for n in range(MOST_ABOVE + 1):
        if (line := next(lines.peek(n), None)) is None:
            break
        if LIBSVM.fullmatch(line.rstrip()):
            return Layout("", [], 0, 0)
        ways = _ways(lines, n, line)
        if ways and ways[0].width > MAX_COLUMNS:
            return ways[0]
        for way in ways:
            if keys and keys <= set(map(key, way.header)):
                if _heads_numbers(lines, way, 1 if width else 2):
                    return way
                fallback = fallback or (way if way.width > 1 else None)
        if row := _as_numbers(ways, width):
            fitting = [way for way in above if (way.delimiter, way.width) == (row.delimiter, row.width)]
            found = fitting[-1] if fitting else Layout(row.delimiter, [], row.width, n)
            if not keys or (row.width - spare == width and sum(map(is_number, row.header)) >= width):
                return fallback or found
            fallback = fallback or found
        elif line.strip():
            above += [way for way in ways if any(map(str.strip, way.header))]
    return fallback or max(above, key=lambda way: way.width, default=None)


def _ways(lines: Lines, n: int, line: str) -> list[Layout]:
    """Line n as a header, split by each delimiter that it holds."""
    ways = []
    for delimiter in [d for d in DELIMITERS if d in line.strip(" ")] or ",":
        reader = split(lines.peek(n), delimiter)
        try:
            cells = next(reader)
        except csv.Error:
            continue
        ways.append(Layout(delimiter, cells, len(cells), n + reader.line_num))
    if line.strip() and [way.delimiter for way in ways] == [" "]:  # or one column, with spaces in its name
        ways.append(Layout(",", [line.strip().strip('"')], 1, n + 1))
    return ways


def _as_numbers(ways: list[Layout], width: int | None) -> Layout | None:
    """The split that makes the line mostly numbers, if one does."""
    for way in sorted(ways, key=lambda way: way.width != width):
        numbers = sum(map(is_number, way.header))
        texts = sum(map(bool, map(str.strip, way.header))) - numbers
        if numbers > texts and (way.width > 1 or width == 1):
            return way
    return None


def _heads_numbers(lines: Lines, way: Layout, least_width: int) -> bool:
    """Whether the next row fits under this header: a title may hold a column's name too."""
    rows = split(lines.peek(way.start), way.delimiter)
    try:
        for cells in rows:
            if any(map(str.strip, cells)) or rows.line_num > MOST_ABOVE:
                under = sum(is_number(cell) for cell, name in zip(cells, way.header, strict=False) if name)
                fits = len(trimmed(cells)) <= way.width and len(trimmed(way.header)) <= len(cells)
                return fits and under > 0 and len(trimmed(way.header)) >= least_width
    except csv.Error:
        return False
    return way.width >= least_width


def trimmed(cells: list[str]) -> list[str]:
    return cells[: max((n + 1 for n, cell in enumerate(cells) if cell.strip()), default=0)]

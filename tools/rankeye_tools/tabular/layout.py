"""Finding a table in its file: what separates the cells, which line is the header, and where rows start."""

import csv
import re
import unicodedata
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from itertools import count, islice
from typing import NamedTuple

from rankeye_tools.tabular.numbers import is_reading

DELIMITERS = "\t;,| "  # tried in this order, from the rarest in text and numbers
MAX_COLUMNS = 10_000
MOST_ABOVE = 100  # lines above the header
MOST_QUOTED_LINES = 50  # that one quoted cell may span
LIBSVM = re.compile(r"\s*[^\s,;:]+(\s+(qid|\d+):[-+.\deE]+)+\s*(#.*)?")


class Lines:
    """Lines that can be looked at before they are taken. None is fetched early, so a stream never waits."""

    def __init__(self, source: Iterator[str]) -> None:
        self.source = source
        self.waiting: deque[str] = deque()
        self.taken = 0

    def peek(self, start: int) -> Iterator[str]:
        for n in count(start):
            while n >= len(self.waiting):
                if (line := next(self.source, None)) is None:
                    return
                self.waiting.append(line)
            yield self.waiting[n]

    def take(self) -> str | None:
        self.taken += 1
        return self.waiting.popleft() if self.waiting else next(self.source, None)


class Layout(NamedTuple):
    delimiter: str  # empty for libsvm's format
    header: list[str]  # empty if there is none
    width: int
    start: int  # the index of the first line after the header


def split(line: str, following: Iterator[str], delimiter: str, width: int = 0) -> tuple[list[str], int]:
    """A line's cells, and how many `following` lines a quoted cell ran on through.

    A quote that does not close properly, or whose row would not have `width` cells, is a stray character.
    """
    if delimiter == " ":
        line = line.strip(" \t\r\n") + "\n"
    if '"' not in line:
        return line.split() if delimiter == " " else line.rstrip("\r\n").split(delimiter), 0
    lines = (each for part in ([line], islice(following, MOST_QUOTED_LINES)) for each in part)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        cells = next(reader)
        if reader.line_num == 1 or width in (0, len(cells)):
            return cells, reader.line_num - 1
    except csv.Error:
        pass
    try:
        return next(csv.reader([line.rstrip("\r\n")], delimiter=delimiter, skipinitialspace=True)), 0
    except csv.Error:
        return [line], 0


def key(name: str) -> str:
    """A name as it is compared: without letter case, spaces, or the signs that stand for spaces."""
    return re.sub(r"[\s_\u200b\ufeff]|(?<=\w)-", "", unicodedata.normalize("NFKC", name).casefold())


def trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells at the end."""
    return cells[: max((n + 1 for n, cell in enumerate(cells) if cell.strip()), default=0)]


def find_layout(lines: Lines, names: Sequence[str], widths: Collection[int], wait: bool) -> Layout | None:
    """The header is the line with all the `names` or, failing that, a line of words above the first numbers.

    A row of numbers that has one of the expected `widths` ends the search at once. Unless it may `wait`, the
    search reads no line past the first row, since on a stream the next may be long in coming.
    """
    keys = {key(name) for name in names}
    above: list[Layout] = []  # each earlier line, split in each way
    named = numbered = None  # to fall back on: a line with the names, and the first row of numbers
    if wait and any(LIBSVM.fullmatch(line.rstrip()) for line in islice(lines.peek(0), MOST_ABOVE)):
        return Layout("", [], 0, 0)
    for n in range(MOST_ABOVE + 1):
        if (line := next(lines.peek(n), None)) is None:
            break
        if LIBSVM.fullmatch(line.rstrip()):
            return Layout("", [], 0, 0)
        ways = _ways(lines, n, line, wait)
        if ways[0].width > MAX_COLUMNS:
            return ways[0]
        for way in ways:
            if keys and keys <= set(map(key, way.header)):
                if header := _heading_rows(lines, way, 1 if 1 in widths else 2):
                    return header
                named = named or (way if way.width > 1 else None)
        if (row := _as_numbers(ways, widths, alone=not keys)) and not _is_remark(lines, row, widths, wait):
            found = _header_above(lines, row, above)
            if not (keys or widths) or row.width in widths:
                return named or found
            numbered = numbered or found
        # A file's empty rows above the table are a spreadsheet's, and a stream's are glitches.
        above += [way for way in ways if line.strip() and (_names(way) or not wait)]
    return named or numbered or max(above, key=lambda way: way.width, default=None)


def _ways(lines: Lines, n: int, line: str, wait: bool) -> list[Layout]:
    """Line n as a header, split by each delimiter that it holds."""
    ways = []
    for delimiter in [d for d in DELIMITERS if d in line.strip(" ")] or ",":
        following = lines.peek(n + 1) if wait or any(map(str.isalpha, line)) else iter(())
        cells, more = split(line, following, delimiter)
        ways.append(Layout(delimiter, cells, len(cells), n + 1 + more))
    if line.strip() and [way.delimiter for way in ways] == [" "]:  # or one column, with spaces in its name
        ways.append(Layout(",", [line.strip().strip('"')], 1, n + 1))
    return ways


def _as_numbers(ways: list[Layout], widths: Collection[int], alone: bool) -> Layout | None:
    """The split that makes the line mostly readings, if one does. With `alone`, one number will do."""
    for way in sorted(ways, key=lambda way: way.width not in widths):
        readings = sum(map(is_reading, way.header))
        texts = len(_names(way)) - readings
        enough = readings > texts or (readings == texts > 0 and way.width in widths and way.delimiter != " ")
        if enough and (way.width > 1 or 1 in widths or (alone and not widths)):
            return way
    return None


def _is_remark(lines: Lines, row: Layout, widths: Collection[int], wait: bool) -> bool:
    """Whether it is a line such as "Offsets: 12 -4", unlike the rows below. A stream waits only in doubt."""
    first = row.header[0].strip()
    if not first[:1].isalpha() or is_reading(first) or not (wait or row.delimiter == " " or " " in first):
        return False
    following = enumerate(islice(lines.peek(row.start), MOST_ABOVE), row.start)
    rows = filter(
        None, (_as_numbers(_ways(lines, n, line, wait), widths, alone=False) for n, line in following)
    )
    later = {(way.delimiter, way.width) for way in islice(rows, 2, 4)}  # the very next may be remarks too
    return bool(later) and (row.delimiter, row.width) not in later


def _header_above(lines: Lines, row: Layout, above: list[Layout]) -> Layout:
    """Of the lines of words that fit this row, the first with the most different ones: others give units."""
    alike = [way for way in above if way.delimiter == row.delimiter or way.width == 1]
    wordy = [_with_row_names(lines, way) for way in alike if _is_wordy(way)]
    cells = len(trimmed(row.header))
    # A spreadsheet pads a title with empty cells, so a header must name half of the columns.
    if fitting := [
        way for way in wordy if cells <= min(way.width, 2 * len(_names(way))) and way.width <= row.width
    ]:
        return max(fitting, key=lambda way: len(set(_names(way))))
    # With no header, damaged rows just above this one belong to the table too.
    start = row.start - 1
    while any(way.start == start and not _is_wordy(way) for way in alike):
        start -= 1
    return Layout(row.delimiter, [], row.width, start)


def _names(way: Layout) -> list[str]:
    return [name for name in map(str.strip, way.header) if name]


def _is_wordy(way: Layout) -> bool:
    return bool(_names(way)) and not any(map(is_reading, way.header))


def _heading_rows(lines: Lines, way: Layout, least_width: int) -> Layout | None:
    """The layout if the next row fits under this header. A title may hold a column's name too."""
    way = _with_row_names(lines, way)
    wide_enough = len(trimmed(way.header)) >= least_width
    for n, line in enumerate(islice(lines.peek(way.start), MOST_ABOVE)):
        cells, _ = split(line, iter(()), way.delimiter)
        if any(map(str.strip, cells)):
            under = any(is_reading(cell) for cell, name in zip(cells, way.header, strict=False) if name)
            fits = len(trimmed(cells)) <= way.width and len(trimmed(way.header)) <= len(cells)
            if under or not fits or n > 3:  # a few rows of units may come first
                return way if fits and under and wide_enough else None
    return way if wide_enough else None


def _with_row_names(lines: Lines, way: Layout) -> Layout:
    """R starts each row with its name, in quotes or counting from 1, and gives that column no header cell."""
    for number, line in enumerate(islice(lines.peek(way.start), 2), 1):
        cells, _ = split(line, iter(()), way.delimiter)
        if len(trimmed(cells)) != way.width + 1 or not (line.startswith('"') or cells[0] == str(number)):
            break
        if line.startswith('"') or number == 2:
            return way._replace(header=["", *way.header], width=way.width + 1)
    return way

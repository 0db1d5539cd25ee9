"""Numbers as a spreadsheet or a logger in any country writes them."""

import re
from collections import Counter
from collections.abc import Sequence
from math import isfinite

_SPELLINGS = str.maketrans({"−": "-", "\xa0": " ", "\u202f": " ", "\u2009": " ", "'": " ", "’": " "})
_SPELLINGS |= {code + 0xFEE0: chr(code) for code in range(0x21, 0x7F)}  # full-width forms
SURVEYED_CELLS = 2000
DECISIVE_LEAD = 30  # in votes for one decimal mark, which ends the survey early
_WORDS = {"true": "1", "false": "0"}
_OTHER = {".": ",", ",": "."}
_NEGATIVE = re.compile(r"\((\d[\d., ]*)\)|(\d[\d., ]*)-")  # as accounts and business software write one
_WITH_UNIT = re.compile(r"[-+−]?\d[\d.,]*\s?((?:[%°℃]|[^\W\d_]){1,5}(?:/[^\W\d_]+)?)")
_MULTIPLES = ("k", "K", "M", "G")  # these may be no units: 1.2k can stand beside 900
_MARK = re.compile(r"[.,\uff0e\uff0c]")
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")  # a thousand and more, or one and a bit
_WITH_MARK = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)([1-9]\d{{0,2}}([ {other}]\d{{3}})+|\d*)([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, other in _OTHER.items()
}
# What programs print for a reading that they do not have: nothing, "nan", "ovf", "#N/A", "---" and the like.
_NO_READING = re.compile(
    r"[-+]?(nan|inf(inity)?|ovf|n/?a|null|none|err(or)?)|#[\w/]+[!?]?|[-?*.]*", re.IGNORECASE
)


class AmbiguousNumber(ValueError):
    """Only the user can say what the number means."""


def is_missing(cell: str) -> bool:
    return bool(_NO_READING.fullmatch(cell.strip()))


def is_reading(cell: str) -> bool:
    """Whether the cell is a number, or a word that stands in the place of one."""
    return is_number(cell) or (bool(cell.strip()) and is_missing(cell))


def is_number(cell: str) -> bool:
    return bool(_marks_of(_tidy(cell)))


def unit_of(cell: str) -> str:
    """What follows the number in a cell such as "21.5 °C" or "45%". Any other cell has none."""
    found = _WITH_UNIT.fullmatch(cell.strip())
    return found[1] if found and found[1] not in _MULTIPLES else ""


def _marks_of(text: str) -> list[str]:
    """The decimal marks with which it is a number."""
    return [mark for mark, pattern in _WITH_MARK.items() if pattern.fullmatch(text)]


def _tidy(cell: str) -> str:
    text = cell.translate(_SPELLINGS).strip()
    if negative := _NEGATIVE.fullmatch(text):
        return "-" + (negative[1] or negative[2])
    return _WORDS.get(text.lower(), text)


class Numbers:
    """Reads one table's numbers. A cell such as 2,5 shows its own decimal mark, but 1,234 and 1.234 do not.

    Those follow the `stated` mark or, without one, the other cells. Each column votes for the mark that most
    of its cells have, so one odd cell changes nothing. With no votes, 1.234 has a decimal point, and 1,234
    has a decimal comma if `comma_is_usual`.
    """

    def __init__(self, stated: str | None, comma_is_usual: bool, whole_file: bool) -> None:
        self.stated, self.whole_file = stated, whole_file
        self.usual = {".", ","} if comma_is_usual else {"."}
        self.surveyed, self.settled = 0, bool(stated)
        self.leans_to_comma = stated == ","
        self.votes: Counter[str] = Counter()
        self.plain_marks: Counter[tuple[int, str]] = Counter()  # by column: cells that show the decimal mark
        self.doubtful_marks: Counter[tuple[int, str]] = Counter()

    def survey(self, cells: Sequence[str], columns: Sequence[int]) -> None:
        """Count the marks in a row. Only a table's first rows with any mark are counted."""
        if self.settled or not _MARK.search("".join([cells[n] for n in columns if n < len(cells)])):
            return
        for column in columns:
            if column < len(cells) and ("." in (text := _tidy(cells[column])) or "," in text):
                self.surveyed += 1
                if either := _EITHER.fullmatch(text):
                    self.doubtful_marks[column, either[1]] += 1
                elif len(marks := _marks_of(text)) == 1:
                    self.plain_marks[column, marks[0]] += 1
        self.votes = Counter[str]()
        for (column, mark), count in self.plain_marks.items():
            other = column, _OTHER[mark]
            self.votes[mark] += count * (2 * count >= self.plain_marks[other] + self.doubtful_marks[other])
        lead = self.votes[","] - self.votes["."]
        self.settled = self.surveyed >= SURVEYED_CELLS or abs(lead) >= DECISIVE_LEAD
        self.leans_to_comma = lead > 0

    def plain(self, cells: list[str]) -> list[float] | None:
        """The usual row, quickly: None if some cell needs `read`."""
        if self.leans_to_comma:
            if "." in "".join(cells) or not (self.stated or self.votes[","] > 1):
                return None
            cells = [cell.replace(",", ".") for cell in cells]
        try:
            values = list(map(float, cells))
        except ValueError:
            return None
        return values if isfinite(sum(values)) else None

    def read(self, cell: str) -> float:
        """Raises a ValueError that says what is wrong with the cell."""
        text = _tidy(cell)
        if not text:
            raise ValueError("the cell is empty")
        fitting = _marks_of(text)
        if not fitting or (self.stated and self.stated not in fitting):
            raise ValueError(f"{cell.strip()[:40]!r} is not a number")
        mark = fitting[0]
        if len(fitting) > 1 and (either := _EITHER.fullmatch(text)):
            mark = self._settle(text, either[1])
        value = float(text.replace(" ", "").replace(_OTHER[mark], "").replace(",", "."))
        if not isfinite(value):
            raise ValueError(f"{text[:40]} is too large")
        return value

    def _settle(self, text: str, mark: str) -> str:
        """The decimal mark for a cell such as 1,234, which holds `mark`."""
        if self.stated:
            return self.stated
        lead = self.votes[_OTHER[mark]] - self.votes[mark]
        if lead > 1 or (lead == 1 and mark not in self.usual):
            return _OTHER[mark]
        # One cell against the usual mark is a glitch on a stream. In a file it is all the evidence there is.
        if lead < 0 or (mark in self.usual and not (lead == 1 and self.whole_file)):
            return mark
        remedy = "say which with --decimal point or --decimal comma"
        raise AmbiguousNumber(f"{text} could hold decimals or thousands; {remedy}")

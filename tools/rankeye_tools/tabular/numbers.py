"""Numbers as a spreadsheet in any country writes them."""

import re
from collections.abc import Iterable
from math import isfinite

_SPELLINGS = str.maketrans({"−": "-", "\xa0": " ", "\u202f": " ", "\u2009": " ", "'": " ", "’": " "})
_SPELLINGS |= {code + 0xFEE0: chr(code) for code in range(0x21, 0x7F)}  # full-width forms
_WORDS = {"true": "1", "false": "0"}
_OTHER = {".": ",", ",": "."}
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")  # a thousand and more, or one and a bit
_WITH_MARK = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)([1-9]\d{{0,2}}([ {other}]\d{{3}})+|\d*)([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, other in _OTHER.items()
}


def is_number(cell: str) -> bool:
    return bool(_marks_of(_tidy(cell)))


def _marks_of(text: str) -> list[str]:
    """The decimal marks with which it is a number."""
    return [mark for mark, pattern in _WITH_MARK.items() if pattern.fullmatch(text)]


def _tidy(cell: str) -> str:
    text = cell.translate(_SPELLINGS).strip()
    return _WORDS.get(text.lower(), text)


class Numbers:
    """Reads one table's numbers. Its decimal mark is `mark` if given, or is learnt from cells such as 2,5.

    With nothing to go by, 1.234 has a decimal point, and 1,234 has a decimal comma if `comma_is_usual`.
    """

    def __init__(self, mark: str | None, comma_is_usual: bool) -> None:
        self.stated = mark
        self.marks = {mark} if mark else set()
        self.usual = {".", ","} if comma_is_usual else {"."}
        self.guesses: dict[str, str] = {}  # a mark taken as decimal without evidence, and the cell

    def notice(self, cells: Iterable[str]) -> None:
        for fitting in map(_marks_of, map(_tidy, cells)):
            if len(fitting) == 1 and not self.stated:
                self.marks.add(fitting[0])

    def plain(self, cells: list[str]) -> list[float] | None:
        """The usual row, quickly: None if some cell needs `read`."""
        if self.marks != {"."} and "." in "".join(cells):
            self.notice(cells)
            return None
        if self.marks == {","} and not self.guesses:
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
        if len(fitting) == 1:
            if earlier := self.guesses.get(_OTHER[mark]):
                raise ValueError(_doubt(f"{text} shows that the earlier {earlier}"))
            self.marks.add(mark)
        elif either := _EITHER.fullmatch(text):
            mark = self._settle(text, either[1])
        value = float(text.replace(" ", "").replace(_OTHER[mark], "").replace(",", "."))
        if not isfinite(value):
            raise ValueError(f"{text[:40]} is too large")
        return value

    def _settle(self, text: str, mark: str) -> str:
        if len(self.marks) == 1:
            return next(iter(self.marks))
        if self.marks or mark not in self.usual or _OTHER[mark] in self.guesses:
            raise ValueError(_doubt(text))
        self.guesses[mark] = text
        return mark


def _doubt(subject: str) -> str:
    return f"{subject} could hold decimals or thousands; say which with --decimal point or --decimal comma"

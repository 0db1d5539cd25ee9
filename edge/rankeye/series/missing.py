"""Codes that a logger writes for "no reading", such as -9999, and values to put in a missing one's place."""

from librt.vecs import vec
from mypy_extensions import i64

from rankeye.bundle import Section
from rankeye.kernel.kernel_machine import MAX_INPUTS
from rankeye.kernel.scaling import finite_numbers


class MissingReadings:
    """Reads the `codes` and `fills` of a machine bundle. Both are optional."""

    def __init__(self, section: Section, width: int) -> None:
        self.width: i64 = width
        self.codes: list[tuple[int, float]] = []  # a column's position, and a code that it holds
        if section.has("codes"):
            codes = section.child("codes")
            count = codes.integer("count", 0, MAX_INPUTS)
            values, columns = finite_numbers(codes, "values", "d", count), codes.i32s("columns", count)
            self.codes = [(int(columns[n]), values[n]) for n in range(count)]
            codes.require(all(0 <= j < width for j, _ in self.codes), "a column is not there")
        self.fills = finite_numbers(section, "fills", "d", width) if section.has("fills") else vec[float]()

    def replace(self, values: vec[float], instead: float) -> None:
        """In one row or several, turn each code into `instead`. With `fills`, codes and NaN take those."""
        for column, code in self.codes:
            n: i64 = column
            while n < len(values):
                if values[n] == code:
                    values[n] = self.fills[column] if len(self.fills) else instead
                n += self.width
        if len(self.fills):
            for n in range(len(values)):
                if values[n] != values[n]:
                    values[n] = self.fills[n % self.width]

"""From a row in the user's units to the kernel machine's integers (docs/bundle-machine.md).

This is the one step on the way in that uses floats. Each operation is a single rounded IEEE one, in a fixed
order, so all platforms agree.
"""

from collections.abc import Iterable
from typing import Any, Final

from librt.vecs import vec
from mypy_extensions import i16, i64, u64

from rankeye.bundle import Section
from rankeye.kernel.kernel_machine import MAX_INPUTS

LIMIT: Final = 32767  # of a scaled value's magnitude
LARGEST: Final = 1.7976931348623157e308


class Scaling:
    def __init__(self, section: Section, inputs: int) -> None:
        width = section.integer("columns", 1, MAX_INPUTS)
        self.width: i64 = width
        self.lows = finite_numbers(section, "lows", "d", width)
        self.highs = finite_numbers(section, "highs", "d", width)
        self.centres = finite_numbers(section, "centres", "d", width)
        self.gains = finite_numbers(section, "gains", "d", width)
        self.origin = vec[float]()
        self.projection = vec[vec[float]]()
        if section.has("projection"):
            self.origin = finite_numbers(section, "origin", "d", inputs)
            flat = finite_numbers(section, "projection", "f", width * inputs)
            self.projection = vec[vec[float]]([flat[j * inputs : (j + 1) * inputs] for j in range(width)])
        else:
            section.require(width == inputs, f"{width} columns cannot feed a machine of {inputs} inputs")

    def apply(self, row: vec[float]) -> vec[i16]:
        """The row's integers, rounded to nearest, or none at all if it is out of range."""
        if len(row) != self.width:
            raise ValueError(f"the machine takes rows of {self.width} values, not {len(row)}")
        if self.first_outside(row) >= 0:
            return vec[i16]()
        scaled = row[:]
        _standardise(scaled, self.centres, self.gains)
        if len(self.projection) == 0:
            return _rounded(scaled)
        projected = self.origin[:]
        for j in range(self.width):
            _add_multiple(projected, self.projection[j], scaled[j])
        return _rounded(projected)

    def first_outside(self, row: vec[float]) -> i64:
        """The first column that is out of its range, or -1. A NaN anywhere is an error."""
        first: i64 = -1
        for j in range(len(row)):
            value = row[j]
            if not self.lows[j] <= value <= self.highs[j]:
                if value != value:
                    raise ValueError(f"value {j + 1} of the row is NaN")
                if first < 0:
                    first = j
        return first


def float_row(row: Iterable[float]) -> vec[float]:
    """A copy of the row. Under this declared type, mypyc copies a buffer of doubles whole."""
    if not isinstance(row, (list, tuple)):
        return vec[float](row)
    items: list[Any] = row if isinstance(row, list) else list(row)
    values = vec[float]([0.0] * len(items))  # filling it takes a third of the time that growing it does
    for j in range(len(values)):
        values[j] = items[j]
    return values


def finite_numbers(section: Section, key: str, code: str, count: int) -> vec[float]:
    values = vec[float](section.numbers(key, code, count).tolist())
    for value in values:
        if not -LARGEST <= value <= LARGEST:
            raise section.error(f"{key} must be finite")
    return values


def _standardise(values: vec[float], centres: vec[float], gains: vec[float]) -> None:
    for j in range(len(values)):
        values[j] = (values[j] - centres[j]) * gains[j]


def _rounded(values: vec[float]) -> vec[i16]:
    whole = vec[i16]([0] * len(values))
    for j in range(len(values)):
        value = values[j]
        if not -LIMIT - 0.5 < value < LIMIT + 0.5:
            return vec[i16]()
        whole[j] = i16(min(i64(value + (LIMIT + 0.5)) - LIMIT, LIMIT))  # truncation is floor above zero
    return whole


def _add_multiple(sums: vec[float], values: vec[float], factor: float) -> None:
    n = u64(len(sums))
    if u64(len(values)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        sums[i64(k)] += values[i64(k)] * factor
        k += 1

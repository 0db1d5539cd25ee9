"""Limits on time and memory for `rankeye bench`, from the command line or a TOML file."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from rankeye_tools.terminal import blaming

STATISTICS = ("median", "p99", "worst")
MILLISECONDS = {"ns": 1e-6, "us": 1e-3, "µs": 1e-3, "μs": 1e-3, "ms": 1.0, "s": 1e3}
MEGABYTES = {"kb": 1e-3, "mb": 1.0, "gb": 1e3}


class Budget(NamedTuple):
    """The most that one measured figure may be."""

    figure: str  # "memory", "startup", or a stage and a statistic: "detect.p99"
    limit: float  # in `unit`

    @property
    def unit(self) -> str:
        return "MB" if self.figure == "memory" else "ms"


def parse(text: str) -> list[Budget]:
    """The budgets in a TOML file, or the one in "5ms", "detect=2ms" or "total.worst=8ms"."""
    if not text.lower().endswith(".toml"):
        figure, _, limit = text.rpartition("=")
        return [_budget(figure.strip() or "total", limit)]
    with open(text, encoding="utf-8-sig") as file, blaming(text):
        budgets = [_budget(figure, limit) for figure, limit in _flat(tomllib.loads(file.read()), "")]
    if not budgets:
        raise ValueError(f"{text}: it holds no budget")
    return budgets


def broken(budgets: list[Budget], figures: Mapping[str, float]) -> Iterator[str]:
    """A message for each budget that is exceeded or was not measured. `figures` are in each budget's unit."""
    for budget in budgets:
        if budget.figure not in figures:
            known = ", ".join(dict.fromkeys(figure.partition(".")[0] for figure in figures))
            yield f"{budget.figure} has a budget but was not measured; this run has {known}"
        elif (value := figures[budget.figure]) > budget.limit:
            limit = f"{budget.limit:g} {budget.unit}"
            yield f"{budget.figure} is {value:.4g} {budget.unit}, over its budget of {limit}"


def _flat(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, object]]:
    """Each value in nested TOML tables, with its dotted key."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _budget(figure: str, limit: object) -> Budget:
    """A budget from a figure's name and a limit such as "5ms". A stage alone means its 99th percentile."""
    if figure not in ("memory", "startup"):
        stage, _, statistic = figure.partition(".")
        if (statistic or "p99") not in STATISTICS:
            raise ValueError(f"{figure}: a stage's budget is on its {', '.join(STATISTICS)}")
        figure = f"{stage}.{statistic or 'p99'}"
    units, example = (MEGABYTES, "25MB") if figure == "memory" else (MILLISECONDS, "5ms")
    match = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*(\w+)\s*", str(limit))
    if not match or match[2].lower() not in units:
        raise ValueError(f'{figure}: {limit!r} is not a number with a unit, such as "{example}"')
    return Budget(figure, float(match[1]) * units[match[2].lower()])

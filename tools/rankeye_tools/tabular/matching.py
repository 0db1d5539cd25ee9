"""Which of a table's columns a model takes."""

from rankeye import Machine
from rankeye_tools.tabular.table import Table, TableError


def positions_for(table: Table, machine: Machine, ignored: list[str]) -> list[int]:
    """By name where both sides have names, and otherwise in order."""
    width = len(machine.ranges)
    if table.sparse:
        return list(range(1, width + 1))
    kept = table.others(ignored)
    if machine.columns and (table.headed or (len(kept) != width and all(map(table.has, machine.columns)))):
        return [table.find(name) for name in machine.columns]
    if len(kept) != width:
        lacking = "the model's columns have no names" if table.headed else "it has no header"
        problem = f"{len(kept)} columns, and the model takes {width}; {lacking}, so --ignore any others"
        raise TableError(f"{table.name}: {problem}, as in --ignore {table.columns[0]!r}")
    return kept

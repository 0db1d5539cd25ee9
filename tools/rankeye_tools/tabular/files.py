"""From the LOGS on a command line to their files, and the class and site that each one's place implies."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from rankeye_tools.tabular.table import TableError, tidy

SUFFIXES = ("", ".csv", ".tsv", ".txt", ".log", ".dat", ".libsvm", ".svm")


class LogFile(NamedTuple):
    path: str
    label: str  # the class that its folder or its name gives
    site: str  # the folder that holds its class's folder
    named: bool  # given by the user, rather than found in a folder


def list_logs(sources: Sequence[str], known: Collection[str] = ()) -> list[LogFile]:
    """The files in order. A class is named by its folder or, where several lie in one, by its files.

    Of the two names, one that is `known` always wins.
    """
    found: list[tuple[str, int]] = []  # each file, and how many folders below its source it lies
    for source in sources:
        files = list(_walk(source, 1)) if os.path.isdir(source) else [(source, 0)]
        if not files:
            raise TableError(f"{source}: the folder holds no table, such as a .csv or .txt file")
        found += files
    folders = [os.path.dirname(os.path.abspath(path)) for path, _ in found]
    stems = [_stem(path) for path, _ in found]
    deepest = max(depth for _, depth in found)
    by_folder = len(set(folders)) > 1 or deepest > 1 or (deepest == 1 and len(set(stems)) == 1)
    logs = []
    for (path, depth), folder, stem in zip(found, folders, stems, strict=True):
        names = [tidy(os.path.basename(folder)), stem][:: 1 if by_folder or not stem else -1]
        label = next((name for name in names if name in known), names[0])
        logs.append(LogFile(path, label, os.path.dirname(folder), depth == 0))
    return logs


def _stem(path: str) -> str:
    """The file's name without its number: idle-2.csv and idle.1700000000.csv are both idle."""
    return tidy(re.sub(r"[-_ (]*\d[-_ \d)]*$", "", os.path.basename(path).partition(".")[0]))


def _walk(folder: str, depth: int) -> Iterator[tuple[str, int]]:
    for name in sorted(os.listdir(folder), key=_counting_order):
        path = os.path.join(folder, name)
        if name.startswith((".", "__MACOSX")):
            continue
        if os.path.isdir(path):
            yield from _walk(path, depth + 1)
        elif os.path.splitext(name)[1].lower() in SUFFIXES and os.path.isfile(path):
            yield path, depth


def _counting_order(name: str) -> list[str]:
    """So that log9 comes before log10."""
    return [part.zfill(30) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]

"""Listing folders as a file manager shows them."""

import errno
import os
import re
import unicodedata
from collections.abc import Callable, Iterator

from rankeye.bundle import FilePath
from rankeye_sensor import SourceError

# Left by Windows, macOS and network drives. Names that begin with a dot are passed over too.
CLUTTER = {"thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "icon\r", "@eadir", "$recycle.bin"}


def list_files(folder: FilePath) -> list[str]:
    """The paths of the visible files in and below `folder`, in natural order: 2.jpg before 10.jpg."""
    return list(_walk(os.fspath(folder), frozenset()))


def list_people(photos: FilePath, report: Callable[[str], None] = lambda line: None) -> dict[str, list[str]]:
    """The files of each PHOTOS/<name>/ by name. `report` hears of those that are in nobody's folder."""
    from rankeye_models.gallery.names import as_name  # only here, so that `run` starts sooner

    people: dict[str, list[str]] = {}
    loose = []
    for entry in _visible(photos):
        if entry.is_dir():
            people.setdefault(as_name(entry.name), []).extend(list_files(entry.path))
        else:
            loose.append(entry.path)
    if not people:
        found = "has files but no folders" if loose else "is empty"
        raise SourceError(
            f"{os.fspath(photos)}: the folder {found}; give each person or object a folder of that name"
        )
    for path in loose:
        report(f"{path}: not used: it is in no name's folder")
    return people


def list_individuals(folder: FilePath) -> list[list[str]]:
    """The files of each folder in `folder`, and each loose file on its own."""
    return [list_files(entry.path) if entry.is_dir() else [entry.path] for entry in _visible(folder)]


def make_private_folder(folder: str) -> None:
    """See that there is a folder to write in. A new one is for its owner alone."""
    if os.path.lexists(folder) and not os.path.isdir(folder):
        raise OSError(errno.ENOTDIR, "not a folder", folder)
    os.makedirs(folder, 0o700, exist_ok=True)
    if not os.access(folder, os.W_OK | os.X_OK):
        raise OSError(errno.EACCES, "the folder cannot be written to", folder)


def _walk(folder: str, above: frozenset[str]) -> Iterator[str]:
    real = os.path.realpath(folder)
    if real in above:  # a link back up the tree
        return
    for entry in _visible(folder):
        if entry.is_dir():
            yield from _walk(entry.path, above | {real})
        elif entry.is_file() or not os.path.exists(entry.path):  # a broken link is worth reporting
            yield entry.path


def _visible(folder: FilePath) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        kept = [entry for entry in entries if entry.name[0] != "." and entry.name.lower() not in CLUTTER]
    return sorted(kept, key=lambda entry: (_natural_key(entry.name), entry.name))


def _natural_key(name: str) -> list[str | int]:
    parts = re.split(r"(\d+)", unicodedata.normalize("NFC", name).casefold())
    return [int(part) if n % 2 else part for n, part in enumerate(parts)]

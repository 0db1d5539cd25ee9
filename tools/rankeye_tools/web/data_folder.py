"""The page's files, and changing them together with the bundle as one step.

    family-data/photos/NAME/   the pictures that were enrolled, as `rankeye train` reads them
    family-data/strangers/     those of people who must never be named, for `train --strangers`
    family-data/visits.db      the visit log
    family-data/settings.json  the rotation and the areas to ignore

A change touches the bundle, the pictures and the log. It is first written to a journal. Then the bundle is
replaced, which is atomic and is the moment of commitment. Then the journal is carried out and deleted. After
a kill, `recover` drops the journal if the bundle is still the old one, and otherwise carries it out again.
"""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import msgpack

from rankeye.files import delete_drafts, write_atomically
from rankeye_models.gallery.names import as_name
from rankeye_tools.media.folders import CLUTTER, make_private_folder
from rankeye_tools.terminal import printable
from rankeye_tools.web.visit_log import Edit, VisitLog
from rankeye_tools.web.whereabouts import LOG, default_folder

PHOTOS, STRANGERS = "photos", "strangers"
MAX_NAME = 60  # characters, which fit a folder's name in any script


class Change(NamedTuple):
    """Paths are relative to the data folder."""

    bundle: bytes  # the new one
    files: Sequence[tuple[str, bytes | None]] = ()  # each path's new content, or None to delete it
    moves: Sequence[tuple[str, str]] = ()  # from and to
    edits: Sequence[Edit] = ()


class DataFolder:
    def __init__(self, bundle: str, folder: str | None = None) -> None:
        self.bundle, self.root = bundle, folder or default_folder(bundle)
        make_private_folder(self.root)
        self.log = VisitLog(self.path(LOG))
        self._journal = self.path(".journal")

    def path(self, *parts: str) -> str:
        return os.path.join(self.root, *parts)

    def read_bundle(self) -> bytes:
        return Path(self.bundle).read_bytes()

    def read(self, path: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return Path(self.root, path).read_bytes()
        return None

    def files_in(self, folder: str) -> list[str]:
        """The path of every file in and below `folder`, hidden ones too."""
        walk = os.walk(self.path(folder))
        return sorted(
            os.path.relpath(os.path.join(at, name), self.root) for at, _, names in walk for name in names
        )

    def names(self) -> list[str]:
        """Those who have a folder of pictures."""
        folders = next(os.walk(self.path(PHOTOS)), ("", [], []))[1]
        return [
            name for folder in folders if folder_of(name := unquote(folder)) == os.path.join(PHOTOS, folder)
        ]

    def picture_of(self, name: str | None, origin: str) -> str | None:
        """The path of the picture that a view came from, if it is kept here."""
        path = os.path.join(folder_of(name), os.path.basename(origin))
        return path if os.path.isfile(self.path(path)) else None

    def moves(self, old: str, new: str | None) -> list[tuple[str, str]]:
        """What takes one name's pictures to another's folder. One whose place is taken stays where it is."""
        source, target = folder_of(old), folder_of(new)
        pairs = [(path, target + path.removeprefix(source)) for path in self.files_in(source)]
        return [pair for pair in pairs if _fits(target) and not os.path.lexists(self.path(pair[1]))]

    def is_interrupted(self) -> bool:
        """Whether a change is under way, or was killed. Drafts that a kill left are deleted."""
        delete_drafts(self.root)
        return os.path.exists(self._journal)

    def apply(self, change: Change) -> None:
        """The caller holds the bundle's lock."""
        before = self.read_bundle()
        unless = None if before == change.bundle else digest(before)
        write_atomically(self._journal, msgpack.packb([unless, change._replace(bundle=b"")]), private=True)
        if unless:
            write_atomically(self.bundle, change.bundle, private=True)
        self._finish(change)

    def recover(self) -> None:
        """Finish or drop a change that was interrupted."""
        if (journal := self.read(".journal")) is not None:
            unless, change = msgpack.unpackb(journal)
            if digest(self.read_bundle()) == unless:
                os.unlink(self._journal)
            else:
                self._finish(Change(*change))

    def _finish(self, change: Change) -> None:
        """Each step can safely be repeated."""
        for source, target in change.moves:
            if os.path.lexists(self.path(source)):
                os.replace(self.path(source), self._with_folder(target))
        for path, content in change.files:
            if content is not None:
                write_atomically(self._with_folder(path), content, private=True)
            elif os.path.lexists(self.path(path)):
                os.unlink(self.path(path))
        # `train` refuses a person's folder that has no pictures.
        for folder, _, _ in [*os.walk(self.path(PHOTOS), topdown=False), *os.walk(self.path(STRANGERS))]:
            with suppress(OSError):
                os.rmdir(folder)
        self.log.edit(change.edits)
        os.unlink(self._journal)

    def _with_folder(self, path: str) -> str:
        folder = self.root
        for part in path.split(os.sep)[:-1]:
            make_private_folder(folder := os.path.join(folder, part))
        return self.path(path)


def checked_name(text: str) -> str:
    """A name as it was typed on the page, in the form that the bundle keeps."""
    name = as_name(text)
    if printable(name) != name or not _fits(folder_of(name)) or len(name) > MAX_NAME:
        raise ValueError(f"a name has at most {MAX_NAME} letters, and no control characters")
    return name


def folder_of(name: str | None) -> str:
    """Where a person's pictures are kept, or with None the refused strangers'.

    Any name makes a folder within `photos` that `train` sees: a slash, or a first letter that would hide it,
    is written as in a URL.
    """
    if name is None:
        return STRANGERS
    if not name:
        raise ValueError("a name cannot be empty")  # its folder would be everyone's
    unsafe = r"^." if name.lower() in CLUTTER else r"^\.|[/\\\x00-\x1f]|%(?=[0-9A-Fa-f]{2})"
    return os.path.join(PHOTOS, re.sub(unsafe, lambda letter: f"%{ord(letter[0]):02X}", name))


def _fits(folder: str) -> bool:
    return len(folder.encode()) <= 255  # bytes that file systems allow in a name


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()

"""The child process that changes the bundle: python -m rankeye_tools.web.learning ACTION BUNDLE [FOLDER]

Standard input holds msgpack: the action's arguments, and then any pictures. Standard output gets the answer
for the page, and then the record that undoes the change. The action `undo` takes that output as its input.
"""

import io
import os
import secrets
import sqlite3
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any

import msgpack

from rankeye import bundle
from rankeye.files import locked
from rankeye_models.gallery.gallery import Gallery, MismatchError
from rankeye_models.gallery.origins import Origin
from rankeye_models.gallery.policy import Enrolled
from rankeye_sensor import Frame, SourceError
from rankeye_tools.media.sources import ENROLMENT_PIXELS
from rankeye_tools.terminal import counted, describe
from rankeye_tools.web.data_folder import Change, DataFolder, checked_name, digest, folder_of
from rankeye_tools.web.visit_log import Edit

ACTIONS = "enrol", "teach", "delete_visits", "rename", "remove_person", "remove_view", "set_strictness"
UPLOAD_FORMATS = ["JPEG", "PNG", "WEBP"]  # the page sends JPEG, whatever the photo was
MAX_UPLOAD_PIXELS = 26_000_000  # a board has little memory to decode more
MAX_TAUGHT = 12  # snapshots of a group that are learnt; the other visits are only named

Pictures = dict[str, tuple[bytes, Frame]]  # by origin: the file to keep, and what it decodes to


class Draft:
    """A change in the making. Each of ACTIONS is a method, which returns a sentence for the user."""

    def __init__(self, folder: DataFolder, uploads: Iterable[tuple[str, bytes]], anyway: bool) -> None:
        """With `anyway`, views are enrolled even if they seem to be of someone else."""
        self.folder, self.uploads, self.anyway = folder, uploads, anyway
        self.before = folder.read_bundle()
        self.gallery = Gallery.read(bundle.decode(self.before, folder.bundle))
        self.refit = True
        self.files: dict[str, bytes | None] = {}
        self.moves: list[tuple[str, str]] = []
        self.edits: list[Edit] = []
        self.undoing_edits: list[Edit] = []
        self.notes: list[str] = []
        self._labels: dict[str, str] = {}  # what the user calls each origin

    def enrol(self, name: str, source: str) -> str:
        """`source` is "camera" or "upload"."""
        name, pictures = checked_name(name), {}
        stem = f"{source}/{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
        for number, (label, data) in enumerate(self.uploads, 1):
            origin = f"{stem}-{number:02}{'.png' if source == 'camera' else '.jpg'}"
            self._labels[origin] = label
            try:
                kept = data if source == "camera" else _as_jpeg(_decode(data, label))
                pictures[origin] = kept, _decode(kept, label)
            except SourceError as error:
                self.notes.append(str(error))
        if not (count := self._learn(name, pictures)):
            raise ValueError(f"Nothing new was learnt. {'; '.join(self.notes[:3])}".strip())
        return f"Enrolled {counted(count, 'view')} of {name}."

    def teach(self, visits: list[int], name: str | None) -> str:
        """These visits were of `name` or, with None, of a stranger who must not be named."""
        name = None if name is None else checked_name(name)
        rows = self._rows(visits)
        origins = {row["id"]: f"visit/visit-{row['id']}-{int(row['at'])}.png" for row in rows}
        self._unlearn({os.path.basename(origin) for origin in origins.values()})
        self.anyway |= all(row["name"] == name for row in rows)  # the bundle and the user agree
        for row in rows:
            self.edits.append(("label", row["id"], name, True))
            self.undoing_edits.append(("label", row["id"], row["name"], row["corrected"]))
        shown = [row for row in rows if row["snapshot"]]
        chosen = shown[:: len(shown) // (MAX_TAUGHT + 1) + 1]
        learnt = self._learn(
            name, {origins[row["id"]]: (row["snapshot"], _decode(row["snapshot"], "")) for row in chosen}
        )
        said = f"{counted(len(rows), 'visit')} marked as {name or 'a stranger'}"
        if not learnt:
            return f"{said}. No picture was new and clear enough to learn from."
        if name is None:
            return f"{said}, who will not be named. {' '.join(self.notes)}".strip()
        return f"{said}, and {counted(learnt, 'view')} learnt."

    def delete_visits(self, visits: list[int]) -> str:
        self.refit = False
        for row in self._rows(visits):
            self.edits.append(("delete", row["id"]))
            self.undoing_edits.append(("restore", *row))
        return f"Deleted {counted(len(visits), 'visit')}."

    def rename(self, name: str, to: str) -> str:
        to = checked_name(to)
        if to in {*self.gallery.named, *self.folder.names(), *self.folder.log.totals()}:
            raise ValueError(f"There is already someone called {to}.")
        self.gallery.rename(name, to)
        self.moves = self.folder.moves(name, to)
        self.edits, self.undoing_edits = [("rename", name, to)], [("rename", to, name)]
        return f"Renamed {name} to {to}."

    def remove_person(self, name: str) -> str:
        """They may have left the bundle already, by a change made elsewhere."""
        rows, self.refit = self.folder.log.visits_of(name), name in self.gallery.named
        if self.refit:
            self.gallery.remove(name)
        elif not rows and name not in self.folder.names():
            raise ValueError(f"There is nobody called {name}.")
        self.files = dict.fromkeys(self.folder.files_in(folder_of(name)))
        self.edits, self.undoing_edits = [("erase", name)], [("restore", *row) for row in rows]
        return f"Removed {name}, with their pictures and visits."

    def remove_view(self, name: str | None, origin: str) -> str:
        if not (count := self._remove(name, origin)):
            raise ValueError("That view has gone already.")
        return f"Removed {counted(count, 'view')} of {name or 'a stranger'}."

    def set_strictness(self, false_accepts: float) -> str:
        self.gallery.false_accepts = false_accepts
        return f"Strictness is now about 1 stranger named in {round(1 / max(false_accepts, 1e-9)):,}."

    def finish(self) -> tuple[Change, Change]:
        """The change, and the one that undoes it."""
        after = self.gallery.bundle() if self.refit else self.before
        earlier = [(path, self.folder.read(path)) for path in self.files]
        undoing = Change(self.before, earlier, [(new, old) for old, new in self.moves], self.undoing_edits)
        return Change(after, list(self.files.items()), self.moves, self.edits), undoing

    def _learn(self, name: str | None, pictures: Pictures) -> int:
        """Enrol the pictures, or with None refuse them. Those that gave a view are kept, and counted."""
        if not pictures:
            return 0
        frames = ((origin, frame.pixels) for origin, (_, frame) in pictures.items())
        found: Enrolled = self.gallery.learn(frames, name, self._note)
        if not len(found.views):
            return 0
        if name is None:
            self.gallery.refuse_views(found, _stamp, self._note)
        else:
            doubts: list[str] = []
            try:
                self.gallery.add_views(
                    name, found, _stamp, lambda _, doubt: doubts.append(doubt), self.anyway
                )
            except MismatchError as error:
                doubts.append(str(error).partition("; if the name is right")[0])
            if doubts and not self.anyway:  # a command can only warn of some, but the page can ask
                raise MismatchError(doubts[0].removeprefix("not used: "))
        individual = self.gallery.refused[-1] if name is None else self.gallery.named[name]
        used = pictures.keys() & {origin.where for origin in individual.origins}
        self.files |= {
            os.path.join(folder_of(name), os.path.basename(origin)): pictures[origin][0] for origin in used
        }
        return len(used)

    def _unlearn(self, files: set[str]) -> None:
        """Take out the views that came from these files, whoever they were said to be."""
        for name, individual in [*self.gallery.named.items(), *((None, one) for one in self.gallery.refused)]:
            for where in {
                origin.where for origin in individual.origins if os.path.basename(origin.where) in files
            }:
                self._remove(name, where)

    def _remove(self, name: str | None, origin: str) -> int:
        if path := self.folder.picture_of(name, origin):
            self.files[path] = None
        return self.gallery.remove_views(name, [origin])

    def _rows(self, visits: list[int]) -> list[sqlite3.Row]:
        rows = [row for visit in visits if (row := self.folder.log.visit(visit))]
        if len(rows) < len(visits):
            raise ValueError("That visit is no longer in the log.")
        return rows

    def _note(self, subject: str, problem: str) -> None:
        label = "Note" if subject.startswith("visit/") else self._labels.get(subject, subject)
        self.notes.append(f"{label}: {problem}")


def _stamp(origin: str) -> Origin:
    """Not `live`, as a file holds each picture."""
    return Origin.now(origin)._replace(live=False)


def _decode(data: bytes, label: str) -> Frame:
    from rankeye_tools.media import pictures

    picture = pictures.open_as(UPLOAD_FORMATS, io.BytesIO(data), label)
    if picture is None or picture.width * picture.height > MAX_UPLOAD_PIXELS:
        raise SourceError(
            f"{label}: not used: not a picture, or over {MAX_UPLOAD_PIXELS // 10**6} megapixels"
        )
    return next(pictures.frames(picture, label, ENROLMENT_PIXELS))


def _as_jpeg(frame: Frame) -> bytes:
    """Upright, reduced, and without metadata, such as where it was taken."""
    from rankeye_tools.media.pictures import as_image

    as_image(frame).save(jpeg := io.BytesIO(), "JPEG", quality=92)
    return jpeg.getvalue()


def _carry_out(action: str, folder: DataFolder, request: Iterator[Any]) -> list[Any]:
    """Make the change, and return what goes to standard output."""
    arguments = next(request)
    if action == "undo":
        expected, undoing = next(request)
        if digest(folder.read_bundle()) != expected:
            raise ValueError("The bundle has been changed elsewhere since, so this cannot be undone.")
        folder.apply(Change(*undoing))
        return [{"message": f"Undone: {arguments['message']}"}]
    assert action in ACTIONS
    draft = Draft(folder, request, arguments.pop("anyway"))
    try:
        message = getattr(draft, action)(**arguments)
    except MismatchError as error:
        return [{"doubt": f"This may be the wrong name: {error}."}]
    change, undoing = draft.finish()
    folder.apply(change)
    return [{"message": message, "notes": draft.notes}, (digest(change.bundle), undoing)]


def main(action: str, path: str, root: str | None = None) -> None:
    try:
        if action == "create":
            Gallery().save(path)
            output: list[Any] = [{}]
        else:
            folder = DataFolder(path, root)
            with locked(path):
                folder.recover()
                output = _carry_out(action, folder, msgpack.Unpacker(sys.stdin.buffer, max_buffer_size=0))
    except (OSError, ValueError, OverflowError) as error:
        output = [{"error": describe(error)}]
    for part in output:
        msgpack.pack(part, sys.stdout.buffer)


if __name__ == "__main__":
    if sys.platform != "win32":
        os.nice(5)  # recognition comes first
    main(*sys.argv[1:])

"""Changing the bundle from the page, and undoing that.

learning.py makes each change in a child process. So the frame loop keeps its share of the processor, and
numpy's memory is given back afterwards.
"""

import os
import secrets
import subprocess
import sys
import tempfile
import threading
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from typing import IO, Any, NamedTuple

import msgpack

from rankeye import bundle
from rankeye.files import check_bundle_path, locked
from rankeye_models.gallery.origins import Origin, read_origins
from rankeye_tools.web.access import Refused
from rankeye_tools.web.data_folder import DataFolder

LEARNING = [sys.executable, "-P", "-m", "rankeye_tools.web.learning"]
TIMEOUT = 600  # seconds for one change, which the slowest board needs for the largest upload
MAX_UNDO = 20  # changes
REMOVAL_MINUTES = 10  # for which removing a person can be undone; then the last trace of them goes


class Contents(NamedTuple):
    """What the page shows of a bundle. Each view has an origin."""

    people: dict[str, list[Origin]]
    refused: list[Origin]
    false_accepts: float
    describer: int  # its checksum


class Undo(NamedTuple):
    id: str
    message: str  # of the change that it undoes
    # It holds the earlier bundle and whatever was deleted. The file has no name, so no backup copies it,
    # and it is gone once it is closed or we are killed.
    record: IO[bytes]
    expires: float = float("inf")


class Editor:
    def __init__(self, folder: DataFolder) -> None:
        self.folder = folder
        self.lock = threading.RLock()  # held by whoever writes to the folder
        self.history: list[Undo] = []
        self.changes = 0
        self._busy = threading.Lock()  # held during a change
        self._contents: tuple[object, Contents] | None = None
        self._undoable: object = None  # the bundle's version after the page's last change
        self._recover()

    def contents(self) -> Contents:
        """Of the file as it is now, which the session takes up only at its next frame."""
        version, known = self._version(), self._contents
        if known is None or known[0] != version:
            known = self._contents = version, _read_contents(self.folder.bundle)
        return known[1]

    def change(
        self, action: str, arguments: dict[str, Any], pictures: Iterable[tuple[str, bytes]] = ()
    ) -> dict[str, Any]:
        """Run one of learning.py's actions, and return its answer. Each picture comes with a label."""
        with tempfile.TemporaryFile(dir=self.folder.root) as request:
            msgpack.pack(arguments, request)
            for picture in pictures:
                msgpack.pack(picture, request)
            return self._run(action, request)

    def undo(self, change: str) -> dict[str, Any]:
        last = self.history[-1] if self.history else None
        if last is None or last.id != change:
            raise Refused(409, "That is no longer the last change, so it cannot be undone.")
        return self._run("undo", last.record)

    def forget_expired(self) -> None:
        """A change made elsewhere ends every undo, and its records may hold someone who was removed there."""
        with self.lock:
            most = MAX_UNDO
            with suppress(OSError):  # the bundle may be away for a moment
                most = MAX_UNDO if self._version() == self._undoable else 0
            while self.history and (len(self.history) > most or self.history[0].expires < time.monotonic()):
                self.history.pop(0).record.close()
                self.changes += 1

    def close(self) -> None:
        for undo in self.history:
            undo.record.close()

    def _run(self, action: str, request: IO[bytes]) -> dict[str, Any]:
        if not self._busy.acquire(blocking=False):  # waiting would take up all the server's threads
            raise Refused(409, "Another change is under way. Try again in a moment.")
        try:
            with self.lock:
                if action != "undo":
                    self.forget_expired()
                return self._run_child(action, request)
        finally:
            self.changes += 1
            self._busy.release()

    def _run_child(self, action: str, request: IO[bytes]) -> dict[str, Any]:
        record = tempfile.TemporaryFile(dir=self.folder.root)  # noqa: SIM115
        request.flush()
        os.lseek(request.fileno(), 0, os.SEEK_SET)
        try:
            answer = _learn([action, self.folder.bundle, self.folder.root], request, record)
        except Refused:
            record.close()
            self._recover()
            raise
        self._undoable = self._version()
        if action == "undo":
            self.history.pop().record.close()
        if action == "undo" or "doubt" in answer:
            record.close()
            return answer
        self.history.append(Undo(secrets.token_hex(8), answer["message"], record))
        if action == "remove_person":  # the earlier records hold their vectors too
            expires = time.monotonic() + 60 * REMOVAL_MINUTES
            self.history = [undo._replace(expires=min(undo.expires, expires)) for undo in self.history]
        self.forget_expired()
        return answer

    def _version(self) -> tuple[int, int, int]:
        file = os.stat(self.folder.bundle)
        return file.st_ino, file.st_size, file.st_mtime_ns

    def _recover(self) -> None:
        if self.folder.is_interrupted():
            with locked(self.folder.bundle):
                self.folder.recover()


def create_empty_bundle(path: str) -> None:
    check_bundle_path(path)
    with tempfile.TemporaryFile() as output:
        try:
            _learn(["create", path], subprocess.DEVNULL, output)
        except Refused as error:
            raise ValueError(f"{path}: {error}") from None


def _learn(arguments: list[str], request: IO[bytes] | int, output: IO[bytes]) -> dict[str, Any]:
    """Run learning.py, and return the answer with which its output begins."""
    environment = {key: value for key, value in os.environ.items() if not key.endswith("_PASSWORD")}
    environment["OPENBLAS_NUM_THREADS"] = "1"  # leave the other cores to recognition
    try:
        # In a session of its own, it finishes its change even if Ctrl-C stops us.
        child = subprocess.run(
            [*LEARNING, *arguments],
            stdin=request,
            stdout=output,
            env=environment,
            timeout=TIMEOUT,
            start_new_session=True,
        )
    except subprocess.TimeoutExpired:
        raise Refused(500, "The change took too long, and was stopped.") from None
    if child.returncode:
        raise Refused(
            500, f"The change was interrupted (status {child.returncode}); the board may be short of memory."
        )
    output.seek(0)
    answer: dict[str, Any] = msgpack.Unpacker(output).unpack()
    if "error" in answer:
        raise Refused(400, answer["error"])
    return answer


def _read_contents(path: str) -> Contents:
    top = bundle.read(path)
    names, origins = top.texts("names"), [each.views for each in read_origins(top)]
    refused = [origin for views in origins[len(names) :] for origin in views]
    rate = top.child("gallery").value("false_accepts", float)
    describer = zlib.crc32(msgpack.packb(top.child("describer").fields))
    return Contents(dict(zip(names, origins, strict=False)), refused, rate, describer)

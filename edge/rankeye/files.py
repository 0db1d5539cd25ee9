"""Writing files without losing any: no crash, full disk, second writer or mistyped name costs the old one.

The new content goes to a hidden draft, which then takes the file's name. A kill can leave the draft behind,
and it may hold someone's face. So a writer locks its draft, and deletes those that nobody has locked.
"""

import errno
import os
import sys
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from typing import Final

from rankeye import bundle
from rankeye.bundle import MAGIC, BundleError, FilePath
from rankeye.sighting import plain_name

DRAFT_START: Final = ".rankeye-"
DRAFT_END: Final = ".tmp"


def write_atomically(path: FilePath, data: bytes, private: bool = False) -> None:
    """Replace `path` by `data`. A new file that is `private` is readable by its owner alone.

    An existing file keeps its mode and owner, so that a service which could read it still can.
    """
    _check_regular(path)
    target = os.path.realpath(path)  # write through a link, not over it
    folder = os.path.dirname(target)
    delete_drafts(folder)
    draft = os.path.join(folder, DRAFT_START + os.urandom(6).hex() + DRAFT_END)
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    try:
        with ExitStack() as held:
            with open(os.open(draft, flags, 0o600 if private else 0o666), "wb") as file:
                with suppress(OSError):  # where there are no locks, no draft is deleted either
                    _lock_draft(draft, held, alone=False)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if os.path.exists(target):
                _copy_access(os.stat(target), draft)
            os.replace(draft, target)
        _sync(folder)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        if os.path.exists(draft):
            os.unlink(draft)


def delete_drafts(folder: str) -> None:
    """Delete what killed writers left. An empty draft holds nothing, and may be about to be locked."""
    with suppress(OSError):
        for name in os.listdir(folder):
            if name.startswith(DRAFT_START) and name.endswith(DRAFT_END):
                draft = os.path.join(folder, name)
                with suppress(OSError), ExitStack() as held:
                    if os.path.isfile(draft) and os.path.getsize(draft):
                        _lock_draft(draft, held, alone=True)
                        os.unlink(draft)


def check_bundle_path(path: FilePath) -> None:
    """Raise unless a bundle can go to `path`, at the cost of no photo, table or other file of the user's."""
    _check_regular(path)
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(folder) or not os.path.basename(path):
        raise OSError(errno.ENOENT, "its folder does not exist", os.fspath(path))
    if not os.access(folder, os.W_OK | os.X_OK):
        raise OSError(errno.EACCES, "its folder cannot be written to", os.fspath(path))
    if os.path.exists(path) and not os.fspath(path).lower().endswith(".rkb"):
        with open(path, "rb") as file:
            if file.read(len(MAGIC)) not in (MAGIC, b""):
                cause = "that would write over a file that is not a bundle; choose another name"
                raise OSError(errno.EEXIST, cause, os.fspath(path))


def check_replacing(path: FilePath, kind: str, names: Iterable[str] = (), replace: bool = False) -> None:
    """As `check_bundle_path`, and raise too if a bundle at `path` holds what the new one will not.

    The new one is for the `kind` "faces", "objects" or "tables", with these `names` of people or objects.
    `replace` accepts the loss of a bundle, but never that of another file.
    """
    check_bundle_path(path)
    if replace or not os.path.exists(path):
        return
    if loss := _loss(path, kind, {plain_name(name) for name in names}):
        raise loss_error(path, loss)


def loss_error(path: FilePath, loss: str) -> OSError:
    advice = "write to another file, or give --replace (replace=True in Python)"
    return OSError(errno.EEXIST, f"{loss}, which would be lost; {advice}", os.fspath(path))


def _loss(path: FilePath, kind: str, names: set[str]) -> str:
    """What writing over the bundle would lose, in words, or "" for nothing."""
    try:
        old = bundle.read(path)
        if old.fields.get("kind") == "machine":
            return "" if kind == "tables" else "it holds a model of a table"
        held = sorted({plain_name(name) for name in old.texts("names")})
    except BundleError:
        with open(path, "rb") as file:
            start = file.read(len(MAGIC) + 1)
        newer = start[:-1] == MAGIC and start[-1] > bundle.VERSION
        return "it holds a bundle of a newer rankeye" if newer else ""  # a damaged one holds nothing
    old_kind = "objects" if old.has("objects") else "faces"
    lost = [name for name in held if name not in names or old_kind != kind]
    more = f" and {len(lost) - 10:,} more" if len(lost) > 10 else ""
    what = "the faces of" if old_kind == "faces" else "the objects"
    return f"it holds {what} {', '.join(lost[:10])}{more}" if lost else ""


def locked(path: FilePath) -> ExitStack:
    """Wait until nobody else is changing the bundle at `path`, and keep them waiting through a `with` block.

    The lock is on a hidden file beside it, because each write puts a new file in the bundle's place.
    """
    check_bundle_path(path)
    folder, name = os.path.split(os.path.realpath(path))
    delete_drafts(folder)  # even if nothing is written: one may hold a person who is to be removed
    with ExitStack() as held:
        descriptor = os.open(os.path.join(folder, f".{name}.lock"), os.O_RDONLY | os.O_CREAT, 0o644)
        held.callback(os.close, descriptor)
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_LOCK, 1)  # it gives up with OSError after ten seconds
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX)
        result = held.pop_all()
    return result


def _check_regular(path: FilePath) -> None:
    """Raise unless `path` is a plain file or is free. Renaming a draft would replace even /dev/null."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise OSError(errno.EINVAL, "a folder, pipe or device, where a file was expected", os.fspath(path))


def _lock_draft(draft: str, held: ExitStack, alone: bool) -> None:
    """Lock a draft until `held` closes. Windows needs no lock, as it deletes no file that is open."""
    if sys.platform != "win32":
        import fcntl

        descriptor = os.open(draft, os.O_RDONLY)
        held.callback(os.close, descriptor)
        fcntl.flock(descriptor, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)


def _sync(folder: str) -> None:
    """Flush the folder, where the system can, so that a power cut does not bring the old file back."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _copy_access(old: os.stat_result, draft: str) -> None:
    mode = old.st_mode & 0o777
    if sys.platform != "win32":
        try:
            os.chown(draft, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
        except PermissionError:
            mode &= ~0o070  # the rights of the old group must not pass to another
    os.chmod(draft, mode)

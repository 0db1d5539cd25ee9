"""A picture of each visit, in a private folder whose oldest pictures make room for new ones."""

import errno
import os
import re
import time

from rankeye.bundle import FilePath
from rankeye.files import write_atomically
from rankeye_tools.media.folders import make_private_folder
from rankeye_tools.service.session import Sink, Snapshot
from rankeye_tools.service.visits import Visit
from rankeye_tools.terminal import complain, describe

MAX_FILES = 1000  # so that a board lists the folder quickly
# Only files with such a name are ever deleted. Their number orders them, as a board's clock may be wrong.
SNAPSHOT_NAME = re.compile(r"visit-(\d+)-\d{8}-\d{6}\.png", re.ASCII)


class SnapshotSink(Sink):
    """Saves a PNG of each visit, and puts its path in `visit.snapshot` for the other sinks."""

    def __init__(self, folder: FilePath, megabytes: float = 50) -> None:
        self.folder, self.max_bytes = os.fspath(folder), round(megabytes * 1e6)
        make_private_folder(self.folder)
        self._last_failure = ""
        self._number = 0

    def on_snapshot(self, visit: Visit, snapshot: Snapshot) -> None:
        """A visit's later snapshot replaces its first. A failure is reported once, and stops nothing."""
        try:
            visit.snapshot = self._write(visit.snapshot, snapshot.png)
            self._last_failure = ""
        except OSError as error:
            if error.strerror != self._last_failure:
                self._last_failure = str(error.strerror)
                complain(f"{describe(error)}; the snapshot was not saved")

    def _write(self, path: str | None, picture: bytes) -> str:
        if len(picture) > self.max_bytes:
            raise OSError(errno.EFBIG, "one picture is larger than --snapshots-mb", self.folder)
        make_private_folder(self.folder)  # its owner may have moved it away
        with os.scandir(self.folder) as entries:
            named = [(SNAPSHOT_NAME.fullmatch(entry.name), entry) for entry in entries if entry.path != path]
            kept = sorted((int(ours[1]), entry.path, entry.stat().st_size) for ours, entry in named if ours)
        if path is None:
            self._number = max(self._number, kept[-1][0] if kept else 0) + 1
            path = os.path.join(self.folder, f"visit-{self._number:06}-{time.strftime('%Y%m%d-%H%M%S')}.png")
        total = len(picture) + sum(size for _, _, size in kept)
        while total > self.max_bytes or len(kept) >= MAX_FILES:
            _, oldest, size = kept.pop(0)
            os.unlink(oldest)
            total -= size
        write_atomically(path, picture, private=True)
        return path

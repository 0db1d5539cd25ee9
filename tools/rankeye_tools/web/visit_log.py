"""The visit log: who came and when, with a snapshot, in one SQLite file.

It uses a write-ahead log and syncs each commit, so a power cut loses nothing that was committed. Deleted
rows are overwritten with zeros, as they held faces.
"""

import os
import sqlite3
import threading
import time
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from operator import mul
from typing import Any

SETUP = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA secure_delete = ON;
PRAGMA cache_size = -256;
PRAGMA journal_size_limit = 1000000;
CREATE TABLE IF NOT EXISTS visits (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at REAL NOT NULL,            -- the arrival, in seconds since 1970
    seconds REAL NOT NULL,       -- how long they stayed
    name TEXT,                   -- NULL for a stranger
    corrected INTEGER NOT NULL,  -- whether the user has said who it was
    cluster INTEGER,             -- the id of the first visit that looked like this one
    describer INTEGER,           -- a checksum of the one that made `direction`
    direction BLOB,              -- the face's vector at unit length, as 32-bit floats
    snapshot BLOB                -- a PNG
);
CREATE INDEX IF NOT EXISTS visits_by_time ON visits (at);
CREATE INDEX IF NOT EXISTS visits_by_name ON visits (name, id, at, cluster);
"""
# What a change may do to the log. Running one twice has the effect of running it once.
EDITS = {
    "label": "UPDATE visits SET name = ?2, corrected = ?3 WHERE id = ?1",
    "rename": "UPDATE visits SET name = ?2 WHERE name = ?1",
    "erase": "DELETE FROM visits WHERE name = ?1",
    "delete": "DELETE FROM visits WHERE id = ?1",
    "restore": "INSERT OR REPLACE INTO visits VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
}
Edit = Sequence[Any]  # a key of EDITS, and its parameters

PAGE = 60  # visits that `list_visits` gives at a time
COMPARED = 300  # of the latest strangers' visits, with which a new one is compared
MAX_GROUPS, MAX_GROUP = 50, 60  # groups of strangers that are shown, and visits of each


class VisitLog:
    """Any thread may use it. SQLite's failures, such as a full disk, are raised as OSError."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._lock = threading.RLock()
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))  # SQLite's other files take this one's mode
        self._database = sqlite3.connect(path, check_same_thread=False, isolation_level=None)
        self._database.row_factory = sqlite3.Row
        with self._using() as database:
            database.executescript(SETUP)

    def close(self) -> None:
        with self._using() as database:
            database.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._using() as database, database:
            database.execute("BEGIN IMMEDIATE")
            yield

    def add(self, at: float, name: str | None) -> int:
        """Begin a visit, and return its id."""
        with self._using() as database:
            insert = "INSERT INTO visits (at, seconds, name, corrected) VALUES (?, 0, ?, 0)"
            return database.execute(insert, (at, name)).lastrowid or 0

    def update(self, visit: int, seconds: float, name: str | None) -> None:
        """The user's word on who it was outranks `name`."""
        update = "UPDATE visits SET seconds = ?, name = CASE WHEN corrected THEN name ELSE ? END WHERE id = ?"
        self._query(update, seconds, name, visit)

    def set_snapshot(
        self, visit: int, png: bytes, describer: int, direction: Sequence[float], threshold: float
    ) -> None:
        """Also joins the visit to the strangers whom it most resembles, if the cosine reaches `threshold`.

        Vectors from another describer, as before the bundle was trained again, cannot be compared.
        """
        cosines = defaultdict(list)
        recent = """SELECT cluster, direction FROM visits
            WHERE name IS NULL AND id != ? AND describer = ? ORDER BY id DESC LIMIT ?"""
        for cluster, packed in self._query(recent, visit, describer, COMPARED) if direction else ():
            if len(other := array("f", packed)) == len(direction):
                cosines[cluster].append(sum(map(mul, direction, other)))
        # The mean, not the highest: one odd picture must not chain two people together.
        means = [(sum(each) / len(each), cluster) for cluster, each in cosines.items()]
        cosine, cluster = max(means, default=(-1, visit))
        cluster = cluster if cosine >= threshold else visit
        update = """UPDATE visits SET cluster = ?, describer = ?, direction = ?, snapshot = ?
            WHERE id = ? AND NOT corrected"""
        self._query(update, cluster, describer, array("f", direction).tobytes(), png, visit)

    def prune(self, days: float, megabytes: float) -> None:
        """Delete the visits that are too old, and then the oldest until the rest fit."""
        self._query("DELETE FROM visits WHERE at < ?", time.time() - days * 86400)
        used = """SELECT (page_count - freelist_count) * page_size
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
        while self._query(used)[0][0] > megabytes * 1e6 and self._query("SELECT 1 FROM visits LIMIT 1"):
            self._query("DELETE FROM visits WHERE id = (SELECT min(id) FROM visits)")

    def edit(self, edits: Sequence[Edit]) -> None:
        if edits:
            with self.transaction():
                for kind, *parameters in edits:
                    self._query(EDITS[kind], *parameters)
            # Otherwise the write-ahead log would keep what was erased.
            self._query("PRAGMA wal_checkpoint(TRUNCATE)")

    def list_visits(self, name: str | None, start: float, end: float, before: int) -> list[dict[str, Any]]:
        """The latest visits from `start` to `end` with an id under `before`: of `name`, or of everyone."""
        select = """SELECT id, at, seconds, name, corrected, length(snapshot) AS snapshot FROM visits
            WHERE (?1 IS NULL OR name = ?1) AND at >= ?2 AND at < ?3 AND id < ?4 ORDER BY id DESC LIMIT ?5"""
        return [dict(row) for row in self._query(select, name, start, end, before, PAGE)]

    def strangers(self, start: float, end: float) -> list[list[dict[str, Any]]]:
        """Strangers' visits, in groups that resemble each other. The latest come first."""
        groups = defaultdict(list)
        select = (
            "SELECT id, at, cluster FROM visits WHERE name IS NULL AND at >= ? AND at < ? ORDER BY id DESC"
        )
        for visit, at, cluster in self._query(select, start, end):
            if cluster is not None:
                groups[cluster].append({"id": visit, "at": at})
        return [group[:MAX_GROUP] for group in groups.values()][:MAX_GROUPS]

    def totals(self) -> dict[str, tuple[int, float]]:
        """For each name, the count of visits and the time of the last."""
        select = "SELECT name, count(*), max(at) FROM visits WHERE name IS NOT NULL GROUP BY name"
        return {name: (count, last) for name, count, last in self._query(select)}

    def visit(self, visit: int) -> sqlite3.Row | None:
        return next(iter(self._query("SELECT * FROM visits WHERE id = ?", visit)), None)

    def visits_of(self, name: str) -> list[sqlite3.Row]:
        return self._query("SELECT * FROM visits WHERE name = ?", name)

    def _query(self, statement: str, *parameters: object) -> list[sqlite3.Row]:
        with self._using() as database:
            return database.execute(statement, parameters).fetchall()

    @contextmanager
    def _using(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                yield self._database
            except sqlite3.Error as error:
                raise OSError(f"{self.path}: {error}") from error

"""Writing visits to the log on a thread of its own, so that a slow SD card never holds up a frame."""

import threading
import time
from contextlib import suppress

from rankeye import Recognizer
from rankeye.image.plane import plane_of
from rankeye.image.pyramid import Pyramid
from rankeye_sensor import Frame
from rankeye_tools.enrolment.judges import direction_of
from rankeye_tools.media.grey import as_png
from rankeye_tools.service.visits import Event, View, Visit
from rankeye_tools.terminal import complain, describe
from rankeye_tools.web.editor import Editor

BATCH_SECONDS = 1.0  # for which events gather, to be written in one commit
TIDY_SECONDS = 30.0  # between looks for what has expired, while nobody comes
MAX_WAITING = 100  # visits; more would mean that the disk has stalled
MAX_SIDE = 400  # pixels; a larger snapshot is halved, which leaves plenty to learn from


class Entry:
    """One visit, on its way to the log."""

    def __init__(self) -> None:
        self.id = 0  # until its row exists
        self.at = time.time()
        self.name: str | None = None
        self.seconds = 0.0
        self.picture: tuple[Frame, Recognizer] | None = None  # until it is written


class Recorder:
    """A visit is written twice: at its verdict, so that it can be named at once, and when it ends."""

    def __init__(self, editor: Editor, days: float, megabytes: float) -> None:
        self.editor, self.log, self.limits = editor, editor.folder.log, (days, megabytes)
        self.commits = 0
        self._open: dict[Visit, Entry] = {}
        self._waiting: dict[Entry, None] = {}  # an ordered set
        self._wake, self._closing = threading.Event(), threading.Event()
        self._last_failure, self._describer = "", 0
        self._wake.set()  # to prune at the start
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def photograph(self, visit: Visit, model: Recognizer, view: View) -> None:
        if (pixels := model.portrait(view.frame.pixels, view.box)) is not None:
            self._open.setdefault(visit, Entry()).picture = Frame(pixels, "", view.box[2:]), model

    def record(self, event: Event) -> None:
        kind, visit = event
        entry = self._open.setdefault(visit, Entry())
        entry.name, entry.seconds = visit.name, visit.seen - visit.began
        if kind == "left":
            del self._open[visit]
        if kind != "arrived" and len(self._waiting) < MAX_WAITING:
            self._waiting[entry] = None
            self._wake.set()

    def close(self) -> None:
        self._closing.set()
        self._wake.set()
        self._thread.join(5)

    def _run(self) -> None:
        while not self._closing.is_set():
            self._wake.wait(TIDY_SECONDS)
            if len(self._waiting) < MAX_WAITING // 2:
                self._closing.wait(BATCH_SECONDS)
            self._wake.clear()
            self.flush()
        self.flush()

    def flush(self) -> None:
        """Write what is waiting. A failure, such as a full disk, is reported once and stops nothing."""
        with self.editor.lock:  # so that a person cannot be removed between the check of a name and its row
            self.editor.forget_expired()
            entries = list(self._waiting)
            for entry in entries:
                del self._waiting[entry]
            try:
                with self.log.transaction():
                    for entry in entries:
                        self._write(entry)
                    self.log.prune(*self.limits)
                self._last_failure = ""
            except OSError as error:
                if describe(error) != self._last_failure:
                    self._last_failure = describe(error)
                    complain(f"{self._last_failure}; visits are not being logged")
            self.commits += bool(entries)

    def _write(self, entry: Entry) -> None:
        with suppress(OSError, ValueError):  # the bundle may be half copied
            contents = self.editor.contents()
            self._describer = contents.describer
            if entry.name is not None and entry.name not in contents.people:
                return  # they have just been removed or renamed
        entry.id = entry.id or self.log.add(entry.at, entry.name)
        self.log.update(entry.id, entry.seconds, entry.name)
        picture, entry.picture = entry.picture, None
        if picture:
            frame, model = picture
            png, direction = _describe(frame, model)
            self.log.set_snapshot(
                entry.id, png, self._describer, direction, model.extractor.thresholds["related"]
            )


def _describe(frame: Frame, model: Recognizer) -> tuple[bytes, list[float]]:
    """A cut-out face as a PNG, and its vector at unit length, which is empty if no face is found there."""
    plane, extractor = plane_of(frame.pixels), model.extractor
    while max(plane.width, plane.height) > MAX_SIDE:
        plane = plane.halved()
    found = extractor.locator.locate(Pyramid(plane), max(min(plane.width, plane.height) // 3, 1))
    largest = max(found, key=lambda detection: detection.box[2], default=None)
    direction = direction_of(extractor.vector(largest, largest.pose)) if largest else []
    return as_png(frame._replace(pixels=plane.buffer())), direction

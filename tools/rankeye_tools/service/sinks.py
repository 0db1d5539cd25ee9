"""The sinks that print a session's answers, and the one that draws them on the frames."""

import os
from typing import TextIO

from rankeye.bundle import FilePath
from rankeye_tools.answers import Fields, absence, as_fields, as_text, event_as_fields, event_as_text
from rankeye_tools.service.session import Observation, Session, Sink
from rankeye_tools.service.visits import Event


class TextSink(Sink):
    """Prints a line for each frame or, with `events`, for each event, on `file` or standard output."""

    def __init__(self, events: bool = False, file: TextIO | None = None) -> None:
        self.events, self.file = events, file

    def on_frame(self, seen: Observation) -> None:
        if not self.events:
            print(self.frame_line(seen), file=self.file, flush=True)

    def on_event(self, seen: Observation, event: Event) -> None:
        if self.events:
            print(self.event_line(seen, event), file=self.file, flush=True)

    def frame_line(self, seen: Observation) -> str:
        return as_text(seen.number, seen.frame, seen.sightings, absence(self.session.model))

    def event_line(self, seen: Observation, event: Event) -> str:
        return event_as_text(seen.number, seen.frame, event, self.session.source.live)


class JsonSink(TextSink):
    """As `TextSink`, but each line is a JSON object."""

    def frame_line(self, seen: Observation) -> str:
        return self._json(as_fields(seen.number, seen.frame, seen.sightings))

    def event_line(self, seen: Observation, event: Event) -> str:
        return self._json(event_as_fields(seen.number, seen.frame, event))

    def _json(self, fields: Fields) -> str:
        import json  # only here, as it slows a board's start

        source = self.session.source
        return json.dumps(fields | {"dropped": source.dropped} if source.live else fields)


class SaveSink(Sink):
    """Draws the answers on the frames, and saves them as a picture, an animation, a video or a folder.

    A file that exists is replaced only if it is an earlier annotated copy, or with `replace`.
    """

    def __init__(self, path: FilePath, replace: bool = False) -> None:
        self.path, self.replace = os.fspath(path), replace

    def open(self, session: Session) -> None:
        from rankeye_tools.media.annotation import annotate
        from rankeye_tools.media.writers import open_writer

        source = session.source
        if _is_within(self.path, "/dev/stdin" if source.origin == "-" else source.origin):
            raise ValueError(f"{self.path}: saving here would write over the source; choose another name")
        self._annotate = annotate
        self._writer = open_writer(self.path, self.replace, from_files=not (source.live or source.piped))

    def on_frame(self, seen: Observation) -> None:
        self._writer.write(self._annotate(seen.frame, seen.sightings), seen.frame)

    def close(self) -> None:
        self._writer.close()


def _is_within(path: str, source: str) -> bool:
    if not (os.path.exists(path) and os.path.exists(source)):
        return False
    inside = os.path.realpath(path).startswith(os.path.join(os.path.realpath(source), ""))
    return inside or os.path.samefile(path, source)

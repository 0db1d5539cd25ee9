"""Answering a source's frames: a clip is followed as a stream, and a still picture stands alone."""

from rankeye import Recognizer, Sighting, Stream
from rankeye.track.stream import KEEP_ID, SEARCH_EVERY
from rankeye_sensor import Frame
from rankeye_tools.options import min_size_in
from rankeye_tools.service.visits import GRACE

NOTICE = 0.2  # seconds within which a newcomer is looked for, however few the frames


class Watcher:
    def __init__(self, model: Recognizer, min_size: int | None, sequence: bool) -> None:
        """With `sequence`, still pictures too are the frames of one clip."""
        self.model, self.min_size, self.sequence = model, min_size, sequence
        self.stream: Stream | None = None
        self.clip: str | None = None
        self.time = 0.0
        self.last_id = 0  # of earlier streams, so that an id means one track in the whole run

    def continues(self, frame: Frame) -> bool:
        """Whether a frame is the next of the stream that is being followed."""
        if self.stream is None or (frame.time is None and not self.sequence):
            return False
        return _clip(frame) == self.clip and (min_size_in(frame, self.min_size) or 0) == self.stream.min_size

    def forget(self) -> None:
        """Let the next frame begin a new stream."""
        if self.stream:
            self.last_id, self.stream = self.stream.last_id, None

    def see(self, frame: Frame) -> list[Sighting]:
        min_size = min_size_in(frame, self.min_size)
        if not self.continues(frame):
            self.forget()
        if frame.time is None and not self.sequence:
            return self.model.identify(frame.pixels, min_size)
        if self.stream is None:
            self.stream, self.clip = self.model.stream(min_size), _clip(frame)
            self.stream.last_id = self.last_id
        elif frame.time is not None and (gap := frame.time - self.time) > 0.001:
            self.stream.search_every = max(1, min(round(NOTICE / gap), SEARCH_EVERY))
            self.stream.keep_id = max(round(GRACE[0] / gap), KEEP_ID)
        self.time = frame.time or 0
        return self.stream.push(frame.pixels)


def _clip(frame: Frame) -> str | None:
    return None if frame.time is None else frame.origin

"""Answering a source's frames: a clip is followed as a stream, and a still picture stands alone."""

from rankeye import Recognizer, Sighting, Stream
from rankeye_sensor import Frame
from rankeye_tools.options import min_size_in


class Watcher:
    def __init__(self, model: Recognizer, min_size: int | None, sequence: bool) -> None:
        """With `sequence`, still pictures too are the frames of one clip."""
        self.model, self.min_size, self.sequence = model, min_size, sequence
        self.stream: Stream | None = None
        self.clip: str | None = None
        self.next_track = 1  # after those of earlier streams, so that an id means one track in the whole run

    def continues(self, frame: Frame) -> bool:
        """Whether a frame is the next of the stream that is being followed."""
        if self.stream is None or (frame.time is None and not self.sequence):
            return False
        return _clip(frame) == self.clip and (min_size_in(frame, self.min_size) or 0) == self.stream.min_size

    def forget(self) -> None:
        """Let the next frame begin a new stream."""
        if self.stream:
            self.next_track, self.stream = self.stream.next_track, None

    def see(self, frame: Frame) -> list[Sighting]:
        min_size = min_size_in(frame, self.min_size)
        if not self.continues(frame):
            self.forget()
        if frame.time is None and not self.sequence:
            return self.model.identify(frame.pixels, min_size)
        if self.stream is None:
            self.stream, self.clip = self.model.stream(min_size, self.next_track), _clip(frame)
        return self.stream.push(frame.pixels, frame.time)


def _clip(frame: Frame) -> str | None:
    return None if frame.time is None else frame.origin

"""Getting the newest frame from a stream that can only be read in order, such as a pipe.

A thread reads every frame as it comes, so that none queues at the sender, and keeps only the last. A frame
is unpacked only when it is asked for, so a skipped frame costs no more than reading it.
"""

import threading
from collections.abc import Callable, Iterator

from rankeye_sensor.source import Disconnected, Frame, Source

LazyFrame = Callable[[], Frame]  # a frame that has been read; calling it unpacks it


class NewestFrames:
    """Iterates over the newest of `frames`, and adds those that it skips to `source.dropped`."""

    def __init__(self, source: Source, frames: Iterator[LazyFrame]) -> None:
        self.source = source
        self.ended = False  # whether the stream's end, or the error that ended it, has been raised
        self._changed = threading.Condition()
        self._frame: tuple[LazyFrame, float] | None = None
        self._end: BaseException | None = None
        self._thread = threading.Thread(target=self._read, args=(frames,), daemon=True)
        self._thread.start()

    def __iter__(self) -> "NewestFrames":
        return self

    def __next__(self) -> Frame:
        patience = self.source.patience
        with self._changed:
            self._changed.wait_for(lambda: self._frame or self._end, patience)
            frame, self._frame = self._frame, None
            if frame is None:
                end, self._end = self._end, None
                self.ended = end is not None
                raise end or Disconnected(f"{self.source.origin}: no frame has come for {patience:g} s")
        unpack, time = frame
        return unpack()._replace(time=time)

    def join(self) -> None:
        """Wait for the reading thread to finish. Close the stream first, or this never returns."""
        self._thread.join()

    def _read(self, frames: Iterator[LazyFrame]) -> None:
        try:
            while True:
                frame = next(frames), self.source._now()
                with self._changed:
                    self.source.dropped += self._frame is not None
                    self._frame = frame
                    self._changed.notify()
        except Exception as end:
            with self._changed:
                self._end = end
                self._changed.notify()

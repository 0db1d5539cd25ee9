"""Video from another program: on standard input, through a FIFO, or left in a file."""

import sys
from collections.abc import Iterator
from io import BufferedReader

from rankeye_sensor.layouts import FrameLayout
from rankeye_sensor.newest import LazyFrame, NewestFrames
from rankeye_sensor.source import Disconnected, Frame, Source, SourceError
from rankeye_sensor.uncompressed import Y4M, raw_frames, y4m_frames

STDIN = "-"
WIRE = b"\xf7\xf5\xf4\xf6"  # the marker of docs/wire.md
CHUNK = 1 << 16
# How many bytes are searched for a sensor's first marker, and then for its first whole frame. The second
# limit holds two frames of the largest size.
MAX_UNMARKED, MAX_SEARCH = 1 << 20, 1 << 25


class PipeSource(Source):
    """Y4M, a sensor's stream, or raw frames if `size` is given. Only a `live` pipe skips frames.

    A live pipe stays open until its writer closes it, since closing it here would end the writer. Standard
    input then ends, while a FIFO is Disconnected: another writer may come.
    """

    piped = True

    def __init__(
        self, path: str, size: tuple[int, int] | None = None, format: str = "gray", live: bool = False
    ) -> None:
        self.origin, self.live = path, live
        self.layout = FrameLayout(path, size, format, format == "gray") if size else None
        self._newest: NewestFrames | None = None

    def __iter__(self) -> Iterator[Frame]:
        if not self.live:
            yield from (unpack() for unpack in self._read())
            return
        if self._newest is None or self._newest.ended:
            self._newest = NewestFrames(self, self._read())
        yield from self._newest

    def _read(self) -> Iterator[LazyFrame]:
        name = sys.stdin.fileno() if self.origin == STDIN else self.origin
        begun = False
        try:
            with open(name, "rb", closefd=self.origin != STDIN) as file:
                if file.isatty():
                    raise SourceError(f"{self.origin}: a terminal, where video was expected; pipe some in")
                awaits_writers = self.live and self.origin != STDIN and not file.seekable()
                for frame in self._frames(file):
                    begun = True
                    yield frame
        except OSError as error:
            raise SourceError(f"{self.origin}: {error.strerror or error}") from None
        except SourceError as error:
            if begun and awaits_writers:  # a writer that dies leaves part of a frame
                raise Disconnected(str(error)) from None
            raise
        if awaits_writers:
            raise Disconnected(f"{self.origin}: its writer has closed it")
        if not begun:
            raise SourceError(f"{self.origin}: it ended before its first frame")

    def _frames(self, file: BufferedReader) -> Iterator[LazyFrame]:
        start = file.peek(1)[: len(Y4M)]
        if not start:
            return iter(())
        if start == Y4M or (Y4M.startswith(start) and not self.layout):
            return y4m_frames(file, self.origin)
        if self.layout and not start.startswith(WIRE):
            return raw_frames(file, self.origin, self.layout)
        return self._sensor_frames(file)

    def _sensor_frames(self, file: BufferedReader) -> Iterator[LazyFrame]:
        """A sensor's stream may start in the middle of a frame, so its first whole frame identifies it."""
        from rankeye_sensor import wire

        begun = False

        def chunks() -> Iterator[bytes]:
            searched, limit = 0, MAX_UNMARKED
            while (begun or searched < limit) and (chunk := file.read1(CHUNK)):
                searched += len(chunk)
                if not begun and WIRE in chunk:
                    limit = MAX_SEARCH
                yield chunk

        for frame in wire.decode(chunks(), self, self.origin):
            begun = True
            yield frame
        if not begun:
            remedy = "give ffmpeg -f yuv4mpegpipe, or give --size for raw frames"
            raise SourceError(f"{self.origin}: not Y4M, nor a sensor's stream with a whole frame; {remedy}")

"""The wire protocol of docs/wire.md, through the same C that a sensor's firmware uses."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from rankeye import Events
from rankeye_sensor._wire import ffi, lib
from rankeye_sensor.newest import LazyFrame
from rankeye_sensor.source import Frame, Source, SourceError, grey_pixels

SEQUENCES = 1 << 16
CLOCK = 1 << 32  # milliseconds

_uncleared = ffi.new_allocator(should_clear_after_alloc=False)


def encode(
    content: Events | memoryview, sequence: int, time: float | None, max_events: int | None = None
) -> bytes:
    """A frame of events or grey pixels, `time` seconds into its clip. Empty if it cannot be sent."""
    if isinstance(content, Events):
        kind, width, height = lib.RK_EVENTS, content.width, content.height
    else:
        kind, width, height = lib.RK_GREY, content.nbytes // len(content), len(content)
    milliseconds = lib.RK_NO_TIME if time is None else round(1000 * time) % lib.RK_NO_TIME
    header = ffi.new("rk_header *", (kind, width, height, sequence % SEQUENCES, milliseconds))
    if not (capacity := lib.rk_capacity(header)):
        limits = f"{lib.RK_MAX_SIDE:,} pixels a side, and {lib.RK_MAX_EVENT_PIXELS:,} in all for events"
        raise SourceError(f"a sensor's frame cannot be {width}x{height}; the limits are {limits}")
    encoder, out = ffi.new("rk_encoder *"), _uncleared("uint8_t[]", capacity)
    lib.rk_begin(encoder, header, out, capacity)
    pixels = width * height
    if isinstance(content, Events):
        most = pixels if max_events is None else min(max_events, pixels)
        field = ffi.from_buffer("uint16_t[]", content.field)
        lib.rk_add_field(encoder, field, most, _uncleared("uint32_t[]", pixels))
    else:
        lib.rk_add_pixels(encoder, content.tobytes(), pixels)
    return bytes(ffi.buffer(out, lib.rk_finish(encoder)))


def decode(chunks: Iterable[bytes], source: Source, origin: str) -> Iterator[LazyFrame]:
    """The whole frames in a byte stream that comes in chunks of any size. Gaps add to `source.dropped`."""
    decoder, found, used = ffi.new("rk_decoder *"), ffi.new("rk_frame *"), ffi.new("size_t *")
    header, clock, expected = found.header, _Clock(), None
    pending = bytearray()
    for chunk in chunks:
        pending += chunk
        status = lib.RK_FRAME
        while status == lib.RK_FRAME:
            with ffi.from_buffer("uint8_t[]", pending) as data:
                status = lib.rk_decode(decoder, data, len(pending), found, used)
                content = _content(found) if status == lib.RK_FRAME else None
            del pending[: used[0]]
            if status == lib.RK_OTHER_VERSION:
                raise SourceError(f"{origin}: it uses another version of the wire protocol; upgrade rankeye")
            if content is not None:
                missing = 0 if expected is None else (header.sequence - expected) % SEQUENCES
                if header.sequence and missing < SEQUENCES // 2:  # otherwise the sensor has restarted
                    source.dropped += missing
                expected = header.sequence + 1
                yield partial(_frame, content, origin, clock.seconds(header.milliseconds))


def _frame(content: Events | memoryview, origin: str, time: float | None) -> Frame:
    if isinstance(content, Events):
        return Frame(content.picture(), origin, (content.width, content.height), time, events=content)
    return Frame(content, origin, (content.nbytes // len(content), len(content)), time)


def _content(found: Any) -> Events | memoryview | None:
    width, height = found.header.width, found.header.height
    if found.header.kind == lib.RK_GREY:
        return grey_pixels(ffi.buffer(found.payload, found.length)[:], width, height)
    field = ffi.new("uint16_t[]", width * height)
    if not lib.rk_unpack_events(found, field):
        return None
    return Events.from_field(width, height, memoryview(ffi.buffer(field)).cast("H"))


class _Clock:
    """Time since the first frame, by a sensor's clock that may wrap or be reset."""

    last: int | None = None
    elapsed = 0

    def seconds(self, milliseconds: int) -> float | None:
        if milliseconds == lib.RK_NO_TIME:
            return None
        step = 0 if self.last is None else (milliseconds - self.last) % CLOCK
        self.elapsed += step if step < CLOCK // 2 else 0
        self.last = milliseconds
        return self.elapsed / 1000

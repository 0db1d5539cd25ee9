"""A sensor made of software: it looks at another source, and sends what the hardware would."""

from collections.abc import Iterator

from rankeye import Events
from rankeye.image.plane import plane_of
from rankeye.image.pose import ONE, crop, upright
from rankeye.image.pyramid import Pyramid
from rankeye_sensor import wire
from rankeye_sensor.source import Frame, Source, grey_pixels

SENSOR_SIZE = 128, 128


class VirtualSensor(Source):
    """Sees the largest central part of each frame that has the shape of `size`, scaled to that size.

    It sends the `max_events` strongest events, or grey pixels if `grey`. Events that are already of that size
    are sent as they are.
    """

    def __init__(
        self,
        source: Source,
        size: tuple[int, int] = SENSOR_SIZE,
        grey: bool = False,
        max_events: int | None = None,
    ) -> None:
        self.source, self.size, self.grey, self.max_events = source, size, grey, max_events
        self.origin, self.live, self.piped = source.origin, source.live, source.piped

    def __iter__(self) -> Iterator[Frame]:
        for seen, packet in self._send():
            for unpack in wire.decode([packet], self, seen.origin):
                yield unpack()._replace(time=seen.time)

    def packets(self) -> Iterator[bytes]:
        """The byte stream, a frame at a time. Saved in a file, it is a recording."""
        return (packet for _, packet in self._send())

    def _send(self) -> Iterator[tuple[Frame, bytes]]:
        for number, frame in enumerate(self.source):
            self.dropped = self.source.dropped
            yield frame, wire.encode(self._sense(frame), number + self.dropped, frame.time, self.max_events)

    def _sense(self, frame: Frame) -> Events | memoryview:
        fits = (frame.width, frame.height) == self.size
        if fits and frame.events is not None and not self.grey:
            return frame.events
        pixels = frame.pixels if fits else self._view(frame)
        return pixels if self.grey else Events.from_picture(pixels)

    def _view(self, frame: Frame) -> memoryview:
        width, height = self.size
        seen = min(frame.width * ONE, frame.height * ONE * width // height)
        centre = upright(frame.width * ONE // 2, frame.height * ONE // 2, seen)
        plane = crop(Pyramid(plane_of(frame.pixels)), centre, width, width, height)
        return grey_pixels(bytes(memoryview(plane.pixels)), width, height)

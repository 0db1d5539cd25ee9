"""Telling of each frame or event: on standard output, in snapshots and over MQTT."""

from argparse import Namespace
from collections.abc import Iterable, Sequence
from contextlib import ExitStack

from rankeye import Recognizer, Sighting
from rankeye_sensor import Frame, Source
from rankeye_tools.answers import Fields, absence, as_fields, as_text, event_as_fields, event_as_text
from rankeye_tools.service.visits import Event, Visit, Visits

SEQUENCE_RATE = 5  # frames a second, for pictures that are followed as a clip


class Herald:
    """`options` are those of `rankeye run`. Only what they ask for is imported."""

    def __init__(self, options: Namespace, model: Recognizer, source: Source, cleanup: ExitStack) -> None:
        self.options, self.source = options, source
        self.frames = 0
        self.model, self.visits = model, Visits(model.kind == "objects")
        self.snapshots = self.publisher = None
        self._latest: Frame | None = None
        self._earlier: Frame | None = None
        if options.snapshots:
            from rankeye_tools.service.snapshots import Snapshots

            self.snapshots = Snapshots(options.snapshots, round(options.snapshots_mb * 1e6))
        if options.mqtt:
            from rankeye_tools.service.publisher import Publisher

            self.publisher = Publisher(options, absence(model))
            cleanup.callback(self.publisher.close)
        cleanup.callback(self.end_visits)

    def tell(self, frame: Frame, sightings: Sequence[Sighting]) -> None:
        number, self._earlier, self._latest = self.frames, self._latest, frame
        self.frames += 1
        if not self.options.events:
            if self.options.json:
                print(self._json(as_fields(number, frame, sightings)), flush=True)
            else:
                print(as_text(number, frame, sightings, absence(self.model)), flush=True)
        if self.publisher:
            self.publisher.show(True, self.visits.open.values(), self.source.dropped)
        if self.options.events or self.snapshots or self.publisher:
            now = number / SEQUENCE_RATE if frame.time is None else frame.time
            self._announce(frame, self.visits.see(frame, sightings, now))

    def end_visits(self) -> None:
        if self._latest:
            self._announce(self._latest, self.visits.end())

    def change_to(self, model: Recognizer) -> None:
        self.end_visits()
        self.model, self.visits = model, Visits(model.kind == "objects")
        if self.publisher:
            self.publisher.absence = absence(model)

    def go_blind(self) -> None:
        """The source has gone away."""
        self.end_visits()
        if self.publisher:
            self.publisher.show(False, (), self.source.dropped)

    def _announce(self, frame: Frame, events: Iterable[Event]) -> None:
        number, lines = self.frames - 1, []
        for event in events:
            self._photograph(event.visit)
            if self.publisher:
                self.publisher.show(True, self.visits.open.values(), self.source.dropped)
                self.publisher.announce(event_as_fields(number, frame, event))
            if self.options.events and self.options.json:
                lines.append(self._json(event_as_fields(number, frame, event)))
            elif self.options.events:
                lines.append(event_as_text(number, frame, event, self.source.live))
        if lines:  # last, so that a closed pipe costs the others nothing
            print("\n".join(lines), flush=True)

    def _photograph(self, visit: Visit) -> None:
        """On arrival, and at the verdict if there has been a closer view since."""
        view, visit.view = visit.view, None
        if view and (self.snapshots or self.options.mqtt_snapshots):
            from rankeye_tools.media.grey import as_png
            from rankeye_tools.service.portraits import portrait

            picture = as_png(portrait(self.model, view, self._earlier))
            if self.snapshots:
                self.snapshots.save(visit, picture)
            if self.publisher and self.options.mqtt_snapshots:
                self.publisher.send_picture(picture)

    def _json(self, fields: Fields) -> str:
        import json

        return json.dumps(fields | {"dropped": self.source.dropped} if self.source.live else fields)

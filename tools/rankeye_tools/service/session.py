"""The frame loop: read a source, recognise what is in each frame, follow visits, and tell the sinks."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import NamedTuple

from rankeye import Recognizer, Sighting
from rankeye.bundle import FilePath
from rankeye_sensor import Frame, Source, SourceError
from rankeye_tools.media import FolderSource, open_source
from rankeye_tools.service.feed import feed
from rankeye_tools.service.reloading import BundleFile
from rankeye_tools.service.stopping import Stopper
from rankeye_tools.service.visits import Event, View, Visit, Visits
from rankeye_tools.service.watching import Settings, Watcher
from rankeye_tools.terminal import blaming

SEQUENCE_RATE = 5  # frames a second, for still pictures that are followed as a clip


class Observation(NamedTuple):
    """One frame, and what was found in it."""

    number: int  # counts from 0 through the whole run
    frame: Frame
    sightings: Sequence[Sighting]  # boxes are in `frame.pixels`; `frame.in_original` gives full-size ones
    seconds: float  # that recognising it took


class Snapshot:
    """The best view of a visit so far. Its picture is made only if a sink asks for it."""

    def __init__(self, model: Recognizer, view: View, earlier: Frame | None) -> None:
        self.view, self._model, self._earlier = view, model, earlier

    @cached_property
    def frame(self) -> Frame:
        """A grey picture from which `rankeye add` enrols this visitor and no other."""
        view = self.view
        # A fast part is announced only once it has gone, so it may be in the frame before the view's.
        for frame in filter(None, (view.frame, self._earlier)):
            if (pixels := self._model.portrait(frame.pixels, view.box, view.alone)) is not None:
                height, width = pixels.shape or ()
                return Frame(pixels, frame.origin, (width, height), frame.time)
        return view.frame

    @cached_property
    def png(self) -> bytes:
        from rankeye_tools.media.grey import as_png

        return as_png(self.frame)


class Sink:
    """Where a session's output goes. Override the methods that you need.

    They are called on the session's thread, so a slow one holds up recognition.
    """

    session: "Session"

    def open(self, session: "Session") -> None:
        """Called once, before the first frame. If it returns, `close` is sure to be called."""
        self.session = session

    def on_frame(self, seen: Observation) -> None:
        """Called for each frame, before its events."""

    def on_snapshot(self, visit: Visit, snapshot: Snapshot) -> None:
        """Called before a visit's first event, and before a later one if there has been a better view."""

    def on_event(self, seen: Observation, event: Event) -> None:
        """Called when someone arrives, gets a verdict or leaves. `seen` is the latest frame."""

    def on_bundle(self, model: Recognizer) -> None:
        """Called when the bundle has been replaced, after the visits under the old one have ended."""

    def on_source_lost(self, error: SourceError) -> None:
        """Called after each failed try to reach a camera that has gone away."""

    def on_source_ended(self) -> None:
        """Called when a source has given its last frame, and its visits have ended."""

    def close(self) -> None:
        """Called once, however the run ends."""


class Session:
    """Runs the bundle at the path `bundle` on `source`, and takes up a new bundle when the file changes.

    `report` is told of each file in a folder that cannot be used. Without it, such a file ends the run.
    Another thread may call `stop`, or assign new `settings`, which apply from the next frame.
    """

    def __init__(
        self,
        bundle: FilePath,
        source: Source | FilePath,
        sinks: Iterable[Sink] = (),
        settings: Settings | None = None,
        report: Callable[[ValueError], None] | None = None,
    ) -> None:
        self.settings = settings or Settings()
        self.settings.check()
        self._bundle = BundleFile(os.fspath(bundle))
        self.source = source if isinstance(source, Source) else open_source(source, report)
        self.sinks, self.report = list(sinks), report
        self.model = self._bundle.model
        self.frames = 0  # that have been looked at
        self.visits = Visits(live=self.source.live).suit(self.model)
        self.stopper = Stopper()  # `with session.stopper:` makes SIGTERM and Ctrl-C wait for the frame's end
        self._watcher = Watcher(self.model, self.settings)
        self._latest: Observation | None = None
        self._earlier: Frame | None = None

    def run(self) -> None:
        """Watch until the source ends or `stop` is called."""
        with ExitStack() as cleanup:
            for sink in self.sinks:
                sink.open(self)
                cleanup.callback(sink.close)
            cleanup.callback(self._end_visits)
            rate, patient = self.settings.max_fps, self.settings.wait_for_source
            for frame in feed(self.source, self.stopper, rate, self._lose_source, patient):
                if frame is not None:
                    self._look_at(frame)
            if not self.stopper.stopping:
                self._end_visits()
                self._tell(lambda sink: sink.on_source_ended())

    def stop(self) -> None:
        """Make `run` return once the current frame is done, or the next has come."""
        self.stopper.stop()

    def _look_at(self, frame: Frame) -> None:
        settings, began = self.settings, time.perf_counter()
        frame = frame.rotated(settings.rotate)
        if settings != self._watcher.settings:
            self._watcher.settings = settings
            self._watcher.forget()
        if self._bundle.refresh(frame):
            self._change_bundle(self._bundle.model)
        if not self._watcher.continues(frame):
            self._end_visits()
        try:
            with blaming(frame.origin):
                sightings = self._watcher.see(frame)
        except ValueError as error:  # such as a frame of another shape than the bundle's empty scene
            if not (self.report and isinstance(self.source, FolderSource)):
                raise
            return self.report(error)
        seen = Observation(self.frames, frame, sightings, time.perf_counter() - began)
        self._earlier, self._latest = self._latest.frame if self._latest else None, seen
        self.frames += 1
        self._tell(lambda sink: sink.on_frame(seen))
        now = seen.number / SEQUENCE_RATE if frame.time is None else frame.time
        self._announce(seen, self.visits.see(frame, sightings, now))

    def _change_bundle(self, model: Recognizer) -> None:
        self._end_visits()
        self.model = self._watcher.model = model
        self.visits.suit(model)
        self._watcher.forget()
        self._tell(lambda sink: sink.on_bundle(model))

    def _lose_source(self, error: SourceError) -> None:
        self._watcher.forget()
        self._end_visits()
        self._tell(lambda sink: sink.on_source_lost(error))

    def _end_visits(self) -> None:
        if self._latest:
            self._announce(self._latest, self.visits.end())

    def _announce(self, seen: Observation, events: Iterable[Event]) -> None:
        """A sink that fails, such as on a closed pipe, ends the run only once the others have each event."""
        failure = None
        for event in events:
            if view := event.visit.view:
                event.visit.view, snapshot = None, Snapshot(self.model, view, self._earlier)
                for sink in self.sinks:
                    sink.on_snapshot(event.visit, snapshot)
            for sink in self.sinks:
                try:
                    sink.on_event(seen, event)
                except OSError as error:
                    failure = error
        if failure:
            raise failure

    def _tell(self, call: Callable[[Sink], None]) -> None:
        for sink in self.sinks:
            call(sink)

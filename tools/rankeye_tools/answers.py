"""Sightings and events as text or as the fields of JSON, with boxes in the original picture's pixels."""

import time
from collections.abc import Sequence

from rankeye import Recognizer, Sighting
from rankeye_sensor import Frame
from rankeye_tools.service.visits import Event
from rankeye_tools.terminal import complain, printable

Fields = dict[str, object]


def as_fields(number: int, frame: Frame, sightings: Sequence[Sighting]) -> Fields:
    line = _place(number, frame)
    line["sightings"] = [
        {"box": frame.in_original(s.box), "name": s.name, "nearest": s.nearest, "score": s.score}
        | ({} if s.track is None else {"track": s.track})
        | ({"flaw": s.flaw} if s.flaw else {})
        | ({} if s.confirmed else {"confirmed": False})
        for s in sightings
    ]
    return line


def absence(model: Recognizer) -> str:
    """The word for an empty view."""
    return "nobody" if model.kind == "faces" else "nothing"


def advise_retraining(path: str, model: Recognizer) -> None:
    """Say so if the bundle is from before the describer had layers."""
    if model.kind == "faces" and not model.extractor.describer.layers:
        complain(f"{path}: its face model is an older one; training again from the photos would do better")


def as_text(number: int, frame: Frame, sightings: Sequence[Sighting], absent: str) -> str:
    found = []
    for sighting in sightings:
        x, y, width, height = frame.in_original(sighting.box)
        track = "" if sighting.track is None else f"#{sighting.track} "
        found.append(f"{track}{sighting_text(sighting)} at {x},{y} {width}x{height}")
    return f"{_where(number, frame)}: {'; '.join(found) or absent}"


def sighting_text(sighting: Sighting, final: bool = False) -> str:
    """A face too poor to judge is "someone", unless the verdict is `final`.

    A stranger's nearest name is left out: at a glance it would read as the answer.
    """
    unknown = "someone" if sighting.flaw and not final else "stranger"
    return f"{printable(sighting.name or unknown)} ({sighting.score:+.2f})"


def event_as_fields(number: int, frame: Frame, event: Event) -> Fields:
    """`frame` is the one on which it happened. The box is where they were last seen."""
    kind, visit = event
    line: Fields = {"event": kind, **_place(number, frame), "at": _clock()}
    if visit.track is not None:
        line["track"] = visit.track
    line["box"] = visit.frame.in_original(visit.sighting.box)
    if kind != "arrived":
        line |= {"name": visit.name, "frames": visit.frames, "seconds": round(visit.seen - visit.began, 3)}
    if kind == "verdict":
        line["score"] = visit.sighting.score
    if visit.count is not None:
        line["count"] = visit.count
    if visit.snapshot:
        line["snapshot"] = visit.snapshot
    return line


def event_as_text(number: int, frame: Frame, event: Event, live: bool) -> str:
    kind, visit = event
    if kind == "arrived":
        what = "arrived" + (f", {printable(visit.snapshot)}" if visit.snapshot else "")
    elif kind == "verdict":
        what = f"is {sighting_text(visit.sighting, final=True)}"
        what += "" if visit.count is None else f", {visit.count} so far"
    else:
        what = f"{printable(visit.name or 'stranger')} left after {visit.seen - visit.began:.1f} s"
    track = "" if visit.track is None else f"#{visit.track} "
    return f"{_clock() if live else _where(number, frame)}: {track}{what}"


def _place(number: int, frame: Frame) -> Fields:
    place: Fields = {"frame": number, "source": frame.origin}
    return place if frame.time is None else place | {"time": round(frame.time, 3)}


def _where(number: int, frame: Frame) -> str:
    return printable(frame.origin) + ("" if frame.time is None else f" frame {number}, {frame.time:.2f} s")


def _clock() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S%z")

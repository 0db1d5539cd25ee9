"""From sightings on every frame to three events a visit: arrived, the verdict, left.

Each wait is both a time and a number of frames, so that it suits any frame rate.
"""

from collections import Counter, deque
from collections.abc import Container, Iterator, Sequence
from typing import Literal, NamedTuple, Self

from rankeye import Recognizer, Sighting
from rankeye.describe.thresholds import DEFAULTS
from rankeye_sensor import Box, Frame

Kind = Literal["arrived", "verdict", "left"]

PATIENCE = 2.0, 5  # seconds since a first fair look, and fair looks, before the verdict is "stranger"
GRACE = 2.0, 4  # seconds and frames unseen, before they have left
CONFIRM = 2  # frames running that change a verdict; one alone may show someone stepping in front
REMEMBERED = 1024  # the latest tracks that were counted
LINGERING = 15.0  # seconds; a face that has been still for so long is taken for a picture
STILL = 1 / 24  # of its width; noise moves a picture's box less, and someone who sits and talks moves more
MOVED = 1 / 12  # from a picture's place, for a face to arrive there
MAX_PICTURES = 64


class View(NamedTuple):
    frame: Frame
    box: Box
    alone: bool  # whether nobody else was seen in the frame


class Visit:
    def __init__(self, frame: Frame, sighting: Sighting, now: float, far: float) -> None:
        self._far = far
        self.track = sighting.track  # the first; it may pass to others
        self.entrance = sighting.box
        self.still = True  # whether it has stayed there
        self.frame, self.sighting = frame, sighting  # the latest
        self.view: View | None = None  # the best so far, until it is taken
        self._best = False, 0  # whether that view is fair and whole, and its width
        self.began = self.seen = now
        self.frames = 0  # with a sighting
        self.fair_looks = 0  # sightings without a flaw
        self.first_fair_look = now
        self.far_looks = 0  # fair looks running, that scored below `far`
        self.first_far_look = now
        self.missed = 0  # frames since the last
        self.streak = 0  # sightings running with the latest one's name
        self.judged = False
        self.name: str | None = None
        self.snapshot: str | None = None  # its path, if one was saved
        self.count: int | None = None  # of the parts with its verdict so far, this one included

    def update(self, frame: Frame, sighting: Sighting, now: float, alone: bool) -> None:
        self.streak = self.streak + 1 if sighting.name == self.sighting.name else 1
        self.frame, self.sighting, self.seen, self.missed = frame, sighting, now, 0
        self.frames += 1
        self.still = self.still and _shift(self.entrance, sighting.box) <= STILL
        if not self.fair_looks:
            self.first_fair_look = now
        self.fair_looks += sighting.flaw is None
        if not self.far_looks:
            self.first_far_look = now
        self.far_looks = self.far_looks + 1 if sighting.flaw is None and sighting.score < self._far else 0
        quality = sighting.flaw is None and _is_whole(sighting.box, frame), sighting.box[2]
        # A name can come while half the face is still outside the frame. One good view then replaces that.
        mends = quality[0] > self._best[0] and self.name is not None and sighting.name == self.name
        if mends or (not self.judged and quality > self._best):
            self.view, self._best = View(frame, sighting.box, alone), quality

    def has_news(self, names: Container[str | None]) -> bool:
        """Whether the latest sighting calls for a verdict.

        A name outlasts frames that have none, unless it is among the `names` that other faces have, or the
        face has plainly been a stranger's for as long as that verdict takes.
        """
        if self.sighting.name is None and self.name is not None:
            taken = self.name in names and self.streak >= CONFIRM
            return taken or self._has_waited(self.first_far_look, self.far_looks)
        if self.sighting.name is None:
            return not self.judged and self._has_waited(self.first_fair_look, self.fair_looks)
        return not self.judged or (self.sighting.name != self.name and self.streak >= CONFIRM)

    def _has_waited(self, since: float, looks: int) -> bool:
        return self.seen - since >= PATIENCE[0] and looks >= PATIENCE[1]


def _is_whole(box: Box, frame: Frame) -> bool:
    x, y, width, height = box
    return x > 0 and y > 0 and x + width < frame.width and y + height < frame.height


def _shift(a: Box, b: Box) -> float:
    """The greatest change of the centre, or of the distance from it to the side, in widths."""
    changes = a[0] - b[0] + (a[2] - b[2]) / 2, a[1] - b[1] + (a[3] - b[3]) / 2, (a[2] - b[2]) / 2
    return max(map(abs, changes)) / a[2]


class Event(NamedTuple):
    """`visit` goes on changing, so use an event before asking for the next."""

    kind: Kind
    visit: Visit


class Visits:
    def __init__(self, parts: bool = False, live: bool = False) -> None:
        """With `parts`, a sighting is already a verdict, and two tracks of one name are two things.

        A `live` source shows one scene for the whole run, so the places of its pictures are remembered.
        """
        self.parts = parts
        # A stream forgets a portrait on the wall in the dark, and a new bundle or a lost camera begins a new
        # stream. So that it does not call again each time, a face in one of these places must move to arrive.
        self._pictures: deque[Box] = deque(maxlen=MAX_PICTURES if live else 0)
        self.far = DEFAULTS["lost_score"]  # a fair look that scores less is plainly of nobody known
        self.counts: Counter[str | None] = Counter()  # of the parts so far, by name; None for strangers
        self._counted: deque[int | None] = deque(maxlen=REMEMBERED)
        self.open: dict[int | None, Visit] = {}

    def suit(self, model: Recognizer) -> Self:
        """Judge the sightings from now on as this model's."""
        self.parts, self.far = model.kind == "objects", model.extractor.thresholds["lost_score"]
        return self

    def see(self, frame: Frame, sightings: Sequence[Sighting], now: float) -> Iterator[Event]:
        """`now` is the frame's time in seconds. Sightings without a track are whole visits."""
        alone, names = len(sightings) == 1, () if self.parts else [sighting.name for sighting in sightings]
        for visit in self.open.values():
            visit.missed += 1
        for sighting in sightings:
            if sighting.track in self.open:
                self.open[sighting.track].update(frame, sighting, now, alone)
        for visit in list(self.open.values()):
            if now - visit.seen >= GRACE[0] and visit.missed >= GRACE[1]:
                yield from self._close(visit)
        for sighting in sightings:
            if sighting.track not in self.open and not self._may_arrive(sighting):
                continue
            former = self.open.get(sighting.continues) if sighting.continues else None
            if former and sighting.track not in self.open:  # it arrives only if it fails to earn their name
                if sighting.name is not None:
                    self.open[sighting.track] = self.open.pop(former.sighting.track)
                    former.update(frame, sighting, now, alone)
                continue
            if sighting.track not in self.open:
                visit = self.open[sighting.track] = Visit(frame, sighting, now, self.far)
                visit.update(frame, sighting, now, alone)
                yield Event("arrived", visit)
            visit = self.open[sighting.track]
            if visit.has_news(names) or (self.parts and not visit.judged):
                yield from self._judge(visit, sighting.name)
            if sighting.track is None:
                yield from self._close(visit)

    def end(self) -> Iterator[Event]:
        """The view is gone, so everyone leaves."""
        for visit in list(self.open.values()):
            yield from self._close(visit)

    def _may_arrive(self, sighting: Sighting) -> bool:
        return sighting.confirmed and all(_shift(place, sighting.box) > MOVED for place in self._pictures)

    def _judge(self, visit: Visit, name: str | None) -> Iterator[Event]:
        # Someone back elsewhere must not be said to leave after they are named again.
        for earlier in list(self.open.values()):
            if name is not None and earlier.name == name and earlier.missed and not self.parts:
                yield from self._close(earlier)
        visit.judged, visit.name = True, name
        if self.parts:
            # A part that a hand hid for long makes a second visit, but on the same track.
            if visit.track is None or visit.track not in self._counted:
                self.counts[name] += 1
                self._counted.append(visit.track)
            visit.count = self.counts[name]
        yield Event("verdict", visit)

    def _close(self, visit: Visit) -> Iterator[Event]:
        if not visit.judged:
            yield from self._judge(visit, None)
        del self.open[visit.sighting.track]
        if visit.still and visit.seen - visit.began >= LINGERING and not self.parts:
            self._pictures.append(visit.entrance)
        yield Event("left", visit)

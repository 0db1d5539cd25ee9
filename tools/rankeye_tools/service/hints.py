"""Telling the user, once, what keeps a camera from getting a fair look at faces."""

from collections import Counter
from collections.abc import Callable

from rankeye.image.plane import plane_of
from rankeye.image.pyramid import Pyramid
from rankeye.locate.locator import turn_to_find
from rankeye_tools.media import FileSource
from rankeye_tools.options import rotate_advice
from rankeye_tools.service.session import Observation, Sink
from rankeye_tools.service.visits import Event
from rankeye_tools.service.watching import painted_out
from rankeye_tools.terminal import complain

ADVICE = {
    "small": "move the camera closer, or give it more pixels",
    "dark": "add light on the faces, or lengthen the camera's exposure",
    "noisy": "add light, or lower the camera's gain",
}
FEWEST = 10  # sightings, before anything is said
MOST = 250  # sightings in one tally
SHARE = 0.8  # of them, that must have the flaw
TURNS_EVERY = 250  # frames, at most, between tries of the other turns


class HintSink(Sink):
    """Everyone is small at first, so the tally is read only as someone leaves, or when it is full."""

    def __init__(self, say: Callable[[str], None] = complain) -> None:
        self._say = say
        self._flaws: Counter[str | None] = Counter()
        self._unsaid = dict(ADVICE)
        self._try_turns: int | None = 0  # the frame on which to do so next; None once the way up is known
        self._turn = 0  # what the last try found

    def on_frame(self, seen: Observation) -> None:
        if self._try_turns is not None and self.session.model.kind == "faces":
            self._check_way_up(seen, self._try_turns)
        self._flaws.update(sighting.flaw for sighting in seen.sightings if sighting.confirmed)
        if self._flaws.total() >= MOST:
            self._read_tally()
            self._flaws.clear()

    def on_event(self, seen: Observation, event: Event) -> None:
        if event.kind == "left":
            self._read_tally()

    def _check_way_up(self, seen: Observation, due: int) -> None:
        """Until a face is seen, try the other turns of a frame, ever more seldom. Two running must agree."""
        lone = seen.frame.time is None and isinstance(self.session.source, FileSource)  # it has no second
        if lone or any(sighting.confirmed for sighting in seen.sightings):
            self._try_turns = None
        elif seen.number >= due and not seen.sightings:
            session = self.session
            frame = painted_out(seen.frame, session.settings.ignore_areas)
            turn = turn_to_find(session.model.extractor.locator, Pyramid(plane_of(frame.pixels)), 0)
            agreed, self._turn = turn and turn == self._turn, turn
            self._try_turns = None if agreed else seen.number + min(seen.number + 1, TURNS_EVERY)
            if agreed:
                advice = rotate_advice(turn, session.settings.rotate)
                self._say(f"{session.source.origin}: it seems that {advice}")

    def _read_tally(self) -> None:
        total = self._flaws.total()
        for flaw in [*self._unsaid] if total >= FEWEST else []:
            if self._flaws[flaw] >= SHARE * total:
                advice = self._unsaid.pop(flaw)
                self._say(f"{self.session.source.origin}: faces are too {flaw} to judge well; {advice}")

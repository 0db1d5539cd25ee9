"""What a browser is shown of the camera: the latest frame, hints for aiming, and an enrolment's progress.

The frame loop only leaves its latest frame here. All else is done on the server's threads when a browser
asks, so it costs nothing while nobody watches.
"""

import base64
import io
import json
import secrets
import threading
import time
from contextlib import suppress
from typing import Any

from rankeye import Sighting
from rankeye.bundle import Section
from rankeye.files import write_atomically
from rankeye.image.plane import plane_of
from rankeye.image.pyramid import Pyramid
from rankeye.locate.locator import turn_to_find
from rankeye_sensor import Box, Frame
from rankeye_tools.enrolment.judges import DARK, SOUGHT, Album, FaceJudge, Unfit, mean_level
from rankeye_tools.media.grey import as_png
from rankeye_tools.service.hints import ADVICE
from rankeye_tools.service.session import Observation, Session
from rankeye_tools.service.watching import painted_out
from rankeye_tools.terminal import complain, describe
from rankeye_tools.web.access import Refused

PICTURE_SIDE = 800  # pixels; a larger frame is reduced for the browser
PICTURE_EVERY = 0.1  # seconds, however many are watching
SMOOTHING = 0.1  # the weight of each new frame in the running means
HINT_EVERY, HINT_SHARE = 1.0, 0.05  # at most once in so many seconds, and for this share of the time
VIEWS = 12  # that an enrolment at the camera collects
ABANDONED = 120  # seconds without a viewer, after which an enrolment is dropped
MAX_AREAS = 16
TAPS = {90: "once", 180: "twice", 270: "three times"}  # on Rotate, for each turn


class Enrolment:
    """Collects views of one person. Nothing is learnt until the user has seen them, and saves them."""

    def __init__(self, name: str, model: Section) -> None:
        self.id, self.name = secrets.token_hex(8), name
        self.pictures: list[bytes] = []
        self.advice = "look at the camera"
        self.watched = time.monotonic()
        # In a whole frame's thumbnail, a face would be too small for the user to check.
        judge = FaceJudge(model, lambda turn: f"turned: go to Live, and press Rotate {TAPS[turn]}", True)
        self._album, self._advised = Album(judge), 0.0

    def offer(self, frame: Frame) -> None:
        if len(self.pictures) < VIEWS:
            try:
                if kept := self._album.offer(frame):
                    self.pictures.append(as_png(kept))
                    self._advise("good: keep turning your head slowly")
            except Unfit as problem:
                self._advise(str(problem))
        if len(self.pictures) == VIEWS:
            self.advice = "that is enough: check that every picture shows the same person, and save"

    def _advise(self, advice: str) -> None:
        """Advice that changed with every frame could not be read."""
        if time.monotonic() >= self._advised + HINT_EVERY:
            self.advice, self._advised = advice, time.monotonic()


class LiveView:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.state, self.problem = "starting", ""  # or "live", "lost" or "ended"
        self.bundles = 0  # that have been taken up since the first
        self.enrolment: Enrolment | None = None
        self.latest: Observation | None = None
        self._seconds = self._interval = self._came = 0.0
        self._lock = threading.Lock()  # guards the caches below; the frame loop never takes it
        self._shown: tuple[Observation, str] | None = None  # with its picture as a data URL
        self._picture_due = self._hint_due = 0.0
        self._hint = self._last_hint = ""

    def show(self, seen: Observation) -> None:
        """Called by the frame loop."""
        now = time.monotonic()
        weight = SMOOTHING if seen.number > 1 / SMOOTHING else 1 / max(seen.number, 1)
        self._seconds += weight * (seen.seconds - self._seconds)
        if self.state == "live":
            self._interval += weight * (now - self._came - self._interval)
        self.latest, self.state, self.problem, self._came = seen, "live", "", now

    def describe(self, after: int) -> dict[str, Any]:
        """The answer of api/live. It has a picture unless the browser has it already, as frame `after`."""
        with self._lock:
            self._catch_up()
            shown, enrolment = self._shown, self.enrolment
        answer: dict[str, Any] = {}
        if self.session.model.kind == "objects":
            counts = self.session.visits.counts
            answer["counts"] = [(name, counts[name]) for name in self.session.model.names]
            answer["counts"].append(("Unknown", counts[None]))
        if enrolment:
            answer["enrolment"] = {"id": enrolment.id, "name": enrolment.name, "advice": enrolment.advice}
            answer["enrolment"] |= {"views": len(enrolment.pictures), "wanted": VIEWS}
        if shown:
            seen, picture = shown
            answer |= {"frame": seen.number, "size": seen.frame.size}
            answer |= {} if seen.number == after else {"picture": picture}
            if self.state == "live":
                answer["sightings"] = [
                    self._marked(seen.frame, one) for one in seen.sightings if one.confirmed
                ]
                answer |= {"milliseconds": 1000 * self._seconds, "hint": self._hint}
                answer["rate"] = 1 / self._interval if self._interval else 0
        return answer

    def _catch_up(self) -> None:
        seen, now = self.latest, time.monotonic()
        if self.enrolment and now > self.enrolment.watched + ABANDONED:
            self.enrolment = None
        if enrolment := self.enrolment:
            enrolment.watched = now
        if seen is None or now < self._picture_due or (self._shown and self._shown[0] is seen):
            return
        self._shown, self._picture_due = (seen, _data_url(seen.frame)), now + PICTURE_EVERY
        if enrolment:
            enrolment.offer(painted_out(seen.frame, self.session.settings.ignore_areas))
        elif now >= self._hint_due and self.session.model.kind == "faces":
            hint = self._aiming_hint(seen)
            self._hint, self._last_hint = hint if hint == self._last_hint else "", hint  # once may be chance
            self._hint_due = now + max(HINT_EVERY, (time.monotonic() - now) / HINT_SHARE)

    def _aiming_hint(self, seen: Observation) -> str:
        """What keeps the faces in a frame from being found or judged, if anything."""
        frame, model = painted_out(seen.frame, self.session.settings.ignore_areas), self.session.model
        if mean_level(plane := plane_of(frame.pixels)) < DARK:
            return "The picture is too dark. Add light from the front."
        if seen.sightings:
            flaw = max(seen.sightings, key=lambda sighting: sighting.box[2]).flaw
            return f"The face is too {flaw} to judge well: {ADVICE[flaw]}." if flaw in ADVICE else ""
        if model.identify(frame.pixels, max(SOUGHT, min(frame.width, frame.height) // SOUGHT)):
            return "There is a face, but it is too far away. Move the camera nearer."
        turn = turn_to_find(model.extractor.locator, Pyramid(plane), 0)
        return f"The picture seems to be turned. Press Rotate {TAPS[turn]}." if turn else ""

    def _marked(self, frame: Frame, sighting: Sighting) -> dict[str, Any]:
        """A face is "someone" until its visit has a verdict, as in the events."""
        visit = self.session.visits.open.get(sighting.track)
        name = sighting.name or (visit.name if visit else None)
        judged = sighting.track is None or (visit and visit.judged)
        kind = "known" if name else "stranger" if judged else "someone"
        word = "Unknown" if self.session.model.kind == "objects" else kind.title()
        return {"box": frame.in_original(sighting.box), "kind": kind, "label": name or word}


class Aim:
    """The settings that the page can change, and that outlast a restart.

    The latest choice wins: saved settings hold until the command line gives other ones than it did then.
    """

    def __init__(self, session: Session, path: str) -> None:
        self.session, self.path = session, path
        self._given = self.current()
        self._lock = threading.Lock()
        try:
            with suppress(FileNotFoundError), open(path, encoding="utf-8") as file:
                saved = json.load(file)
                if saved["given"] == self._given:
                    self._apply(saved["chosen"]["rotate"], saved["chosen"]["ignore_areas"])
        except (OSError, ValueError, LookupError, TypeError) as error:
            complain(f"{path}: not used ({describe(error)})")

    def current(self) -> dict[str, Any]:
        settings = self.session.settings
        return {"rotate": settings.rotate, "ignore_areas": [list(area) for area in settings.ignore_areas]}

    def change(self, fields: dict[str, Any], latest: Observation | None) -> None:
        """Set either or both. When the picture turns, the areas turn with it."""
        with self._lock:
            before = self.session.settings
            rotate, areas = fields.get("rotate", before.rotate), list(before.ignore_areas)
            if rotate != before.rotate and self.session.model.kind == "objects":
                raise Refused(
                    400, "Objects are learnt as the camera sees them, so the picture cannot be rotated here."
                )
            if isinstance(rotate, int) and latest:
                areas = _rotated(areas, latest.frame.size, (rotate - before.rotate) % 360)
            self._apply(rotate, fields.get("ignore_areas", areas))
            saved = {"given": self._given, "chosen": self.current()}
            write_atomically(self.path, json.dumps(saved).encode(), private=True)

    def _apply(self, rotate: Any, areas: Any) -> None:
        if not isinstance(areas, list) or len(areas) > MAX_AREAS:
            raise ValueError(f"at most {MAX_AREAS} areas can be ignored")
        numbers = [
            rotate,
            *(number for area in areas for number in (area if isinstance(area, list | tuple) else [None])),
        ]
        if not all(type(number) is int and number < 100_000 for number in numbers):
            raise ValueError("the rotation and each area's left, top, width and height are whole numbers")
        settings = self.session.settings._replace(rotate=rotate, ignore_areas=[tuple(area) for area in areas])
        settings.check()
        self.session.settings = settings


def _rotated(areas: list[Box], size: tuple[int, int], degrees: int) -> list[Box]:
    """Where the areas of a picture of `size` are, once it is turned clockwise."""
    for turn in range(degrees // 90):
        bottom = size[1 - turn % 2]
        areas = [
            (max(bottom - y - height, 0), x, min(height, bottom - y), width)
            for x, y, width, height in areas
            if y < bottom
        ]
    return areas


def _data_url(frame: Frame) -> str:
    from rankeye_tools.media.pictures import as_image  # only once somebody watches, as Pillow takes 4 MB

    picture = as_image(frame).reduce(-(-max(frame.width, frame.height) // PICTURE_SIDE))
    picture.save(jpeg := io.BytesIO(), "JPEG", quality=75)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()

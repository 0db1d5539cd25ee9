"""Which frames are worth enrolling: a judge for faces, for objects and for the empty scene, and their album.

A board captures frames, so nothing here needs numpy.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from operator import mul
from typing import Any, NamedTuple

from rankeye.bundle import Section
from rankeye.extractor import Extractor
from rankeye.image.plane import Plane, plane_of
from rankeye.image.pose import ONE, Pose, crop
from rankeye.image.pyramid import Pyramid
from rankeye.locate.background import BackgroundSubtractor
from rankeye.locate.flaws import sharpness
from rankeye.locate.locator import dominant, turn_to_find, whole_frame
from rankeye.track.parts import DWARFED
from rankeye_models.objects.empty import empty_fields, subject
from rankeye_sensor import Frame
from rankeye_tools.media.grey import around

SOUGHT = 24  # pixels; faces are looked for below the width that is kept, to say that they are too far
NEAR = 48  # pixels, or a quarter of the picture's shorter side if that is less
DARK, BRIGHT = 35, 235  # mean grey levels
GLARE = 200  # a face with this mean has lost as much to clipping as the darkest kept has to noise
DETAIL = 56  # pixels across a face at which its sharpness is judged
SHARP = 358  # 1.4 in Q8; nine in ten faces fall below it once smeared by a tenth of their width
TURN_EVERY = 10  # frames without a face; trying the other turns costs three more searches

GLANCE = 32  # pixels on a side of the copy by which views are compared
AT_REST = 0.995  # its correlation with the last frame's
SETTLE = 1.0  # seconds in which a camera finds its exposure

PAUSE = 0.3  # seconds between views, unless they are far apart


class Unfit(Exception):
    """A frame is not worth keeping. The message tells the person what to do."""


class Shot(NamedTuple):
    frame: Frame
    direction: list[float]  # its vector, at unit length


class Judge(ABC):
    """The cosines are of two shots' directions. These suit the small copies by which objects are compared."""

    same_view = 0.985  # above this, a shot shows nothing new
    far_view = 0.7  # below this, it is kept however soon it comes
    same_individual = -math.inf  # below this, it is of another; an object's sides need have nothing in common
    advice = "turn the object, or put it down again"  # for a shot that shows nothing new

    @abstractmethod
    def shot(self, frame: Frame) -> Shot:
        """What to keep of the frame. Raises Unfit."""


class Album:
    """The views so far of one individual, so that only new ones are kept."""

    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self.directions: list[list[float]] = []
        self._time: float | None = None

    def offer(self, frame: Frame) -> Frame | None:
        """The picture to save, or None if the frame comes too soon after the last. Raises Unfit."""
        judge, shot = self.judge, self.judge.shot(frame)
        if self.directions:
            likeness = max(sum(map(mul, shot.direction, other)) for other in self.directions)
            now, last = frame.time, self._time
            if likeness < judge.same_individual:
                raise Unfit("unlike the frames so far: is it the same person?")
            if likeness > judge.same_view:
                raise Unfit(f"nothing new: {judge.advice}")
            if likeness > judge.far_view and now is not None and last is not None and 0 <= now - last < PAUSE:
                return None
        self.directions.append(shot.direction)
        self._time = frame.time
        return shot.frame


class FaceJudge(Judge):
    """Is there one face, near, lit and sharp? It is cut out with `cropping`, or if others are in view."""

    advice = "turn your head a little, or change your expression"

    def __init__(self, model: Section, turning: Callable[[int], str], cropping: bool = False) -> None:
        """`turning` gives the advice for a picture that needs that clockwise turn."""
        self.extractor, self.turning, self.cropping = Extractor(model), turning, cropping
        limits = self.extractor.thresholds
        self.same_view, self.far_view = limits["same_view"], limits["far_view"]
        self.same_individual = limits["same_camera"]
        self._faceless = 0  # frames running
        self._turn = 0  # what the last try of the other turns found

    def shot(self, frame: Frame) -> Shot:
        plane = plane_of(frame.pixels)
        pyramid, side = Pyramid(plane), min(plane.width, plane.height)
        faces = self.extractor.locator.locate(pyramid, max(SOUGHT, side // SOUGHT))
        self._faceless = 0 if faces else self._faceless + 1
        if not faces:
            if frame.time is None or self._faceless % TURN_EVERY == 1:
                self._turn = turn_to_find(self.extractor.locator, pyramid, min(NEAR, side // 4))
            if self._turn:
                raise Unfit(self.turning(self._turn))
            _check_light(plane, BRIGHT)
            raise Unfit("no face: look at the camera")
        if (index := dominant([face.pose.size() ** 2 for face in faces])) is None:
            raise Unfit("several faces: one person at a time")
        face = faces[index]
        pose, box, width = face.pose, face.box, face.pose.size() // ONE
        scale = min(width, DETAIL)
        middle = crop(pyramid, pose, scale, scale * 6 // 7, scale * 6 // 7)
        _check_light(middle, GLARE)
        if width < min(NEAR, side // 4):
            raise Unfit("too far: come closer")
        if 10 * box[2] < 9 * width:
            raise Unfit("cut off: move to the middle of the picture, or step back")
        if sharpness(middle) < SHARP:
            raise Unfit("blurred: move slowly, and check the focus")
        kept = around(frame, box) if self.cropping or len(faces) > 1 else frame
        return Shot(kept, direction_of(self.extractor.vector(face, pose)))


class ObjectJudge(Judge):
    """Is the object there, alone, whole and at rest? `cropping` keeps only its surroundings."""

    def __init__(self, empty: Frame | None = None, cropping: bool = False) -> None:
        self.subtractor = (
            BackgroundSubtractor(Section(empty_fields(empty.pixels), empty.origin)) if empty else None
        )
        self.cropping = cropping
        self._last: list[float] = []

    def shot(self, frame: Frame) -> Shot:
        pyramid = Pyramid(plane_of(frame.pixels))
        if self.subtractor is None:
            last, self._last = self._last, _glance(pyramid, whole_frame(pyramid))
            # Without the empty scene, only rest tells that the hand has gone.
            if frame.time is not None and sum(map(mul, last, self._last)) < AT_REST:
                raise Unfit("moving: let go of the object")
            return Shot(frame, self._last)
        detections = self.subtractor.locate(pyramid, 0)
        if not detections:
            raise Unfit("nothing there: put the part in view")
        areas = sorted(each.box[2] * each.box[3] for each in detections)
        # Only specks may lie beside it, as two parts that a shadow joins can dominate a third.
        if (detection := subject(detections)) is None or DWARFED * sum(areas[:-1]) > areas[-1]:
            raise Unfit("several parts: one at a time")
        if not detection.whole:
            raise Unfit("cut off: move the part to the middle, and take your hand away")
        direction = _glance(detection.picture, detection.pose)
        return Shot(around(frame, detection.box) if self.cropping else frame, direction)


class SceneJudge(Judge):
    """An empty scene may be all black or all white, so only time tells that a camera is ready."""

    def __init__(self, live: bool) -> None:
        self.live = live
        self._began: float | None = None

    def shot(self, frame: Frame) -> Shot:
        if self.live and frame.time is not None:
            self._began = frame.time if self._began is None else self._began
            if frame.time - self._began < SETTLE:
                raise Unfit("settling: keep the scene empty")
        return Shot(frame, [1.0])


def _glance(pyramid: Pyramid, pose: Pose) -> list[float]:
    """A small copy, less its mean and at unit length. A dark or bright surround is no fault."""
    pixels = bytes(memoryview(crop(pyramid, pose, GLANCE, GLANCE, GLANCE).pixels))
    if max(pixels) < DARK:
        raise Unfit("too dark: add light")
    if min(pixels) > BRIGHT:
        raise Unfit("too bright: dim the light")
    mean = sum(pixels) / len(pixels)
    centred = [pixel - mean for pixel in pixels]
    return direction_of([*centred, 4.0 * GLANCE])  # the last keeps noise from counting


def direction_of(vector: Iterable[Any]) -> list[float]:
    """The vector at unit length, so that a product of two is their cosine."""
    values = list(map(float, vector))
    length = math.hypot(*values) or 1
    return [value / length for value in values]


def mean_level(plane: Plane) -> float:
    """The mean grey level, from a sample of the pixels."""
    sample = bytes(memoryview(plane.pixels))[:: plane.width * plane.height // 4096 | 1]
    return sum(sample) / len(sample)


def _check_light(plane: Plane, brightest: int) -> None:
    if (mean := mean_level(plane)) < DARK:
        raise Unfit("too dark: add light from the front")
    if mean > brightest:
        raise Unfit("too bright: turn away from the light")

"""Judging frames of an object for enrolment: is it there, alone, whole and at rest?"""

import math
from operator import mul

from rankeye.bundle import Section
from rankeye.image.plane import Pyramid, plane_of
from rankeye.image.pose import Pose, crop
from rankeye.locate.background import BackgroundSubtractor
from rankeye.locate.locator import whole_frame
from rankeye_models.objects.empty import empty_fields, subject
from rankeye_sensor import Frame
from rankeye_tools.capturing import BRIGHT, DARK, Album, Shot, Unfit
from rankeye_tools.media.grey import around

GLANCE = 32  # pixels on a side of the copy by which views are compared
AT_REST = 0.995  # its correlation with the last frame's
SETTLE = 1.0  # seconds in which a camera finds its exposure


class ObjectAlbum(Album):
    same_view = 0.985
    same_individual = -math.inf  # an object's sides need have nothing in common
    advice = "nothing new: turn the object, or put it down again"


class ObjectJudge:
    def __init__(self, empty: Frame | None = None, cropping: bool = False) -> None:
        self.subtractor = (
            BackgroundSubtractor(Section(empty_fields(empty.pixels), empty.origin)) if empty else None
        )
        self.cropping = cropping
        self._last: list[float] = []

    def shot(self, frame: Frame) -> Shot:
        """Raises Unfit."""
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
        if (detection := subject(detections)) is None:
            raise Unfit("several parts: one at a time")
        if not detection.whole:
            raise Unfit("cut off: move the part to the middle, and take your hand away")
        direction = _glance(detection.picture, detection.pose)
        return Shot(around(frame, detection.box) if self.cropping else frame, direction)


class SceneJudge:
    """An empty scene may be all black or all white, so only time tells that a camera is ready."""

    def __init__(self, live: bool) -> None:
        self.live = live
        self._began: float | None = None

    def shot(self, frame: Frame) -> Shot:
        """Raises Unfit."""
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
    centred = [*(pixel - mean for pixel in pixels), 4.0 * GLANCE]  # the last keeps noise from counting
    length = math.hypot(*centred)
    return [value / length for value in centred]

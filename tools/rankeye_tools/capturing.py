"""Judging frames for enrolment: is there one face, near, lit and sharp, and is the view new?"""

import math
from operator import mul
from typing import NamedTuple

from rankeye.bundle import Section
from rankeye.describe.describer import Describer
from rankeye.image.plane import Plane, Pyramid, plane_of
from rankeye.image.pose import ONE, crop
from rankeye.locate.finder import Finder
from rankeye_sensor import Frame
from rankeye_tools.media.grey import around

SOUGHT = 24  # pixels; faces are looked for below the width that is kept, to say that they are too far
NEAR = 48  # pixels, or a quarter of the picture's shorter side if that is less
DOMINANT = 2  # a face so many times as wide as any other is the subject
DARK, BRIGHT = 35, 235  # mean grey levels
GLARE = 200  # a face with this mean has lost as much to clipping as the darkest kept has to noise
DETAIL = 56  # pixels across a face at which its sharpness is judged
SHARP = 1.4  # nine in ten faces fall below it once smeared by a tenth of their width

SAME_VIEW = 0.93  # cosines; noise alone leaves a view at about 0.95 of itself
FAR_VIEW = 0.7
SAME_PERSON = 0.4  # someone else at the same camera is above it on about one frame in fifty
PAUSE = 0.3  # seconds between views, unless they are far apart


class Unfit(Exception):
    """A frame is not worth keeping. The message tells the person what to do."""


class Shot(NamedTuple):
    frame: Frame
    direction: list[float]  # its vector, at unit length


class FaceJudge:
    def __init__(self, model: Section) -> None:
        self.finder, self.describer = Finder(model), Describer(model.child("describer"))

    def shot(self, frame: Frame) -> Shot:
        """The frame, cut down to its subject if others are in it. Raises Unfit."""
        plane = plane_of(frame.pixels)
        pyramid, side = Pyramid(plane), min(plane.width, plane.height)
        poses = self.finder.find(pyramid, max(SOUGHT, side // SOUGHT))
        if not poses:
            _check_light(plane, BRIGHT)
            raise Unfit("no face: look at the camera")
        pose, *others = sorted(poses, key=lambda pose: -pose.size())
        if others and pose.size() < DOMINANT * others[0].size():
            raise Unfit("several faces: one person at a time")
        width, box = pose.size() // ONE, self.finder.box(pyramid, pose)
        scale = min(width, DETAIL)
        middle = crop(pyramid, pose, scale, scale * 6 // 7, scale * 6 // 7)
        _check_light(middle, GLARE)
        if width < min(NEAR, side // 4):
            raise Unfit("too far: come closer")
        if 10 * box[2] < 9 * width:
            raise Unfit("cut off: move to the middle of the picture, or step back")
        if sharpness(middle) < SHARP:
            raise Unfit("blurred: move slowly, and check the focus")
        vector = [int(value) for value in self.describer.describe(pyramid, pose)]
        length = math.hypot(*vector) or 1
        return Shot(around(frame, box) if others else frame, [value / length for value in vector])


class Album:
    """The views so far, of one individual."""

    same_view, same_individual = SAME_VIEW, SAME_PERSON
    advice = "nothing new: turn your head a little, or change your expression"

    def __init__(self) -> None:
        self.directions: list[list[float]] = []
        self._time: float | None = None

    def admit(self, shot: Shot) -> bool:
        """Whether the shot was taken in. It is not if too soon after the last. Raises Unfit."""
        if self.directions:
            likeness = max(sum(map(mul, shot.direction, other)) for other in self.directions)
            now, last = shot.frame.time, self._time
            if likeness < self.same_individual:
                raise Unfit("unlike the frames so far: is it the same person?")
            if likeness > self.same_view:
                raise Unfit(self.advice)
            if likeness > FAR_VIEW and now is not None and last is not None and 0 <= now - last < PAUSE:
                return False
        self.directions.append(shot.direction)
        self._time = shot.frame.time
        return True


def sharpness(plane: Plane) -> float:
    """The energy of one-pixel slopes over that of four-pixel ones, across or down, whichever is less.

    It is 1 for a picture without fine detail, whatever its contrast, and about 2 for a sharp face.
    """
    pixels, width = bytes(memoryview(plane.pixels)), plane.width
    rows = [pixels[start : start + width] for start in range(0, len(pixels), width)]
    columns = [pixels[start::width] for start in range(width)]
    ratios = []
    for lines in (rows, columns):
        fine = sum(math.dist(line[2:-2], line[3:-1]) ** 2 for line in lines)
        coarse = sum(math.dist(line[:-4], line[4:]) ** 2 for line in lines)
        ratios.append(16 * fine / max(coarse, 1))
    return min(ratios)


def _check_light(plane: Plane, brightest: int) -> None:
    sample = bytes(memoryview(plane.pixels))[:: plane.width * plane.height // 4096 | 1]
    mean = sum(sample) / len(sample)
    if mean < DARK:
        raise Unfit("too dark: add light from the front")
    if mean > brightest:
        raise Unfit("too bright: turn away from the light")

"""What every way of locating gives and must do, and the geometry that they share."""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i16, i64, u8

from rankeye.image.plane import Plane
from rankeye.image.pose import ONE, Pose, crop, upright
from rankeye.image.pyramid import Pyramid
from rankeye.integers import clamp
from rankeye.locate.area import Box as Box
from rankeye.locate.area import holds_centre

NO_WEIGHTS: Final = vec[u8]()
NO_SIZE_CODE: Final = vec[i16]()


class Detection:
    """A face or object that has been located, but not yet named.

    `pose` is its place in `picture`, which is the frame or a part cut from it. `box` is always in the frame.
    """

    def __init__(self, picture: Pyramid, pose: Pose, box: Box) -> None:
        self.picture = picture
        self.pose = pose
        self.box = box
        self.whole = True  # false if the frame's edge cuts it
        self.flaw: str | None = None  # why the view is too poor to call it a stranger's
        self.turns: i64 = 1  # how many angles, evenly spread, could be the right one: 1, 2, 16 or 17
        self.weights = NO_WEIGHTS  # how much each feature matters; empty if all matter alike
        self.size_code = NO_SIZE_CODE  # appended to its vector, where size tells objects apart

    def cut(self) -> None:
        """Work out `picture`, `pose`, `turns` and `size_code`, if that was put off until they are needed."""


class Locator:
    """One way to locate. This one takes the whole frame as the object; the others override it."""

    def __init__(self) -> None:
        self.size_code_length: i64 = 0
        self.guesses = False  # whether detections may be clutter or repeats, which only their scores can tell
        self.may_miss = True  # whether something that is in view can go undetected for a frame

    def locate(self, pyramid: Pyramid, min_size: i64) -> list[Detection]:
        """Everything in a frame. A search skips what is under `min_size` pixels; 0 means its default."""
        return [Detection(pyramid, whole_frame(pyramid), (0, 0, pyramid.width, pyramid.height))]

    def locate_outside(self, pyramid: Pyramid, min_size: i64, ignored: list[Box]) -> list[Detection]:
        """As `locate`, but for what has its centre in an ignored box."""
        return [found for found in self.locate(pyramid, min_size) if not holds_centre(ignored, found.box)]

    def confirms(self, detection: Detection, output: i64) -> bool:
        """Whether a closer look bears out the name that this output would give."""
        return True

    def check(self, pyramid: Pyramid) -> None:
        """Raise ValueError if `locate` cannot take a frame of this shape."""

    def portrait(self, pyramid: Pyramid, box: Box, alone: bool) -> Plane | None:
        """A picture that enrols what is in `box` and nothing else, or None if it is not there.

        `alone` says that nothing else was seen in the frame.
        """
        return surroundings(pyramid.octave(0), box, 0)


def turn_to_find(locator: Locator, pyramid: Pyramid, min_size: i64) -> int:
    """For a frame in which nothing was found: the clockwise turn, in degrees, that shows most, or else 0."""
    pose = upright(pyramid.width * ONE >> 1, pyramid.height * ONE >> 1, ONE)
    width, height, best, surest = pyramid.width, pyramid.height, 0, i64(-1)
    for degrees in 90, 180, 270:
        pose, width, height = pose.moved(Pose(0, 0, 0, -ONE, ONE, 0)), height, width
        for found in locator.locate(Pyramid(crop(pyramid, pose, 1, width, height)), min_size):
            if found.pose.sureness > surest:
                best, surest = degrees, found.pose.sureness
    return best


def whole_frame(pyramid: Pyramid) -> Pose:
    wide, high = pyramid.width * ONE, pyramid.height * ONE
    return Pose(wide >> 1, high >> 1, wide, 0, 0, high)


def in_frame(pyramid: Pyramid, pose: Pose) -> bool:
    """Whether the pose's centre lies inside the frame."""
    return 0 <= pose.x < pyramid.width * ONE and 0 <= pose.y < pyramid.height * ONE


def box_around(pyramid: Pyramid, pose: Pose, across: i64, down: i64) -> Box:
    """The box from the pose's centre to `across` and `down` Q12 pixels each way, cut to the frame."""
    left = clamp((pose.x - across + ONE // 2) >> 12, 0, pyramid.width - 1)
    top = clamp((pose.y - down + ONE // 2) >> 12, 0, pyramid.height - 1)
    right = clamp((pose.x + across + ONE // 2) >> 12, left + 1, pyramid.width)
    bottom = clamp((pose.y + down + ONE // 2) >> 12, top + 1, pyramid.height)
    return left, top, right - left, bottom - top


def overlap(a: Box, b: Box) -> i64:
    """The share of the smaller box that lies in the other, in Q8, rounded down."""
    across: i64 = min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0])
    down: i64 = min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1])
    return (across * down << 8) // i64(min(a[2] * a[3], b[2] * b[3])) if across > 0 and down > 0 else 0


def outgrows(a: Box, b: Box) -> bool:
    """Whether the first box is too large to be of the same thing as the second."""
    return 2 * a[2] * a[3] > 3 * b[2] * b[3]


def dominant(areas: list[int]) -> int | None:
    """Which of one or more things is meant: the index of one with four times any other's area, or None."""
    ranked = sorted(areas, reverse=True)
    return areas.index(ranked[0]) if len(ranked) == 1 or ranked[0] >= 4 * ranked[1] else None


def widened(plane: Plane, box: Box, rim: i64) -> Box:
    """The box with `rim` more pixels on each side, as far as the picture goes."""
    left, top = clamp(box[0] - rim, 0, plane.width - 1), clamp(box[1] - rim, 0, plane.height - 1)
    right = clamp(box[0] + box[2] + rim, left + 1, plane.width)
    return left, top, right - left, clamp(box[1] + box[3] + rim, top + 1, plane.height) - top


def surroundings(plane: Plane, box: Box, rim: i64) -> Plane:
    """The pixels of the box and of `rim` more on each side."""
    left, top, width, height = widened(plane, box, rim)
    return plane.cut(left, top, width, height)

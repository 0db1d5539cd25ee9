"""Something that may be an object, before it has a name."""

from librt.vecs import vec
from mypy_extensions import i16, i64, u8

from rankeye.image.plane import Pyramid
from rankeye.image.pose import ONE, Pose
from rankeye.locate.finder import Box


class Spot:
    """`pose` is in `picture`, which is the frame or a part cut from it. `box` is in the frame."""

    def __init__(self, picture: Pyramid, pose: Pose, box: Box) -> None:
        self.picture = picture
        self.pose = pose
        self.box = box
        self.whole = True  # false if the frame's edge cuts it
        self.turns: i64 = 1  # how many angles, evenly spread, could be the right one: 1, 2 or 16
        self.weights = vec[u8]()  # how much each feature matters; empty if all do alike
        self.size_code = vec[i16]()  # follows the features, where size tells objects apart


def whole_frame(pyramid: Pyramid) -> Pose:
    wide, high = pyramid.width * ONE, pyramid.height * ONE
    return Pose(wide >> 1, high >> 1, wide, 0, 0, high)


def overlap(a: Box, b: Box) -> i64:
    """The share of the smaller box that lies in the other, in Q8, rounded down."""
    across: i64 = min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0])
    down: i64 = min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1])
    return (across * down << 8) // i64(min(a[2] * a[3], b[2] * b[3])) if across > 0 and down > 0 else 0

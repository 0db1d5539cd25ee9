"""Refining a detector's rough pose, and dropping what then proves not to be the object.

Each stage looks at the patch under the current pose. One linear map gives the correction, and a second
opinion on the detection, which is worth more than the first because the patch is aligned.
"""

from typing import Final

from mypy_extensions import i64

from rankeye.bundle import Section
from rankeye.describe.linear import Linear
from rankeye.describe.patch import Patch
from rankeye.image.plane import Pyramid
from rankeye.image.pose import ONE, Pose
from rankeye.integers import clamp

MAX_STAGES: Final = 6
MAX_AREA: Final = 1 << 14  # of a patch, in pixels, as a frame can have a thousand candidates
MAX_CHANGE: Final = ONE // 4  # so that a pose neither folds over nor grows beyond 1.5 times a stage


class Stage:
    """Outputs 0 to 5 are added to the identity pose, in Q12. Output 6 is below zero for a false detection."""

    def __init__(self, section: Section) -> None:
        self.patch = Patch(section.child("patch"))
        section.require(
            self.patch.width * self.patch.height <= MAX_AREA, f"the patch is above {MAX_AREA} pixels"
        )
        self.linear = Linear(section, self.patch.size, 7)

    def refine(self, pyramid: Pyramid, pose: Pose) -> Pose | None:
        change = self.linear.apply(self.patch.features(pyramid, pose))
        if change[6] < 0:
            return None
        for k in range(i64(6)):
            change[k] = clamp(change[k], -MAX_CHANGE, MAX_CHANGE)
        return pose.moved(Pose(change[0], change[1], ONE + change[2], change[3], change[4], ONE + change[5]))


class Aligner:
    def __init__(self, section: Section) -> None:
        self.stages = [Stage(stage) for stage in section.children("stages", MAX_STAGES)]

    def align(self, pyramid: Pyramid, pose: Pose, rough: bool = True) -> Pose | None:
        """A pose that is not `rough` is as good as the earlier stages would make it, and skips them."""
        for stage in self.stages if rough else self.stages[-1:]:
            refined = stage.refine(pyramid, pose)
            if refined is None:
                return None
            pose = refined
        return pose

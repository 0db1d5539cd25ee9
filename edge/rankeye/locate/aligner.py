"""Refining a detector's rough pose, and dropping what then proves not to be the object.

Each stage looks at the patch under the current pose. It gives a correction, and a second opinion on the
detection, which is worth more than the first because the patch is aligned.
"""

from typing import Final

from mypy_extensions import i64

from rankeye.bundle import Section
from rankeye.describe.patch import Patch
from rankeye.image.noise import denoised
from rankeye.image.pose import ONE, Pose
from rankeye.image.pyramid import Pyramid
from rankeye.locate.perceptron import VERDICT, Perceptron, corrected

MAX_PRODUCTS: Final = 1 << 19  # in one stage
MAX_STAGES: Final = 6
MAX_AREA: Final = 1 << 14  # of a patch, in pixels, as a frame can have a thousand candidates
MAX_CHANGE: Final = ONE // 4  # so that a pose neither folds over nor grows beyond 1.5 times a stage


class Stage:
    def __init__(self, section: Section) -> None:
        self.patch = Patch(section.child("patch"))
        section.require(
            self.patch.width * self.patch.height <= MAX_AREA, f"the patch is above {MAX_AREA} pixels"
        )
        self.perceptron = Perceptron(section, self.patch.size, MAX_PRODUCTS)

    def refine(self, pyramid: Pyramid, pose: Pose) -> Pose | None:
        """The corrected pose, with this stage's verdict as its `sureness`. None for a false detection."""
        outputs = self.perceptron.apply(self.patch.features(pyramid, pose))
        if outputs[VERDICT] < 0:
            return None
        refined = corrected(pose, outputs, MAX_CHANGE)
        refined.sureness = outputs[VERDICT]
        return refined


class Aligner:
    def __init__(self, section: Section) -> None:
        self.stages = [Stage(stage) for stage in section.children("stages", MAX_STAGES)]
        self.denoise: bool = section.has("denoise") and section.value("denoise", bool)
        # An object that is being followed need only pass each stage. A new one must be this sure.
        self.sure: i64 = section.integer("sure", 0, 1 << 24) if section.has("sure") else 0

    def align(self, pyramid: Pyramid, pose: Pose, rough: bool = True) -> Pose | None:
        """A pose that is not `rough` is as good as the earlier stages would make it, and skips them.

        The `sureness` of the result is the mean of the stages' verdicts.
        """
        if self.denoise:
            pyramid = denoised(pyramid)
        stages, total = self.stages if rough else self.stages[-1:], i64(0)
        for stage in stages:
            refined = stage.refine(pyramid, pose)
            if refined is None:
                return None
            pose, total = refined, total + refined.sureness
        pose.sureness = total // max(len(stages), 1)
        return pose

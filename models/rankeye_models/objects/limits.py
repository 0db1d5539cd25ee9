"""How far a search's find may differ from a side's looks, as `rankeye.locate.likeness` measures it."""

import numpy as np

from rankeye.locate.likeness import UNLIKE, differences
from rankeye_models.vision.arrays import Fields

# The least limits, in Q8. With one view, they bear a turn of about 10° out of the picture.
TYPICAL, OUTLIER = 36, 64
LOOSE = UNLIKE, 96  # where a view does not tell which nodes are the object's
LOOSEST = UNLIKE, 168  # and where it also shows a scene, whose edges another scene lacks
STRETCH = 2, 1.5  # with more views, the limits are so many times their own differences
USUAL = 0.75  # the quantile of those that counts


def with_limits(views: list[Fields]) -> Fields:
    """A side's `looks`. The limits follow how much each view differs from the nearest other."""

    def nearest(view: Fields) -> tuple[int, int]:
        found = [differences(view["entries"], o["entries"], o["inside"]) for o in views if o is not view]
        return min(found, key=lambda pair: max(pair[0] / TYPICAL, pair[1] / OUTLIER), default=(0, 0))

    least = np.max([view["least"] for view in views], axis=0)
    usual = np.quantile([nearest(view) for view in views], USUAL, axis=0)
    typical, outlier = np.clip(STRETCH * usual, least, UNLIKE).astype(int).tolist()
    return {"views": views, "typical": typical, "outlier": outlier}

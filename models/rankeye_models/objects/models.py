"""The three kinds of object bundle, before they know any object. None has a learnt weight."""

from typing import Any

from rankeye.bundle import Section
from rankeye.image.pose import ONE
from rankeye_models.objects.empty import empty_fields
from rankeye_models.vision.arrays import Fields, section
from rankeye_models.vision.settings import Histograms, PatchLayout, WindowLayout

LENGTH = 500  # of a view's features; few pass 127 at this length

# Few nodes and four bins of contrast: print, shading and outline each count, but not their exact place.
# The floor keeps noise on a plain background from becoming events.
OVERALL = PatchLayout(Histograms(floor=7, bins=4, reach=0), scale=96, width=96, height=96, step=24, power=0.7)
# The middle, finely enough to tell one print from another.
MIDDLE = PatchLayout(Histograms(floor=7, saturation=1, reach=0), 96, 56, 56, step=7, power=0.7)

# A search's first level finds objects 24 pixels long, or 48 in the halved frame.
OUTLINE = Histograms(saturation=0.6, reach=1)
PUBLISHED, BOOSTED = (
    WindowLayout(histograms, (12, 15, 19), columns=10, rows=10, span=8, margin=4)
    for histograms in (OUTLINE, Histograms(saturation=0.6, reach=0))
)
ALIGNING = [(PatchLayout(OUTLINE, 20, 24, 24, step=4), 0.0), (PatchLayout(OUTLINE, 28, 28, 28, step=4), 0.0)]
SEEN = PatchLayout(Histograms(floor=3, saturation=0.6, reach=0), scale=48, width=48, height=48, step=6)


def model_of(patches: list[PatchLayout], objects: Fields) -> Section:
    describer = {"patches": [patch.fields() for patch in patches], "length": LENGTH}
    return section({"aspect": ONE, "describer": describer, "objects": objects})


def whole_frame_model() -> Section:
    return model_of([OVERALL, MIDDLE], {})


def searching_model(boosted: bool) -> Section:
    return model_of([SEEN], {"detector": (BOOSTED if boosted else PUBLISHED).fields(), "boosted": boosted})


def cutting_model(empty: Any) -> Section:
    """For parts that lie in the scene of this frame."""
    return model_of([OVERALL, MIDDLE], {"empty": empty_fields(empty)})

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


def object_model(empty: Any = None, whole_frame: bool = False, boosted: bool = False) -> Section:
    """A model that cuts parts from the `empty` scene's frame, or takes the `whole_frame`, or else searches.

    A search is `boosted` if it is to be learnt with pictures of backgrounds.
    """
    objects: Fields = {}
    patches = [OVERALL, MIDDLE]
    if empty is None and not whole_frame:
        patches, objects = (
            [SEEN],
            {"detector": (BOOSTED if boosted else PUBLISHED).fields(), "boosted": boosted},
        )
    elif boosted:
        raise ValueError("--backgrounds is for a search, which --whole-frame and --empty leave out")
    elif empty is not None:
        objects = {"empty": empty_fields(empty)}
    describer = {"patches": [patch.fields() for patch in patches], "length": LENGTH}
    return section({"aspect": ONE, "describer": describer, "objects": objects})

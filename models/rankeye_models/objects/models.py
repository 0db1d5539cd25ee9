"""The three kinds of object bundle, before they know any object. None has a learnt weight."""

import math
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
WINDOW = WindowLayout(
    Histograms(saturation=0.6, reach=0), (12, 15, 19), columns=10, rows=10, span=8, margin=4
)
ALIGNING = [PatchLayout(OUTLINE, 20, 24, 24, step=4), *[PatchLayout(OUTLINE, 26, 28, 28, step=4)] * 3]
SEEN = PatchLayout(Histograms(floor=3, saturation=0.6, reach=0), scale=46, width=48, height=48, step=6)
MAX_TURN = 45  # degrees each way, unless another turn is asked for


def object_model(
    empty: Any = None, whole_frame: bool = False, boosted: bool = False, max_turn: float | None = None
) -> Section:
    """A model that cuts parts from the `empty` scene's frame, or takes the `whole_frame`, or else searches.

    A search is `boosted` if it is to be learnt with pictures of backgrounds. It finds objects that are turned
    in the picture by up to `max_turn` degrees each way.
    """
    objects: Fields = {}
    patches = [OVERALL, MIDDLE]
    if empty is None and not whole_frame:
        degrees = MAX_TURN if max_turn is None else max_turn
        if not 0 <= degrees <= 180:
            raise ValueError(f"--max-turn must be from 0 to 180 degrees, not {degrees:g}")
        turns = math.ceil((degrees - 15) / 30)  # each twelfth of a turn serves for 15° each way
        patches, objects = [SEEN], {"detector": WINDOW.fields(), "boosted": boosted, "turns": turns}
    elif boosted or max_turn is not None:
        option = "--backgrounds" if boosted else "--max-turn"
        raise ValueError(f"{option} is for a search, which --whole-frame and --empty leave out")
    elif empty is not None:
        objects = {"empty": empty_fields(empty)}
    describer = {"patches": [patch.fields() for patch in patches], "length": LENGTH}
    return section({"aspect": ONE, "describer": describer, "objects": objects})

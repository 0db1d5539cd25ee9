"""A rough relief of any face, by which a photo is shown in other light and from nearby viewpoints."""

import numpy as np

from rankeye_models.vision.arrays import Floats

# Centre across and down, deviation across and down, and height, in face widths. Each has a mirror image.
BUMPS = [
    (0.0, 0.075, 0.05, 0.055, 0.055),  # the tip of the nose
    (0.0, -0.06, 0.04, 0.11, 0.035),  # its bridge
    (0.08, 0.11, 0.04, 0.04, 0.03),  # a nostril's wing
    (0.21, -0.16, 0.12, 0.07, -0.07),  # an eye's socket
    (0.23, -0.16, 0.06, 0.035, 0.025),  # the eye in it
    (0.2, -0.29, 0.15, 0.05, 0.02),  # a brow
    (0.29, 0.04, 0.11, 0.1, 0.03),  # a cheek
    (0.0, 0.26, 0.13, 0.045, 0.017),  # the upper lip
    (0.0, 0.35, 0.11, 0.035, 0.014),  # the lower lip
    (0.0, 0.54, 0.12, 0.07, 0.025),  # the chin
]


def depth_at(u: Floats, v: Floats) -> Floats:
    """How far the face stands out towards the camera at these places. All three are in face widths."""
    depth = 0.45 * np.sqrt(np.logaddexp(0, 12 * (1 - (u / 0.56) ** 2 - ((v + 0.06) / 0.8) ** 4)) / 12)
    for x, y, across, down, height in BUMPS:
        for centre in (x, -x):
            depth += height * np.exp(-0.5 * (((u - centre) / across) ** 2 + ((v - y) / down) ** 2))
    return np.asarray(depth)

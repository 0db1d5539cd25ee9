"""Cohorts of blurred faces, for the margins of people who were enrolled from blurred views.

Blur is the flaw that makes strangers alike. Dark, noisy and compressed faces need no cohort of their own, and
the smallest faces pass for blurred ones. Each kind of blur leaves other detail, so each has a cohort.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice

import numpy as np
from scipy.ndimage import convolve, gaussian_filter

from rankeye.bundle import Section
from rankeye_models.gallery.fitting import Views
from rankeye_models.gallery.margins import LOOK_ALIKES
from rankeye_models.gallery.subjects import Enroller
from rankeye_models.vision.arrays import Bytes

# In the pixels of an upright crop. With more blur than this, few faces are found.
DEFOCUS = 3, 4.5  # deviations
SMEAR = 11  # the length of a movement
COUNT = 256  # faces in each cohort
ROOM = 8  # the finder needs some around a face


def blurred_cohorts(model: Section, crops: Sequence[Bytes]) -> list[Views]:
    """The faces are found anew, since blur also moves the pose, and hides some faces more than others."""
    blurs: list[Callable[[Bytes], Bytes]] = [partial(gaussian_filter, sigma=sigma) for sigma in DEFOCUS]
    blurs += [partial(smeared, angle=angle) for angle in np.arange(4) * np.pi / 4]
    enroller, cohorts = Enroller(model), []
    for blur in blurs:
        samples = (enroller.look("", np.pad(blur(crop), ROOM, "edge"), turning=False) for crop in crops)
        found = (sample.vectors[0] for sample in samples if len(sample.vectors) == 1)
        cohorts.append(np.array(list(islice(found, COUNT))))
    return [cohort for cohort in cohorts if len(cohort) >= LOOK_ALIKES]


def smeared(picture: Bytes, angle: float, length: int = SMEAR) -> Bytes:
    """As if it moved by so many pixels during the exposure, at that angle to its rows."""
    path, trail = np.linspace(-length / 2, length / 2, 4 * length), np.zeros((2 * length + 1,) * 2)
    rows, columns = length + np.rint(np.outer([np.sin(angle), np.cos(angle)], path)).astype(int)
    np.add.at(trail, (rows, columns), 1 / len(path))
    return np.asarray(convolve(picture, trail))

"""A rough relief of any face, by which a photo is shown in other light and from nearby viewpoints."""

import numpy as np
from numpy.random import Generator
from scipy.ndimage import map_coordinates

from rankeye_lab.face_model.portraits import skin
from rankeye_models.vision.arrays import Bytes, Floats
from rankeye_models.vision.scenes import coordinates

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


class Relief:
    """Pictures of `side` pixels squared, in which the face stands upright at `pose`."""

    def __init__(self, pose: Floats, side: int) -> None:
        self.size = float(pose[0, 0])
        self.u, self.v = u, v = coordinates(pose, (side, side))
        self.depth = 0.45 * np.sqrt(
            np.logaddexp(0, 12 * (1 - (u / 0.56) ** 2 - ((v + 0.06) / 0.8) ** 4)) / 12
        )
        for x, y, across, down, height in BUMPS:
            for centre in (x, -x):
                self.depth += height * np.exp(-0.5 * (((u - centre) / across) ** 2 + ((v - y) / down) ** 2))
        fall_down, fall_across = np.gradient(-self.depth * self.size)
        normals = np.stack([fall_across, fall_down, np.ones_like(u)], axis=-1)
        self.normals = normals / np.linalg.norm(normals, axis=-1, keepdims=True)

    def relit(self, picture: Bytes, random: Generator) -> Bytes:
        """Under one lamp, more often above than below, and some light from all around. At times it glares."""
        lamp = np.array([random.normal(0, 0.8), random.normal(-0.3, 0.8), random.uniform(0.2, 1)])
        light = np.maximum(self.normals @ (lamp / np.linalg.norm(lamp)), 0) + random.uniform(0.15, 0.8)
        relit = picture * (light / np.median(light)) ** random.uniform(-0.4, 1)
        if random.random() < 0.3:
            relit *= random.uniform(150, 300) / skin(picture, self.u, self.v)
        return np.asarray(np.minimum(relit, 255), np.uint8)

    def turned(self, picture: Bytes, random: Generator) -> Bytes:
        """The picture with the head turned a little, nearer to the lens, and the jaw moved."""
        yaw, pitch, nearness, jaw = random.normal(0, [0.1, 0.14, 0.25, 0.02]).tolist()
        relief = self.depth - 0.38  # the eyes and the mouth stay in place
        across = relief * (yaw + nearness * self.u)
        down = relief * (pitch + nearness * self.v) + jaw * np.clip((self.v - 0.28) / 0.06, 0, 1)
        rows, columns = np.indices(picture.shape)
        places = [rows - down * self.size, columns - across * self.size]
        return np.asarray(map_coordinates(picture, places, order=1, mode="nearest"))

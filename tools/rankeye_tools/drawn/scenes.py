"""Drawn people in a drawn room, as a small grey camera would see them."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, map_coordinates

from rankeye_tools.drawn.faces import LEFT, SAMPLES, TOP, Face, Field, Looks

Pixels = NDArray[np.uint8]

# Named after what a viewer can check.
# fmt: off
CAST = {
    "glasses": Looks(
        seed=1, glasses=True, skin=0.8, hair=0.3, shirt=0.2, width=1.05, chin=1.95, jaw=2.0, cheeks=0.04,
        brow_height=0.38, nose_length=0.76, nose_width=0.24, mouth_height=1.2, mouth_width=0.34, lips=0.055,
        smile=-0.02, hairline=-1.25, parting=0.15,
    ),
    "beard": Looks(
        seed=2, beard=True, skin=0.52, hair=0.08, shirt=0.6, width=1.16, chin=1.95, jaw=2.6, eye_slant=-0.08,
        brow_height=0.24, brow_weight=0.08, brow_arch=0.02, nose_length=0.68, nose_width=0.31,
        mouth_height=1.14,
    ),
    "fringe": Looks(
        seed=3, hairline=-0.55, parting=-0.12, hair_length=2.3, skin=0.78, hair=0.14, shirt=0.5, width=1.04,
        chin=1.68, jaw=1.85, cheeks=0.14, eye_opening=0.1, eye_slant=0.16, brow_height=0.33, brow_arch=0.1,
        brow_weight=0.035, nose_length=0.56, nose_width=0.22, mouth_height=0.98, mouth_width=0.44, smile=0.1,
        folds=0.8,
    ),
}
STRANGER = Looks(
    seed=4, skin=0.74, hair=0.35, shirt=0.75, width=1.18, chin=1.85, jaw=2.5, cheeks=0.06, eye_opening=0.06,
    brow_height=0.3, brow_slant=-0.15, brow_arch=0.04, nose_length=0.6, nose_width=0.36, mouth_height=1.12,
    mouth_width=0.46, lips=0.13, smile=0.0, folds=0.2, hairline=-1.45,
)
# fmt: on


class Pose(NamedTuple):
    x: float  # of the point between the eyes, in pixels
    y: float
    eyes: float = 32  # their distance in pixels; the face is about 2.2 times as wide
    roll: float = 0  # radians, clockwise
    yaw: float = 0  # radians, towards the picture's right
    lamp: float = 0  # from -1, on the left, to 1


def room(width: int = 320, height: int = 240, seed: int = 0) -> Field:
    """An empty room's brightness, from 0 to 1: a wall with a door, pictures and shelves."""
    random = np.random.default_rng(seed)
    left, right = random.uniform(0.85, 1.15, 2)
    wall = np.linspace(0.62, 0.5, height)[:, None] * np.linspace(left, right, width)
    for _ in range(6):
        x, y = random.integers(width), random.integers(height)
        across, down = (random.uniform(0.05, 0.4, 2) * height).astype(int)
        wall[y : y + down, x : x + across] *= 0.7
        wall[y + 3 : y + down - 3, x + 3 : x + across - 3] *= random.uniform(1.1, 1.7)
    blurred: Field = gaussian_filter(wall, 1.5)  # it is out of focus
    return blurred


def scene(background: Field, people: Iterable[tuple[Face, Pose]], seed: int = 0) -> Pixels:
    """One frame, with a sensor's noise. Later people stand in front."""
    picture = background.copy()
    for face, pose in people:
        _place(picture, face, pose)
    noise = np.random.default_rng(seed).normal(0, 1.2, picture.shape)
    pixels: Pixels = np.clip(255 * gaussian_filter(picture, 0.6) + noise, 0, 255).astype(np.uint8)
    return pixels


def photos(looks: Looks, count: int, seed: int = 0) -> list[Pixels]:
    """320x240 frames of one person, each in another room, pose and light."""
    face = Face(looks)
    random = np.random.default_rng([looks.seed, seed])
    low, high = Pose(110, 85, 28, -0.1, -0.2, -0.7), Pose(210, 115, 42, 0.1, 0.2, 0.7)
    return [
        scene(room(seed=shot), [(face, Pose(*random.uniform(low, high)))], shot)
        for shot in random.integers(1 << 30, size=count).tolist()
    ]


def parade(people: Mapping[str, Looks], frames_each: int = 24) -> Iterator[tuple[Pixels, dict[str, Pose]]]:
    """320x240 frames in which the people pass from right to left, two at a time.

    With each frame come the poses of those whose faces are wholly in it.
    """
    faces = {name: Face(looks) for name, looks in people.items()}
    background = room(seed=7)
    width, spacing = background.shape[1], 150
    for number in range(round((len(faces) + 1.3) * frames_each)):
        poses = {}
        for place, name in enumerate(faces):
            x = width - 30 + spacing * (place - number / frames_each)
            sway = 0.25 * number + 2 * place
            eyes = 33 + 3 * math.sin(0.3 * sway)
            lamp = 0.5 - x / width  # it hangs over the middle of the room
            poses[name] = Pose(
                x, 105 + 4 * math.sin(2 * sway), eyes, 0.06 * math.sin(sway), 0.15 * math.cos(sway), lamp
            )
        pixels = scene(background, [(faces[name], pose) for name, pose in poses.items()], number)
        whole = [name for name, pose in poses.items() if 1.3 * pose.eyes < min(pose.x, width - pose.x)]
        yield pixels, {name: poses[name] for name in whole}


def callers(people: Iterable[Looks], rate: float) -> Iterator[Pixels]:
    """Endless 480x360 frames, `rate` a second. Each person in turn walks up, looks about, and leaves."""
    background, faces = room(480, 360, seed=7), [Face(looks) for looks in people]
    stay, gap = 7.0, 2.5  # seconds
    for number in itertools.count():
        now = number / rate
        turn, elapsed = divmod(now, stay + gap)
        walked = max(1 - elapsed, 0) ** 2 - max(elapsed - stay + 1, 0) ** 2  # from 1 at the right, to -1
        x, y = 240 + 340 * walked + 14 * math.sin(0.7 * now), 160 + 4 * math.sin(1.9 * now)
        roll, yaw, lamp = 0.08 * math.sin(1.1 * now), 0.25 * math.sin(1.4 * now), 0.6 * math.sin(0.45 * now)
        pose = Pose(x, y, 52 + 4 * math.sin(0.5 * now), roll, yaw, lamp)
        yield scene(background, [(faces[int(turn) % len(faces)], pose)], number)


def _place(picture: Field, face: Face, pose: Pose) -> None:
    reach = (1 - LEFT) * pose.eyes
    left, right = (int(np.clip(x, 0, picture.shape[1])) for x in (pose.x - reach, pose.x + reach))
    if left == right:
        return
    region = picture[:, left:right]
    rows, columns = np.indices(region.shape)
    across, down = (columns + left - pose.x) / pose.eyes, (rows - pose.y) / pose.eyes
    roll = pose.roll * np.clip(3 - down, 0, 1)  # the head tilts, the shoulders stay
    x = across * np.cos(roll) + down * np.sin(roll)
    y = down * np.cos(roll) - across * np.sin(roll)

    def sample(field: Field, x: Field) -> Field:
        at = [(y - TOP) * SAMPLES, (x - LEFT) * SAMPLES]
        values: Field = map_coordinates(field, at, order=1, mode="nearest")
        return values

    x = x - math.sin(pose.yaw) * 0.6 * sample(face.depth, x)  # what is nearer moves further
    sharp = face.lit(pose.lamp)
    brightness = sample(gaussian_filter(sharp, 0.35 * SAMPLES / pose.eyes), x)
    region += (brightness - region) * sample(face.cover, x)

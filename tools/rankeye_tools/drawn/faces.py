"""Draws a head as a depth map and a map of grey tones, which a lamp then shades.

The recogniser reads the directions of local gradients, so two drawn people must differ in shape, not in
tone alone. Lengths are in eye distances, from the point between the eyes: x to the right, y down.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

Field = NDArray[np.float64]

SAMPLES = 48  # grid points in one eye distance
LEFT, TOP = -2.8, -2.2
_Y, _X = np.mgrid[TOP : 5.4 : 1 / SAMPLES, LEFT : -LEFT : 1 / SAMPLES]
_SIDE = np.abs(_X)  # the distance from the midline: what is drawn with it is mirrored


@dataclass(frozen=True)
class Looks:
    """What tells one drawn person from another. The defaults are an average face."""

    seed: int = 0  # for the small bumps and blotches
    skin: float = 0.72  # tones run from 0, black, to 1
    hair: float = 0.16
    shirt: float = 0.35
    width: float = 1.1  # from the middle to a temple
    chin: float = 1.85
    jaw: float = 2.2  # 2 is an ellipse; less is pointed, more is square
    cheeks: float = 0.1
    eye_opening: float = 0.08
    eye_slant: float = 0.05
    brow_height: float = 0.3
    brow_slant: float = 0.0
    brow_arch: float = 0.06
    brow_weight: float = 0.05
    nose_length: float = 0.66
    nose_width: float = 0.27
    mouth_height: float = 1.1
    mouth_width: float = 0.4
    lips: float = 0.08
    smile: float = 0.03
    folds: float = 0.5  # the creases from nose to mouth
    hairline: float = -1.05
    parting: float = 0.0  # the hairline's slope
    hair_length: float = 0.0
    beard: bool = False
    glasses: bool = False


class Face:
    """A head and shoulders seen from the front, as grids of `depth`, `tone` and `cover` (opacity)."""

    def __init__(self, looks: Looks) -> None:
        self.looks = looks
        random = np.random.default_rng(looks.seed)
        radius = _head_radius(looks)
        head = _inside(radius)
        self.depth = _relief(looks, radius) + head * 0.012 * _mottle(random, 0.16)
        tone = looks.skin * (1 + 0.025 * _mottle(random, 0.1))
        for paint_on in (_eyes, _nose, _mouth):
            tone = paint_on(tone, looks)
        strands = looks.hair * (1 + 0.16 * _mottle(random, 0.02, 0.25))
        if looks.beard:
            tone = _paint(tone, strands + 0.08, 0.85 * _beard(looks))
        if looks.glasses:
            tone = _paint(tone, 0.08, _spectacles())
        body, body_tone = _body(looks, strands)
        hair = _hair(looks)
        self.tone = _paint(_paint(body_tone, tone, head), strands, hair)
        self.cover = np.maximum.reduce([body, head, hair])
        down, across = np.gradient(gaussian_filter(self.depth, 1), 1 / SAMPLES)
        normals = np.stack([-across, -down, np.ones_like(down)], axis=-1)
        self._normals = normals / np.linalg.norm(normals, axis=-1, keepdims=True)

    def lit(self, lamp: float) -> Field:
        """Brightness under a lamp above the camera, and to the left (-1) or right (1) of it."""
        towards = np.array([0.6 * lamp, -0.45, 1.0])
        facing = np.maximum(self._normals @ (towards / np.linalg.norm(towards)), 0)
        return self.tone * (0.3 + 0.8 * facing)


def _inside(radius: Field, edge: float = 0.03) -> Field:
    """1 where `radius` is below one, fading to 0 across `edge`."""
    return np.clip((1 - radius) / edge + 0.5, 0, 1)


def _oval(x: float, y: float | Field, half_width: float, half_height: float | Field) -> Field:
    """The distance from (±x, y), in units that make it 1 on an ellipse with these half axes."""
    return np.hypot((_SIDE - x) / half_width, (_Y - y) / half_height)


def _blob(x: float, y: float | Field, half_width: float, half_height: float | Field) -> Field:
    """A Gaussian bump of height 1 at (±x, y)."""
    return np.exp(-(_oval(x, y, half_width, half_height) ** 2))


def _paint(under: Field, over: Field | float, cover: Field) -> Field:
    """Blend `over` onto `under`, wholly where `cover` is 1."""
    return under + (over - under) * np.minimum(cover, 1)


def _mottle(random: np.random.Generator, across: float, down: float = 0) -> Field:
    """Noise of deviation 1, blurred by these lengths."""
    noise = gaussian_filter(random.normal(size=_X.shape), ((down or across) * SAMPLES, across * SAMPLES))
    return noise / noise.std()


def _head_radius(looks: Looks) -> Field:
    """A distance from the head's centre that is 1 on its outline."""
    below = _Y > 0.2
    power = np.where(below, looks.jaw, 2.3)
    height = np.abs(_Y - 0.2) / np.where(below, looks.chin - 0.2, 1.85)
    return ((_SIDE / looks.width) ** power + height**power) ** (1 / power)


def _relief(looks: Looks, radius: Field) -> Field:
    """How far each point of the face stands out towards the camera."""
    nose, mouth = looks.nose_length, looks.mouth_height
    along_nose = np.clip((_Y + 0.15) / nose, 0, 1)
    ridge = np.exp(-((_SIDE / (0.11 + 0.25 * looks.nose_width * along_nose)) ** 2))
    ridge *= (0.07 + 0.26 * along_nose) * _inside(np.abs(_Y - nose + 0.55) / 0.55, 0.35)
    return (
        0.85 * np.sqrt(np.maximum(1 - radius**2, 0))
        + ridge
        + 0.11 * _blob(0.75 * looks.nose_width, nose - 0.06, 0.1, 0.1)
        - 0.15 * _blob(0.45, -0.03, 0.3, 0.2)  # sockets
        + 0.07 * _blob(0.5, 0, 0.2, 0.12)  # eyeballs
        + 0.04 * _blob(0.45, -looks.brow_height, 0.4, 0.12)
        + looks.cheeks * _blob(0.62, 0.52, 0.3, 0.28)
        + 0.08 * _blob(0, mouth - 0.03, 0.45, 0.25)
        + 0.04 * _blob(0, mouth + looks.lips, 0.7 * looks.mouth_width, looks.lips)
        + 0.11 * _blob(0, looks.chin - 0.3, 0.35, 0.2)
    )


def _eyes(tone: Field, looks: Looks) -> Field:
    outward = _SIDE - 0.5
    level = -looks.eye_slant * outward
    opening = looks.eye_opening * np.maximum(1 - (outward / 0.24) ** 2, 1e-3)
    eye = _inside(np.abs(_Y - level) / opening, 0.4) * (np.abs(outward) < 0.24)
    ball = _paint(0.62 - 3 * outward**2, 0.13, _inside(_oval(0.5, -0.01, 0.1, 0.1), 0.25))
    tone = _paint(tone * (1 - 0.33 * _blob(0.46, -0.03, 0.34, 0.19)), ball, eye)
    tone = _paint(tone, 0.08, _blob(0.51, level - opening, 0.25, 0.032))  # lashes
    tone *= 1 - 0.25 * _blob(0.5, level - opening - 0.08, 0.22, 0.025)  # the lid's crease
    tone *= 1 - 0.12 * _blob(0.5, level + opening + 0.09, 0.2, 0.035)
    brow = -looks.brow_height - looks.brow_slant * outward + looks.brow_arch * (outward / 0.33) ** 2
    weight = looks.brow_weight * np.clip(1 - outward, 0.4, 1.3)
    return _paint(tone, looks.hair, 0.85 * _inside(_oval(0.53, brow, 0.36, weight), 0.8))


def _nose(tone: Field, looks: Looks) -> Field:
    nose, width = looks.nose_length, looks.nose_width
    tone = tone * (1 - 0.7 * _blob(0.52 * width, nose, 0.075, 0.04))  # nostrils
    tone *= 1 - 0.25 * _blob(0, nose + 0.06, width, 0.06)
    drop = looks.mouth_height - nose + 0.1
    fold = nose - 0.1 + drop * (np.maximum(_SIDE - width, 0) / (looks.mouth_width + 0.14 - width)) ** 1.4
    crease = _blob(width + 0.14, fold, 0.16, 0.09) * (width < _SIDE)
    return tone * (1 - 0.3 * looks.folds * crease)


def _mouth(tone: Field, looks: Looks) -> Field:
    width, lips = looks.mouth_width, looks.lips
    line = looks.mouth_height - looks.smile * (_SIDE / width) ** 2
    tone = tone * (1 - 0.36 * _inside(_oval(0, line - 0.3 * lips, width, 0.8 * lips), 0.4))
    tone *= 1 - 0.2 * _inside(_oval(0, line + 0.6 * lips, 0.85 * width, lips), 0.4)
    tone *= 1 - 0.7 * _inside(_oval(0, line, 1.08 * width, 0.026), 0.8)
    return tone * (1 - 0.2 * _blob(0, looks.mouth_height + 2.4 * lips, 0.28, 0.06))


def _beard(looks: Looks) -> Field:
    cheek_line = looks.nose_length + 0.1 + 0.3 * np.sin(np.minimum(_SIDE * 2.6, 4)) * np.minimum(2 * _SIDE, 1)
    bare_lips = _inside(_oval(0, looks.mouth_height + 0.05, looks.mouth_width + 0.03, 0.15), 0.5)
    return np.clip((_Y - cheek_line) / 0.15, 0, 1) * (1 - bare_lips)


def _spectacles() -> Field:
    lens = (((_SIDE - 0.53) / 0.4) ** 4 + ((_Y - 0.04) / 0.27) ** 4) ** 0.25
    bar = np.exp(-(((_Y + 0.08) / 0.03) ** 2)) * (lens > 1)
    rims = np.exp(-(((lens - 1) / 0.09) ** 2))
    return 0.85 * np.maximum(rims, bar)


def _hair(looks: Looks) -> Field:
    hairline = looks.hairline + looks.parting * _X + 0.9 * (_SIDE / looks.width) ** 6
    cap = _inside(_oval(0, -0.35, looks.width + 0.16, 1.55), 0.05)
    return cap * np.clip((np.minimum(hairline, 0.1) - _Y) / 0.12 + 0.5, 0, 1)


def _body(looks: Looks, strands: Field) -> tuple[Field, Field]:
    """The opacity and tone of all that lies behind the face: long hair, ears, neck and shirt."""
    mane = _inside(_oval(0, (looks.hair_length - 1.7) / 2, looks.width + 0.35, (looks.hair_length + 1.7) / 2))
    mane *= looks.hair_length > 0
    ears = _inside(_oval(looks.width, 0.3, 0.15, 0.36), 0.2) * (1 - mane)
    neck = _inside(_SIDE / (0.66 * looks.width), 0.05) * (_Y > 0) * (_Y < 3.2)
    shirt = _inside(_oval(0, 4.9, 2.7, 2.85), 0.01) * (1 - _inside(_oval(0, 1.9, 0.7 * looks.width, 0.85)))
    tone = _paint(strands, 0.62 * looks.skin, ears)
    tone = _paint(tone, looks.skin * np.clip(0.45 + 0.4 * (_Y - looks.chin), 0.45, 0.75), neck)
    return np.maximum.reduce([mane, ears, neck, shirt]), _paint(tone, looks.shirt * (1 - 0.1 * _SIDE), shirt)

"""Drawn machine parts and labels, lying under a camera."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from rankeye_tools.drawn.scenes import Pixels

SIDE = 256  # of a drawing, which is reduced when it is laid down


class Laid(NamedTuple):
    """A part, its centre and its length in pixels, and its angle in degrees."""

    part: str
    x: float
    y: float
    size: float = 80
    angle: float = 0


def drawing(part: str) -> Image.Image:
    """A part as a picture of grey and opacity. Any name but those below is drawn as a printed label."""
    image = Image.new("LA", (SIDE, SIDE))
    draw, hole = ImageDraw.Draw(image), (0, 0)
    if part == "washer":
        draw.circle((128, 128), 120, (200, 255))
        draw.circle((128, 128), 55, hole)
    elif part == "nut":
        draw.regular_polygon((128, 128, 124), 6, fill=(190, 255))
        draw.circle((128, 128), 70, (140, 255))
        draw.circle((128, 128), 52, hole)
    elif part == "gear":
        for turn in (0, 30, 60):
            draw.regular_polygon((128, 128, 126), 4, turn, (170, 255))
        draw.rectangle((100, 100, 156, 156), hole)
    elif part == "bolt":
        draw.rectangle((4, 68, 60, 188), (210, 255))
        draw.rectangle((60, 98, 252, 158), (180, 255))
        for x in range(130, 250, 16):
            draw.line((x, 98, x + 8, 158), (110, 255), 5)
    elif part == "bracket":
        draw.polygon([(8, 8), (88, 8), (88, 168), (248, 168), (248, 248), (8, 248)], (185, 255))
        for centre in ((48, 50), (48, 208), (206, 208)):
            draw.circle(centre, 20, hole)
    elif part == "key":
        draw.circle((60, 128), 56, (205, 255))
        draw.circle((44, 128), 18, hole)
        draw.rectangle((100, 110, 252, 140), (205, 255))
        for x in (170, 205, 236):
            draw.rectangle((x, 140, x + 16, 170), (205, 255))
    else:
        draw.rounded_rectangle((4, 48, 252, 208), 18, (220, 255), (130, 255), 8)
        draw.text((128, 128), part, (30, 255), ImageFont.load_default(330 // max(len(part), 3)), "mm")
    return image


def bench(width: int = 320, height: int = 240, grain: float = 0) -> Pixels:
    """An empty workbench: dark, lit from one side, with a texture whose deviation is `grain` grey levels."""
    specks = np.random.default_rng(1).integers(256, size=(height, width), dtype=np.uint8)
    texture = np.asarray(Image.fromarray(specks).filter(ImageFilter.GaussianBlur(3)), float)
    levels = np.linspace(45, 65, width) + grain * (texture - texture.mean()) / texture.std()
    return np.asarray(np.clip(levels, 0, 255), np.uint8)


def lay(surface: Pixels, parts: Sequence[Laid], light: float = 1, noise: float = 0, seed: int = 0) -> Pixels:
    """A frame of `parts` on `surface`, times `light`, with noise whose deviation is `noise` grey levels."""
    image = Image.fromarray(surface).copy()
    for part, x, y, size, angle in parts:
        turned = drawing(part).convert("La").rotate(angle, Image.Resampling.BILINEAR, expand=True)
        side = round(turned.width * size / SIDE)
        grey, opacity = turned.resize((side, side), Image.Resampling.BOX).convert("LA").split()
        image.paste(grey, (round(x - side / 2), round(y - side / 2)), opacity)
    levels = np.asarray(image) * light + np.random.default_rng(seed).normal(0, noise, surface.shape)
    return np.asarray(np.clip(levels + 0.5, 0, 255), np.uint8)

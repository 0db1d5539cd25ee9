"""The empty scene as a bundle keeps it, and the part shown in it. A board captures parts, so no numpy."""

from statistics import median_low
from typing import Any

from rankeye.image.plane import plane_of
from rankeye.image.pose import ONE
from rankeye.image.pyramid import Pyramid
from rankeye.locate.background import reduced
from rankeye.locate.locator import Detection, dominant

GRID = 320  # cells, at most, on its longer side


def empty_fields(frame: Any) -> dict[str, Any]:
    pyramid = Pyramid(plane_of(frame))
    wide, high = int(pyramid.width), int(pyramid.height)
    if min(wide, high) < 32 or max(wide, high) > 16 * min(wide, high):
        raise ValueError(f"an empty scene of {wide}x{high} pixels is too small or too narrow")
    halvings = 1  # which also halves the noise
    while max(wide, high) >> halvings > GRID:
        halvings += 1
    width, height = wide >> halvings, high >> halvings
    pixels = bytes(memoryview(reduced(pyramid, width, height).pixels))
    aspect = round(ONE * high / wide)
    size = {"width": width, "height": height, "aspect": aspect}
    return size | {"pixels": pixels, "fill": median_low(pixels), "outlines": True}


def subject(detections: list[Detection]) -> Detection | None:
    """The part that is meant, of one or more, or None if that is unclear."""
    index = dominant([detection.box[2] * detection.box[3] for detection in detections])
    return None if index is None else detections[index]

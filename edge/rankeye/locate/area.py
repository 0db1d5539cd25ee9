"""Parts of a frame as lists of boxes: where something moved, what to ignore, and what is left to search."""

from collections.abc import Iterable, Sequence
from operator import index
from typing import Final, SupportsIndex

from mypy_extensions import i64

from rankeye.image.plane import MAX_SIDE, Plane

Box = tuple[int, int, int, int]  # x, y, width and height, in the frame's pixels

MAX_IGNORED: Final = 64


def checked_areas(areas: Iterable[Sequence[SupportsIndex]]) -> list[Box]:
    """A user's areas to ignore. They may reach beyond the frame."""
    boxes: list[Box] = []
    for area in areas:
        sides = [min(index(side), MAX_SIDE) for side in area] if hasattr(area, "__len__") else []
        if len(sides) != 4 or min(sides[:2]) < 0 or min(sides[2:]) < 1:
            raise ValueError(f"an area to ignore is (x, y, width, height) in pixels, not {area!r}")
        if len(boxes) == MAX_IGNORED:
            raise ValueError(f"at most {MAX_IGNORED} areas can be ignored")
        boxes.append((sides[0], sides[1], sides[2], sides[3]))
    return boxes


def holds(area: list[Box], x: i64, y: i64) -> bool:
    """Whether the pixel lies in one of the boxes."""
    return any(left <= x < left + width and top <= y < top + height for left, top, width, height in area)


def holds_centre(area: list[Box], box: Box) -> bool:
    return holds(area, box[0] + (box[2] >> 1), box[1] + (box[3] >> 1))


def without(area: list[Box], holes: list[Box]) -> list[Box]:
    """What is left of the area: beside each hole, the strips above, below, left and right."""
    for x, y, wide, high in holes:
        pieces: list[Box] = []
        for left, top, width, height in area:
            right, bottom = left + width, top + height
            x0, y0, x1, y1 = max(x, left), max(y, top), min(x + wide, right), min(y + high, bottom)
            if x0 >= x1 or y0 >= y1:
                pieces.append((left, top, width, height))
            else:
                pieces += [(left, top, width, y0 - top), (left, y1, width, bottom - y1)]
                pieces += [(left, y0, x0 - left, y1 - y0), (x1, y0, right - x1, y1 - y0)]
        area = [piece for piece in pieces if piece[2] and piece[3]]
    return area


def painted(plane: Plane, area: list[Box]) -> Plane:
    """A copy in which the area is a flat grey. Its boxes may pass the right and bottom edges."""
    pixels = plane.pixels[:]
    for left, top, width, height in area:
        right = min(i64(left + width), plane.width)
        for row in range(i64(top), min(i64(top + height), plane.height)):
            for at in range(row * plane.width + left, row * plane.width + right):
                pixels[at] = 128
    return Plane(pixels, plane.width, plane.height)


def merged(area: list[Box], rim: i64) -> list[Box]:
    """Fewer boxes that cover the area. Two become one if that is no more to search, each with its rim."""
    kept: list[Box] = []
    for box in area:
        other: i64 = 0
        while other < len(kept):
            both = _around(box, kept[other])
            if _cost(both, rim) <= _cost(box, rim) + _cost(kept[other], rim):
                del kept[other]
                box, other = both, 0
            else:
                other += 1
        kept.append(box)
    return kept


def _around(a: Box, b: Box) -> Box:
    left, top = min(a[0], b[0]), min(a[1], b[1])
    return left, top, max(a[0] + a[2], b[0] + b[2]) - left, max(a[1] + a[3], b[1] + b[3]) - top


def _cost(box: Box, rim: i64) -> i64:
    return (i64(box[2]) + 2 * rim) * (i64(box[3]) + 2 * rim)

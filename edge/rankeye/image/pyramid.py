"""A picture and its halvings, each made when it is first needed.

Most frames of a stream need only a face's surroundings. In a large frame, those are cut out and halved alone.
"""

from typing import Final

from mypy_extensions import i64

from rankeye.image.plane import Buffer, Picture, Plane

PART_COST: Final = 5  # a pixel that is cut out and halved costs so many of a whole frame's
PART_RIM: Final = 2  # pixels that a part gets on each side, so that it still serves once a pose is refined


class Part:
    """The pixels of an octave from (`left`, `top`) on."""

    def __init__(self, plane: Plane, halvings: i64, left: i64, top: i64) -> None:
        self.plane = plane
        self.halvings = halvings
        self.left = left
        self.top = top

    def holds(self, left: i64, top: i64, right: i64, bottom: i64) -> bool:
        across = self.left <= left and right <= self.left + self.plane.width
        return across and self.top <= top and bottom <= self.top + self.plane.height


class Pyramid:
    """It reads a caller's buffer in place until octave 0 is asked for, so it must not outlive the call."""

    def __init__(self, picture: Picture) -> None:
        source = picture if isinstance(picture, Buffer) else picture.plane()
        self.width: i64 = source.width
        self.height: i64 = source.height
        self.source: Buffer | Plane = source
        self.halvings: list[Plane] = []
        self.spare: i64 = self.width * self.height // PART_COST  # pixels that are cheaper to take in parts
        self.last: Part | None = None
        # image/noise.py works these out when they are first needed.
        self.noise: i64 = -1  # its deviation over the mean intensity, in Q12
        self.brightness: i64 = 0  # the mean grey level
        self.denoised: Pyramid | None = None

    def octave(self, halvings: i64) -> Plane:
        if not halvings:
            self.source = plane = self.source.plane()
            return plane
        made = self.halvings
        while len(made) < halvings:
            made.append(made[-1].halved() if made else self.source.halved())
        return made[halvings - 1]

    def part(self, halvings: i64, left: i64, top: i64, right: i64, bottom: i64) -> Part:
        """A part of an octave that holds this box, as far as the box lies inside."""
        wide, high, last = self.width >> halvings, self.height >> halvings, self.last
        box = max(left, i64(0)), max(top, i64(0)), min(right, wide), min(bottom, high)
        made = halvings <= len(self.halvings) if halvings else isinstance(self.source, Plane)
        if made or min(box[2] - box[0], box[3] - box[1]) < 2:
            return Part(self.octave(halvings), halvings, 0, 0)
        if last is not None and last.halvings == halvings and last.holds(box[0], box[1], box[2], box[3]):
            return last
        left, right = max(left - PART_RIM, i64(0)), min(right + PART_RIM, wide)
        top, bottom = max(top - PART_RIM, i64(0)), min(bottom + PART_RIM, high)
        width, height = (right - left) << halvings, (bottom - top) << halvings
        if width * height > self.spare:
            return Part(self.octave(halvings), halvings, 0, 0)
        self.spare -= width * height
        plane = self.source.cut(left << halvings, top << halvings, width, height, 1)
        for _halving in range(halvings):
            plane = plane.halved()
        self.last = last = Part(plane, halvings, left, top)
        return last

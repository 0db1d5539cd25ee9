"""Telling from small copies whether anything has moved, or the scene was cut."""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i16, i64, u8, u32, u64

from rankeye.image.histograms import as_words
from rankeye.image.noise import deviation
from rankeye.image.normalisation import EVEN_BYTES
from rankeye.image.plane import Plane
from rankeye.image.pyramid import Pyramid
from rankeye.locate.area import Box

NOISE: Final = 2  # grey levels by which a block may differ, beside a sixteenth of its own level
CUT: Final = 24  # the mean difference between two frames, in grey levels, that no movement explains
MOST_NOISE: Final = 8  # grey levels that a noisy frame may add to NOISE
GAP: Final = 4  # still blocks in a row that part two changes


class Motion:
    def __init__(self, min_size: i64) -> None:
        self.octave: i64 = 0  # blocks are up to a quarter as wide as the smallest object
        while 8 << self.octave <= min_size and self.octave < 5:
            self.octave += 1
        self.latest = Plane(vec[u8](), -1, -1)
        self.marked = self.latest

    def is_cut(self, pyramid: Pyramid) -> bool:
        """Take in a frame, and say whether it shows another scene than the last one did."""
        before, now = self.latest, _blocks(pyramid, self.octave)
        self.latest = now
        if before.width != now.width or before.height != now.height:
            return True
        return _difference(before.pixels, now.pixels) > CUT * len(now.pixels)

    def mark(self) -> None:
        self.marked = self.latest

    def has_moved(self) -> bool:
        """Whether the latest frame differs from the marked one. However slow a movement, it adds up."""
        return not len(self.latest.pixels) or _changed(self.marked.pixels, self.latest.pixels, NOISE)

    def changes(self, pyramid: Pyramid) -> list[Box]:
        """Where the latest frame, `pyramid`, differs from the marked one by more than its own noise."""
        before, now, width, shift = self.marked.pixels, self.latest.pixels, self.latest.width, self.octave
        if len(before) != len(now):  # the frame has another size
            return [(0, 0, pyramid.width, pyramid.height)]
        boxes: list[Box] = []
        if not _changed(before, now, NOISE):
            return boxes
        # Two means of 16 pixels differ by a third of a pixel's deviation, so this allows three times that.
        floor = i16(NOISE + min(deviation(pyramid), i64(MOST_NOISE)))
        for row in range(self.latest.height):
            old, new = before[row * width : (row + 1) * width], now[row * width : (row + 1) * width]
            if not _changed(old, new, floor):
                continue
            first: i64 = -1
            last: i64 = 0
            for column in range(width + GAP):
                if column < width and _excess(old[column], new[column]) > floor:
                    first, last = column if first < 0 else first, column
                elif first >= 0 and column - last >= GAP:
                    if last > first:  # a face is several blocks wide, and a lone one is a codec's flicker
                        boxes.append((first << shift, row << shift, (last + 1 - first) << shift, 1 << shift))
                    first = -1
        return boxes


def _blocks(pyramid: Pyramid, octave: i64) -> Plane:
    """About that octave. From 8x8 pixels up, only every fourth row is read, which spares the halvings."""
    source, width, height = pyramid.source, pyramid.width >> 3, pyramid.height >> 3
    if octave < 3 or not width or not height:
        return pyramid.octave(octave)
    means = vec[u8]([0] * (width * height))
    upper, lower = source.cut(0, 2, 8 * width, height, 8), source.cut(0, 6, 8 * width, height, 8)
    _average_words(as_words(upper.pixels), as_words(lower.pixels), means)
    return Pyramid(Plane(means, width, height)).octave(octave - 3)


def _average_words(upper: vec[u64], lower: vec[u64], out: vec[u8]) -> None:
    """The mean of two words' 16 bytes, rounded half up."""
    n = u64(len(out))
    if u64(len(upper)) != n or u64(len(lower)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        a, b = upper[i64(k)], lower[i64(k)]
        sums = (a & EVEN_BYTES) + ((a >> 8) & EVEN_BYTES) + (b & EVEN_BYTES) + ((b >> 8) & EVEN_BYTES)
        sums += sums >> 32
        out[i64(k)] = u8(((sums + (sums >> 16) + 8) >> 4) & 255)
        k += 1


def _excess(a: u8, b: u8) -> i16:
    low, high = i16(min(a, b)), i16(max(a, b))
    return high - low - (low >> 4)


def _difference(a: vec[u8], b: vec[u8]) -> i64:
    n = u64(len(a))
    if u64(len(b)) != n:
        raise ValueError("lengths differ")
    total: u32 = 0  # at most 255 * 2^24
    k: u64 = 0
    while k < n:
        total += u32(max(a[i64(k)], b[i64(k)]) - min(a[i64(k)], b[i64(k)]))
        k += 1
    return i64(total)


def _changed(a: vec[u8], b: vec[u8], floor: i16) -> bool:
    n = u64(len(a))
    if u64(len(b)) != n:
        return True
    excess: i16 = 0
    k: u64 = 0
    while k < n:
        excess = max(excess, _excess(a[i64(k)], b[i64(k)]))
        k += 1
    return excess > floor

"""Telling from small copies whether anything has moved, or the scene was cut."""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i16, i64, u8, u32, u64

from rankeye.image.plane import Plane, Pyramid

NOISE: Final = 2  # grey levels by which a block may differ, beside a sixteenth of its own level
CUT: Final = 24  # the mean difference between two frames, in grey levels, that no movement explains


class Motion:
    def __init__(self, min_size: i64) -> None:
        self.octave: i64 = 0  # blocks are up to a quarter as wide as the smallest object
        while 8 << self.octave <= min_size and self.octave < 5:
            self.octave += 1
        self.latest = Plane(vec[u8](), -1, -1)
        self.marked = self.latest

    def is_cut(self, pyramid: Pyramid) -> bool:
        """Take in a frame, and say whether it shows another scene than the last one did."""
        before, now = self.latest, pyramid.octave(self.octave)
        self.latest = now
        if before.width != now.width or before.height != now.height:
            return True
        return _difference(before.pixels, now.pixels) > CUT * len(now.pixels)

    def mark(self) -> None:
        self.marked = self.latest

    def has_moved(self) -> bool:
        """Whether the latest frame differs from the marked one. However slow a movement, it adds up."""
        return not len(self.latest.pixels) or _changed(self.marked.pixels, self.latest.pixels)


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


def _changed(a: vec[u8], b: vec[u8]) -> bool:
    n = u64(len(a))
    if u64(len(b)) != n:
        return True
    excess: i16 = 0
    k: u64 = 0
    while k < n:
        low, high = i16(min(a[i64(k)], b[i64(k)])), i16(max(a[i64(k)], b[i64(k)]))
        excess = max(excess, high - low - (low >> 4))
        k += 1
    return excess > NOISE

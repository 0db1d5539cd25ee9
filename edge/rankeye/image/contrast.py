"""The contrast events of thesis 8.1, from an ordinary grey picture.

Each inner pixel gives one event: its gradient g over its intensity I. The contrast |g|/I has no upper
limit, so an event holds the vector 63 g / (|g| + I/4), which has the same direction and the same rank.
Its two components, each offset by 64, make a 14-bit code, and tables give a code's direction and level.
Coarse events round the components to even numbers. With 12-bit codes, their tables stay in the cache.
"""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i16, i64, u8, u16, u64

from rankeye.image.plane import Plane
from rankeye.integers import square_root

CODES: Final = 1 << 14
DIRECTIONS: Final = 64  # in a turn; 0 is brighter to the right, 16 is brighter below
LEVELS: Final = 128  # twice the length of an event's vector; 0 is no event
DARK: Final = 4  # grey levels added to I, as the contrast of a black pixel is all noise

# 4096 tan((k + 1/2) 2π/64): the slopes at which the nearest direction changes, within an octant.
SLOPES: Final = (201, 608, 1026, 1466, 1937, 2455, 3038, 3712)


def _reciprocals() -> vec[i16]:
    """63 * 4 * 256 / n, rounded down, for n = I + DARK + 4|g|. Zero stands for no event."""
    table = vec[i16]([0] * 2048)
    for n in range(DARK, 2048):
        table[n] = i16(63 * 4 * 256 // n)
    return table


def _polar() -> vec[u16]:
    """For each code, level * DIRECTIONS + direction."""
    table = vec[u16]([0] * CODES)
    slopes = vec[i64](SLOPES)
    for long in range(i64(1), i64(64)):
        for short in range(long + 1):
            level = min((square_root(16 * (long * long + short * short)) + 1) >> 1, i64(LEVELS - 1))
            angle: i64 = 0
            for slope in slopes:
                if short * 4096 > long * slope:
                    angle += 1
            _fill_quadrants(table, long, short, level, angle)
            _fill_quadrants(table, short, long, level, 16 - angle)
    return table


def _fill_quadrants(table: vec[u16], x: i64, y: i64, level: i64, angle: i64) -> None:
    for quadrant in range(i64(4)):
        table[(y + 64) * 128 + x + 64] = u16(level * DIRECTIONS + ((angle + 16 * quadrant) & 63))
        x, y = -y, x


def _coarse(polar: vec[u16]) -> vec[u16]:
    table = vec[u16]([0] * CODES)
    for code in range(i64(CODES // 4)):
        table[code] = polar[(code >> 6) * 256 + (code & 63) * 2]
    return table


RECIPROCALS: Final = _reciprocals()
POLAR: Final = _polar()
COARSE_POLAR: Final = _coarse(POLAR)


def contrast_events(
    plane: Plane, floor: i64, top: i64, rows: i64, gap: i64 = 1, coarse: bool = False
) -> vec[u16]:
    """The code of pixel (x + 1, top + y * gap + 1) at y * width + x, for x < width - 2 and y < rows.

    A gradient below `floor` grey levels across two pixels is noise, and gives no event. `gap` is 1 or 2.
    """
    width = plane.width
    n = max(width * rows - 2, i64(0))
    middle, outer, beside, above = plane.pixels, plane.pixels, (top + 1) * width, top * width + 1
    if gap == 2:
        middle = plane.cut(0, top + 1, width, rows, 2).pixels
        outer = plane.cut(0, top, width, rows + 1, 2).pixels
        beside, above = 0, 1
    below = above + 2 * width // gap
    left, right = middle[beside : beside + n], middle[beside + 2 : beside + 2 + n]
    up, down = outer[above : above + n], outer[below : below + n]
    # Three passes over one array: the look-up in the middle would keep a single loop from vectorising.
    codes = vec[u16]([0] * n)
    _divisors(left, right, up, down, i16(floor), codes)
    _invert(codes, RECIPROCALS)
    _encode(left, right, up, down, coarse, codes)
    return codes


def _divisors(left: vec[u8], right: vec[u8], up: vec[u8], down: vec[u8], floor: i16, out: vec[u16]) -> None:
    n = u64(len(out))
    if u64(len(left)) != n or u64(len(right)) != n or u64(len(up)) != n or u64(len(down)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        at = i64(k)
        west, east, north, south = i16(left[at]), i16(right[at]), i16(up[at]), i16(down[at])
        x, y = max(east - west, west - east), max(south - north, north - south)
        longer = max(x, y)
        length = longer + ((3 * (x + y - longer)) >> 3)  # an octagon, within 7% of the circle
        divisor = ((west + east + north + south) >> 2) + DARK + 4 * length
        out[at] = u16(divisor & ((floor - 1 - length) >> 15))
        k += 1


def _invert(divisors: vec[u16], table: vec[i16]) -> None:
    if len(table) != 2048:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < u64(len(divisors)):
        divisors[i64(k)] = u16(table[i64(divisors[i64(k)] & 2047)])
        k += 1


def _encode(left: vec[u8], right: vec[u8], up: vec[u8], down: vec[u8], coarse: bool, codes: vec[u16]) -> None:
    """Turn `codes` from Q8 gains into codes, rounding half up. A product is within ±63 * 256."""
    n = u64(len(codes))
    if u64(len(left)) != n or u64(len(right)) != n or u64(len(up)) != n or u64(len(down)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        at = i64(k)
        gain = i16(codes[at])
        x = (i16(right[at]) - i16(left[at])) * gain + (64 * 256 + 128)
        y = (i16(down[at]) - i16(up[at])) * gain + (64 * 256 + 128)
        codes[at] = u16(((y + 128) >> 9) * 64 + ((x + 128) >> 9) if coarse else (y >> 8) * 128 + (x >> 8))
        k += 1

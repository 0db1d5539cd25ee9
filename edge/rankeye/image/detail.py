"""A picture's fine detail alone: its creases, lashes and rims, whatever light falls on them.

Contrast events of the detail tell of curvature, which those of the picture itself do not.
"""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i16, i64, u8, u64

from rankeye.image.plane import Plane
from rankeye.integers import log2_q8

DETAIL_REACH: Final = 2
# 256 log2((grey + 8) / 8), rounded down: from 0 to 1289, so that sixteen of them fit 16 bits.
BRIGHTNESS: Final = vec[i16]([i16(log2_q8(grey + 8) - 768) for grey in range(i64(256))])


def fine_detail(plane: Plane) -> Plane:
    """128 + 512 log2(pixel / its surround), within 0 to 255. `DETAIL_REACH` pixels are lost on each side.

    The surround is the mean brightness under the B-spline (1, 4, 6, 4, 1) / 16, down and across.
    """
    width = plane.width
    logs = _brightness(plane.pixels, BRIGHTNESS)
    down = _smoothed(logs, width)
    surround = _smoothed(down, 1)
    start = DETAIL_REACH * (width + 1)
    pixels = vec[u8]([0] * len(surround))
    _compare(logs[start : start + len(surround)], surround, pixels)
    rows = plane.height - 2 * DETAIL_REACH
    return Plane(pixels, width, rows).cut(0, 0, width - 2 * DETAIL_REACH, rows)


def _brightness(pixels: vec[u8], table: vec[i16]) -> vec[i16]:
    out = vec[i16]([0] * len(pixels))
    n = u64(len(out))
    if u64(len(pixels)) != n or len(table) != 256:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        out[i64(k)] = table[i64(pixels[i64(k)])]
        k += 1
    return out


def _smoothed(values: vec[i16], gap: i64) -> vec[i16]:
    n = len(values) - 4 * gap
    out = values[:n]
    _smooth(
        values[gap : gap + n],
        values[2 * gap : 2 * gap + n],
        values[3 * gap : 3 * gap + n],
        values[4 * gap :],
        out,
    )
    return out


def _smooth(b: vec[i16], c: vec[i16], d: vec[i16], e: vec[i16], a: vec[i16]) -> None:
    """a = (a + 4b + 6c + 4d + e) / 16, rounded half up."""
    n = u64(len(a))
    if u64(len(b)) != n or u64(len(c)) != n or u64(len(d)) != n or u64(len(e)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        at = i64(k)
        a[at] = (a[at] + 4 * (b[at] + d[at]) + 6 * c[at] + e[at] + 8) >> 4
        k += 1


def _compare(logs: vec[i16], surround: vec[i16], out: vec[u8]) -> None:
    n = u64(len(out))
    if u64(len(logs)) != n or u64(len(surround)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        out[i64(k)] = u8(min(max(128 + 2 * (logs[i64(k)] - surround[i64(k)]), i16(0)), i16(255)))
        k += 1

"""A Poisson solver: from a field of differences back to the surface that has them.

Given x and y, about L(right) - L(left) and L(below) - L(above) at each inner pixel, find the L whose
differences are nearest in least squares. That is Poisson's equation, solved here by one pass of full
multigrid: solve at half the size, enlarge, and relax. Least squares spreads the error of a rounded or
missing difference thinly over its surroundings, where summing along a path would carry it on as a streak.

All values are Q9. The limits keep a residual within 16 bits: 4 * STEEPEST + 8 * HIGHEST + 4 < 2^15.
"""

from typing import Final

from librt.vecs import extend, vec
from mypy_extensions import i16, i64, u64

STEEPEST: Final = 2047
HIGHEST: Final = 3071
# Jacobi steps of 1/2, 1/8 and 1/4 of the residual. As in Chebyshev's method, three unequal steps damp the
# error that enlarging leaves about as well as eight equal ones.
SHIFTS: Final = vec[i16]([1, 3, 2])


def integrate(x: vec[i16], y: vec[i16], width: i64, height: i64, rounds: i64 = 1) -> vec[i16]:
    """The surface L, within ±HIGHEST and with its mean near 0.

    `x` and `y` must be within ±STEEPEST. Their borders are set to zero in place.
    """
    if min(width, height) < 3:
        return _zeros(width * height)
    # A smaller grid costs a quarter as much, so it can afford a second round.
    coarse = integrate(_halved(x, width, height), _halved(y, width, height), width >> 1, height >> 1, 2)
    surface = _enlarged(coarse, width, height)
    inflow = _inflow(x, y, width, height)
    beside = _zeros(width * height)
    for _round in range(rounds):
        for shift in SHIFTS:
            _add_beside(surface, width, beside)
            # A difference ties pixels two apart. At the edge, a pixel stands in for its missing neighbour.
            tall = _padded(surface, 2 * width)
            _relax(tall, tall[4 * width :], beside, inflow, shift, surface)
    return surface


def _zeros(count: i64) -> vec[i16]:
    return vec[i16]([0] * count)


def _padded(values: vec[i16], count: i64) -> vec[i16]:
    """The values, with their first `count` repeated before them and their last `count` after."""
    out = vec[i16](capacity=len(values) + 2 * count)
    return extend(extend(extend(out, values[:count]), values), values[len(values) - count :])


def _halved(field: vec[i16], width: i64, height: i64) -> vec[i16]:
    """Twice the mean of each 2x2 block, as a difference now spans twice as far. Rounded down."""
    blocks = field[width:]
    _add_blocks(field, blocks)  # at every pixel: a stride would keep the loop from vectorising
    columns = width >> 1
    out = _zeros(columns * (height >> 1))
    for row in range(height >> 1):
        source, target = u64(2 * row * width), u64(row * columns)
        end = target + u64(columns)
        while target < end:
            out[i64(target)] = blocks[i64(source)]
            source += 2
            target += 1
    return out


def _add_blocks(upper: vec[i16], lower: vec[i16]) -> None:
    n = u64(len(lower))
    if u64(len(upper)) < n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        lower[i64(k)] += upper[i64(k)]
        k += 1
    k = 1
    while k < n:
        lower[i64(k - 1)] = max(min((lower[i64(k - 1)] + lower[i64(k)]) >> 1, i16(STEEPEST)), i16(-STEEPEST))
        k += 1


def _enlarged(coarse: vec[i16], width: i64, height: i64) -> vec[i16]:
    """The coarse surface enlarged bilinearly to `width` x `height`, rounded half up. Its edge repeats."""
    columns, rows = width >> 1, height >> 1
    out = vec[i16](capacity=width * height)
    above, below, blend = _zeros(width), _zeros(width), _zeros(width)
    _widen(coarse, 0, above)
    out = extend(out, above)
    for row in range(i64(1), rows):
        _widen(coarse, row * columns, below)
        _blend(above, below, blend)
        out = extend(out, blend)
        _blend(below, above, blend)
        out = extend(out, blend)
        above, below = below, above
    out = extend(out, above)
    return extend(out, above) if height & 1 else out


def _widen(coarse: vec[i16], start: i64, out: vec[i16]) -> None:
    n, source = u64(len(out)), u64(start)
    left = out[0] = coarse[start]
    k: u64 = 2
    while k + 1 < n:
        source += 1
        right = coarse[i64(source)]
        both = left + right + 2
        out[i64(k - 1)], out[i64(k)] = (both + 2 * left) >> 2, (both + 2 * right) >> 2
        left = right
        k += 2
    out[i64(k - 1)] = out[-1] = left


def _blend(near: vec[i16], far: vec[i16], out: vec[i16]) -> None:
    n = u64(len(out))
    if u64(len(near)) != n or u64(len(far)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        out[i64(k)] = (3 * near[i64(k)] + far[i64(k)] + 2) >> 2
        k += 1


def _inflow(x: vec[i16], y: vec[i16], width: i64, height: i64) -> vec[i16]:
    """Minus the divergence. No difference reaches over the border, which also keeps the rows apart."""
    count = width * height
    for row in range(height):
        x[row * width] = x[row * width + width - 1] = 0
    for column in range(width):
        y[column] = y[count - width + column] = 0
    out = _zeros(count)
    wide, tall = _padded(x, 1), _padded(y, width)
    _add_difference(wide, wide[2:], out)
    _add_difference(tall, tall[2 * width :], out)
    return out


def _add_difference(plus: vec[i16], minus: vec[i16], out: vec[i16]) -> None:
    n = u64(len(out))
    if u64(len(plus)) < n or u64(len(minus)) < n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        out[i64(k)] += plus[i64(k)] - minus[i64(k)]
        k += 1


def _add_beside(surface: vec[i16], width: i64, out: vec[i16]) -> None:
    """The sum of each pixel's neighbours two to the left and two to the right."""
    _add_spaced(surface, out)
    for row in range(len(out) // width):
        first, last = row * width, row * width + width - 1
        out[first + 1] = surface[first + 1] + surface[first + 3 if width > 3 else first + 1]
        out[last - 1] = surface[last - 1] + surface[last - 3 if width > 3 else last - 1]
        out[first], out[last] = surface[first] + surface[first + 2], surface[last] + surface[last - 2]


def _add_spaced(values: vec[i16], out: vec[i16]) -> None:
    n = u64(len(out))
    if u64(len(values)) != n:
        raise ValueError("lengths differ")
    k: u64 = 4
    while k < n:
        out[i64(k - 2)] = values[i64(k - 4)] + values[i64(k)]
        k += 1


def _relax(
    above: vec[i16], below: vec[i16], beside: vec[i16], inflow: vec[i16], shift: i16, out: vec[i16]
) -> None:
    """Add the residual, shifted down and rounded half up."""
    n = u64(len(out))
    if u64(len(above)) < n or u64(len(below)) != n or u64(len(beside)) != n or u64(len(inflow)) != n:
        raise ValueError("lengths differ")
    shift &= 7
    half = (i16(1) << shift) >> 1
    k: u64 = 0
    while k < n:
        at = i64(k)
        residual = above[at] + below[at] + beside[at] - 4 * out[at] + inflow[at]
        out[at] = max(min(out[at] + ((residual + half) >> shift), i16(HIGHEST)), i16(-HIGHEST))
        k += 1

"""An affine map from byte features to a few integers."""

from typing import Final

from librt.vecs import append, vec
from mypy_extensions import i8, i16, i32, i64, u8, u32, u64

from rankeye.bundle import Section

MAX_INPUTS: Final = 1 << 16  # so that a sum of products of bytes stays below 2^31


class Linear:
    """output = (weights . features + bias) * multiplier >> 24, within ±2^39.

    Weights are int8. Each output has its own int32 bias and multiplier. Processors multiply 16 bits at a
    time, so two rows share a row of `pairs`: one in the high bytes, and the next, plus 128, in the low.
    """

    def __init__(self, section: Section, inputs: i64, outputs: i64) -> None:
        section.require(inputs <= MAX_INPUTS, f"{inputs} features, and the limit is {MAX_INPUTS}")
        weights = section.i8s("weights", outputs * inputs)
        self.pairs = vec[vec[i16]]()
        for row in range(i64(0), (outputs + 7) & ~7, 2):  # the first rows come again, to fill the last eight
            high, low = row % outputs * inputs, (row + 1) % outputs * inputs
            self.pairs = append(
                self.pairs, _paired(weights[high : high + inputs], weights[low : low + inputs])
            )
        biases = section.i32s("biases", outputs)
        self.multipliers = multipliers = section.i32s("multipliers", outputs)  # in Q24
        for multiplier in multipliers:
            section.require(0 <= multiplier <= 1 << 30, "a multiplier is outside 0 to 2^30")
        # Within ±2^61. With the bias multiplied out, the other product has 32-bit factors, and vectorises.
        self.offsets = vec[i64]([i64(biases[row]) * i64(multipliers[row]) for row in range(outputs)])

    def apply(self, features: vec[u8]) -> vec[i64]:
        dots, multipliers, out = self._products(features), self.multipliers, self.offsets[:]
        for row in range(len(out)):
            out[row] = (i64(dots[row]) * i64(multipliers[row]) + out[row]) >> 24
        return out

    def rectified(self, features: vec[u8]) -> vec[u8]:
        """The outputs held within 0 to 255, as a hidden layer's are."""
        out = vec[u8]([0] * len(self.offsets))
        rectify_dots(self, self._products(features), out[:], out)
        return out

    def _products(self, features: vec[u8]) -> vec[i32]:
        wide, dots = vec[i16]([0] * len(features)), vec[i32]([0] * (2 * len(self.pairs)))
        _all_dots(self.pairs, wide, widen_for_dots(features, wide), dots)
        return dots


def rectify_dots(linear: Linear, dots: vec[i32], added: vec[u8], out: vec[u8]) -> None:
    """From the map's dot products to its outputs, plus `added`, held within 0 to 255."""
    multipliers, offsets, n = linear.multipliers, linear.offsets, u64(len(out))
    if u64(len(dots)) < n or u64(len(multipliers)) != n or u64(len(offsets)) != n or u64(len(added)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        at = i64(k)
        total = u64(i64(dots[at]) * i64(multipliers[at]) + offsets[at])
        high = min(max(i32(total >> 32), i32(-2)), i32(1))  # few processors can clamp vectors of 64 bits
        level = (high << 8) + (i32(total >> 24) & 255) + i32(added[at])
        out[at] = u8(min(max(level, i32(0)), i32(255)))
        k += 1


def low_dot(high: u32, whole: u32, features_sum: u32) -> i32:
    """A pair's second dot product. That of its `whole` entries has wrapped, but what is left fits 32 bits."""
    return i32(whole - (high << 8) - (features_sum << 7))


def _paired(high: vec[i8], low: vec[i8]) -> vec[i16]:
    out = vec[i16]([0] * len(high))
    n = u64(len(out))
    if u64(len(high)) != n or u64(len(low)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        out[i64(k)] = i16(high[i64(k)]) * 256 + i16(low[i64(k)]) + 128
        k += 1
    return out


def widen_for_dots(values: vec[u8], out: vec[i16]) -> u32:
    """Copy the values, and give their sum."""
    n = u64(len(out))
    if u64(len(values)) != n:
        raise ValueError("lengths differ")
    total: u32 = 0
    k: u64 = 0
    while k < n:
        out[i64(k)] = i16(values[i64(k)])
        total += u32(values[i64(k)])
        k += 1
    return total


def _all_dots(pairs: vec[vec[i16]], x: vec[i16], x_sum: u32, dots: vec[i32]) -> None:
    """Each row times x, eight at a time.

    Rows that lie far apart are fetched from memory side by side, which pays when the cache is cold.
    """
    n, gap = u64(len(x)), len(pairs) >> 2
    for first in range(gap):
        second, third, fourth = first + gap, first + 2 * gap, first + 3 * gap
        a, b, c, d = pairs[first], pairs[second], pairs[third], pairs[fourth]
        if u64(len(a)) != n or u64(len(b)) != n or u64(len(c)) != n or u64(len(d)) != n:
            raise ValueError("lengths differ")
        # Only if the sums are unsigned does gcc multiply and add in one instruction.
        high_a, high_b, high_c, high_d = u32(0), u32(0), u32(0), u32(0)
        all_a, all_b, all_c, all_d = u32(0), u32(0), u32(0), u32(0)
        k: u64 = 0
        while k < n:
            p, q, r, s, value = a[i64(k)], b[i64(k)], c[i64(k)], d[i64(k)], i32(x[i64(k)])
            high_a, all_a = high_a + u32(i32(p >> 8) * value), all_a + u32(i32(p) * value)
            high_b, all_b = high_b + u32(i32(q >> 8) * value), all_b + u32(i32(q) * value)
            high_c, all_c = high_c + u32(i32(r >> 8) * value), all_c + u32(i32(r) * value)
            high_d, all_d = high_d + u32(i32(s >> 8) * value), all_d + u32(i32(s) * value)
            k += 1
        dots[2 * first], dots[2 * first + 1] = i32(high_a), low_dot(high_a, all_a, x_sum)
        dots[2 * second], dots[2 * second + 1] = i32(high_b), low_dot(high_b, all_b, x_sum)
        dots[2 * third], dots[2 * third + 1] = i32(high_c), low_dot(high_c, all_c, x_sum)
        dots[2 * fourth], dots[2 * fourth + 1] = i32(high_d), low_dot(high_d, all_d, x_sum)

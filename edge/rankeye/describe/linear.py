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
        self.biases = section.i32s("biases", outputs)
        self.multipliers = read_multipliers(section, outputs)

    def apply(self, features: vec[u8]) -> vec[i64]:
        pairs, wide = self.pairs, vec[i16]([0] * len(features))
        total = widen(features, wide)
        sums = vec[i64]([0] * (2 * len(pairs)))
        gap = len(pairs) >> 2
        for a in range(gap):
            _eight_dots(pairs[a], pairs[a + gap], pairs[a + 2 * gap], pairs[a + 3 * gap], wide, sums, 2 * a)
        outputs = vec[i64]([0] * len(self.biases))
        for row in range(len(outputs)):
            dot = sums[row]
            if row & 1:  # the sum has wrapped at 32 bits, but what is left of it fits them
                dot = i64(i32(dot - (sums[row - 1] << 8) - (i64(total) << 7)))
            outputs[row] = ((dot + i64(self.biases[row])) * i64(self.multipliers[row])) >> 24
        return outputs


def read_multipliers(section: Section, outputs: i64) -> vec[i32]:
    """Each output's Q24 scale, small enough that its product with a biased sum fits 63 bits."""
    multipliers = section.i32s("multipliers", outputs)
    for multiplier in multipliers:
        section.require(0 <= multiplier <= 1 << 30, "a multiplier is outside 0 to 2^30")
    return multipliers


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


def widen(values: vec[u8], out: vec[i16]) -> u32:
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


def _eight_dots(
    a: vec[i16], b: vec[i16], c: vec[i16], d: vec[i16], x: vec[i16], sums: vec[i64], at: i64
) -> None:
    """Each row's high bytes and its whole entries times x, to `at` in that row's quarter of `sums`.

    Rows that lie far apart are fetched from memory side by side, which pays when the cache is cold.
    """
    n = u64(len(x))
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
    gap = len(sums) >> 2
    sums[at], sums[at + 1] = i64(i32(high_a)), i64(i32(all_a))
    sums[at + gap], sums[at + gap + 1] = i64(i32(high_b)), i64(i32(all_b))
    sums[at + 2 * gap], sums[at + 2 * gap + 1] = i64(i32(high_c)), i64(i32(all_c))
    sums[at + 3 * gap], sums[at + 3 * gap + 1] = i64(i32(high_d)), i64(i32(all_d))

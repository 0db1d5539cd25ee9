"""A kernel machine in integers (docs/bundle-machine.md).

For a row x, output c is

    d_c = s_c - share · (Σ_d s_d - s_c) - margin_c,    where s_c = Σ_i weight_ci · k(vector_i, x).

With share = γ/(m-1) this is Borer's open-set decision (thesis, 4.1), at the cost of one total rather
than m. With share = 0 it is any set of SVM or RVM outputs over one pool of vectors.

"Qn" marks an integer that stands for itself times 2^-n. Every right shift rounds down.
"""

from collections.abc import Iterable
from math import isqrt
from typing import Final

from librt.vecs import vec
from mypy_extensions import i16, i32, i64, u32, u64

from rankeye.bundle import Section
from rankeye.kernel.vectors import Vectors, wide_dot

KERNELS: Final = ("linear", "polynomial", "gaussian")
MAX_INPUTS: Final = 1 << 16
MAX_OUTPUTS: Final = 1 << 20
MAX_DEGREE: Final = 10
MAX_WEIGHT_SUM: Final = 1 << 31  # of one output's absolute weights
MAX_TERM: Final = 1 << 61  # s_c and the margin stay within this, and the shared term within twice this

KERNEL_BITS: Final = 30  # kernel values and the share are Q30, within [-1, 1]
EXPONENT_BITS: Final = 56  # a Gaussian's rate is Q56, in halvings for each unit of squared distance
BASE_BITS: Final = 61  # a polynomial's rate and offset are Q61
TABLE_BITS: Final = 10
BETWEEN_BITS: Final = 16  # of the position between two entries of the table
PLACE_SHIFT: Final = EXPONENT_BITS - TABLE_BITS - BETWEEN_BITS  # from an exponent to its place, Q26
LAST_PLACE: Final = (KERNEL_BITS + 1) << (TABLE_BITS + BETWEEN_BITS)  # where a Gaussian has fallen to 0


def _halving_table() -> vec[i32]:
    """2^(-j/1024) for j = 0 ... 1024, Q30, rounded to nearest. It needs no libm, so all platforms agree."""
    bits = 80
    ratio = 1 << (bits - 1)
    for _ in range(TABLE_BITS):
        ratio = isqrt(ratio << bits)
    entries = []
    power = 1 << bits
    for _ in range((1 << TABLE_BITS) + 1):
        entries.append(((power >> (bits - KERNEL_BITS - 1)) + 1) >> 1)
        power = (power * ratio) >> bits
    return vec[i32](entries)


HALVINGS: Final = _halving_table()
# For each entry, its fall to the next, and then the entry at the scale of a fall times a position between the
# two. Its low bits are set, so that shifting the difference rounds as the specification does.
FALLS: Final = vec[i64]([i64(HALVINGS[j] - HALVINGS[j + 1]) for j in range(1 << TABLE_BITS)])
STARTS: Final = vec[i64]([((i64(HALVINGS[j]) + 1) << BETWEEN_BITS) - 1 for j in range(1 << TABLE_BITS)])


class KernelMachine:
    """Evaluates a bundle's machine section. It keeps no state, so threads may share it."""

    def __init__(self, section: Section) -> None:
        self.kernel = section.choice("kernel", KERNELS)
        self.inputs = section.integer("inputs", 1, MAX_INPUTS)
        self.outputs = section.integer("outputs", 1, MAX_OUTPUTS)
        self.input_limit: i64 = section.integer("input_limit", 1, 1 << 15)
        self.fraction_bits = section.integer("fraction_bits", -1000, 1000)
        self.shift: i64 = section.integer("shift", 0, 62)

        self.vectors = Vectors(section, self.inputs)

        self.gaussian = self.kernel == "gaussian"
        self.rate: i64 = section.integer("rate", 1, MAX_TERM)
        self.reach: i64 = ((KERNEL_BITS + 1) << EXPONENT_BITS) // int(self.rate) + 1  # k is 0 from here on
        self.degree: i64 = 1
        self.offset: i64 = 0
        if self.kernel == "polynomial":
            self.degree = section.integer("degree", 1, MAX_DEGREE)
            self.offset = section.integer("offset", -MAX_TERM, MAX_TERM)
        if not self.gaussian:
            base = int(self.vectors.longest()) * int(self.input_limit) * int(self.rate) + abs(
                int(self.offset)
            )
            section.require(base < MAX_TERM, "rate and offset could overflow the kernel")

        terms = section.integer("terms", 0, (1 << 31) - 1)
        self.ends = section.i32s("ends", self.outputs)
        self.indices = section.i32s("indices", terms)
        self.weights = section.i32s("weights", terms)
        self.margins = section.i64s("margins", self.outputs)
        self.share: i64 = section.integer("share", 0, 1 << KERNEL_BITS)
        self._check_outputs(section)
        # One output that weighs each vector in turn needs no indices.
        self.in_order = self.outputs == 1 and terms == self.vectors.count and _counts_up(self.indices)

    def _check_outputs(self, section: Section) -> None:
        """Prove that every index is in range, and that no d_c can leave i64."""
        for index in self.indices:
            section.require(0 <= i64(index) < self.vectors.count, "indices names a vector that is not there")
        start: i64 = 0
        total = 0
        for end in self.ends:
            section.require(start <= i64(end) <= len(self.weights), "ends must rise, within the terms")
            weight_sum: i64 = 0
            for weight in self.weights[start : i64(end)]:
                weight_sum += _magnitude(i64(weight))
            section.require(weight_sum <= MAX_WEIGHT_SUM, "weights could overflow an output")
            total += int(weight_sum)
            start = i64(end)
        section.require(start == len(self.weights), "ends must finish at the last term")
        section.require(total * int(self.share) <= 2 * MAX_TERM, "share could overflow an output")
        for margin in self.margins:
            section.require(-MAX_TERM < margin < MAX_TERM, "margins could overflow an output")

    def decide(self, row: Iterable[i16]) -> vec[i64]:
        """Each output's decision value, in units of 2^-fraction_bits. No input may pass ±`input_limit`.

        A vec[i16], or any buffer of them, is read fastest.
        """
        x = vec[i16](row)  # declared as a vec, an argument would leak whenever plain Python passed it
        if len(x) != self.inputs:
            raise ValueError(f"the machine takes {self.inputs} inputs, not {len(x)}")
        if not _within(x, self.input_limit):
            raise ValueError(f"an input is outside the machine's range of ±{self.input_limit}")
        values, excess = self.kernel_values(x)
        sums = vec[i64]([0] * len(self.ends))
        total: i64 = 0
        for c in range(len(sums)):
            sums[c] = self._sum(values, c) >> excess
            total += sums[c] >> KERNEL_BITS
        for c in range(len(sums)):
            others = total - (sums[c] >> KERNEL_BITS)
            sums[c] = ((sums[c] - self.share * others) >> self.shift) - self.margins[c]
        return sums

    def kernel_values(self, x: vec[i16]) -> tuple[vec[i32], i64]:
        """k(vector, x) for each vector, Q(30 + excess), and the excess. The row must be within the limit."""
        norm, vectors = wide_dot(x, x), self.vectors
        if not self.gaussian:
            return _polynomials(vectors.dots(x, norm), self.rate, self.offset, self.degree)
        if norm <= vectors.column_norm:
            places, excess = vectors.dots_by_columns(x)
            _place_dots(places, vectors.short_norms, u32(norm + 2 * excess), self.rate, self.reach)
        else:
            places = _places(vectors.dots(x, norm), vectors.norms, norm, self.rate, self.reach)
        _halve(places)
        return places, 0

    def output(self, values: vec[i32], excess: i64, c: i64) -> i64:
        """d_c alone, from `kernel_values`, in a machine whose share is 0."""
        return (self._sum(values, c) >> excess >> self.shift) - self.margins[c]

    def _sum(self, values: vec[i32], c: i64) -> i64:
        if self.in_order:
            return _weight_dots(values, self.weights)
        start = u64(self.ends[c - 1]) if c > 0 else u64(0)
        return _weighted_sum(values, self.indices, self.weights, start, u64(self.ends[c]))


def halved(times: float) -> float:
    """2^-times, for times ≥ 0, within 1e-7. It needs no libm, so all platforms agree."""
    exponent = i64(min(times, KERNEL_BITS + 1.0) * (1 << EXPONENT_BITS))
    value = vec[i32]([i32(exponent >> PLACE_SHIFT)])
    _halve(value)
    return int(value[0]) / (1 << KERNEL_BITS)


# The loops below stand alone, behind a length guard, so that the C compiler can drop their bounds checks.


def _magnitude(value: i64) -> i64:
    return -value if value < 0 else value


def _largest_magnitude(values: vec[i64]) -> i64:
    largest: i64 = 0
    for value in values:
        largest = max(largest, _magnitude(value))
    return largest


def _within(x: vec[i16], limit: i64) -> bool:
    low: i16 = 0
    high: i16 = 0
    for value in x:
        low = min(low, value)
        high = max(high, value)
    return -limit <= i64(low) and i64(high) <= limit


def _places(dots: vec[i64], norms: vec[i64], norm: i64, rate: i64, reach: i64) -> vec[i32]:
    """From each v·x, the Gaussian's exponent rate·‖v-x‖² in halvings, Q26, and at most LAST_PLACE."""
    places = vec[i32]([0] * len(dots))
    for n in range(len(dots)):
        places[n] = i32(min((min(norms[n] + norm - 2 * dots[n], reach) * rate) >> PLACE_SHIFT, LAST_PLACE))
    return places


def _place_dots(dots: vec[i32], norms: vec[u32], norm: u32, rate: i64, reach: i64) -> None:
    """`_places` in place, where every squared distance fits u32. Only in 32 bits does it vectorise."""
    n = u64(len(dots))
    if u64(len(norms)) != n:
        raise ValueError("lengths differ")
    farthest = u32(min(reach, (1 << 32) - 1))
    whole, fraction = u32(rate >> PLACE_SHIFT), u32(rate) & ((1 << PLACE_SHIFT) - 1)
    k: u64 = 0
    while k < n:
        squared = min(norms[i64(k)] + norm - 2 * u32(dots[i64(k)]), farthest)  # the terms may wrap
        place = squared * whole + u32((u64(squared) * u64(fraction)) >> PLACE_SHIFT)
        dots[i64(k)] = i32(min(place, u32(LAST_PLACE)))
        k += 1


def _halve(places: vec[i32]) -> None:
    """Turn each place into 2^-place, Q30, within 1e-7. The last mask only spares a check."""
    starts, falls = STARTS, FALLS
    if len(starts) != 1 << TABLE_BITS or len(falls) != 1 << TABLE_BITS:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < u64(len(places)):
        place = u32(places[i64(k)])
        entry = i64((place >> BETWEEN_BITS) & ((1 << TABLE_BITS) - 1))
        value = u32((starts[entry] - falls[entry] * i64(place & ((1 << BETWEEN_BITS) - 1))) >> BETWEEN_BITS)
        places[i64(k)] = i32(value >> ((place >> (TABLE_BITS + BETWEEN_BITS)) & 31))
        k += 1


def _polynomials(values: vec[i64], rate: i64, offset: i64, degree: i64) -> tuple[vec[i32], i64]:
    """From each v·x, which it overwrites, (rate·v·x + offset)^degree, Q(30 + excess); and the excess.

    The rate allows for the worst input, so ordinary bases are small and their powers would vanish in Q30.
    They are therefore scaled up together, until the largest fills 30 bits.
    """
    for n in range(len(values)):
        values[n] = values[n] * rate + offset
    largest = _largest_magnitude(values)
    drop: i64 = 0
    while largest >> drop >= 1 << KERNEL_BITS:
        drop += 1
    powers = vec[i32]([0] * len(values))
    for n in range(len(values)):
        base = values[n] >> drop
        power = base
        for _ in range(degree - 1):
            power = (power * base) >> KERNEL_BITS
        powers[n] = i32(power)
    return powers, min(degree * (BASE_BITS - KERNEL_BITS - drop), 63)


def _counts_up(indices: vec[i32]) -> bool:
    return all(i64(indices[n]) == n for n in range(len(indices)))


def _weight_dots(values: vec[i32], weights: vec[i32]) -> i64:
    if len(values) != len(weights):
        raise ValueError("lengths differ")
    total: i64 = 0
    for value, weight in zip(values, weights):  # noqa: B905 (mypyc makes a plain loop only of a plain zip)
        total += i64(value) * i64(weight)
    return total


def _weighted_sum(values: vec[i32], indices: vec[i32], weights: vec[i32], start: u64, end: u64) -> i64:
    if end > u64(len(indices)) or end > u64(len(weights)):
        raise ValueError("the terms end early")
    total: i64 = 0
    k = start
    while k < end:
        total += i64(values[i64(u32(indices[i64(k)]))]) * i64(weights[i64(k)])
        k += 1
    return total

"""The power spectrum of a window, in integers (docs/bundle-machine.md).

The samples are tapered by Welch's parabola, padded with zeros to a power of two, and transformed by a radix-2
FFT. They are real, so they travel in pairs as a complex series of half the length.
"""

from math import isqrt
from typing import Final

from librt.vecs import vec
from mypy_extensions import i32, i64

MAX_LENGTH: Final = 1 << 14
SAMPLE_BITS: Final = 15  # no sample's magnitude passes 2^15, so no value in the FFT reaches 2^30
TAPER_BITS: Final = 15
TURN_BITS: Final = 30  # cosines and sines are Q30
HALF_TURN_UNIT: Final = 1 << (TURN_BITS - 1)


def bins_for(length: int) -> int:
    """The highest bin of a window's spectrum, which is at half the sampling rate."""
    return max(2, 1 << (length - 1).bit_length() >> 1)


class Spectrum:
    def __init__(self, length: int) -> None:
        bins = bins_for(length)
        self.bins: i64 = bins
        self.taper = vec[i32](
            [
                (4 * (n + 1) * (length - n) << TAPER_BITS) // ((length + 1) * (length + 1))
                for n in range(length)
            ]
        )
        places = [0]
        while len(places) < bins:
            places = [2 * place for place in places] + [2 * place + 1 for place in places]
        self.bit_reversed = vec[i32](places)
        cosines, sines = _half_circle(bins)
        self.cosines, self.sines = vec[i32](cosines), vec[i32](sines)

    def band_powers(self, samples: vec[i32], edges: vec[i32]) -> vec[i64]:
        """For each band, the mean of |X_k|² over edges[b] ≤ k < edges[b + 1], divided by the length.

        The edges must rise within 1 to `bins` + 1. By Parseval's theorem no sum passes 2^61.
        """
        real, imaginary = vec[i32]([0] * self.bins), vec[i32]([0] * self.bins)
        taper, places = self.taper, self.bit_reversed
        for n in range(len(samples)):
            value = (samples[n] * taper[n] + (1 << (TAPER_BITS - 1))) >> TAPER_BITS
            if n & 1:
                imaginary[i64(places[n >> 1])] = value
            else:
                real[i64(places[n >> 1])] = value
        _transform(real, imaginary, self.cosines, self.sines)
        powers = vec[i64]([0] * (len(edges) - 1))
        for band in range(len(powers)):
            first, end = i64(edges[band]), i64(edges[band + 1])
            total: i64 = 0
            for k in range(first, end):
                total += self._four_times_power(real, imaginary, k)
            powers[band] = total // (4 * (end - first) * len(samples))
        return powers

    def _four_times_power(self, real: vec[i32], imaginary: vec[i32], k: i64) -> i64:
        """|2 X_k|², from the transform Z of the paired samples. Z_k and Z_-k hold the even and odd parts."""
        here, mirror = k & (self.bins - 1), self.bins - k
        a, b, c, d = i64(real[here]), i64(imaginary[here]), i64(real[mirror]), i64(imaginary[mirror])
        x, y = _turned(b + d, c - a, i64(self.cosines[k]), i64(self.sines[k]))
        x, y = x + a + c, y + b - d
        return x * x + y * y


def _transform(real: vec[i32], imaginary: vec[i32], cosines: vec[i32], sines: vec[i32]) -> None:
    """The discrete Fourier transform, in place, of a series that is given in bit-reversed order."""
    count = len(real)
    span: i64 = 1
    while span < count:
        stride = count // span
        for j in range(span):
            cosine, sine = i64(cosines[j * stride]), i64(sines[j * stride])
            low = j
            while low < count:
                high = low + span
                x, y = _turned(i64(real[high]), i64(imaginary[high]), cosine, sine)
                a, b = real[low], imaginary[low]
                real[low], imaginary[low] = a + i32(x), b + i32(y)
                real[high], imaginary[high] = a - i32(x), b - i32(y)
                low = high + span
        span *= 2


def _turned(x: i64, y: i64, cosine: i64, sine: i64) -> tuple[i64, i64]:
    """(x + iy)(cosine - i sine), rounded to nearest."""
    return (
        (x * cosine + y * sine + HALF_TURN_UNIT) >> TURN_BITS,
        (y * cosine - x * sine + HALF_TURN_UNIT) >> TURN_BITS,
    )


def _half_circle(steps: int) -> tuple[list[int], list[int]]:
    """cos and sin of πk/steps for k = 0 ... steps, Q30, rounded to nearest. `steps` is a power of two.

    It halves a right angle until that is one step, and needs no libm, so all platforms agree.
    """
    bits = 100
    one = 1 << bits
    step_cosine, step_sine = 0, one
    for _ in range(steps.bit_length() - 2):
        step_sine = isqrt((one - step_cosine) << (bits - 1))
        step_cosine = isqrt((one + step_cosine) << (bits - 1))
    cosines, sines = [], []
    x, y = one, 0
    for _ in range(steps + 1):
        cosines.append(((x >> (bits - TURN_BITS - 1)) + 1) >> 1)
        sines.append(((y >> (bits - TURN_BITS - 1)) + 1) >> 1)
        x, y = (x * step_cosine - y * step_sine) >> bits, (y * step_cosine + x * step_sine) >> bits
    return cosines, sines

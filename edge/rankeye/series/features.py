"""A window of readings, described by each column's level, spread, shape and spectrum.

Single readings of a vibration or a sound say little; how they move over a second or so says a lot. Readings
become integers at once, and all that follows is exact, so a trainer and a board get the same features.
docs/bundle-machine.md specifies the arithmetic.
"""

from typing import Any, Final

from librt.vecs import vec
from mypy_extensions import i32, i64

from rankeye.bundle import Section
from rankeye.integers import log2_q8, square_root
from rankeye.kernel.kernel_machine import MAX_INPUTS
from rankeye.kernel.scaling import finite_numbers, float_row
from rankeye.series.spectrum import MAX_LENGTH, SAMPLE_BITS, Spectrum, bins_for

MAX_WINDOW_VALUES: Final = 1 << 20  # rows times columns
MAX_STEP: Final = 1 << 30
READING_LIMIT: Final = (1 << 30) - 1  # of a scaled reading's magnitude
UNITS_PER_STEP: Final = 16  # the writer's gain makes a sensor's smallest step this many units
# The variance of rounding to that step. It is added under each logarithm, so that a flat window has one.
NOISE_FLOOR: Final = UNITS_PER_STEP * UNITS_PER_STEP // 12
MOMENTS: Final = ("level", "spread", "skewness", "kurtosis")
GAP_SHARE: Final = 8  # one reading in so many may be missing from a column, rounded up


class WindowFeatures:
    """Reads a bundle's `windows` section. It keeps no state, so threads may share it."""

    def __init__(self, section: Section) -> None:
        length = section.integer("length", 2, MAX_LENGTH)
        columns = section.integer("columns", 1, MAX_WINDOW_VALUES // length)
        bands = section.integer("bands", 0, bins_for(length))
        self.length: i64 = length
        self.columns: i64 = columns
        self.step: i64 = section.integer("step", 1, MAX_STEP)
        self.each: i64 = len(MOMENTS) + bands  # features of one column
        self.count: i64 = self.columns * self.each
        section.require(self.count <= MAX_INPUTS, f"{self.count} features, and the limit is {MAX_INPUTS}")
        self.centres = finite_numbers(section, "centres", "d", columns)
        self.gains = finite_numbers(section, "gains", "d", columns)
        for gain in self.gains:
            section.require(gain > 1e-290, "gains must be positive")
        self.edges = section.i32s("edges", bands + 1)
        previous: i64 = 0
        for edge in self.edges:
            section.require(previous < i64(edge) <= bins_for(length) + 1, "edges must rise within the bins")
            previous = i64(edge)
        self.spectrum = Spectrum(length)

    def ranges(self) -> list[tuple[float, float]]:
        reaches = [READING_LIMIT / gain for gain in self.gains]
        return [(self.centres[j] - reach, self.centres[j] + reach) for j, reach in enumerate(reaches)]

    def names(self, columns: list[str]) -> list[str]:
        """What each feature is called, given what the columns are."""
        kinds = [*MOMENTS, *[f"band {band}" for band in range(1, len(self.edges))]]
        return [f"{kind} of {column}" for column in columns for kind in kinds]

    def describe(self, window: Any) -> vec[float]:
        """`apply` for a caller in plain Python, which passes a flat buffer of doubles."""
        return self.apply(float_row(window))

    def apply(self, window: vec[float]) -> vec[float]:
        """The features, which are whole numbers, of a window given row after row. NaN is a missing reading.

        There are none at all if a reading is out of range or too many are missing; `problem` says which.
        """
        if len(window) != self.length * self.columns:
            raise ValueError(f"the machine takes windows of {self.length} rows of {self.columns} values")
        features = vec[float]([0.0] * self.count)
        samples = vec[i32]([0] * self.length)
        for column in range(self.columns):
            if not self._read_column(window, column, samples):
                return vec[float]()
            self._describe_column(samples, features, column * self.each)
        return features

    def problem(self, window: vec[float], names: list[str]) -> str:
        """Why `apply` gave no features."""
        samples = vec[i32]([0] * self.length)
        for column in range(self.columns):
            if not self._read_column(window, column, samples):
                low, high = self.ranges()[column]
                for row in range(self.length):
                    value = window[row * self.columns + column]
                    if value <= low or value >= high:
                        return out_of_range(names[column], value, low, high)
                return f"too many readings of {names[column]} are missing"
        return ""

    def has_long_gap(self, window: vec[float]) -> bool:
        """Whether some column lacks more readings than can be filled in."""
        gaps = [0] * self.columns
        for n in range(len(window)):
            gaps[n % self.columns] += window[n] != window[n]
        return self._too_many(max(gaps))

    def _too_many(self, gaps: i64) -> bool:
        return (gaps - 1) * GAP_SHARE >= self.length

    def _read_column(self, window: vec[float], column: i64, samples: vec[i32]) -> bool:
        """Scale and round one column into `samples`. A missing reading repeats the one before it."""
        centre, gain, columns = self.centres[column], self.gains[column], self.columns
        gaps: i64 = 0
        leading_gaps: i64 = 0
        sample: i32 = 0
        for row in range(len(samples)):
            scaled = (window[row * columns + column] - centre) * gain
            if -READING_LIMIT <= scaled <= READING_LIMIT:
                sample = i32(i64(scaled + (READING_LIMIT + 0.5)) - READING_LIMIT)  # truncation is floor here
            elif scaled == scaled:
                return False
            else:
                leading_gaps += i64(gaps == row)
                gaps += 1
            samples[row] = sample
        if self._too_many(gaps):
            return False
        for row in range(leading_gaps):  # nothing came before these, so they repeat the first reading
            samples[row] = samples[leading_gaps]
        return True

    def _describe_column(self, samples: vec[i32], features: vec[float], start: i64) -> None:
        level, shift = _centre_and_normalise(samples)
        floor = max(i64(NOISE_FLOOR) << -2 * shift if shift < 0 else i64(NOISE_FLOOR) >> 2 * shift, 1)
        second, third, fourth = _moments(samples)
        variance = second + floor
        log_variance = _log2(variance)
        features[start] = float(level)
        features[start + 1] = float(log_variance + 512 * shift)
        features[start + 2] = float((third << 8) // (variance * square_root(variance)))
        features[start + 3] = float(_log2(fourth + 3 * floor * floor) - 2 * log_variance)
        powers = self.spectrum.band_powers(samples, self.edges)
        for band in range(len(powers)):
            features[start + len(MOMENTS) + band] = float(_log2(powers[band] + floor) + 512 * shift)


def out_of_range(name: str, value: float, low: float, high: float) -> str:
    return f"{name} is {value:.7g}, outside the model's range of {low:.7g} to {high:.7g}"


def _centre_and_normalise(samples: vec[i32]) -> tuple[i64, i64]:
    """Subtract the mean, and shift right until the samples just fit 15 bits. Returns the mean and the shift.

    The shift is negative for a small signal, so every window is analysed at the same relative precision.
    """
    total: i64 = 0
    low, high = samples[0], samples[0]
    for sample in samples:
        total += i64(sample)
        low, high = min(low, sample), max(high, sample)
    mean = total // len(samples)
    peak = max(i64(high) - mean, mean - i64(low), i64(UNITS_PER_STEP))
    shift = _bit_length(peak) - SAMPLE_BITS
    left, right = i32(max(-shift, 0)), i32(max(shift, 0))
    rest = i32(((total - mean * len(samples)) << i64(left)) // len(samples))  # the mean's fraction
    for n in range(len(samples)):
        samples[n] = (((samples[n] - i32(mean)) << left) - rest) >> right
    return mean, shift


def _moments(samples: vec[i32]) -> tuple[i64, i64, i64]:
    """The means of the second, third and fourth powers, within 2^30, 2^45 and 2^60."""
    second: i64 = 0
    third: i64 = 0
    fourth: i64 = 0
    for sample in samples:
        square = i64(sample * sample)
        second += square
        third += square * i64(sample)
        fourth += (square >> 6) * (square >> 6)  # whole squares could take the sum past 64 bits
    return second // len(samples), third // len(samples), fourth // len(samples) << 12


def _log2(value: i64) -> i64:
    """256 log2(value), for any positive value."""
    excess = max(_bit_length(value) - 32, 0)
    return log2_q8(value >> excess) + 256 * excess


def _bit_length(value: i64) -> i64:
    bits: i64 = 0
    step: i64 = 32
    while step:
        if value >> (bits + step):
            bits += step
        step >>= 1
    return bits + 1

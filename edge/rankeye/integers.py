"""Integer roots and logarithms, exact and so the same on every platform."""

from mypy_extensions import i64


def square_root(value: i64) -> i64:
    """The floor of the root of 0 <= value < 2^62."""
    root: i64 = 0
    bit: i64 = 1
    while bit * bit <= value >> 2:
        bit <<= 1
    while bit:
        if (root + bit) * (root + bit) <= value:
            root += bit
        bit >>= 1
    return root


def log2_q8(value: i64) -> i64:
    """The floor of 256 log2(value), give or take one, for 1 <= value < 2^32."""
    result: i64 = 0
    while value >> (result + 1):
        result += 1
    mantissa = (value << 30) >> result  # in Q30, from 1 up to 2
    for _bit in range(8):  # squaring doubles the logarithm, which brings up its next bit
        mantissa = (mantissa * mantissa) >> 30
        result = 2 * result + (mantissa >> 31)
        mantissa >>= mantissa >> 31
    return result


def clamp(value: i64, low: i64, high: i64) -> i64:
    return low if value < low else high if value > high else value

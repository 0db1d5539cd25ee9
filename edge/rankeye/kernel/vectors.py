"""A machine's vectors, and their exact dot products with a row (docs/bundle-machine.md).

The loops stand alone, behind a length guard, so that the C compiler can drop their bounds checks.
"""

from math import isqrt
from typing import Final

from librt.vecs import extend, vec
from mypy_extensions import i8, i16, i32, i64, u32, u64

from rankeye.bundle import Section

MAX_VECTORS: Final = 1 << 20
GRID_BITS: Final = 16  # a grid's bases and steps are Q16
# A shorter vector costs more in starting and finishing its sum than in products, so it goes by columns.
MOST_COLUMNS: Final = 64
LANES: Final = 8  # zeros fill rows up to a multiple of this, so that no loop has a remainder


class Vectors:
    """Held in 16 bits, whatever the bundle stores: that is the width which processors multiply fastest."""

    def __init__(self, section: Section, inputs: i64) -> None:
        self.count: i64 = section.integer("count", 0, MAX_VECTORS)
        bits = section.integer("bits", 8, 16)
        section.require(bits in (8, 16), f"bits is {bits}, not 8 or 16")
        size = self.count * inputs
        flat = _widen(section.i8s("vectors", size)) if bits == 8 else section.i16s("vectors", size)
        if section.has("steps"):
            fits = _place_on_grid(flat, section.i32s("bases", inputs), section.i32s("steps", inputs))
            section.require(fits, "bases and steps take a vector past 16 bits")
        self.width: i64 = (inputs + LANES - 1) // LANES * LANES
        self.rows = vec[vec[i16]](
            [_padded(flat[n * inputs : (n + 1) * inputs], self.width) for n in range(self.count)]
        )
        self.norms = vec[i64]([wide_dot(row, row) for row in self.rows])  # squared
        largest: i64 = 1
        for norm in self.norms:
            largest = max(largest, norm)
        # By Cauchy-Schwarz, no partial sum of v·x leaves i32 while ‖x‖² stays within this.
        self.narrow_norm: i64 = ((1 << 31) - 1) ** 2 // int(largest)

        self.columns = vec[vec[i16]]()
        self.pair_terms = vec[i32]()
        self.short_norms = vec[u32]()
        # The same for `dots_by_columns`, where each x_j + v_k must also fit i16, and ‖v-x‖² fits u32.
        self.column_norm: i64 = -1
        if self.width <= MOST_COLUMNS and largest < 1 << 31:
            self.columns = vec[vec[i16]]([_column(self.rows, j) for j in range(self.width)])
            self.pair_terms = vec[i32]([i32(-_pair_products(row)) for row in self.rows])
            self.short_norms = vec[u32]([u32(norm) for norm in self.norms])
            room = min(32767 - max([abs(int(v)) for v in flat], default=0), 65534 - isqrt(int(largest)))
            self.column_norm = max(room, 0) ** 2 - 1

    def longest(self) -> i64:
        """The largest sum of one vector's absolute values."""
        longest: i64 = 0
        for row in self.rows:
            total: i64 = 0
            for value in row:
                total += max(i64(value), -i64(value))
            longest = max(longest, total)
        return longest

    def dots(self, x: vec[i16], norm: i64) -> vec[i64]:
        """v·x for each vector, where `norm` is ‖x‖²."""
        dots = vec[i64]([0] * self.count)
        x = _padded(x, self.width)
        if norm <= self.column_norm:
            sums, excess = self.dots_by_columns(x)
            _subtract_wider(sums, excess, dots)
        elif norm <= self.narrow_norm:
            _dots_by_rows(self.rows, x, dots)
        else:
            for n in range(self.count):
                dots[n] = wide_dot(self.rows[n], x)
        return dots

    def dots_by_columns(self, x: vec[i16]) -> tuple[vec[i32], i64]:
        """v·x + excess for each vector, and the excess. ‖x‖² must be within `column_norm`.

        It takes many vectors at a step, with half the multiplications, by Winograd's identity for each pair
        of columns: v0·x0 + v1·x1 = (v0 + x1)(v1 + x0) - v0·v1 - x0·x1.
        """
        x, columns, sums = _padded(x, self.width), self.columns, self.pair_terms[:]
        j: i64 = 0
        while j < len(x):
            a, b, c, d = columns[j], columns[j + 1], columns[j + 2], columns[j + 3]
            e, f, g, h = columns[j + 4], columns[j + 5], columns[j + 6], columns[j + 7]
            _add_pair_dots(sums, x[j : j + LANES], a, b, c, d, e, f, g, h)
            j += LANES
        return sums, _pair_products(x)


def wide_dot(a: vec[i16], b: vec[i16]) -> i64:
    """a·b, exactly: at most 2^46 in magnitude."""
    if len(a) != len(b):
        raise ValueError("lengths differ")
    total: i64 = 0
    for p, q in zip(a, b):  # noqa: B905 (mypyc makes a plain loop only of a plain zip)
        total += i64(i32(p) * i32(q))
    return total


def _widen(narrow: vec[i8]) -> vec[i16]:
    wide = vec[i16]([0] * len(narrow))
    n = u64(len(wide))
    if u64(len(narrow)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        wide[i64(k)] = i16(narrow[i64(k)])
        k += 1
    return wide


def _place_on_grid(flat: vec[i16], bases: vec[i32], steps: vec[i32]) -> bool:
    """Replace each code by its column's base + step · code, rounded down. False if one leaves 16 bits."""
    column: i64 = 0
    for n in range(len(flat)):
        value = (i64(bases[column]) + i64(steps[column]) * i64(flat[n])) >> GRID_BITS
        if not -(1 << 15) <= value < 1 << 15:
            return False
        flat[n] = i16(value)
        column = column + 1 if column + 1 < len(steps) else 0
    return True


def _padded(x: vec[i16], width: i64) -> vec[i16]:
    if len(x) == width:
        return x
    return extend(extend(vec[i16](capacity=width), x), vec[i16]([0] * (width - len(x))))


def _column(rows: vec[vec[i16]], j: i64) -> vec[i16]:
    return vec[i16]([row[j] for row in rows])


def _dots_by_rows(rows: vec[vec[i16]], x: vec[i16], dots: vec[i64]) -> None:
    n: i64 = 0
    while n + 4 <= len(rows):
        a, b, c, d = _four_dots(rows[n], rows[n + 1], rows[n + 2], rows[n + 3], x)
        dots[n] = i64(a)
        dots[n + 1] = i64(b)
        dots[n + 2] = i64(c)
        dots[n + 3] = i64(d)
        n += 4
    while n < len(rows):
        dots[n] = wide_dot(rows[n], x)
        n += 1


def _four_dots(a: vec[i16], b: vec[i16], c: vec[i16], d: vec[i16], x: vec[i16]) -> tuple[i32, i32, i32, i32]:
    """Four dot products that fit i32. They share each load of x, and the loop's overhead.

    The sums are unsigned because only then does gcc, given mypyc's C, multiply and add in one instruction.
    """
    n = u64(len(x))
    if u64(len(a)) != n or u64(len(b)) != n or u64(len(c)) != n or u64(len(d)) != n:
        raise ValueError("lengths differ")
    ax: u32 = 0
    bx: u32 = 0
    cx: u32 = 0
    dx: u32 = 0
    k: u64 = 0
    while k < n:
        value = i32(x[i64(k)])
        ax += u32(i32(a[i64(k)]) * value)
        bx += u32(i32(b[i64(k)]) * value)
        cx += u32(i32(c[i64(k)]) * value)
        dx += u32(i32(d[i64(k)]) * value)
        k += 1
    return i32(ax), i32(bx), i32(cx), i32(dx)


def _pair_products(x: vec[i16]) -> i64:
    total: i64 = 0
    for j in range(0, len(x), 2):
        total += i64(x[j]) * i64(x[j + 1])
    return total


def _add_pair_dots(
    sums: vec[i32],
    x: vec[i16],
    a: vec[i16], b: vec[i16], c: vec[i16], d: vec[i16], e: vec[i16], f: vec[i16], g: vec[i16], h: vec[i16],
) -> None:  # fmt: skip
    """gcc vectorises this only if the columns are arguments, and one guard covers them all."""
    n = u64(len(sums))
    if (
        u64(len(a)) != n
        or u64(len(b)) != n
        or u64(len(c)) != n
        or u64(len(d)) != n
        or u64(len(e)) != n
        or u64(len(f)) != n
        or u64(len(g)) != n
        or u64(len(h)) != n
        or len(x) != LANES
    ):
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        i = i64(k)
        first = i32(a[i] + x[1]) * i32(b[i] + x[0]) + i32(c[i] + x[3]) * i32(d[i] + x[2])
        sums[i] += first + i32(e[i] + x[5]) * i32(f[i] + x[4]) + i32(g[i] + x[7]) * i32(h[i] + x[6])
        k += 1


def _subtract_wider(narrow: vec[i32], amount: i64, wide: vec[i64]) -> None:
    n = u64(len(wide))
    if u64(len(narrow)) != n:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        wide[i64(k)] = i64(narrow[i64(k)]) - amount
        k += 1

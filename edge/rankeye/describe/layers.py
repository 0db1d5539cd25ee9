"""Integer convolutions: the hidden layers of the learnt recognition kernel (thesis 9.9).

A linear map cannot undo a turn of the head or a shadow, since what they do to the histograms depends on the
face. Each layer maps one lattice of bytes to another, and the first takes the histograms.
"""

from typing import Final

from librt.vecs import extend, vec
from mypy_extensions import i16, i32, i64, u8, u32, u64

from rankeye.bundle import Section
from rankeye.describe.linear import MAX_INPUTS, Linear, low_dot, rectify_dots, widen_for_dots
from rankeye.image.plane import spaced_runs

MAX_LAYERS: Final = 32
MAX_PRODUCTS: Final = 1 << 25  # in all the layers together, so that no bundle can stall a frame
MAX_CHANNELS: Final = 512


class Convolution:
    """output = ((weights . window + bias) * multiplier >> 24) + skipped, held within 0 to 255.

    Lattices run [column][row][channel], and so does a window, which is `side` nodes square. Windows are
    `stride` nodes apart, and the first starts (side - 1) // 2 nodes outside the lattice, where all is zero.
    Every window goes through the same `Linear` map.
    """

    def __init__(self, section: Section, columns: i64, rows: i64, channels: i64) -> None:
        self.input_columns, self.input_rows, self.input_channels = columns, rows, channels
        self.side: i64 = section.integer("side", 1, 7)
        self.stride: i64 = section.integer("stride", 1, 4)
        self.channels: i64 = section.integer("outputs", 4, MAX_CHANNELS)
        self.skip: bool = section.value("skip", bool)  # whether the input of the layer before is added
        self.margin = (self.side - 1) >> 1
        self.columns = (columns + 2 * self.margin - self.side) // self.stride + 1
        self.rows = (rows + 2 * self.margin - self.side) // self.stride + 1
        self.size = self.columns * self.rows * self.channels
        length = self.side * self.side * channels
        section.require(not self.channels & 3, "outputs must be a multiple of four")
        section.require(self.columns > 0 and self.rows > 0, "the window is larger than the lattice")
        fits = max(length, self.size) <= MAX_INPUTS
        section.require(fits, f"a layer's window and its outputs are limited to {MAX_INPUTS} bytes")
        self.products = self.size * length
        self.linear = Linear(section, length, self.channels)

    def apply(self, entries: vec[u8], earlier: vec[u8]) -> vec[u8]:
        """`earlier` is the input of the layer before. Two windows share each reading of the weights."""
        linear, strips, channels = self.linear, self._strips(entries), self.channels
        run = self.side * self.input_channels  # a window's bytes in one column
        x, y = vec[i16]([0] * (self.side * run)), vec[i16]([0] * (self.side * run))
        x_dots, y_dots = vec[i32]([0] * channels), vec[i32]([0] * channels)
        out, node, zeros = vec[u8](capacity=self.size), vec[u8]([0] * channels), vec[u8]([0] * channels)
        for column in range(self.columns):
            start = column * self.stride * run
            # The columns of zeros at the sides need no products.
            first = u64(max(self.margin * run - start, i64(0)))
            end = u64(min((self.margin + self.input_columns) * run - start, len(x)))
            for row in range(self.rows):
                if not row & 1:
                    x_sum = widen_for_dots(strips[row][start : start + len(x)], x)
                    y_sum = widen_for_dots(strips[min(row + 1, self.rows - 1)][start : start + len(y)], y)
                    _all_dots(linear.pairs, x, y, x_sum, y_sum, first, end, x_dots, y_dots)
                skipped = earlier[len(out) : len(out) + channels] if self.skip else zeros
                rectify_dots(linear, y_dots if row & 1 else x_dots, skipped, node)
                out = extend(out, node)
        return out

    def _strips(self, entries: vec[u8]) -> vec[vec[u8]]:
        """For each row of windows, a copy of the rows under it, in which each window is in one piece."""
        channels, margin = self.input_channels, self.margin
        line, pitch = self.input_rows * channels, (self.input_rows + margin) * channels
        width = self.input_columns + 2 * margin
        # The zeros below one column are also those above the next.
        gap, blank = vec[u8]([0] * (margin * channels)), vec[u8]([0] * (margin * pitch))
        padded = extend(vec[u8](capacity=(width + 1) * pitch), blank)
        for column in range(self.input_columns):
            padded = extend(extend(padded, gap), entries[column * line : (column + 1) * line])
        padded = extend(extend(padded, gap), blank)
        step, run = self.stride * channels, self.side * channels
        return vec[vec[u8]]([spaced_runs(padded, row * step, pitch, run, width) for row in range(self.rows)])


def read_layers(section: Section, columns: i64, rows: i64, channels: i64) -> list[Convolution]:
    """The section's layers, of which the first takes a lattice of that shape."""
    layers: list[Convolution] = []
    products: i64 = 0
    for part in section.children("layers", MAX_LAYERS):
        layer = Convolution(part, columns, rows, channels)
        columns, rows, channels = layer.columns, layer.rows, layer.channels
        products += layer.products
        part.require(products <= MAX_PRODUCTS, f"the layers are limited to {MAX_PRODUCTS} products in all")
        if layer.skip:
            part.require(bool(layers), "the first layer has nothing to skip")
            before = layers[-1]
            same = before.input_columns == columns and before.input_rows == rows
            part.require(same and before.input_channels == channels, "what it skips has another shape")
        layers.append(layer)
    return layers


def _all_dots(
    pairs: vec[vec[i16]],
    x: vec[i16],
    y: vec[i16],
    x_sum: u32,
    y_sum: u32,
    first: u64,
    end: u64,
    x_dots: vec[i32],
    y_dots: vec[i32],
) -> None:
    """Each row times x and times y, which are zero outside `first` to `end`.

    Two pairs of rows give eight sums at a time, which fill the baseline's registers.
    """
    row: i64 = 0
    while row < len(x_dots):
        a, b = pairs[row >> 1], pairs[(row >> 1) + 1]
        if u64(len(a)) < end or u64(len(b)) < end or u64(len(x)) < end or u64(len(y)) < end:
            raise ValueError("lengths differ")
        high_ax, all_ax, high_bx, all_bx = u32(0), u32(0), u32(0), u32(0)
        high_ay, all_ay, high_by, all_by = u32(0), u32(0), u32(0), u32(0)
        k = first
        while k < end:
            p, q, u, v = a[i64(k)], b[i64(k)], i32(x[i64(k)]), i32(y[i64(k)])
            high_ax, all_ax = high_ax + u32(i32(p >> 8) * u), all_ax + u32(i32(p) * u)
            high_bx, all_bx = high_bx + u32(i32(q >> 8) * u), all_bx + u32(i32(q) * u)
            high_ay, all_ay = high_ay + u32(i32(p >> 8) * v), all_ay + u32(i32(p) * v)
            high_by, all_by = high_by + u32(i32(q >> 8) * v), all_by + u32(i32(q) * v)
            k += 1
        at = i64(u32(row))
        x_dots[at + 3], x_dots[at + 2] = low_dot(high_bx, all_bx, x_sum), i32(high_bx)
        x_dots[at + 1], x_dots[at] = low_dot(high_ax, all_ax, x_sum), i32(high_ax)
        y_dots[at + 3], y_dots[at + 2] = low_dot(high_by, all_by, y_sum), i32(high_by)
        y_dots[at + 1], y_dots[at] = low_dot(high_ay, all_ay, y_sum), i32(high_ay)
        row += 4

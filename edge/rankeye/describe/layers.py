"""Integer convolutions: the hidden layers of the learnt recognition kernel (thesis 9.9).

A linear map cannot undo a turn of the head or a shadow, since what they do to the histograms depends on the
face. Each layer maps one lattice of bytes to another, and the first takes the histograms.
"""

from typing import Final

from librt.vecs import append, extend, vec
from mypy_extensions import i16, i32, i64, u8, u32, u64

from rankeye.bundle import Section
from rankeye.describe.linear import MAX_INPUTS, read_multipliers, widen
from rankeye.integers import clamp

MAX_LAYERS: Final = 32
MAX_PRODUCTS: Final = 1 << 25  # in all the layers together, so that no bundle can stall a frame
MAX_CHANNELS: Final = 512

EightSums = tuple[i32, i32, i32, i32, i32, i32, i32, i32]


class Convolution:
    """output = ((weights . window + bias) * multiplier >> 24) + skipped, held within 0 to 255.

    Lattices run [column][row][channel], and so does a window, which is `side` nodes square. Windows are
    `stride` nodes apart, and the first starts (side - 1) // 2 nodes outside the lattice, where all is zero.
    Weights are int8, and each output has an int32 bias and a multiplier. A window has at most `MAX_INPUTS`
    bytes, so a dot product is within ±2^31, and its product with a multiplier within ±2^62.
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
        weights = vec[i16]([i16(weight) for weight in section.i8s("weights", self.channels * length)])
        self.weights = vec[vec[i16]]([weights[n * length : (n + 1) * length] for n in range(self.channels)])
        self.biases = section.i32s("biases", self.channels)
        self.multipliers = read_multipliers(section, self.channels)

    def apply(self, entries: vec[u8], earlier: vec[u8]) -> vec[u8]:
        """`earlier` is the input of the layer before. Four rows of weights stay in the cache at a time."""
        windows, weights, channels = self._windows(entries), self.weights, self.channels
        out = earlier[:] if self.skip else vec[u8]([0] * self.size)
        totals = vec[i32]([0] * (self.size + channels))  # with room for the last window's double
        for first in range(i64(0), channels, 4):
            a, b, c, d = weights[first], weights[first + 1], weights[first + 2], weights[first + 3]
            for node in range(i64(0), len(windows), 2):
                ax, bx, cx, dx, ay, by, cy, dy = _eight_dots(a, b, c, d, windows[node], windows[node + 1])
                at = node * channels + first
                totals[at], totals[at + 1], totals[at + 2], totals[at + 3] = ax, bx, cx, dx
                at += channels
                totals[at], totals[at + 1], totals[at + 2], totals[at + 3] = ay, by, cy, dy
        _add_scaled(totals, self.biases, self.multipliers, out)
        return out

    def _windows(self, entries: vec[u8]) -> vec[vec[i16]]:
        """Each output node's inputs in one piece, and the last ones again if that makes the count even."""
        channels, margin, side, stride = self.input_channels, self.margin, self.side, self.stride
        wide = vec[i16]([0] * len(entries))
        widen(entries, wide)
        line, pitch = self.input_rows * channels, (self.input_rows + margin) * channels
        padded = vec[i16]([0] * (margin * (pitch + channels)))
        gap, end = padded[: margin * channels], padded[: margin * pitch]
        for column in range(self.input_columns):
            padded = extend(extend(padded, wide[column * line : (column + 1) * line]), gap)
        padded = extend(padded, end)
        windows = vec[vec[i16]](capacity=self.columns * self.rows + 1)
        for column in range(self.columns):
            for row in range(self.rows):
                window = vec[i16](capacity=side * side * channels)
                start = stride * (column * pitch + row * channels)
                for _across in range(side):
                    window = extend(window, padded[start : start + side * channels])
                    start += pitch
                windows = append(windows, window)
        return append(windows, windows[-1]) if len(windows) & 1 else windows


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


def _eight_dots(a: vec[i16], b: vec[i16], c: vec[i16], d: vec[i16], x: vec[i16], y: vec[i16]) -> EightSums:
    """Four rows times x, and then times y. Eight sums fill the baseline's registers."""
    n = u64(len(x))
    if u64(len(a)) != n or u64(len(b)) != n or u64(len(c)) != n or u64(len(d)) != n or u64(len(y)) != n:
        raise ValueError("lengths differ")
    ax, bx, cx, dx = u32(0), u32(0), u32(0), u32(0)
    ay, by, cy, dy = u32(0), u32(0), u32(0), u32(0)
    k: u64 = 0
    while k < n:
        at = i64(k)
        p, q, r, s, u, v = i32(a[at]), i32(b[at]), i32(c[at]), i32(d[at]), i32(x[at]), i32(y[at])
        ax, bx, cx, dx = ax + u32(p * u), bx + u32(q * u), cx + u32(r * u), dx + u32(s * u)
        ay, by, cy, dy = ay + u32(p * v), by + u32(q * v), cy + u32(r * v), dy + u32(s * v)
        k += 1
    return i32(ax), i32(bx), i32(cx), i32(dx), i32(ay), i32(by), i32(cy), i32(dy)


def _add_scaled(totals: vec[i32], biases: vec[i32], multipliers: vec[i32], out: vec[u8]) -> None:
    """Bring each dot product to its channel's scale, rounding down, and add it to `out`, within a byte."""
    n, channels = u64(len(out)), u64(len(biases))
    if u64(len(totals)) < n or u64(len(multipliers)) != channels:
        raise ValueError("lengths differ")
    k: u64 = 0
    while k < n:
        channel: u64 = 0
        while channel < channels and k < n:
            total = i64(totals[i64(k)]) + i64(biases[i64(channel)])
            scaled = (total * i64(multipliers[i64(channel)])) >> 24
            out[i64(k)] = u8(clamp(scaled + i64(out[i64(k)]), 0, 255))
            channel, k = channel + 1, k + 1

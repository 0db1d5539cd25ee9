"""The convolutions give what docs/bundle.md says, which is worked out here in numpy's 64 bits."""

import numpy as np
import pytest
from librt.vecs import vec
from mypy_extensions import u8
from numpy.lib.stride_tricks import sliding_window_view

from rankeye.bundle import BundleError
from rankeye.describe.layers import read_layers
from rankeye_models.vision.arrays import array_of, section


def layer(random, inputs, outputs, side=3, stride=1, skip=False, **changes):
    length = side * side * inputs
    return {
        "outputs": outputs,
        "side": side,
        "stride": stride,
        "skip": skip,
        "weights": random.integers(-128, 128, outputs * length, np.int8).tobytes(),
        "biases": random.integers(-9999, 9999, outputs).astype("<i4").tobytes(),
        "multipliers": (random.uniform(0.5, 2, outputs) * 2**17 / length**0.5).astype("<i4").tobytes(),
    } | changes


def as_specified(fields, lattice, earlier):
    side, stride, margin = fields["side"], fields["stride"], (fields["side"] - 1) // 2
    padded = np.pad(lattice.astype(np.int64), [(margin, margin), (margin, margin), (0, 0)])
    windows = sliding_window_view(padded, (side, side), (0, 1))[::stride, ::stride]
    weights = np.frombuffer(fields["weights"], np.int8).reshape(fields["outputs"], side, side, -1)
    sums = np.einsum("xycij,oijc->xyo", windows, weights) + np.frombuffer(fields["biases"], "<i4")
    scaled = sums * np.frombuffer(fields["multipliers"], "<i4") >> 24
    return np.clip(scaled + earlier if fields["skip"] else scaled, 0, 255)


def check(layers, lattice):
    entries = before = vec[u8](lattice.ravel().tolist())
    earlier = lattice
    for fields, each in zip(layers, read_layers(section({"layers": layers}), *lattice.shape), strict=True):
        entries, before = each.apply(entries, before), entries
        lattice, earlier = as_specified(fields, lattice, earlier), lattice
        assert array_of(entries).tolist() == lattice.ravel().tolist()
    return lattice


@pytest.mark.parametrize("seed", range(20))
def test_any_stack_of_layers_follows_the_format(seed):
    random = np.random.default_rng(seed)
    side, stride, inputs = seed % 7 + 1, seed % 4 + 1, int(random.integers(1, 10))
    layers = [layer(random, inputs, 8, side, stride), layer(random, 8, 12), layer(random, 12, 8, skip=True)]
    assert check(layers, random.integers(0, 256, (*random.integers(2, 12, 2), inputs))).any()


@pytest.mark.parametrize(("weight", "bias", "expected"), [(127, 2**31 - 1, 255), (-128, -(2**31), 0)])
def test_the_largest_sums_do_not_wrap(weight, bias, expected):
    inputs = (1 << 16) // 49
    extremes = {
        "weights": np.full(4 * 49 * inputs, weight, np.int8).tobytes(),
        "biases": np.full(4, bias, "<i4").tobytes(),
        "multipliers": np.full(4, 2**30, "<i4").tobytes(),
    }
    fields = layer(np.random.default_rng(0), inputs, 4, 7, 3, **extremes)
    assert (check([fields], np.full((7, 7, inputs), 255)) == expected).all()


@pytest.mark.parametrize(
    ("shapes", "lattice", "cause"),
    [
        ([{"outputs": 6}], (4, 4, 8), "multiple of four"),
        ([{"outputs": 8, "skip": True}], (4, 4, 8), "nothing to skip"),
        ([{"outputs": 8, "stride": 2}, {"outputs": 8, "skip": True}], (4, 4, 8), "another shape"),
        ([{"outputs": 8, "side": 2}], (1, 4, 8), "larger than the lattice"),
        ([{"outputs": 512}], (12, 12, 8), "limited to"),
        ([{"outputs": 128}] * 4, (8, 8, 128), "products in all"),
        ([{"outputs": 4, "side": 7}], (1, 1, 1400), "limited to"),
        ([{"outputs": 4, "multipliers": b"\xff" * 16}], (4, 4, 8), "multiplier"),
    ],
)
def test_a_layer_that_could_overflow_or_stall_is_refused(shapes, lattice, cause):
    layers = [layer(np.random.default_rng(0), lattice[2], **shape) for shape in shapes]
    with pytest.raises(BundleError, match=cause):
        read_layers(section({"layers": layers}), *lattice)

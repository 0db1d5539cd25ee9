"""Events, splines, local histograms and their logarithms, against thesis chapter 8 in floating point."""

import numpy as np
import pytest
from scipy.interpolate import BSpline
from scipy.ndimage import gaussian_filter, uniform_filter

from rankeye.image.contrast import DARK, LEVELS, POLAR, contrast_events
from rankeye.image.histograms import MAX_WEIGHT, Binning, pool
from rankeye.image.normalisation import LOGS, TOTALS, Normaliser
from rankeye.image.plane import plane_of
from rankeye.image.splines import Spline, b_spline
from rankeye_models.vision.arrays import array_of, nodes_of, section
from rankeye_models.vision.settings import Histograms

random = np.random.default_rng(8)
NOISE = random.integers(256, size=(70, 131), dtype=np.uint8)
PICTURES = {
    "noise": NOISE,
    "dark": NOISE >> 5,
    "black and white": (NOISE >> 7) * np.uint8(255),
    "smooth": np.clip(128 + 5 * gaussian_filter(NOISE - 128.0, 2), 0, 255).astype(np.uint8),
    "stripes": np.tile(np.array([0, 0, 255, 255], np.uint8), (40, 12)),
    "ramp": np.tile(np.arange(0, 250, 5, dtype=np.uint8), (40, 1)),  # every event in one direction
}


def spline(degree, x):
    return np.nan_to_num(BSpline.basis_element(np.arange(degree + 2) - (degree + 1) / 2, False)(x))


def codes_of(picture, floor, coarse=False):
    height, width = picture.shape
    codes = array_of(contrast_events(plane_of(picture), floor, 0, height - 2, 1, coarse))
    if coarse:
        codes = (codes >> 6) * 256 + (codes & 63) * 2
    return np.append(codes, [0, 0]).reshape(height - 2, width)[:, :-2]


def vectors_of(codes):
    return (codes & 127) - 64 + 1j * ((codes >> 7) - 64)


def gradients_of(picture):
    p = picture.astype(float)
    west, east, north, south = p[1:-1, :-2], p[1:-1, 2:], p[:-2, 1:-1], p[2:, 1:-1]
    return east - west + 1j * (south - north), (west + east + north + south) / 4


def node_weights(degree, step, cells, margin):
    """Shape (nodes, cells). A node's weights sum to one, counting the cells beyond the picture."""
    nodes = np.arange(-margin, int(cells / step + 0.5) + margin)[:, None]
    weights = spline(degree, (np.arange(-99, cells + 99) + 0.5) / step - nodes - 0.5)
    return (weights / weights.sum(1, keepdims=True))[:, 99:-99]


def local_histograms(picture, fields, step, margin):
    """8.14 as (column, row, bin, direction), with each event at the centre of its cell."""
    side, gap, degree = 1 << fields["cell_shift"], fields["row_gap"], fields["direction_degree"]
    rows, columns = (np.array(picture.shape) - 2) // side
    events = array_of(POLAR)[codes_of(picture, fields["floor"], fields["coarse"])]
    events = events[: rows * side : gap, : columns * side]
    levels, directions = events >> 6, events & 63
    strengths = levels
    if fields["ranked"]:
        order = np.sort(levels[levels > 0])
        middles = (np.searchsorted(order, levels) + np.searchsorted(order, levels, "right")) / 2
        strengths = (middles * LEVELS / len(order)).astype(int)
    weights = np.frombuffer(fields["weight_of"], np.uint8)[strengths] / MAX_WEIGHT * (levels > 0)
    bins = np.frombuffer(fields["bin_of"], np.uint8)[strengths][..., None] == np.arange(fields["bins"])
    around = spline(degree, (directions[..., None] / 8 - np.arange(8) + 4) % 8 - 4)
    around *= (255 * gap // side**2) / spline(degree, 0)
    terms = (weights[..., None] * bins)[..., None] * around[:, :, None]
    cells = terms.reshape(rows, side // gap, columns, side, -1, 8).sum((1, 3))
    down, across = (node_weights(fields["degree"], step / 8, n, margin) for n in (rows, columns))
    return np.einsum("vy,ux,yxbd->uvbd", down, across, cells, optimize=True)


def lattice_of(picture, fields, step, margin):
    return pool(Binning(section(fields)).cells(plane_of(picture)), Spline(fields["degree"], step), margin)


@pytest.mark.parametrize("name", PICTURES)
def test_an_event_is_the_gradient_over_the_intensity(name):
    gradients, intensities = gradients_of(PICTURES[name])
    expected = 63 * gradients / (np.abs(gradients) + (intensities + DARK) / 4)
    found = vectors_of(codes_of(PICTURES[name], 0))
    assert np.abs([found.real, found.imag]).max() <= 63
    # Rounding costs 0.71. The octagon costs 7% of the length, and more where it is a few grey levels.
    share = 0.07 + 1 / np.maximum(np.abs(gradients), 3)
    assert np.all(np.abs(found - expected) <= 0.71 + share * np.abs(expected))


@pytest.mark.parametrize("name", PICTURES)
def test_a_coarse_event_is_the_nearest_even_vector(name):
    error = vectors_of(codes_of(PICTURES[name], 0, coarse=True)) - vectors_of(codes_of(PICTURES[name], 0))
    assert np.abs([error.real, error.imag]).max() <= 1


@pytest.mark.parametrize("floor", [1, 2, 20, 255])
def test_a_gradient_below_the_floor_is_no_event(floor):
    lengths = np.abs(gradients_of(NOISE)[0])
    codes, all_codes = codes_of(NOISE, floor), codes_of(NOISE, 0)
    assert not vectors_of(codes)[lengths < floor / 1.07].any()
    assert np.array_equal(codes[lengths > 1.03 * floor + 1], all_codes[lengths > 1.03 * floor + 1])


def test_each_code_has_the_nearest_level_and_direction():
    vectors, polar = vectors_of(np.arange(len(POLAR))), array_of(POLAR)
    possible = np.minimum(vectors.real, vectors.imag) > -64
    vectors, polar = vectors[possible], polar[possible]
    assert np.abs((polar >> 6) - np.minimum(2 * np.abs(vectors), 127)).max() <= 0.5
    turns = ((polar & 63) - np.angle(vectors) * 32 / np.pi + 32) % 64 - 32
    assert np.abs(turns).max() <= 0.502


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_splines_are_exact_and_sum_to_one(degree):
    distances = np.arange(-768, 768)
    heights = np.array([b_spline(degree, distance) for distance in distances.tolist()])
    assert heights / (6 << 24) == pytest.approx(spline(degree, distances / 256), abs=1e-12)
    assert set(heights.reshape(6, 256).sum(0)) == {6 << 24}
    for step in range(8, 129):
        table, expected = Spline(degree, step), node_weights(degree, step / 8, 3 * step, 0)
        for phase in range(8):
            weights, first = list(table.weights[phase]), table.firsts[phase] + step
            assert sum(weights) == 256
            assert np.abs(weights - 256 * expected[8 + phase, first : first + len(weights)]).max() <= 1.5


@pytest.mark.parametrize("ranked", [False, True])
@pytest.mark.parametrize("bins", range(1, 9))
@pytest.mark.parametrize(("cell_shift", "row_gap"), [(0, 1), (1, 1), (1, 2), (2, 1), (2, 2)])
def test_histograms_follow_8_14(cell_shift, row_gap, bins, ranked):
    random = np.random.default_rng([cell_shift, bins, ranked])
    for name, picture in PICTURES.items():
        fields = Histograms(
            cell_shift=cell_shift,
            row_gap=row_gap,
            coarse=bool(random.integers(2)),
            bins=bins,
            ranked=ranked,
            kept=random.choice([0.8, 1]),
            saturation=random.choice([0, 0.5]),
            direction_degree=int(random.integers(1, 4)),
            degree=int(random.integers(1, 4)),
        ).fields()
        step, margin = int(random.choice([8, 12, 15, 19, 40, 128])), int(random.integers(3))
        found = nodes_of(lattice_of(picture, fields, step, margin))
        expected = local_histograms(picture, fields, step, margin).reshape(found.shape)
        # Of 255: an event's byte is off by up to one, and each pooling by a half. Stripes can also line
        # up with the rounding of the weights, of which a longer step has more.
        assert np.abs(found - expected).max() <= 4**cell_shift + 2 + step / 32, name
        assert np.abs(found - expected).mean() <= 0.3 * 4**cell_shift + 0.5, name
        assert found.sum(2).max() < TOTALS


def test_ranks_fill_the_bins_equally_and_drop_the_weakest_fifth():
    fields = Histograms(cell_shift=0, bins=8, ranked=True, kept=0.8, direction_degree=1).fields()
    nodes = nodes_of(lattice_of(PICTURES["smooth"], fields, 8, 0))
    events = np.count_nonzero(vectors_of(codes_of(PICTURES["smooth"], 2)))
    assert nodes.reshape(-1, 8, 8).sum((0, 2)) / 255 / events == pytest.approx([0.1] * 8, abs=0.025)


def test_logs_are_rounded_down():
    assert np.array_equal(array_of(LOGS), np.floor(16 * np.log2(np.arange(len(LOGS)) + 1)))


@pytest.mark.parametrize(("reach", "damping"), [(0, 0), (1, 0), (1, 8), (2, 8), (4, 0), (4, 255)])
@pytest.mark.parametrize("bins", [1, 3, 8])
def test_normalising_divides_by_the_mean_total(bins, reach, damping):
    fields = Histograms(cell_shift=0, bins=bins, direction_degree=3, reach=reach, damping=damping).fields()
    for picture in [*PICTURES.values(), NOISE[:4, :4], np.zeros((9, 9), np.uint8)]:
        lattice = lattice_of(picture, fields, 16, 1)
        nodes, found = nodes_of(lattice).astype(float), nodes_of(Normaliser(section(fields)).logs(lattice))
        logs = 16 * np.log2(nodes + 1)
        means = uniform_filter(nodes.sum(2), 2 * reach + 1, mode="constant")[..., None]
        # The mean is rounded down, by up to 1.1 with its reciprocal's error, and so is each logarithm.
        low, high = (
            (127 - np.minimum(16 * np.log2(mean + damping + 1), 127)) * (reach > 0)
            for mean in (means + 1e-6, np.maximum(means - 1.1, 0))
        )
        assert np.all((logs + low - 1 <= found) & (found <= logs + high + 1))

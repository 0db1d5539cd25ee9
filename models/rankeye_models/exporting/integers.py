"""Choosing the integers: the rows' scale, the rounded vectors, and weights that make up for the rounding."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from rankeye.kernel.scaling import LIMIT
from rankeye_models.expansion import Expansion
from rankeye_models.exporting.compensation import compensate
from rankeye_models.exporting.unpacking import Unpacked, dense
from rankeye_models.kernels import Floats, Gaussian, Kernel, Linear, Polynomial
from rankeye_models.quantise import Grid, machine_section
from rankeye_models.svm.open_set import couple

FAST_LENGTH = 42_000  # rows a fifth longer than such vectors still have dot products that fit 32 bits
MOST_FRACTION_BITS = 900
FARTHEST = 1e300  # the range of a column that the model ignores


@dataclass(frozen=True)
class Precision:
    bits: int  # of a stored vector's values
    headroom: float  # each column's range is at least this many times as wide as the data
    longest: float = np.inf  # the limit on a vector's length
    compensated: bool = True  # whether the weights make up for the rounding


@dataclass(frozen=True, eq=False)
class Coordinates:
    """The expansion's input z becomes the integers (z - zero) · factors, on which `kernel` gives the same."""

    zero: Floats
    factors: Floats
    kernel: Kernel


def machine_fields(model: Unpacked, x: Floats, z: Floats, precision: Precision) -> dict[str, Any]:
    """A machine bundle's fields, but for the names. `z` is the sample `x` after the model's steps."""
    expansion = model.expansion
    coordinates = _coordinates(expansion, z, precision)
    offset = 0.0
    if expansion.rule == "value":  # as a float, a large mean takes no bits from the weights
        offset, expansion = float(expansion.biases[0]), replace(expansion, biases=np.zeros(1))
    fields = {
        "kind": "machine",
        "rule": expansion.rule,
        "labels": [] if expansion.classes is None else [_plain(label) for label in expansion.classes],
        "break_ties": expansion.break_ties,
        "logistic": expansion.logistic,
        "offset": _packed(offset),
        "noise": _packed(expansion.noise),
        "scaling": _scaling(model, x, coordinates, precision.headroom),
        "machine": _section(expansion, coordinates, precision),
    }
    if expansion.covariance is not None:
        fields["spread"] = _section(spread_of(expansion), coordinates, precision)
    return fields


def spread_of(expansion: Expansion) -> Expansion:
    """The expansion whose outputs' squares sum to φᵀ covariance φ: its weights are a square root of that."""
    assert expansion.covariance is not None
    sizes = np.sqrt(np.maximum(np.diagonal(expansion.covariance), 0))
    sizes[sizes == 0] = 1  # scaled to a unit diagonal, a small variance is not lost beside a large one
    variances, directions = np.linalg.eigh(expansion.covariance / np.outer(sizes, sizes))
    root = sizes[:, None] * directions * np.sqrt(np.maximum(variances, 0))
    return Expansion(expansion.kernel, expansion.vectors, root[:-1], root[-1], "highest")


def _coordinates(expansion: Expansion, z: Floats, precision: Precision) -> Coordinates:
    kernel, vectors = expansion.kernel, expansion.vectors.reshape(-1, z.shape[1])
    # A linear model's vectors may be normals rather than rows, so they say nothing of the columns' ranges.
    points = z if isinstance(kernel, Linear) and len(z) >= len(vectors) else np.vstack([z, vectors])
    low, high = points.min(axis=0), points.max(axis=0)
    middle, reach = (low + high) / 2, (high - low) / 2 * precision.headroom
    if isinstance(kernel, Linear):  # any scale of a column can be undone in the weights
        return Coordinates(middle, LIMIT / np.where(reach > 0, reach, np.maximum(np.abs(middle), 1)), kernel)
    assert isinstance(kernel, Gaussian | Polynomial)
    zero, stretch = np.zeros_like(middle), np.ones_like(middle)
    if isinstance(kernel, Gaussian):  # it depends only on differences
        zero = middle
        stretch = stretch if kernel.weights is None else stretch * np.sqrt(np.asarray(kernel.weights, float))
    widest = ((np.abs(middle - zero) + reach) * stretch).max() or precision.headroom / np.sqrt(kernel.gamma)
    length = np.linalg.norm((vectors - zero) * stretch, axis=1).max(initial=0)
    scale = 1 / max(widest / LIMIT, length / precision.longest)
    gamma = kernel.gamma / scale**2
    scaled = Gaussian(gamma) if isinstance(kernel, Gaussian) else replace(kernel, gamma=gamma)
    return Coordinates(zero, scale * stretch, scaled)


def _scaling(model: Unpacked, x: Floats, coordinates: Coordinates, headroom: float) -> dict[str, Any]:
    low, high = x.min(axis=0), x.max(axis=0)
    centres = (low + high) / 2
    origin = model.transform(centres[None])[0] - coordinates.zero
    fields: dict[str, Any] = {"columns": len(centres)}
    gains = model.gain * coordinates.factors
    if gains.ndim == 1:
        centres = centres - origin / model.gain
        reach = LIMIT / np.maximum(np.abs(gains), LIMIT / FARTHEST)
    else:
        projection, gains = gains, np.maximum(np.abs(gains).max(axis=1), LIMIT / FARTHEST)
        fields["projection"] = (projection / gains[:, None]).astype("<f4").tobytes()
        fields["origin"] = _packed(origin * coordinates.factors)
        reach = np.maximum(LIMIT / gains, (high - low) / 2 * headroom)
    arrays = {"lows": centres - reach, "highs": centres + reach, "centres": centres, "gains": gains}
    return fields | {key: _packed(values) for key, values in arrays.items()}


def _section(expansion: Expansion, coordinates: Coordinates, precision: Precision) -> dict[str, Any]:
    vectors, biases, grid = expansion.vectors.reshape(-1, len(coordinates.zero)), expansion.biases, None
    if isinstance(coordinates.kernel, Linear):  # each output's vectors add up to one
        normals = dense(expansion.weights.T @ vectors)
        biases = biases + couple(normals @ coordinates.zero, expansion.coupling)
        normals = normals / coordinates.factors
        sizes = np.abs(normals).max(axis=1) / LIMIT
        stored: Any = np.rint(normals / np.where(sizes > 0, sizes, 1)[:, None])
        weights = csc_array((sizes, (np.arange(len(sizes)),) * 2))
    else:
        exact = (vectors - coordinates.zero) * coordinates.factors
        grid = Grid.through(exact) if precision.bits == 8 and len(exact) else None
        stored = grid.encode(exact) if grid else np.rint(exact)
        rounded = grid.decode(stored).astype(float) if grid else stored
        weights = csc_array(expansion.weights)
        if precision.compensated:
            weights = compensate(coordinates.kernel, exact, rounded, weights, biases)
    terms = weights.tocoo()
    expanded = stored, coordinates.kernel, terms.col, terms.row, terms.data, -biases, expansion.coupling
    return machine_section(*expanded, input_limit=LIMIT, fraction_bits=MOST_FRACTION_BITS, grid=grid)


def _plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label


def _packed(values: Floats | float) -> bytes:
    return np.asarray(values, "<f8").tobytes()

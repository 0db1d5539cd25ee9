"""From integer vectors and float coefficients to the kernel machine's section (docs/bundle-machine.md)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rankeye.bundle import Section
from rankeye.kernel.kernel_machine import (
    BASE_BITS,
    EXPONENT_BITS,
    KERNEL_BITS,
    MAX_TERM,
    MAX_WEIGHT_SUM,
    KernelMachine,
)
from rankeye.kernel.vectors import GRID_BITS
from rankeye_models.kernels import Floats, Gaussian, Kernel, Linear, Polynomial
from rankeye_models.svm.open_set import require_coupling

FRACTION_BITS = 30
INPUT_LIMIT = 1 << 15


@dataclass(frozen=True, eq=False)
class Grid:
    """For each column, 256 evenly spaced levels: code c stands for (base + step · c) >> 16."""

    bases: NDArray[np.int64]
    steps: NDArray[np.int64]

    @classmethod
    def through(cls, vectors: Floats) -> "Grid":
        """Levels that span each column. Readings of an 8-bit sensor, however scaled, fall exactly on them."""
        steps = np.array([_step(np.unique(column)) for column in vectors.T])
        below = np.ceil(np.rint(np.ptp(vectors, axis=0) / steps) / 2)  # levels under that of code 0
        bases = vectors.min(axis=0) + below * steps + 0.5  # the half makes the shift round to nearest
        return cls(*(np.rint(np.ldexp(part, GRID_BITS)).astype(np.int64) for part in (bases, steps)))

    def encode(self, vectors: Floats) -> NDArray[np.int16]:
        codes = (np.ldexp(vectors + 0.5, GRID_BITS) - self.bases) / np.maximum(self.steps, 1)
        return np.asarray(np.rint(codes).clip(-128, 127), np.int16)

    def decode(self, codes: NDArray[np.int16]) -> NDArray[np.int16]:
        return ((self.bases + self.steps * codes) >> GRID_BITS).astype(np.int16)


def _step(levels: Floats) -> float:
    """A step that hits all the sorted `levels` if 256 even ones can, or else a 255th of their span."""
    if len(levels) == 1:
        return 1.0
    span, least = float(levels[-1] - levels[0]), float(np.diff(levels).min())
    if span < 255.5 * least:
        places = (levels - levels[0]) * round(span / least) / span
        if np.abs(places - np.rint(places)).max() < 0.1:
            return span / round(span / least) / max(1, 255 // round(span / least))
    return span / 255


def open_set_section(
    vectors: ArrayLike,
    classes: ArrayLike,
    multipliers: ArrayLike,
    gamma: float,
    coupling: float,
    margins: ArrayLike,
) -> dict[str, Any]:
    """The section of a Gaussian open-set machine, whose decision values are in units of 2^-30.

    Row i of the integer `vectors` belongs to class `classes[i]`, an index into `margins`. Rows whose
    multiplier is zero are left out. The kernel is exp(-gamma‖v-x‖²), on the integers as they are.
    """
    rows = np.arange(np.size(multipliers))
    return machine_section(vectors, Gaussian(gamma), classes, rows, multipliers, margins, coupling)


def machine_section(
    vectors: ArrayLike,
    kernel: Kernel,
    outputs: ArrayLike,
    indices: ArrayLike,
    weights: ArrayLike,
    margins: ArrayLike,
    coupling: float = 0.0,
    input_limit: int = INPUT_LIMIT,
    fraction_bits: int = FRACTION_BITS,
    grid: Grid | None = None,
) -> dict[str, Any]:
    """The section of any machine. Term t adds weights[t]·kernel(vectors[indices[t]], x) to outputs[t].

    Vectors take 8 bits if they all fit, and 16 if not. Decision values get `fraction_bits`, or fewer where
    they could overflow. With a `grid`, `vectors` holds codes on it. The runtime's loader has accepted what
    this returns.
    """
    vectors = _checked_vectors(vectors)
    margins, weights = np.asarray(margins, float), np.asarray(weights, float)
    outputs, indices = np.asarray(outputs, np.intp), np.asarray(indices, np.intp)
    if not (outputs.shape == indices.shape == weights.shape == (weights.size,)):
        raise ValueError("each weight needs one output and one vector")
    if np.any((outputs < 0) | (outputs >= len(margins)) | (indices < 0) | (indices >= len(vectors))):
        raise ValueError(f"a term lies outside the {len(margins)} outputs or the {len(vectors)} vectors")
    if not (np.isfinite(weights).all() and np.isfinite(margins).all()):
        raise ValueError("weights and margins must be finite")
    require_coupling(coupling)

    terms = np.flatnonzero(weights)
    terms = terms[np.argsort(outputs[terms], kind="stable")]
    used, indices = np.unique(indices[terms], return_inverse=True)
    vectors, outputs = vectors[used], outputs[terms]
    kernel_fields, kernel_scale = _kernel_fields(
        kernel, grid.decode(vectors) if grid else vectors, input_limit
    )
    weights = weights[terms] * kernel_scale

    weight_bits = bits_for_weights(np.bincount(outputs, np.abs(weights), len(margins)), margins)
    fraction_bits = min(fraction_bits, KERNEL_BITS + weight_bits)
    weight_bits = min(weight_bits, fraction_bits + 62 - KERNEL_BITS)  # the longest shift
    narrow = bool(np.all((vectors >= -128) & (vectors <= 127)))
    fields = kernel_fields | {
        "inputs": vectors.shape[1],
        "input_limit": input_limit,
        "count": len(vectors),
        "bits": 8 if narrow else 16,
        "vectors": vectors.astype("i1" if narrow else "<i2").tobytes(),
        "outputs": len(margins),
        "terms": len(terms),
        "ends": np.bincount(outputs, minlength=len(margins)).cumsum().astype("<i4").tobytes(),
        "indices": indices.astype("<i4").tobytes(),
        "weights": np.rint(np.ldexp(weights, weight_bits)).astype("<i4").tobytes(),
        "share": round(math.ldexp(coupling / (len(margins) - 1), KERNEL_BITS)) if len(margins) > 1 else 0,
        "shift": KERNEL_BITS + weight_bits - fraction_bits,
        "margins": np.rint(np.ldexp(margins, fraction_bits)).astype("<i8").tobytes(),
        "fraction_bits": fraction_bits,
    }
    if grid:
        fields |= {"bases": grid.bases.astype("<i4").tobytes(), "steps": grid.steps.astype("<i4").tobytes()}
    KernelMachine(Section(fields, "the quantised machine"))
    return fields


def bits_for_weights(sums: NDArray[Any], margins: Floats) -> int:
    """The most fraction bits that weights can have, given each output's sum of absolute weights.

    Half of the runtime's limit is left free, so that rounding cannot take a sum past it.
    """
    largest = max(sums.max(), np.abs(margins).max())
    return math.frexp(MAX_WEIGHT_SUM / 2 / (largest or 1.0))[1] - 1


def _checked_vectors(vectors: ArrayLike) -> NDArray[np.int16]:
    given = np.asarray(vectors)
    if given.ndim != 2 or not np.all((given >= -(1 << 15)) & (given < 1 << 15) & (given == np.rint(given))):
        raise ValueError("vectors must be a table of whole numbers that fit 16 bits")
    return given.astype(np.int16)


def _kernel_fields(kernel: Kernel, vectors: NDArray[np.int16], limit: int) -> tuple[dict[str, Any], float]:
    """The fields of a kernel whose values lie in [-1, 1], and the factor that makes it `kernel`."""
    if isinstance(kernel, Gaussian) and kernel.weights is None:
        rate = min(round(math.ldexp(kernel.gamma / math.log(2), EXPONENT_BITS)), MAX_TERM)
        return {"kernel": "gaussian", "rate": rate}, 1.0
    largest_dot = max(1, int(np.abs(vectors.astype(np.int32)).sum(axis=1).max(initial=0))) * limit
    if isinstance(kernel, Linear):
        rate = (MAX_TERM - 1) // largest_dot
        return {"kernel": "linear", "rate": rate}, (1 << BASE_BITS) / rate
    if isinstance(kernel, Polynomial):
        # The rate is chosen whole and the scale follows from it, so that its rounding costs nothing.
        rate = int(0.999 * MAX_TERM / (largest_dot + abs(kernel.coef0) / kernel.gamma))
        offset = round(rate * kernel.coef0 / kernel.gamma)
        fields = {"kernel": "polynomial", "rate": rate, "offset": offset, "degree": int(kernel.degree)}
        return fields, (kernel.gamma * (1 << BASE_BITS) / max(rate, 1)) ** kernel.degree
    raise ValueError(f"the integer machine runs linear, polynomial and Gaussian kernels, not {kernel}")

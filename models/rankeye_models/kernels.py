"""Kernels, and the ways to build one from others (Borer's thesis, chapter 2).

`kernel(x, y)` is the matrix of k(x_i, y_j). Kernels add and multiply, with each other and with numbers.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]

BATCH_VALUES = 1 << 20  # kernel values computed at once, where a whole matrix could be too large
EVERY = slice(None)
RESOLUTION = 1e-13  # of kernel values in double precision, relative to their size


class Kernel(ABC):
    @abstractmethod
    def __call__(self, x: Floats, y: Floats) -> Floats:
        """k(x_i, y_j), as a new array of shape (len(x), len(y))."""

    def diagonal(self, x: Floats) -> Floats:
        """k(x_i, x_i)."""
        return np.concatenate([np.diagonal(self(x[part], x[part])) for part in batches(len(x), 64)])

    def gram(self, x: Floats) -> "Gram":
        return Gram(self, x)

    def distance(self, x: Floats, y: Floats) -> Floats:
        """‖φ(x_i) - φ(y_j)‖ (2.13)."""
        squared = self.diagonal(x)[:, None] + self.diagonal(y) - 2 * self(x, y)
        return np.sqrt(np.maximum(squared, 0))

    def expand(self, x: Floats, vectors: Floats, weights: Any) -> Floats:
        """self(x, vectors) @ weights, in bounded memory. The weights may be a sparse matrix."""
        return np.concatenate([self(x[part], vectors) @ weights for part in bands(len(x), len(vectors))])

    def __add__(self, other: "Kernel | float") -> "Kernel":
        return Sum(self, other if isinstance(other, Kernel) else Constant(other))

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        return Product(self, other if isinstance(other, Kernel) else Constant(other))

    __radd__ = __add__
    __rmul__ = __mul__


class Gram:
    """A kernel's matrix on one set of points, computed a block at a time.

    `single_error` is the error of a value computed in single precision: infinite where that is not offered.
    """

    single_error = np.inf

    def __init__(self, kernel: Kernel, x: Floats) -> None:
        self.kernel = kernel
        self.x = x
        self.points = np.arange(len(x))  # the rows of x that a subset keeps
        self.width: int = x.shape[1]

    def fill(self, rows: Indices, columns: Indices | slice, out: Floats) -> None:
        """Write the block into `out`, whose type sets the precision."""
        out[:] = self.kernel(self.x[rows], self.x[columns])

    def subset(self, points: Indices) -> "Gram":
        """The matrix of these points alone, in this order."""
        return Gram(self.kernel, self.x[points])

    def diagonal(self) -> Floats:
        return self.kernel.diagonal(self.x[self.points])

    def variance(self) -> tuple[float, float]:
        """The points' variance in feature space, from a sample, and the least that rounding lets one see."""
        sample = self.x[self.points[:: 1 + len(self.points) // 64]]
        block = self.kernel(sample, sample)
        variance = max(0.0, float(block.diagonal().mean() - block.mean()))
        return variance, RESOLUTION * float(np.abs(block).max())


@dataclass(frozen=True)
class Linear(Kernel):
    """x·y"""

    def __call__(self, x: Floats, y: Floats) -> Floats:
        products: Floats = np.asarray(x, float) @ np.asarray(y, float).T
        return products


@dataclass(frozen=True)
class Polynomial(Kernel):
    """(gamma x·y + coef0)^degree"""

    degree: int = 3
    gamma: float = 1.0
    coef0: float = 0.0

    def __post_init__(self) -> None:
        require_positive("gamma", self.gamma)
        if self.degree < 1 or self.degree != int(self.degree):
            raise ValueError(f"degree must be a whole number from 1 up, not {self.degree}")

    def __call__(self, x: Floats, y: Floats) -> Floats:
        base = Linear()(self.gamma * np.asarray(x, float), y)
        base += self.coef0
        power = base.copy()
        for _ in range(int(self.degree) - 1):  # many times faster than numpy's power
            power *= base
        return power


@dataclass(frozen=True, eq=False)
class Gaussian(Kernel):
    """exp(-gamma Σ_n weights_n (x_n - y_n)²). Without weights it is the usual one; with them, 9.23."""

    gamma: float = 1.0
    weights: ArrayLike | None = None

    def __post_init__(self) -> None:
        require_positive("gamma", self.gamma)
        if self.weights is not None and not np.all(np.isfinite(w := np.asarray(self.weights)) & (w >= 0)):
            raise ValueError("a Gaussian kernel's weights must be finite, and none negative")

    def __call__(self, x: Floats, y: Floats) -> Floats:
        centre = np.mean(y, axis=0, dtype=float) if len(y) else np.zeros(np.shape(y)[1])
        exponents = _swap_ends(self.lift(x, centre)) @ self.lift(y, centre).T
        return np.exp(np.minimum(exponents, 0, out=exponents), out=exponents)

    def diagonal(self, x: Floats) -> Floats:
        return np.ones(len(x))

    def gram(self, x: Floats) -> Gram:
        return _GaussianGram(self, x)

    def lift(self, x: Floats, centre: Floats, dtype: type = np.float64) -> Floats:
        """Rows (z, -‖z‖²/2, 1) of the scaled points, so that one matrix product gives every exponent.

        Moving the origin to `centre` keeps a large offset from swamping the distances.
        """
        scale = np.sqrt(2 * self.gamma * np.asarray(1.0 if self.weights is None else self.weights))
        lifted: Floats = np.empty((len(x), len(centre) + 2), dtype)
        for part in bands(len(x), len(centre), 1 << 15):
            z = x[part] - centre
            z *= scale
            lifted[part, :-2] = z
            lifted[part, -2] = -0.5 * np.einsum("ij,ij->i", z, z)
        lifted[:, -1] = 1
        return lifted


class _GaussianGram(Gram):
    def __init__(self, kernel: Gaussian, x: Floats) -> None:
        super().__init__(kernel, x)
        self.lift = kernel.lift
        self.centre = np.mean(x, axis=0, dtype=float)
        with np.errstate(over="ignore"):  # an infinite error rules single precision out, as it should
            self.lifted = self.lift(x, self.centre, np.float32)
        self.single_error = float(np.finfo(np.float32).eps * (1 - 2 * self.lifted[:, -2].min()))

    def fill(self, rows: Indices, columns: Indices | slice, out: Floats) -> None:
        if self.lifted.dtype != out.dtype:
            self.lifted = self.lift(self.x[self.points], self.centre, out.dtype.type)
        # `take` copies short rows several times as fast as indexing does.
        others = self.lifted[columns] if isinstance(columns, slice) else self.lifted.take(columns, axis=0)
        np.matmul(_swap_ends(self.lifted.take(rows, axis=0)), others.T, out=out)
        np.exp(out, out=out)

    def subset(self, points: Indices) -> Gram:
        part = copy(self)
        part.points, part.lifted = self.points[points], self.lifted.take(points, axis=0)
        return part


def _swap_ends(lifted: Floats) -> Floats:
    lifted[:, -1] = lifted[:, -2]
    lifted[:, -2] = 1
    return lifted


@dataclass(frozen=True)
class LinearSpline(Kernel):
    """Vapnik's linear spline with a knot at every point, multiplied over the columns.

    It is positive definite only on inputs that are not negative.
    """

    def __call__(self, x: Floats, y: Floats) -> Floats:
        values = np.ones((len(x), len(y)))
        for a, b in zip(np.asarray(x, float).T[:, :, None], np.asarray(y, float).T, strict=True):
            low = np.minimum(a, b)
            values *= 1 + a * b * (1 + low) + low * low * (low / 3 - (a + b) / 2)
        return values


@dataclass(frozen=True)
class Constant(Kernel):
    value: float = 1.0

    def __post_init__(self) -> None:
        require_positive("a constant in a kernel", self.value)

    def __call__(self, x: Floats, y: Floats) -> Floats:
        return np.full((len(x), len(y)), float(self.value))


@dataclass(frozen=True)
class Function(Kernel):
    """The kernel whose matrix `function(x, y)` returns."""

    function: Callable[[Floats, Floats], ArrayLike]

    def __call__(self, x: Floats, y: Floats) -> Floats:
        values = np.array(self.function(x, y), float)
        if values.shape != (len(x), len(y)):
            raise ValueError(f"the kernel returned shape {values.shape}, not {(len(x), len(y))}")
        return values


@dataclass(frozen=True)
class Precomputed(Kernel):
    """A point of `x` is its row of values against the training set; a point of `y` is [its index there]."""

    def __call__(self, x: Floats, y: Floats) -> Floats:
        return np.asarray(x[:, y[:, 0].astype(np.intp)], float)


@dataclass(frozen=True, eq=False)
class Lookup(Kernel):
    """The entries of a square `matrix`. Each point is [its index]."""

    matrix: Floats

    def __call__(self, x: Floats, y: Floats) -> Floats:
        return np.asarray(self.matrix[x.astype(np.intp), y[:, 0].astype(np.intp)], float)


@dataclass(frozen=True)
class Sum(Kernel):
    first: Kernel
    second: Kernel

    def __call__(self, x: Floats, y: Floats) -> Floats:
        return self.first(x, y) + self.second(x, y)


@dataclass(frozen=True)
class Product(Kernel):
    first: Kernel
    second: Kernel

    def __call__(self, x: Floats, y: Floats) -> Floats:
        return self.first(x, y) * self.second(x, y)


@dataclass(frozen=True)
class Normalised(Kernel):
    """k(x, y) / √(k(x, x) k(y, y)) (2.18). A point at the feature space's origin stays there."""

    kernel: Kernel

    def __call__(self, x: Floats, y: Floats) -> Floats:
        lengths = np.outer(np.sqrt(self.kernel.diagonal(x)), np.sqrt(self.kernel.diagonal(y)))
        return self.kernel(x, y) / np.where(lengths > 0, lengths, np.inf)


class Centred(Kernel):
    """The kernel with the feature space's origin moved to the mean of `points` (7.24)."""

    def __init__(self, kernel: Kernel, points: Floats) -> None:
        self.kernel = kernel
        self.points = points
        self.mean_norm = self._with_mean(points).mean()

    def _with_mean(self, x: Floats) -> Floats:
        return self.kernel.expand(x, self.points, np.full(len(self.points), 1 / len(self.points)))

    def __call__(self, x: Floats, y: Floats) -> Floats:
        return centred(self.kernel(x, y), self._with_mean(x), self._with_mean(y), self.mean_norm)


def centred(values: Floats, rows_with_mean: Floats, columns_with_mean: Floats, mean_norm: float) -> Floats:
    """7.24, in place, given each point's product with the mean in feature space, and the mean's own."""
    values -= rows_with_mean[:, None]
    values -= columns_with_mean - mean_norm
    return values


def named_kernel(kernel: Any, x: Floats, gamma: float | str, degree: int, coef0: float) -> Kernel:
    """The kernel that scikit-learn's parameters describe, for the training set `x`."""
    if isinstance(kernel, Kernel):
        return kernel
    if callable(kernel):
        return Function(kernel)
    if kernel in ("rbf", "poly"):
        if gamma == "scale":
            gamma = 1 / (x.shape[1] * variance) if (variance := float(x.var())) > 0 else 1.0
        elif gamma == "auto":
            gamma = 1 / x.shape[1]
        elif isinstance(gamma, str):
            raise ValueError(f"gamma must be a number, 'scale' or 'auto', not {gamma!r}")
        return Gaussian(gamma) if kernel == "rbf" else Polynomial(degree, gamma, coef0)
    plain = {"linear": Linear(), "spline": LinearSpline(), "precomputed": Precomputed()}
    if isinstance(kernel, str) and kernel in plain:
        return plain[kernel]
    raise ValueError(f"kernel must be rbf, poly, {', '.join(plain)} or a callable, not {kernel!r}")


def batches(count: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def bands(rows: int, columns: int, values: int = BATCH_VALUES) -> Iterator[slice]:
    """A matrix's rows, about so many values at a time."""
    return batches(rows, max(1, values // max(1, columns)))


def require_finite(values: Floats) -> Floats:
    """Kernel values, or sums of them, which are small enough to square."""
    if not -1e150 < values.min() <= values.max() < 1e150:
        raise ValueError("the kernel's values overflow or are not numbers: scale the inputs")
    return values


def require_positive(name: str, value: float) -> None:
    if not (isinstance(value, Real) and 0 < value < np.inf):
        raise ValueError(f"{name} must be a positive number, not {value}")

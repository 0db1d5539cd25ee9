"""The two kinds of target, each put to `evidence` as least squares: weights B on the rows, and targets t.

`basis` has a row for each candidate function, and a column for each training row. Precisions are in units
of 1/noise, so that the posterior mean does not depend on the noise.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from math import log, pi

import numpy as np
from scipy.linalg.lapack import dposv, dpotrf, dpstrf, dtrtri
from scipy.special import expit

from rankeye_models.kernels import Floats, Indices, bands

LEAST_NOISE = 1e-6  # of the targets' variance: exact targets would drive the noise to zero
SQUARED_AT_ONCE = 1 << 13  # values: few enough to stay in the processor's cache
NEWTON_STEPS = 50
NEWTON_GAIN = 1e-3  # a step that promises less than this much log probability is the last


@dataclass(frozen=True)
class Posterior:
    """A Gaussian on the weights of the functions `active`, with covariance noise × rootᵀ root."""

    active: Indices
    precisions: Floats
    weights: Floats
    root: Floats
    noise: float
    evidence: float  # the log marginal likelihood


class Regression:
    """Targets with Gaussian noise, whose variance is learnt unless it is given.

    `rows` is the count of training rows, if `condense` has stood fewer in for them.
    """

    def __init__(self, basis: Floats, targets: Floats, noise: float | None, rows: int = 0) -> None:
        self.rows = rows or len(targets)
        self.basis = basis
        self.targets = targets
        self.least_noise = noise or LEAST_NOISE * (float(targets @ targets) / self.rows or LEAST_NOISE)
        self.learns_noise = noise is None
        self.norms = np.einsum("ij,ij->i", basis, basis)
        self.pulls = basis @ targets
        self.known: dict[int, Floats] = {}  # an active function's products with all

    def posterior(self, active: Indices, precisions: Floats, guess: Floats) -> Posterior:
        fresh = [i for i in active.tolist() if i not in self.known]
        self.known.update(zip(fresh, map(np.copy, self.basis[fresh] @ self.basis.T), strict=True))
        self.known = {i: self.known[i] for i in active.tolist()}
        self.crossed = np.array(list(self.known.values())).reshape(len(active), len(self.basis))
        root, occam = _factorise(self.crossed[:, active] + np.diag(precisions), precisions)
        weights = root.T @ (root @ self.pulls[active])
        errors = self.targets - weights @ self.basis[active]
        misfit = float(errors @ errors + precisions @ weights**2)
        noise = max(self.least_noise, misfit / self.rows if self.learns_noise else 0.0)
        evidence = occam - (self.rows * log(2 * pi * noise) + misfit / noise) / 2
        return Posterior(active, precisions, weights, root, noise, evidence)

    def overview(self) -> tuple[Floats, Floats, Floats]:
        """At the last posterior, for every function φ: φᵀBφ, φᵀBt, and the active functions' ΦᵀBφ."""
        return self.norms, self.pulls, self.crossed

    def products(self, chosen: Indices) -> Floats:
        """At the last posterior, the products under B among these functions and, last, the targets."""
        rows = _with_targets(self.basis, chosen, self.targets)
        return rows @ rows.T


class Classification:
    """Targets of 0 and 1 with logistic probabilities, by Laplace's approximation about the mode."""

    least_noise = 1.0
    learns_noise = False

    def __init__(self, basis: Floats, labels: Floats) -> None:
        self.basis = basis
        self.rows = len(labels)
        self.signs = 2 * labels - 1

    def posterior(self, active: Indices, precisions: Floats, guess: Floats) -> Posterior:
        rows, prior = self.basis[active], np.diag(precisions)
        weights = guess
        odds, cost = self._cost(rows, precisions, weights)
        last = not len(active)
        for remaining in reversed(range(NEWTON_STEPS)):
            wrong = expit(-self.signs * odds)
            self.spread, errors = wrong * (1 - wrong), self.signs * wrong
            self.weighted = rows * self.spread
            curvature = self.weighted @ rows.T + prior
            if last or not remaining:
                break
            slope = rows @ errors - precisions * weights
            _, step, failed = dposv(curvature, slope)
            if failed:
                raise np.linalg.LinAlgError
            last = step @ slope < 2 * NEWTON_GAIN
            while (trial := self._cost(rows, precisions, weights + step))[1] > cost + NEWTON_GAIN:
                step /= 2
            weights, (odds, cost) = weights + step, trial
        self.weighted_targets = self.spread * odds + errors
        root, occam = _factorise(curvature, precisions)
        return Posterior(active, precisions, weights, root, 1.0, occam - cost)

    def overview(self) -> tuple[Floats, Floats, Floats]:
        parts = bands(len(self.basis), self.rows, SQUARED_AT_ONCE)
        norms = np.concatenate([np.square(self.basis[part]) @ self.spread for part in parts])
        crossed = np.concatenate([self.weighted, self.weighted_targets[None]]) @ self.basis.T
        return norms, crossed[-1], crossed[:-1]

    def products(self, chosen: Indices) -> Floats:
        spread = np.maximum(self.spread, 1e-30)
        rows = _with_targets(self.basis, chosen, self.weighted_targets / spread)
        rows *= np.sqrt(spread)
        return rows @ rows.T

    def _cost(self, rows: Floats, precisions: Floats, weights: Floats) -> tuple[Floats, float]:
        """The log-odds, and minus the log of the likelihood times the prior."""
        odds = weights @ rows
        return odds, float(np.logaddexp(0, -self.signs * odds).sum() + precisions @ weights**2 / 2)


def condense(blocks: Iterable[Floats]) -> Floats:
    """A few columns whose rows have the same products as those of all the blocks, laid side by side.

    Least squares sees nothing but these products, so it can use more rows than memory holds.
    """
    products = np.asarray(sum(block @ block.T for block in blocks))
    lengths = np.sqrt(np.maximum(products.diagonal(), 1e-300))
    factor, order, rank, _ = dpstrf(products / lengths / lengths[:, None], lower=True)
    condensed: Floats = np.tril(factor)[np.argsort(order), :rank] * lengths[:, None]
    return condensed


def _with_targets(basis: Floats, chosen: Indices, targets: Floats) -> Floats:
    # One copy, as it may be nearly as large as the basis. The targets overwrite its spare last row.
    rows: Floats = basis.take([*chosen.tolist(), 0], axis=0)
    rows[-1] = targets
    return rows


def _factorise(curvature: Floats, precisions: Floats) -> tuple[Floats, float]:
    """The inverse of its Cholesky factor, and the log of the posterior's volume over the prior's."""
    if not len(precisions):
        return curvature, 0.0
    factor, failed = dpotrf(curvature, lower=True)
    if failed:
        raise np.linalg.LinAlgError
    return dtrtri(factor, lower=True)[0], float(np.log(np.sqrt(precisions) / factor.diagonal()).sum())

"""Weights that make up for the rounding of the vectors, and for their own.

On noisy data thousands of large weights nearly cancel, so each term's small rounding error adds up to a large
one. That error is a smooth function of the row, which the same vectors can cancel if their weights change a
little. The error is measured in the kernel's feature space, so it is small on unseen rows too.
"""

import numpy as np
from scipy.linalg import LinAlgError, cho_solve, cholesky
from scipy.sparse import csc_array

from rankeye_models.kernels import Floats, Gaussian, Kernel
from rankeye_models.quantise import bits_for_weights

BLOCK = 2500  # vectors solved for together; a block's time grows as the cube of this
RIDGE = 1e-8  # as a share of the kernel's diagonal; it keeps the changes small where vectors nearly coincide


def compensate(
    kernel: Kernel, exact: Floats, rounded: Floats, weights: csc_array, biases: Floats
) -> csc_array:
    """Weights for the `rounded` vectors that best give the outputs of `weights` on the `exact` ones."""
    weights = weights.astype(float, copy=True)
    weights.eliminate_zeros()
    weights.sort_indices()
    # Only a Gaussian's weights are stored as they are. The room lets the sums grow without costing a bit.
    bits = bits_for_weights(1.1 * abs(weights).sum(axis=0), biases) if isinstance(kernel, Gaussian) else None
    alike: dict[bytes, list[slice]] = {}  # outputs with the same vectors share one solution
    for terms in map(slice, weights.indptr, weights.indptr[1:]):
        alike.setdefault(weights.indices[terms].tobytes(), []).append(terms)
    for outputs in alike.values():
        used = weights.indices[outputs[0]]
        before = np.stack([weights.data[terms] for terms in outputs], axis=1)
        try:
            after = _solve_by_blocks(kernel, exact[used], rounded[used], before, bits)
        except LinAlgError:  # a kernel that is not positive definite has no feature space
            continue
        for terms, column in zip(outputs, after.T, strict=True):
            weights.data[terms] = column
    return weights


def _solve_by_blocks(
    kernel: Kernel, exact: Floats, rounded: Floats, before: Floats, bits: int | None
) -> Floats:
    """One sweep of block Gauss-Seidel: each block cancels all that it can of the error left so far."""
    after = before.copy()
    blocks = -(-len(exact) // BLOCK)
    for first in range(blocks):
        block = slice(first, None, blocks)  # strided, so that each block covers the whole of the data
        points = rounded[block]
        lost = kernel.expand(points, exact, before) - kernel.expand(points, rounded, after)
        gram = kernel(points, points)
        gram[np.diag_indices_from(gram)] += RIDGE * np.trace(gram) / len(gram)
        factor = cholesky(gram.T, overwrite_a=True, check_finite=False)
        after[block] += cho_solve((factor, False), lost, check_finite=False)
        if bits is not None:
            after[block] = np.ldexp(_round_with_feedback(np.ldexp(after[block], bits), factor), -bits)
    return after


def _round_with_feedback(values: Floats, factor: Floats) -> Floats:
    """Whole numbers w for which ‖factor (w - values)‖ is small, by Babai's nearest plane.

    `factor` is upper triangular. Each value is rounded after taking up the errors of those rounded before.
    """
    whole, carried = np.empty_like(values), np.zeros_like(values)
    for i in reversed(range(len(values))):
        whole[i] = np.rint(values[i] + carried[i] / factor[i, i])
        carried[:i] += factor[:i, i, None] * (values[i] - whole[i])
    return whole

"""Muon (Jordan and others, 2024), which trains small layers in far fewer steps than Adam does.

A matrix's gradient is dominated by a few directions. Muon moves as far along the weak ones as along those.
PyTorch's own works in 16-bit floats, which many processors can only emulate, and very slowly.
"""

from collections.abc import Iterable
from typing import Any

import torch

MOMENTUM, DECAY = 0.9, 0.04
FAINTEST = 0.002  # of the whole gradient; a weaker direction is mostly noise, and is not raised in full


class Muon(torch.optim.Optimizer):
    """For matrices that are no taller than wide. A step has the size that Adam's would at this `rate`."""

    def __init__(self, matrices: Iterable[torch.Tensor], rate: float) -> None:
        super().__init__(matrices, {"lr": rate})

    def step(self, closure: Any = None) -> None:
        (group,) = self.param_groups
        for matrix in group["params"]:
            mean = self.state[matrix].setdefault("mean", torch.zeros_like(matrix))
            ahead = matrix.grad.lerp(mean.lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM)
            squares, axes = torch.linalg.eigh(ahead @ ahead.T)
            gains = (squares.clamp(min=0) + FAINTEST**2 * squares.sum() + 1e-30).rsqrt()
            step = 0.2 * matrix.shape[1] ** 0.5 * (axes * gains) @ axes.T @ ahead
            matrix.data.mul_(1 - group["lr"] * DECAY).sub_(step, alpha=group["lr"])

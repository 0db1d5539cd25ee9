"""The describer's layers in PyTorch, for training, and the integer layers that they become."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from rankeye_models.vision.arrays import Fields, Floats, linear_fields

# The share of a channel's sample that stays below 255. Finer steps matter more than the few that are cut off.
HEADROOM = 0.9999


class Shape(NamedTuple):
    """One convolution. With `skip`, the input of the layer before it is added to its output."""

    outputs: int
    side: int = 3
    stride: int = 1
    skip: bool = False


class Convolution(nn.Module):
    """Its weights are a matrix with the runtime's order in each row, which is also what Muon optimises."""

    def __init__(self, inputs: int, shape: Shape) -> None:
        super().__init__()
        self.shape, length = shape, shape.side**2 * inputs
        self.weight = nn.Parameter(torch.randn(shape.outputs, length) / length**0.5)
        self.norm = nn.BatchNorm2d(shape.outputs)
        nn.init.constant_(self.norm.weight, 0.3 if shape.skip else 1)

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        outputs, side, stride, _ = self.shape
        kernels = self.weight.view(outputs, side, side, -1).permute(0, 3, 1, 2)
        return self.norm(functional.conv2d(values, kernels, stride=stride, padding=(side - 1) // 2))


class Network(nn.Module):
    """From a lattice of (count, columns, rows, 8) bytes to a vector for each."""

    def __init__(self, lattice: tuple[int, ...], shapes: Sequence[Shape], outputs: int) -> None:
        super().__init__()
        widths = [lattice[-1], *(shape.outputs for shape in shapes)]
        self.layers = nn.ModuleList(map(Convolution, widths, shapes))
        inputs = self.activations(torch.zeros(2, *lattice))[-1][0].numel()
        self.projection = nn.Linear(inputs, outputs)

    def activations(self, features: torch.Tensor) -> list[torch.Tensor]:
        """The features, from 0 to 1, and then each layer's output."""
        values = [features.permute(0, 3, 1, 2) / 255]
        for layer in self.layers:
            sums = layer(values[-1])
            values.append(functional.relu(sums + values[-2] if layer.shape.skip else sums))
        return values

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.projection(self.activations(features)[-1].permute(0, 2, 3, 1).flatten(1))


@torch.no_grad()
def integer_layers(network: Network, sample: torch.Tensor) -> tuple[list[Fields], Floats, Floats, Floats]:
    """The runtime's layers, the projection's weights and offsets for the last one's bytes, and their mean.

    Each channel gets its own unit, from its range on the `sample` of features. The next layer's weights
    make up for it, and so they do for the normalisation, which is constant once training is over.
    """
    values = [value.transpose(0, 1).flatten(1).numpy() for value in network.activations(sample)]
    units = [np.maximum(np.quantile(value, HEADROOM, axis=1), 1e-2) / 255 for value in values]
    units[0][:] = 1 / 255
    for index, layer in enumerate(network.layers):
        if layer.shape.skip:  # what is added must be in one unit
            units[index + 1] = units[index - 1] = np.maximum(units[index + 1], units[index - 1])
    layers = []
    for layer, inputs, before, after in zip(network.layers, values, units, units[1:], strict=False):
        norm, taps = layer.norm, layer.shape.side**2
        gains = norm.weight / (norm.running_var + norm.eps).sqrt()
        weights = (layer.weight * gains[:, None]).numpy() * np.tile(before, taps) / after[:, None]
        offsets = (norm.bias - gains * norm.running_mean).numpy() / after + 0.5  # the runtime rounds down
        centre = np.tile(inputs.mean(axis=1) / before, taps)
        layers.append(layer.shape._asdict() | linear_fields(weights, centre, offsets + weights @ centre))
    weights, offsets = network.projection.weight.numpy(), network.projection.bias.numpy()
    nodes = weights.shape[1] // len(units[-1])
    return (
        layers,
        weights * np.tile(units[-1], nodes),
        offsets,
        np.tile(values[-1].mean(axis=1) / units[-1], nodes),
    )

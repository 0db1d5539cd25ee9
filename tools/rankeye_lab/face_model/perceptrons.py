"""Learning the finder's perceptrons: from histograms to a pose's correction, and the odds of a face."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn.functional import smooth_l1_loss, softplus

from rankeye.image.pose import ONE
from rankeye.locate.perceptron import VERDICT
from rankeye_models.vision.arrays import Bytes, Fields, Floats, linear_fields

BATCH = 256  # examples of each class
RATE = 0.003
DECAY = 0.05
# The network's corrections count in tenths of a width. A mirror changes the sign of x, uy and vx.
TENTH = 0.1
MIRRORED = torch.tensor([-1.0, 1, 1, -1, -1, 1])
IMPORTANCE = torch.tensor([1.0, 1, 0.4, 0.4, 0.4, 0.4])  # an error of shape moves the face's points less


class Examples(NamedTuple):
    faces: Bytes  # a row of features for each
    corrections: Floats  # x, y, ux, uy, vx and vy, in the pose's widths
    others: Bytes
    columns: int  # of the lattice that a row holds


def _mirror(examples: Examples) -> NDArray[np.intp]:
    """The order in which a row's features are those of the picture's mirror image."""
    nodes = np.arange(examples.faces.shape[1]).reshape(examples.columns, -1, 8)
    return nodes[::-1, :, (4 - np.arange(8)) % 8].ravel()


def fit_perceptron(examples: Examples, hidden: Sequence[int], steps: int, care: float, seed: int) -> Fields:
    """The runtime's `Perceptron`, for even odds beforehand. `care` weighs the pose against the verdict."""
    torch.manual_seed(seed)
    faces, others = torch.from_numpy(examples.faces), torch.from_numpy(examples.others)
    targets = torch.from_numpy(examples.corrections / TENTH).float()
    mirror = torch.from_numpy(_mirror(examples))
    sample = torch.cat([rows[torch.randint(len(rows), (10_000,))] for rows in (faces, others)]).float()
    centre, spread = (sample.mean(0) + sample.mean(0)[mirror]) / 2, float(sample.std(0).mean())
    layers = [nn.Linear(*sizes) for sizes in pairwise([faces.shape[1], *hidden, VERDICT + 1])]
    network = nn.Sequential(*(part for layer in layers for part in (layer, nn.ReLU())))[:-1]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=steps, pct_start=0.1)
    for step in range(steps):
        chosen = torch.randint(len(faces), (BATCH,))
        rows = torch.cat([faces[chosen], others[torch.randint(len(others), (BATCH,))]])
        features, wanted = rows.float().sub_(centre).div_(spread), targets[chosen]
        first = layers[0].weight
        if step & 1:  # mirroring the weights is cheaper than mirroring the batch
            first, wanted = first[:, mirror], wanted * MIRRORED
        outputs = network[1:](nn.functional.linear(features, first, layers[0].bias))
        errors = smooth_l1_loss(outputs[:BATCH, :VERDICT], wanted, reduction="none", beta=0.1)
        verdicts = softplus(-outputs[:BATCH, VERDICT]).mean() + softplus(outputs[BATCH:, VERDICT]).mean()
        optimiser.zero_grad()
        (verdicts + care * (errors * IMPORTANCE).sum(1).mean()).backward()
        optimiser.step()
        schedule.step()
    return _in_integers(layers, sample.numpy(), centre.numpy(), spread)


def _in_integers(layers: Sequence[nn.Linear], sample: Floats, centre: Floats, spread: float) -> Fields:
    """Each hidden unit is scaled so that its largest value on the sample is 255."""
    units = np.full(len(centre), 1 / spread)  # what one step of each input is to the network
    fitted: list[Fields] = []
    for layer in layers:
        weights, biases = layer.weight.detach().numpy() * units, layer.bias.detach().numpy()
        if layer is layers[-1]:
            gains = ONE * np.array([TENTH] * VERDICT + [1])
            return {"hidden": fitted} | linear_fields(weights * gains[:, None], centre, biases * gains)
        values = np.maximum((sample - centre) @ weights.T.astype(np.float32) + biases, 0)
        units = np.maximum(values.max(axis=0), 0.1) / 255
        # The runtime rounds down, so a half is added.
        fields = linear_fields(weights / units[:, None], centre, biases / units + 0.5)
        fitted.append(fields | {"outputs": len(biases)})
        sample, centre = values / units, np.zeros(len(biases))
    raise ValueError("a perceptron needs a layer")


def stricter(perceptron: Fields, nats: float) -> Fields:
    """The same perceptron, with its verdict so much lower."""
    biases = np.frombuffer(perceptron["biases"], "<i4").copy()
    biases[VERDICT] -= int(nats * ONE * 2**24 / np.frombuffer(perceptron["multipliers"], "<i4")[VERDICT])
    return perceptron | {"biases": biases.tobytes()}

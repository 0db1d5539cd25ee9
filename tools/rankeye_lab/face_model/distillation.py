"""Teaching the describer's layers to give the teacher's vector for a face, whatever the light and the lens.

Imitation needs no names, so every face counts, also one that is photographed once or never existed.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from rankeye.describe.patch import Patch
from rankeye.image.plane import plane_of
from rankeye_lab.face_model.command import Report
from rankeye_lab.face_model.lessons import Lessons
from rankeye_lab.face_model.muon import Muon
from rankeye_lab.face_model.network import Network, Shape
from rankeye_lab.face_model.nuisances import Camera
from rankeye_models.vision.arrays import array_of, section
from rankeye_models.vision.settings import Histograms, PatchLayout

EDGES = Histograms(floor=1, coarse=True, saturation=0.8, direction_degree=1, reach=0)
PATCH = PatchLayout(EDGES, scale=54, width=56, height=64, step=2, y=0.04)
SHAPES = [
    Shape(32, side=4, stride=2),
    *(Shape(64, stride=2), Shape(64), Shape(64, skip=True)),
    *(Shape(112, stride=2), Shape(112), Shape(112, skip=True)),
]
DIMENSIONS = 128
STEPS, BATCH = 14_500, 256
# The layers are too small to learn everything. So the second half of the training is gentler, which leaves
# room for finer detail, and pushes apart strangers whom they still find more alike than the teacher does.
GENTLE, REPULSION = 0.65, 0.5
SAVE_EVERY = 500  # steps
# A contrast sensor may send only its strongest events. One face in sixteen is seen at these floors.
FLOORS = 3, 5, 8, 12


class Eyes:
    """The runtime's own histograms of a batch of crops, so that the layers learn on what they will get."""

    def __init__(self) -> None:
        self.patch, *self.dull = (
            Patch(section(replace(PATCH, histograms=replace(EDGES, floor=floor)).fields()))
            for floor in (EDGES.floor, *FLOORS)
        )
        self.lattice = int(self.patch.columns), int(self.patch.rows), 8

    def features(self, crops: torch.Tensor, dulled: bool = False) -> torch.Tensor:
        patches = [*self.dull * dulled * (len(crops) // 16 // len(FLOORS)), *[self.patch] * len(crops)]
        lattices = [
            patch.features_of(plane_of(crop)) for patch, crop in zip(patches, crops.numpy(), strict=False)
        ]
        return torch.from_numpy(np.array([array_of(entries) for entries in lattices])).view(-1, *self.lattice)


def new_network() -> Network:
    return Network(Eyes().lattice, SHAPES, DIMENSIONS)


def targets(faces: Lessons, real: int) -> torch.Tensor:
    """The teacher's vectors, reduced to `DIMENSIONS`. The first `real` faces are photographs.

    The strongest components tell age and sex, which strangers share, so they are weakened. Where a person
    has several photos, each target moves halfway to their mean, which has less of the pose and light in it.
    """
    photographed = faces.vectors[:real].float()
    variances, axes = torch.linalg.eigh(photographed.T.cov())
    basis = (axes * variances.clamp(min=1e-12) ** -0.25)[:, -DIMENSIONS:]
    vectors = functional.normalize((faces.vectors.float() - photographed.mean(0)) @ basis)
    means = torch.zeros(int(faces.people.max()) + 1, DIMENSIONS).index_add_(0, faces.people, vectors)
    return functional.normalize(vectors + functional.normalize(means)[faces.people])


def distil(faces: Lessons, real: int, checkpoint: Path, steps: int, report: Report) -> Network:
    """The first `real` faces are photographs. Training goes on from `checkpoint`, if any."""
    faces = faces._replace(vectors=targets(faces, real))
    network, camera, eyes = new_network(), Camera(PATCH), Eyes()
    matrices, others = ([p for p in network.parameters() if p.ndim == ndim] for ndim in (2, 1))
    optimisers = [Muon(matrices, 0.008), torch.optim.Adam(others, 0.003, fused=True)]
    parts: list[Any] = [network, *optimisers]
    start, cosine = 0, 0.0
    if checkpoint.exists():
        start, *states = torch.load(checkpoint)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    for step in range(start, steps):
        torch.manual_seed(step)  # so that a resumed run sees the same faces
        chosen = torch.randint(len(faces.crops), (BATCH,))
        batch = Lessons(*(part[chosen] for part in faces))
        settling = step >= steps // 2
        features = eyes.features(camera.varied(batch, GENTLE if settling else 1), dulled=True)
        loss, cosines = _loss(network(features), batch.vectors, REPULSION if settling else 0)
        loss.backward()
        pace = min((step + 1) / 50, 1 - step / steps)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = pace * optimiser.defaults["lr"]
            optimiser.step()
            optimiser.zero_grad()
        cosine += float(cosines.mean()) / SAVE_EVERY
        if (step + 1) % SAVE_EVERY == 0:
            torch.save([step + 1, *(part.state_dict() for part in parts)], checkpoint.with_suffix(".new"))
            checkpoint.with_suffix(".new").replace(checkpoint)
            report(f"step {step + 1:,} of {steps:,}: cosine to the teacher {cosine:.3f}")
            cosine = 0.0
    network.eval()
    return network


def _loss(outputs: torch.Tensor, wanted: torch.Tensor, repulsion: float) -> tuple[torch.Tensor, torch.Tensor]:
    """Each vector must be like its own target, and more like it than like the batch's other targets."""
    vectors = functional.normalize(outputs)
    likeness = vectors @ wanted.T
    own = likeness.diagonal()
    confusion = functional.cross_entropy(10 * likeness, torch.arange(len(own)))
    too_alike = (vectors @ vectors.T - (wanted @ wanted.T).clamp(min=0.15)).relu().square().sum(1).mean()
    return 1 - own.mean() + 0.2 * confusion + repulsion * too_alike, own.detach()

"""A face as another camera would see it on another day. The describer must see through all of this.

Each change falls on a random share of the faces, and is worked out for those alone.
"""

import torch
from torch.nn import functional

from rankeye_lab.face_model.lessons import Lessons, moved, pixel_places, sampled, smooth_noise
from rankeye_lab.face_model.relief import depth_at
from rankeye_models.vision.settings import PatchLayout

# The deviations of the aligner's errors in a pose, as (count, 2, 3) maps hold them, in face widths.
SLIPS = torch.tensor([[0.035, 0.03, 0.018], [0.03, 0.035, 0.018]])


class Camera:
    """It gives the pixels that the runtime would cut out for `patch`."""

    def __init__(self, patch: PatchLayout) -> None:
        self.scale = patch.scale
        u, v = pixel_places(patch.width + 2, patch.height + 2, patch.scale)
        self.u, self.v = u + patch.x, v + patch.y
        self.depth = torch.tensor(depth_at(self.u.numpy(), self.v.numpy())).float()
        down, across = torch.gradient(-self.depth * patch.scale)
        self.normals = functional.normalize(torch.stack([across, down, torch.ones_like(down)]), dim=0)

    def plain(self, faces: Lessons) -> torch.Tensor:
        return sampled(faces.crops, *moved(faces.poses, self.u, self.v)).round().byte()

    def varied(self, faces: Lessons, severity: float) -> torch.Tensor:
        """`severity` scales the aligner's errors, and the share of the faces that each change falls on."""
        pictures = self._posed(faces, severity)
        changes = [
            (self._with_glasses, 0.12),
            (self._covered, 0.06),
            (self._relit, 0.55),
            (self._exposed, 0.6),
            (self._reduced, 0.3),
            (self._focused, 0.5),
            (self._noisy, 0.4),
        ]
        for change, share in changes:
            chosen = torch.randperm(len(pictures))[: round(severity * share * len(pictures))]
            pictures[chosen] = change(pictures[chosen])
        return pictures.add_(0.5).clamp_(0, 255).byte()

    def _posed(self, faces: Lessons, severity: float) -> torch.Tensor:
        """With the head turned a little, the jaw moved, the pose a little off, and every second mirrored."""
        count = len(faces.crops)
        # The aligner follows only a part of the stretch and shear that the landmarks ask for.
        poses = torch.lerp(torch.eye(2, 3), faces.poses, _uniform(count, 0.5, 1.05))
        poses += severity * SLIPS * torch.randn(count, 2, 3) * _uniform(count, 0.3, 1.4)
        poses[::2, :, 0] *= -1
        yaw, pitch, nearness, jaw = (_normal(count, deviation) for deviation in (0.12, 0.14, 0.2, 0.012))
        relief = self.depth - 0.38  # the eyes and the mouth stay in place
        u = self.u - relief * yaw - relief * self.u * nearness
        v = self.v - relief * pitch - relief * self.v * nearness - ((self.v - 0.28) / 0.06).clamp(0, 1) * jaw
        return sampled(faces.crops, *moved(poses, u, v))

    def _with_glasses(self, pictures: torch.Tensor) -> torch.Tensor:
        """Frames from round to square and from dark to bright. A third of them have dark lenses."""
        count, skin = len(pictures), _skin(pictures)
        across, down = _uniform(count, 0.15, 0.21), _uniform(count, 0.08, 0.16)
        u, v = self.u.abs(), self.v - _uniform(count, -0.17, -0.11)
        x, y = ((u - 0.235) / across).square(), (v / down).square()
        radius = torch.lerp(x + y, (x * x + y * y).sqrt(), _uniform(count, 0, 1)).sqrt()
        to_bridge = torch.where(radius > 1, (v + 0.4 * down).abs(), 1)
        distance = torch.minimum((radius - 1).abs() * (across + down) / 2, to_bridge)
        rim = ((_uniform(count, 0.004, 0.026) - distance) * self.scale + 0.5).clamp(0, 1) * (u < 0.52)
        lens = ((1 - radius) * down * self.scale + 0.5).clamp(0, 1)
        opacity = torch.where(_uniform(count, 0, 3) < 1, _uniform(count, 0.7, 1.3), _uniform(count, 0, 0.25))
        pictures = torch.lerp(pictures, skin * _uniform(count, 0, 0.3), lens * opacity.clamp(max=1))
        return torch.lerp(pictures, skin * 1.5 * _uniform(count, 0.2, 1) ** 3, rim * _uniform(count, 0.5, 1))

    def _covered(self, pictures: torch.Tensor) -> torch.Tensor:
        """With a hat, a scarf, hair or a hand reaching in from one side."""
        count = len(pictures)
        angle, noise = _uniform(count, 0, 2 * torch.pi), smooth_noise(count, 6, self.u.shape)
        beyond = self.u * angle.cos() + self.v * angle.sin() + 0.04 * noise - _uniform(count, 0.2, 0.45)
        cloth = _skin(pictures) * _uniform(count, 0.1, 1.5) * (0.15 * noise.flip(1)).exp()
        return torch.lerp(pictures, cloth, (beyond * self.scale).clamp(0, 1))

    def _relit(self, pictures: torch.Tensor) -> torch.Tensor:
        """Under one lamp, more often above than below, and some light from all around."""
        count = len(pictures)
        lamps = torch.cat([_normal(count, 0.8), _normal(count, 0.8) - 0.3, _uniform(count, 0.2, 1)], 1)
        light = torch.einsum("nk,khw->nhw", functional.normalize(lamps[..., 0]), self.normals).relu_()
        light = (light + _uniform(count, 0.15, 0.8)).log_() * _uniform(count, -0.4, 1)
        light += _uniform(count, 0, 0.15) * smooth_noise(count, 4, self.u.shape)
        return pictures * (light - _skin(light)).exp_()

    def _exposed(self, pictures: torch.Tensor) -> torch.Tensor:
        """From dim to burnt out, through another tone curve."""
        count, pictures = len(pictures), pictures + 1
        curved = (pictures / _skin(pictures)).log_().mul_(_normal(count, 0.22).exp()).exp_()
        return (curved * (125 * _normal(count, 0.5).exp()).clamp(max=260)).clamp_(max=255)

    def _reduced(self, pictures: torch.Tensor) -> torch.Tensor:
        """As if the face were 22 to 48 pixels wide."""
        parts = []
        for part in pictures[:, None].chunk(4):
            zoom = float(_uniform(1, 22, 48)) / self.scale
            size = [round(side * zoom) for side in self.u.shape]
            small = functional.interpolate(part, size, mode="bilinear", antialias=bool(torch.rand(()) < 0.5))
            small = small + _normal(len(part), 1.5)[:, None] * torch.randn_like(small)
            parts.append(functional.interpolate(small, self.u.shape, mode="bilinear")[:, 0])
        return torch.cat(parts)

    def _focused(self, pictures: torch.Tensor) -> torch.Tensor:
        """Blurred or, below zero, sharpened: the crops were sampled twice, and a frame is sampled once."""
        blur = _uniform(len(pictures), -0.3, 0.25)
        pictures[:, 1:-1] += blur * pictures.diff(n=2, dim=1)
        pictures[:, :, 1:-1] += blur * pictures.diff(n=2, dim=2)
        return pictures

    def _noisy(self, pictures: torch.Tensor) -> torch.Tensor:
        return pictures.addcmul_(_normal(len(pictures), 3.5), torch.randn_like(pictures))


def _skin(pictures: torch.Tensor) -> torch.Tensor:
    """The mean of each picture's middle."""
    rows, columns = pictures.shape[1] // 4, pictures.shape[2] // 4
    return pictures[:, rows:-rows, columns:-columns].mean((1, 2), keepdim=True)


def _uniform(count: int, low: float, high: float) -> torch.Tensor:
    return torch.empty(count, 1, 1).uniform_(low, high)


def _normal(count: int, deviation: float) -> torch.Tensor:
    return deviation * torch.randn(count, 1, 1)

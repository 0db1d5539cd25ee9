"""What the describer learns from: upright faces, real and blended, each with the teacher's vector."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from rankeye_lab.face_model import teacher
from rankeye_lab.face_model.photos import SCALE, SIDE, Photo, upright
from rankeye_lab.face_model.portraits import pose_from
from rankeye_lab.face_model.teacher import Teacher
from rankeye_models.vision.arrays import Floats, similarity

CHUNK = 256  # faces made and labelled at a time
NEIGHBOURS = 200  # a face is blended with one of so many whose heads are turned most like its own


class Lessons(NamedTuple):
    crops: torch.Tensor  # (count, SIDE, SIDE) grey levels
    landmarks: torch.Tensor  # (count, 5, 2), in face widths from a crop's centre
    poses: torch.Tensor  # (count, 2, 3): from the aligner's coordinates to those of the landmarks
    people: torch.Tensor  # a number for each person
    vectors: torch.Tensor  # the teacher's


def real(photos: Iterable[Photo], labeller: Teacher) -> Lessons:
    found = [(photo.person, *face) for photo in photos if (face := upright(photo))]
    names, pictures, points = zip(*found, strict=True)
    crops, landmarks = torch.tensor(np.array(pictures)), torch.tensor(np.array(points)).float()
    poses = torch.tensor(np.array([pose_from(five)[:2] for five in points])).float()
    people = torch.tensor(np.unique(names, return_inverse=True)[1])
    return Lessons(crops, landmarks, poses, people, _labelled(crops, landmarks, labeller))


def blended(faces: Lessons, count: int, labeller: Teacher) -> Lessons:
    """People who do not exist: each takes some regions from one real face and the rest from another."""
    noses = faces.landmarks[:, 2]
    u, v = pixel_places(SIDE, SIDE, SCALE)
    firsts, crops = torch.randperm(len(noses)).repeat(count // len(noses) + 1)[:count], []
    for first in firsts.split(CHUNK):
        candidates = torch.randint(len(noses), (len(first), NEIGHBOURS))
        distances = (noses[candidates] - noses[first, None]).norm(dim=2)
        second = candidates[torch.arange(len(first)), distances.argmin(1)]
        # Both are laid on the first one's eyes and mouth, and then reshaped together a little.
        across, down = u + 0.012 * smooth_noise(len(first), 7), v + 0.012 * smooth_noise(len(first), 7)
        onto = faces.poses[second] @ torch.linalg.inv(_square(faces.poses[first]))
        one = sampled(faces.crops[first], across, down).add(8).log()
        other = sampled(faces.crops[second], *moved(onto, across, down)).add(8).log()
        other += _surround(one - other)  # the same tone and light on both sides of a seam
        share = smooth_noise(len(first), 5)
        share = torch.sigmoid(3 * (share + share.flip(2)))
        crops.append(torch.lerp(one, other, share).exp().sub(7.5).clamp(0, 255).byte())
    pictures, landmarks = torch.cat(crops), faces.landmarks[firsts]
    people = faces.people.max() + 1 + torch.arange(count)
    return Lessons(pictures, landmarks, faces.poses[firsts], people, _labelled(pictures, landmarks, labeller))


def _labelled(crops: torch.Tensor, landmarks: torch.Tensor, labeller: Teacher) -> torch.Tensor:
    maps = torch.tensor(np.array([_from_teacher(five) for five in landmarks.numpy()])).float()
    y, x = torch.meshgrid(*[torch.arange(teacher.SIDE).float()] * 2, indexing="ij")
    chunks = zip(crops.split(CHUNK), maps.split(CHUNK), strict=True)
    return torch.cat([labeller.vectors(sampled(c, *moved(m, x, y))[:, None]).half() for c, m in chunks])


def _from_teacher(landmarks: Floats) -> Floats:
    """The map from the teacher's pixels to the crop that best lays these landmarks where it expects them."""
    ours, theirs = landmarks @ [1, 1j], teacher.LANDMARKS @ [1, 1j]
    turn, shift = np.linalg.lstsq(np.column_stack([ours, np.ones(5)]), theirs, rcond=None)[0]
    return np.linalg.inv(similarity(abs(turn), float(np.angle(turn)), shift.real, shift.imag))[:2]


def _square(poses: torch.Tensor) -> torch.Tensor:
    return torch.cat([poses, torch.tensor([0.0, 0, 1]).expand(len(poses), 1, 3)], 1)


def _surround(pictures: torch.Tensor) -> torch.Tensor:
    coarse = functional.adaptive_avg_pool2d(pictures[:, None], 6)
    return functional.interpolate(coarse, SIDE, mode="bilinear")[:, 0]


def smooth_noise(count: int, knots: int, shape: tuple[int, int] = (SIDE, SIDE)) -> torch.Tensor:
    """Pictures that pass smoothly through a square grid of random values, of deviation one."""
    down, across = (
        functional.interpolate(torch.eye(knots)[None, None], (side, knots), mode="bicubic")[0, 0]
        for side in shape
    )
    return down @ torch.randn(count, knots, knots) @ across.T


def pixel_places(width: int, height: int, scale: float) -> tuple[torch.Tensor, torch.Tensor]:
    """Across and down from a picture's centre to each pixel's, in face widths of `scale` pixels."""
    rows, columns = ((torch.arange(side) + (1 - side) / 2) / scale for side in (height, width))
    v, u = torch.meshgrid(rows, columns, indexing="ij")
    return u, v


def moved(maps: torch.Tensor, u: torch.Tensor, v: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """These places under each of the (count, 2, 3) affine maps."""
    (a, b, x), (c, d, y) = maps.permute(1, 2, 0)[..., None, None]
    return (a * u).addcmul_(b, v).add_(x), (c * u).addcmul_(d, v).add_(y)


def sampled(crops: torch.Tensor, u: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    """Each upright crop's grey levels at those places. Beyond its edge, the edge repeats."""
    grid = torch.stack([u, v], 3).mul_(2 * SCALE / SIDE)
    pictures = crops[:, None].float()
    return functional.grid_sample(pictures, grid, padding_mode="border", align_corners=False)[:, 0]

"""Passing pictures, poses and weights between numpy and the runtime."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankeye.bundle import Section
from rankeye.image.histograms import Lattice
from rankeye.image.plane import Plane, plane_of
from rankeye.image.pose import ONE, Pose
from rankeye.image.pyramid import Pyramid

Bytes = NDArray[np.uint8]
Floats = NDArray[np.floating[Any]]
Fields = dict[str, Any]


def section(fields: Fields) -> Section:
    return Section(fields, "the model being trained")


def pyramid_of(picture: Any) -> Pyramid:
    return Pyramid(plane_of(picture))


def array_of(values: Any) -> NDArray[Any]:
    """A read-only view of a `vec`."""
    return np.asarray(memoryview(values))


def picture_of(plane: Plane) -> Bytes:
    return array_of(plane.pixels).reshape(plane.height, plane.width)


def nodes_of(lattice: Lattice) -> Bytes:
    """Shape (columns, rows, bins * 8)."""
    return array_of(lattice.entries).reshape(lattice.columns, lattice.rows, lattice.bins * 8)


def matrix_of(pose: Pose) -> Floats:
    """The 3x3 matrix that takes (u, v, 1) in an object's widths to pixels."""
    return np.asarray(np.array([[pose.ux, pose.vx, pose.x], [pose.uy, pose.vy, pose.y], [0, 0, ONE]]) / ONE)


def pose_of(matrix: Floats) -> Pose:
    (ux, vx, x), (uy, vy, y) = np.rint(matrix[:2] * ONE).astype(np.int64).tolist()
    return Pose(x, y, ux, uy, vx, vy)


def similarity(size: float = 1, angle: float = 0, x: float = 0, y: float = 0) -> Floats:
    cos, sin = size * np.cos(angle), size * np.sin(angle)
    return np.array([[cos, -sin, x], [sin, cos, y], [0, 0, 1]])


def size_of(matrix: Floats) -> float:
    return float(abs(matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0]) ** 0.5)


def linear_fields(weights: Floats, centre: Floats, offsets: Floats) -> Fields:
    """The runtime's `Linear` for weights @ (features - centre) + offsets.

    The bias is worked out after the weights are rounded, so rounding costs nothing at the centre.
    """
    steps = np.maximum(np.abs(weights).max(axis=1) / 127, 2.0**-14).astype(np.float64)
    rounded = np.rint(weights / steps[:, None])
    return {
        "weights": rounded.astype(np.int8).tobytes(),
        "biases": np.rint(offsets / steps - rounded @ centre).astype("<i4").tobytes(),
        "multipliers": np.rint(steps * 2**24).astype("<i4").tobytes(),
    }

"""Frames from hardware. Each kind of source has its own module, which is imported only when it is opened."""

from rankeye_sensor.source import (
    ROTATIONS,
    Box,
    Disconnected,
    Frame,
    RotatedSource,
    Source,
    SourceError,
    grey_pixels,
)

__all__ = [
    "ROTATIONS",
    "Box",
    "Disconnected",
    "Frame",
    "RotatedSource",
    "Source",
    "SourceError",
    "grey_pixels",
]

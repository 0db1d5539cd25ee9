"""Drawn people, for the demo and for tests that have no photos. The same seed gives the same picture."""

from rankeye_tools.drawn.faces import Face, Looks
from rankeye_tools.drawn.scenes import CAST, STRANGER, Pose, callers, parade, photos, room, scene

__all__ = ["CAST", "STRANGER", "Face", "Looks", "Pose", "callers", "parade", "photos", "room", "scene"]

"""The on-device runtime: a bundle in, frames or rows in, answers out."""

from rankeye.bundle import BundleError
from rankeye.events import Events
from rankeye.machine import Machine
from rankeye.recognizer import Recognizer
from rankeye.sighting import Sighting
from rankeye.track.stream import Stream

__all__ = ["BundleError", "Events", "Machine", "Recognizer", "Sighting", "Stream"]

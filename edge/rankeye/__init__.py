"""The on-device runtime: a bundle in, frames or rows in, answers out."""

import os


def _has_neon() -> bool:
    """Whether a 32-bit ARM processor has vector instructions, as Linux tells each process (getauxval(3))."""
    at_hwcap, hwcap_neon = 16, 1 << 12
    try:
        with open("/proc/self/auxv", "rb") as file:
            words = memoryview(file.read()).cast("I")
    except OSError:
        return False
    return bool(dict(zip(words[::2], words[1::2], strict=True)).get(at_hwcap, 0) & hwcap_neon)


# A build for 32-bit ARM has a second, faster copy of the compiled code. It is chosen before any is imported.
_neon = os.path.join(__path__[0], "neon")
if os.path.isdir(_neon) and _has_neon():
    __path__.insert(0, _neon)

# ruff: noqa: E402
from rankeye.bundle import BundleError
from rankeye.events import Events
from rankeye.machine import Machine
from rankeye.recognizer import Recognizer
from rankeye.sighting import Sighting
from rankeye.track.stream import Stream

__all__ = ["BundleError", "Events", "Machine", "Recognizer", "Sighting", "Stream"]

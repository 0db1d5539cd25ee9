"""Noticing that a bundle has been replaced."""

import os
import stat
import time

from rankeye import Recognizer
from rankeye_sensor import Frame
from rankeye_tools.terminal import blaming, complain, counted, describe

SETTLE = 1.0  # seconds before a bad file is reported, as it may still be being copied


class BundleFile:
    """A bundle's path, and as `model` the last sound bundle that was there."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._tried = self._version()
        self.model = Recognizer.load(path)
        self._refusal: tuple[float, str] | None = None

    def refresh(self, frame: Frame) -> bool:
        """Load the file if it has changed, and return whether `model` is now a new one.

        A bundle that is damaged, or cannot take `frame`, is reported and passed over. Call it every frame.
        """
        version = self._version()
        if version == self._tried:
            if self._refusal and time.monotonic() >= self._refusal[0]:
                complain(f"{self._refusal[1]}; going on with the earlier bundle")
                self._refusal = None
            return False
        self._tried, self._refusal = version, None
        try:
            model = Recognizer.load(self.path)
            with blaming(self.path):  # its empty scene may be another camera's
                model.check(frame.pixels)
        except (OSError, ValueError) as error:
            self._refusal = time.monotonic() + SETTLE, describe(error)
            return False
        self.model = model
        complain(f"{self.path}: now using the new bundle, with {counted(len(self.model.names), 'name')}")
        return True

    def _version(self) -> tuple[int, ...] | None:
        """A value that changes whenever the file does."""
        try:
            file = os.stat(self.path)
        except OSError:
            return None
        if not stat.S_ISREG(file.st_mode):  # a pipe can be read only once
            return ()
        # The change time also moves when a file that we could not read is given other rights.
        return file.st_ino, file.st_size, file.st_mtime_ns, file.st_ctime_ns

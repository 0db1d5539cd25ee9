"""Stopping between two frames, never halfway through one, and showing systemd that the loop still turns."""

import os
import select
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

SIGNALS = signal.SIGINT, signal.SIGTERM
STDOUT = 1
NAP = 0.25  # seconds that `sleep` goes without looking for a reason to stop


class Terminated(BaseException):
    """What KeyboardInterrupt is to SIGINT, for SIGTERM."""


class Stopped(Exception):
    """Raised by `Stopper.waiting` once `Stopper.stop` has been called."""


class Stopper:
    """Decides when a frame loop ends. The loop does all its waiting within `waiting` or `sleep`.

    A command also enters it, with `with`. Signals then take effect only while the loop waits, SIGTERM ends
    the block quietly, and a closed pipe on standard output raises BrokenPipeError.
    """

    def __init__(self) -> None:
        self._pending: type[BaseException] | None = None
        self._entered = self._waiting = False
        self._watchdog = Watchdog()

    def __enter__(self) -> Self:
        heeded = [number for number in SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
        self._before = {number: signal.signal(number, self._handle) for number in heeded}
        self._entered = True
        return self

    def __exit__(self, kind: type | None, *_: object) -> bool:
        self._entered = False
        for number, handler in self._before.items():
            signal.signal(number, handler)
        return kind is Terminated

    @property
    def stopping(self) -> bool:
        return self._pending is not None

    def stop(self) -> None:
        """End the loop when it next waits. Any thread may call this."""
        self._pending = self._pending or Stopped

    @contextmanager
    def waiting(self) -> Iterator[None]:
        self._watchdog.feed()
        try:
            self._waiting = True
            if self._pending:
                raise self._pending
            if self._entered and _reader_has_gone():  # with only events, the next write may be hours away
                raise BrokenPipeError
            yield
        finally:
            self._waiting = False

    def sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            with self.waiting():
                time.sleep(min(left, NAP))

    def sleep_until_stopped(self) -> None:
        with suppress(Stopped):
            self.sleep(float("inf"))

    def _handle(self, number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # so that a second one ends even a write that is stuck
        self._pending = KeyboardInterrupt if number == signal.SIGINT else Terminated
        if self._waiting:
            raise self._pending


class Watchdog:
    """systemd's watchdog, as sd_notify(3) describes it. Without `WatchdogSec=` in a unit, it does nothing."""

    def __init__(self) -> None:
        self._address = os.environ.get("NOTIFY_SOCKET", "")
        timeout, pid = os.environ.get("WATCHDOG_USEC", ""), str(os.getpid())
        wanted = self._address and timeout.isdecimal() and os.environ.get("WATCHDOG_PID", pid) == pid
        self._interval = int(timeout) / 1e6 / 4 if wanted else 0  # seconds
        self._due = 0.0

    def feed(self) -> None:
        if self._interval and time.monotonic() >= self._due:
            import socket

            self._due = time.monotonic() + self._interval
            abstract = self._address.startswith("@")
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notifier, suppress(OSError):
                notifier.setblocking(False)
                notifier.sendto(b"WATCHDOG=1", "\0" + self._address[1:] if abstract else self._address)


def _reader_has_gone() -> bool:
    if sys.platform == "win32":  # it has no poll, so only the next write tells
        return False
    output = select.poll()
    output.register(STDOUT, 0)
    return any(flags & select.POLLERR for _, flags in output.poll(0))

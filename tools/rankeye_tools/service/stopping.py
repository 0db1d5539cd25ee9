"""Stopping on a signal between two frames, never halfway through telling of one."""

import select
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

SIGNALS = signal.SIGINT, signal.SIGTERM
STDOUT = 1


class Terminated(BaseException):
    """What KeyboardInterrupt is to SIGINT, for SIGTERM."""


class Stopper:
    """Within it, a signal takes effect only in `waiting`, and SIGTERM then ends the block quietly."""

    def __init__(self) -> None:
        self._pending: type[BaseException] | None = None
        self._waiting = False

    def __enter__(self) -> Self:
        heeded = [number for number in SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
        self._before = {number: signal.signal(number, self._handle) for number in heeded}
        return self

    def __exit__(self, kind: type | None, *_: object) -> bool:
        for number, handler in self._before.items():
            signal.signal(number, handler)
        return kind is Terminated

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Also raises BrokenPipeError if our reader has gone: with only events, the next line may be far."""
        try:
            self._waiting = True
            if self._pending:
                raise self._pending
            if _reader_has_gone():
                raise BrokenPipeError
            yield
        finally:
            self._waiting = False

    def _handle(self, number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # so that a second one ends even a write that is stuck
        self._pending = KeyboardInterrupt if number == signal.SIGINT else Terminated
        if self._waiting:
            raise self._pending


def _reader_has_gone() -> bool:
    if sys.platform == "win32":  # it has no poll, so only the next write tells
        return False
    output = select.poll()
    output.register(STDOUT, 0)
    return any(flags & select.POLLERR for _, flags in output.poll(0))

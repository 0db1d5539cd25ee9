"""A source's frames at a bounded rate, through unplugging and plugging in again."""

import time
from collections.abc import Callable, Iterator

from rankeye_sensor import Disconnected, Frame, Source, SourceError
from rankeye_tools.service.stopping import Stopped, Stopper
from rankeye_tools.terminal import complain

FIRST_RETRY, LAST_RETRY = 0.1, 2.0  # seconds; the wait doubles from one to the other


def feed(
    source: Source,
    stopper: Stopper,
    max_rate: float | None = None,
    on_lost: Callable[[SourceError], None] = lambda error: None,
    patient: bool = False,
) -> Iterator[Frame | None]:
    """Each frame, until the source ends or `stopper.stop` is called.

    After each failed try at a source that has gone away, it calls `on_lost` and yields None. A device that
    never gave a frame is an error instead, as its name may be wrong, unless we are `patient`.
    """
    frames = iter(source)
    may_retry = patient or source.piped  # a pipe's writer may yet come
    problem = ""  # the last that was reported, while the source is away
    due, retry = 0.0, FIRST_RETRY
    while True:
        try:
            stopper.sleep(due - time.monotonic())
            with stopper.waiting():
                frame = next(frames, None)
        except Stopped:
            return
        except SourceError as error:
            # A device that returns may be busy or forbidden for a moment, until udev has set its rights.
            passing = isinstance(error, Disconnected) or (problem and not source.piped)
            if not (passing and may_retry):
                raise
            if str(error) != problem:
                problem = str(error)
                complain(f"{problem}; waiting for it")
            frames = iter(source)
            due, retry = time.monotonic() + retry, min(2 * retry, LAST_RETRY)
            on_lost(error)
            yield None
            continue
        if frame is None:
            return
        if problem:
            complain(f"{frame.origin}: frames are coming again")
        may_retry, problem, retry = True, "", FIRST_RETRY
        due = time.monotonic() + 1 / max_rate if max_rate else 0
        yield frame

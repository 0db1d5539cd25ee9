"""Saving varied frames of one individual from a source, with advice while it runs."""

import os
import time
from collections import Counter

from rankeye.files import write_atomically
from rankeye_sensor import Frame, Source
from rankeye_tools.enrolment.judges import Album, Judge, Unfit
from rankeye_tools.media.folders import make_private_folder
from rankeye_tools.media.grey import as_pgm
from rankeye_tools.options import deadline_for
from rankeye_tools.service.feed import feed
from rankeye_tools.service.stopping import Stopper
from rankeye_tools.terminal import counted, printable

REFUSED = ".refused.pgm"  # hidden, so that train and add pass over it
ADVICE_EVERY = 1.0  # seconds


def capture(source: Source, judge: Judge, folder: str, count: int, seconds: float) -> None:
    """Save up to `count` frames that the judge passes. A camera or pipe is watched for at most `seconds`."""
    album, coach = Album(judge), Coach()
    make_private_folder(folder)
    # The clock alone would not tell two runs apart, least of all on a board that has none.
    stem = os.path.join(folder, f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(4).hex()}")
    deadline = deadline_for(source, seconds)
    saved = 0
    refused: dict[str, Frame] = {}
    with Stopper() as stopper:
        for frame in feed(source, stopper):
            try:
                if frame and (kept := album.offer(frame)):
                    saved += 1
                    write_atomically(f"{stem}-{saved:03}.pgm", as_pgm(kept), private=True)
                    coach.say(f"saved {saved} of {count}")
            except Unfit as problem:
                assert frame
                refused[str(problem)] = frame
                coach.advise(str(problem))
            if saved == count or time.monotonic() >= deadline:
                break
    if not saved:
        raise ValueError(f"{source.origin}: nothing was saved{_why(coach, refused, folder)}")
    if saved < count and coach.problems:
        counts = (f"{n:,} {problem.partition(':')[0]}" for problem, n in coach.problems.most_common())
        print("Not kept:", "; ".join(counts))
    print(f"Saved {counted(saved, 'frame')} in {printable(folder)}")


class Coach:
    """Says the commonest problem of the last second, so that a flickering one does not flood the screen."""

    def __init__(self) -> None:
        self.problems: Counter[str] = Counter()
        self._recent: Counter[str] = Counter()
        self._said, self._due = "", 0.0

    def advise(self, problem: str) -> None:
        self.problems[problem] += 1
        self._recent[problem] += 1
        if time.monotonic() >= self._due:
            self.say(self._recent.most_common(1)[0][0])

    def say(self, words: str) -> None:
        if words != self._said:
            print(words, flush=True)
        self._said, self._due = words, time.monotonic() + ADVICE_EVERY
        self._recent.clear()


def _why(coach: Coach, refused: dict[str, Frame], folder: str) -> str:
    """Why nothing was saved. A frame that shows the commonest problem is left in the folder."""
    if not refused:
        return ", as no frame came"
    problem, path = coach.problems.most_common(1)[0][0], os.path.join(folder, REFUSED)
    write_atomically(path, as_pgm(refused[problem]), private=True)
    return f" ({problem}); {path} shows what was seen"

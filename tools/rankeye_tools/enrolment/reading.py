"""Reading individuals' files and cameras, with a word on each one that could not be used."""

import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

from rankeye_models.gallery.origins import Origin
from rankeye_models.gallery.subjects import NO_FACE
from rankeye_sensor import Frame, RotatedSource, Source, SourceError
from rankeye_tools.media.folders import list_files
from rankeye_tools.media.sources import open_source
from rankeye_tools.options import deadline_for, rotate_advice
from rankeye_tools.terminal import complain

BACKGROUNDS = 400  # of a longer clip, from so many frames to twice as many are held
BACKGROUND_PIXELS = 320_000

Opener = Callable[[str], Source]


class Reader:
    """Opens `total` sources in turn, and counts them on a terminal. It watches a camera for `seconds`."""

    def __init__(self, total: int, open_one: Opener, seconds: float = 10) -> None:
        self.total, self.open_one, self.seconds = total, open_one, seconds
        self.done = 0
        self.live: set[str] = set()  # the cameras and pipes that were read
        self._problems: Counter[str] = Counter()
        self._rotate = 0  # degrees by which the sources are turned already

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._show("")

    def note(self, subject: str, problem: str) -> None:
        self._show("")
        self._problems[problem] += 1
        complain(f"{subject}: {problem}")

    def turning(self) -> str | None:
        """Advice on --rotate, if most of the sources without a face show one after the same turn."""
        turn = max((90, 180, 270), key=lambda turn: self._problems[NO_FACE[turn]])
        faceless = sum(self._problems[problem] for problem in NO_FACE.values())
        return rotate_advice(turn, self._rotate) if 2 * self._problems[NO_FACE[turn]] > faceless else None

    def stamp(self, origin: str) -> Origin:
        """What a bundle records of a source that gave views."""
        return Origin.now(origin) if origin in self.live else Origin.of_file(origin)

    def frames(self, names: Sequence[str]) -> Iterator[tuple[str, Any]]:
        """Pairs of an origin and a frame's pixels. A camera's origin is its name without any password."""
        for name in names:
            self._show(f"{self.done:,} of {self.total:,} files")
            source = self.open_one(name)
            origin = source.origin or name
            self._rotate = source.degrees if isinstance(source, RotatedSource) else 0
            if source.live or source.piped:
                self.live.add(origin)
            try:
                yield from ((origin, frame.pixels) for frame in self._watched(source, origin))
            except SourceError as error:
                self.note(origin, f"not used: {str(error).removeprefix(origin + ': ')}")
            self.done += 1

    def _watched(self, source: Source, origin: str) -> Iterator[Frame]:
        deadline = deadline_for(source, self.seconds)
        if source.live:
            self.note(origin, f"watching for {self.seconds:g} s; show only the one to add, turning slowly")
        for frame in source:
            yield frame
            if time.monotonic() >= deadline:
                if not source.live:
                    self.note(origin, f"stopped reading after {self.seconds:g} s; --seconds allows longer")
                return

    @staticmethod
    def _show(line: str) -> None:
        """Write over the terminal's last line. A board enrols with numpy alone, so this is not tqdm."""
        if sys.stderr.isatty():
            print(f"\r{line:30}\r", end="", file=sys.stderr, flush=True)


def files_of(sources: Iterable[str]) -> list[str]:
    """The sources, with each folder replaced by the files in and below it."""
    return [path for name in sources for path in (list_files(name) if os.path.isdir(name) else [name])]


def read_backgrounds(source: str | None, rotate: int = 0) -> list[Any]:
    """Frames from all over a folder or clip. However long it is, only so many are held."""
    if source is None:
        return []
    paths = files_of([source])
    paths = paths[:: len(paths) // BACKGROUNDS + 1]
    kept, stride = [], 1
    with Reader(len(paths), lambda path: open_source(path, None, BACKGROUND_PIXELS, rotate=rotate)) as reader:
        for index, (_, pixels) in enumerate(reader.frames(paths)):
            if index % stride == 0:
                kept.append(pixels)
            if len(kept) > 2 * BACKGROUNDS:
                kept, stride = kept[::2], 2 * stride
    if not kept:
        raise ValueError(f"{source}: it holds no readable picture or video")
    return kept

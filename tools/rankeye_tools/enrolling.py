"""Reading individuals' files into vectors, with progress and a word on each file that could not be used."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

from tqdm import tqdm

from rankeye.bundle import Section
from rankeye_models.gallery.enrolment import Enroller
from rankeye_models.gallery.fitting import Views
from rankeye_models.gallery.gallery import MAX_CLASSES
from rankeye_models.gallery.review import Enrolled
from rankeye_sensor import Frame, SourceError
from rankeye_tools.media.folders import list_individuals, list_people
from rankeye_tools.media.sources import ENROLMENT_PIXELS, FileSource
from rankeye_tools.terminal import complain

FramesOf = Callable[[str], Iterable[Frame]]


def read_file(path: str) -> Iterable[Frame]:
    return FileSource(path, ENROLMENT_PIXELS)


def to_enrol(photos: str, strangers: str | None) -> tuple[dict[str, list[str]], list[list[str]]]:
    """The files of each name, and of each individual who must be refused."""
    named = list_people(photos, complain)
    refused = list_individuals(strangers) if strangers else []
    if len(named) + len(refused) > MAX_CLASSES:
        raise ValueError(f"{photos}: a bundle holds at most {MAX_CLASSES} names, strangers included")
    return named, refused


def check_usable(options: Namespace, lacking: list[str], refused: int, view: str) -> None:
    """Training fails if any names are `lacking` a view, or if no stranger's folder had one."""
    if lacking or (options.strangers and not refused):
        where = ", ".join(os.path.join(options.photos, name) for name in lacking) or options.strangers
        raise ValueError(f"{where}: no usable {view}; add a clear picture, or move the folder away")


class Files:
    def __init__(self, files: int, doing: str, frames_of: FramesOf = read_file) -> None:
        self.frames_of = frames_of
        self.progress = tqdm(total=files, desc=doing, unit=" files", leave=False, disable=None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.progress.close()

    def note(self, path: str, problem: str) -> None:
        with tqdm.external_write_mode(sys.stderr):
            complain(f"{path}: {problem}")

    def frames(self, paths: Sequence[str]) -> Iterator[tuple[str, Any]]:
        """Each frame's pixels, after its file."""
        for path in paths:
            try:
                yield from ((path, frame.pixels) for frame in self.frames_of(path))
            except SourceError as error:
                self.note(path, f"not used: {str(error).removeprefix(path + ': ')}")
            self.progress.update()


class Reader(Files):
    def __init__(self, model: Section, files: int, frames_of: FramesOf = read_file) -> None:
        super().__init__(files, "finding faces", frames_of)
        self.enroller = Enroller(model)

    def read(self, paths: Sequence[str], known: Views | None = None) -> Enrolled:
        """The views of the one individual whom these pictures and clips show."""
        samples = [self.enroller.look(path, pixels) for path, pixels in self.frames(paths)]
        return self.enroller.choose(samples, self.note, known)

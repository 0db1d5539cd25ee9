"""What differs between a gallery of faces and one of objects: how views are taken, reviewed and fitted."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankeye.bundle import Section
from rankeye.extractor import Extractor
from rankeye_models.gallery.fitting import Fit, MachineSettings, Views, directions
from rankeye_models.vision.arrays import Fields, Floats

Frames = Iterable[tuple[str, Any]]  # pairs of a file or camera, and a frame that came from it
Note = Callable[[str, str], None]  # takes a file or a name, and what its owner should know about it


def unheard(subject: str, problem: str) -> None:
    """The `Note` of a caller who does not ask."""


class Enrolled(NamedTuple):
    """What one individual's frames gave: their views, and the file that each came from."""

    views: Views
    origins: list[str]
    searches: Sequence[Fields] = ()  # for an object that must be searched for
    pictures: int = 0  # how many were used, where the views are of scenes made up from them
    trials: Mapping[str, Sequence[Any]] = {}  # pictures on which to try its searches, by what they are

    def only(self, kept: NDArray[np.bool_]) -> "Enrolled":
        return self._replace(views=self.views[kept], origins=[self.origins[k] for k in np.flatnonzero(kept)])

    def by_file(self) -> tuple[list[str], NDArray[np.intp], Floats]:
        """The files, each view's index among them, and each file's mean direction."""
        places = {origin: place for place, origin in enumerate(dict.fromkeys(self.origins))}
        file_of = np.array([places[origin] for origin in self.origins], np.intp)
        sums = np.zeros((len(places), self.views.shape[1]))
        np.add.at(sums, file_of, self.views)
        return list(places), file_of, directions(sums)


class Fitted(NamedTuple):
    fit: Fit
    margins: Floats  # each class's, counted as `fit` counts its outputs
    classes: list[Views]  # one vector to a row, as `fit.outputs` takes them
    sections: Fields  # whatever else the bundle needs, such as the whitening


class Policy(ABC):
    """`model` is all of a bundle but its individuals. Below, `known` holds the views enrolled so far."""

    noun: str  # what a usable picture shows, for messages
    dimensions: int  # of a view

    def __init__(self, model: Section) -> None:
        self.model, self.extractor = model, Extractor(model)

    @abstractmethod
    def learn(self, frames: Frames, known: Views | None, note: Note) -> Enrolled:
        """The views of the one individual whom the frames show. `note` hears of each file that gave none."""

    @abstractmethod
    def fit(self, classes: list[Views], false_accepts: float, settings: MachineSettings) -> Fitted:
        """The machine for these individuals, with margins that name at most that share of strangers."""

    def tightened(self, fitted: Fitted, fields: Fields) -> Fitted:
        """The fit, with margins that have been tried with the rest of the bundle's `fields`."""
        return fitted

    def review(
        self, found: Mapping[str, Enrolled], known: Mapping[str, Views], note: Note
    ) -> dict[str, Enrolled]:
        """What was found, less the files that are clearly misfiled."""
        return dict(found)

    def mismatch(self, name: str, found: Enrolled, known: Mapping[str, Views]) -> str | None:
        """Why these views clearly cannot be added under this name, if that is so."""
        return None

    @abstractmethod
    def doubts(self, found: Mapping[str, Enrolled], known: Mapping[str, Views]) -> Iterator[tuple[str, str]]:
        """Notes on what looks wrong with a gallery that has just taken in what was found."""

    def too_alike(self, views: Views) -> bool:
        """Whether these views are too few or too alike for the individual to be known elsewhere."""
        return False

    def too_blurred(self, views: Views) -> bool:
        """Whether these views are so blurred that the individual will often be missed."""
        return False

    def twin(self, views: Views, known: Mapping[str, Views]) -> str | None:
        """The name, if any, from which these views cannot be told apart."""
        return None

"""The people or objects of one bundle, and every way to change them. For faces, it needs numpy alone."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any, Self

from rankeye import bundle
from rankeye.bundle import BundleError, FilePath, Section
from rankeye.files import check_replacing, locked, loss_error, write_atomically
from rankeye.recognizer import Recognizer
from rankeye.sighting import plain_name
from rankeye_models.faces import face_model
from rankeye_models.gallery.bundling import checked_rate, fitted_bundle, read_individuals, read_model
from rankeye_models.gallery.faces import FacePolicy
from rankeye_models.gallery.fitting import MachineSettings, Views
from rankeye_models.gallery.individual import Individual
from rankeye_models.gallery.names import as_name
from rankeye_models.gallery.origins import Origin, read_origins
from rankeye_models.gallery.policy import Enrolled, Frames, Note, Policy, unheard
from rankeye_models.objects.policy import ObjectPolicy

FALSE_ACCEPTS = 0.01
INSIST = "give --replace (replace=True in Python)"

Pictures = Iterable[Any] | Mapping[str, Iterable[Any]]  # one clip's frames, or the frames of each origin
Stamp = Callable[[str], Origin]  # what to record of a file or camera that gave views


class MismatchError(ValueError):
    """The views are clearly of someone other than the name that they were given."""


class Gallery:
    """The individuals of one bundle: faces, unless `model` comes from `object_model`.

    `backgrounds` are frames without the objects, for adding to a search that is trained with such frames.
    """

    def __init__(
        self,
        model: Section | None = None,
        false_accepts: float = FALSE_ACCEPTS,
        backgrounds: Sequence[Any] = (),
    ) -> None:
        self.model = model = model or face_model()
        if len(backgrounds) and not model.has("objects"):
            raise ValueError(f"{model.where}: it holds faces, and --backgrounds is for objects")
        self.policy: Policy = ObjectPolicy(model, backgrounds) if model.has("objects") else FacePolicy(model)
        self.named: dict[str, Individual] = {}
        self.refused: list[Individual] = []  # those who must never get a name
        self.false_accepts = checked_rate(false_accepts)  # the share of strangers' frames that may be named
        self.settings = MachineSettings()
        self._last: tuple[object, bytes] = None, b""  # what was last fitted, and its bundle

    # Reading and writing

    @classmethod
    def load(cls, path: FilePath, backgrounds: Sequence[Any] = ()) -> Self:
        return cls.read(bundle.read(path), backgrounds)

    @classmethod
    def read(cls, top: Section, backgrounds: Sequence[Any] = ()) -> Self:
        """The gallery of a trained bundle. Names that an earlier version kept apart by a space are joined."""
        recognizer, (model, rate, settings) = Recognizer(top), read_model(top)
        gallery = cls(model, rate, backgrounds)
        gallery.settings = settings
        for name, individual in read_individuals(top, recognizer, gallery.policy.dimensions):
            gallery._put(name, individual)
        return gallery

    @classmethod
    @contextmanager
    def editing(cls, path: FilePath, backgrounds: Sequence[Any] = ()) -> Iterator[Self]:
        """A bundle's gallery, which is fitted again and written back unless the `with` block fails.

        Others who would change that bundle wait meanwhile, so that no change is lost.
        """
        bundle.read(path)  # first, so that a wrong name leaves no lock file behind
        with locked(path):
            yield (gallery := cls.load(path, backgrounds))
            gallery._write(path)

    def save(self, path: FilePath, replace: bool = False) -> None:
        """Write the bundle. If one at `path` holds others, raise FileExistsError unless told to `replace`."""
        with self.saving(path, replace):
            pass

    @contextmanager
    def saving(self, path: FilePath, replace: bool = False) -> Iterator[None]:
        """`save` after a `with` block, which can read the bundle at `path` while nobody else changes it."""
        with locked(path):
            yield
            check_replacing(path, self.policy.extractor.kind, self.named, replace)
            if not replace and (lost := self._refusals_lost(path)):
                raise loss_error(path, f"it holds a look-alike added from {lost[0].where} ({lost[0].when})")
            self._write(path)

    def bundle(self) -> bytes:
        """Fit the machine, and give the bundle's bytes."""
        names = sorted(self.named)  # so that the order of enrolment leaves no trace
        everyone = [self.named[name] for name in names] + self.refused
        inputs = self.policy, names, everyone, self.false_accepts, self.settings
        if inputs != self._last[0]:  # objects are tried before they are saved
            self._last = inputs, fitted_bundle(*inputs)
        return self._last[1]

    def _refusals_lost(self, path: FilePath) -> list[Origin]:
        """The origins of those whom only the bundle at `path` refuses, and whose pictures no file holds."""
        try:
            top = bundle.read(path)
            theirs = read_origins(top)[len(top.texts("names")) :]
        except (FileNotFoundError, BundleError):
            return []
        ours = {origin for one in [*self.refused, *self.named.values()] for origin in one.origins}
        return [origin for each in theirs for origin in each.views if origin.live and origin not in ours]

    def _write(self, path: FilePath) -> None:
        try:
            data = self.bundle()
        except ValueError as error:
            raise ValueError(f"{os.fspath(path)}: not written: {error}") from error
        write_atomically(path, data, private=True)

    # Adding, from frames

    def add(
        self,
        name: str,
        pictures: Pictures,
        origin: str = "Python",
        note: Note = unheard,
        replace: bool = False,
    ) -> int:
        """Enrol someone new, or more views of someone known, and give the count of views taken.

        Raises MismatchError if they are clearly of someone else, unless `replace` insists.
        """
        found = self._learn_usable(pictures, origin, as_name(name), note)
        return len(self.add_views(name, found, Origin.now, note, replace).views)

    def refuse(self, pictures: Pictures, origin: str = "Python", note: Note = unheard) -> None:
        """Enrol someone who must never get a name, such as a look-alike."""
        self.refuse_views(self._learn_usable(pictures, origin, None, note), Origin.now, note)

    def _learn_usable(self, pictures: Pictures, origin: str, name: str | None, note: Note) -> Enrolled:
        clips = pictures if isinstance(pictures, Mapping) else {origin: pictures}
        found = self.learn(((where, frame) for where, clip in clips.items() for frame in clip), name, note)
        if not len(found.views):
            raise ValueError(f"{name or origin}: no frame has a usable {self.policy.noun}")
        return found

    # Adding in two steps, so that the slow one need not hold the bundle's lock

    def learn(self, frames: Frames, name: str | None, note: Note = unheard) -> Enrolled:
        """One individual's views, from pairs of an origin and a frame. The gallery does not change."""
        return self.policy.learn(frames, self.named[name].views if name in self.named else None, note)

    def add_views(
        self, name: str, found: Enrolled, stamp: Stamp, note: Note = unheard, replace: bool = False
    ) -> Enrolled:
        """As `add`, for what `learn` gave. It returns what was used."""
        name, known = as_name(name), self._views()
        if not replace:
            found = self.policy.review({name: found}, known, note)[name]
            if not len(found.views):
                raise MismatchError(f"no view of {name} is left; if the name is right, {INSIST}")
            if problem := self.policy.mismatch(name, found, known):
                raise MismatchError(f"{problem}; if the name is right, {INSIST}")
        self._enter({name: found}, stamp, note)
        return found

    def add_everyone(
        self, found: Mapping[str, Enrolled], stamp: Stamp, note: Note = unheard
    ) -> dict[str, Enrolled]:
        """Enrol what `learn` gave for each name, less the misfiled files, and return what was used."""
        used = self.policy.review(found, self._views(), note)
        self._enter(used, stamp, note)
        return used

    def refuse_views(self, found: Enrolled, stamp: Stamp, note: Note = unheard) -> None:
        """As `refuse`, for what `learn` gave."""
        self._put(None, Individual.of(found, stamp))
        if self.named and (name := self.policy.twin(found.views, self._views())):
            doubt = f"this stranger looks like {name}, who may be refused too; is it misfiled?"
            note(found.origins[0], doubt)

    def _enter(self, found: Mapping[str, Enrolled], stamp: Stamp, note: Note) -> None:
        for name, enrolled in found.items():
            self._put(name, Individual.of(enrolled, stamp))
        for doubt in self.policy.doubts(found, self._views()) if found else ():
            note(*doubt)

    def _put(self, name: str | None, individual: Individual) -> None:
        if name is None:
            self.refused.append(individual)
        else:
            earlier = [self.named[name]] if name in self.named else []
            self.named[name] = Individual.joined(*earlier, individual)

    def _views(self) -> dict[str, Views]:
        return {name: individual.views for name, individual in self.named.items()}

    # Taking out and renaming

    def find(self, name: str) -> str:
        """The name as it is kept. Raises ValueError, with the nearest name, if there is none such."""
        if (name := plain_name(name)) not in self.named:
            close = get_close_matches(name, self.named, 1)
            hint = f"did you mean {close[0]!r}?" if close else "rankeye inspect lists the names"
            raise ValueError(f"{self.model.where}: it has no name {name!r}; {hint}")
        return name

    def remove(self, name: str, refuse: bool = False) -> None:
        """Take someone out, leaving nothing of them. With `refuse`, their vectors stay, without a name."""
        individual = self.named.pop(self.find(name))
        if refuse:
            self.refused.append(individual)

    def remove_views(self, name: str | None, origins: Iterable[Origin | str]) -> int:
        """Take out the views from these origins or places, and give their count.

        They are one name's or, with None, those of the refused. Whoever is left with no view is removed.
        """
        unwanted, name = set(origins), None if name is None else self.find(name)
        before = self.refused if name is None else [self.named[name]]
        left = [rest for one in before if (rest := one.without(unwanted)).origins]
        if name is None:
            self.refused = left
        elif left:
            self.named[name] = left[0]
        else:
            del self.named[name]
        return sum(len(one.origins) for one in before) - sum(len(one.origins) for one in left)

    def rename(self, old: str, new: str, replace: bool = False) -> None:
        """Give someone another name. If it is taken, `replace` joins the two as one."""
        old, new = self.find(old), as_name(new)
        if new != old and new in self.named and not replace:
            raise ValueError(f"{self.model.where}: it already has the name {new!r}; to join them, {INSIST}")
        self._put(new, self.named.pop(old))

"""Trying a gallery of objects that has just been learnt, to tell its owner how far to trust it."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from rankeye import bundle
from rankeye.recognizer import Recognizer
from rankeye_models.gallery.fitting import Views
from rankeye_models.gallery.gallery import Gallery
from rankeye_models.gallery.policy import Enrolled
from rankeye_models.objects.backdrops import empty_scenes
from rankeye_models.objects.radii import folds
from rankeye_models.objects.views import by_copy
from rankeye_models.vision.arrays import Bytes

RELIABLE = 0.7  # the least share of a trial's pictures in which an object should be named
ENOUGH = 4  # pictures that make a trial worth a warning
SMALLEST = 24  # pixels; an object may be small in its own view
EMPTY_SCENES = 40


class Tally(NamedTuple):
    named: int
    tried: int


class Trial(NamedTuple):
    tallies: dict[str, dict[str, Tally]]  # for each name, by what it was tried on
    empty_scenes: Tally | None  # those in which a search named anything

    def unreliable(self) -> list[str]:
        """The names that are missed too often."""
        return [
            name
            for name, tallies in self.tallies.items()
            if any(
                named < RELIABLE * tried and (tried >= ENOUGH or not named)
                for named, tried in tallies.values()
            )
        ]


def try_out(gallery: Gallery, found: Mapping[str, Enrolled]) -> Trial:
    """How the gallery's bundle fares with the objects that it has just taken in."""
    recognizer = Recognizer(bundle.decode(gallery.bundle(), "the new bundle"))
    held_out, tallies = _held_out(gallery), {}
    for name, one in found.items():
        own = {
            label: _tally(name in _names(recognizer, p) for p in each) for label, each in one.trials.items()
        }
        if not own:  # a fixed camera's views are kept as they are seen
            verdicts = (
                recognizer.classifier.best_name(recognizer.classifier.scores(v)) for v in _first(one.views)
            )
            own["own views"] = _tally(
                recognizer.names[best] == name and score >= 0 for best, score in verdicts
            )
        tallies[name] = own | ({"held-out views": held_out[name]} if name in held_out else {})
    searched = any(one.searches for one in found.values())
    scenes = empty_scenes(2, EMPTY_SCENES) if searched else []  # not those that it has learnt from
    return Trial(tallies, _tally(bool(_names(recognizer, scene)) for scene in scenes) if scenes else None)


def _held_out(gallery: Gallery) -> dict[str, Tally]:
    """Fit again without a quarter of the views of each object that has several, and name those."""
    classes = [one.fitted_views() for one in [*gallery.named.values(), *gallery.refused]]
    hidden = [folds(by_copy(views)) == 3 for views in classes]
    if not any(out.any() for out in hidden):
        return {}
    rest = [views[~out] for views, out in zip(classes, hidden, strict=True)]
    fitted, tallies = gallery.policy.fit(rest, gallery.false_accepts, gallery.settings), {}
    for index, name in enumerate(gallery.named):
        if hidden[index].any():
            scores = (
                fitted.fit.outputs(np.unique(_first(classes[index][hidden[index]]), axis=0)) / fitted.margins
            )
            tallies[name] = _tally((scores.argmax(axis=1) == index) & (scores[:, index] >= 1))
    return tallies


def _first(rows: Views) -> Views:
    """The views themselves, without their copies, as the runtime takes them."""
    return by_copy(rows)[:, 0].astype(np.int16)


def _names(recognizer: Recognizer, picture: Bytes) -> set[str]:
    return {sighting.name for sighting in recognizer.identify(picture, SMALLEST) if sighting.name is not None}


def _tally(outcomes: Iterable[bool]) -> Tally:
    listed = list(outcomes)
    return Tally(int(sum(listed)), len(listed))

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
from rankeye_models.objects.policy import SHARPNESS
from rankeye_models.objects.radii import FOLDS, folds
from rankeye_models.objects.views import by_copy
from rankeye_models.vision.arrays import Bytes

RELIABLE = 0.7  # the least share of a trial's pictures in which an object should be named
ENOUGH = 4  # pictures that make a trial worth a warning
# Holding a view out doubles the gap between its neighbours, so it lies twice as far from them as a new view
# would. It therefore shows a gap only beyond twice the radius, where its output is this share of the margin.
NEAR = np.exp(-SHARPNESS)
SMALLEST = 24  # pixels; an object may be small in its own view
EMPTY_SCENES = 40


class Tally(NamedTuple):
    named: int
    tried: int

    def is_poor(self) -> bool:
        return self.named < RELIABLE * self.tried and (self.tried >= ENOUGH or not self.named)


class Trial(NamedTuple):
    tallies: dict[str, dict[str, Tally]]  # for each name, by what it was tried on
    empty_scenes: Tally | None  # those in which a search named anything
    unreliable: list[str]  # the names that are missed too often, or whose views leave wide gaps


def try_out(gallery: Gallery, found: Mapping[str, Enrolled]) -> Trial:
    """How the gallery's bundle fares with the objects that it has just taken in."""
    recognizer = Recognizer(bundle.decode(gallery.bundle(), "the new bundle"))
    held_out, tallies, unreliable = _held_out(gallery), {}, []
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
        scores = held_out.get(name, [])
        if any(tally.is_poor() for tally in [*own.values(), _tally(score >= NEAR for score in scores)]):
            unreliable.append(name)
        tallies[name] = own | ({"held-out views": _tally(score >= 1 for score in scores)} if scores else {})
    searched = any(one.searches for one in found.values())
    scenes = empty_scenes(2, EMPTY_SCENES) if searched else []  # not those that it has learnt from
    named = _tally(bool(_names(recognizer, scene)) for scene in scenes) if scenes else None
    return Trial(tallies, named, unreliable)


def _held_out(gallery: Gallery) -> dict[str, list[float]]:
    """Fit again without a quarter of each object's views, and give their outputs, where the margin is 1.

    One that is taken for another object gets 0. A quarter is few, so while in doubt the others take a turn.
    """
    classes = [one.fitted_views() for one in [*gallery.named.values(), *gallery.refused]]
    assigned = [folds(by_copy(views)) for views in classes]
    found: dict[str, list[float]] = {
        name: [] for name, own in zip(gallery.named, assigned, strict=False) if own.max() == FOLDS - 1
    }
    for fold in reversed(range(FOLDS)) if found else []:
        hidden = [each == fold for each in assigned]
        rest = [views[~out] for views, out in zip(classes, hidden, strict=True)]
        fitted = gallery.policy.fit(rest, gallery.false_accepts, gallery.settings)
        for index, name in enumerate(gallery.named):
            if name in found:
                views = np.unique(_first(classes[index][hidden[index]]), axis=0)
                scores = fitted.fit.outputs(views) / fitted.margins
                found[name] += np.where(scores.argmax(axis=1) == index, scores[:, index], 0).tolist()
        if not any(_tally(score >= NEAR for score in each).is_poor() for each in found.values()):
            break
    return found


def _first(rows: Views) -> Views:
    """The views themselves, without their copies, as the runtime takes them."""
    return by_copy(rows)[:, 0].astype(np.int16)


def _names(recognizer: Recognizer, picture: Bytes) -> set[str]:
    return {sighting.name for sighting in recognizer.identify(picture, SMALLEST) if sighting.name is not None}


def _tally(outcomes: Iterable[bool]) -> Tally:
    listed = list(outcomes)
    return Tally(int(sum(listed)), len(listed))

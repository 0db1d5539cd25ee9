"""A gallery of objects. Whatever is learnt from all of them together is learnt afresh at each change.

A row of an object's views holds the four copies of one view, before the metric. Whatever else the bundle
keeps of an object was learnt from that object alone, so removing it leaves nothing of it.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from rankeye.bundle import Section
from rankeye.describe.metric import Metric
from rankeye.extractor import Extractor
from rankeye.locate.search import MAX_SEARCHES
from rankeye_models.gallery.fitting import Fit, MachineSettings, Views, directions
from rankeye_models.gallery.gallery import Fitted, Gallery
from rankeye_models.gallery.whitening import metric_fields
from rankeye_models.objects.metric import OUTPUT_LENGTH, feature_scales, learn_metric
from rankeye_models.objects.radii import LEAST, LEAST_IN_CLUTTER, radii
from rankeye_models.vision.arrays import Fields, Floats, array_of, section

COPIES = 4
SHARPNESS = 2.0  # the kernel falls to e^-SHARPNESS at the usual radius


class Learnt(NamedTuple):
    """One object's views, the file that each came from, and the searches that find it."""

    views: Views
    origins: list[str]
    searches: list[Fields]


def _through(metric: Metric, vectors: Views) -> Views:
    return np.array([array_of(metric.apply(vector)) for vector in vectors.astype(np.int16)], np.int8)


class _MappedFit(Fit):
    """Fitted behind the runtime's own metric: the kernel is so narrow that rounding in it would show."""

    def __init__(self, metric: Metric, mapped: list[Views], settings: MachineSettings) -> None:
        super().__init__(mapped, OUTPUT_LENGTH, settings)
        self.metric = metric

    def outputs(self, vectors: Views) -> Floats:
        return super().outputs(_through(self.metric, vectors))


@dataclass
class ObjectGallery(Gallery):
    searches: dict[str | int, list[Fields]] = field(default_factory=dict)  # by name, or place in `refused`

    def _configure(self) -> None:
        extractor = Extractor(self.model)
        self.dimensions = COPIES * int(extractor.dimensions)
        self.least = LEAST_IN_CLUTTER if extractor.locator.guesses else LEAST
        self.fine = slice(extractor.describer.patches[0].size, extractor.describer.inputs)

    @classmethod
    def read(cls, section: Section) -> Self:
        gallery = super().read(section)
        owners: list[str | int] = [*gallery.named, *range(len(gallery.refused))]
        for search in section.children("searches", MAX_SEARCHES) if section.has("searches") else []:
            owner = owners[search.integer("owner", 0, len(owners) - 1)]
            gallery.searches.setdefault(owner, []).append(search.fields)
        return gallery

    def enrol(self, name: str | None, learnt: Learnt) -> None:
        """Add an object, or more views of one. Without a name, it must be refused."""
        searches = self.searches.setdefault(len(self.refused) if name is None else name, [])
        known = [search["tests"] for search in searches]
        searches += [search for search in learnt.searches if search["tests"] not in known]
        if name is None:
            self.refuse(learnt.views)
        else:
            self.add(name, learnt.views)

    def _fit(self, classes: list[Views]) -> Fitted:
        copies = [by_copy(views) for views in classes]
        scales = feature_scales(copies, self.fine)
        whitening = metric_fields(learn_metric(copies, scales), OUTPUT_LENGTH)
        metric = Metric(section(whitening), len(scales))
        classes = [views.reshape(-1, len(scales)) for views in classes]
        mapped = [_through(metric, vectors) for vectors in classes]
        unit = [directions(rows).reshape(-1, COPIES, rows.shape[-1]) for rows in mapped]
        reach = radii(copies, scales, unit, self.false_accepts, self.least)
        variance = float(np.median(reach)) / (2 * SHARPNESS)
        reach = np.minimum(reach, 6 * SHARPNESS * variance)  # so that no margin is lost in rounding
        fit = _MappedFit(metric, mapped, MachineSettings(self.settings.nu, variance))
        margins = fit.lengths() * np.exp(-reach / (2 * variance))
        return Fitted(fit, margins, classes, {"whitening": whitening} | self._searches())

    def _searches(self) -> Fields:
        owners: list[str | int] = [*sorted(self.named), *range(len(self.refused))]
        searches = [
            search | {"owner": output}
            for output, owner in enumerate(owners)
            for search in self.searches.get(owner, [])
        ]
        if len(searches) > MAX_SEARCHES:
            raise ValueError(f"a bundle can search for {MAX_SEARCHES} sides of objects, not {len(searches)}")
        return {"searches": searches} if searches else {}


def by_copy(views: Views) -> Views:
    return views.reshape(len(views), COPIES, -1)


def read_gallery(section: Section) -> Gallery:
    """The gallery of a trained bundle, of faces or of objects."""
    return (ObjectGallery if section.has("objects") else Gallery).read(section)

"""The policy for objects. Whatever is learnt from all of them together is learnt afresh at each change.

All else that a bundle keeps of an object was learnt from that object alone, so removing it leaves no trace.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rankeye.bundle import Section
from rankeye.describe.metric import Metric
from rankeye.locate.search import ObjectSearch
from rankeye_models.gallery.fitting import Fit, MachineSettings, Views, directions
from rankeye_models.gallery.policy import Enrolled, Fitted, Frames, Note, Policy
from rankeye_models.gallery.whitening import metric_fields
from rankeye_models.objects import review
from rankeye_models.objects.metric import OUTPUT_LENGTH, feature_scales, learn_metric
from rankeye_models.objects.radii import LEAST, LEAST_IN_CLUTTER, radii
from rankeye_models.objects.views import COPIES, by_copy, fixed_views
from rankeye_models.vision.arrays import Floats, array_of, section

if TYPE_CHECKING:
    from rankeye_models.objects.searching import Searcher

SHARPNESS = 2.0  # the kernel falls to e^-SHARPNESS at the usual radius


class ObjectPolicy(Policy):
    """`backgrounds` are frames without the objects, which only a boosted search learns from."""

    noun = "view"

    def __init__(self, model: Section, backgrounds: Sequence[Any] = ()) -> None:
        super().__init__(model)
        self.backgrounds, describer = backgrounds, self.extractor.describer
        self.dimensions = COPIES * int(self.extractor.dimensions)
        self.searched = isinstance(self.extractor.locator, ObjectSearch)
        self.least = LEAST_IN_CLUTTER if self.searched else LEAST
        self.fine = slice(describer.patches[0].size, describer.inputs)

    @cached_property
    def searcher(self) -> "Searcher":
        from rankeye_models.objects.searching import Searcher  # it alone needs SciPy, which is slow to load

        return Searcher(self.model, self.backgrounds)

    def learn(self, frames: Frames, known: Views | None, note: Note) -> Enrolled:
        given = len(self.backgrounds) > 0
        if bool(self.model.child("objects").fields.get("boosted")) != given:
            was = "without {}, so it takes none" if given else "with {}; give them again"
            raise ValueError(f"{self.model.where}: it was trained {was.format('--backgrounds')}")
        return (
            self.searcher.learn(frames, note) if self.searched else fixed_views(self.extractor, frames, note)
        )

    def doubts(self, found: Mapping[str, Enrolled], known: Mapping[str, Views]) -> Iterator[tuple[str, str]]:
        return review.doubts(found, known)

    def fit(self, classes: list[Views], false_accepts: float, settings: MachineSettings) -> Fitted:
        copies = [by_copy(views) for views in classes]
        scales = feature_scales(copies, self.fine)
        whitening = metric_fields(learn_metric(copies, scales), OUTPUT_LENGTH)
        metric = Metric(section(whitening), len(scales))
        classes = [views.reshape(-1, len(scales)) for views in classes]
        mapped = [_through(metric, vectors) for vectors in classes]
        unit = [directions(rows).reshape(-1, COPIES, rows.shape[-1]) for rows in mapped]
        reach = radii(copies, scales, unit, false_accepts, self.least)
        variance = float(np.median(reach)) / (2 * SHARPNESS)
        reach = np.minimum(reach, 6 * SHARPNESS * variance)  # so that no margin is lost in rounding
        fit = _MappedFit(metric, mapped, MachineSettings(settings.nu, variance))
        margins = fit.lengths() * np.exp(-reach / (2 * variance))
        return Fitted(fit, margins, classes, {"whitening": whitening})


def _through(metric: Metric, vectors: Views) -> Views:
    return np.array([array_of(metric.apply(vector)) for vector in vectors.astype(np.int16)], np.int8)


class _MappedFit(Fit):
    """Fitted behind the runtime's own metric: the kernel is so narrow that rounding in it would show."""

    def __init__(self, metric: Metric, mapped: list[Views], settings: MachineSettings) -> None:
        super().__init__(mapped, OUTPUT_LENGTH, settings)
        self.metric = metric

    def outputs(self, vectors: Views) -> Floats:
        return super().outputs(_through(self.metric, vectors))

"""The policy for objects. Whatever is learnt from all of them together is learnt afresh at each change.

All else that a bundle keeps of an object was learnt from that object alone, so removing it leaves no trace.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from rankeye.bundle import Section
from rankeye.describe.metric import Metric
from rankeye.extractor import Extractor
from rankeye.locate.search import ObjectSearch
from rankeye_models.gallery.fitting import Fit, MachineSettings, Views, directions
from rankeye_models.gallery.policy import Enrolled, Fitted, Frames, Note, Policy
from rankeye_models.gallery.whitening import metric_fields
from rankeye_models.objects import review
from rankeye_models.objects.backdrops import empty_scenes
from rankeye_models.objects.metric import OUTPUT_LENGTH, centring, feature_scales, learn_metric
from rankeye_models.objects.models import OVERALL
from rankeye_models.objects.radii import CUT_OUT, OLDER_SEARCH, SEARCH, WHOLE_FRAME, held_out, radii
from rankeye_models.objects.views import COPIES, by_copy, fixed_views
from rankeye_models.vision.arrays import Bytes, Fields, Floats, array_of, pyramid_of, section

if TYPE_CHECKING:
    from rankeye_models.objects.searching import Searcher

SHARPNESS = 3.0  # the kernel falls to e^-SHARPNESS at the usual radius
LEAST_MARGIN = 2**-14  # its gain must fit 32 bits
CLEAR, FAINT = 0.45, 0.35  # the mean contrast of the edges of an opaque part, and of a translucent one
# Many unlike views make an object's own outputs low. Clutter is a little like each of them, and its outputs
# fall less. So a search's margin goes as this power of the object's own.
SEARCH_POWER = 0.75
EMPTY_SCENES = 120  # on which a search's margins are tried
LIKENESSES = 2  # of those are passed over, as drawn shapes can by chance be a washer or a plain box
HEADROOM = 1.5  # a margin is at least so many times the highest output in the rest


class ObjectPolicy(Policy):
    """`backgrounds` are frames without the objects, which only a boosted search learns from."""

    noun = "view"

    def __init__(self, model: Section, backgrounds: Sequence[Any] = ()) -> None:
        super().__init__(model)
        self.backgrounds, describer = backgrounds, self.extractor.describer
        self.dimensions = COPIES * int(self.extractor.dimensions)
        self.searched = isinstance(self.extractor.locator, ObjectSearch)
        # A search of format 1 or 2 keeps the fixed camera's metric, so that a change loosens nothing.
        self.centred = model.child("objects").has("turns")
        self.cut_out = model.child("objects").has("empty")
        fixed = CUT_OUT if self.cut_out else WHOLE_FRAME
        self.bounds = SEARCH if self.centred else OLDER_SEARCH if self.searched else fixed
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

    def twin(self, views: Views, known: Mapping[str, Views]) -> str | None:
        return review.twin_of(views, known)

    def fit(self, classes: list[Views], false_accepts: float, settings: MachineSettings) -> Fitted:
        copies = [by_copy(views) for views in classes]
        contrasts = np.array([self._contrast(views) for views in copies])
        faintness = np.clip((CLEAR - contrasts) / (CLEAR - FAINT), 0, 1)
        metric_of, features = self._metric_learner(copies, faintness), copies[0].shape[-1]
        whitening = metric_fields(metric_of(copies), OUTPUT_LENGTH)
        metric = Metric(section(whitening), features)
        classes = [views.reshape(-1, features) for views in classes]
        mapped = [_through(metric, vectors) for vectors in classes]
        unit = [directions(rows).reshape(-1, COPIES, rows.shape[-1]) for rows in mapped]
        own = held_out(copies, metric_of, self.bounds.share)
        reach = radii(own, unit, faintness, false_accepts, self.bounds)
        variance = float(np.median(reach)) / (2 * SHARPNESS)
        reach = np.minimum(reach, 12 * variance)  # so that no margin is lost in rounding
        fit = _MappedFit(metric, mapped, MachineSettings(settings.nu, variance))
        margins = fit.lengths() ** (SEARCH_POWER if self.centred else 1) * np.exp(-reach / (2 * variance))
        return Fitted(fit, np.maximum(margins, LEAST_MARGIN), classes, {"whitening": whitening})

    def tightened(self, fitted: Fitted, fields: Fields) -> Fitted:
        """Run the searches on drawn scenes without the objects, and keep each margin above what they find."""
        if not self.searched:
            return fitted
        extractor = Extractor(section(fields))

        def highest(scene: Bytes) -> Floats:
            found = extractor.locator.locate(pyramid_of(scene), 0)
            vectors = [array_of(extractor.vector(detection, detection.pose)) for detection in found]
            nothing = np.zeros(extractor.dimensions, np.int8)  # what a plain area gives
            return np.asarray(fitted.fit.outputs(np.array([nothing, *vectors], np.int8)).max(axis=0))

        outputs = np.sort([highest(scene) for scene in empty_scenes(1, EMPTY_SCENES)], axis=0)
        return fitted._replace(margins=np.maximum(fitted.margins, HEADROOM * outputs[-1 - LIKENESSES]))

    def _metric_learner(
        self, copies: Sequence[Views], faintness: Floats
    ) -> Callable[[Sequence[Views]], Floats]:
        if self.centred:
            return lambda _: centring(copies[0].shape[-1])
        return partial(learn_metric, scales=feature_scales(copies, self.fine, faintness))

    def _contrast(self, copies: Views) -> float:
        """The mean contrast of a cut-out's edges, from 0 to 1. Elsewhere the scene's edges would count."""
        if not self.cut_out:
            return CLEAR
        bins = OVERALL.histograms.bins
        entries = np.maximum(copies[:, 0, : self.fine.start], 0).reshape(-1, bins, 8) ** (1 / OVERALL.power)
        middles = 1 - (np.arange(bins) + 0.5) / bins  # the first bin is the strongest
        return float(np.average(middles, weights=entries.sum(axis=(0, 2)) + 1e-9))


def _through(metric: Metric, vectors: Views) -> Views:
    return np.array([array_of(metric.apply(vector)) for vector in vectors.astype(np.int16)], np.int8)


class _MappedFit(Fit):
    """Fitted behind the runtime's own metric: the kernel is so narrow that rounding in it would show."""

    def __init__(self, metric: Metric, mapped: list[Views], settings: MachineSettings) -> None:
        super().__init__(mapped, OUTPUT_LENGTH, settings)
        self.metric = metric

    def outputs(self, vectors: Views) -> Floats:
        return super().outputs(_through(self.metric, vectors))

"""The enrolled individuals' vectors, and the bundle that names them.

A bundle keeps the vectors, so that changing the gallery is the same fit as training it afresh.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from rankeye import bundle
from rankeye.bundle import Section
from rankeye.describe.describer import Describer
from rankeye.recognizer import Recognizer
from rankeye.sighting import SCORE_UNIT
from rankeye_models.gallery.fitting import COUPLING, Fit, MachineSettings, Views
from rankeye_models.gallery.margins import Margins
from rankeye_models.gallery.whitening import WhitenedFit, metric_fields
from rankeye_models.quantise import open_set_section
from rankeye_models.vision.arrays import Fields, Floats, array_of

FALSE_ACCEPTS = 0.01
LOWEST_RATE, HIGHEST_RATE = 1e-6, 0.5
MAX_CLASSES = 2000
MAX_VIEWS = 100  # kept of each class
# The most by which an integer output may differ from the float one, as a share of the highest for own views.
# Rounding does not shrink with the margin, so the margin would be the wrong measure.
AGREEMENT = 0.05
# The keys of a bundle that are not the model.
FITTED = ("kind", "names", "gains", "machine", "gallery", "whitening", "searches")


class Fitted(NamedTuple):
    fit: Fit
    margins: Floats
    classes: list[Views]  # one vector to a row, as `fit` takes them
    sections: Fields  # whatever else was learnt


@dataclass
class Gallery:
    model: Section  # how to find and describe, and the margins' calibration
    named: dict[str, Views] = field(default_factory=dict)
    refused: list[Views] = field(default_factory=list)  # individuals who must never get a name
    false_accepts: float = FALSE_ACCEPTS
    settings: MachineSettings = field(default_factory=MachineSettings)

    def __post_init__(self) -> None:
        self._configure()
        if not LOWEST_RATE <= self.false_accepts <= HIGHEST_RATE:
            limits = f"from {LOWEST_RATE:f} to {HIGHEST_RATE} (0.01 is 1%)"
            raise ValueError(f"the rate of false accepts must be {limits}, not {self.false_accepts}")

    def _configure(self) -> None:
        describer = Describer(self.model.child("describer"))
        self.dimensions, self.length = int(describer.dimensions), int(describer.length)
        self.margins = Margins.read(self.model.child("margins"), self.dimensions)

    @classmethod
    def read(cls, section: Section) -> Self:
        """The gallery of a trained bundle."""
        recognizer, kept = Recognizer(section), section.child("gallery")
        fields = {key: part for key, part in section.fields.items() if key not in FITTED}
        model = Section(fields, section.where)
        names, classes, dimensions = (
            recognizer.names,
            len(recognizer.classifier.gains),
            cls(model).dimensions,
        )
        counts = np.array(kept.numbers("counts", "H", classes), int)
        kept.require(bool(counts.all()) and len(set(names)) == len(names), "a class is empty or named twice")
        vectors = np.array(kept.numbers("vectors", "b", int(counts.sum()) * dimensions), np.int8)
        views = np.split(vectors.reshape(-1, dimensions), counts.cumsum()[:-1])
        rate, nu, variance = (kept.value(key, float) for key in ("false_accepts", "nu", "variance"))
        sound = LOWEST_RATE <= rate <= HIGHEST_RATE and 0 < nu <= 1 and 0.01 <= variance <= 100
        kept.require(sound, "a setting is out of range")
        named = dict(zip(names, views, strict=False))
        return cls(model, named, views[len(names) :], rate, MachineSettings(nu, variance))

    def add(self, name: str, views: Views) -> None:
        """Enrol someone new, or more views of someone known."""
        self.named[name] = thinned(np.concatenate([self.named.get(name, views[:0]), views]))

    def refuse(self, views: Views) -> None:
        self.refused.append(thinned(views))

    def bundle(self) -> bytes:
        """Fit the machine, check its integer form against the float one, and give the bundle's bytes."""
        names = sorted(self.named)  # so that the order of enrolment leaves no trace
        classes = [self.named[name] for name in names] + self.refused
        if not names or len(classes) > MAX_CLASSES:
            count = len(classes) if names else 0
            raise ValueError(f"a bundle holds 1 to {MAX_CLASSES} individuals, not {count}")
        fit, margins, seen, sections = self._fit(classes)
        machine = open_set_section(
            fit.vectors, fit.labels, fit.multipliers, fit.kernel.gamma, COUPLING, margins + fit.unrelated
        )
        gains = np.rint(65536 / margins).astype("<i4").tobytes()
        fields = self.model.fields | sections | {"kind": "recognizer", "names": names, "gains": gains}
        fields |= {"machine": machine, "gallery": self._fields(classes)}
        data = bundle.encode({key: fields[key] for key in sorted(fields, key=str)})
        sample = np.concatenate([views[: max(200 // len(classes), 1)] for views in seen])
        _check(Recognizer(bundle.decode(data, "the new bundle")), sample, fit, margins)
        return data

    def _fit(self, classes: list[Views]) -> Fitted:
        fit = WhitenedFit(classes, self.length, self.settings)
        sections = {"whitening": metric_fields(fit.matrix, self.length)}
        return Fitted(fit, self.margins.of(fit, self.false_accepts), classes, sections)

    def _fields(self, classes: list[Views]) -> Fields:
        return {
            "counts": np.array([len(views) for views in classes], "<u2").tobytes(),
            "vectors": np.concatenate(classes).tobytes(),
            "false_accepts": float(self.false_accepts),
            "nu": float(self.settings.nu),
            "variance": float(self.settings.variance),
        }


def thinned(views: Views) -> Views:
    """The distinct views in sorted order or, of too many, those that cover the rest best."""
    views = np.unique(views, axis=0)
    if len(views) <= MAX_VIEWS:
        return views
    points = views.astype(np.float32)
    squares = np.einsum("ij,ij->i", points, points)
    chosen, distances = [int(np.argmax(points @ points.mean(axis=0)))], np.full(len(views), np.inf)
    while len(chosen) < MAX_VIEWS:
        distances = np.minimum(distances, squares + squares[chosen[-1]] - 2 * points @ points[chosen[-1]])
        chosen.append(int(distances.argmax()))
    return views[sorted(chosen)]


def _check(recognizer: Recognizer, sample: Views, fit: Fit, margins: Floats) -> None:
    scores = np.array([array_of(recognizer.classifier.scores(vector)) for vector in sample.astype(np.int16)])
    gaps = np.abs((scores / SCORE_UNIT + 1) * margins - fit.outputs(sample))
    if not (gap := (gaps / np.maximum(margins, fit.own.max())).max()) <= AGREEMENT:
        raise ValueError(f"the integer model's outputs differ from the float model's by {gap:.1%}")

"""The policy for faces. It only joins the parts: subjects.py, review.py, whitening.py and margins.py."""

from collections.abc import Iterator, Mapping

from rankeye.bundle import Section
from rankeye_models.gallery import review
from rankeye_models.gallery.fitting import MachineSettings, Views
from rankeye_models.gallery.margins import CohortMargins, read_margins
from rankeye_models.gallery.policy import Enrolled, Fitted, Frames, Note, Policy
from rankeye_models.gallery.subjects import Enroller
from rankeye_models.gallery.whitening import WhitenedFit, metric_fields


class FacePolicy(Policy):
    noun = "face"

    def __init__(self, model: Section) -> None:
        super().__init__(model)
        self.dimensions, self.length = int(self.extractor.dimensions), int(self.extractor.describer.length)
        self.thresholds = self.extractor.thresholds
        self.margins = read_margins(model.child("margins"), self.dimensions)
        self.enroller = Enroller(model)

    def learn(self, frames: Frames, known: Views | None, note: Note) -> Enrolled:
        return self.enroller.choose(list(self.enroller.look_through(frames)), note, known)

    def fit(self, classes: list[Views], false_accepts: float, settings: MachineSettings) -> Fitted:
        if isinstance(self.margins, CohortMargins):
            classes = self.margins.sharper(classes)
        fit = WhitenedFit(classes, self.length, settings)
        sections = {"whitening": metric_fields(fit.matrix, self.length)}
        return Fitted(fit, self.margins.of(fit, classes, false_accepts), classes, sections)

    def review(
        self, found: Mapping[str, Enrolled], known: Mapping[str, Views], note: Note
    ) -> dict[str, Enrolled]:
        return review.without_misfiled(found, known, note, self.thresholds)

    def mismatch(self, name: str, found: Enrolled, known: Mapping[str, Views]) -> str | None:
        return review.mismatch(name, found, known, self.thresholds)

    def doubts(self, found: Mapping[str, Enrolled], known: Mapping[str, Views]) -> Iterator[tuple[str, str]]:
        for pair in review.confusable(known, self.thresholds):
            if found.keys() & pair:
                yield " and ".join(pair), "they cannot be told apart; if they are the same, use one name"

    def too_alike(self, views: Views) -> bool:
        return review.too_alike(views, self.thresholds)

    def too_blurred(self, views: Views) -> bool:
        return isinstance(self.margins, CohortMargins) and bool(self.margins.blurriness(views).min() > 0.5)

    def twin(self, views: Views, known: Mapping[str, Views]) -> str | None:
        return review.twin_of(views, known, self.thresholds)

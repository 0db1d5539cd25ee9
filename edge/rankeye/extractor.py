"""The first half of the pipeline, which knows no names: locate what is in a frame, and give each a vector.

Training and capture use it on its own, so what is enrolled is exactly what is later seen.
"""

from librt.vecs import extend, vec
from mypy_extensions import i16, i64

from rankeye.bundle import Section
from rankeye.describe.describer import Describer, with_length
from rankeye.describe.thresholds import Thresholds
from rankeye.image.pose import Pose
from rankeye.locate.background import BackgroundSubtractor
from rankeye.locate.finder import Finder
from rankeye.locate.locator import Detection, Locator
from rankeye.locate.search import ObjectSearch


class Extractor:
    """`top` is a bundle's top section, or a model that has no gallery yet."""

    def __init__(self, top: Section) -> None:
        self.kind = "objects" if top.has("objects") else "faces"
        self.describer = Describer(top.child("describer"))
        self.locator = _object_locator(top, self.describer) if top.has("objects") else Finder(top)
        self.thresholds = Thresholds(top)
        self.dimensions: i64 = self.describer.dimensions + self.locator.size_code_length

    def vector(self, detection: Detection, pose: Pose) -> vec[i16]:
        """The detection's vector at `pose`, which is its own or a turn of it. Components are within ±127."""
        weights = detection.weights
        if not len(weights):
            return extend(self.describer.describe(detection.picture, pose), detection.size_code)
        features = self.describer.features(detection.picture, pose)
        weighted = vec[i64]([i64(features[k]) * i64(weights[k]) for k in range(len(weights))])
        return extend(with_length(weighted, self.describer.length), detection.size_code)


def _object_locator(top: Section, describer: Describer) -> Locator:
    plain = describer.dimensions == describer.inputs and not top.child("describer").has("projection")
    top.require(plain, "the describer of objects takes no projection")
    objects = top.child("objects")
    objects.require(
        not (objects.has("empty") and objects.has("detector")), "empty and detector exclude each other"
    )
    if objects.has("empty"):
        return BackgroundSubtractor(objects.child("empty"))
    return ObjectSearch(top, describer) if objects.has("detector") else Locator()

"""From a frame to the objects that it may hold, and from each to the vector that a gallery keeps."""

from librt.vecs import extend, vec
from mypy_extensions import i16, i64

from rankeye.bundle import Section
from rankeye.describe.describer import Describer, with_length
from rankeye.image.plane import Pyramid
from rankeye.image.pose import Pose
from rankeye.locate.detector import Detector
from rankeye.locate.finder import ANY_SIZE, smallest_level
from rankeye.objects.cutter import SIZES, Cutter
from rankeye.objects.searches import MAX_SEARCHES, Search
from rankeye.objects.spot import Spot, whole_frame


class Spotter:
    """It searches the frame, or cuts parts from the empty scene, or else takes the whole frame."""

    def __init__(self, top: Section) -> None:
        section = top.child("objects")
        self.describer = Describer(top.child("describer"))
        top.require(self.describer.projection is None, "the describer of objects takes no projection")
        self.cutter = Cutter(section.child("empty")) if section.has("empty") else None
        self.detector = Detector(section.child("detector")) if section.has("detector") else None
        section.require(self.cutter is None or self.detector is None, "empty and detector exclude each other")
        self.searches: list[Search] = []
        detector = self.detector
        if detector is not None and top.has("searches"):
            for search in top.children("searches", MAX_SEARCHES):
                self.searches.append(Search(search, detector, self.describer.inputs))
        self.dimensions: i64 = self.describer.inputs + (0 if self.cutter is None else SIZES)

    def spots(self, pyramid: Pyramid, min_size: i64) -> list[Spot]:
        """`min_size` is the least length of an object's longer side, and only a search heeds it."""
        cutter, detector = self.cutter, self.detector
        if cutter is not None:
            return cutter.spots(pyramid)
        if detector is not None:
            levels = detector.levels(pyramid, smallest_level(pyramid, min_size), ANY_SIZE)
            return [spot for search in self.searches for spot in search.spots(pyramid, levels)]
        return [Spot(pyramid, whole_frame(pyramid), (0, 0, pyramid.width, pyramid.height))]

    def vector(self, spot: Spot, pose: Pose) -> vec[i16]:
        """The weighted features at one length, from 0 to 127, and then the size code."""
        values = vec[i64]([i64(value) for value in self.describer.features(spot.picture, pose)])
        for k in range(len(spot.weights)):
            values[k] *= i64(spot.weights[k])
        return extend(with_length(values, self.describer.length), spot.size_code)

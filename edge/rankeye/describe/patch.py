"""A part of an object, cut out upright and described by its local histograms."""

from librt.vecs import vec
from mypy_extensions import i64, u8, u32, u64

from rankeye.bundle import Section
from rankeye.image.detail import DETAIL_REACH, fine_detail
from rankeye.image.histograms import Binning, pool
from rankeye.image.normalisation import Normaliser
from rankeye.image.plane import Plane
from rankeye.image.pose import ONE, Pose, crop
from rankeye.image.pyramid import Pyramid
from rankeye.image.splines import Spline


class Patch:
    """`width` x `height` events, centred at (x, y) in the object's coordinates, `scale` to its width."""

    def __init__(self, section: Section) -> None:
        self.scale: i64 = section.integer("scale", 4, 512)
        self.width: i64 = section.integer("width", 4, 512)
        self.height: i64 = section.integer("height", 4, 512)
        self.centre = Pose(section.integer("x", -ONE, ONE), section.integer("y", -ONE, ONE), ONE, 0, 0, ONE)
        self.binning = Binning(section)
        self.spline = Spline(section.integer("degree", 1, 3), section.integer("step", 8, 128))
        self.normaliser = Normaliser(section, curved=True)
        self.detail: bool = section.value("detail", bool)
        self.columns = self.spline.nodes(self.width >> self.binning.shift)
        self.rows = self.spline.nodes(self.height >> self.binning.shift)
        self.folded: bool = section.value("folded", bool)
        kept = (self.columns + 1) >> 1 if self.folded else self.columns
        self.size = kept * self.rows * self.binning.bins * 8
        border = 2 + 2 * DETAIL_REACH if self.detail else 2
        self.crop_width, self.crop_height = self.width + border, self.height + border
        section.require(self.size > 0, "the step is longer than the patch")

    def features(self, pyramid: Pyramid, pose: Pose) -> vec[u8]:
        """The lattice's `size` entries, each logarithm passed through the curve."""
        return self.features_of(self.crop(pyramid, pose))

    def crop(self, pyramid: Pyramid, pose: Pose) -> Plane:
        return crop(pyramid, pose.moved(self.centre), self.scale, self.crop_width, self.crop_height)

    def is_middle_of(self, other: "Patch") -> bool:
        """Whether this patch's crop can be cut out of the other's, with as many pixels left on each side."""
        across, down = other.crop_width - self.crop_width, other.crop_height - self.crop_height
        same_place = self.centre.x == other.centre.x and self.centre.y == other.centre.y
        return same_place and self.scale == other.scale and min(across, down) >= 0 and not (across | down) & 1

    def features_of(self, plane: Plane) -> vec[u8]:
        if self.detail:
            plane = fine_detail(plane)
        lattice = pool(self.binning.cells(plane), self.spline, 0)
        features = self.normaliser.logs(lattice).entries
        return self._fold(features) if self.folded else features

    def _fold(self, features: vec[u8]) -> vec[u8]:
        """The mean of the left half and the right half's mirror image, rounded half up.

        For a symmetric object this halves the work that follows, and cancels light from one side.
        """
        out = features[: self.size]
        length = self.rows * self.binning.bins * 8
        for column in range(self.size // length):
            start, end = u64(column * length), u64((column + 1) * length)
            _add_mirrored(features, u32((self.columns - 1 - 2 * column) * length), out, start, end)
        return out


def _add_mirrored(features: vec[u8], gap: u32, out: vec[u8], k: u64, end: u64) -> None:
    """Average each entry with that of the mirrored direction, in the node `gap` entries on."""
    if end > u64(len(out)):
        raise ValueError("lengths differ")
    while k < end:
        opposite = gap + (u32(k) & 0xFFFFFFF8) + ((12 - (u32(k) & 7)) & 7)
        out[i64(k)] = u8((u32(out[i64(k)]) + u32(features[i64(opposite)]) + 1) >> 1)
        k += 1

"""From an aligned object to the vector that the kernel machine judges.

The histograms of its patches, through any hidden layers and any learnt projection, are brought to one length.
A Gaussian kernel on these vectors is the learnt recognition kernel that thesis 9.9 asks for.
"""

from typing import Final

from librt.vecs import extend, vec
from mypy_extensions import i16, i64, u8

from rankeye.bundle import Section
from rankeye.describe.layers import Convolution, read_layers
from rankeye.describe.linear import MAX_INPUTS, Linear
from rankeye.describe.patch import Patch
from rankeye.image.pose import Pose
from rankeye.image.pyramid import Pyramid
from rankeye.integers import clamp, square_root

MAX_PATCHES: Final = 16
MAX_DIMENSIONS: Final = 1024
LIMIT: Final = 127  # of a vector's components, which are stored as bytes


class Describer:
    def __init__(self, section: Section) -> None:
        self.patches = [Patch(patch) for patch in section.children("patches", MAX_PATCHES)]
        self.inputs: i64 = sum([patch.size for patch in self.patches])
        section.require(0 < self.inputs <= MAX_INPUTS, f"the patches must give 1 to {MAX_INPUTS} features")
        self.dimensions: i64 = self.inputs
        self.layers: list[Convolution] = []
        if section.has("layers"):
            patch = self.patches[0]
            whole = len(self.patches) == 1 and not patch.folded
            section.require(whole, "layers take one patch, which is not folded")
            self.layers = read_layers(section, patch.columns, patch.rows, 8 * patch.binning.bins)
            self.dimensions = self.layers[-1].size if self.layers else self.inputs
        self.projection: Linear | None = None
        if section.has("projection"):
            projection = section.child("projection")
            outputs: i64 = projection.integer("outputs", 1, MAX_DIMENSIONS)
            self.projection = Linear(projection, self.dimensions, outputs)
            self.dimensions = outputs
        self.length: i64 = section.integer("length", 1, 1 << 15)

    def features(self, pyramid: Pyramid, pose: Pose) -> vec[u8]:
        first = self.patches[0]
        whole = first.crop(pyramid, pose)
        features = vec[u8](capacity=self.inputs)
        for patch in self.patches:
            if patch.is_middle_of(first):  # cutting is far cheaper than sampling again
                width, height = patch.crop_width, patch.crop_height
                plane = whole.cut((whole.width - width) >> 1, (whole.height - height) >> 1, width, height)
            else:
                plane = patch.crop(pyramid, pose)
            features = extend(features, patch.features_of(plane))
        return features

    def describe(self, pyramid: Pyramid, pose: Pose) -> vec[i16]:
        features = earlier = self.features(pyramid, pose)
        for layer in self.layers:
            features, earlier = layer.apply(features, earlier), features
        projection = self.projection
        if projection is None:
            return with_length(vec[i64]([i64(value) for value in features]), self.length)
        return with_length(projection.apply(features), self.length)


def with_length(values: vec[i64], length: i64) -> vec[i16]:
    """`values` scaled to that length, rounded half up and held within ±127. Zero stays zero."""
    largest: i64 = 0
    for value in values:
        largest |= max(value, -value)
    drop: i64 = 0
    while largest >> drop >= 1 << 20:  # so that 2^16 squares fit
        drop += 1
    squares: i64 = 0
    for value in values:
        squares += (value >> drop) * (value >> drop)
    gain = (length << 32) // max(square_root(squares << 4), i64(1))  # Q30
    return vec[i16](
        [i16(clamp(((value >> drop) * gain + (1 << 29)) >> 30, -LIMIT, LIMIT)) for value in values]
    )

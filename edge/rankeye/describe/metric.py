"""The last step of the recognition kernel, which is learnt from the gallery itself."""

from collections.abc import Iterable

from librt.vecs import vec
from mypy_extensions import i16, i64, u8

from rankeye.bundle import Section
from rankeye.describe.describer import MAX_DIMENSIONS, with_length
from rankeye.describe.linear import Linear


class Metric:
    """A linear map of a vector's components, each plus 128 so that it is a byte, and then a new length."""

    def __init__(self, section: Section, inputs: i64) -> None:
        self.outputs: i64 = section.integer("outputs", 1, MAX_DIMENSIONS)
        self.linear = Linear(section, inputs, self.outputs)
        self.length: i64 = section.integer("length", 1, 1 << 15)

    def apply(self, vector: Iterable[i16]) -> vec[i16]:
        components = vec[i16](vector)  # declared as a vec, an argument would leak when plain Python passed it
        return with_length(self.linear.apply(vec[u8]([u8(value + 128) for value in components])), self.length)

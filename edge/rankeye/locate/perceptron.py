"""From the histograms under a pose, how to correct the pose and whether the object is there at all.

One linear map is enough for an object that always shows the same side. A face that may be turned or rolled
needs a hidden layer or two before it.
"""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i64, u8

from rankeye.bundle import Section
from rankeye.describe.linear import Linear
from rankeye.image.pose import ONE, Pose
from rankeye.integers import clamp

MAX_HIDDEN: Final = 3
MAX_UNITS: Final = 256  # in a hidden layer
VERDICT: Final = 6  # the output that is below zero for a false detection: log odds, in Q12 nats


class Perceptron:
    """Outputs 0 to 5 are added to the identity pose, in Q12. A hidden unit is held within 0 to 255."""

    def __init__(self, section: Section, inputs: i64, most_products: i64) -> None:
        """The limit on its products is so that no bundle can stall a frame."""
        self.hidden: list[Linear] = []
        products: i64 = 0
        if section.has("hidden"):
            for layer in section.children("hidden", MAX_HIDDEN):
                units: i64 = layer.integer("outputs", 1, MAX_UNITS)
                self.hidden.append(Linear(layer, inputs, units))
                products, inputs = products + inputs * units, units
        products += inputs * (VERDICT + 1)
        section.require(products <= most_products, f"this perceptron is limited to {most_products} products")
        self.last = Linear(section, inputs, VERDICT + 1)

    def apply(self, features: vec[u8]) -> vec[i64]:
        for layer in self.hidden:
            features = layer.rectified(features)
        return self.last.apply(features)


def corrected(pose: Pose, outputs: vec[i64], most: i64) -> Pose:
    """The pose as a perceptron's outputs move it, each held within ±`most`."""
    for k in range(i64(VERDICT)):
        outputs[k] = clamp(outputs[k], -most, most)
    return pose.moved(
        Pose(outputs[0], outputs[1], ONE + outputs[2], outputs[3], outputs[4], ONE + outputs[5])
    )

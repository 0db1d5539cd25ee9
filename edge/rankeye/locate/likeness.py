"""Telling a search's find from a close look-alike, such as a label with one other digit.

The kernel sums its differences over the whole object, and must bear clutter on the outline and a change of
viewpoint. One wrong digit adds less than those do. So a find that earns a name is also compared with the
object's views node by node, only where the scene cannot show. The typical node must agree, and none may stand
out from the rest. A change of viewpoint or focus sways many nodes a little, and passes.
"""

from typing import Final

from mypy_extensions import i64

from rankeye.bundle import Section

MAX_LOOKS: Final = 128  # of one side
PLAIN: Final = 8 * 60**2  # added to two nodes' energy, so that faint edges differ little
UNLIKE: Final = 512  # no difference is greater


class Looks:
    """One side's views, each with `features` entries, and how far a find may differ from them."""

    def __init__(self, section: Section, features: i64) -> None:
        self.typical: i64 = section.integer("typical", 0, UNLIKE)
        self.outlier: i64 = section.integer("outlier", 0, UNLIKE)
        self.views = [
            (
                view.numbers("entries", "B", features).tobytes(),
                view.numbers("inside", "B", features >> 3).tobytes(),
            )
            for view in section.children("views", MAX_LOOKS)
        ]

    def admit(self, found: bytes) -> bool:
        for entries, inside in self.views:
            typical, outlier = differences(found, entries, inside)
            if typical <= self.typical and outlier <= self.outlier:
                return True
        return False


def differences(found: bytes, view: bytes, inside: bytes) -> tuple[i64, i64]:
    """Of the nodes `inside` the view's object: the median difference, and the worst less three means.

    Two nodes' difference is their squared distance over their energy, once each has lost the mean of its
    eight directions. It is Q8. All divisions round down, and the median is the lower of two.
    """
    each: list[int] = []
    total: i64 = 0
    for node in range(i64(len(inside))):
        if inside[node]:
            sum_a, sum_b, squares, products = i64(0), i64(0), i64(0), i64(0)
            for at in range(8 * node, 8 * node + 8):
                a, b = i64(found[at]), i64(view[at])
                sum_a, sum_b, squares, products = (
                    sum_a + a,
                    sum_b + b,
                    squares + a * a + b * b,
                    products + a * b,
                )
            energy = 8 * squares - sum_a * sum_a - sum_b * sum_b
            difference = ((energy - 2 * (8 * products - sum_a * sum_b)) << 8) // (energy + PLAIN)
            each.append(difference)
            total += difference
    if not each:
        return 0, 0
    each.sort()
    return each[(len(each) - 1) >> 1], each[-1] - 3 * total // len(each)

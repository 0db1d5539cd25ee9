"""What every section is given: the systems to compare, and the data, decoded once."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import ModuleType

from rankeye_lab.benchmarks.datasets import FaceSet, Pixels, load_frames
from rankeye_lab.benchmarks.systems import Rankeye, System


def _peers() -> ModuleType:
    """Imported late, so that measuring rankeye alone needs no OpenCV."""
    return import_module("rankeye_lab.benchmarks.peers")


SYSTEMS: dict[str, Callable[[Path], System]] = {
    "rankeye": lambda data: Rankeye(),
    "haar": lambda data: _peers().haar_and_lbph(),
    "lbp": lambda data: _peers().lbp_and_lbph(),
    "neural": lambda data: _peers().NeuralPair(data / "peers"),
}


class Bench:
    """`data` is the folder of data sets, and `chosen` the keys in SYSTEMS of those to measure."""

    def __init__(self, data: Path, chosen: Sequence[str]) -> None:
        self.data, self.chosen = data, chosen

    @cached_property
    def systems(self) -> list[System]:
        return [make(self.data) for key, make in SYSTEMS.items() if key in self.chosen]

    @property
    def names(self) -> list[str]:
        return [system.name for system in self.systems]

    @cached_property
    def bioid(self) -> FaceSet:
        return FaceSet.load("BioID", self.data / "bioid")

    @cached_property
    def orl(self) -> FaceSet:
        return FaceSet.load("ORL", self.data / "orl")

    def face_sets(self) -> Iterator[FaceSet]:
        """Every set that has people to enrol and probes."""
        yield from (self.bioid, self.orl)
        yield from (FaceSet.load(f"`{name}`", self.data / name) for name in ("fei", "cfp", "pointing"))

    @cached_property
    def backgrounds(self) -> list[Pixels]:
        return load_frames(self.data / "backgrounds" / "test")

"""The shape that rankeye and each peer take, so that one protocol measures them all."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from rankeye import Recognizer, bundle
from rankeye_lab.benchmarks.datasets import People, Pixels
from rankeye_models import enrol
from rankeye_tools.evaluation.trials import Answer

MIN_SIZE = 48  # the narrowest face that every system must look for, in pixels


class Model(NamedTuple):
    """What a system has learnt, ready to answer."""

    identify: Callable[[Pixels], Sequence[Answer]]
    size: Callable[[], int]  # bytes in the files that a board would need


class System(Protocol):
    name: str

    def train(self, people: People) -> Model:
        """A model of `people`, with the system's default settings."""


def recognizer_of(people: People) -> Recognizer:
    """These people, enrolled with default settings."""
    return loaded(enrol(people))


def loaded(data: bytes) -> Recognizer:
    """A bundle's bytes as a Recognizer."""
    return Recognizer(bundle.decode(data, "the benchmark's bundle"))


class Rankeye:
    name = "rankeye"

    def train(self, people: People) -> Model:
        data = enrol(people)
        recognizer = loaded(data)
        return Model(lambda frame: recognizer.identify(frame, min_size=MIN_SIZE), lambda: len(data))

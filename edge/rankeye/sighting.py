"""The runtime's answer."""

from typing import Any, Final

from rankeye.locate.locator import Box

SCORE_UNIT: Final = 1 << 24  # inside the runtime, scores are Q24


class Sighting:
    """Someone or something in a frame."""

    def __init__(
        self,
        box: Box,
        nearest: str,
        score: float,
        track: int | None = None,
        continues: int | None = None,
        flaw: str | None = None,
        confirmed: bool = True,
    ) -> None:
        self.box = box  # x, y, width and height, in the frame's pixels
        self.nearest = nearest  # the name that matches best; "" if the bundle has none
        self.score = score  # higher is surer; named from zero up
        self.name = nearest if score >= 0 else None  # None for a stranger
        self.track = track  # a stable id, in streams
        self.continues = continues  # a named track, just lost at this place, that may be the same person
        self.flaw = flaw  # why a face is too poor to call a stranger's: small, dark, noisy, turned or blurred
        self.confirmed = confirmed  # false in a stream's first frames of a face, while it could be a phantom

    def __repr__(self) -> str:
        named = f"name={self.name!r}, nearest={self.nearest!r}"
        return f"Sighting(box={self.box}, {named}, score={self.score:.3f}, track={self.track})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sighting) and self.__reduce__() == other.__reduce__()

    def __reduce__(self) -> tuple[Any, ...]:
        return Sighting, (
            self.box,
            self.nearest,
            self.score,
            self.track,
            self.continues,
            self.flaw,
            self.confirmed,
        )


def best_first(sightings: list[Sighting]) -> list[Sighting]:
    return sorted(sightings, key=lambda sighting: -sighting.score) if len(sightings) > 1 else sightings


def plain_name(name: str) -> str:
    """A name without surrounding space and in Unicode's composed form, so that equal names compare equal."""
    if not name.isascii():
        import unicodedata  # only now, as it costs a board time and memory

        name = unicodedata.normalize("NFC", name)
    return name.strip() or name


def one_face_a_name(sightings: list[Sighting]) -> list[Sighting]:
    """The best first. Nobody is in two places, so a later face of one name scores how far it falls behind."""
    best: dict[str, float] = {}
    for sighting in best_first(sightings):
        if sighting.name in best:
            sighting.name, sighting.score = (
                None,
                min(sighting.score - best[sighting.nearest], -1 / SCORE_UNIT),
            )
        elif sighting.name is not None:
            best[sighting.name] = sighting.score
    return best_first(sightings)

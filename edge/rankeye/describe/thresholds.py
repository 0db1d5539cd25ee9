"""The thresholds that depend on how a describer spreads its vectors, and so travel with it in the bundle.

The defaults suit the linear describer of formats 1 and 2, whose bundles store none. With it, the cosine of
two people is near 0, or 0.15 at one camera. That of one person is near 0.45 in two web photos, and near 0.8
within a sitting. A score is 0 at the margin, and about -1 for someone unrelated.
"""

from typing import Final

from mypy_extensions import i64

from rankeye.bundle import Section

LIMIT: Final = 2.0  # of each, either way

DEFAULTS: Final = {
    # Scores, for streams.
    "doubt": 1 / 6,  # taken off a track's first frame; half of it off the second, and so on
    "credit": 2 / 25,  # added to a track's mean, which varies less than one frame and needs less caution
    "try_cost": 1 / 16,  # taken off for each doubling of the frames that a track has gone unnamed
    "slack": 1 / 50,  # a frame this far below the margin still supports the track's name
    "lost_score": -1 / 2,  # below this, a face is not plausibly the person named
    # Cosines, for streams and capture.
    "same_track": 108 / 256,  # successive frames of one person are far above it, two people nearly never
    "same_view": 0.93,  # noise alone leaves a view at about 0.95 of itself
    "far_view": 0.7,  # below this, a view is new enough to keep however soon it comes
    # Cosines, for reviewing the photos to enrol.
    "one_sitting": 0.8,  # views that are typically above this to each other share one light and pose
    "alike": 0.22,  # from here, a face may be the one in another photo
    "same_camera": 0.4,  # one stranger in a hundred reaches this by sharing the light and the lens
    "related": 0.45,  # from here, two faces are taken for one person
    "twins": 0.6,  # two names whose mean views are above this cannot be told apart
    "lead": 0.1,  # by how much the best match must beat the next, to be clearly the one
}


class Thresholds:
    def __init__(self, top: Section) -> None:
        self.values = dict(DEFAULTS)
        if top.has("thresholds"):
            section = top.child("thresholds")
            for name in DEFAULTS:
                if section.has(name):
                    value = self.values[name] = section.value(name, float)
                    section.require(-LIMIT <= value <= LIMIT, f"{name} is outside {-LIMIT} to {LIMIT}")

    def __getitem__(self, name: str) -> float:
        return self.values[name]

    def fixed(self, name: str, fraction_bits: int) -> i64:
        """The threshold in fixed point, rounded down. Scaling by a power of two is exact everywhere."""
        return int(self.values[name] * (1 << fraction_bits) // 1)

"""Readable descriptions of the front end, and the tables that they become in a bundle."""

from dataclasses import dataclass

import numpy as np

from rankeye.image.contrast import LEVELS
from rankeye.image.histograms import MAX_WEIGHT
from rankeye.image.normalisation import PER_OCTAVE
from rankeye.image.pose import ONE
from rankeye_models.vision.arrays import Fields


@dataclass(frozen=True)
class Histograms:
    floor: int = 2  # grey levels across two pixels, below which a gradient is noise
    cell_shift: int = 1  # a cell's side is 2^cell_shift pixels
    row_gap: int = 1  # 2 takes events from every second row only
    coarse: bool = False  # whether events have half the resolution, which is faster
    bins: int = 1
    ranked: bool = False
    kept: float = 1.0  # the strongest share of the strengths, which the bins divide equally
    saturation: float = 0.0  # the share of the strengths at which an event's weight is full
    direction_degree: int = 2
    degree: int = 1
    reach: int = 2
    damping: int = 8

    def fields(self) -> Fields:
        strength = (np.arange(LEVELS) + 0.5) / LEVELS
        bins = np.floor((1 - strength) / self.kept * self.bins)  # bin 0 is the strongest (8.4)
        weights = np.minimum(strength / max(self.saturation, 1e-9), 1) * (bins < self.bins)
        return {
            "floor": self.floor,
            "cell_shift": self.cell_shift,
            "row_gap": self.row_gap,
            "coarse": self.coarse,
            "bins": self.bins,
            "ranked": self.ranked,
            "bin_of": np.minimum(bins, self.bins - 1).astype(np.uint8).tobytes(),
            "weight_of": np.rint(weights * MAX_WEIGHT).astype(np.uint8).tobytes(),
            "direction_degree": self.direction_degree,
            "degree": self.degree,
            "reach": self.reach,
            "damping": self.damping,
        }


@dataclass(frozen=True)
class PatchLayout:
    histograms: Histograms
    scale: int  # pixels to an object's width
    width: int
    height: int
    step: float  # in pixels
    x: float = 0.0  # the centre, in the object's widths
    y: float = 0.0
    power: float = 0.5  # a feature is an entry to this power
    folded: bool = False  # whether the right half is mirrored onto the left
    detail: bool = False  # whether only the fine detail is seen

    def fields(self) -> Fields:
        # The curve reaches 255 at the largest entry or, if normalised, at its neighbourhood's mean total.
        full = 127 if self.histograms.reach else 128
        curve = 255 * 2.0 ** (self.power * (np.arange(256) - full) / PER_OCTAVE)
        return self.histograms.fields() | {
            "folded": self.folded,
            "detail": self.detail,
            "scale": self.scale,
            "width": self.width,
            "height": self.height,
            "x": round(self.x * ONE),
            "y": round(self.y * ONE),
            "step": round(8 * self.step / 2**self.histograms.cell_shift),
            "curve": np.rint(np.minimum(curve, 255)).astype(np.uint8).tobytes(),
        }


@dataclass(frozen=True)
class WindowLayout:
    histograms: Histograms
    steps: tuple[int, ...]  # of an octave's levels, in eighths of a cell
    columns: int
    rows: int
    span: float  # an object's width, in steps
    margin: int
    denoise: bool = False  # whether a noisy frame is smoothed first

    def fields(self) -> Fields:
        """A detector with no tests yet, which passes every window."""
        return self.histograms.fields() | {
            "levels": len(self.steps),
            "steps": bytes(self.steps),
            "columns": self.columns,
            "rows": self.rows,
            "span": round(8 * self.span),
            "margin": self.margin,
            "denoise": self.denoise,
            "tests": [],
            "threshold": 0,
        }

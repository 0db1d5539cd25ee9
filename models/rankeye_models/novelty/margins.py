"""Setting margins on held-out rows, so that a chosen share of known rows is refused.

Everything here works on *strengths*: a class's output divided by the margin that its own solver chose. They
are near 1 on the class's training rows and fall to 0 far from them, in any fold and at any size, so a level
that was measured in cross-validation carries over to the machine that learns from all rows.
"""

from dataclasses import dataclass

import numpy as np

from rankeye_models.kernels import Floats, Indices

# The lowest margin. A row that is far from everything has a strength of 0, and must never be accepted.
WEAKEST = 1e-3
PRIOR_ROWS = 10  # a class's own spread of strengths is trusted as much as the pooled one at so many rows
LOW_QUANTILE = 0.15  # the spread is measured from here to the median
MOST_SPARED = 0.03  # on shuffled rows, the aim is never more than this below the false alarms allowed
STRANGER_ODDS = 0.4  # strangers are taken to be rarer than known rows, when a margin is loosened
EXCESS_COST = 20.0  # of false alarms beyond those allowed, so that settings which cannot keep to them lose


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Strengths of rows that the machine had not seen, each array of shape (rows, classes)."""

    known: Floats
    classes: Indices  # of the known rows
    scales: Floats  # what turns each class's strength back into its output
    strangers: list[tuple[Floats, float]]  # each kind of stranger, and the weight of naming all of them


@dataclass(frozen=True, eq=False)
class Calibration:
    margins: Floats  # as strengths
    refused: float  # the share of known rows that no class accepts
    named: list[float]  # the share of each kind of stranger that some class accepts
    missed: float  # the share of known rows without their right name
    risk: float  # the weighted sum of `named`
    ratios: list[
        Floats
    ]  # each row's highest strength over its margin: the known rows, then each kind of stranger

    def cost(self, false_alarms: float) -> float:
        return self.missed + self.risk + EXCESS_COST * max(self.refused - false_alarms, 0)


def calibrate(held_out: HeldOut, false_alarms: float, drifting: bool) -> Calibration:
    """The margins that refuse at most `false_alarms` of the known rows.

    New rows tend to differ a little more than held-out ones did, so the margins are loosened where that lets
    in few strangers: to half the false alarms, or much further if the rows are `drifting`.
    """
    logs = np.log(np.maximum(held_out.known, WEAKEST / 10))
    middles, spreads = _middles_and_spreads(logs, held_out.classes)
    standing = np.sort(((logs - middles) / spreads).max(axis=1))
    rates = false_alarms - np.linspace(0, min(false_alarms / 2, MOST_SPARED), 3)
    if drifting:
        rates = np.append(rates, false_alarms / np.array([4, 10, 50]))
    margins = [np.maximum(np.exp(middles + spreads * _level(standing, rate)), WEAKEST) for rate in rates]
    tried = [_judge(held_out, each) for each in margins]
    return tried[int(np.argmin(rates + STRANGER_ODDS * np.array([each.risk for each in tried])))]


def _middles_and_spreads(logs: Floats, classes: Indices) -> tuple[Floats, Floats]:
    """Of each class's log strength on its own rows. With few rows they lean on those of all classes."""
    own = logs[np.arange(len(logs)), classes]
    sizes = np.bincount(classes, minlength=logs.shape[1])
    samples = [own[classes == c] if size else own for c, size in enumerate(sizes)]
    lows, middles = np.transpose([np.quantile(sample, [LOW_QUANTILE, 0.5]) for sample in samples])
    pooled = np.average(middles - lows, weights=sizes)
    spreads = (sizes * (middles - lows) + PRIOR_ROWS * pooled) / (sizes + PRIOR_ROWS)
    return middles, np.maximum(spreads, 1e-3)


def _level(standing: Floats, rate: float) -> float:
    """The level that a new row falls below with a chance of `rate`, given the sorted ones of held-out rows.

    The k-th lowest of n has a chance of k/(n + 1). Below the lowest, the tail is taken to be exponential.
    """
    rank = rate * (len(standing) + 1)
    if rank >= 1:
        return float(np.interp(rank, np.arange(1, len(standing) + 1), standing)) - 1e-6
    tail = standing[: max(2, len(standing) // 5)]
    return float(standing[0] + np.log(rank) * max(np.mean(tail[-1] - tail), 1.0))


def _judge(held_out: HeldOut, margins: Floats) -> Calibration:
    kinds = [held_out.known, *(strengths for strengths, _ in held_out.strangers)]
    ratios = [(strengths / margins).max(axis=1) for strengths in kinds]
    accepted, *named = (float(np.mean(each >= 1)) for each in ratios)
    best = ((held_out.known - margins) * held_out.scales).argmax(axis=1)
    right = float(np.mean((ratios[0] >= 1) & (best == held_out.classes)))
    risk = float(np.dot(named, [weight for _, weight in held_out.strangers]))
    return Calibration(margins, 1 - accepted, named, 1 - right, risk, ratios)

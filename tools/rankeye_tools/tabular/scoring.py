"""A machine's answers on examples whose truth is known, and the figures that they come to."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankeye import Machine
from rankeye.bundle import Section
from rankeye.machine import UNKNOWN
from rankeye_models.kernels import Floats
from rankeye_tools.terminal import counted

# An error bar claims that these shares of the errors lie within so many deviations.
COVERAGE = {0.683: 1.0, 0.95: 1.96}


@dataclass(frozen=True)
class Score:
    truth: NDArray[Any]
    answers: NDArray[np.object_]  # None where there is none
    labels: list[str]  # the machine's; empty for a quantity
    refuses: bool  # None then means unknown
    deviations: Floats  # each row's error bar, or NaN

    @classmethod
    def of(cls, machine: Machine, x: Floats, truth: NDArray[Any]) -> "Score":
        answers = machine.predict_many(x)
        if machine.labels:
            answers = [None if answer is None else str(answer) for answer in answers]
        bars = [machine.deviation(row) for row in x] if machine.has_deviation else [None] * len(x)
        labels = list(map(str, machine.labels))
        return cls(
            truth, np.array(answers, object), labels, machine.rule == "accepted", np.array(bars, float)
        )

    @classmethod
    def pooled(cls, scores: list["Score"]) -> "Score":
        truth, answers = (
            np.concatenate([s.truth for s in scores]),
            np.concatenate([s.answers for s in scores]),
        )
        return cls(
            truth,
            answers,
            scores[0].labels,
            scores[0].refuses,
            np.concatenate([s.deviations for s in scores]),
        )

    @property
    def given(self) -> NDArray[np.bool_]:
        return np.array([answer is not None for answer in self.answers], bool)

    @property
    def known(self) -> NDArray[np.bool_]:
        """The rows whose class the machine has learnt."""
        return np.array([label in self.labels for label in self.truth], bool)

    @property
    def errors(self) -> Floats:
        return np.asarray(self.answers[self.given].astype(float) - self.truth[self.given], float)

    def figures(self) -> dict[str, float | None]:
        """Shares, and for a quantity its errors. A figure that no row speaks for is None."""
        given = self.given
        if not self.labels:
            squared, variance = _mean(self.errors**2), self.truth[given].var() if given.any() else 0
            covered = np.abs(self.errors) <= COVERAGE[0.95] * self.deviations[given]
            return {
                "root mean square error": None if squared is None else squared**0.5,
                "R²": float(1 - squared / variance) if squared is not None and variance else None,
                "within the 95% error bar": None if np.isnan(self.deviations).all() else _mean(covered),
                "unanswered": _mean(~given),
            }
        known, right = self.known, self.answers == self.truth
        recalls = np.array([right[self.truth == label].mean() for label in set(self.truth[known])])
        return {
            "accuracy": _mean(right[known]),
            "mean over classes": _mean(recalls),
            "refused" if self.refuses else "unanswered": _mean(~given[known]),
            "strangers named": _mean(given[~known]),
        }

    def summary(self) -> str:
        figures, lost = self.figures(), int(np.sum(~self.given))
        parts = []
        if (error := figures.get("root mean square error")) is not None:
            explained = "" if figures["R²"] is None else f", R² {figures['R²']:.3f}"
            parts.append(f"root mean square error {error:.4g}{explained}")
        elif figures.get("accuracy") is not None:
            by_class = f", {figures['mean over classes']:.1%} as a mean over classes" * (len(self.labels) > 1)
            parts.append(f"accuracy {figures['accuracy']:.1%}{by_class}")
        if figures.get("refused") is not None:
            parts.append(f"{figures['refused']:.1%} of known ones are refused")
        elif lost and not self.refuses:
            parts.append(f"{counted(lost, 'row')} got no answer")
        if figures.get("strangers named") is not None:
            parts.append(f"{figures['strangers named']:.1%} of those of other classes get a name")
        return "; ".join(parts)

    def confusion(self) -> tuple[list[str], list[str], NDArray[np.int_]]:
        """The true classes, the answers, and the count of each pair. The last answer is unknown, or none."""
        counts = Counter(zip(self.truth, self.answers, strict=True))
        truths = sorted(set(self.truth), key=lambda label: (label not in self.labels, label))
        matrix = np.array([[counts[truth, answer] for answer in [*self.labels, None]] for truth in truths])
        return truths, [*self.labels, UNKNOWN if self.refuses else "no answer"], matrix

    def widening(self) -> float:
        """The factor by which the error bars must grow to cover what they claim; at least 1."""
        ratios = np.abs(self.errors) / np.maximum(self.deviations[self.given], np.finfo(float).tiny)
        if not len(ratios) or np.isnan(ratios).any():
            return 1.0
        return max(
            1.0, *(float(np.quantile(ratios, share, method="higher")) / n for share, n in COVERAGE.items())
        )


def on_features(section: Section) -> Machine:
    """The bundle's machine, taking examples as they are: a window's features in place of its readings."""
    bare: dict[str, Any] = {"windows": None, "codes": None, "columns": []} if section.has("windows") else {}
    return Machine(Section(section.fields | bare, section.where))


def margin_ratios(section: Section, x: Floats) -> Floats:
    """An open-set machine's best output over its margin, for each example: from 1 up it is accepted."""
    machine, part = on_features(section), section.child("machine").fields
    margins = np.ldexp(np.frombuffer(part["margins"], "<i8"), -part["fraction_bits"])
    scores = np.array([machine.scores(row) or -np.abs(margins) for row in x])
    return np.asarray(1 + (scores / np.maximum(np.abs(margins), np.finfo(float).tiny)).max(axis=1), float)


def _mean(values: NDArray[Any]) -> float | None:
    return float(np.mean(values)) if len(values) else None

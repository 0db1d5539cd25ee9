"""What a learner is fitted on: a log's good rows or its windows' features, and how to hold some out.

A bundle keeps its examples, so that `add` can fit again without the logs.
"""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankeye.bundle import Section
from rankeye.series.features import WindowFeatures
from rankeye_models.kernels import Floats, Indices
from rankeye_models.novelty import NORMAL
from rankeye_models.series import cut_windows, describe_windows
from rankeye_models.splitting import is_shuffled, numbered, progress, residuals, spaced, thinned
from rankeye_tools.tabular.logs import MAX_VALUES, Log
from rankeye_tools.terminal import counted

HELD_OUT = 0.2
MOST_IN_TURN = 5  # up to so many groups, each is held out in its turn
TUNING_FOLDS = 3
TUNING_STRETCHES = 15  # of each class's rows, which are dealt to the folds
WANDERING = 0.5  # the correlation between neighbouring rows, in a column that drifts
SPARED = 10  # a sample thins no class to less than the mean class's size over this
MOST_KEPT_VALUES = 1 << 18  # in a bundle's examples
LEVELS = 65535  # of a kept value, across its column

Split = tuple[Indices, Indices]  # training rows and held-out rows


@dataclass(frozen=True)
class Examples:
    """In time order within each class."""

    x: Floats
    y: NDArray[Any]  # labels as objects, or quantities
    groups: Indices  # rows that are held out together share a number; the numbers rise with time
    grouped_by: str  # "group", "file", or "row" if each stands alone
    overlap: int = 0  # how many of its neighbours on each side share readings with a window

    @classmethod
    def of(cls, log: Log, windows: dict[str, Any] | None) -> "Examples":
        y: NDArray[Any] = np.full(len(log.x), NORMAL, object)
        y = log.labels if log.labels is not None else y if log.quantities is None else log.quantities
        if windows is None:
            rows = np.flatnonzero(log.good)
            x, y, overlap = log.x[rows], y[rows], 0
        else:
            rows, x, y = _windows(log, y, windows)
            overlap = (windows["length"] - 1) // windows["step"]
        alone = cls(x, y, np.arange(len(x)), "row", overlap)
        if log.groups is not None:
            return replace(alone, groups=numbered(log.groups[rows]), grouped_by="group")
        # A class that lies in one file can only be held out by its rows.
        files, classes = log.files[rows], alone.classes
        several = np.bincount(np.unique(files * len(x) + classes) % len(x))[classes] > 1
        if not several.any():
            return alone
        return replace(alone, groups=numbered(np.where(several, -1 - files, alone.groups)), grouped_by="file")

    @property
    def labelled(self) -> bool:
        return self.y.dtype == object

    @cached_property
    def classes(self) -> Indices:
        places: dict[str, int] = {}
        return (
            np.array([places.setdefault(y, len(places)) for y in self.y])
            if self.labelled
            else np.zeros(len(self.y), np.intp)
        )

    def take(self, rows: NDArray[Any]) -> "Examples":
        return replace(self, x=self.x[rows], y=self.y[rows], groups=numbered(self.groups[rows]))

    def sample(self, most: int) -> "Examples":
        """About `most` examples, evenly spaced. Classes keep their shares, but rare ones are spared."""
        if len(self.x) <= most:
            return self
        sizes = np.bincount(self.classes)
        quotas = np.maximum(sizes * most // len(self.x), 1 + most // (SPARED * len(sizes)))
        return self.take(spaced(self.classes, quotas))

    def joined(self, new: "Examples") -> "Examples":
        """Both sets, interleaved so that the latest fifth of the whole is the latest fifth of each."""
        order = np.argsort(
            np.concatenate([progress(e.classes, e.groups) for e in (self, new)]), kind="stable"
        )
        groups = np.append(self.groups, new.groups + len(self.groups))
        kind = "row" if self.grouped_by == new.grouped_by == "row" else "file"
        return Examples(np.vstack([self.x, new.x]), np.append(self.y, new.y), groups, kind, new.overlap).take(
            order
        )

    def held_out(self) -> tuple[list[Split], str]:
        """The splits to score on, and in words how they were made. Too few rows or groups give none."""
        classes, count = self.classes, int(self.groups.max()) + 1
        if self.grouped_by == "group" and count <= MOST_IN_TURN:
            masks = [self.groups == group for group in range(count)]
            how = f"each of the {count} groups in turn"
        else:
            masks = [progress(classes, self.groups) > 1 - HELD_OUT + 1e-9]
            each = " of each class" if classes.max() else ""
            how = f"the latest {self.grouped_by}s{each}"
            if self.grouped_by != "row":
                how += f", whole: {counted(len(np.unique(self.groups[masks[0]])), self.grouped_by)}"
            elif is_shuffled(self.x, classes):
                how = f"the last fifth{each}, which is as good as random, since the rows are shuffled"
        return [split for mask in masks if (split := self._split(mask, classes))], how

    def tuning_folds(self) -> list[Split]:
        classes, folds = self.classes, self.groups
        if folds.max() >= TUNING_STRETCHES:
            folds = np.ceil(progress(classes, self.groups) * TUNING_STRETCHES).astype(np.intp)
        return [
            split for n in range(TUNING_FOLDS) if (split := self._split(folds % TUNING_FOLDS == n, classes))
        ]

    def _split(self, held: NDArray[np.bool_], classes: Indices) -> Split | None:
        held = held & np.isin(classes, classes[~held])  # a class cannot be held out altogether
        train = ~held
        if self.overlap:  # windows that share readings with held-out ones are not learnt from
            near = np.convolve(held, np.ones(2 * self.overlap + 1))[self.overlap : -self.overlap] > 0
            apart = ~near | ~np.isin(classes, classes[~near])
            train &= apart if self.grouped_by == "row" else True
        if not held.any() or train.sum() < 2:
            return None
        return np.flatnonzero(train), np.flatnonzero(held)

    def drifting_columns(self) -> list[int]:
        """Those that wander slowly within a class, and so will stand elsewhere on another day."""
        classes = self.classes
        centred, lag = residuals(self.x, classes)[np.argsort(classes, kind="stable")], self.overlap + 1
        alike = np.einsum("ij,ij->j", centred[lag:], centred[:-lag])
        drifting = alike > WANDERING * np.einsum("ij,ij->j", centred, centred)
        return np.flatnonzero(drifting).tolist() if len(centred) >= 30 else []

    def section(self) -> dict[str, Any]:
        """The bundle's `examples`. Large classes are thinned to fit."""
        kept = self.take(thinned(self.classes, max(MOST_KEPT_VALUES // self.x.shape[1], 1000)))
        fields = {"seen": len(self.x), "grouped_by": self.grouped_by, "rows": pack_rows(kept.x)}
        fields["labels"] = list(dict.fromkeys(kept.y)) if self.labelled else []
        answers = kept.classes.astype(float) if self.labelled else kept.y
        numbers = np.stack([answers, np.diff(kept.groups, prepend=0)])
        return fields | {"answers": zlib.compress(numbers.astype("<f8").tobytes())}

    @classmethod
    def read(cls, section: Section, width: int) -> "Examples":
        x, labels = unpack_rows(section.child("rows"), width), section.texts("labels")
        answers, steps = np.frombuffer(_inflated(section, "answers", 16 * len(x)), "<f8").reshape(2, -1)
        section.require(bool(np.all(np.abs([answers, steps]) < 1e150)), "answers must be finite")
        if labels:
            section.require(bool(np.isin(answers, np.arange(len(labels))).all()), "an answer is not a label")
            answers = np.array(labels, object)[answers.astype(np.intp)]
        return cls(
            x, answers, numbered(steps.cumsum()), section.choice("grouped_by", ("group", "file", "row"))
        )


def pack_rows(x: Floats) -> dict[str, Any]:
    """Rows as 16-bit levels of each column, compressed. Evenly spaced values are kept exactly."""
    lows, steps = x.min(axis=0), np.maximum(np.ptp(x, axis=0) / LEVELS, np.finfo(float).tiny)
    for j, column in enumerate((x - lows).T):
        gap = np.diff(np.unique(column)).min(initial=np.inf)
        if steps[j] < gap < np.inf and np.allclose(column / gap, np.rint(column / gap), rtol=0, atol=0.01):
            steps[j] = gap
    levels = np.rint((x - lows) / steps).astype("<u2")
    planes = np.stack([levels.T & 255, levels.T >> 8]).astype("u1")
    scales = {"lows": lows.astype("<f8").tobytes(), "steps": steps.astype("<f8").tobytes()}
    return {"count": len(x), **scales, "levels": zlib.compress(planes.tobytes())}


def unpack_rows(section: Section, width: int) -> Floats:
    count = section.integer("count", 1, MAX_VALUES // width)
    low, high = np.frombuffer(_inflated(section, "levels", 2 * count * width), "u1").reshape(2, width, count)
    lows, steps = (np.array(section.numbers(key, "d", width)) for key in ("lows", "steps"))
    section.require(bool(np.all(np.abs([lows, steps]) < 1e100)), "lows and steps must be finite")
    return np.asarray(lows + steps * (low + 256.0 * high).T, float)


def _inflated(section: Section, key: str, size: int) -> bytes:
    try:
        data = zlib.decompressobj().decompress(section.value(key, bytes), size + 1)
    except zlib.error:
        data = b""
    section.require(len(data) == size, f"{key} is damaged")
    return data


def _windows(log: Log, y: NDArray[Any], section: dict[str, Any]) -> tuple[Indices, Floats, NDArray[Any]]:
    """Each window's last row, features and answer. No window spans two files, groups or classes."""
    runtime, length, step = (
        WindowFeatures(Section(section, "the windows")),
        section["length"],
        section["step"],
    )
    # A row without a label or a group takes those of the last good row.
    good = log.good
    latest = np.maximum.accumulate(np.where(good, np.arange(len(y)), good.argmax()))
    stays = np.maximum(latest, np.searchsorted(log.files, log.files))  # but never from the file before
    marks = [log.files, *(mark[stays] for mark in (log.labels, log.groups) if mark is not None)]
    cuts = np.flatnonzero(np.any([(mark[1:] != mark[:-1]) for mark in marks], axis=0)) + 1
    runs = [run for run in np.split(np.arange(len(y)), cuts) if len(run) >= length]
    if not runs:
        raise ValueError(f"no file has {length:,} rows in a run of one class, so there is no window")
    ends = np.concatenate([run[length - 1 :: step] for run in runs])
    if len(ends) * runtime.count > MAX_VALUES:
        raise ValueError(
            f"{len(ends):,} windows pass the limit of {MAX_VALUES:,} values; give a longer --step"
        )
    x = np.vstack([describe_windows(runtime, cut_windows(log.x[run], length, step)) for run in runs])
    answers = y[stays][ends]
    if log.quantities is not None:
        answers = np.concatenate(
            [cut_windows(y[latest[run], None], length, step).mean(axis=(1, 2)) for run in runs]
        )
    usable = ~np.isnan(x[:, 0]) & (answers != "")
    if not usable.any():
        raise ValueError("every window has too many bad rows, or is out of the model's range")
    return stays[ends][usable], x[usable], answers[usable]

"""`CalibratedOpenSetSVC`: choose the metric and the kernel by cross-validation, then set the margins."""

import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_array, check_consistent_length

from rankeye_models.estimator import KernelEstimator, require_count
from rankeye_models.expansion import Expansion
from rankeye_models.kernels import Floats, Indices, named_kernel
from rankeye_models.novelty import NORMAL
from rankeye_models.novelty.machine import FittedMachine
from rankeye_models.novelty.margins import Calibration, HeldOut, calibrate
from rankeye_models.novelty.metric import (
    MOST_WHITENED,
    Metric,
    share_a_unit,
    standardising,
    unscaled,
    within_class,
)
from rankeye_models.progress import Bar
from rankeye_models.splitting import consecutive_folds, is_shuffled, numbered, thinned
from rankeye_models.svm.open_set import CollapseError, couple
from rankeye_models.svm.open_set_svc import choose_reject_label

FOLDS = 3  # few, so that held-out rows lie as far off in time as new ones will
SHUFFLED_FOLDS = 12  # many, so that each machine is nearly the final one
ENOUGH_HELD = 4000, 200  # shuffled rows in all, and of each class: more folds would hardly move a margin
LEAST_ROWS = 6
MOST_SEARCHED = 4000  # rows that settings are compared on
METRICS = {"standardised": (1.0, False), "within-class": (0.02, False), "whitened": (0.02, True)}
WIDTHS = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0)  # gamma, where rows lie 1 from their class's mean
COUPLINGS = (0.9, 0.0)
NEGLIGIBLE = 0.005  # of the cost; within it the first coupling wins, and then the widest, cheapest kernel
MADE_UP_WEIGHT = 0.2  # of made-up strangers beside real ones


@dataclass(frozen=True)
class Settings:
    metric: str | None
    gamma: float | str
    coupling: float


@dataclass(frozen=True, eq=False)
class Rows:
    x: Floats
    classes: Indices
    folds: Indices

    def take(self, rows: NDArray[Any]) -> "Rows":
        return Rows(self.x[rows], self.classes[rows], self.folds[rows])


class CalibratedOpenSetSVC(ClassifierMixin, KernelEstimator):  # type: ignore[misc]
    """An `OpenSetSVC` that needs no scaling or tuning, and refuses a chosen share of new known rows.

    Rows are taken to be in time order. Each third of each class is held out in turn, to compare metrics and
    kernel widths and then to set the margins. Each class also stands in for a stranger to the others.

    Parameters
    ----------
    false_alarms : float
        The share of new rows of the known classes that may be refused.
    metric : "auto", "standardised", "within-class", "whitened" or None
        How columns are scaled: to one deviation overall; to one within the classes; the same with their
        correlations undone; or not at all.
    gamma, coupling : "auto", or as in `OpenSetSVC`
        A number for `gamma` applies to standardised columns, unless `metric` says otherwise.
    nu, kernel, degree, coef0, reject_label, verbose : as in `OpenSetSVC`
        Here `nu` only shapes the classes. It does not set the share that is refused.
    max_samples : int
        The most rows learnt from. Past it, the largest classes are thinned evenly.

    Attributes
    ----------
    classes_, reject_label_, kernel_, coupling_, metric_name_, settings_ : as used
    metric_ : the learnt scaling, with a `transform` method
    support_vectors_, margins_ : the vectors after that scaling, and each class's margin
    false_alarms_ : the share of held-out known rows that was refused
    strangers_named_ : the share of held-out strangers that got a name, or None with one class and no
        `strangers`. They are those given or, failing that, each class as seen by a machine without it.
    held_out_ratios_ : for those known rows, and those strangers, the best class's output over its margin
    """

    def __init__(
        self,
        false_alarms: float = 0.05,
        *,
        metric: str | None = "auto",
        gamma: float | str = "auto",
        coupling: float | str = "auto",
        nu: float = 0.05,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        reject_label: Any = "auto",
        max_samples: int = 20_000,
        verbose: bool = False,
    ) -> None:
        self.false_alarms = false_alarms
        self.metric = metric
        self.gamma = gamma
        self.coupling = coupling
        self.nu = nu
        self.kernel = kernel
        self.degree = degree
        self.coef0 = coef0
        self.reject_label = reject_label
        self.max_samples = max_samples
        self.verbose = verbose

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        strangers: ArrayLike | None = None,
        settings: Settings | None = None,
    ) -> Self:
        """Learn the classes or, without `y`, the one class "normal".

        Rows with the same value in `groups`, such as one recording, are held out together. `strangers` are
        rows that must be refused. `settings` are the `settings_` of a fit on like rows, and save the search.
        """
        if not 0 < self.false_alarms <= 0.5:
            raise ValueError(f"false_alarms must be above 0 and at most 0.5, not {self.false_alarms}")
        if self.metric not in (*METRICS, "auto", None):
            raise ValueError(f"metric must be auto, {', '.join(METRICS)} or None, not {self.metric!r}")
        require_count("max_samples", self.max_samples)
        x, classes = self._labelled(X, np.full(len(check_array(X)), NORMAL) if y is None else y)
        if len(x) < LEAST_ROWS:
            raise ValueError(f"setting a margin takes at least {LEAST_ROWS} rows, not {len(x)} sample(s)")
        self.reject_label_ = choose_reject_label(self.reject_label, self.classes_, rejects=True)
        refuse = x[:0] if strangers is None else self._rows(strangers)
        self._drifting = groups is not None or not is_shuffled(x, classes)
        rows = Rows(x, classes, _folds(classes, groups, FOLDS))
        self.settings_ = settings = settings or self._search(
            rows.take(thinned(classes, MOST_SEARCHED)), refuse
        )
        if not self._drifting:
            rows = replace(rows, folds=_folds(classes, None, SHUFFLED_FOLDS))
        rows = rows.take(thinned(classes, self.max_samples))
        calibration = self._calibrate(settings, rows, refuse)
        machine = self._solve(settings, rows.x, rows.classes, refuse)
        if calibration.refused > 1.2 * self.false_alarms + 1 / len(rows.x):
            message = f"{calibration.refused:.0%} of held-out rows are refused, even at the loosest margin"
            warnings.warn(f"{message}: some lie far from all others, or among the strangers", stacklevel=2)
        self._machine, self.margins_ = machine, calibration.margins * machine.scales
        self.metric_, self.metric_name_ = machine.metric, settings.metric
        self.kernel_, self.coupling_, self.support_vectors_ = (
            machine.kernel,
            machine.coupling,
            machine.vectors,
        )
        self.false_alarms_ = calibration.refused
        real = len(calibration.named) > 1  # the first kind of stranger is made up
        self.strangers_named_ = calibration.named[-1] if real else None
        self.held_out_ratios_ = calibration.ratios[0], calibration.ratios[-1] if real else np.zeros(0)
        self.n_iter_ = 1
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        return self.expansion().predict(self.metric_.transform(self._rows(X)))

    def decision_function(self, X: ArrayLike) -> Floats:
        """A value for each row and class, which accepts the row where that is 0 or more."""
        return self.expansion().outputs(self.metric_.transform(self._rows(X)))

    def _expansion(self) -> Expansion:
        """It takes rows after `metric_`."""
        terms = self.kernel_, self.support_vectors_, self._machine.weights, -self.margins_
        return Expansion(*terms, "accepted", self.classes_, self.reject_label_, self.coupling_)

    def _search(self, rows: Rows, refuse: Floats) -> Settings:
        """Try each metric with each width, and then the best metric with the other coupling."""
        widths: list[Any] = list(WIDTHS) if self._tuned else ["scale" if self.gamma == "auto" else self.gamma]
        metrics = self._metrics(rows.x) if self.metric == "auto" else [self.metric]
        couplings: list[Any] = [self.coupling]
        if self.coupling == "auto":
            couplings = list(COUPLINGS) if len(self.classes_) > 1 else [0.0]
        costs: dict[Settings, float] = {}
        with Bar(self.verbose, len(widths) * (len(metrics) + len(couplings) - 1)) as bar:
            for coupling in couplings:
                for width, metric in product(widths, [_cheapest(costs).metric] if costs else metrics):
                    with suppress(CollapseError):
                        settings = Settings(metric, width, coupling)
                        costs[settings] = self._calibrate(settings, rows, refuse).cost(self.false_alarms)
                    bar.next_part()
                    bar.show(bar.finished, 0)
        if not costs:
            raise CollapseError(
                "the classes overlap too much for this coupling and kernel: lower the coupling"
            )
        return _cheapest(costs)

    @property
    def _tuned(self) -> bool:
        """Whether the kernel's width is ours to choose."""
        return bool(self.gamma == "auto" and self.kernel == "rbf")

    def _metrics(self, x: Floats) -> list[str | None]:
        if not self._tuned:
            return ["standardised"]
        metrics: list[str | None] = ["standardised", "within-class"]
        return metrics + ["whitened"] * (x.shape[1] <= MOST_WHITENED) + [None] * share_a_unit(x)

    def _solve(self, settings: Settings, x: Floats, classes: Indices, refuse: Floats) -> FittedMachine:
        if settings.metric is None:
            metric = unscaled(x) if self._tuned else Metric(np.zeros(x.shape[1]), np.ones(x.shape[1]))
        elif settings.metric == "standardised" and not self._tuned:
            metric = standardising(x)
        else:
            metric = within_class(x, classes, *METRICS[settings.metric])
        kernel = named_kernel(self.kernel, metric.transform(x), settings.gamma, self.degree, self.coef0)
        machine = FittedMachine.solve(x, classes, metric, kernel, self.nu, settings.coupling)
        return machine.refusing(refuse) if len(refuse) else machine

    def _calibrate(self, settings: Settings, rows: Rows, refuse: Floats) -> Calibration:
        """Set margins on each fold's strengths in a machine that is fitted on the other folds."""
        count, folds = len(self.classes_), np.unique(rows.folds)
        known, classes, scales, absent, made_up, given = [], [], [], [], [], []
        for fold, strangers in zip(folds, np.array_split(np.arange(len(refuse)), len(folds)), strict=True):
            # A class that has no rows outside this fold cannot be held out from it.
            held = (rows.folds == fold) & np.isin(rows.classes, rows.classes[rows.folds != fold])
            if not held.any():
                continue
            train, test = rows.take(~held), rows.take(held)
            machine = self._solve(settings, train.x, train.classes, np.delete(refuse, strangers, axis=0))
            sums = machine.sums(test.x)
            known.append(couple(sums, machine.coupling) / machine.scales)
            classes.append(test.classes)
            scales.append(machine.scales)
            absent.append(_without_own_class(sums, test.classes, machine.coupling) / machine.scales)
            made_up.append(machine.strengths(_made_up_strangers(test, rows)))
            given += [machine.strengths(refuse[strangers])] if len(strangers) else []
            sizes = np.bincount(np.concatenate(classes), minlength=count)
            plenty = sizes.sum() >= ENOUGH_HELD[0] and sizes.min() >= ENOUGH_HELD[1]
            if plenty and not self._drifting and not len(refuse):
                break
        real = [(np.vstack(kind), 1.0) for kind in (absent * (count > 1), given) if kind]
        made = np.vstack(made_up), MADE_UP_WEIGHT if real else 1.0
        held_out = HeldOut(np.vstack(known), np.concatenate(classes), np.mean(scales, axis=0), [made, *real])
        return calibrate(held_out, self.false_alarms, self._drifting)


def _cheapest(costs: dict[Settings, float]) -> Settings:
    least = min(costs.values())
    return next(settings for settings, cost in costs.items() if cost <= least + NEGLIGIBLE)


def _folds(classes: Indices, groups: ArrayLike | None, count: int) -> Indices:
    """Groups stay whole, unless that would leave no class with rows in two folds."""
    if groups is not None:
        check_consistent_length(classes, groups)
        folds = consecutive_folds(classes, numbered(np.asarray(groups)), count)
        if len(np.unique(folds * len(classes) + classes)) > classes.max() + 1:
            return folds
    if np.bincount(classes).max() < 2:
        raise ValueError("every class has one row, which leaves none to set a margin on")
    return consecutive_folds(classes, np.arange(len(classes)), count)


def _without_own_class(sums: Floats, classes: Indices, coupling: float) -> Floats:
    """The strengths that each row would have if its own class were not in the machine."""
    own = np.arange(sums.shape[1]) == classes[:, None]
    strengths = np.zeros_like(sums)
    if sums.shape[1] > 1:
        strengths[~own] = couple(sums[~own].reshape(len(sums), -1), coupling).ravel()
    return strengths


def _made_up_strangers(test: Rows, rows: Rows) -> Floats:
    """Held-out rows with a fault: one column, or about half of them, is taken from another row and jolted."""
    random = np.random.default_rng(0)
    x = test.x[np.arange(500) * len(test.x) // 500]
    columns = x.shape[1]
    others = np.take_along_axis(rows.x, random.integers(len(rows.x), size=x.shape), axis=0)
    others = others + random.normal(size=x.shape) * rows.x.std(axis=0) * random.choice([0.5, 2], (len(x), 1))
    changed = random.random(x.shape) < random.choice([0, 0.5], (len(x), 1))
    changed[np.arange(len(x)), random.integers(columns, size=len(x))] = True
    return np.where(changed, others, x)

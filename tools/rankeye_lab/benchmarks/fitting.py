"""Fitting the estimators, beside scikit-learn's libsvm and fastrvm."""

from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.metadata import version
from typing import Any

import numpy as np
from sklearn import svm
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.multiclass import OneVsRestClassifier

from rankeye_lab.benchmarks.bench import Bench
from rankeye_lab.benchmarks.table_data import THESIS_GAMMA, THESIS_NU, Split, load_split, thesis_digits
from rankeye_lab.benchmarks.tables import Table
from rankeye_lab.benchmarks.timing import compared, take_turns
from rankeye_models import RVC, RVR, SVC, SVR, OpenSetSVC

COLUMNS = ["rankeye", "Peer", "Score", "Peer's", "Vectors", "Peer's"]
FOLDS = 10
PEER_STEPS = 500  # of fastrvm for each class of satimage: with its default, a fit takes over five minutes


def support_vectors(bench: Bench) -> Iterator[Table]:
    table = Table("Fit", COLUMNS, f"The peer is scikit-learn {version('scikit-learn')}.")
    for name in "usps", "pendigits", "satimage":
        _compare(table, f"SVC, {name}", SVC(10), svm.SVC(C=10), load_split(bench.data, name), 5)
    _compare(table, "SVC, Pima", SVC(10), svm.SVC(C=10), load_split(bench.data, "pima").standardised(), 51)
    concrete = load_split(bench.data, "concrete")
    _compare(table, "SVR, concrete", SVR(10), svm.SVR(C=10), concrete, 11, _folds(concrete))
    ours = OpenSetSVC(THESIS_NU, gamma=THESIS_GAMMA)
    peer = OneVsRestClassifier(svm.NuSVC(nu=THESIS_NU, gamma=THESIS_GAMMA))
    times = _times(ours, peer, thesis_digits(bench.data), 3)
    distinct = set[int]().union(*(part.support_ for part in peer.estimators_))
    table.add("OpenSetSVC and six NuSVC, usps", [*times, "", "", str(len(ours.support_)), str(len(distinct))])
    yield table


def relevance_vectors(bench: Bench) -> Iterator[Table]:
    fastrvm = import_module("fastrvm")  # so that the other sections do not need it
    table = Table("Fit", COLUMNS, f"The peer is fastrvm {version('fastrvm')}.")
    concrete = load_split(bench.data, "concrete")
    _compare(table, "RVR, concrete", RVR(), fastrvm.RVR(fit_intercept=True), concrete, 5, _folds(concrete))
    pima = load_split(bench.data, "pima").standardised()
    for label, gamma in ("RVC, Pima", "scale"), ("RVC, Pima, gamma 0.04", 0.04):
        _compare(table, label, RVC(gamma=gamma), fastrvm.RVC(gamma=gamma, fit_intercept=True), pima, 21)
    satimage = load_split(bench.data, "satimage")
    satimage = satimage.trained_on(np.random.default_rng(0).permutation(len(satimage.x))[:2000])
    peer = fastrvm.RVC(fit_intercept=True, max_iter=PEER_STEPS)
    _compare(table, "RVC, 2,000 rows of satimage", RVC(), peer, satimage, 1)
    yield table


def _compare(
    table: Table,
    label: str,
    ours: Any,
    peer: Any,
    split: Split,
    repeats: int,
    folds: list[Split] | None = None,
) -> None:
    """Time both on `split`, and score them on its test rows, or over `folds`."""
    times = _times(ours, peer, split, repeats)
    scores, counts = [], []
    for model in ours, peer:
        trials = [(clone(model).fit(fold.x, fold.y), fold) for fold in folds] if folds else [(model, split)]
        scores.append(f"{np.mean([fitted.score(part.test_x, part.test_y) for fitted, part in trials]):.3f}")
        counts.append(str(len(set(model.support_ if hasattr(model, "support_") else model.relevance_))))
    table.add(label, [*times, *scores, *counts])


def _times(ours: Any, peer: Any, split: Split, repeats: int) -> list[str]:
    jobs: list[Callable[[int], object]] = [
        lambda _: ours.fit(split.x, split.y),
        lambda _: peer.fit(split.x, split.y),
    ]
    return compared(take_turns(jobs, range(repeats)))


def _folds(whole: Split) -> list[Split]:
    parts = KFold(FOLDS, shuffle=True, random_state=0).split(whole.x)
    return [Split(whole.x[train], whole.y[train], whole.x[test], whole.y[test]) for train, test in parts]

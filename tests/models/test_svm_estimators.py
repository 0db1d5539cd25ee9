"""SVC and SVR, with libsvm as the oracle."""

import math

import numpy as np
import pytest
from sklearn import svm
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.utils.estimator_checks import check_estimator

from rankeye_models import RVC, RVR, SVC, SVR, OpenSetSVC
from rankeye_models.kernels import Normalised, Polynomial

SETTINGS = [
    {},
    {"C": 20, "gamma": "auto"},
    {"kernel": "linear"},
    {"kernel": "poly", "degree": 2, "coef0": 1},
    {"kernel": lambda a, b: rbf_kernel(a, b, gamma=0.3)},
]


def blobs(count, size=300, spread=1.0):
    rng = np.random.default_rng(count)
    classes = rng.choice(count, size, p=np.arange(1, count + 1) / (count * (count + 1) / 2))
    return 1.5 * rng.normal(size=(count, 3))[classes] + spread * rng.normal(size=(size, 3)), classes


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("settings", [*SETTINGS, {"class_weight": "balanced"}, {"class_weight": {0: 5}}])
def test_svc_is_libsvms(count, settings):
    x, y = blobs(count)
    ours = SVC(tol=1e-7, **settings).fit(x, y)
    oracle = svm.SVC(tol=1e-7, decision_function_shape="ovo", **settings).fit(x, y)
    probes = 1.3 * x[::-1]
    expected = oracle.decision_function(probes).reshape(len(x), -1)
    assert ours.expansion().outputs(probes) == pytest.approx(expected, abs=2e-3)
    assert ours.predict(probes).tolist() == oracle.predict(probes).tolist()
    assert ours.support_.tolist() == oracle.support_.tolist()
    assert ours.n_support_.tolist() == oracle.n_support_.tolist()


def test_one_versus_rest():
    x, y = blobs(4)
    oracle = OneVsRestClassifier(svm.SVC(tol=1e-7)).fit(x, y)
    ours = SVC(multi_class="ovr", tol=1e-7).fit(x, y)
    assert ours.decision_function(x) == pytest.approx(oracle.decision_function(x), abs=1e-4)


def test_the_highest_score_is_the_prediction_even_in_a_tied_vote():
    x, y = blobs(5, spread=3)
    model, probes = SVC(C=100).fit(x, y), np.random.default_rng(0).normal(size=(3000, 3)) * 3
    votes = np.sort(model.expansion().votes(model.expansion().outputs(probes)))
    assert np.any(votes[:, -1] == votes[:, -2])
    assert model.decision_function(probes).argmax(axis=1).tolist() == model.predict(probes).tolist()


@pytest.mark.parametrize("settings", [*SETTINGS, {"epsilon": 0}, {"epsilon": 99}])
def test_svr_is_libsvms(settings):
    x, y = blobs(4)
    targets, weights = y + np.sin(x[:, 0]), 1 + y / 2
    ours = SVR(tol=1e-7, **settings).fit(x, targets, weights)
    oracle = svm.SVR(tol=1e-7, **settings).fit(x, targets, weights)
    assert ours.predict(x) == pytest.approx(oracle.predict(x), abs=2e-3)


def test_the_hard_margin_of_a_known_problem():
    model = SVC(math.inf, "linear").fit([[-3, 1], [0, 0], [0.002, 0], [5, 2]], list("aabb"))
    assert model.support_.tolist() == [1, 2]
    assert model.decision_function([[0, 7], [0.001, 0], [0.002, 0]]) == pytest.approx([-1, 0, 1], abs=1e-6)


def test_a_hard_margin_holds_every_row_or_is_refused():
    x, y = blobs(2, spread=2)
    outputs = SVC(math.inf, gamma=2).fit(x, y).decision_function(x)
    assert np.min(outputs * (2 * y - 1)) == pytest.approx(1, abs=2e-3)
    for rows, labels, kernel in (x, y, "linear"), (x[[0, 0, 1]], [0, 1, 1], "rbf"):
        with pytest.raises(ValueError, match="no hard margin"):
            SVC(math.inf, kernel).fit(rows, labels)


def test_the_half_angle_boundary_bisects_the_arc_between_the_margins():
    def circle(degrees):
        return np.column_stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])

    x, y = circle([-20, 20, -100, 100]), [1, 1, 0, 0]
    plain, moved = (SVC(math.inf, "linear", half_angle=h, tol=1e-9).fit(x, y) for h in (False, True))
    assert moved.decision_function(circle([60, -60])) == pytest.approx(0, abs=1e-6)
    assert plain.decision_function(circle([60])) > 0.1
    soft = [SVC(0.01, Normalised(Polynomial(1)), half_angle=h).fit(3 * x, y) for h in (False, True)]
    assert soft[0].intercept_ == soft[1].intercept_


@pytest.mark.parametrize("make", [SVC, SVR, RVC, RVR, OpenSetSVC])
def test_a_precomputed_kernel_is_split_both_ways_in_cross_validation(make):
    x, y = blobs(3, 120)
    given = cross_val_score(make(kernel="precomputed"), rbf_kernel(x, gamma=0.2), y, cv=2)
    assert given == pytest.approx(cross_val_score(make(gamma=0.2), x, y, cv=2), abs=0.02)


@pytest.mark.parametrize("make", [SVC, SVR, RVC, RVR, OpenSetSVC])
def test_progress_goes_to_standard_error_only_when_asked_for(make, capsys):
    make().fit(*blobs(3, 60))
    assert capsys.readouterr() == ("", "")
    make(verbose=True).fit(*blobs(3, 60))
    output, errors = capsys.readouterr()
    assert not output
    assert "fitting" in errors


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (SVC(C=0), "C must"),
        (SVC(C="1"), "C must"),
        (SVC(tol=-1), "tol must"),
        (SVC(multi_class="all"), "multi_class must"),
        (SVC(kernel="linear", half_angle=True), "half_angle needs"),
        (SVC(class_weight={0: 0}), "class 0 needs a positive weight"),
        (SVR(C=math.inf), "C must"),
        (SVR(epsilon=-1), "epsilon must"),
    ],
)
def test_bad_settings_are_named(model, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(*blobs(2, 20))


@pytest.mark.parametrize("model", [SVC(), SVC(multi_class="ovr"), SVR()], ids=repr)
def test_scikit_learns_conventions(model):
    # One check wants weights to equal repeats to 1e-7. As in libsvm, that needs a tight tolerance, and a
    # gamma that does not depend on the rows.
    results = check_estimator(model.set_params(gamma=0.5, tol=1e-10), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 45


def test_class_weights_go_by_labels_that_are_digits_as_text():
    x, y = np.arange(6.0)[:, None], np.array(list("000111"), object)
    assert SVC(class_weight={"1": 3}).fit(x, y).class_weight_.tolist() == [1, 3]
    with pytest.raises(ValueError, match="lacks"):
        SVC(class_weight={1: 3}).fit(x, y)

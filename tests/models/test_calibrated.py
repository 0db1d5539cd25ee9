import numpy as np
import pytest
from sklearn.base import clone

from rankeye_models import CalibratedOpenSetSVC, export
from rankeye_models.splitting import consecutive_folds, is_shuffled, thinned

CENTRES = np.array([[0, 0, 0], [8, 0, 0], [0, 8, 0]])
UNITS = [1e-3, 1, 1e4]


def blobs(count, classes=3, seed=0):
    y = np.arange(count) % classes
    return (CENTRES[y] + np.random.default_rng(seed).normal(size=(count, 3))) * UNITS, y


@pytest.mark.parametrize("rate", [0.02, 0.05, 0.2])
@pytest.mark.parametrize("classes", [1, 3])
def test_the_rate_of_false_alarms_holds_on_new_rows(rate, classes):
    model = CalibratedOpenSetSVC(rate).fit(*blobs(1200, classes))
    x, y = blobs(6000, classes, seed=1)
    assert 0.3 * rate < np.mean(model.predict(x) != y) < rate + 0.01  # 1,200 rows set it no more finely
    assert model.predict(np.array([[8, 8, 0], [0, 0, 9], [1e6, 0, 0]]) * UNITS).tolist() == [-1] * 3


def test_earlier_settings_are_kept_and_the_rate_holds_on_a_large_table():
    settings = CalibratedOpenSetSVC().fit(*blobs(300)).settings_
    model = CalibratedOpenSetSVC().fit(*blobs(9000), settings=settings)
    assert model.settings_ is settings and len(model.held_out_ratios_[0]) == 4500
    x, y = blobs(6000, seed=1)
    assert 0.015 < np.mean(model.predict(x) != y) < 0.055


def test_the_metric_finds_a_stranger_that_breaks_only_a_correlation():
    rng = np.random.default_rng(0)
    load = rng.normal(size=(900, 1))
    x = load + 0.03 * rng.normal(size=(900, 4))
    model = CalibratedOpenSetSVC().fit(x[:600])
    assert np.mean(model.predict(x[600:]) == "normal") > 0.92
    assert np.mean(model.predict(x[600:] + np.array([0.4, -0.4, 0, 0])) == "normal") < 0.02


def test_rows_that_drift_are_not_refused_later():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(750, 4)) + np.arange(750)[:, None] * [0.01, 0, 0, 0]
    assert np.mean(CalibratedOpenSetSVC().fit(x[:600]).predict(x[600:]) == "unknown") < 0.1


def test_given_strangers_are_refused_and_so_are_their_like():
    (x, y), rng = blobs(600), np.random.default_rng(1)
    near = ([0, 0, 2.3] + 0.2 * rng.normal(size=(200, 3))) * UNITS
    assert np.mean(CalibratedOpenSetSVC().fit(x, y).predict(near) >= 0) > 0.8
    model = CalibratedOpenSetSVC().fit(x, y, strangers=near[:100])
    assert export(model, None, x).machine().predict_many(near[:100]) == [None] * 100
    assert np.mean(model.predict(near[100:]) >= 0) < 0.1
    assert np.mean(model.predict(blobs(3000, seed=2)[0]) < 0) < 0.07


def test_the_estimate_of_strangers_named_follows_how_near_the_classes_lie():
    x, y = blobs(600)
    apart = CalibratedOpenSetSVC().fit(x, y).strangers_named_
    close = CalibratedOpenSetSVC().fit(x - 0.75 * CENTRES[y] * UNITS, y).strangers_named_
    assert apart < 0.01 and close > 0.5


@pytest.mark.parametrize("settings", [{}, {"gamma": 2.0}, {"metric": "whitened"}, {"coupling": 0.5}])
def test_a_bundle_gives_the_same_answers(settings):
    (x, y), (new, _) = blobs(300), blobs(1000, seed=1)
    model = clone(CalibratedOpenSetSVC(**settings)).fit(x, y)
    answers = [
        -1 if answer is None else answer for answer in export(model, None, x).machine().predict_many(new)
    ]
    assert np.mean(answers == model.predict(new)) >= 0.998


@pytest.mark.parametrize(
    ("settings", "rows", "cause"),
    [
        ({"false_alarms": 5}, 30, "false_alarms must"),
        ({"metric": "best"}, 30, "metric must"),
        ({}, 3, "6 rows"),
    ],
)
def test_bad_settings_are_named(settings, rows, cause):
    with pytest.raises(ValueError, match=cause):
        CalibratedOpenSetSVC(**settings).fit(*blobs(rows))


def test_folds_follow_time_within_each_class_and_keep_groups_whole():
    classes = np.repeat([0, 1], [6, 12])
    assert consecutive_folds(classes, np.arange(18), 3).tolist() == [
        0,
        0,
        1,
        1,
        2,
        2,
        *np.repeat([0, 1, 2], 4),
    ]
    groups = np.arange(18) // 3
    assert np.ptp(consecutive_folds(classes, groups, 3).reshape(-1, 3), axis=1).max() == 0
    assert np.bincount(classes[thinned(classes, 14)]).tolist() == [6, 8]


def test_shuffled_rows_are_told_from_a_log():
    walk, one = np.random.default_rng(0).normal(size=(500, 3)).cumsum(axis=0), np.zeros(500, int)
    assert not is_shuffled(walk, one) and is_shuffled(np.random.default_rng(1).permutation(walk), one)

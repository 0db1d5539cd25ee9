"""The thesis's own solvers (chapter 5), its online rule (chapter 6), and retraining one class (9.8.2)."""

import numpy as np
import pytest

from rankeye_models import OpenSetSVC
from rankeye_models.kernels import Gaussian
from rankeye_models.svm.open_set import solve_open_set
from rankeye_models.svm.stepwise import Method

CENTRES = np.array([[0, 0], [4, 0], [0, 4]])
STRANGERS = [[9, 9], [-5, -5], [4, 4]]


def blobs(size, seed=0):
    rng = np.random.default_rng(seed)
    classes = np.arange(3 * size) % 3
    return CENTRES[classes] + 0.6 * rng.normal(size=(3 * size, 2)), classes


def rejected(model):
    x, classes = blobs(1000, seed=9)
    return np.mean(model.class_decisions(x)[np.arange(len(x)), classes] < 0)


@pytest.mark.parametrize("pairs", ["maximum", "scan"])
@pytest.mark.parametrize("accuracy", ["full", "finite"])
@pytest.mark.parametrize("options", [{}, {"coupling": 0}, {"kernel": "linear"}, {"cache_size": 0.01}])
def test_every_method_reaches_the_same_optimum(pairs, accuracy, options):
    x, classes = blobs(60)
    expected = OpenSetSVC(0.1, **options).fit(x, classes)
    model = OpenSetSVC(0.1, pairs=pairs, accuracy=accuracy, **options).fit(x, classes)
    assert model.objective_ == pytest.approx(expected.objective_, rel=1e-3)
    assert np.bincount(model.support_classes_, model.dual_coef_) == pytest.approx(1)
    assert np.mean(model.predict(x + 0.1) == expected.predict(x + 0.1)) > 0.97


@pytest.mark.parametrize("pairs", ["maximum", "scan"])
def test_binary_multipliers_make_each_class_a_mean(pairs):
    x, classes = blobs(62)
    model = OpenSetSVC(0.1, pairs=pairs, accuracy="binary").fit(x, classes)
    assert model.dual_coef_.tolist() == [1 / 6] * 18
    assert model.objective_ > OpenSetSVC(6 / 62).fit(x, classes).objective_


@pytest.mark.parametrize("pairs", ["maximum", "scan"])
@pytest.mark.parametrize("epsilon", [1e-3, 1e-7])
def test_finite_accuracy_ends_on_its_grid_with_the_relaxed_conditions_met(pairs, epsilon):
    (x, classes), kernel = blobs(50), Gaussian(0.5)
    alpha = solve_open_set(x, classes, kernel, 0.1, method=Method(pairs, "finite", epsilon)).multipliers
    grid = 0.2 / (100 if epsilon == 1e-3 else 10**6)  # the first p past the bound 5.9
    assert alpha / grid == pytest.approx(np.round(alpha / grid), abs=1e-6)
    outputs = (np.where(classes[:, None] == classes, 1, -0.5) * kernel(x, x)) @ alpha
    d = outputs - np.array([np.sort(outputs[classes == c])[4] for c in range(3)])[classes]
    assert max(np.max(alpha * d), np.max((alpha - 0.2) * d)) <= epsilon


def test_partial_fit_is_the_rule_as_printed():
    (x, classes), kernel, rate, nu = blobs(300), Gaussian(0.5), 0.005, 0.1
    model = OpenSetSVC(nu, kernel=kernel, learning_rate=rate).partial_fit(x[:30], classes[:30])
    assert model.dual_coef_ == pytest.approx([0.1] * 30)
    w, rho = np.zeros((3, len(x))), model.margins_.copy()
    w[classes[:30], np.arange(30)] = 0.1
    for rows in np.arange(30, len(x)).reshape(-1, 3):
        theta = np.diag(kernel(x[rows], x) @ (w - (w.sum(axis=0) - w) / 2).T) < rho
        w *= 1 - rate * 3 / 2
        w[[0, 1, 2], rows] += theta * rate / nu * 3 / 2
        rho += rate - theta * rate / nu
    model.partial_fit(x[30:], classes[30:])
    assert model.margins_ == pytest.approx(rho)
    assert model.dual_coef_ == pytest.approx(w[w > 0])


@pytest.mark.parametrize("options", [{}, {"coupling": 0}, {"budget": 45}, {"kernel": 1e4 * Gaussian(0.5)}])
def test_the_online_rule_rejects_about_nu_and_every_stranger(options):
    model = OpenSetSVC(0.1, gamma=0.5, **options)
    for seed in range(8):
        model.partial_fit(*blobs(200, seed))
    assert len(model.dual_coef_) <= model.budget
    assert rejected(model) == pytest.approx(0.1, abs=0.05)
    assert model.predict([*CENTRES, *STRANGERS]).tolist() == [0, 1, 2, -1, -1, -1]


@pytest.mark.parametrize("budget", [2000, 400])
def test_partial_fit_names_no_more_strangers_than_fit_at_the_same_refusals(budget):
    (x, classes), (new, _) = blobs(1000), blobs(1000, seed=1)
    strangers = np.random.default_rng(2).uniform(-3, 7, (4000, 2))
    online = OpenSetSVC(gamma=0.5, budget=budget)
    for rows in np.split(np.arange(len(x)), 20):
        online.partial_fit(x[rows], classes[rows])
    named = []
    for model in online, OpenSetSVC(gamma=0.5).fit(x, classes):
        margin = np.quantile(model.class_decisions(new).max(axis=1), 0.05)
        named.append(np.mean(model.class_decisions(strangers).max(axis=1) >= margin))
    assert named[0] <= named[1] + 0.003


def test_rows_may_come_singly_and_classes_late():
    x, classes = blobs(250)
    names = np.array(["zoe", "max", "abigail"])
    model = OpenSetSVC(0.1, gamma=0.5)
    for row in np.argsort(classes == 2, kind="stable"):
        model.partial_fit(x[[row]], [str(names[classes[row]])])
    assert model.predict([*CENTRES, [9, 9]]).tolist() == [*names, "unknown"]


def test_a_repeated_row_is_held_once():
    x, classes = blobs(20)
    model = OpenSetSVC(0.3, gamma=0.5).partial_fit(np.tile(x, (30, 1)), np.tile(classes, 30))
    assert len(model.dual_coef_) == len(np.unique(model.support_vectors_, axis=0)) <= len(x)


def test_partial_fit_goes_on_from_fit_and_follows_a_drift():
    x, classes = blobs(100)
    model = OpenSetSVC(0.1, gamma=0.5, budget=60).fit(x, classes)
    before = model.expansion()
    assert model.predict([[4, -3]]) == -1
    for seed in range(20):
        model.partial_fit(blobs(100, seed)[0][classes == 1] - [0, 3], [1] * 100)
    assert model.predict([[4, -3], [0, 4]]).tolist() == [1, 2]
    assert before.predict(np.array([[4.0, -3]])) == -1


def test_retraining_changes_one_class_and_every_margin():
    x, classes = blobs(100)
    model = OpenSetSVC(0.1, gamma=0.5).fit(x, classes)
    others = model.dual_coef_[model.support_classes_ != 1].tolist()
    x, classes = np.vstack([x, x[classes == 1] + [2, 0]]), np.append(classes, [1] * 100)
    assert model.predict([[6.5, 0]]) == -1
    assert model.retrain(x, classes, 1).predict([[6.5, 0]]) == 1
    assert model.dual_coef_[model.support_classes_ != 1].tolist() == others
    outside = model.class_decisions(x)[np.arange(len(x)), classes] < 0
    assert np.all(np.bincount(classes, outside) <= 0.1 * np.bincount(classes))


def test_retraining_each_class_in_turn_reaches_the_joint_optimum():
    x, classes = blobs(100)
    model = OpenSetSVC(0.1, 0.5, gamma=0.2).fit(x[classes > 0], classes[classes > 0])
    for label in [0, 1, 2] * 6:
        model.retrain(x, classes, label)
    expected = OpenSetSVC(0.1, 0.5, gamma=0.2).fit(x, classes)
    assert model.class_decisions(x) == pytest.approx(expected.class_decisions(x), abs=1e-3)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m, x, y: m.retrain(x[y > 0], y[y > 0], 1), "no row of class 0"),
        (lambda m, x, y: m.retrain(x, y, 7), "no row of class 7"),
        (lambda m, x, y: m.retrain(x, np.append(y[1:], 5), 1), "5 is a new class too"),
        (lambda m, x, y: m.partial_fit(x, y.astype(str)), "string and number"),
        (lambda m, x, y: m.set_params(budget=2).partial_fit(x, y), "cannot hold 3 classes"),
        (lambda m, x, y: m.set_params(learning_rate=2).partial_fit(x, y), "learning_rate must"),
        (lambda m, x, y: m.set_params(kernel="precomputed").partial_fit(x, y), "use fit"),
        (lambda m, x, y: OpenSetSVC(accuracy="finite").fit(x, y), "one of the thesis's pairs"),
        (lambda m, x, y: OpenSetSVC(pairs="best").fit(x, y), "pairs must"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_the_model_as_it_was(call, cause):
    x, classes = blobs(20)
    model = OpenSetSVC().fit(x, classes)
    before = model.class_decisions(x)
    with pytest.raises(ValueError, match=cause):
        call(model, x, classes)
    assert np.array_equal(model.class_decisions(x), before)

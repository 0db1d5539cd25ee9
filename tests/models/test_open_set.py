import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import NuSVC, OneClassSVM
from sklearn.utils.estimator_checks import check_estimator

from rankeye_lab.benchmarks.table_data import thesis_digits
from rankeye_models import OpenSetSVC
from rankeye_models.kernels import Gaussian, Linear
from rankeye_models.svm.open_set import CollapseError, solve_open_set


def blobs(sizes, width=6, spread=0.5):
    rng = np.random.default_rng(0)
    classes = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    centres = rng.normal(size=(len(sizes), width))
    return centres[classes] + spread * rng.normal(size=(len(classes), width)), classes


def assert_optimal(x, classes, kernel, nu, coupling):
    """The primal (4.4), worked out from the solution, must meet the dual: that proves both optimal."""
    solution = solve_open_set(x, classes, kernel, nu, coupling)
    alpha, sizes = solution.multipliers, np.bincount(classes)
    upper = (1 / (nu * sizes))[classes]
    assert solution.converged
    assert np.all((alpha >= 0) & (alpha <= upper * (1 + 1e-12)))
    assert np.bincount(classes, alpha) == pytest.approx(1)
    signs = np.where(classes[:, None] == classes, 1, -coupling / max(1, len(sizes) - 1))
    outputs = (signs * kernel(x, x)) @ alpha
    assert solution.objective == pytest.approx(alpha @ outputs / 2, rel=1e-5)
    slack = np.maximum(solution.margins[classes] - outputs, 0)
    primal = solution.objective - solution.margins.sum() + upper @ slack
    assert primal == pytest.approx(-solution.objective, rel=1e-3)
    assert np.all(np.bincount(classes, slack > 0) <= nu * sizes)  # 4.19
    assert np.all(np.bincount(classes, alpha > 0) >= nu * sizes - 1e-9)
    return solution


@pytest.mark.parametrize("coupling", [0, 0.5, 1])
@pytest.mark.parametrize("nu", [0.001, 0.07, 0.5, 1])
@pytest.mark.parametrize("sizes", [[1], [1, 1], [300], [1, 30, 2], [100, 400, 200], [60] * 20], ids=str)
def test_the_solution_is_optimal(sizes, nu, coupling):
    assert_optimal(*blobs(sizes), Gaussian(0.2), nu, coupling)


def test_nu_for_each_class():
    x, classes = blobs([100, 100, 100])
    assert_optimal(x, classes, Gaussian(0.2), np.array([0.05, 0.3, 0.9]), 1)
    model = OpenSetSVC(nu={"c": 0.9, "a": 0.05, "b": 0.3}).fit(x, np.array(list("abc"))[classes])
    assert model.n_support_.tolist() == OpenSetSVC(nu=[0.05, 0.3, 0.9]).fit(x, classes).n_support_.tolist()


def test_duplicates():
    x, classes = blobs([20, 20, 1])
    assert_optimal(np.tile(x, (9, 1)), np.tile(classes, 9), Gaussian(0.2), 0.1, 1)
    assert_optimal(np.ones((300, 3)), np.zeros(300, int), Gaussian(0.2), 0.1, 1)


def test_steps_grow_in_proportion_to_the_classes():
    few = assert_optimal(*blobs([20] * 50, 32), Gaussian(0.01), 0.1, 1)
    many = solve_open_set(*blobs([20] * 500, 32), Gaussian(0.01), 0.1)
    assert many.converged
    assert many.steps < 12 * few.steps


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_tolerance_follows_the_kernels_scale(scale):
    x, classes = blobs([150, 150, 150], spread=0.2)
    assert_optimal(x * scale, classes, Linear(), 0.1, 1)
    assert_optimal(x, classes, Gaussian(1e-6), 0.1, 1)


def test_one_class_is_libsvms_one_class_machine():
    x, classes = blobs([400])
    ours = OpenSetSVC(nu=0.1, gamma=0.2, tol=1e-7).fit(x, classes)
    oracle = OneClassSVM(nu=0.1, gamma=0.2, tol=1e-8).fit(x)
    assert ours.decision_function(x)[:, 0] == pytest.approx(oracle.decision_function(x) / 40, abs=1e-6)


def test_two_equal_classes_are_libsvms_nu_machine():
    x, classes = blobs([200, 200], spread=1)
    ours = OpenSetSVC(nu=0.3, gamma=0.2, tol=1e-7, reject=False).fit(x, classes)
    oracle = NuSVC(nu=0.3, gamma=0.2, tol=1e-8).fit(x, classes)
    scaled = ours.decision_function(x) / ours.margins_.sum()
    assert scaled == pytest.approx(oracle.decision_function(x), abs=1e-4)


def test_a_collapse_is_reported_and_the_estimator_recovers():
    x, _ = blobs([200], width=2)
    x, classes = np.tile(x, (2, 1)), np.repeat([0, 1], 200)
    with pytest.raises(CollapseError, match="w = 0"):
        solve_open_set(x, classes, Gaussian(1))
    with pytest.warns(ConvergenceWarning, match="collapses"):
        model = OpenSetSVC().fit(x, classes)
    assert model.coupling_ == 0.5
    assert np.mean(model.predict(x) >= 0) >= 0.95
    assert model.predict([[50, 50]]) == -1
    with pytest.raises(CollapseError):
        OpenSetSVC(kernel="linear").fit(x - x.mean(axis=0), classes)


@pytest.mark.parametrize(
    ("labels", "options", "stranger"),
    [
        ([0, 1], {}, -1),
        ([-1, 1], {}, -2),
        (np.array([3, 200], np.uint8), {}, -1),
        ([False, True], {}, -1),
        (["al", "bo"], {}, "unknown"),
        (["al", "bo"], {"reject_label": None}, None),
        (["al", "bo"], {"reject_label": -1}, -1),
        ([0, 1], {"reject_label": "nobody"}, "nobody"),
    ],
)
def test_one_example_each_is_accepted_and_a_stranger_is_not(labels, options, stranger):
    model = pickle.loads(pickle.dumps(OpenSetSVC(**options).fit([[0, 0], [1, 1]], labels)))
    assert model.predict([[0, 0], [1, 1], [9, -9]]).tolist() == [*labels, stranger]
    assert model.decision_function([[0, 0]]).shape == (1, 2)


def test_every_way_to_give_a_kernel_agrees():
    x, classes = blobs([150, 150, 20])
    probes = x[:9] + 0.3
    expected = OpenSetSVC(gamma=0.2).fit(x, classes).decision_function(probes)
    for kernel in Gaussian(0.1) * Gaussian(0.1), lambda a, b: rbf_kernel(a, b, gamma=0.2):
        model = OpenSetSVC(kernel=kernel).fit(x, classes)
        assert model.decision_function(probes) == pytest.approx(expected, abs=1e-4)
    model = OpenSetSVC(kernel="precomputed").fit(rbf_kernel(x, gamma=0.2), classes)
    assert model.decision_function(rbf_kernel(probes, x, gamma=0.2)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"nu": 0}, "nu must"),
        ({"nu": 1.1}, "nu must"),
        ({"nu": [0.1] * 3}, "one number, or 2"),
        ({"nu": {0: 0.1}}, "no value for class 1"),
        ({"coupling": 2}, "coupling must"),
        ({"gamma": -1}, "gamma must"),
        ({"gamma": "wide"}, "gamma must"),
        ({"tol": 0}, "tol must"),
        ({"kernel": "cubic"}, "kernel must"),
        ({"kernel": "precomputed"}, "must be square"),
        ({"kernel": lambda a, b: a}, "returned shape"),
        ({"kernel": lambda a, b: a @ b.T * np.nan}, "not numbers"),
        ({"reject_label": 1}, "both a class and the reject label"),
    ],
)
def test_bad_settings_are_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        OpenSetSVC(**options).fit(*blobs([5, 5]))


@pytest.mark.filterwarnings("ignore:the classes overlap")
def test_scikit_learns_conventions():
    results = check_estimator(OpenSetSVC(reject=False), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 45


def test_solving_and_quantising_import_neither_scikit_learn_nor_scipy():
    code = "import sys, rankeye_models.svm.open_set, rankeye_models.quantise; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"sklearn", "scipy"} & set(loaded.split())


@pytest.mark.parametrize(
    ("coupling", "counts", "objective"),
    [
        (1, [74, 245, 580], 0.1887435532),
        (0.5, [185, 248, 569], 0.3131389536),
        (0, [683, 225, 515], 0.3890540575),
    ],
)
def test_the_thesis_usps_task(shared, coupling, counts, objective):
    task = thesis_digits(shared)
    model = OpenSetSVC(coupling=coupling, gamma=5).fit(task.x, task.y)
    accepted = model.decision_function(task.test_x) > 0
    own = task.test_y[:, None] == model.classes_
    found = [np.sum(accepted & ~own), np.sum(own & ~accepted), len(model.support_)]
    assert found == pytest.approx(counts, abs=3)
    assert model.objective_ == pytest.approx(objective, rel=1e-5)

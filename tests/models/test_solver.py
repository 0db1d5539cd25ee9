"""The solver against libsvm, on each problem that it is meant to serve."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from sklearn.svm import SVC, SVR, OneClassSVM

from rankeye_models.kernels import Gaussian, Linear, Polynomial
from rankeye_models.svm.solver import Problem, Solver
from rankeye_models.svm.working_set import Largest

KERNELS = {
    "rbf": (Gaussian(0.3), {"kernel": "rbf", "gamma": 0.3}),
    "linear": (Linear(), {"kernel": "linear"}),
    "poly": (Polynomial(2, 0.2, 1), {"kernel": "poly", "degree": 2, "gamma": 0.2, "coef0": 1}),
}
each_kernel = pytest.mark.parametrize(("kernel", "named"), KERNELS.values(), ids=KERNELS)
each_size = pytest.mark.parametrize("size", [40, 700])  # one working set, and many


def table(size, width=4):
    rng = np.random.default_rng(size)
    x = rng.normal(size=(size, width)) * 2 / width**0.5
    return x, np.sin(2 * x[:, 0]) + x[:, 1] + rng.normal(size=size) / 4


def classification(x, target, kernel, c=2.0):
    signs = np.where(target > 0, 1.0, -1.0)
    bounds = np.minimum(0, c * signs), np.maximum(0, c * signs)
    return Problem(kernel.gram(x), np.zeros(len(x)), *bounds, -signs, np.array([0, len(x)]))


def solved(problem, tolerance=1e-7, **options):
    solver = Solver(problem, tolerance, **options)
    assert solver.run(tolerance)
    assert np.all((problem.lower <= solver.alpha) & (solver.alpha <= problem.upper))
    assert solver.alpha.sum() == pytest.approx(problem.start.sum(), abs=1e-8)
    return solver


def outputs(solver, kernel, x):
    return kernel(x, x) @ solver.alpha - solver.multipliers.level(0)


@each_kernel
@each_size
def test_classification(kernel, named, size):
    x, target = table(size)
    solver = solved(classification(x, target, kernel))
    oracle = SVC(C=2, tol=1e-7, **named).fit(x, target > 0)
    assert outputs(solver, kernel, x) == pytest.approx(oracle.decision_function(x), abs=1e-3)
    assert np.flatnonzero(solver.alpha).tolist() == sorted(oracle.support_)


@each_kernel
@each_size
@pytest.mark.parametrize("epsilon", [0, 0.2, 50])
def test_regression(kernel, named, size, epsilon):
    x, target = table(size)
    bound, edges = np.ones(size), np.array([0, size])
    solver = solved(Problem(kernel.gram(x), 0 * bound, -bound, bound, -target, edges, epsilon=epsilon))
    oracle = SVR(C=1, epsilon=epsilon, tol=1e-7, **named).fit(x, target)
    assert outputs(solver, kernel, x) == pytest.approx(oracle.predict(x), abs=1e-3)
    beta, vectors = oracle.dual_coef_[0], oracle.support_
    cost = beta @ kernel(x[vectors], x[vectors]) @ beta / 2 - beta @ target[vectors]
    assert solver.objective() == pytest.approx(cost + epsilon * np.abs(beta).sum(), rel=1e-6)


@each_size
def test_one_class(size):
    x, _ = table(size)
    zeros, kernel = np.zeros(size), Gaussian(0.3)
    solver = solved(Problem(kernel.gram(x), zeros + 0.2, zeros, zeros + 1, zeros, np.array([0, size])))
    oracle = OneClassSVM(nu=0.2, gamma=0.3, tol=1e-7).fit(x)
    assert outputs(solver, kernel, x) == pytest.approx(oracle.decision_function(x), abs=1e-4)


def test_the_bias_without_a_free_multiplier():
    x, target = table(40)
    target -= np.median(target)
    solver = solved(classification(x, target, Linear(), c=1e-4))
    assert np.all(np.abs(solver.alpha) == 1e-4)
    assert -solver.multipliers.level(0) == pytest.approx(
        SVC(C=1e-4, kernel="linear").fit(x, target > 0).intercept_[0], 1e-4
    )


@pytest.mark.parametrize("width", [4, 80])
@pytest.mark.parametrize("megabytes", [0, 0.1])
def test_a_small_cache_changes_only_the_time(width, megabytes):
    x, target = table(600, width)
    problem = classification(x, target, Gaussian(0.3))
    roomy, cramped = solved(problem), solved(problem, cache_size=megabytes)
    assert cramped.cache.rows.nbytes <= max(megabytes * 2**20, 600 * 8)
    assert cramped.cache.computed > roomy.cache.computed
    assert cramped.alpha == pytest.approx(roomy.alpha, abs=1e-3)


@pytest.mark.parametrize(("gamma", "offset", "c"), [(0.3, 0, 2), (0.3, 1e7, 2), (3e3, 0, 2), (0.3, 0, 1e5)])
@pytest.mark.parametrize("tolerance", [1e-3, 1e-6])
def test_single_precision_never_costs_the_tolerance(gamma, offset, c, tolerance):
    x, target = table(400)
    problem = classification(x + offset, target, Gaussian(gamma), c)
    solver = solved(problem, tolerance)
    exact = np.exp(-gamma * ((x[:, None] + offset - (x + offset)) ** 2).sum(axis=2)) @ solver.alpha
    assert solver.gradient == pytest.approx(exact + problem.linear, abs=tolerance)


def test_solving_keeps_no_memory():
    problem = classification(*table(2000), Gaussian(0.3))
    solved(problem, 1e-3)
    tracemalloc.start()
    solved(problem, 1e-3)
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < problem.start.nbytes


def test_progress_is_reported_and_can_interrupt():
    def interrupt(steps, gap, goal):
        assert gap > goal == 1e-3
        if steps:
            raise KeyboardInterrupt

    solver = Solver(classification(*table(700), Gaussian(0.3)), 1e-3, progress=interrupt)
    with pytest.raises(KeyboardInterrupt):
        solver.run(1e-3)


def test_a_kernel_that_overflows_is_an_error():
    x, target = table(40)
    with pytest.raises(ValueError, match="scale the inputs"), np.errstate(all="ignore"):
        solved(classification(x * 1e100, target, Polynomial(5)))


@pytest.mark.parametrize("size", [1, 2, 7, 64, 500])
def test_the_heap_keeps_the_largest(size):
    scores = np.random.default_rng(size).normal(size=200)
    largest = Largest(size)
    for item, score in enumerate([*scores, -np.inf]):
        largest.offer(score, item)
    assert sorted(largest.items) == sorted(np.argsort(-scores)[:size])


@pytest.mark.parametrize("right", [True, False])
def test_a_guess_at_the_support_vectors_changes_only_the_way_to_the_optimum(right):
    problem = classification(*table(700), Gaussian(0.3))
    plain = solved(problem)
    guessed = solved(replace(problem, likely=np.flatnonzero((plain.alpha != 0) == right).tolist()))
    assert guessed.objective() == pytest.approx(plain.objective(), rel=1e-9)
    assert not right or guessed.cache.computed < plain.cache.computed

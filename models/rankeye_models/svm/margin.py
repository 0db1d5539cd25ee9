"""The lecture's two duals, on `solver`: the maximum margin between two classes, and ε-insensitive regression.

Each gives y(x) = Σ_i weights_i k(x, x_i) + bias. `costs` holds each row's C, and may be infinite.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rankeye_models.kernels import Floats, Gram
from rankeye_models.svm.solver import Problem, Progress, Solver

NARROWEST = 1e-5  # a hard margin under this share of the points' spread in feature space counts as none


@dataclass(frozen=True)
class Solution:
    weights: Floats  # one for each row; zero except on support vectors
    bias: float
    norm: float  # ‖w‖
    steps: int
    converged: bool


def separate(
    gram: Gram,
    signs: Floats,
    costs: Floats,
    tol: float,
    cache_size: float,
    progress: Progress,
    likely: Sequence[int] = (),
) -> Solution:
    """Minimise ½‖w‖² + Σ costs_i max(0, 1 - signs_i y(x_i)). The `likely` rows are tried first."""
    lower, upper = np.minimum(0, signs * costs), np.maximum(0, signs * costs)
    problem = Problem(
        gram, np.zeros(len(signs)), lower, upper, -signs, np.array([0, len(signs)]), likely=likely
    )
    solver = Solver(problem, tol, cache_size, progress)
    if np.isfinite(costs).all():
        return _solution(solver, solver.run(tol))
    variance, resolution = gram.variance()

    def tolerance() -> float:
        # Twice ‖w‖/Σ|α| is the distance between a point of each class's hull, so it bounds the margin.
        if _norm(solver) < np.abs(solver.alpha).sum() * np.sqrt(NARROWEST**2 * variance + resolution):
            raise ValueError("no hard margin separates the classes: give a finite C, or a narrower kernel")
        return tol

    return _solution(solver, solver.run(tolerance))


def regress(
    gram: Gram,
    targets: Floats,
    costs: Floats,
    epsilon: float,
    tol: float,
    cache_size: float,
    progress: Progress,
) -> Solution:
    """Minimise ½‖w‖² + Σ costs_i max(0, |y(x_i) - targets_i| - epsilon)."""
    edges = np.array([0, len(targets)])
    problem = Problem(gram, np.zeros(len(targets)), -costs, costs, -targets, edges, epsilon=epsilon)
    solver = Solver(problem, tol, cache_size, progress)
    return _solution(solver, solver.run(tol))


def at_half_angle(solution: Solution) -> Solution:
    """Move the boundary midway between the margins along the unit sphere (2.22 of Borer's thesis).

    A soft margin may miss the sphere. There is no angle then, and the bias stays.
    """
    if abs(solution.bias) + 1 > solution.norm:
        return solution
    angles = np.arccos((solution.bias + np.array([1, -1])) / solution.norm)
    return replace(solution, bias=float(solution.norm * np.cos(angles.mean())))


def _norm(solver: Solver) -> float:
    return float(np.sqrt(max(0.0, solver.alpha @ (solver.gradient - solver.problem.linear))))


def _solution(solver: Solver, converged: bool) -> Solution:
    return Solution(solver.alpha.copy(), -solver.multipliers.level(0), _norm(solver), solver.steps, converged)

"""Solve a problem with CVXPY, group by group, and believe the answer only as far as its duality gap."""

import numpy as np

from bgsc import _inputs
from bgsc._errors import ConvergenceError, InfeasibleError
from bgsc._partition import members
from bgsc._problem import Problem
from bgsc._solution import Solution
from bgsc.reference._backends import ladder
from bgsc.reference._blocks import require_small
from bgsc.reference._conditioning import Conditioned
from bgsc.reference._group import Group


def solve(problem: Problem, *, lifted: bool = False, tol: float = 1e-8, solver: str | None = None) -> Solution:
    """Solve a problem with any p, until every group's relative duality gap is within `tol`.

    Args:
        problem: In any form, with either penalty. Rows × atoms × signals may be up to 20 million.
        lifted: Whether to solve the vectorised program over the explicit D′ (Eq. 4 and 6).
        tol: The relative duality gap to reach.
        solver: The name of a CVXPY solver. By default Clarabel is used, and SCS where Clarabel falls short.

    Raises:
        ConvergenceError: A group missed `tol`. The error carries the best solution.
        InfeasibleError: No coefficients meet the constraint of the exact or bounded form.
    """
    require_small(problem)
    lifted, tol, backends = _inputs.flag("lifted", lifted), _inputs.tolerance(tol), ladder(solver)
    dictionary, X = Conditioned(problem), problem.X.reshape(len(problem.D), -1)
    groups = [(signals, Group(problem, dictionary, X[:, signals])) for signals in members(problem.groups)]
    for g, (signals, group) in enumerate(groups):
        if not problem.lam and group.least_residual > (problem.max_residual or 0) + tol * np.linalg.norm(X[:, signals]):
            raise InfeasibleError(g, group.least_residual)

    C, Theta = np.empty((problem.D.shape[1], X.shape[1])), np.empty(X.shape)
    active = np.zeros((len(problem.weights), len(groups)), dtype=bool)
    for g, (signals, group) in enumerate(groups):
        for backend in backends:
            if not group.gap <= tol:
                group.improve(backend, lifted)
        C[:, signals], Theta[:, signals] = dictionary.coefficients(group.Y, X[:, signals]), group.dual()
        active[dictionary.labels, g] = group.active(tol)
        for label in np.flatnonzero(problem.weights == 0):
            atoms = problem.blocks == label
            size = np.linalg.norm(problem.D[:, atoms] @ C[atoms][:, signals])
            active[label, g] = size > tol * np.linalg.norm(X[:, signals])

    gaps, tail = np.array([group.gap for _, group in groups]), problem.X.shape[1:]
    solution = Solution(
        coef=C.reshape(-1, *tail),
        objective=sum(group.upper + group.constant for _, group in groups),
        gap=float(gaps.max()),
        dual=Theta.reshape(-1, *tail),
        active_blocks=active,
    )
    if not solution.gap <= tol:
        raise ConvergenceError(
            f"With {' and '.join(sorted({backend.solver for backend in backends}))}, group {gaps.argmax()} reached a "
            f"relative gap of {solution.gap:.2g}, not tol={tol:g}. Raise tol, or name another solver.",
            solution,
        )
    return solution

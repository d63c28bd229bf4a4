"""Solve a problem with CVXPY, group by group, and believe the answer only as far as its duality gap."""

import warnings

import numpy as np

from bgsc import _inputs
from bgsc._errors import ConvergenceError, IllPosedWarning, InfeasibleError
from bgsc._partition import members
from bgsc._precision import DOUBLE
from bgsc._problem import Problem
from bgsc._solution import Solution
from bgsc.reference._backends import Backend, ladder
from bgsc.reference._bounds import UNDERFLOW_GAP, Bounds
from bgsc.reference._conic import candidates
from bgsc.reference._limits import require_small
from bgsc.reference._presolve import PresolvedDictionary, PresolvedGroup
from bgsc.reference._representers import entrywise_norm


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

    Warns:
        IllPosedWarning: The answer depends on a numerical rank that is unclear.
    """
    require_small(problem)
    lifted, tol, backends = _inputs.flag("lifted", lifted), _inputs.tolerance(tol), ladder(solver)
    dictionary = PresolvedDictionary(problem)
    if dictionary.unclear:
        warnings.warn(IllPosedWarning(), stacklevel=2)
    X = problem.X.reshape(len(problem.D), -1)
    groups = [PresolvedGroup(dictionary, X[:, signals]) for signals in members(problem.groups)]
    for g, group in enumerate(groups):
        if not group.feasible(tol):
            raise InfeasibleError(g, group.least_residual)

    parts = [_solve_group(group, backends, lifted, tol) for group in groups]
    gaps = np.array([part.gap for part in parts])
    order = np.argsort(np.argsort(problem.groups, kind="stable"))
    solution = Solution(
        coef=np.hstack([part.coef for part in parts])[:, order].reshape(-1, *problem.X.shape[1:]),
        objective=sum(part.objective for part in parts),
        gap=float(gaps.max()),
        dual=np.hstack([part.dual for part in parts])[:, order].reshape(problem.X.shape),
        active_blocks=np.column_stack([part.active_blocks for part in parts]),
    )
    if solution.gap == UNDERFLOW_GAP:
        raise ConvergenceError(
            f"The objective of group {gaps.argmax()} underflows. Scale X up, or use the exact form for a tiny lam.",
            solution,
        )
    if not solution.gap <= tol:
        raise ConvergenceError(
            f"With {' and '.join(sorted({backend.solver for backend in backends}))}, group {gaps.argmax()} reached a "
            f"relative gap of {solution.gap:.2g}, not tol={tol:g}. Raise tol, or name another solver.",
            solution,
        )
    return solution


def _solve_group(group: PresolvedGroup, backends: list[Backend], lifted: bool, tol: float) -> Solution:
    bounds = Bounds(group.reduced)
    for attempts, backend in enumerate(backends):
        # What no block reaches can dwarf the rest of the objective. It counts only once a solver has had a try.
        if bounds.gap(group.constant if attempts else 0) <= tol or bounds.underflows():
            break
        if found := candidates(group.reduced, bounds.upper, backend, lifted):
            bounds.update_upper(found[0])
            bounds.update_lower(found[1])

    C = group.coefficients(bounds.Y)
    Theta = group.dual(bounds.theta)
    presolve_error = DOUBLE**2 * np.vdot(group.terms(C), np.abs(Theta))  # Θ is the optimum's derivative in X.
    active = group.active_unpenalised(C, tol)
    active[group.dictionary.labels] = bounds.active(tol)
    return Solution(
        coef=C,
        objective=_objective(group, C),
        gap=max(bounds.gap(group.constant, presolve_error), group.violation(C)),
        dual=Theta,
        active_blocks=active,
    )


def _objective(group: PresolvedGroup, C: np.ndarray) -> float:
    """The objective at C as it was rounded."""
    dictionary, problem = group.dictionary, group.dictionary.problem
    parts = [C[atoms] for atoms in dictionary.atoms]
    if problem.reconstructed:
        parts = [span.fit(part) for span, part in zip(dictionary.spans, parts, strict=True)]
    penalty = problem.weights[dictionary.labels] @ [entrywise_norm(part, problem.p) for part in parts]
    if not problem.lam:
        return float(penalty)
    R = group.residual(C).high
    return float(np.vdot(R, R) / 2 + problem.lam * penalty)

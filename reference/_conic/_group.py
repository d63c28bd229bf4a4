"""Solve one group of a problem with further terms, as a cone program."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache, partial
from itertools import product
from typing import Any

import cvxpy as cp
import numpy as np

from bgsc._precision import DOUBLE
from bgsc._solution import Solution
from bgsc.reference import _program
from bgsc.reference._complex import constant, variable
from bgsc.reference._conic._clarabel import REFINED, UNEQUILIBRATED, Point, Settings
from bgsc.reference._conic._cone_program import ConeProgram, compiled, from_parts
from bgsc.reference._conic._solve import ZEROING_COST, Bounds, active_blocks, relative_gap, sparsest_point
from bgsc.reference._penalty import Penalty, p_norm
from bgsc.reference._solver._backends import Backend
from bgsc.reference._solver._cut import FurtherCut
from bgsc.reference._solver._presolve._unpenalised import LAST_PLACES
from bgsc.reference._solver._variables import Variables

# Clarabel can stall just short of the tolerance, and every attempt from that point stalls too. Other settings from the
# start take another path.
RESTARTS = ((REFINED, REFINED), (UNEQUILIBRATED, UNEQUILIBRATED))


def solve_group(cut: FurtherCut, backend: Backend | None, lifted: bool, tol: float) -> Solution:
    """The problem has one group, and is feasible. Without a `backend`, Clarabel solves it."""
    if (Z := _costless_optimum(cut)) is not None:
        return _solution(cut, Z, Theta=np.zeros_like(cut.least_squares.X), gap=0.0)
    solutions = []
    with np.errstate(all="ignore"):
        variables = Variables(cut)
        program = cache(partial(_cone_program, cut, variables, lifted))
        for first, approx in _starts(cut.problem.p, backend):
            solutions.append(_solve(variables, program(approx), backend, first, tol))
            if solutions[-1].gap <= tol:
                break
    return min(solutions, key=lambda solution: solution.gap)


def _starts(p: float, backend: Backend | None) -> Iterable[tuple[tuple[Settings, ...], bool]]:
    """The first settings of each solve, and whether it approximates p. Power cones are exact, but fail more often."""
    if backend:
        return [((), True)]
    return product([(), *RESTARTS], [False] if p in (1, 2, np.inf) else [False, True])


def _costless_optimum(cut: FurtherCut) -> np.ndarray | None:
    """Free coefficients that meet the bound, or give X to its last places. No interior point reaches that optimum."""
    fit, least_squares = cut.free_fit, cut.least_squares
    if fit.least_residual <= (cut.problem.max_residual or 0):
        return fit.Z
    contributions = np.abs(fit.Z) * p_norm(least_squares.A, 2, axis=0)[:, None]
    for near_zero in (DOUBLE, DOUBLE**1.5, 0):  # A coefficient that should be 0 is only near it.
        Z = np.where(contributions > near_zero * contributions.max(axis=0), fit.Z, 0)
        misfit = np.sqrt(least_squares.W) * np.abs(least_squares.residual(Z))
        if (misfit <= LAST_PLACES * least_squares.terms(Z)).all():
            return Z
    return None


def _solve(
    variables: Variables, program: ConeProgram, backend: Backend | None, first: tuple[Settings, ...], tol: float
) -> Solution:
    cut = variables.cut
    bounds = Bounds(program, ZEROING_COST * tol, backend, first)
    if bounds.best is None:
        return _solution(cut, cut.free_fit.Z, Theta=np.zeros_like(cut.least_squares.X), gap=1.0)
    # The coefficients that were made zero may cost nothing, and still be needed to meet the constraint.
    for x, upper in (sparsest_point(cut.problem, program, bounds, tol), (bounds.best.x, bounds.upper)):
        Z = variables.back(from_parts(x[program.coef], cut.problem._is_complex))
        gap = max(relative_gap(upper, bounds.lower), relative_gap(program.objective(x), bounds.lower))
        if (violation := _violation(cut, Z)) <= tol:
            break
    return _solution(cut, Z, _dual(cut, program, bounds.best), min(max(gap, violation), 1.0))


def _violation(cut: FurtherCut, Z: np.ndarray) -> float:
    """By what part of ‖√W ∘ X‖ the rounded Z misses the constraint. Nearly dependent atoms can need a huge C."""
    if cut.problem.lam:
        return 0.0
    least_squares = cut.least_squares
    root = np.sqrt(least_squares.W)
    misfit = p_norm(root * least_squares.residual(Z), 2)
    allowed = max(cut.problem.max_residual or 0, cut.best_fit.least_residual)
    return float((misfit - allowed) / p_norm(root * least_squares.X, 2))


def _cone_program(cut: FurtherCut, variables: Variables, lifted: bool, approx: bool) -> ConeProgram:
    """The program of `formulate` in these variables.

    Its other expression is E, which is added to the residual and fixed at zero. The optimum's derivative in E is the
    residual's multiplier.
    """
    problem = cut.problem.replace(X=variables.X)
    penalty = replace(Penalty.of(problem, variables.penalty_D), approx=approx)
    pieces = _program.program(problem, variables.D, penalty, lifted, project=lambda R: R)
    E = variable(problem.X.shape, problem._is_complex, "E")
    objective, constraints = _form(cut, pieces.residual + E, pieces.penalty)
    constraints += _program.domain(problem, constant(variables.origin) + pieces.coef)
    constraints += variables.rank_constraints(pieces.coef, pieces.intercept)
    program = compiled(objective, constraints, pieces.coef, E)
    entries = program.others[0].ravel()
    # All signals share their units. One that is only dust would otherwise have its own, and drag the others' with it.
    constant_sizes = abs(program.A[:, entries]).sum(axis=1) * np.abs(cut.free_fit.residual).max()
    return replace(program, constant_sizes=constant_sizes).fixing(entries, 0)


def _form(cut: FurtherCut, R: Any, Omega: Any) -> tuple[Any, list[cp.Constraint]]:
    """The problem's form, with a constraint only on what the coefficients can change."""
    if cut.problem.lam:
        return _program.form(cut.problem, R, Omega, project=lambda R: R)
    radius = _radius(cut)
    centre = 0 if radius else constant(cut.best_fit.residual)
    within_range = cut.problem.replace(max_residual=radius)
    return _program.form(within_range, R - centre, Omega, project=cut.in_basis)


def _radius(cut: FurtherCut) -> float:
    """What the part of X outside the range leaves of ε. It is 0 if only the best fit will do."""
    bound = cut.problem.max_residual or 0
    if bound <= cut.best_fit.least_residual:
        return 0.0
    outside = cut.linear_fit.least_residual
    return np.sqrt(max(bound - outside, 0)) * np.sqrt(bound + outside)


def _dual(cut: FurtherCut, program: ConeProgram, point: Point) -> np.ndarray:
    """Θ = √W ∘ the residual's multiplier, with its best extension to the directions outside the range."""
    gradient = program.c + program.P @ point.x + program.A.T @ point.y
    multiplier = from_parts(gradient[program.others[0]], cut.problem._is_complex)
    if radius := _radius(cut):
        multiplier = multiplier + p_norm(multiplier, 2) * (cut.linear_fit.residual / radius)
    return np.sqrt(cut.least_squares.W) * multiplier


def _solution(cut: FurtherCut, Z: np.ndarray, Theta: np.ndarray, gap: float) -> Solution:
    """Z is C, with μ as one more row. The objective is that at Z as it was rounded."""
    problem = cut.problem
    C = Z[:-1]
    objective = Penalty.of(problem, problem.D).value(C)
    if problem.lam:
        R = np.sqrt(cut.least_squares.W) * cut.least_squares.residual(Z)
        objective = float(p_norm(R, 2) ** 2 / 2 + problem.lam * objective)
    active = active_blocks(problem, C)
    return Solution(coef=C, intercept=Z[-1], objective=objective, gap=gap, dual=Theta, active_blocks=active)

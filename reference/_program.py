"""The paper's programs, as CVXPY expressions. `solve` solves these and no others."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from bgsc import _inputs
from bgsc._partition import members
from bgsc._problem import Problem
from bgsc.reference._lift import lift_arrays
from bgsc.reference._penalty import Penalty
from bgsc.reference._solver._presolve._dictionary import PresolvedDictionary, warn_if_unclear
from bgsc.reference._solver._presolve._group import range_projection
from bgsc.reference._supported import require_supported


@dataclass(frozen=True, eq=False, kw_only=True)
class Formulation:
    """The pieces of a program. It is solved by `cp.Problem(cp.Minimize(objective), constraints).solve()`.

    Attributes:
        coef: C, atoms × signals, or one entry per atom when X is 1-D.
        residual: X − DC, shaped as X.
        penalty: Ω(C), summed over groups, without λ.
        objective: ½‖residual‖² + λ·penalty in the penalised form, and the penalty in the others.
        constraints: The fit of the exact and bounded forms, and zeros for excluded blocks.
    """

    coef: cp.Expression
    residual: cp.Expression
    penalty: cp.Expression
    objective: cp.Expression
    constraints: list[cp.Constraint]


def formulate(problem: Problem, *, lifted: bool = False) -> Formulation:
    """P_ℓ1,p (Eq. 3) or P′_ℓ1,p (Eq. 7), in the problem's own units. If `lifted`, they are Eq. 4 and 6, over D′."""
    require_supported(problem)
    lifted = _inputs.flag("lifted", lifted)
    dictionary = PresolvedDictionary(problem)
    warn_if_unclear(dictionary.unclear)
    D = dictionary.cut()  # Rounding noise would otherwise buy directions for free.
    return program(problem, D, Penalty.of(problem, D), lifted, range_projection(dictionary))


def program(problem: Problem, D: np.ndarray, penalty: Penalty, lifted: bool, project: Callable) -> Formulation:
    """The program over D as it is given. A constraint on the fit bounds `project(X − DC)`."""
    X = problem.X.reshape(len(D), -1)
    terms = _lifted_terms if lifted else _matrix_terms
    C, R, Omega = terms(D, X, problem.groups, penalty)

    if problem.lam:
        objective = cp.sum_squares(R) / 2 + problem.lam * Omega
        constraints = []
    elif problem.max_residual:
        objective = Omega
        constraints = [cp.norm(R_g, "fro") <= problem.max_residual for R_g in _by_group(project(R), problem.groups)]
    else:
        objective = Omega
        constraints = [-project(R) == 0]  # DC = X, so that Θ is minus its dual value

    excluded = np.flatnonzero(np.isinf(problem.weights)[problem.blocks])
    if excluded.size:
        constraints.append(C[excluded] == 0)

    if problem.X.ndim == 1:
        C = C[:, 0]
        R = R[:, 0]
    return Formulation(coef=C, residual=R, penalty=Omega, objective=objective, constraints=constraints)


def _matrix_terms(D: np.ndarray, X: np.ndarray, groups: np.ndarray, penalty: Penalty) -> tuple[Any, Any, Any]:
    """C, X − DC and Ω(C)."""
    C = cp.Variable((D.shape[1], X.shape[1]), name="C")
    Omega = sum(penalty.expression(C_g) for C_g in _by_group(C, groups))
    return C, X - D @ C, Omega


def _lifted_terms(D: np.ndarray, X: np.ndarray, groups: np.ndarray, penalty: Penalty) -> tuple[Any, Any, Any]:
    """The same from each group's c′, x′ − D′c′ and Ω(c′), laid out as matrices again."""
    coefs = []
    residuals = []
    penalties = []
    for X_g in _by_group(X, groups):
        s = X_g.shape[1]
        lift = lift_arrays(D, X_g, penalty.blocks)
        c = cp.Variable(len(lift.blocks))
        coefs.append(cp.reshape(c, (D.shape[1], s), order="C"))
        residuals.append(cp.reshape(lift.x - lift.D @ c, X_g.shape, order="F"))
        penalties.append(penalty.lifted(s).expression(c))
    return _joined(coefs, groups), _joined(residuals, groups), sum(penalties)


def _by_group(M: Any, groups: np.ndarray) -> list[Any]:
    """Each group's columns of M."""
    return [M[:, signals] for signals in members(groups)] if groups.any() else [M]


def _joined(parts: list[Any], groups: np.ndarray) -> Any:
    """The inverse of `_by_group`."""
    return cp.hstack(parts)[:, np.argsort(np.concatenate(members(groups)))] if groups.any() else parts[0]

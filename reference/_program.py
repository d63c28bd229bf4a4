"""The paper's programs, as CVXPY expressions. `solve` solves these and no others."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import cvxpy as cp
import numpy as np

from bgsc import _inputs
from bgsc._partition import members
from bgsc._problem import Problem, weights_by_entry
from bgsc.reference._complex import as_real, constant, product, variable
from bgsc.reference._cost import announce, formulate_cost
from bgsc.reference._lift import lift_arrays
from bgsc.reference._penalty import Penalty
from bgsc.reference._solver._cut import rank_cut
from bgsc.reference._solver._presolve._dictionary import warn_if_unclear
from bgsc.reference._supported import require_supported


@dataclass(frozen=True, eq=False, kw_only=True)
class Formulation:
    """The pieces of a program. It is solved by `cp.Problem(cp.Minimize(objective), constraints).solve()`.

    Attributes:
        coef: C, atoms × signals, or one entry per atom when X is 1-D.
        intercept: μ, one per signal, or a scalar when X is 1-D. It is the constant 0 if the problem has none.
        residual: √W ∘ (X − DC − 1μᵀ), shaped as X.
        penalty: Ω(C) with its ℓ1 and ridge terms, summed over groups, without λ.
        objective: ½‖residual‖² + λ·penalty in the penalised form, and the penalty in the others.
        constraints: The fit of the exact and bounded forms, then C ≥ 0 if asked, then zeros for excluded blocks.
    """

    coef: cp.Expression
    intercept: cp.Expression = field(default_factory=lambda: cp.Constant(0.0))
    residual: cp.Expression
    penalty: cp.Expression
    objective: cp.Expression
    constraints: list[cp.Constraint]


def formulate(problem: Problem, *, lifted: bool = False) -> Formulation:
    """P_ℓ1,p (Eq. 3) or P′_ℓ1,p (Eq. 7), in the problem's own units. If `lifted`, they are Eq. 4 and 6, over D′."""
    require_supported(problem)
    lifted = _inputs.flag("lifted", lifted)
    announce(formulate_cost(problem, lifted), "reference.formulate", "Take fewer atoms or signals at a time.")
    cut = rank_cut(problem)  # Rounding noise would otherwise buy directions for free.
    warn_if_unclear(cut.unclear)
    return program(problem, cut.D, Penalty.of(problem, cut.D), lifted, cut.projection)


def program(problem: Problem, D: np.ndarray, penalty: Penalty, lifted: bool, project: Callable) -> Formulation:
    """The program over D as it is given. A constraint on the fit bounds `project(residual)`."""
    W = weights_by_entry(problem)
    X = np.where(W > 0, problem.X.reshape(W.shape), 0)
    terms = _lifted_terms if lifted else _matrix_terms
    C, R, Omega = terms(D, X, problem.groups, penalty)

    mu: Any = cp.Constant(np.zeros(X.shape[1]))
    if problem.intercept:
        mu = variable(mu.shape, problem._is_complex, "mu")
        R = R - np.ones((len(X), 1)) @ mu[None, :]
    if (W != 1).any():
        R = cp.multiply(np.sqrt(W), R)

    objective, fits = form(problem, R, Omega, project)
    constraints = fits + domain(problem, C)
    if problem.X.ndim == 1:
        C, R, mu = C[:, 0], R[:, 0], mu[0]
    return Formulation(coef=C, intercept=mu, residual=R, penalty=Omega, objective=objective, constraints=constraints)


def form(problem: Problem, R: Any, Omega: Any, project: Callable) -> tuple[Any, list[cp.Constraint]]:
    """The objective and the constraints on the residual R, in the penalised, the bounded or the exact form."""
    if problem.lam:
        return cp.sum_squares(as_real(R)) / 2 + problem.lam * Omega, []
    if problem.max_residual:
        residuals = _by_group(project(R), problem.groups)
        return Omega, [cp.norm(as_real(R_g), "fro") <= problem.max_residual for R_g in residuals]
    return Omega, [-project(R) == 0]  # DC = X, so that Θ is minus its dual value


def domain(problem: Problem, C: Any) -> list[cp.Constraint]:
    """C ≥ 0 if that is asked, and zeros for the excluded blocks."""
    constraints = [C >= 0] if problem.nonnegative else []
    excluded = np.flatnonzero(np.isinf(problem.weights)[problem.blocks])
    if excluded.size:
        constraints.append(C[excluded] == 0)
    return constraints


def _matrix_terms(D: np.ndarray, X: np.ndarray, groups: np.ndarray, penalty: Penalty) -> tuple[Any, Any, Any]:
    """C, X − DC and Ω(C)."""
    C = variable((D.shape[1], X.shape[1]), np.iscomplexobj(D) or np.iscomplexobj(X), "C")
    Omega = sum(penalty.expression(C_g) for C_g in _by_group(C, groups))
    return C, constant(X) - product(D, C), Omega


def _lifted_terms(D: np.ndarray, X: np.ndarray, groups: np.ndarray, penalty: Penalty) -> tuple[Any, Any, Any]:
    """The same from each group's c′, x′ − D′c′ and Ω(c′), laid out as matrices again."""
    coefs = []
    residuals = []
    penalties = []
    for X_g in _by_group(X, groups):
        s = X_g.shape[1]
        lift = lift_arrays(D, X_g, penalty.blocks)
        c = variable(lift.blocks.shape, lift._is_complex, "c")
        coefs.append(cp.reshape(c, (D.shape[1], s), order="C"))
        residuals.append(cp.reshape(constant(lift.x) - product(lift.D, c), X_g.shape, order="F"))
        penalties.append(penalty.lifted(s).expression(c))
    return _joined(coefs, groups), _joined(residuals, groups), sum(penalties)


def _by_group(M: Any, groups: np.ndarray) -> list[Any]:
    """Each group's columns of M."""
    return [M[:, signals] for signals in members(groups)] if groups.any() else [M]


def _joined(parts: list[Any], groups: np.ndarray) -> Any:
    """The inverse of `_by_group`."""
    return cp.hstack(parts)[:, np.argsort(np.concatenate(members(groups)))] if groups.any() else parts[0]

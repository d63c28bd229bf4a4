"""The paper's programs, as CVXPY expressions. `solve` builds what it solves from the same functions."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from bgsc._arguments import _inputs
from bgsc._arguments._partition import members
from bgsc._problem import Problem, posed, weights_by_entry
from bgsc.reference import _lift, _losses
from bgsc.reference._complex import as_real, constant, joined, product, variable
from bgsc.reference._cost import announce
from bgsc.reference._penalty import Penalty
from bgsc.reference._supported import require_supported
from bgsc.reference._truncation._truncated import Truncated, warn_if_unclear


@dataclass(frozen=True, eq=False, kw_only=True)
class Formulation:
    """The pieces of a problem's convex program, as CVXPY expressions.

    Solve the program with `cp.Problem(cp.Minimize(objective), constraints).solve()`, and then read `coef.value`.

    Attributes:
        coef: C, atoms × signals, or one entry per atom when X is 1-D.
        intercept: μ, one per signal, or a scalar when X is 1-D. It is the constant 0 if the problem has no intercept.
        residual: √W ∘ (X − DC − 1μᵀ), shaped as X, where W is the fit weights. With the squared loss, the problem's
            `offset` has already been subtracted from X.
        penalty: Ω(C) with its ℓ1 and ridge terms, summed over groups. It is not multiplied by λ.
        objective: ½‖residual‖² + λ·penalty in the penalised form, and the penalty alone in the exact and bounded forms.
            A loss other than squares replaces ½‖residual‖².
        constraints: In this order: the constraints on the fit in the exact and bounded forms, C ≥ 0 if the problem is
            `nonnegative`, and C_b = 0 for the excluded blocks.
    """

    coef: cp.Expression
    intercept: cp.Expression = field(default_factory=lambda: cp.Constant(0.0))
    residual: cp.Expression
    penalty: cp.Expression
    objective: cp.Expression
    constraints: list[cp.Constraint]


class Form(NamedTuple):
    """The fields of a `Problem` that choose its form."""

    lam: float | None
    max_residual: float | None
    groups: np.ndarray


def formulate(problem: Problem, *, lifted: bool = False) -> Formulation:
    """State a problem as CVXPY expressions, to solve it yourself or to build another model on it.

    The program is the paper's P_ℓ1,p (Eq. 3), or P′_ℓ1,p (Eq. 7) for the reconstructed penalty. The data are not
    rescaled, so a solver's absolute tolerances apply in the problem's own units. The unpenalised atoms and the
    reconstructed blocks are truncated to their numerical rank.

    Args:
        problem: Any problem with rows × atoms × signals of at most 20 million.
        lifted: Whether to state the vectorised program over the explicit D′ (Eq. 4 and 6). See `lift`.

    Returns:
        The coefficients, residual, penalty, objective and constraints, as a `Formulation`.

    Raises:
        InputError: The problem is too large.

    Warns:
        CostWarning: Stating the program may take minutes, or over half of the available memory.
        IllPosedWarning: The program depends on a numerical rank that is unclear.
    """
    require_supported(problem)
    lifted = _inputs.flag("lifted", lifted)
    problem = problem if problem.loss != "squares" else posed(problem)
    announce(problem, "reference.formulate", with_solving=False)
    # Otherwise a solver could fit X with the rounding errors of dependent atoms, and no penalty would stop it.
    truncated = Truncated(problem)
    warn_if_unclear(truncated.unclear)
    return program(problem, truncated.D, lifted, truncated.projection)


def program(problem: Problem, D: np.ndarray, lifted: bool, project: Callable) -> Formulation:
    """The program with D as its dictionary. The exact and bounded forms constrain `project(residual)`."""
    W = weights_by_entry(problem)
    X = np.where(W > 0, problem.X.reshape(W.shape), 0)
    groups = members(problem.groups)
    penalty = Penalty.of(problem, D)

    if lifted:  # Each group has a vector c′ of its own.
        by_group = [coefficients(D.shape[1], len(signals), problem._is_complex, lifted) for signals in groups]
        C = joined(by_group, groups)
        DC = joined([fit(D, C_g, lifted) for C_g in by_group], groups)
    else:
        C = coefficients(D.shape[1], X.shape[1], problem._is_complex, lifted)
        by_group = _by_group(C, problem.groups)
        DC = fit(D, C, lifted)
    R = constant(X) - DC
    Omega: Any = sum(cost(penalty, C_g, lifted) for C_g in by_group)

    mu: Any = cp.Constant(np.zeros(X.shape[1]))
    if problem.intercept:
        mu = variable(mu.shape, problem._is_complex, "mu")
        R = R - np.ones((len(X), 1)) @ mu[None, :]
    eta = constant(X) - R + problem.offset.reshape(len(X), -1)
    if (W != 1).any():
        R = cp.multiply(np.sqrt(W), R)

    objective, fits = form(problem, R, Omega, project)
    if problem.loss != "squares":
        objective = _losses.expression(problem, eta) + (problem.lam or 0) * Omega
    constraints = fits + domain(problem, C)
    if problem.X.ndim == 1:
        C, R, mu = C[:, 0], R[:, 0], mu[0]
    return Formulation(coef=C, intercept=mu, residual=R, penalty=Omega, objective=objective, constraints=constraints)


def form(problem: Problem | Form, R: Any, Omega: Any, project: Callable) -> tuple[Any, list[cp.Constraint]]:
    """The objective and the constraints on the residual R, in the penalised, the bounded or the exact form."""
    if problem.lam:
        return cp.sum_squares(as_real(R)) / 2 + problem.lam * Omega, []
    if problem.max_residual:
        residuals = _by_group(project(R), problem.groups)
        return Omega, [cp.norm(as_real(R_g), "fro") <= problem.max_residual for R_g in residuals]
    return Omega, [-project(R) == 0]  # Written as DC − X = 0, so that Θ is minus CVXPY's dual value.


def domain(problem: Problem, C: Any) -> list[cp.Constraint]:
    """The constraints on C itself: C ≥ 0 if the problem is `nonnegative`, and C_b = 0 for the excluded blocks."""
    constraints = [C >= 0] if problem.nonnegative else []
    excluded = np.flatnonzero(np.isinf(problem.weights)[problem.blocks])
    if excluded.size:
        constraints.append(C[excluded] == 0)
    return constraints


def coefficients(atoms: int, signals: int, is_complex: bool, lifted: bool) -> Any:
    """The variable C. If `lifted`, the variable is c′, which holds the rows of C one after another."""
    if lifted:
        return cp.reshape(variable((atoms * signals,), is_complex, "c"), (atoms, signals), order="C")
    return variable((atoms, signals), is_complex, "C")


def fit(D: np.ndarray, C: Any, lifted: bool) -> Any:
    """DC. If `lifted`, it is computed as D′c′ and reshaped to rows × signals."""
    if lifted:
        s = C.shape[1]
        return cp.reshape(product(_lift.lifted_dictionary(D, s), cp.vec(C, order="C")), (len(D), s), order="F")
    return product(D, C)


def cost(penalty: Penalty, C: Any, lifted: bool) -> Any:
    """Ω(C) for one group. If `lifted`, it is computed as Ω(c′), over the blocks of D′."""
    return penalty.lifted(C.shape[1]).expression(cp.vec(C, order="C")) if lifted else penalty.expression(C)


def _by_group(M: Any, groups: np.ndarray) -> list[Any]:
    """Each group's columns of M."""
    return [M[:, signals] for signals in members(groups)] if groups.any() else [M]

"""Step 3: check that the program says what its problem does.

The program is compared with `Problem.objective`'s own NumPy, which has no code in common with it.
"""

from contextlib import suppress
from typing import Any

import numpy as np
from cvxpy.constraints import Equality

from bgsc import _objective
from bgsc._arguments._partition import members
from bgsc._arguments._precision import DOUBLE
from bgsc._problem import Problem, weights_by_entry
from bgsc.reference._penalty import p_norm

# Rank truncation may move any entry of an atom by this many epsilons of the atom's norm, whatever the row's weight.
NOISE = 100


def require_consistent(problem: Problem, pieces: Any, out_of_range: float) -> None:
    """Evaluate a `Formulation` at generic points, of which only the last breaks a constraint on C itself.

    `out_of_range` is the norm of the part of X that a constraint may leave out as rounding.
    """
    is_allowed = np.isfinite(problem.weights)[problem.blocks, None]
    size = np.abs(problem.X.reshape(len(problem.X), -1) * (weights_by_entry(problem) > 0)).max() or 1
    size = size if problem.loss == "squares" else 1 / len(problem.blocks)  # No mean may overflow.
    rng = np.random.default_rng(0)
    for variable in pieces.residual.variables():
        is_intercept = any(variable is each for each in pieces.intercept.variables())
        variable.value = rng.uniform(-size, size, variable.shape) / (is_intercept or np.abs(problem.D).max() or 1)
    _require_close("intercept", np.all(pieces.intercept.value) + 0, problem.intercept, 0)
    C = np.reshape(pieces.coef.value, (len(problem.blocks), -1))

    # CVXPY's own p-norm overflows or underflows at a large p, and then says nothing about the program.
    with suppress(FloatingPointError), np.errstate(over="raise", under="raise"):
        _compare(problem, pieces, (np.abs(C) if problem.nonnegative else C) * is_allowed, out_of_range)
    _set_coefficients(problem, pieces, C)
    violation = np.hypot(p_norm(C * ~is_allowed, 2), p_norm(np.minimum(C.real, 0), 2) * problem.nonnegative)
    stated = _violation(pieces.constraints[_fit_count(problem) :])
    _require_close("constraints on the coefficients", stated, violation, np.sqrt(DOUBLE) * violation)


def _compare(problem: Problem, pieces: Any, C: np.ndarray, out_of_range: float) -> None:
    """Each piece must agree, relative to the size of the terms that are summed in it."""
    tolerance = np.sqrt(problem._precision)  # Comparing only half the digits leaves room for rank truncation.
    mu = np.ravel(pieces.intercept.value)
    roots = np.sqrt(weights_by_entry(problem))
    R = roots * _objective.residual(problem.replace(loss="squares", offset=None), C, mu)
    R_size = p_norm(roots * (np.abs(problem.X).reshape(R.shape) + np.abs(problem.D) @ np.abs(C) + np.abs(mu)), 2)
    R_size += NOISE * tolerance * p_norm(roots * (p_norm(problem.D, 2, axis=0) @ np.abs(C)), 2)
    Omega = _objective.penalties(problem, C).sum()
    Omega_size = _objective.penalties(problem.replace(D=np.abs(problem.D)), np.abs(C)).sum()
    objective = _objective.objectives(problem, C, mu).sum()
    objective_size = R_size**2 + problem.lam * Omega_size if problem.lam else Omega_size
    if problem.loss != "squares":
        objective_size += objective + np.vdot(roots**2, 1 + np.abs(problem.X).reshape(R.shape))
    misfits = np.array([p_norm(R[:, signals], 2) for signals in members(problem.groups)])
    violation = 0 if problem.lam else p_norm(np.maximum(misfits - (problem.max_residual or 0), 0), 2)

    _set_coefficients(problem, pieces, C)
    _require_close("coefficients", np.reshape(pieces.coef.value, C.shape), C, 0)
    _require_close("residual", np.reshape(pieces.residual.value, R.shape), R, tolerance * R_size)
    _require_close("constraint", _violation(pieces.constraints), violation, tolerance * R_size + out_of_range)
    _require_close("penalty", pieces.penalty.value, Omega, tolerance * Omega_size)
    _require_close("objective", pieces.objective.value, objective, tolerance * objective_size)


def _violation(constraints: list[Any]) -> float:
    """Each is an equation or an inequality, whose expression should be 0 or at most 0."""
    values = [each.expr.value if isinstance(each, Equality) else np.maximum(each.expr.value, 0) for each in constraints]
    return p_norm(np.array([p_norm(np.ravel(value), 2) for value in values]), 2)


def _fit_count(problem: Problem) -> int:
    """The constraints on the fit come first: one for each group if the residual is bounded."""
    return int(problem.groups.max()) + 1 if problem.max_residual else int(not problem.lam)


def _set_coefficients(problem: Problem, pieces: Any, C: np.ndarray) -> None:
    """The variable is C, or there is a c′ for each group: its part of C, row after row. A complex one is two."""
    variables = pieces.coef.variables()
    has_several = len(variables) > 1 + problem._is_complex
    parts = [C[:, signals] for signals in members(problem.groups)] if has_several else [C]
    values = [value for part in parts for value in (part.real, part.imag)[: 1 + problem._is_complex]]
    for variable, value in zip(variables, values, strict=True):
        variable.value = value.reshape(variable.shape)


def _require_close(piece: str, stated: Any, expected: Any, allowed: float) -> None:
    if not np.abs(stated - expected).max() <= allowed:
        raise RuntimeError(f"reference.formulate misstates the {piece} of this problem. This is a bug in bgsc.")

"""A check that a program says what its problem does. Without it, presolve could repair a wrong program's answer."""

from contextlib import suppress
from typing import Any

import numpy as np

from bgsc._problem import Problem
from bgsc.reference._penalty import Penalty, p_norm


def require_consistent(problem: Problem, pieces: Any, out_of_range: float) -> None:
    """Evaluate a program of one group at a generic point, and compare it with the problem in NumPy.

    `out_of_range` is the norm of the part of X that the constraint may leave out as rounding.
    """
    excluded = np.isinf(problem.weights)[problem.blocks, None]
    C = np.random.default_rng(0).uniform(-1, 1, (problem.D.shape[1], problem.X.shape[1]))
    # CVXPY's own p-norm overflows or underflows at a large p, and then says nothing about the program.
    with suppress(FloatingPointError), np.errstate(all="raise"):
        _compare(problem, pieces, C * ~excluded, out_of_range)
    if excluded.any():
        _set_coefficients(pieces, C)
        misses = np.abs(_violations(pieces) / p_norm(C * excluded, 2) - 1)
        _require_close("constraint on excluded blocks", misses.min(initial=1), 0, np.sqrt(problem._precision))


def _compare(problem: Problem, pieces: Any, C: np.ndarray, out_of_range: float) -> None:
    """Each piece must agree to half the digits of D, which leaves room for the cut of its rank."""
    _set_coefficients(pieces, C)
    tolerance = np.sqrt(problem._precision)
    R = problem.X - problem.D @ C
    R_size = p_norm(np.abs(problem.X) + np.abs(problem.D) @ np.abs(C), 2)
    Omega = Penalty.of(problem, problem.D).terms(C).sum()
    Omega_size = Penalty.of(problem, np.abs(problem.D)).terms(np.abs(C)).sum()
    if problem.lam:
        objective = np.vdot(R, R) / 2 + problem.lam * Omega
        objective_size = R_size**2 + problem.lam * Omega_size
        violation = 0
    else:
        objective = Omega
        objective_size = Omega_size
        violation = max(p_norm(R, 2) - (problem.max_residual or 0), 0)

    _require_close("coefficients", pieces.coef.value, C, tolerance)
    _require_close("residual", pieces.residual.value, R, tolerance * R_size)
    _require_close("penalty", pieces.penalty.value, Omega, tolerance * Omega_size)
    _require_close("objective", pieces.objective.value, objective, tolerance * objective_size)
    _require_close("constraint", _violations(pieces).sum(), violation, tolerance * R_size + out_of_range)


def _set_coefficients(pieces: Any, C: np.ndarray) -> None:
    (variable,) = pieces.coef.variables()
    variable.value = C.reshape(variable.shape)  # c′ is the rows of C, one after another.


def _violations(pieces: Any) -> np.ndarray:
    return np.array([p_norm(np.atleast_1d(constraint.residual), 2) for constraint in pieces.constraints])


def _require_close(piece: str, stated: Any, expected: Any, allowed: float) -> None:
    if not np.abs(stated - expected).max() <= allowed:
        raise RuntimeError(f"reference.formulate misstates the {piece} of this problem. That is a fault in bgsc.")

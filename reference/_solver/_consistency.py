"""A check that a program says what its problem does. Without it, presolve could repair a wrong program's answer.

It calls nothing that the program is built from, so that the two cannot be wrong together.
"""

from contextlib import suppress
from typing import Any

import numpy as np

from bgsc._partition import members
from bgsc._problem import Problem
from bgsc.reference._penalty import p_norm


def require_consistent(problem: Problem, pieces: Any, out_of_range: float) -> None:
    """Evaluate a `Formulation` at a generic point, and compare it with the problem in NumPy.

    X must be 2-D. `out_of_range` is the norm of the part of it that a constraint may leave out as rounding.
    """
    tolerance = np.sqrt(problem._precision)  # relative. Half the digits of D leave room for the cut of its rank.
    excluded = np.isinf(problem.weights)[problem.blocks, None]
    size = (np.abs(problem.X).max() or 1) / (np.abs(problem.D).max() or 1)
    C = np.random.default_rng(0).uniform(-size, size, (problem.D.shape[1], problem.X.shape[1]))

    # CVXPY's own p-norm overflows or underflows at a large p, and then says nothing about the program.
    with suppress(FloatingPointError), np.errstate(all="raise"):
        _compare(problem, pieces, C * ~excluded, tolerance, out_of_range)
    if excluded.any():
        _set_coefficients(problem, pieces, C)
        differences = np.abs(_violations(pieces) / p_norm(C * excluded, 2) - 1)
        _require_close("constraint on excluded blocks", differences.min(initial=1), 0, tolerance)


def _compare(problem: Problem, pieces: Any, C: np.ndarray, tolerance: float, out_of_range: float) -> None:
    """Each piece must agree, relative to the size of the terms that are summed in it."""
    R = problem.X - problem.D @ C
    R_size = p_norm(np.abs(problem.X) + np.abs(problem.D) @ np.abs(C), 2)
    Omega = _penalty(problem, problem.D, C)
    Omega_size = _penalty(problem, np.abs(problem.D), np.abs(C))
    if problem.lam:
        objective = np.vdot(R, R) / 2 + problem.lam * Omega
        objective_size = R_size**2 + problem.lam * Omega_size
        violation = 0
    else:
        objective = Omega
        objective_size = Omega_size
        misfits = np.array([p_norm(R[:, signals], 2) for signals in members(problem.groups)])
        violation = p_norm(np.maximum(misfits - (problem.max_residual or 0), 0), 2)

    _set_coefficients(problem, pieces, C)
    _require_close("coefficients", pieces.coef.value, C, 0)
    _require_close("residual", pieces.residual.value, R, tolerance * R_size)
    _require_close("constraint", p_norm(_violations(pieces), 2), violation, tolerance * R_size + out_of_range)
    _require_close("penalty", pieces.penalty.value, Omega, tolerance * Omega_size)
    _require_close("objective", pieces.objective.value, objective, tolerance * objective_size)


def _penalty(problem: Problem, D: np.ndarray, C: np.ndarray) -> float:
    Omega = 0.0
    for weight, atoms in zip(problem.weights, members(problem.blocks), strict=True):
        if np.isfinite(weight):
            part = D[:, atoms] @ C[atoms] if problem.reconstructed else C[atoms]
            Omega += weight * sum(p_norm(part[:, signals], problem.p) for signals in members(problem.groups))
    return Omega


def _set_coefficients(problem: Problem, pieces: Any, C: np.ndarray) -> None:
    """The variable is C, or there is a c′ for each group: its part of C, row after row."""
    variables = pieces.coef.variables()
    parts = [C[:, signals] for signals in members(problem.groups)] if len(variables) > 1 else [C]
    for variable, part in zip(variables, parts, strict=True):
        variable.value = part.reshape(variable.shape)


def _violations(pieces: Any) -> np.ndarray:
    return np.array([p_norm(np.atleast_1d(constraint.residual), 2) for constraint in pieces.constraints])


def _require_close(piece: str, stated: Any, expected: Any, allowed: float) -> None:
    if not np.abs(stated - expected).max() <= allowed:
        raise RuntimeError(f"reference.formulate misstates the {piece} of this problem. That is a fault in bgsc.")

"""Solve a program of one group, and recover its dual point Θ."""

from typing import Any

import cvxpy as cp
import numpy as np

from bgsc._problem import Problem
from bgsc.reference._solver._backends import Backend, attempt


def primal_and_dual(problem: Problem, pieces: Any, backend: Backend) -> tuple[np.ndarray, np.ndarray] | None:
    """C and Θ, unless the solver fails. Θ is the residual in the penalised form, and a multiplier in the others."""
    constraints = list(pieces.constraints)
    if problem.max_residual:
        constraints[0] = _as_cone(constraints[0])
    if not attempt(cp.Problem(cp.Minimize(pieces.objective), constraints), backend):
        return None

    if problem.lam:
        Theta = pieces.residual.value
    elif problem.max_residual:
        _, multiplier = constraints[0].dual_value
        Theta = -np.reshape(multiplier, problem.X.shape, order="F")
    else:
        Theta = -np.reshape(constraints[0].dual_value, problem.X.shape)
    return pieces.coef.value, Theta


def _as_cone(bound: Any) -> cp.SOC:
    """‖r‖ ≤ ε, as CVXPY itself passes it on. Only for a cone does it report the vector that multiplies r.

    The direction of the residual would stand for that vector to only half the digits.
    """
    norm, epsilon = bound.args
    (r,) = norm.args
    return cp.SOC(epsilon, r)

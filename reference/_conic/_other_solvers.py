"""Solve a scaled cone program with a solver that the user names, through CVXPY."""

from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from bgsc.reference._conic._cones import Cones
from bgsc.reference._solver._backends import Backend, attempt


class Result(NamedTuple):
    """The point x, slacks s and multipliers z, named as Clarabel names them."""

    status: str
    x: Any
    s: Any
    z: Any


def solve_with(backend: Backend, P: Any, c: np.ndarray, A: Any, b: np.ndarray, cones: Cones) -> Result:
    """Minimise ½xᵀPx + cᵀx subject to b − Ax ∈ K, whose cones are linear or second-order. A failure gives NaN."""
    x = cp.Variable(len(c))
    slack = b - A @ x
    constraints: list[Any] = [-slack[: cones.zero] == 0] if cones.zero else []
    constraints += [slack[cones.zero : cones.linear] >= 0] if cones.nonnegative else []
    for start, size in zip(cones.starts["second_order"], cones.second_order, strict=True):
        constraints.append(cp.SOC(slack[start], slack[start + 1 : start + size]))
    objective = c @ x + (cp.quad_form(x, P, assume_PSD=True) / 2 if P.count_nonzero() else 0)
    if not attempt(cp.Problem(cp.Minimize(objective), constraints), backend):
        return Result("Failed", c * np.nan, b * np.nan, b * np.nan)
    z = np.concatenate([[], *(np.ravel(part.value) for each in constraints for part in each.dual_variables)])
    s = slack.value * (np.arange(len(b)) >= cones.zero)
    return Result("Solved", x.value, s, z)

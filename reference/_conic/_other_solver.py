"""Give a cone program to a solver that the user names, through CVXPY."""

from types import SimpleNamespace
from typing import Any

import cvxpy as cp
import numpy as np

from bgsc.reference._conic._cones import Cones
from bgsc.reference._solver._backends import Backend, attempt

STATUSES = {cp.INFEASIBLE: "PrimalInfeasible", cp.UNBOUNDED: "DualInfeasible"}


def solve_with(backend: Backend, P: Any, c: np.ndarray, A: Any, b: np.ndarray, cones: Cones) -> Any:
    """x, s and z, and the status, as Clarabel gives them. They are NaN if the solver fails."""
    x, s = cp.Variable(len(c)), cp.Variable(len(b))
    quadratic = cp.quad_form(x, P, assume_PSD=True) / 2 if P.count_nonzero() else 0
    definition = [A @ x + s == b] if len(b) else []
    program = cp.Problem(cp.Minimize(quadratic + c @ x), definition + _in_cones(s, cones))
    if not attempt(program, backend):
        status = STATUSES.get(str(program.status).removesuffix("_inaccurate"), "")
        return SimpleNamespace(x=np.nan * c, s=np.nan * b, z=np.nan * b, status=status)
    slacks, multipliers = (s.value, definition[0].dual_value) if definition else (b, b)
    return SimpleNamespace(x=x.value, s=slacks, z=multipliers, status="Solved")


def _in_cones(s: cp.Variable, cones: Cones) -> list[Any]:
    constraints: list[Any] = [s[: cones.zero] == 0] if cones.zero else []
    constraints += [s[cones.zero : cones.linear] >= 0] if cones.nonnegative else []
    for size in set(cones.second_order):
        firsts = cones.starts["second_order"][np.equal(cones.second_order, size)]
        rest = cp.reshape(s[(firsts[:, None] + np.arange(1, size)).ravel()], (len(firsts), size - 1), order="C")
        constraints.append(cp.SOC(s[firsts], rest, axis=1))
    for rows in cones.matrices:
        matrix = cp.reshape(s[rows.ravel()], rows.shape, order="C")
        constraints.append(cp.multiply(np.where(np.eye(len(rows)), 1, np.sqrt(0.5)), matrix) >> 0)
    if cones.exponential:
        constraints.append(cp.ExpCone(*(s[rows] for rows in cones.exponential_rows.T)))
    for first, alphas in zip(cones.starts["power"], cones.power, strict=True):
        last = first + len(alphas)
        constraints.append(cp.PowConeND(s[first:last][:, None], s[last : last + 1], np.array(alphas)[:, None]))
    return constraints

"""The cone program that CVXPY makes of a problem, with the place of the user's variables in it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from bgsc.reference._conic._cones import Cones
from bgsc.reference._solver._compile import problem_data
from bgsc.reference._written._errors import ModelError
from bgsc.reference._written._program import Written


@dataclass(frozen=True, eq=False)
class ConeProgram:
    """Minimise ½xᵀPx + cᵀx + d subject to b − Ax ∈ K, with some entries of x fixed.

    Attributes:
        free: Whether each entry of x is a variable.
        fixed: The values of the others, and 0 in the variables.
        z: The entry of x that holds each number of the user's variables.
        least: A lower bound on the objective that its sign gives: 0 or −∞.
        dual_values: From x and the multipliers y to those of CVXPY's constraints, by their ids.
    """

    P: sparse.csr_array
    c: np.ndarray
    d: float
    A: sparse.csr_array
    b: np.ndarray
    cones: Cones
    free: np.ndarray
    fixed: np.ndarray
    z: np.ndarray
    least: float
    dual_values: Callable[[np.ndarray, np.ndarray], dict[int, Any]]

    def objective(self, x: np.ndarray) -> float:
        return float(x @ (self.P @ x) / 2 + self.c @ x + self.d)

    def fixing(self, entries: np.ndarray, values: np.ndarray | float) -> "ConeProgram":
        """With these entries of x fixed too."""
        free = self.free.copy()
        free[entries] = False
        fixed = self.fixed.copy()
        fixed[entries] = values
        return replace(self, free=free, fixed=fixed)

    def without_objective(self) -> "ConeProgram":
        return replace(self, P=sparse.csr_array(self.P.shape), c=np.zeros(len(self.c)), d=0.0, least=0.0)

    def with_distance(self, entries: np.ndarray, point: np.ndarray, units: np.ndarray, price: float) -> "ConeProgram":
        """With price·t added to the objective, where t ≥ ‖(x[entries] − point)/units‖ is a new last entry of x."""
        count = len(self.c) + 1
        weights = np.append(1, 2.0 ** -np.round(np.log2(units)))  # Powers of two round nothing.
        cone = sparse.diags_array(-weights) @ sparse.eye_array(count, format="csr")[np.append(count - 1, entries)]
        A = sparse.hstack([self.A, sparse.csr_array((len(self.b), 1))], "csr")
        linear = self.cones.linear
        return replace(
            self,
            P=sparse.block_diag([self.P, sparse.csr_array((1, 1))], "csr"),
            c=np.append(self.c, price),
            A=sparse.vstack([A[:linear], cone, A[linear:]], "csr"),
            b=np.concatenate([self.b[:linear], [0], -weights[1:] * point, self.b[linear:]]),
            cones=self.cones.with_second_order(len(weights)),
            free=np.append(self.free, True),
            fixed=np.append(self.fixed, 0),
        )


def compiled(written: Written, objective: cp.Expression, constraints: list[cp.Constraint]) -> ConeProgram:
    """CVXPY's rewriting, for Clarabel, of a problem in the variables of `written`."""
    mentions = sum(0 * cp.sum(variable) for variable in written.variables)  # so that each has a place
    problem = cp.Problem(cp.Minimize(objective + mentions), constraints)
    try:
        with warnings.catch_warnings(action="ignore"):  # advice on how to compile faster
            data, chain, inverse = problem_data(problem, cp.CLARABEL, ignore_dpp=True, solver_opts={})
    except MemoryError:
        raise
    except Exception as error:
        raise ModelError(f"CVXPY cannot make a cone program of the {written.noun}: {error}") from error
    c = data["c"]
    P = sparse.csr_array(data.get("P", (len(c), len(c))), dtype=float)
    d = float(inverse[-1][cp.settings.OFFSET])
    A, b, cones = _constraints(data)
    if not all(np.isfinite(part).all() for part in (P.data, c, d, A.data, b)):
        raise ModelError(f"The {written.noun} holds NaN or infinity. Check its constants and any division.")
    if (P.diagonal() < 0).any():  # Each quad_form has been tested, and squares give only a diagonal.
        raise ModelError(f"The {written.noun} is not convex: its objective has a square with a negative factor.")
    offsets = data[cp.settings.PARAM_PROB].var_id_to_col
    z = np.concatenate([offsets[variable.id] + np.arange(variable.size) for variable in written.variables])
    least = 0.0 if objective.is_nonneg() else -np.inf
    free, fixed = np.ones(len(c), bool), np.zeros(len(c))
    dual_values = partial(_dual_values, chain, inverse, cones)
    program = ConeProgram((P + P.T) / 2, c, d, A, b, cones, free, fixed, z, least, dual_values)
    return program.fixing(set_to_zero(program)[1], 0)


def _constraints(data: dict[str, Any]) -> tuple[sparse.csr_array, np.ndarray, Cones]:
    """A, b and K. CVXPY writes pq ≥ ‖w‖² as a plain cone in p ± q, which loses the smaller one. That is undone."""
    dims = data["dims"]
    power = (*((alpha, 1 - alpha) for alpha in dims.p3d), *map(tuple, dims.pnd))
    cones = Cones(dims.zero, dims.nonneg, tuple(dims.soc), np.zeros(len(dims.soc), bool), dims.psd, dims.exp, power)

    b = data["b"].copy()
    is_void = np.isposinf(b) & (np.arange(len(b)) >= cones.zero) & (np.arange(len(b)) < cones.linear)  # as in C ≤ ∞
    b[is_void] = 1
    A = sparse.diags_array(1.0 * ~is_void) @ sparse.csr_array(data["A"])

    # Where the first two rows differ only in their signs, their sum and difference are exact.
    rows = abs(sparse.hstack([A, b[:, None]], "csr"))
    first = cones.starts["second_order"]
    second = np.minimum(first + 1, len(b) - 1)
    is_rotated = ((rows[first] != rows[second]).sum(axis=1) == 0) & (np.array(dims.soc) > 2)
    cones = replace(cones, rotated=is_rotated)
    rotation = cones.rotation(1)
    return rotation @ A, rotation @ b, cones


def _dual_values(chain: Any, inverse: Any, cones: Cones, x: np.ndarray, y: np.ndarray) -> dict[int, Any]:
    result = SimpleNamespace(status="Solved", x=x, z=cones.rotation(1).T @ y, obj_val=0.0, iterations=0, solve_time=0)
    return chain.invert(result, inverse).dual_vars


def set_to_zero(program: ConeProgram) -> tuple[np.ndarray, np.ndarray]:
    """The equalities that each set one entry to zero, and those entries. Fixed, they leave other cones an interior."""
    starts = program.A.indptr[: program.cones.zero + 1]
    (rows,) = ((np.diff(starts) == 1) & (program.b[: program.cones.zero] == 0)).nonzero()
    return rows, program.A.indices[starts[rows]]

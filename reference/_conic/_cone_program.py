"""The cone program that CVXPY makes of a problem, with the place of the coefficients in it."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from bgsc.reference._conic._cones import Cones
from bgsc.reference._solver._compile import problem_data
from bgsc.reference._variant import VariantError


@dataclass(frozen=True, eq=False)
class ConeProgram:
    """Minimise ½xᵀPx + cᵀx + d subject to b − Ax ∈ K, with some entries of x fixed.

    Attributes:
        free: Whether each entry of x is a variable.
        fixed: The values of the others, and 0 in the variables.
        coef: The entry of x that holds each coefficient, atoms × signals. A complex one has two, side by side.
        least: A lower bound on the objective that its sign gives: 0 or −∞.
        others: The entries that hold each of the other expressions that `compiled` was given.
    """

    P: sparse.csr_array
    c: np.ndarray
    d: float
    A: sparse.csr_array
    b: np.ndarray
    cones: Cones
    free: np.ndarray
    fixed: np.ndarray
    coef: np.ndarray
    least: float
    others: tuple[np.ndarray, ...] = ()

    def objective(self, x: np.ndarray) -> float:
        return float(x @ (self.P @ x) / 2 + self.c @ x + self.d)

    def fixing(self, entries: np.ndarray, values: np.ndarray | float) -> "ConeProgram":
        """With these entries of x fixed too."""
        free = self.free.copy()
        free[entries] = False
        fixed = self.fixed.copy()
        fixed[entries] = values
        return replace(self, free=free, fixed=fixed)

    def with_distance(self, C: np.ndarray, weight: float) -> "ConeProgram":
        """With weight·t added to the objective, where t ≥ ‖coefficients − C‖ is a new last entry of x."""
        count = len(self.c) + 1
        entries = np.append(count - 1, self.coef.ravel())
        cone = -sparse.eye_array(count, format="csr")[entries]
        A = sparse.hstack([self.A, sparse.csr_array((len(self.b), 1))], "csr")
        linear = self.cones.linear
        return replace(
            self,
            P=sparse.block_diag([self.P, sparse.csr_array((1, 1))], "csr"),
            c=np.append(self.c, weight),
            A=sparse.vstack([A[:linear], cone, A[linear:]], "csr"),
            b=np.concatenate([self.b[:linear], [0], -C.ravel(), self.b[linear:]]),
            cones=self.cones.with_second_order(len(entries)),
            free=np.append(self.free, True),
            fixed=np.append(self.fixed, 0),
        )


def compiled(objective: cp.Expression, constraints: list[cp.Constraint], *located: cp.Expression) -> ConeProgram:
    """CVXPY's rewriting of the problem for Clarabel.

    `located` are the coefficients and then any others, each an arrangement of the entries of plain real variables.
    """
    mentions = sum(0 * cp.sum(variable) for each in located for variable in each.variables())  # so each has a place
    problem = cp.Problem(cp.Minimize(objective + mentions), constraints)
    try:
        with warnings.catch_warnings(action="ignore"):  # advice on how to compile faster
            data, _, inverse = problem_data(problem, cp.CLARABEL, ignore_dpp=True)
    except MemoryError:
        raise
    except Exception as error:
        raise VariantError(f"CVXPY cannot make a cone program of the variant: {error}") from error
    c = data["c"]
    P = sparse.csr_array(data.get("P", (len(c), len(c))), dtype=float)
    d = float(inverse[-1][cp.settings.OFFSET])
    A, b, cones = _constraints(data)
    if not all(np.isfinite(part).all() for part in (P.data, c, d, A.data, b)):
        raise VariantError("The variant holds NaN or infinity.")
    coef, *others = (_entries(each, data[cp.settings.PARAM_PROB].var_id_to_col) for each in located)
    least = 0.0 if objective.is_nonneg() else -np.inf
    free, fixed = np.ones(len(c), bool), np.zeros(len(c))
    program = ConeProgram((P + P.T) / 2, c, d, A, b, cones, free, fixed, coef, least, tuple(others))
    return program.fixing(_set_to_zero(program), 0)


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


def _entries(coef: cp.Expression, offsets: dict[int, int]) -> np.ndarray:
    """Number the entries of each variable as x does, which is by columns, and see where the numbers land."""
    numbered = {
        id(variable): cp.Constant(offsets[variable.id] + np.arange(variable.size).reshape(variable.shape, order="F"))
        for variable in coef.variables()
    }
    if not numbered:
        return np.zeros(0, int)
    entries = np.atleast_1d(_substituted(coef, numbered).value).astype(complex if coef.is_complex() else float)
    return np.rint(to_parts(entries.reshape(len(entries), -1))).astype(int)


def to_parts(M: np.ndarray) -> np.ndarray:
    """A matrix as it is laid out in x: with the real and imaginary parts of each complex entry side by side."""
    return np.ascontiguousarray(M).view(float)


def from_parts(parts: np.ndarray, is_complex: bool) -> np.ndarray:
    return np.ascontiguousarray(parts).view(complex if is_complex else float)


def _substituted(expression: Any, leaves: dict[int, cp.Constant]) -> Any:
    if not expression.args:
        return leaves.get(id(expression), expression)
    return expression.copy([_substituted(argument, leaves) for argument in expression.args])


def _set_to_zero(program: ConeProgram) -> np.ndarray:
    """The entries that an equality of their own sets to zero. Once fixed, they leave their other cones an interior."""
    starts = program.A.indptr[: program.cones.zero + 1]
    is_alone = (np.diff(starts) == 1) & (program.b[: program.cones.zero] == 0)
    return program.A.indices[starts[:-1][is_alone]]

"""Proved bounds on the optimum of a cone program: minimise f(x) = ½xᵀPx + cᵀx + d subject to b − Ax ∈ K.

The upper bound is f at a point that is proved feasible. The lower bound is the Lagrangian f(x) − yᵀ(b − Ax), at a pair
with y ∈ K* and Px + c + Aᵀy = 0. That equation is proved to hold exactly, so no residual is left to bound, and the
bound needs no estimate of the size of the optimum's variables.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bgsc.reference._conic._clarabel import AFRESH, CAREFUL, CURVED, SLOW, TIGHT, ConicSolver, Point
from bgsc.reference._conic._cone_program import ConeProgram
from bgsc.reference._conic._units import Units, from_data
from bgsc.verification._certificates._arithmetic._balls import Ball, matmul
from bgsc.verification._certificates._conic._equations import enclose
from bgsc.verification._certificates._conic._membership import contains
from bgsc.verification._certificates._conic._sums import exact_residual, residual

# The solver's settings, and the margins by which its primal and dual points are to lie inside their cones. A margin
# costs about as much of the objective, and leaves room to correct the solver's residuals.
ATTEMPTS = (
    (TIGHT | {"max_iter": 40}, 1e-9, 1e-9),  # Clarabel can idle for long just short of these tolerances.
    (TIGHT, 0, 0),
    (CAREFUL, 1e-9, 1e-9),
    (CAREFUL, 0, 0),
    (TIGHT, 1e-6, 0),
    (TIGHT, 0, 1e-6),
    (SLOW, 1e-11, 1e-11),
    (CAREFUL, 1e-3, 1e-3),
    (SLOW, 0, 0),
    (CAREFUL, 1e-13, 1e-13),
    (CURVED, 0, 1e-9),
)
# With the user's variables fixed, the solver is more accurate, and the optimum is often 0.
AT_A_POINT = ((TIGHT, 1e-11, 1e-11), *ATTEMPTS, (AFRESH, 1e-9, 0), (AFRESH, 1e-7, 0))
SHARES = 4.0 ** np.arange(-16, 0)  # of a feasible point, in its mixtures with one that is just outside the cone
TRIES_FOR_AN_INTERIOR = 1
NO_ROWS = np.zeros(0, int)
NEAR_ZERO = 1e-7  # in the solver's units. Smaller entries are also tried at exactly zero, on the cone's boundary.


class Witness(NamedTuple):
    """Balls that hold an exact solution of the equations, and the vector that has to lie in the cone with it."""

    x: Ball
    in_cone: Ball
    omits_equations: bool

    def towards(self, other: "Witness", share: float) -> "Witness":
        x = self.x + (other.x - self.x) * np.array([share])
        in_cone = self.in_cone + (other.in_cone - self.in_cone) * np.array([share])
        return Witness(x, in_cone, self.omits_equations or other.omits_equations)


class ConicBounds:
    """`lower` ≤ the optimum ≤ `upper`, by the witnesses `dual` and `primal`. `tighten` looks for better ones.

    `inside` is an x that may be feasible. Mixing in a little of it takes a solver's point inside the cones.
    """

    def __init__(
        self,
        program: ConeProgram,
        units: Units | None = None,
        inside: np.ndarray | None = None,
        attempts: tuple = ATTEMPTS,
    ) -> None:
        self.program = program
        self.solver = ConicSolver(program, units)
        self.lower = program.least
        self.upper = np.inf
        self.primal: Witness | None = None
        self.dual: Witness | None = None
        self._attempts = list(attempts)
        self._proved: dict[bool, list[Witness]] = {False: [], True: []}
        if inside is not None:
            self._try_primal(inside, self.solver.units.columns)
        self.tighten()

    @property
    def can_tighten(self) -> bool:
        return bool(self._attempts) and self.lower < self.upper and self.solver.status == "solvable"

    @property
    def omits_equations(self) -> bool:
        return any(witness.omits_equations for witness in (self.primal, self.dual) if witness)

    def tighten(self) -> None:
        if point := self.solver.attempt(*self._attempts.pop(0)):
            self._update_lower(point)
            self._update_upper(point)

    def _update_upper(self, point: Point) -> None:
        is_zero = self.program.free & (np.abs(point.x) < NEAR_ZERO * point.units.columns)
        may_be_zero = self.lower <= 0 and is_zero.any()  # No interior point has an objective of exactly 0.
        if not self._try_primal(point.x, point.units.columns) or may_be_zero:
            self._try_primal(point.x * ~is_zero, point.units.columns * ~is_zero)
        if self.primal is None and len(self._attempts) < len(ATTEMPTS) - TRIES_FOR_AN_INTERIOR:
            # Linear inequalities may leave no interior, as a capacity of 0 does. Those that are tight become equations.
            program, cones, units = self.program, self.program.cones, self.solver.first_units
            is_tight = np.abs(program.b - program.A @ point.x) < NEAR_ZERO * units.rows
            tight = cones.zero + np.flatnonzero(is_tight[cones.zero : cones.linear])
            is_zero = program.free & (np.abs(point.x) < NEAR_ZERO * units.columns)
            if tight.size and not self._try_primal(point.x * ~is_zero, units.columns * ~is_zero, tight):
                self._try_primal(point.x, units.columns, tight)

    def _update_lower(self, point: Point) -> None:
        units = point.units.objective / point.units.rows
        is_zero = self.program.cones.largest(np.abs(point.y) / units) < NEAR_ZERO
        is_constant = self.program.cones.largest(abs(self.program.A) @ self.program.free) == 0
        if self._try_dual(point, point.y, units * ~is_constant) or not is_zero.any():
            return
        # A multiplier that looks like zero may have to be tiny, or have to be zero exactly.
        if not self._try_dual(point, point.y * ~is_zero, units * ~is_constant):
            self._try_dual(point, point.y * ~is_zero, units * ~is_zero)

    def _try_primal(self, x: np.ndarray, units: np.ndarray, tight: np.ndarray = NO_ROWS) -> bool:
        program = self.program
        equalities = np.append(np.arange(program.cones.zero), tight)
        solution = enclose(program.A[equalities], program.b[equalities], x, units * program.free)
        if solution is None or (solution.omits_equations and self.primal and not self.primal.omits_equations):
            return False
        slack = residual(program.b, program.A, solution.ball)
        slack[tight] = Ball.exact(np.zeros(len(tight)))
        for witness in self._inside(Witness(solution.ball, slack, solution.omits_equations), dual=False):
            upper = upper_end(objective(program, witness.x))
            if upper < self.upper:
                self.upper, self.primal = upper, witness
            return True
        return False

    def _try_dual(self, point: Point, y: np.ndarray, units: np.ndarray) -> bool:
        program = self.program
        stationarity = sparse.hstack([program.P, program.A.T], "csr")[program.free]
        all_units = np.append(point.units.columns * program.free, units)
        solution = enclose(stationarity, -program.c[program.free], np.append(point.x, y), all_units)
        if solution is None or (solution.omits_equations and self.dual and not self.dual.omits_equations):
            return False
        n = len(point.x)
        for witness in self._inside(Witness(solution.ball[:n], solution.ball[n:], solution.omits_equations), dual=True):
            slack = residual(program.b, program.A, witness.x)
            lower = -upper_end(_inner(witness.in_cone, slack) - objective(program, witness.x))
            if lower > self.lower:
                self.lower, self.dual = lower, witness
            return True
        return False

    def _inside(self, witness: Witness, dual: bool) -> Iterator[Witness]:
        """The witness if it is in the cone, and then those of its mixtures with earlier ones that are."""
        cones = self.program.cones
        if contains(cones, witness.in_cone, dual):
            self._proved[dual].append(witness)
            yield witness
        for other in reversed(self._proved[dual]):
            mixtures = (witness.towards(other, share) for share in SHARES)
            yield from (mixture for mixture in mixtures if contains(cones, mixture.in_cone, dual))


def bounds_at(program: ConeProgram, entries: np.ndarray, values: np.ndarray) -> ConicBounds:
    """With these entries of x fixed. Their terms are summed once, exactly, which leaves a far smaller matrix."""
    program = program.fixing(entries, values)
    units = from_data(program)
    parts = exact_residual(program.b, program.A, program.fixed)
    if parts is None:
        return ConicBounds(program, units, attempts=AT_A_POINT)
    count = parts.shape[1] - 1  # The first part is the new b, and the others are columns whose entries of x are 1.
    folded = replace(
        program,
        P=sparse.block_diag([program.P, sparse.csr_array((count, count))], "csr"),
        c=np.append(program.c, np.zeros(count)),
        A=sparse.hstack([program.A @ sparse.diags_array(1.0 * program.free), sparse.csr_array(-parts[:, 1:])], "csr"),
        b=parts[:, 0],
        free=np.append(program.free, np.zeros(count, bool)),
        fixed=np.append(program.fixed, np.ones(count)),
    )
    return ConicBounds(folded, units._replace(columns=np.append(units.columns, np.ones(count))), attempts=AT_A_POINT)


def objective(program: ConeProgram, x: Ball) -> Ball:
    half_gradient = residual(program.c, -program.P / 2, x)
    return _inner(x, half_gradient) + np.array([program.d])


def upper_end(value: Ball) -> float:
    """Of a ball of one number. It is infinite where nothing is proved."""
    end = value.centre + value.radius
    return float(np.fmin(np.where(value.radius == 0, end, np.nextafter(end, np.inf)), np.inf).item())


def _inner(a: Ball, b: Ball) -> Ball:
    return matmul(a[None], b)

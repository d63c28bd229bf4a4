"""Solve a cone program with Clarabel, again and again, each time from the last point and in better units."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import clarabel
import numpy as np
from scipy import sparse

from bgsc._system._interrupt import solve_interruptibly
from bgsc._system._memory import require_memory
from bgsc.reference._conic import _units
from bgsc.reference._conic._cone_program import ConeProgram
from bgsc.reference._conic._cones import Cones
from bgsc.reference._conic._other_solver import solve_with
from bgsc.reference._solver._backends import Backend
from bgsc.reference._solver._log import count_iterations, note_failure

Settings = dict[str, Any]
Status = Literal["solvable", "infeasible", "unbounded"]

TIGHT = {"tol_gap_abs": 1e-12, "tol_gap_rel": 1e-12, "tol_feas": 1e-12, "tol_ktratio": 1e-9}
CAREFUL = TIGHT | {"max_step_fraction": 0.8, "equilibrate_enable": False, "static_regularization_constant": 1e-11}
SLOW = TIGHT | {"max_step_fraction": 0.5, "static_regularization_constant": 1e-13, "max_iter": 400}
PROXIMAL = TIGHT | {"proximal": 1e-6}  # times ½‖step‖², which keeps the point from drifting along a ray of optima
CURVED = TIGHT | {"linear_margins": False}  # for where some linear inequality, or its multiplier, can only be 0
AFRESH = TIGHT | {"first_units": True}  # Near an optimum of 0, the later units shrink until no margin counts.
DAMPED = {"static_regularization_constant": 1e-6}
EARLY_ITERATIONS = 5  # A breakdown within this many has left no useful point.
ALWAYS = {"verbose": False, "chordal_decomposition_enable": False, "max_threads": 1}
ZERO, LEAST_MAGNITUDE = 1e-6, 0.1  # of a unit
MAX_GROWTH = 1e4  # of the objective over its unit: past this, a dual margin has outweighed the smallest costs
LEAST_BYTES_PER_ENTRY = 300  # of A, to find its units and to solve it
LEAST_BYTES_PER_HESSIAN_ENTRY = 24  # of a semidefinite cone, whose Hessian is dense
FAILURES = ("NumericalError", "InsufficientProgress", "MaxIterations")
STATUSES: dict[str, Status] = {"PrimalInfeasible": "infeasible", "DualInfeasible": "unbounded"}


@dataclass(frozen=True, eq=False)
class Point:
    """What the solver found, unchecked: x, slacks s ∈ K near b − Ax, multipliers y ∈ K*, and the units it worked in."""

    x: np.ndarray
    s: np.ndarray
    y: np.ndarray
    units: _units.Units


class ConicSolver:
    """`last` is the latest point, and `statuses` has the solver's own finding from each attempt without margins.

    The first attempt is in the given `units`, or in those of the data. A `backend` takes the place of Clarabel.
    """

    def __init__(self, program: ConeProgram, units: _units.Units | None = None, backend: Backend | None = None) -> None:
        _require_room(program)
        self.program = program
        self.backend = backend
        self.last: Point | None = None
        self.statuses: list[Status] = []
        with np.errstate(all="ignore"):
            self.units = self.first_units = units or _units.from_data(program)

    @property
    def status(self) -> Status:
        """Infeasible or unbounded only if two attempts agree, and no other has found a point."""
        return self.statuses[0] if len(self.statuses) > 1 and len(set(self.statuses)) == 1 else "solvable"

    def attempt(self, settings: Settings, primal_margin: float = 0, dual_margin: float = 0) -> Point | None:
        """A point whose s and y are inside their cones by these margins, in the current units."""
        with np.errstate(all="ignore"):
            status, point = self._solve(settings, primal_margin, dual_margin)
            if not (primal_margin or dual_margin):
                self.statuses.append(status)
            if status != "solvable" or not np.isfinite(np.concatenate([point.x, point.s, point.y])).all():
                return None
            if dual_margin and not abs(self.program.objective(point.x)) < MAX_GROWTH * self.units.objective:
                return None
            self.start_from(point)
        return point

    def sizes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each number of z: its value at the last point, its unit, and its magnitude.

        Where the value is zero, a tenth of the unit stands for it. That is then at least the first unit, since
        opposed bounds or the edge of a domain can shrink the later ones to nothing.
        """
        z = self.program.z
        values = (self.program.fixed if self.last is None else self.last.x)[z]
        first = self.first_units.columns[z]
        units = np.fmax(self.units.columns[z], first * (np.abs(values) < ZERO * first))
        return values, units, np.fmax(np.abs(values), LEAST_MAGNITUDE * units)

    def start_from(self, point: Point) -> None:
        self.last = point
        self.units = _units.around(self.program, point.x, point.s, point.y, point.units)

    def _solve(self, settings: Settings, primal_margin: float, dual_margin: float) -> tuple[Status, Point]:
        program, cones, settings = self.program, self.program.cones, dict(settings)
        units = self.first_units if settings.pop("first_units", False) else self.units
        origin = program.fixed if self.last is None else self.last.x

        # x = origin + step·δ, and the program is stated for δ.
        step = sparse.diags_array(units.columns, format="csc")[:, program.free]
        P = step.T @ program.P @ step / units.objective
        c = step.T @ (program.c + program.P @ origin) / units.objective
        A = sparse.diags_array(1 / units.rows) @ program.A @ step
        b = (program.b - program.A @ origin) / units.rows

        is_constant = cones.largest(np.diff(A.indptr)) == 0
        interior = cones.interior * ~is_constant
        if not settings.pop("linear_margins", True):
            interior[: cones.linear] = 0
        b -= primal_margin * interior
        c += dual_margin * (A.T @ interior)
        is_met = is_constant & (b == 0) & (cones.exponents == 1)
        b[is_met] = 1  # An inequality such as 0 ≥ 0 would leave no interior.

        rotation = cones.rotation(0.5)
        if weight := settings.pop("proximal", 0):
            P = P + weight * sparse.eye_array(len(c))
        solve = partial(solve_with, self.backend) if self.backend else partial(_solve_with_clarabel, settings)
        found = solve(P, c, (rotation @ A).tocsc(), rotation @ b, cones)

        x = origin + step @ np.array(found.x)
        s = (cones.rotation(1) @ np.array(found.s) + primal_margin * interior) * units.rows
        y = (rotation.T @ np.array(found.z) + dual_margin * interior) * units.objective / units.rows
        s[is_constant] = (program.b - program.A @ x)[is_constant]
        y[is_constant] = 0
        return STATUSES.get(str(found.status).removeprefix("Almost"), "solvable"), Point(x, s, y, units)


def _require_room(program: ConeProgram) -> None:
    """Clarabel and SuperLU end the process if an allocation fails."""
    hessian_entries = sum((order * (order + 1) // 2) ** 2 for order in program.cones.semidefinite)
    require_memory(LEAST_BYTES_PER_HESSIAN_ENTRY * hessian_entries, "The cone program, for its semidefinite cones,")
    require_memory(LEAST_BYTES_PER_ENTRY * program.A.nnz, f"A cone program with {program.A.nnz:,} entries")


def _solve_with_clarabel(settings: Settings, P: Any, c: np.ndarray, A: Any, b: np.ndarray, cones: Cones) -> Any:
    """It factorises without pivoting, which can break down at once on variables that are in no cone."""
    for tried in (settings, settings | DAMPED):
        options = clarabel.DefaultSettings()
        for name, value in (ALWAYS | tried).items():
            setattr(options, name, value)
        solver = clarabel.DefaultSolver(sparse.triu(P, format="csc"), c, A, b, _clarabel_cones(cones), options)
        found = solve_interruptibly(solver)
        count_iterations(found.iterations)
        if str(found.status) != "NumericalError" or found.iterations > EARLY_ITERATIONS:
            break
    if str(found.status) in FAILURES:
        note_failure("CLARABEL", str(found.status))
    return found


def _clarabel_cones(cones: Cones) -> list[Any]:
    return [
        clarabel.ZeroConeT(cones.zero),
        clarabel.NonnegativeConeT(cones.nonnegative),
        *map(clarabel.SecondOrderConeT, cones.second_order),
        *map(clarabel.PSDTriangleConeT, cones.semidefinite),
        *(clarabel.ExponentialConeT() for _ in range(cones.exponential)),
        *(clarabel.PowerConeT(a[0]) if len(a) == 2 else clarabel.GenPowerConeT(a, 1) for a in cones.power),
    ]

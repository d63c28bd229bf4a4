"""Solve a variant as one program, and then make its inactive blocks exactly zero."""

from collections.abc import Iterator

import cvxpy as cp
import numpy as np
from cvxpy.reductions.solution import Solution as Values

from bgsc._errors import ConvergenceError
from bgsc._objective import best_intercept, residual
from bgsc._problem import Problem, weights_by_entry
from bgsc._solution import Solution
from bgsc.reference._conic import _gap
from bgsc.reference._conic._clarabel import CAREFUL, PROXIMAL, SLOW, TIGHT, ConicSolver, Point
from bgsc.reference._conic._cone_program import ConeProgram, compiled, set_to_zero
from bgsc.reference._conic._units import Units
from bgsc.reference._cost import announce_semidefinite
from bgsc.reference._solver._backends import Backend
from bgsc.reference._variant import InfeasibleVariant, Stated, UnboundedVariant
from bgsc.reference._written._errors import ModelError
from bgsc.reference._written._values import constraint_disagrees, evaluated, objective_disagrees, term_sizes

ATTEMPTS = (TIGHT, CAREFUL, TIGHT, SLOW, CAREFUL, TIGHT, SLOW, *[PROXIMAL] * 4)
NEAR_ZERO = (1e-4, 1e-6, 1e-8)  # of a coefficient's unit: the blocks below each in turn are tried at exactly zero
NEAR_OPTIMAL = 1e-3  # a relative gap: the next attempt starts from such a point, and not from a later, worse one
AGREEMENT = 1e-7  # relative, between the variant as written and its cone program, or ten tols if that is more
INACCURATE = 1e-6  # With a larger gap, the user's program gets CVXPY's status for an inaccurate answer.
ZEROING_COST = 0.1  # Setting blocks to exactly zero may widen the gap by at most this fraction of tol.


class Bounds:
    """The best point that a solver has found, and the bounds on the optimum."""

    def __init__(self, program: ConeProgram, tol: float, backend: Backend | None, units: Units | None = None) -> None:
        self.solver = ConicSolver(program, units, backend)
        self.best: Point | None = None
        self.lower = program.least
        self.upper = np.inf
        for settings in ATTEMPTS:
            point = self.solver.attempt(settings)
            if point is not None:
                self._update(program, point, tol)
            if relative_gap(self.upper, self.lower) <= tol or self.solver.status != "solvable":
                break

    def _update(self, program: ConeProgram, point: Point, tol: float) -> None:
        """Both bounds come from one point. Each is a first-order estimate, which a small gap then bears out."""
        lower = _gap.lower_bound(program, point)
        upper = _gap.upper_bound(program, point) if _gap.violation(program, point) <= tol else np.inf
        if self.best is None or relative_gap(upper, lower) < relative_gap(self.upper, self.lower):
            self.best, self.lower, self.upper = point, lower, upper
        elif relative_gap(self.upper, self.lower) < NEAR_OPTIMAL:
            self.solver.start_from(self.best)


def relative_gap(upper: float, lower: float) -> float:
    gap = abs(upper - lower)
    return gap / max(abs(upper), abs(lower)) if 0 < gap < np.inf else float(np.fmin(gap, np.inf))


def solve_variant(stated: Stated, tol: float, backend: Backend | None) -> Solution:
    """By Clarabel, unless there is a `backend`."""
    written = stated.written
    program = compiled(written, written.objective, written.constraints)
    x = np.zeros(len(program.c))
    places, numbers = stated.numbers(stated.origin.C, _best_constants(stated.problem, stated.origin.C))
    x[program.z[places]] = numbers
    if program.least == 0 and _has_zero_objective(stated, x[program.z]):
        return _solution(stated, program, x, np.zeros(len(program.b)), objective=0.0, gap=0.0)

    announce_semidefinite(program.cones.semidefinite)
    with np.errstate(all="ignore"):
        bounds = Bounds(program, ZEROING_COST * tol, backend)
        if bounds.solver.status == "infeasible":
            raise InfeasibleVariant(0, np.nan)
        if bounds.solver.status == "unbounded":
            raise UnboundedVariant(
                "The variant is unbounded on this problem: its objective has no lower bound. "
                "Look for a wrong sign or a missing constraint."
            )
        x, upper = _sparsest_point(stated, program, bounds, tol)

    objective = program.objective(x)
    gap = max(relative_gap(upper, bounds.lower), relative_gap(objective, bounds.lower))
    solution = _solution(stated, program, x, _multipliers(program, bounds.best), objective, gap)
    if not solution.gap <= tol:
        raise ConvergenceError(
            f"The variant reached a relative gap of {solution.gap:.2g}, not tol={tol:g}. Raise tol. If the optimum "
            "is zero, or is not attained, no relative gap can be small.",
            solution,
        )
    z, agreement = x[program.z], max(AGREEMENT, 10 * tol)
    sizes = term_sizes(written, z, bounds.solver.sizes()[2])
    if reason := objective_disagrees(written, z, objective, objective, agreement):
        raise ModelError(reason)
    if reason := constraint_disagrees(written, z, agreement, sizes):
        raise ModelError(reason)
    return solution


def _multipliers(program: ConeProgram, point: Point | None) -> np.ndarray:
    """The solver never saw the equalities that set an entry to zero. Each takes up that entry's gradient."""
    if point is None:
        return np.zeros(len(program.b))
    rows, entries = set_to_zero(program)
    entries, firsts = np.unique(entries, return_index=True)
    y, rows = point.y.copy(), rows[firsts]
    y[rows] -= (program.c + program.P @ point.x + program.A.T @ y)[entries] / program.A.data[program.A.indptr[rows]]
    return y


def _best_constants(problem: Problem, C: np.ndarray) -> np.ndarray:
    """The best μ for C."""
    mu = best_intercept(problem, C)
    rest = residual(problem, C, mu)
    # corrects the rounding of μ
    return mu + problem.intercept * np.average(rest, axis=0, weights=weights_by_entry(problem))


def _has_zero_objective(stated: Stated, z: np.ndarray) -> bool:
    """Whether z is feasible with an objective of exactly 0, which an interior-point method would only approach."""
    written = stated.written
    written.move_to(z)
    with np.errstate(all="ignore"):
        return bool(evaluated(written.objective) == 0) and all(each.value(tolerance=0) for each in written.constraints)


def _sparsest_point(stated: Stated, program: ConeProgram, bounds: Bounds, tol: float) -> tuple[np.ndarray, float]:
    """x and its upper bound, from solving again with the blocks that look inactive fixed at zero."""
    if bounds.best is None:
        return program.fixed, np.inf
    allowed = min(relative_gap(bounds.upper, bounds.lower) + ZEROING_COST * tol, tol)
    problem, solver = stated.problem, bounds.solver
    entries = program.z[stated.coef].reshape(len(problem.blocks), len(problem.groups), -1)
    sizes = np.abs(bounds.best.x / solver.units.columns)[entries].max(axis=2)
    for is_inactive in _inactive_candidates(problem, sizes):
        restricted = Bounds(program.fixing(entries[is_inactive], 0), ZEROING_COST * tol, solver.backend, solver.units)
        if restricted.best is not None and relative_gap(restricted.upper, bounds.lower) <= allowed:
            return restricted.best.x, restricted.upper
    return bounds.best.x, bounds.upper


def _inactive_candidates(problem: Problem, sizes: np.ndarray) -> Iterator[np.ndarray]:
    """Ever smaller sets of coefficients, as masks. They are whole blocks, unless a term makes single entries zero."""
    block_sizes = _by_block(problem, sizes)[np.ix_(problem.blocks, problem.groups)]
    is_entrywise = (problem.l1[:, None] > 0) | problem.nonnegative
    sizes = np.where(is_entrywise, sizes, block_sizes)
    counts = {0, np.count_nonzero(sizes == 0)}
    for threshold in NEAR_ZERO:
        is_inactive = sizes <= threshold
        if is_inactive.sum() not in counts:
            counts.add(is_inactive.sum())
            yield is_inactive


def _by_block(problem: Problem, sizes: np.ndarray) -> np.ndarray:
    """The largest in each block and group."""
    largest = np.zeros((len(problem.weights), problem.groups.max() + 1))
    np.maximum.at(largest, np.ix_(problem.blocks, problem.groups), sizes)
    return largest


def _solution(
    stated: Stated, program: ConeProgram, x: np.ndarray, y: np.ndarray, objective: float, gap: float
) -> Solution:
    problem, written, z = stated.problem, stated.written, x[program.z]
    C, mu = stated.answer(z)
    dual_values = program.dual_values(x, y)
    pairs = zip(stated.program.constraints, written.constraints, strict=False)
    own_dual_values = {own.id: dual_values[copy.id] for own, copy in pairs if copy.id in dual_values}
    with np.errstate(all="ignore"):
        status = cp.OPTIMAL if gap <= INACCURATE else cp.OPTIMAL_INACCURATE
        stated.program.unpack(Values(status, objective, written.values(z), own_dual_values, {}))
    W = weights_by_entry(problem)
    return Solution(
        coef=C.reshape(-1, *problem.X.shape[1:]),
        intercept=mu.reshape(problem.X.shape[1:])[()] if problem.intercept else 0.0,
        objective=objective,
        gap=gap,
        dual=(W * (problem.X.reshape(W.shape) - problem.D @ C - mu)).reshape(problem.X.shape),
        active_blocks=_by_block(problem, np.abs(C)) > 0,
        program=stated.program,
    )

"""Solve a variant as one program, and then make its inactive blocks exactly zero."""

from collections.abc import Iterator

import numpy as np

from bgsc._errors import ConvergenceError
from bgsc._objective import best_intercept, residual
from bgsc._problem import Problem, weights_by_entry
from bgsc._solution import Solution
from bgsc.reference._conic import _gap
from bgsc.reference._conic._clarabel import CAREFUL, PROXIMAL, SLOW, TIGHT, ConicSolver, Point
from bgsc.reference._conic._cone_program import ConeProgram, compiled, from_parts
from bgsc.reference._cost import announce_semidefinite
from bgsc.reference._variant import InfeasibleVariant, Stated, UnboundedVariant

ATTEMPTS = (TIGHT, CAREFUL, TIGHT, SLOW, CAREFUL, TIGHT, SLOW, *[PROXIMAL] * 4)
NEAR_ZERO = (1e-4, 1e-6, 1e-8)  # of a coefficient's unit: the blocks below each in turn are tried at exactly zero
NEAR_OPTIMAL = 1e-3  # a relative gap: the next attempt starts from such a point, and not from a later, worse one
ZEROING_COST = 0.1  # in tols, at most, so that a block which matters is kept


class Bounds:
    """The best point that a solver has found, and the bounds on the optimum."""

    def __init__(self, program: ConeProgram, tol: float) -> None:
        self.solver = ConicSolver(program)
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


def solve_variant(stated: Stated, tol: float) -> Solution:
    problem = stated.problem
    pieces = stated.pieces
    program = compiled(stated.program.objective.expr, stated.program.constraints, pieces.coef, pieces.intercept)
    if program.least == 0 and _costs_nothing_at_zero(stated, mu := _best_constants(problem)):
        return _solution(problem, np.zeros((len(problem.blocks), len(mu)), mu.dtype), mu, objective=0.0, gap=0.0)

    announce_semidefinite(program.cones.semidefinite)
    with np.errstate(all="ignore"):
        bounds = Bounds(program, ZEROING_COST * tol)
        if bounds.solver.status == "infeasible":
            raise InfeasibleVariant(0, np.nan)
        if bounds.solver.status == "unbounded":
            raise UnboundedVariant("The variant is unbounded on this problem: its objective has no lower bound.")
        x, upper = _sparsest_point(problem, program, bounds, tol)

    objective = program.objective(x)
    gap = max(relative_gap(upper, bounds.lower), relative_gap(objective, bounds.lower))
    solution = _solution(problem, *_coefficients(problem, program, x), objective, gap)
    if not solution.gap <= tol:
        raise ConvergenceError(
            f"The variant reached a relative gap of {solution.gap:.2g}, not tol={tol:g}. Raise tol. If the optimum "
            "is zero, or is not attained, no relative gap can be small.",
            solution,
        )
    return solution


def _best_constants(problem: Problem) -> np.ndarray:
    """The best μ for C = 0."""
    C = np.zeros((len(problem.blocks), len(problem.groups)))
    mu = best_intercept(problem, C)
    rest = residual(problem, C, mu)
    return mu + problem.intercept * np.average(rest, axis=0, weights=weights_by_entry(problem))  # mends the rounding


def _costs_nothing_at_zero(stated: Stated, mu: np.ndarray) -> bool:
    """With every variable 0 but the intercept. Then the optimum is zero, which an interior point never reaches."""
    try:
        for variable in stated.program.variables():
            variable.value = np.zeros(variable.shape)
    except ValueError:  # Its bounds exclude zero.
        return False
    for variable, part in zip(stated.pieces.intercept.variables(), (mu.real, mu.imag), strict=False):
        variable.value = part
    with np.errstate(all="ignore"):
        constraints = stated.program.constraints
        return bool(stated.program.objective.value == 0) and all(each.value(tolerance=0) for each in constraints)


def _sparsest_point(problem: Problem, program: ConeProgram, bounds: Bounds, tol: float) -> tuple[np.ndarray, float]:
    """x and its upper bound, from solving again with the blocks that look inactive fixed at zero."""
    if bounds.best is None:
        return program.fixed, np.inf
    allowed = min(relative_gap(bounds.upper, bounds.lower) + ZEROING_COST * tol, tol)
    entries = program.coef.reshape(len(problem.blocks), len(problem.groups), -1)
    sizes = np.abs(bounds.best.x / bounds.solver.units.columns)[entries].max(axis=2)
    for is_inactive in _inactive_candidates(problem, sizes):
        restricted = Bounds(program.fixing(entries[is_inactive], 0), ZEROING_COST * tol)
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


def _coefficients(problem: Problem, program: ConeProgram, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """C, atoms × signals, and μ. The program's first other expression is the intercept."""
    C = from_parts(x[program.coef], problem._is_complex)
    if not problem.intercept:
        return C, np.zeros(C.shape[1])
    return C, from_parts(x[program.others[0]], problem._is_complex).ravel()


def _solution(problem: Problem, C: np.ndarray, mu: np.ndarray, objective: float, gap: float) -> Solution:
    W = weights_by_entry(problem)
    return Solution(
        coef=C.reshape(-1, *problem.X.shape[1:]),
        intercept=mu.reshape(problem.X.shape[1:])[()] if problem.intercept else 0.0,
        objective=objective,
        gap=gap,
        dual=(W * (problem.X.reshape(W.shape) - problem.D @ C - mu)).reshape(problem.X.shape),
        active_blocks=_by_block(problem, np.abs(C)) > 0,
    )

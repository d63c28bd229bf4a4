"""The tightest proved bounds on each group's optimum so far, and their witnesses."""

import warnings
from collections.abc import Callable

import numpy as np

from bgsc import ConvergenceError, IllPosedWarning, InfeasibleError, InputError, Problem, Solution, fast, reference
from bgsc._problem import take
from bgsc.verification._certificates._arithmetic._balls import Ball
from bgsc.verification._certificates._arithmetic._norms import ratio
from bgsc.verification._certificates._constraint import Constraint
from bgsc.verification._certificates._dual import Dual
from bgsc.verification._certificates._repair import NEGLIGIBLE, Repair
from bgsc.verification._certificates._truncation import TruncatedProblem
from bgsc.verification._certificates._zero import LossRemainder, Remainder

WITNESS_MARGIN = 100  # witnesses are sought this many times more accurately than the verdict needs
TIGHTEST_FAST_TOL = 1e-13
TIGHTEST_REFERENCE_TOL = 1e-10


class Optimum:
    """`Theta` is a dual feasible point of value `lower`, and `best` a feasible point of objective at most `upper`.

    Where `moved` is not 0, `best` is feasible only for a signal that is this far from X, which is within rounding.
    """

    def __init__(self, problem: Problem, threshold_factor: float = 1) -> None:
        self.truncated = truncated = TruncatedProblem(problem, threshold_factor)
        self.constraint = None if problem.lam else Constraint(truncated)
        self.dual = Dual(truncated, self.constraint)
        self.remainder = (LossRemainder if truncated.loss else Remainder)(self.dual)
        self.repair = Repair(self.constraint) if self.constraint else None
        self.Theta = np.zeros(truncated.X.shape)
        self.lower = np.zeros(truncated.groups.count)
        self.best = np.zeros((truncated.A.shape[1], truncated.X.shape[1]))
        self.upper = np.full(truncated.groups.count, np.inf)
        self.moved = np.zeros(truncated.groups.count)

    def ranks(self) -> tuple[int, ...]:
        """The ranks at which the blocks and the ranges were truncated."""
        ranges = self.constraint.ranges if self.constraint else []
        return (*(block.span.rank for block in self.truncated.truncated_blocks), *(each.rank for each in ranges))

    def has_clear_rank(self) -> bool:
        ranges = self.constraint.ranges if self.constraint else []
        return all(each.svd.is_clear for each in ranges) and all(
            block.is_clear for block in self.truncated.truncated_blocks
        )

    def is_nearby(self) -> np.ndarray:
        """Where `best` is feasible only for a signal within rounding of X."""
        return (self.moved > 0) | (self.constraint is not None and self.constraint.is_projected)

    def gain_by_rounding(self) -> np.ndarray:
        """There, about how much the change in X can lower the optimum. Θ is the optimum's derivative in X."""
        truncated, groups = self.truncated, self.truncated.groups
        change = self.moved + (self.constraint.distance.upper * self.constraint.is_projected if self.constraint else 0)
        last_places = groups.reduce(np.add, np.abs(self.Theta) * np.spacing(np.abs(truncated.X)))
        return change * groups.estimate(ratio(self.Theta, np.sqrt(truncated.W))) + last_places

    def update_lower(self, Theta: np.ndarray, relaxed: bool = False) -> None:
        self.keep_dual(*self.dual.lower_bound(Theta, self.best, relaxed))

    def keep_dual(self, Theta: np.ndarray, lower: np.ndarray) -> None:
        is_higher = lower > self.lower
        self.Theta = np.where(is_higher[self.truncated.groups.labels], Theta, self.Theta)
        self.lower = np.where(is_higher, lower, self.lower)

    def update_upper(self, C: np.ndarray) -> None:
        point, upper, moved = self.made_feasible(C)
        self.keep(point.centre, upper, moved)

    def made_feasible(self, C: np.ndarray) -> tuple[Ball, np.ndarray, np.ndarray]:
        """A ball around a feasible point near C, a bound on its objective with or without truncation, and `moved`."""
        truncated = self.truncated
        C = np.where(truncated.is_excluded[:, None] | (truncated.is_nonnegative[:, None] & (C < 0)), 0, C)
        versions = (False, True) if truncated.changed else (False,)
        point, upper, moved = (
            Ball.exact(C.copy()),
            np.full(truncated.groups.count, np.inf),
            np.zeros(truncated.groups.count),
        )
        if self.repair is None:
            return point, np.max([truncated.objective(C, as_given).upper for as_given in versions], axis=0), moved

        is_settled = np.zeros(truncated.groups.count, dtype=bool)
        cost = None  # that of C itself
        for candidate in self.repair.candidates(C):
            value = np.max([truncated.penalty.value(candidate.point, as_given).upper for as_given in versions], axis=0)
            cost = value if cost is None else cost
            is_lower = candidate.is_feasible & ~is_settled & (_rank(value, candidate.moved) < _rank(upper, moved))
            signals = is_lower[truncated.groups.labels]
            point[:, signals] = candidate.point[:, signals]
            upper, moved = np.where(is_lower, value, upper), np.where(is_lower, candidate.moved, moved)
            if (is_settled := upper <= cost * (1 + NEGLIGIBLE)).all():
                break
        return point, upper, moved

    def keep(self, C: np.ndarray, upper: np.ndarray, moved: np.ndarray) -> None:
        """Keep a feasible point in the groups where it is the best yet."""
        is_lower = _rank(upper, moved) < _rank(self.upper, self.moved)
        self.best = np.where(is_lower[self.truncated.groups.labels], C, self.best)
        self.upper = np.where(is_lower, upper, self.upper)
        self.moved = np.where(is_lower, moved, self.moved)

    def part(self, groups: np.ndarray) -> Problem:
        """The problem of some of the groups."""
        problem = self.truncated.problem
        return problem if groups.all() else take(problem, signals=np.flatnonzero(groups[problem.groups]))

    def ask(self, solve: Callable[..., Solution], groups: np.ndarray, tol: float) -> tuple[np.ndarray, ...] | None:
        """A solver's C and Θ for some of the groups, with the witnesses so far for the others."""
        solution = proposal(solve, self.part(groups), tol)
        if solution is None:
            return None
        signals = groups[self.truncated.groups.labels]
        C, Theta = self.best.copy(), np.zeros(self.Theta.shape)
        C[:, signals] = self.truncated.coefficients(solution.coef.reshape(-1, signals.sum()), solution.intercept)
        Theta[:, signals] = self.truncated.to_real(solution.dual.reshape(-1, signals.sum()))
        return C, Theta


def _rank(upper: np.ndarray, moved: np.ndarray | float) -> np.ndarray:
    """The order in which feasible points are preferred."""
    return np.where(np.greater(moved, 0), np.nextafter(upper * (1 + NEGLIGIBLE), np.inf), upper)


def proposal(solve: Callable[..., Solution], problem: Problem, tol: float) -> Solution | None:
    """The best solution that a solver finds, or None. The caller must check it."""
    try:
        with warnings.catch_warnings(action="ignore", category=IllPosedWarning):
            return solve(problem, tol=tol)
    except ConvergenceError as error:
        return error.solution
    except (InputError, InfeasibleError, MemoryError):  # unsupported p, infeasible at this tol, or too large
        return None


def tightest_solution(problem: Problem) -> Solution | None:
    """The best that a solver finds when it is asked for nearly all the digits."""
    solution = proposal(fast.solve, problem, TIGHTEST_FAST_TOL)
    return solution or proposal(reference.solve, problem, TIGHTEST_REFERENCE_TOL)


def bounds_from(problem: Problem, C: np.ndarray, Theta: np.ndarray) -> Optimum:
    """What these two witnesses alone prove, for real data with no intercept."""
    with np.errstate(all="ignore"):
        optimum = Optimum(problem)
        optimum.update_upper(C.reshape(optimum.best.shape))
        optimum.update_lower(Theta.reshape(optimum.Theta.shape))
    return optimum

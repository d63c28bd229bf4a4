"""The tightest proved bounds on each group's optimum so far, and their witnesses."""

import warnings
from collections.abc import Callable

import numpy as np

from bgsc import ConvergenceError, IllPosedWarning, InfeasibleError, InputError, Problem, Solution, fast, reference
from bgsc._problem import take
from bgsc.verification._certificates._arithmetic._balls import Ball
from bgsc.verification._certificates._constraint import Constraint
from bgsc.verification._certificates._cut import CutProblem
from bgsc.verification._certificates._dual import Dual
from bgsc.verification._certificates._repair import Repair

WITNESS_MARGIN = 100  # witnesses are sought this many times more accurately than the verdict needs
TIGHTEST_FAST_TOL = 1e-13
TIGHTEST_REFERENCE_TOL = 1e-10


class Optimum:
    """`Theta` is a dual feasible point of value `lower`, and `best` a feasible point of objective at most `upper`."""

    def __init__(self, problem: Problem, threshold_factor: float = 1) -> None:
        self.cut = cut = CutProblem(problem, threshold_factor)
        self.constraint = None if problem.lam else Constraint(cut)
        self.dual = Dual(cut, self.constraint)
        self.repair = Repair(self.constraint) if self.constraint else None
        self.Theta = np.zeros(cut.X.shape)
        self.lower = np.zeros(cut.groups.count)
        self.best = np.zeros((cut.D.shape[1], cut.X.shape[1]))
        self.upper = np.full(cut.groups.count, np.inf)

    def ranks(self) -> tuple[int, ...]:
        """Where the blocks and the range were cut."""
        blocks = tuple(block.span.rank for block in self.cut.cut_blocks)
        return (*blocks, self.constraint.rank) if self.constraint else blocks

    def has_clear_rank(self) -> bool:
        range_is_clear = self.constraint is None or self.constraint.is_clear
        return range_is_clear and all(block.is_clear for block in self.cut.cut_blocks)

    def update_lower(self, Theta: np.ndarray) -> None:
        self._keep_dual(*self.dual.lower_bound(Theta))

    def update_lower_by_relaxing(self, Theta: np.ndarray, tol: float) -> None:
        """Take the blocks that are used almost for free to be unpenalised, which can only lower the optimum.

        Their dual constraints may be tighter than Θ's own rounding, and no scaling of Θ meets those.
        """
        cut = self.cut
        penalties = cut.penalty.block_norms(self.best).estimate() * cut.penalty.weights * (cut.problem.lam or 1)
        is_cheap = penalties.any(axis=1) & (penalties <= tol / 2 * self.upper / len(penalties)).all(axis=1)
        if not is_cheap.any() or self.constraint or cut.changed:
            return
        weights = cut.problem.weights.copy()
        weights[cut.penalty.labels[is_cheap]] = 0
        relaxed = CutProblem(cut.problem.replace(weights=weights), cut.threshold_factor)
        if not relaxed.changed:  # A cut would restrict it again.
            self._keep_dual(*Dual(relaxed, None).lower_bound(Theta))

    def _keep_dual(self, Theta: np.ndarray, lower: np.ndarray) -> None:
        is_higher = lower > self.lower
        self.Theta = np.where(is_higher[self.cut.groups.labels], Theta, self.Theta)
        self.lower = np.where(is_higher, lower, self.lower)

    def update_upper(self, C: np.ndarray) -> None:
        point, upper = self.made_feasible(C)
        self.keep(point.centre, upper)

    def made_feasible(self, C: np.ndarray) -> tuple[Ball, np.ndarray]:
        """A ball around a feasible point near C, and a bound on its objective with the blocks cut and as given."""
        cut = self.cut
        C = np.where(cut.excluded[:, None], 0, C)
        versions = (False, True) if cut.changed else (False,)
        if self.repair is None:
            return Ball.exact(C), np.max([cut.objective(C, as_given).upper for as_given in versions], axis=0)
        point = self.repair(C)
        upper = np.max([cut.penalty.value(point, as_given).upper for as_given in versions], axis=0)
        return point, np.where(cut.groups.any(~np.isfinite(point.radius)), np.inf, upper)

    def keep(self, C: np.ndarray, upper: np.ndarray) -> None:
        """Keep a feasible point in the groups where it is the best yet."""
        is_lower = upper < self.upper
        self.best = np.where(is_lower[self.cut.groups.labels], C, self.best)
        self.upper = np.where(is_lower, upper, self.upper)

    def part(self, groups: np.ndarray) -> Problem:
        return of_groups(self.cut.problem, groups)

    def ask(self, solve: Callable[..., Solution], groups: np.ndarray, tol: float) -> tuple[np.ndarray, ...] | None:
        """A solver's C and Θ for some of the groups, with the witnesses so far for the others."""
        solution = proposal(solve, self.part(groups), tol)
        if solution is None:
            return None
        signals = groups[self.cut.groups.labels]
        C, Theta = self.best.copy(), np.zeros(self.Theta.shape)
        C[:, signals] = solution.coef.reshape(len(C), -1)
        Theta[:, signals] = solution.dual.reshape(len(Theta), -1)
        return C, Theta


def of_groups(problem: Problem, groups: np.ndarray) -> Problem:
    """The problem of some of the groups."""
    return problem if groups.all() else take(problem, signals=np.flatnonzero(groups[problem.groups]))


def proposal(solve: Callable[..., Solution], problem: Problem, tol: float) -> Solution | None:
    """The best that a solver finds. Nothing of it is believed."""
    try:
        with warnings.catch_warnings(action="ignore", category=IllPosedWarning):
            return solve(problem, tol=tol)
    except ConvergenceError as error:
        return error.solution
    except (InputError, InfeasibleError, MemoryError):  # not its p, past its size, or out of reach at this accuracy
        return None


def tightest_solution(problem: Problem) -> Solution | None:
    """The best that a solver finds when it is asked for nearly all the digits."""
    solution = proposal(fast.solve, problem, TIGHTEST_FAST_TOL)
    return solution or proposal(reference.solve, problem, TIGHTEST_REFERENCE_TOL)


def bounds_from(problem: Problem, C: np.ndarray, Theta: np.ndarray) -> Optimum:
    """What these two witnesses alone prove."""
    with np.errstate(all="ignore"):
        optimum = Optimum(problem)
        optimum.update_upper(C.reshape(optimum.best.shape))
        optimum.update_lower(Theta.reshape(optimum.Theta.shape))
    return optimum

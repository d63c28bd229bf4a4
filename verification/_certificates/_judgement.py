"""What the bounds on the optimum prove of one answer, group by group."""

import numpy as np

from bgsc.verification._certificates._arithmetic._balls import UNIT_ROUNDOFF
from bgsc.verification._certificates._arithmetic._norms import Bounds
from bgsc.verification._certificates._optimum import Optimum
from bgsc.verification._certificates._zero import optimal_nearby

QUOTIENT_ERROR = 4 * UNIT_ROUNDOFF  # of a difference of two floats divided by a third, and of applying this


class Judgement:
    """The answer C, measured once, against an `Optimum` that goes on improving. Arrays have one entry per group.

    Attributes:
        R: Its residual, with the user's own D.
        value: Bounds on its objective, with the user's own D.
        cut_value: The same with the cut blocks.
        excess: By how much its residual exceeds the constraint, at least.
        violation: The same at most, relative to ‖X‖.
        repaired: An upper bound on its objective once it is made feasible.
        is_near_repair: Where that moves it by at most √tol. If not, the two objectives can agree only by chance.
        is_optimal_nearby: Where it is optimal for a signal within a few ulps of X.
    """

    def __init__(self, optimum: Optimum, C: np.ndarray, tol: float) -> None:
        self.optimum = optimum
        self.C = C
        self.tol = tol
        cut = optimum.cut
        self.uses_excluded = cut.groups.any(C[cut.excluded])
        self.R = cut.residual(cut.X, C, as_given=True)
        misfit = cut.groups.norms(self.R)
        self.value = cut.objective_from(misfit, cut.penalty.value(C, as_given=True))
        self.cut_value = cut.objective(C) if cut.changed else self.value
        self._measure_constraint(misfit)
        self._measure_repair()
        is_admissible = (self.violation <= tol) & ~self.uses_excluded
        self.is_optimal_nearby = is_admissible & optimal_nearby(cut, C, self.R)

    def _measure_constraint(self, misfit: Bounds) -> None:
        cut, constraint = self.optimum.cut, self.optimum.constraint
        if constraint is None:
            self.excess = self.violation = np.zeros(cut.groups.count)
            self.breaks_constraint = self.is_infeasible = np.zeros(cut.groups.count, dtype=bool)
            return
        size = cut.groups.norms(cut.X)
        self.excess = misfit.lower - constraint.eps
        self.violation = _quotient_above(misfit.upper - constraint.eps, size.lower)
        self.breaks_constraint = _quotient_below(self.excess, size.upper) > self.tol
        self.is_infeasible = constraint.is_infeasible

    def _measure_repair(self) -> None:
        """The repair is also the first feasible point that the optimum is given."""
        optimum = self.optimum
        if optimum.constraint is None and not self.uses_excluded.any():  # C is feasible.
            self.repaired = np.maximum(self.value.upper, self.cut_value.upper)
            self.is_near_repair = np.ones(len(self.repaired), dtype=bool)
            optimum.keep(self.C, self.repaired)
            return
        point, self.repaired = optimum.made_feasible(self.C)
        distance = optimum.cut.penalty.value(point - self.C).upper
        self.is_near_repair = distance <= np.sqrt(self.tol) * self.repaired
        optimum.keep(point.centre, self.repaired)

    def gaps(self) -> np.ndarray:
        """The relative width of an interval that holds the optimum, the answer's objective and its repair's."""
        highest = np.max([self.value.upper, self.cut_value.upper, self.repaired], axis=0)
        lowest = np.minimum(self.optimum.lower, self.cut_value.lower)
        gaps = np.maximum(_quotient_above(highest - lowest, highest), self.violation)
        return np.where(self.uses_excluded | self.is_infeasible | ~self.is_near_repair, np.inf, gaps)

    def is_beaten(self, as_given: bool) -> np.ndarray:
        """Where a feasible point is better by more than tol."""
        value = (self.value if as_given else self.cut_value).lower
        is_beaten = _quotient_below(value - self.optimum.upper, value) > self.tol
        return is_beaten & ~self.is_infeasible & ~self.is_optimal_nearby

    def passes(self) -> np.ndarray:
        return (self.gaps() <= self.tol) | self.is_optimal_nearby

    def fails(self) -> np.ndarray:
        is_beaten = self.is_beaten(as_given=True) | self.is_beaten(as_given=False)
        return self.uses_excluded | self.breaks_constraint | is_beaten

    def is_open(self) -> np.ndarray:
        """The groups for which more evidence could change the verdict: none, once one group has failed."""
        return ~self.passes() & ~self.is_infeasible & ~self.fails().any()


def _quotient_above(difference: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """An upper bound on difference/whole. It is zero if the difference is not positive, and infinite for NaN."""
    quotient = np.nextafter(difference / whole * (1 + QUOTIENT_ERROR), np.inf)
    return np.where(difference <= 0, 0, np.fmin(quotient, np.inf))


def _quotient_below(difference: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """A lower bound on difference/whole, where that is positive."""
    return np.nextafter(difference / whole * (1 - QUOTIENT_ERROR), 0)

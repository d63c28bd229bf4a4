"""What the bounds on the optimum prove of one answer, group by group."""

from typing import Protocol

import numpy as np

from bgsc.verification._certificates._arithmetic._norms import Bounds, quotient_above, quotient_below
from bgsc.verification._certificates._optimum import Optimum
from bgsc.verification._certificates._zero import optimal_nearby


class OptimumBounds(Protocol):
    lower: np.ndarray
    upper: np.ndarray


class Verdicts:
    """An answer's measurements, against bounds on the optimum that go on improving. Arrays have one entry per group.

    Attributes:
        value: Bounds on its objective, with the user's own D.
        cut_value: The same with the cut blocks.
        excess: By how much its residual exceeds the constraint, at least.
        violation: The same at most, relative to ‖X‖.
        repaired: An upper bound on its objective once it is made feasible.
        is_near_repair: Where that moves it by at most √tol. If not, the two objectives can agree only by chance.
        is_optimal_nearby: Where it is optimal for a signal within a few ulps of X.
    """

    optimum: OptimumBounds
    tol: float
    value: Bounds
    cut_value: Bounds
    repaired: np.ndarray
    uses_excluded: np.ndarray
    is_infeasible: np.ndarray
    is_near_repair: np.ndarray
    is_optimal_nearby: np.ndarray

    def measure_constraint(self, misfit: Bounds, size: Bounds, bound: float | None) -> None:
        """From the norms of the residual and of X. The penalised form has no bound."""
        if bound is None:
            self.excess = self.violation = np.zeros(len(size.lower))
        else:
            self.excess = misfit.lower - bound
            self.violation = quotient_above(misfit.upper - bound, size.lower)
        self.breaks_constraint = quotient_below(self.excess, size.upper) > self.tol

    def objective(self) -> float:
        return float(np.where(self.uses_excluded, np.inf, self.value.estimate()).sum())

    def worst_gap(self, groups: np.ndarray | slice = slice(None)) -> tuple[float, bool]:
        """The gap to report for these groups, and whether one of them passes only for a nearby signal."""
        gaps = self.gaps()
        needs_nearby = self.is_optimal_nearby & ~(gaps <= self.tol)
        reported = np.where(needs_nearby, self.violation, gaps)
        return float(reported[groups].max(initial=0)), bool(needs_nearby[groups].any())

    def gaps(self) -> np.ndarray:
        """The relative width of an interval that holds the optimum, the answer's objective and its repair's."""
        highest = np.max([self.value.upper, self.cut_value.upper, self.repaired, self.optimum.lower], axis=0)
        lowest = np.minimum(self.optimum.lower, self.cut_value.lower)
        gaps = np.maximum(quotient_above(highest - lowest, highest), self.violation)
        return np.where(self.uses_excluded | self.is_infeasible | ~self.is_near_repair, np.inf, gaps)

    def is_beaten(self, as_given: bool) -> np.ndarray:
        """Where a feasible point is better by more than tol."""
        value = (self.value if as_given else self.cut_value).lower
        is_beaten = quotient_below(value - np.maximum(self.optimum.upper, self.optimum.lower), value) > self.tol
        return is_beaten & ~self.is_infeasible & ~self.is_optimal_nearby

    def passes(self) -> np.ndarray:
        return (self.gaps() <= self.tol) | self.is_optimal_nearby

    def fails(self) -> np.ndarray:
        is_beaten = self.is_beaten(as_given=True) | self.is_beaten(as_given=False)
        return self.uses_excluded | self.breaks_constraint | is_beaten

    def is_open(self) -> np.ndarray:
        """The groups for which more evidence could change the verdict: none, once one group has failed."""
        return ~self.passes() & ~self.is_infeasible & ~self.fails().any()


class Judgement(Verdicts):
    """The answer C to a plain problem, measured once. R is its residual, with the user's own D."""

    optimum: Optimum

    def __init__(self, optimum: Optimum, C: np.ndarray, tol: float) -> None:
        self.optimum = optimum
        self.C = C
        self.tol = tol
        cut, constraint = optimum.cut, optimum.constraint
        self.uses_excluded = cut.groups.any(C[cut.excluded])
        self.R = cut.residual(cut.X, C, as_given=True)
        misfit = cut.groups.norms(self.R)
        self.value = cut.objective_from(misfit, cut.penalty.value(C, as_given=True))
        self.cut_value = cut.objective(C) if cut.changed else self.value
        if constraint is None:
            self.measure_constraint(misfit, misfit, bound=None)
            self.is_infeasible = np.zeros(cut.groups.count, dtype=bool)
        else:
            self.measure_constraint(misfit, cut.groups.norms(cut.X), cut.problem.max_residual or 0)
            self.is_infeasible = constraint.is_infeasible
        self._measure_repair()
        is_admissible = (self.violation <= tol) & ~self.uses_excluded
        self.is_optimal_nearby = is_admissible & optimal_nearby(cut, C, self.R)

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

"""What the bounds on the optimum prove of one answer, group by group."""

from typing import Any

import numpy as np

from bgsc import _objective
from bgsc.verification._certificates._arithmetic._balls import Ball
from bgsc.verification._certificates._arithmetic._norms import Bounds, down, quotient_above, quotient_below, up
from bgsc.verification._certificates._optimum import Optimum


class Judgement:
    """The user's C and intercept, measured once, against bounds on the optimum that go on improving.

    With no intercept given, the best one for C is taken. Arrays have one entry per group.

    Attributes:
        coefficients, R: The answer as coefficients of A, and its residual with the user's own D.
        value: Bounds on its objective, with that D.
        truncated_value: The same with the truncated blocks.
        excess: By how much its residual exceeds the bound, at least.
        violation: By what part of ‖R₀‖ it breaks a constraint, at most, beyond the last places of X.
        is_negative, breaks_constraint: Where it surely breaks C ≥ 0, or the bound, by more than the allowance.
        repaired: An upper bound on its objective once it is made feasible.
        moved: If it was made feasible only for a signal within rounding of X, how far that is. Otherwise 0.
        is_near_repair: Where Ω(that move/√tol) is within the objective. If not, the two agree only by chance.
        is_optimal_nearby: Where it is optimal for a signal within a few ulps of X.
    """

    def __init__(self, optimum: Optimum, C: np.ndarray, tol: float, intercept: Any = None) -> None:
        self.optimum = optimum
        self.C = C
        self.tol = tol
        self.intercept = intercept
        truncated = optimum.truncated
        takes_best = truncated.problem.intercept and intercept is None
        mu = _objective.best_intercept(truncated.problem, C) if takes_best and truncated.loss else intercept
        self.coefficients = truncated.coefficients(C, 0 if mu is None else mu)
        if takes_best and not truncated.loss:
            point, self.R = truncated.with_best_intercept(self.coefficients)
            self.coefficients = point.centre
        else:
            point, self.R = Ball.exact(self.coefficients), truncated.given_residual(self.coefficients)
        self.value = self.truncated_value = truncated.objective_from(
            self.R, truncated.penalty.value(self.coefficients, as_given=True)
        )
        if truncated.changed:
            self.truncated_value = truncated.objective_from(
                truncated.truncated_residual(self.R, point), truncated.penalty.value(self.coefficients)
            )
        if takes_best and truncated.loss:
            self.value = self._at_best_intercept(self.value, self.R, as_given=True)
            self.truncated_value = self._at_best_intercept(
                self.truncated_value, truncated.truncated_residual(self.R, point), as_given=False
            )
        self.uses_excluded = truncated.groups.any(self.coefficients[truncated.is_excluded])

        self.excess = self.violation = np.zeros(truncated.groups.count)
        self.is_infeasible = self.breaks_constraint = self.is_negative = np.zeros(truncated.groups.count, dtype=bool)
        self._surely_fits = ~self.breaks_constraint
        self._measure_constraint()
        self._measure_signs()
        self._measure_repair()
        is_admissible = self._surely_fits & ~self.uses_excluded
        self.is_optimal_nearby = is_admissible & optimum.remainder.optimal_nearby(self.coefficients, self.R)

    def _at_best_intercept(self, value: Bounds, R: Ball, as_given: bool) -> Bounds:
        """A loss's best intercept is known only roughly. A Θ that sums to zero bounds the loss at every intercept."""
        truncated = self.optimum.truncated
        assert truncated.loss
        is_held = np.broadcast_to(truncated.is_intercept[:, None], self.coefficients.shape)
        least = truncated.loss.lower_bound(
            self.optimum.dual.in_domain(truncated.loss.residual(-R), is_held, truncated.loss), -R
        )
        penalty = truncated.penalty.value(self.coefficients, as_given) * (truncated.problem.lam or 1)
        return Bounds((Bounds(least, least) + penalty).lower, value.upper)

    def _measure_constraint(self) -> None:
        """If X is projected onto the range, what that takes from it is not held against the answer."""
        if (constraint := self.optimum.constraint) is None:
            return
        misfit = self.optimum.truncated.misfit(self.R)
        widest = np.maximum(constraint.eps, constraint.distance.upper * constraint.is_projected)
        must_fit_as_given = constraint.is_changed or self.optimum.truncated.changed
        narrowest = np.maximum(
            constraint.eps, constraint.distance.lower * constraint.is_projected * (not must_fit_as_given)
        )
        self.excess = misfit.lower - constraint.eps
        shares = self._shares(Bounds(down((misfit.lower - widest).clip(0)), up((misfit.upper - narrowest).clip(0))))
        self.is_infeasible = constraint.is_infeasible
        self.breaks_constraint = shares.lower > self.tol
        self.violation = shares.upper
        remainder = self.optimum.remainder  # An optimum of zero is allowed the last places of its terms too.
        self._surely_fits = misfit.upper - widest <= self.tol * remainder.norm.upper + remainder.last_places.upper

    def _measure_signs(self) -> None:
        """‖min(C, 0)‖ may be tol·‖C‖, or so small that its fit is surely within the allowance for a residual."""
        truncated, groups = self.optimum.truncated, self.optimum.truncated.groups
        if not (truncated.problem.nonnegative and (self.C < 0).any()):
            return
        negatives, size = groups.norms(np.minimum(self.C, 0)), groups.norms(self.C)
        largest = np.linalg.norm(truncated.column_norms[: len(self.C)]) * np.sqrt(
            groups.reduce(np.maximum, truncated.W)
        )
        roundings = sum(truncated.A.shape) + 4
        shares = self._shares(negatives * Bounds(down(largest, roundings), up(largest, roundings)))
        self.is_negative = np.minimum(quotient_below(negatives.lower, size.upper), shares.lower) > self.tol
        self.violation = np.maximum(
            self.violation, np.minimum(quotient_above(negatives.upper, size.lower), shares.upper)
        )

    def _shares(self, excess: Bounds) -> Bounds:
        """Bounds on the part of ‖R₀‖ by which a change in the fit is more than the last places of X."""
        remainder = self.optimum.remainder
        lower = quotient_below(excess.lower - remainder.last_places.upper, remainder.norm.upper)
        return Bounds(lower, quotient_above(excess.upper - remainder.last_places.lower, remainder.norm.lower))

    def _measure_repair(self) -> None:
        """The repair is also the first feasible point that the optimum is given."""
        optimum, truncated = self.optimum, self.optimum.truncated
        self.moved = np.zeros(truncated.groups.count)
        self.is_near_repair = self.moved == 0
        is_allowed = not (self.uses_excluded.any() or (self.coefficients[truncated.is_nonnegative] < 0).any())
        if optimum.constraint is None and is_allowed:
            self.repaired = np.maximum(self.value.upper, self.truncated_value.upper)
            optimum.keep(self.coefficients, self.repaired, self.moved)
            return
        point, self.repaired, self.moved = optimum.made_feasible(self.coefficients)
        distance = truncated.penalty.value((point - self.coefficients) * np.full(1, 1 / np.sqrt(self.tol)))
        self.is_near_repair = (distance * (truncated.problem.lam or 1)).upper <= self.repaired
        optimum.keep(point.centre, self.repaired, self.moved)

    def objective(self, groups: np.ndarray | slice = slice(None)) -> float:
        return float(np.where(self.uses_excluded, np.inf, self.value.estimate())[groups].sum())

    def worst_gap(self, groups: np.ndarray | slice = slice(None)) -> tuple[float, bool]:
        """The gap to report for these groups, and whether one of them passes only for a nearby signal."""
        gaps = self.gaps()
        needs_nearby = self.is_optimal_nearby & ~(gaps <= self.tol)
        reported = np.where(needs_nearby, np.minimum(self.violation, self.tol), gaps)
        return float(reported[groups].max(initial=0)), bool(needs_nearby[groups].any())

    def gaps(self) -> np.ndarray:
        """The relative width of an interval that holds the optimum, the answer's objective and its repair's."""
        highest = np.max([self.value.upper, self.truncated_value.upper, self.repaired, self.optimum.lower], axis=0)
        lowest = np.minimum(self.optimum.lower, self.truncated_value.lower)
        gaps = np.maximum(quotient_above(highest - lowest, highest), self.violation)
        return np.where(self.uses_excluded | self.is_infeasible | ~self.is_near_repair, np.inf, gaps)

    def is_beaten(self, as_given: bool) -> np.ndarray:
        """Where a feasible point is better by more than tol.

        If it is feasible only for a signal next to X, it must also be better by what that change could gain, which is
        about ‖Θ‖ times the change. Only a dual point that is nearly optimal tells that.
        """
        optimum = self.optimum
        value = (self.value if as_given else self.truncated_value).lower
        upper = np.maximum(optimum.upper, optimum.lower)
        if (is_nearby := optimum.is_nearby()).any():
            is_tight = upper - optimum.lower <= np.minimum(value - upper, upper * np.sqrt(self.tol))
            upper = upper + np.where(is_nearby, np.where(is_tight, optimum.gain_by_rounding(), np.inf), 0)
        return (quotient_below(value - upper, value) > self.tol) & ~self.is_infeasible & ~self.is_optimal_nearby

    def passes(self) -> np.ndarray:
        return (self.gaps() <= self.tol) | self.is_optimal_nearby

    def fails(self) -> np.ndarray:
        is_beaten = self.is_beaten(as_given=True) | self.is_beaten(as_given=False)
        return self.uses_excluded | self.breaks_constraint | self.is_negative | is_beaten

    def is_open(self) -> np.ndarray:
        """The groups for which more evidence could change the verdict: none, once one group has failed."""
        return ~self.passes() & ~self.is_infeasible & ~self.fails().any()

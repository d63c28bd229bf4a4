"""One answer to a problem with further terms, measured once."""

from typing import Any

import numpy as np

from bgsc._precision import DOUBLE
from bgsc.verification._certificates._arithmetic._balls import Ball
from bgsc.verification._certificates._arithmetic._norms import down, quotient_above, quotient_below, up
from bgsc.verification._certificates._judgement import Verdicts
from bgsc.verification._certificates._terms._optimum import TermsOptimum
from bgsc.verification._certificates._terms._repair import free_fit
from bgsc.verification._certificates._zero import ULPS


class TermsJudgement(Verdicts):
    """C and the intercept are the user's. With no intercept given, the best one for C is taken.

    Attributes:
        is_negative: Where C ≥ 0 is broken: ‖min(C, 0)‖ is above tol·max(‖C‖, ‖X‖/‖D‖).
        is_projected: Where its repair is only feasible for a signal within rounding of X.
    """

    optimum: TermsOptimum

    def __init__(self, optimum: TermsOptimum, C: np.ndarray, intercept: Any, tol: float) -> None:
        self.optimum = optimum
        self.C = C
        self.intercept = intercept
        self.tol = tol
        fit = optimum.fit
        coefficients = fit.coefficients(C, intercept)
        self.R = fit.residual(coefficients)
        if optimum.problem.intercept and intercept is None:
            self.R = fit.centred(self.R)
        self.value = self.cut_value = optimum.objective(Ball.exact(coefficients), self.R)
        self.uses_excluded = fit.groups.any(coefficients[fit.is_excluded])
        self.is_infeasible = np.zeros(fit.groups.count, dtype=bool)

        bound = None if optimum.problem.lam else optimum.problem.max_residual or 0
        self.measure_constraint(fit.misfit(self.R), fit.misfit(Ball.exact(fit.X)), bound)
        self._measure_negatives()
        self._measure_repair(coefficients)
        is_admissible = (self.violation <= tol) & ~self.uses_excluded
        self.is_optimal_nearby = is_admissible & self._fits_to_last_places(coefficients)

    def _measure_negatives(self) -> None:
        fit, groups = self.optimum.fit, self.optimum.fit.groups
        self.is_negative = np.zeros(groups.count, dtype=bool)
        if not (fit.problem.nonnegative and (self.C < 0).any()):
            return
        negatives, size, signals = (groups.norms(M) for M in (np.minimum(self.C, 0), self.C, fit.X))
        D_norm = np.linalg.norm(fit.column_norms[: len(self.C)]) or np.inf
        roundings = sum(fit.A.shape)
        largest = np.maximum(size.upper, up(signals.upper / D_norm, roundings))
        least = np.maximum(size.lower, down(signals.lower / D_norm, roundings))
        self.is_negative = quotient_below(negatives.lower, largest) > self.tol
        self.breaks_constraint = self.breaks_constraint | self.is_negative
        self.violation = np.maximum(self.violation, quotient_above(negatives.upper, least))

    def _measure_repair(self, coefficients: np.ndarray) -> None:
        """The repair is also the first feasible point that the optimum is given."""
        optimum = self.optimum
        is_worth_it = np.full(len(self.violation), not self.breaks_constraint.any())
        point, self.repaired, self.is_projected = optimum.made_feasible(coefficients, is_worth_it)
        optimum.keep(point.centre, self.repaired, self.is_projected)
        self._measure_with_cut(coefficients)
        if optimum.problem.lam:
            self.is_near_repair = np.ones(len(self.repaired), dtype=bool)
        else:
            distance = optimum.penalty.value(point - coefficients).upper
            self.is_near_repair = distance <= np.sqrt(self.tol) * self.repaired

    def _measure_with_cut(self, coefficients: np.ndarray) -> None:
        """A lower bound may be about the cut free atoms. An answer that leans on their noise must not pass by it."""
        fit = self.optimum.fit
        free = coefficients[fit.is_free]
        changed = [
            (block, place) for block, place in self.optimum.dual.spans(np.ones(free.shape, bool)) if block.is_changed
        ]
        if not changed:
            return
        noise = Ball.exact(np.zeros(fit.X.shape))
        for block, (rows, signals) in changed:
            noise[rows, signals] = block.removed @ free[:, signals.ravel()]
        if fit.problem.lam:
            with_cut = self.optimum.objective(Ball.exact(coefficients), self.R + noise)
            self.repaired = np.maximum(self.repaired, with_cut.upper)
        else:
            size = fit.misfit(Ball.exact(fit.X))
            self.violation = np.maximum(self.violation, quotient_above(fit.misfit(noise).upper, size.lower))

    def _fits_to_last_places(self, coefficients: np.ndarray) -> np.ndarray:
        """Where free atoms alone fit a signal within a few ulps of X in each entry, so that the optimum may be zero."""
        fit = self.optimum.fit
        is_feasible = ~fit.groups.any(np.minimum(coefficients[fit.is_nonnegative], 0))
        costs_nothing = is_feasible & ~fit.groups.any(coefficients[~fit.is_free])
        if not (fit.problem.lam and costs_nothing.any()):
            return np.zeros(len(costs_nothing), dtype=bool)
        size = np.abs(
            fit.X
        )  # with the terms of the least-norm fit, since the answer's own could be as large as it liked
        is_used = np.tile(costs_nothing[fit.groups.labels], (int(fit.is_free.sum()), 1))
        for block, place in self.optimum.dual.spans(is_used):
            size[place] += np.abs(block.D) @ np.abs(block.span.least_squares(fit.X[place]))
        if fit.problem.nonnegative and fit.is_free[fit.is_nonnegative].any():  # That fit may have negative entries.
            size = np.maximum(size, np.abs(fit.X) + abs(fit.A) @ np.abs(free_fit(fit)))
        return costs_nothing & ~fit.groups.any(~(self.R.largest() <= ULPS * DOUBLE * size) & (fit.W > 0))

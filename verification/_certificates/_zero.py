"""R₀, the residual of the unpenalised atoms alone. It sets the allowance, and shows whether the optimum may be zero.

If the optimum is zero, no relative gap is small. An answer then passes if it is optimal for a signal very near X.
"""

import math
from functools import cached_property

import numpy as np

from bgsc._arguments._partition import members
from bgsc._arguments._precision import DOUBLE
from bgsc.verification._certificates._arithmetic._balls import Ball
from bgsc.verification._certificates._arithmetic._norms import Bounds, ratio
from bgsc.verification._certificates._dual import Dual
from bgsc.verification._certificates._least_squares import bounded_step, unpenalised_fit
from bgsc.verification._certificates._repair import MAX_TERMS
from bgsc.verification._proofs._bounds import ULPS

ETA_ULPS = 64  # No float is the logarithm of a count, and the bounds on a loss have some ulps of their own.
MAX_ETA_TERMS = 1e3  # times η


class Remainder:
    """The best fit C by the unpenalised atoms and the intercept, and its residual R₀."""

    def __init__(self, dual: Dual) -> None:
        self.dual = dual
        self.truncated = dual.truncated
        self.groups = dual.groups

    @cached_property
    def C(self) -> np.ndarray:
        return unpenalised_fit(self.truncated)

    @cached_property
    def R(self) -> Ball:
        return self.truncated.residual(self.C) if self.C.any() else Ball.exact(self.truncated.X)

    @cached_property
    def norm(self) -> Bounds:
        """Bounds on ‖R₀‖, with its weights."""
        norm = self.truncated.misfit(self.R)
        return (
            Bounds(self.dual.distance_below(self.R.centre, self.C), norm.upper)
            if self.truncated.is_unpenalised.any()
            else norm
        )

    @cached_property
    def last_places(self) -> Bounds:
        """From the norm of a few ulps of each entry of √W∘X, to that of the slack."""
        return Bounds(
            self.truncated.misfit(Ball.exact(self.truncated.X)).lower * ULPS * DOUBLE,
            self.groups.norms(self.slack).upper,
        )

    @cached_property
    def slack(self) -> np.ndarray:
        """How far each entry of √W∘X may move.

        Its size counts the terms of the least-norm fit. The answer's own terms could be as large as it liked.
        """
        truncated = self.truncated
        terms = self._terms(self.C)
        if truncated.problem.nonnegative:
            terms = np.minimum(terms, MAX_TERMS * np.abs(truncated.X).max(axis=0))
        for pattern in truncated.patterns:
            block = pattern.unpenalised
            if block and block.span.rank < len(block.atoms) and not (block.is_changed or truncated.problem.nonnegative):
                row_space = np.linalg.qr(block.W.T).Q
                least_norm = row_space @ (row_space.T @ self.C[np.ix_(block.atoms, pattern.signals)])
                terms[pattern.place] = np.maximum(terms[pattern.place], np.abs(block.D) @ np.abs(least_norm))
        by_part = (np.abs(truncated.X) + terms).reshape(-1, truncated.parts, terms.shape[1])
        sizes = by_part.max(axis=1).repeat(truncated.parts, axis=0)  # A complex entry has one size, whatever its phase.
        return ULPS * DOUBLE * np.sqrt(truncated.W) * sizes * (1 + 4 * DOUBLE)

    def optimal_nearby(self, C: np.ndarray, R: Ball) -> np.ndarray:
        """The groups in which C, with the residual R, is optimal for a signal within the slack of X in every entry.

        In the exact and bounded forms, that is after a repair by the unpenalised atoms.
        """
        truncated, groups = self.truncated, self.groups
        penalised = truncated.penalty.atoms[~truncated.is_unpenalised[truncated.penalty.atoms]]
        has_no_penalty = ~groups.any(C[penalised]) & ~groups.any(np.minimum(C[truncated.is_nonnegative], 0))
        if not has_no_penalty.any():
            return has_no_penalty
        limit_for_zero = (truncated.problem.max_residual or 0) + 2 * groups.estimate(self.slack)
        may_be_zero = has_no_penalty & (truncated.misfit(self.R).lower <= limit_for_zero)
        if not may_be_zero.any():
            return may_be_zero

        R = truncated.weighted(R)
        is_optimal = self._is_absorbed(R)
        if truncated.is_unpenalised.any() and truncated.problem.lam:
            is_optimal |= (groups.norms_above(R) <= limit_for_zero) & self._leaves_a_dual_point(R)
        elif truncated.is_unpenalised.any():
            is_optimal |= self._is_absorbed(self._refitted(np.flatnonzero((may_be_zero & ~is_optimal)[groups.labels])))
        return may_be_zero & is_optimal

    def _terms(self, C: np.ndarray) -> np.ndarray:
        """|A||C| on the unpenalised atoms."""
        return np.abs(self.truncated.columns(self.truncated.is_unpenalised)) @ np.abs(C[self.truncated.is_unpenalised])

    def _is_absorbed(self, R: Ball) -> np.ndarray:
        """Whether moving X within its slack brings a weighted residual within ε."""
        # Rounding this difference only moves the slack, by less than one ulp of X.
        beyond_slack = np.maximum(np.abs(R.centre) + (R.radius - self.slack), 0)
        if not (eps := self.truncated.problem.max_residual):
            return ~self.groups.any(beyond_slack)
        # The error bound of a plain norm is larger than the slack. That of `hypot` is under one ulp.
        return np.array([math.hypot(*beyond_slack[:, signals].flat) for signals in members(self.groups.labels)]) < eps

    def _leaves_a_dual_point(self, R: Ball) -> np.ndarray:
        """Whether X can move to leave a residual that is orthogonal to the unpenalised atoms, and dual feasible."""
        Phi, scores = self.dual.scores(R.centre, limit=self.dual.lam)
        return self._is_absorbed(R - Phi) & (scores <= self.dual.lam).all(axis=0)

    def _refitted(self, signals: np.ndarray) -> Ball:
        """The weighted residual of the unpenalised atoms, once it is least in units of the slack for these signals."""
        truncated = self.truncated
        step = np.zeros(self.C.shape)
        for pattern in truncated.patterns:
            atoms = pattern.atoms(truncated.is_unpenalised)
            for t in np.intersect1d(pattern.signals, signals):
                slack = self.slack[:, [t]]
                weights = ratio(np.sqrt(truncated.W[:, [t]]), np.maximum(slack, DOUBLE * slack.max() or 1))[
                    pattern.rows
                ]
                R, C = self.R.centre[pattern.rows, t : t + 1], self.C[truncated.is_unpenalised, t : t + 1]
                step[truncated.is_unpenalised, t : t + 1] = bounded_step(
                    weights * atoms, weights * R, C, truncated.is_nonnegative[truncated.is_unpenalised]
                )
        return truncated.weighted(self.R - truncated.fit(step))


class LossRemainder(Remainder):
    """With another loss than squares, η has a size of its own: a change of 1 in each entry takes the place of R₀."""

    @cached_property
    def C(self) -> np.ndarray:
        return np.zeros((len(self.truncated.is_unpenalised), self.truncated.X.shape[1]))

    @cached_property
    def norm(self) -> Bounds:
        return self.truncated.misfit(Ball.exact(np.ones(self.truncated.X.shape)))

    @cached_property
    def last_places(self) -> Bounds:
        return self.norm * (ULPS * DOUBLE)

    def optimal_nearby(self, C: np.ndarray, R: Ball) -> np.ndarray:
        """The groups where C has zero penalty, and its loss is no more than rounding η could cause."""
        truncated, groups = self.truncated, self.groups
        assert truncated.loss
        has_no_penalty = ~groups.any(C[~truncated.is_unpenalised]) & ~groups.any(
            np.minimum(C[truncated.is_nonnegative], 0)
        )
        if not has_no_penalty.any():
            return has_no_penalty
        sizes = 1 + np.abs(R.centre) + np.abs(truncated.X)
        sizes += np.minimum(self._terms(C), MAX_ETA_TERMS * sizes)  # so that a huge C in a null space cannot pass
        slack = (
            truncated.W * truncated.loss.x.sum(axis=0) * (ETA_ULPS * DOUBLE * np.where(truncated.W > 0, sizes, 0)) ** 2
        )
        return has_no_penalty & (truncated.loss.value(-R).upper <= groups.reduce(np.add, slack))

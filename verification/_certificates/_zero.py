"""What the unpenalised atoms leave of X. It sets the allowance for a constraint, and says if the optimum may be zero.

No relative gap to an optimum of zero is small, so there an answer may be optimal for a signal very near X instead.
"""

import math
from functools import cached_property

import numpy as np

from bgsc._arguments._partition import members
from bgsc._arguments._precision import DOUBLE
from bgsc.verification._certificates._arithmetic._balls import Ball
from bgsc.verification._certificates._arithmetic._norms import Bounds, ratio
from bgsc.verification._certificates._dual import Dual
from bgsc.verification._certificates._least_squares import bounded_step, free_fit
from bgsc.verification._certificates._repair import MAX_TERMS
from bgsc.verification._proofs._bounds import ULPS

ETA_ULPS = 64  # No float is the logarithm of a count, and the bounds on a loss have some ulps of their own.
MAX_ETA_TERMS = 1e3  # times η


class Remainder:
    """The best fit C by the unpenalised atoms and the intercept, and its residual R₀."""

    def __init__(self, dual: Dual) -> None:
        self.dual = dual
        self.cut = dual.cut
        self.groups = dual.groups

    @cached_property
    def C(self) -> np.ndarray:
        return free_fit(self.cut)

    @cached_property
    def R(self) -> Ball:
        return self.cut.residual(self.C) if self.C.any() else Ball.exact(self.cut.X)

    @cached_property
    def norm(self) -> Bounds:
        """Bounds on ‖R₀‖, with its weights."""
        norm = self.cut.misfit(self.R)
        return Bounds(self.dual.distance_below(self.R.centre, self.C), norm.upper) if self.cut.is_free.any() else norm

    @cached_property
    def last_places(self) -> Bounds:
        """From the norm of a few ulps of each entry of √W∘X, to that of the slack."""
        return Bounds(
            self.cut.misfit(Ball.exact(self.cut.X)).lower * ULPS * DOUBLE, self.groups.norms(self.slack).upper
        )

    @cached_property
    def slack(self) -> np.ndarray:
        """How far each entry of √W∘X may move.

        Its size counts the terms of the least-norm fit. The answer's own terms could be as large as it liked.
        """
        cut = self.cut
        terms = self._terms(self.C)
        if cut.problem.nonnegative:
            terms = np.minimum(terms, MAX_TERMS * np.abs(cut.X).max(axis=0))
        for pattern in cut.patterns:
            block = pattern.free
            if block and block.span.rank < len(block.atoms) and not (block.is_changed or cut.problem.nonnegative):
                row_space = np.linalg.qr(block.W.T).Q
                least_norm = row_space @ (row_space.T @ self.C[np.ix_(block.atoms, pattern.signals)])
                terms[pattern.place] = np.maximum(terms[pattern.place], np.abs(block.D) @ np.abs(least_norm))
        by_part = (np.abs(cut.X) + terms).reshape(-1, cut.parts, terms.shape[1])
        sizes = by_part.max(axis=1).repeat(cut.parts, axis=0)  # A complex entry has one size, whatever its phase.
        return ULPS * DOUBLE * np.sqrt(cut.W) * sizes * (1 + 4 * DOUBLE)

    def optimal_nearby(self, C: np.ndarray, R: Ball) -> np.ndarray:
        """The groups in which C, with the residual R, is optimal for a signal within the slack of X in every entry.

        In the exact and bounded forms, that is after a repair by the unpenalised atoms.
        """
        cut, groups = self.cut, self.groups
        pays = cut.penalty.atoms[~cut.is_free[cut.penalty.atoms]]
        costs_nothing = ~groups.any(C[pays]) & ~groups.any(np.minimum(C[cut.is_nonnegative], 0))
        if not costs_nothing.any():
            return costs_nothing
        reach = (cut.problem.max_residual or 0) + 2 * groups.estimate(self.slack)
        may_be_zero = costs_nothing & (cut.misfit(self.R).lower <= reach)
        if not may_be_zero.any():
            return may_be_zero

        R = cut.weighted(R)
        is_optimal = self._is_absorbed(R)
        if cut.is_free.any() and cut.problem.lam:
            is_optimal |= (groups.norms_above(R) <= reach) & self._leaves_a_dual_point(R)
        elif cut.is_free.any():
            is_optimal |= self._is_absorbed(self._refitted(np.flatnonzero((may_be_zero & ~is_optimal)[groups.labels])))
        return may_be_zero & is_optimal

    def _terms(self, C: np.ndarray) -> np.ndarray:
        """|A||C| on the unpenalised atoms."""
        return np.abs(self.cut.columns(self.cut.is_free)) @ np.abs(C[self.cut.is_free])

    def _is_absorbed(self, R: Ball) -> np.ndarray:
        """Whether moving X within its slack brings a weighted residual within ε."""
        # Rounding this difference only moves the slack, by less than one ulp of X.
        beyond_slack = np.maximum(np.abs(R.centre) + (R.radius - self.slack), 0)
        if not (eps := self.cut.problem.max_residual):
            return ~self.groups.any(beyond_slack)
        # The error bound of a plain norm is larger than the slack. That of `hypot` is under one ulp.
        return np.array([math.hypot(*beyond_slack[:, signals].flat) for signals in members(self.groups.labels)]) < eps

    def _leaves_a_dual_point(self, R: Ball) -> np.ndarray:
        """Whether X can move to leave a residual that is orthogonal to the unpenalised atoms, and dual feasible."""
        Phi, scores = self.dual.scores(R.centre, limit=self.dual.lam)
        return self._is_absorbed(R - Phi) & (scores <= self.dual.lam).all(axis=0)

    def _refitted(self, signals: np.ndarray) -> Ball:
        """The weighted residual of the unpenalised atoms, once it is least in units of the slack for these signals."""
        cut = self.cut
        step = np.zeros(self.C.shape)
        for pattern in cut.patterns:
            atoms = pattern.atoms(cut.is_free)
            for t in np.intersect1d(pattern.signals, signals):
                slack = self.slack[:, [t]]
                weights = ratio(np.sqrt(cut.W[:, [t]]), np.maximum(slack, DOUBLE * slack.max() or 1))[pattern.rows]
                R, C = self.R.centre[pattern.rows, t : t + 1], self.C[cut.is_free, t : t + 1]
                step[cut.is_free, t : t + 1] = bounded_step(
                    weights * atoms, weights * R, C, cut.is_nonnegative[cut.is_free]
                )
        return cut.weighted(self.R - cut.fit(step))


class LossRemainder(Remainder):
    """With another loss than squares, η has a size of its own: a change of 1 in each entry takes the place of R₀."""

    @cached_property
    def C(self) -> np.ndarray:
        return np.zeros((len(self.cut.is_free), self.cut.X.shape[1]))

    @cached_property
    def norm(self) -> Bounds:
        return self.cut.misfit(Ball.exact(np.ones(self.cut.X.shape)))

    @cached_property
    def last_places(self) -> Bounds:
        return self.norm * (ULPS * DOUBLE)

    def optimal_nearby(self, C: np.ndarray, R: Ball) -> np.ndarray:
        """Where C costs nothing, and its loss is no more than the last places of η can make."""
        cut, groups = self.cut, self.groups
        assert cut.loss
        costs_nothing = ~groups.any(C[~cut.is_free]) & ~groups.any(np.minimum(C[cut.is_nonnegative], 0))
        if not costs_nothing.any():
            return costs_nothing
        sizes = 1 + np.abs(R.centre) + np.abs(cut.X)
        sizes += np.minimum(self._terms(C), MAX_ETA_TERMS * sizes)  # Junk in a null space must buy nothing.
        slack = cut.W * cut.loss.x.sum(axis=0) * (ETA_ULPS * DOUBLE * np.where(cut.W > 0, sizes, 0)) ** 2
        return costs_nothing & (cut.loss.value(-R).upper <= groups.reduce(np.add, slack))

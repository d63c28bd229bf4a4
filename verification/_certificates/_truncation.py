"""The problem that the bounds are about: the user's problem after rank truncation.

The penalty does not limit the coefficients of unpenalised atoms, nor those along a near-null direction of a
reconstructed block. Huge coefficients there could fit X with what is only rounding error in D. So those atoms are
truncated to their numerical rank.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from bgsc import Problem
from bgsc.verification._certificates._arithmetic._balls import Ball, Operand, product, residual
from bgsc.verification._certificates._arithmetic._norms import Bounds
from bgsc.verification._certificates._arithmetic._rank import RankRule, unit_svd
from bgsc.verification._certificates._arithmetic._spans import Subspace, TruncatedBlock, has_exact_rank
from bgsc.verification._certificates._fit import Fit, roots_of
from bgsc.verification._certificates._penalty import Penalty


class TruncatedProblem(Fit):
    """A problem's objective and residual. They use the truncated blocks, unless `as_given` is set.

    Attributes:
        patterns: A `Pattern` for each distinct column of the fit weights W.
        whole: A `Pattern` with all the rows and no weights.
        truncated_blocks: The reconstructed blocks, and each pattern's unpenalised atoms, at their numerical rank.
        changed: Those of them that the truncation may have changed.
        has_truncated_face: Whether a subset of the unpenalised atoms was truncated too, for a lower bound under C ≥ 0.
    """

    def __init__(self, problem: Problem, threshold_factor: float = 1) -> None:
        super().__init__(problem)
        self.rule = RankRule(problem._precision, threshold_factor, self.parts)
        self.penalty = Penalty(self, self.rule)
        self.whole = Pattern(self, np.ones(len(self.X)), np.arange(0))
        signals = alike(self.W) if problem.fit_weights.ndim == 2 else [np.arange(self.X.shape[1])]
        self.patterns = [Pattern(self, self.W[:, each[0]], each) for each in signals]
        self.truncated_blocks = self.penalty.truncated_blocks + [
            pattern.unpenalised for pattern in self.patterns if pattern.unpenalised
        ]
        self.changed = [block for block in self.truncated_blocks if block.is_changed]
        self.has_truncated_face = False

    def residual(self, C: np.ndarray, X: np.ndarray | None = None) -> Ball:
        """X − AC with the truncated blocks."""
        return self.truncated_residual(self.given_residual(C, X), C)

    def truncated_residual(self, R: Ball, C: Operand) -> Ball:
        """The residual of C with the truncated blocks, from its residual R with the user's D."""
        R = Ball(R.centre.copy(), R.radius.copy()) if self.changed else R
        for pattern in self.patterns if self.changed else []:
            for block, noise in pattern.noise:
                R[pattern.place] += noise @ C[block.atoms][:, pattern.signals]
        return R

    def fit(self, C: np.ndarray) -> Ball:
        """AC."""
        return -self.residual(C, np.zeros(()))

    def correlations(self, Theta: Ball) -> Ball:
        """AᵀΘ with the truncated blocks. Θ must be orthogonal to the unpenalised atoms that may have either sign."""
        if self._remainders is None:
            G = self.given_correlations(Theta)
        else:  # Θ does not see an atom's part in their span, but a large one would multiply the radius of Θ.
            atoms = self._remainders.T
            G = product(atoms.centre, Theta) + Ball(0 * atoms.centre, atoms.radius) @ Theta
        for pattern in self.patterns if self.changed else []:
            for block, noise in pattern.noise:
                G[np.ix_(block.atoms, pattern.signals)] -= noise.T @ Theta[pattern.place]
        return G

    @cached_property
    def _remainders(self) -> Ball | None:
        """A, with each column's part in the span of those unpenalised atoms subtracted."""
        first = self.patterns[0]
        signed = self.is_unpenalised & ~self.is_nonnegative
        span = first.span_of(signed)
        if (
            self.is_implicit
            or not span
            or any(each.unpenalised and each.unpenalised.is_changed for each in self.patterns)
        ):
            return None
        multiples = span.coefficients[signed] @ (span.basis.centre.T @ first.roughly_weighted(self.A))
        return residual(self.A, self.A[:, signed], multiples)

    def objective(self, C: np.ndarray, as_given: bool = False) -> Bounds:
        """For each group, without the excluded blocks."""
        R = self.given_residual(C) if as_given else self.residual(C)
        return self.objective_from(R, self.penalty.value(C, as_given))

    def objective_from(self, R: Ball, penalty: Bounds) -> Bounds:
        """From the residual and Ω(C)."""
        if self.problem.lam is None:
            return penalty
        if self.loss:
            return self.loss.value(-R) + penalty * self.problem.lam
        misfit = self.misfit(R)
        return misfit * misfit * 0.5 + penalty * self.problem.lam


class Pattern:
    """The signals that have one column w of W. Its spans are those of √w∘A, on the observed rows.

    Attributes:
        place: Those rows of those signals, as an index.
        unpenalised: All the unpenalised atoms as one block, if any of them is not zero there.
    """

    def __init__(self, truncated: TruncatedProblem, w: np.ndarray, signals: np.ndarray) -> None:
        self.truncated = truncated
        self.signals = signals
        self.rows: Any = slice(None) if w.all() else np.flatnonzero(w)
        self.place: Any = (self.rows, signals) if w.all() else np.ix_(np.flatnonzero(w), signals)
        self.roots = roots_of(w[self.rows, None])
        self.unpenalised = None
        if signals.size and (columns := truncated.columns(truncated.is_unpenalised)[self.rows]).any():
            self.unpenalised = TruncatedBlock(
                columns, np.flatnonzero(truncated.is_unpenalised), truncated.rule, self.roots
            )
        self._spans: dict[bytes, Subspace | None] = {}

    @cached_property
    def noise(self) -> list[tuple[TruncatedBlock, Ball]]:
        """Each block that the rank rule may have changed, and what it has removed from these rows."""
        noise = [
            (block, block.removed[self.rows]) for block in self.truncated.penalty.truncated_blocks if block.is_changed
        ]
        return (
            [*noise, (self.unpenalised, self.unpenalised.removed)]
            if self.unpenalised and self.unpenalised.is_changed
            else noise
        )

    def weighted(self, M: Ball) -> Ball:
        return M if self.roots is None else M * self.roots

    def roughly_weighted(self, M: np.ndarray) -> np.ndarray:
        """M has all the rows."""
        return M[self.rows] if self.roots is None else M[self.rows] * self.roots.centre

    def fit(self, C: np.ndarray) -> Ball:
        """√w∘AC with the truncated blocks, for any number of columns."""
        AC = -self.truncated.given_residual(C, np.zeros(()))[self.rows]
        for block, noise in self.noise:
            AC -= noise @ C[block.atoms]
        return self.weighted(AC)

    def atoms(self, which: np.ndarray) -> np.ndarray:
        """These columns of A on the observed rows, after truncation, approximately."""
        atoms = self.truncated.columns(which)[self.rows]
        places = np.cumsum(which) - 1
        for block, noise in self.noise:
            atoms[:, places[block.atoms[which[block.atoms]]]] -= noise.centre[:, which[block.atoms]]
        return atoms

    def span_of(self, which: np.ndarray) -> Subspace | None:
        """The span of these truncated atoms, with coefficients for all of A. None unless it is proved to contain them.

        Under C ≥ 0, two unpenalised atoms that are opposite to within rounding would widen their cone by that rounding,
        even if all the unpenalised atoms together have full rank. So every subset of them is truncated too.
        """
        if (key := which.tobytes()) not in self._spans:
            self._spans[key] = self._span_of(which) if which.any() else None
        return self._spans[key]

    def _span_of(self, which: np.ndarray) -> Subspace | None:
        if self.unpenalised and np.array_equal(which, self.truncated.is_unpenalised):
            return self.unpenalised.span.among(self.unpenalised.atoms, len(which))
        svd = unit_svd(self.atoms(which), self.truncated.rule)
        is_face = self.truncated.problem.nonnegative and self.truncated.is_unpenalised[which].all()
        if is_face:  # Truncation moves each atom by the SVD's error, which can raise the rank of a subset.
            svd = min(
                svd,
                unit_svd(self.truncated.columns(which)[self.rows], self.truncated.rule),
                key=lambda each: len(each.S),
            )
        if not self.has_rank(which, len(svd.S)):
            if not (is_face and svd.is_clear):
                return None
            self.truncated.has_truncated_face = True
        T = np.zeros((len(which), len(svd.S)))
        T[which] = svd.V / svd.S / svd.norms[:, None]
        return Subspace(self.fit(T), T)

    def has_rank(self, which: np.ndarray, rank: int) -> bool:
        """Whether these truncated atoms are proved to have no more than this rank."""
        columns = self.truncated.columns(which)[self.rows]
        untruncated = np.zeros(len(which), bool)
        untruncated[which] = columns.any(axis=0)
        most = 0
        for block in self.truncated.penalty.truncated_blocks + ([self.unpenalised] if self.unpenalised else []):
            most += min(block.span.rank, int(untruncated[block.atoms].sum()))
            untruncated[block.atoms] = False
        return rank >= min(most + untruncated.sum(), len(columns)) or has_exact_rank(columns, rank)

    def spans_of(self, which: np.ndarray) -> Iterator[tuple[np.ndarray, Subspace | None]]:
        """`which` has a mask of atoms for each of some signals. Yield the places of those alike, and their span."""
        for places in alike(which):
            if which[:, places[0]].any():
                yield places, self.span_of(which[:, places[0]])


def alike(M: np.ndarray) -> list[np.ndarray]:
    """The places of each distinct column."""
    if (M[:, :1] == M).all():
        return [np.arange(M.shape[1])]
    places: dict[bytes, list[int]] = {}
    for place, column in enumerate(M.T):
        places.setdefault(column.tobytes(), []).append(place)
    return [np.array(each) for each in places.values()]


def objective(problem: Problem, C: np.ndarray) -> np.ndarray:
    """Each group's objective at the best intercept, as a plain number. It is infinite with an excluded block."""
    truncated = TruncatedProblem(problem)
    C = truncated.coefficients(C.reshape(len(problem.blocks), -1), intercept=0)
    R = truncated.with_best_intercept(C)[1] if problem.intercept else truncated.given_residual(C)
    value = truncated.objective_from(R, truncated.penalty.value(C, as_given=True))
    return np.where(truncated.groups.any(C[truncated.is_excluded]), np.inf, value.estimate())

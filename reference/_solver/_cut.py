"""What the rank rule makes of a problem: the D that its program is stated over, and the range that a constraint sees.

Attributes of either kind of cut:
    D: With the atoms that cost nothing at their numerical rank.
    unclear: Whether another rank would do as well, there or for the range.
    spans_everything: Whether the range leaves out no direction.
    projection: The residual → the same with the fit projected onto the range. So is X, if it must be and may be.
    coordinates: The residual → independent equations for the exact form, and what is out of reach beyond rounding.
"""

from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from bgsc._fields import further
from bgsc._partition import members
from bgsc._precision import DOUBLE
from bgsc._problem import Problem, weights_by_entry
from bgsc.reference._complex import constant, product
from bgsc.reference._penalty import p_norm
from bgsc.reference._solver._least_squares import Fit, LeastSquares, WeightedSpan
from bgsc.reference._solver._presolve._dictionary import PresolvedDictionary
from bgsc.reference._solver._presolve._group import OUT_OF_RANGE, range_coordinates, range_projection

BASIS_ERROR = 4 * DOUBLE  # of an orthonormal basis. Smaller entries stand for zeros, and would mislead the scaling.


def rank_cut(problem: Problem) -> "PlainCut | FurtherCut":
    return FurtherCut(problem) if further(problem) else PlainCut(problem)


class PlainCut:
    """That of the paper's problem, which presolve finds."""

    def __init__(self, problem: Problem) -> None:
        self.dictionary = PresolvedDictionary(problem)
        self.D = self.dictionary.cut()
        self.unclear = self.dictionary.unclear
        self.spans_everything = self.dictionary.range.is_everything

    def projection(self, R: Any) -> Any:
        return range_projection(self.dictionary)(R)

    def coordinates(self, R: Any) -> Any:
        return range_coordinates(self.dictionary)(R)


class FurtherCut:
    """That of a problem with further terms, in which each signal has a range of its own.

    Attributes:
        usable, free: The columns of [D, 1] that may be used, and those of them that cost nothing.
        reconstructed: For each block, the atoms that pay only through D_bC_b, and their span.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        weights = problem.weights[problem.blocks]
        has_no_terms = (problem.l1 == 0) & (problem.ridge[problem.blocks] == 0)
        self.usable = np.append(np.isfinite(weights), problem.intercept)
        self.free = np.append(has_no_terms & (weights == 0), problem.intercept)

        self.D = problem.D.copy()
        self.unclear = False
        self._cut(self.free[:-1], weights_by_entry(problem).max(axis=1) > 0, problem.intercept)
        self.reconstructed = []
        for b in np.flatnonzero(problem.reconstructed & (problem.weights > 0) & np.isfinite(problem.weights)):
            if (atoms := has_no_terms & (problem.blocks == b)).any():
                self.reconstructed.append((atoms, self._cut(atoms, np.ones(len(self.D), bool), with_ones=False)))

        self.least_squares = LeastSquares(problem, self.D)
        self.ranges = [] if problem.lam else self.least_squares.spans(self.usable)
        self.unclear |= any(span.unclear for span in self.ranges + self.least_squares.spans(self.free))
        self.spans_everything = all(span.is_everything for span in self.ranges)

    def _cut(self, atoms: np.ndarray, rows: np.ndarray, with_ones: bool) -> WeightedSpan:
        """Take the rounding noise out of these atoms on these rows. A column of ones counts too, but has no noise."""
        part = self.D[np.ix_(rows, atoms)]
        columns = np.hstack([part, np.ones((len(part), int(with_ones)))])
        span = WeightedSpan(columns, np.ones(len(part)), self.problem._precision)
        self.unclear |= span.unclear
        if span.rank < min(len(part), columns.any(axis=0).sum()):
            means = part.mean(axis=0) * with_ones
            centred = part - means
            U = np.linalg.svd(centred / span.norms[: len(means)], full_matrices=False).U[:, : span.rank - with_ones]
            cut = means + U @ (U.conj().T @ centred)
            is_rounding = np.abs(cut - part) <= BASIS_ERROR * span.norms[: len(means)]  # which would spoil exact zeros
            self.D[np.ix_(rows, atoms)] = np.where(is_rounding, part, cut)
        return span

    @cached_property
    def free_fit(self) -> Fit:
        """The best that costs nothing."""
        return self.least_squares.fit(self.free, self.problem.nonnegative)

    @cached_property
    def best_fit(self) -> Fit:
        """The best at any cost."""
        return self.least_squares.fit(self.usable, nonnegative=True) if self.problem.nonnegative else self.linear_fit

    @cached_property
    def linear_fit(self) -> Fit:
        """The best with coefficients of either sign. Its residual is the part of X outside the range."""
        return self.least_squares.fit(self.usable, nonnegative=False)

    def reaches(self, fit: Fit, tol: float, signals: Any = slice(None)) -> bool:
        """Whether the fit meets a group's constraint, to `tol` of what the free atoms leave, or to rounding."""
        problem = self.problem
        rounding = OUT_OF_RANGE * max(problem._precision, problem._signal_precision) * p_norm(fit.terms[:, signals], 2)
        allowed = (problem.max_residual or 0) + tol * p_norm(self.free_fit.residual[:, signals], 2) + rounding
        return bool(p_norm(fit.residual[:, signals], 2) <= allowed)

    @cached_property
    def basis(self) -> sparse.csr_array:
        """An orthonormal basis of the range, for the residual's columns one after another. Its last column is zero."""
        W = self.least_squares.W
        identity = sparse.eye_array(len(W), format="csc")
        bases = [
            identity[:, w > 0] if span.is_everything else sparse.coo_array(span.basis * (abs(span.basis) > BASIS_ERROR))
            for span, w in zip(self.ranges, W.T, strict=True)
        ]
        return sparse.block_diag([*bases, sparse.coo_array((0, 1))], "csr")

    def in_basis(self, R: Any) -> Any:
        return product(self.basis.conj().T, cp.vec(R, order="F"))

    def projection(self, R: Any) -> Any:
        if self.spans_everything:
            return R
        return cp.reshape(product(self.basis, self.in_basis(R)), R.shape, order="F") + constant(self._outside())

    def coordinates(self, R: Any) -> Any:
        out_of_reach = np.zeros(self.basis.shape[1])
        out_of_reach[-1] = p_norm(self._outside(), 2)
        return self.in_basis(R) + out_of_reach

    def _outside(self) -> np.ndarray:
        """The part of √W ∘ X outside the range, in the groups that have room for it or in which it is not rounding."""
        outside = self.linear_fit.residual.copy()
        for signals in members(self.problem.groups):
            has_room = p_norm(outside[:, signals], 2) < (self.problem.max_residual or 0)
            if not has_room and self.reaches(self.linear_fit, 0, signals):
                outside[:, signals] = 0
        return outside

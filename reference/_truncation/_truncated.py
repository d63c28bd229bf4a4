"""Step 1: truncate the rank by the rule of `bgsc._rank`, and project the unpenalised atoms out of the fit.

Every sum in which digits cancel is taken in double-double arithmetic. So an offset in X or in D costs no digits.
"""

import warnings
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np

from bgsc._arguments._partition import members
from bgsc._arguments._precision import DOUBLE
from bgsc._errors import IllPosedWarning
from bgsc._problem import Problem, weights_by_entry
from bgsc.reference._complex import constant, joined, product
from bgsc.reference._penalty import Penalty, p_norm
from bgsc.reference._truncation._double_double import DoubleDouble, widen
from bgsc.reference._truncation._span import Span, atom_norms, numerical_rank

OUT_OF_RANGE = 32  # by how many epsilons of its terms rounding may have put X outside the range of D
# If less than this fraction of an atom lies outside the signed atoms' span, it is an error of double-double arithmetic.
SPANNED = 1e4 * DOUBLE**2
BASIS_ERROR = 4 * DOUBLE  # of a unit vector. Smaller entries stand for zeros, and would mislead a variant's scaling.


class Truncated:
    """The problem after rank truncation, over A = [D, 1]. The intercept, if there is one, is the last atom.

    Attributes:
        is_unpenalised: Whether each atom of A is unpenalised.
        is_signed: Whether an atom is unpenalised and may have either sign. Least squares gives the coefficients of
            these signed atoms, so no solver sees them.
        has_no_coef_penalty: Whether an atom is unpenalised, or is penalised only through its block's fit D_bC_b.
        spans: For each reconstructed block, the atoms that are penalised only through D_bC_b, and their span.
        atoms: The atoms that are left to the solver. Their coefficients are called Y.
        columns: The columns that Y multiplies. Without C ≥ 0, each of `spans` has a basis in place of its atoms.
        to_unit: The factors that give the columns the singular values of unit atoms.
        penalty: Ω, as a function of Y.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.W = weights_by_entry(problem)
        dtype = np.result_type(problem.D, problem.X)
        self.X = np.where(self.W > 0, problem.X.reshape(self.W.shape), 0).astype(dtype)
        self.A = widen(np.hstack([problem.D, np.ones((len(self.X), int(problem.intercept)), dtype)]))

        weights = problem.weights[problem.blocks]
        has_no_terms = (problem.l1 == 0) & (problem.ridge[problem.blocks] == 0)
        intercept = np.ones(int(problem.intercept), bool)
        self.is_usable = np.append(np.isfinite(weights), intercept)
        self.is_unpenalised = np.append(has_no_terms & (weights == 0), intercept)
        self.is_signed = self.is_unpenalised & np.append(np.full(len(weights), not problem.nonnegative), intercept)

        penalises_only_fit = has_no_terms & (weights > 0) & np.isfinite(weights) & problem.reconstructed
        self.has_no_coef_penalty = self.is_unpenalised | np.append(penalises_only_fit, intercept)
        blocks = (
            [atoms[penalises_only_fit[atoms]] for atoms in members(problem.blocks)] if penalises_only_fit.any() else []
        )
        self.spans = [(atoms, Span(self.A.high[:, atoms], problem._precision)) for atoms in blocks if atoms.size]
        columns, to_unit = self._truncate_blocks()
        self.atoms = np.flatnonzero(self.is_usable & ~self.is_signed & columns.high.any(axis=0))
        self.columns = columns[:, self.atoms]
        self.to_unit = to_unit[self.atoms]
        self.penalty = Penalty.of(problem, columns.high).take(self.atoms)
        self._ranges: dict[bytes, Range] = {}

    def _truncate_blocks(self) -> tuple[DoubleDouble, np.ndarray]:
        """Take the rounding noise out of the reconstructed blocks of A. Return a column and a scale for each atom."""
        for atoms, span in self.spans:
            if span.is_truncated:
                self.A[:, atoms] = self.A[:, atoms] - span.project(self.A[:, atoms])[1]
        to_unit = 1 / atom_norms(self.A)
        if self.problem.nonnegative or not self.spans:  # C ≥ 0 does not survive a change of basis.
            return self.A, to_unit
        columns = DoubleDouble(self.A.high.copy(), self.A.low.copy())
        for atoms, span in self.spans:
            columns[:, atoms[: span.rank]] = span.basis
            columns[:, atoms[span.rank :]] = widen(np.zeros(()))
            to_unit[atoms[: span.rank]] = span.S
        return columns, to_unit

    def ranges(self, signals: np.ndarray, is_signed: np.ndarray | None = None) -> list[tuple[np.ndarray, "Range"]]:
        """The distinct ranges of these signals, as pairs (positions in `signals`, range).

        `is_signed` is atoms × signals.
        """
        places: dict[bytes, list[int]] = {}
        for place, signal in enumerate(signals):
            signed = self.is_signed if is_signed is None else is_signed[:, place]
            key = self.W[:, signal].tobytes() + signed.tobytes()
            if key not in self._ranges:
                self._ranges[key] = Range(self, self.W[:, signal], signed)
            places.setdefault(key, []).append(place)
        return [(np.array(each), self._ranges[key]) for key, each in places.items()]

    @cached_property
    def all_ranges(self) -> list[tuple[np.ndarray, "Range"]]:
        return self.ranges(np.arange(self.X.shape[1]))

    @property
    def unclear(self) -> bool:
        """Whether any numerical rank is unclear."""
        return any(each.unclear for _, each in self.spans + self.all_ranges)

    @property
    def spans_everything(self) -> bool:
        return all(each.is_everything for _, each in self.all_ranges)

    @cached_property
    def D(self) -> np.ndarray:
        """D for `formulate`, without the noise of the reconstructed blocks and of the unpenalised atoms."""
        A = self.A.high.copy()
        place = np.ix_(self.W.any(axis=1), self.is_unpenalised)
        span = Span(A[place], self.problem._precision)
        if span.is_truncated:
            noise = span.project(A[place])[1].high
            if self.problem.intercept:  # Its ones cannot change, so the span is tilted to hold them.
                noise = noise - noise[:, -1:] * A[place].mean(axis=0)
            A[place] -= noise
        D = self.problem.D
        A = A[:, : D.shape[1]]
        return np.where(np.abs(A - D) > BASIS_ERROR * atom_norms(D), A, D)  # A smaller change would spoil exact zeros.

    def projection(self, R: Any) -> Any:
        """The weighted residual R, projected onto the numerical range, plus the part of X in `_out_of_range`."""
        if self.problem.lam or self.spans_everything:
            return R
        bases = [(signals, each.joint_basis) for signals, each in self.all_ranges]
        parts = [product(Q, product(Q.conj().T, R[:, signals])) for signals, Q in bases]
        return joined(parts, [signals for signals, _ in bases]) + constant(self._out_of_range())

    def coordinates(self, R: Any) -> Any:
        """The independent coordinates of the residual R in the range, followed by the norm of `_out_of_range`."""
        parts = [product(each.joint_basis.conj().T, R[:, signals]) for signals, each in self.all_ranges]
        return cp.hstack([*(cp.vec(part, order="F") for part in parts), [p_norm(self._out_of_range(), 2)]])

    @cached_property
    def outside(self) -> np.ndarray:
        """The part of √W ∘ X outside the range of the atoms."""
        outside = np.zeros_like(self.X)
        for signals, each in self.all_ranges:
            outside[np.ix_(each.rows, signals)] = each.outside(each.off_signed_span(self.X[:, signals]))
        return outside

    def _out_of_range(self) -> np.ndarray:
        """`outside`, but zero in each group where it is only rounding error and would leave the constraint no room."""
        outside = self.outside.copy()
        terms = np.zeros(self.X.shape)
        for signals, each in self.all_ranges:
            terms[np.ix_(each.rows, signals)] = each.terms_of_closest_fit(self.X[:, signals])
        for signals in members(self.problem.groups):
            distance = p_norm(outside[:, signals], 2)
            if (self.problem.max_residual or 0) <= distance <= self.rounding(terms[:, signals]):
                outside[:, signals] = 0
        return outside

    def rounding(self, terms: np.ndarray) -> float:
        """How far rounding may have put signals from a fit that has these terms."""
        return OUT_OF_RANGE * max(self.problem._precision, self.problem._signal_precision) * p_norm(terms, 2)


class Range:
    """The range of the atoms, for signals with the same column of W. Its matrices hold `rows`, times their `roots`.

    Attributes:
        rows: Those that are observed, with the heaviest first, so that QR is accurate in the light ones too.
        signed_span: The span of the atoms that are `is_signed`.
        columns: The `columns` of the truncated problem, projected off that span.
        noise: What rank truncation has taken out of them.
        basis: An orthonormal basis of the directions that they add.
    """

    def __init__(self, truncated: Truncated, w: np.ndarray, is_signed: np.ndarray) -> None:
        self.truncated = truncated
        self.is_signed = is_signed
        self.rows = np.argsort(-w, kind="stable")[: np.count_nonzero(w)]
        self.weights = w[self.rows, None]
        self.roots = np.sqrt(self.weights)
        self.signed_span = Span(
            truncated.A.high[np.ix_(self.rows, is_signed)], truncated.problem._precision, self.roots
        )
        self.unclear = self.signed_span.unclear
        self.columns = self.off_signed_span(truncated.columns)
        lengths = p_norm(self.roots * truncated.columns.high[self.rows], 2, axis=0)
        self.columns = self.columns * (1.0 * (p_norm(self.columns, 2, axis=0) > SPANNED * lengths))
        self.noise = self._truncate_nonnegative_atoms(lengths)
        if truncated.problem.nonnegative:
            self.columns = self.columns - self.noise

        count = min(len(truncated.atoms), len(self.rows) - self.signed_span.rank)
        if not truncated.problem.lam:  # The range is truncated only in the exact and bounded forms.
            count = min(count, self._added_rank(truncated.is_usable)[0])
        self.is_everything = self.signed_span.rank + count == len(self.rows)
        if self.is_everything:
            self.basis = np.linalg.qr(self.signed_span.basis.high, mode="complete").Q[:, self.signed_span.rank :]
        else:
            self._spanning = _leading_directions(self.columns, truncated.to_unit, count)
            self.basis = np.linalg.qr(np.hstack([self.signed_span.basis, self._spanning])).Q[:, self.signed_span.rank :]

    def off_signed_span(self, M: Any) -> DoubleDouble:
        """M has all the rows, and no weights."""
        return self.signed_span.project(widen(M[self.rows]) * self.roots)[1]

    def residual(self, X: np.ndarray, C: np.ndarray) -> DoubleDouble:
        """The weighted residual of the truncated problem. X has all the rows, and C has a row for each atom of A."""
        used = C.any(axis=1)
        R = (widen(X[self.rows]) - self.truncated.A[np.ix_(self.rows, used)] @ C[used]) * self.roots
        is_bounded = self.truncated.problem.nonnegative & ~self.is_signed[self.truncated.atoms, None]
        return R + widen(self.noise) @ (C[self.truncated.atoms] * is_bounded) if is_bounded.any() else R

    def outside(self, M: DoubleDouble) -> np.ndarray:
        """The part of M outside the range. M must have been projected off `signed_span` already."""
        if self.is_everything:
            return np.zeros_like(M.high)
        return _outside(self._spanning, np.hstack([self.signed_span.basis, self.basis]), M)

    def terms_of_closest_fit(self, X: np.ndarray) -> np.ndarray:
        """|X| + |A||C| at least squares, roughly. Of the signed atoms' terms, X stands for those that do not cancel."""
        unit = self.columns.high * self.truncated.to_unit
        Y = np.linalg.lstsq(self.basis.conj().T @ unit, self.basis.conj().T @ self.off_signed_span(X).high)[0]
        return self.roots * (np.abs(X) + np.abs(self.truncated.columns) * self.truncated.to_unit @ np.abs(Y))[self.rows]

    @cached_property
    def joint_basis(self) -> np.ndarray:
        """An orthonormal basis of the whole range, with all the rows."""
        basis = np.eye(len(self.rows)) if self.is_everything else np.hstack([self.signed_span.basis, self.basis])
        Q = np.zeros((len(self.truncated.X), basis.shape[1] or 1), basis.dtype)  # CVXPY takes no empty matrix.
        Q[self.rows, : basis.shape[1]] = basis
        return Q * (np.abs(Q) > BASIS_ERROR)

    def _added_rank(self, atoms: np.ndarray) -> tuple[int, float]:
        """How many directions these atoms add to `signed_span`, and the size of a unit atom's noise."""
        rank = numerical_rank(self.truncated.A.high[np.ix_(self.rows, atoms)], self.truncated.problem._precision)
        self.unclear |= rank.unclear
        return max(rank.value - self.signed_span.rank, 0), rank.noise

    def _truncate_nonnegative_atoms(self, lengths: np.ndarray) -> Any:
        """The noise in the columns of unpenalised atoms under C ≥ 0. A column in `signed_span` is all noise."""
        truncated = self.truncated
        unpenalised = np.flatnonzero(truncated.is_unpenalised[truncated.atoms])
        if not unpenalised.size:
            return np.broadcast_to(0.0, self.columns.high.shape)
        noise = widen(np.zeros(self.columns.high.shape))
        count, threshold = self._added_rank(truncated.is_unpenalised)
        if count < len(unpenalised):
            columns = self.columns[:, unpenalised]
            spanning = _leading_directions(columns, truncated.to_unit[unpenalised], count)
            noise[:, unpenalised] = widen(_outside(spanning, np.linalg.qr(spanning.high).Q, columns))
            spanned = unpenalised[
                p_norm(columns - noise[:, unpenalised], 2, axis=0) <= threshold * lengths[unpenalised]
            ]
            noise[:, spanned] = self.columns[:, spanned]
        return noise


def _leading_directions(columns: DoubleDouble, to_unit: np.ndarray, count: int) -> DoubleDouble:
    """Left singular vectors of the unit atoms, times their singular values, as combinations of the columns."""
    Vh = np.linalg.svd(columns.high * to_unit, full_matrices=False).Vh
    return columns @ (Vh[:count].conj() * to_unit).T


def _outside(spanning: DoubleDouble, basis: np.ndarray, M: DoubleDouble) -> np.ndarray:
    """The part of M outside a span. Most of M is taken off with the `spanning` vectors, which are the more accurate."""
    rest = (M - spanning @ np.linalg.lstsq(spanning.high, M.high, rcond=DOUBLE)[0]).high
    for _ in range(2):  # The second removes the rounding errors of the first.
        rest = rest - basis @ (basis.conj().T @ rest)
    return rest


def warn_if_unclear(unclear: bool, stacklevel: int = 3) -> None:
    """By default the warning points at the user's line that called the public function."""
    if unclear:
        warnings.warn(IllPosedWarning(), stacklevel=stacklevel)

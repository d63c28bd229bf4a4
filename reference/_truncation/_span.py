"""The span of some atoms at their numerical rank, and least squares within it or within their non-negative cone."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import lstsq, solve_triangular
from scipy.optimize import nnls

from bgsc import _rank
from bgsc._arguments._precision import DOUBLE
from bgsc.reference._penalty import p_norm
from bgsc.reference._truncation._double_double import DoubleDouble, Matrix, widen

ORTHONORMAL = 1e-13  # A basis that is further from it, as that of ill-conditioned atoms is, is orthonormalised again.
REFINEMENTS = 3  # Each removes the rounding errors of the step before.
MAY_DECREASE = 1e3  # Under C ≥ 0, the coefficients that fit this many times the residual are far from their bound.
RIDGE = 1e-7  # the weight of a coefficient beside that of the residual, where atoms cancel
NNLS_STEPS = 30  # for each atom. Lawson and Hanson's method seldom needs three.


class Rank(NamedTuple):
    """With ν the atoms' norms, D/ν = U·diag(S)·Vᴴ once the singular values up to `noise` are dropped."""

    value: int
    unclear: bool
    noise: float
    S: np.ndarray
    V: np.ndarray


def numerical_rank(D: np.ndarray, precision: float) -> Rank:
    is_nonzero = np.count_nonzero(D, axis=0) > 0
    _, S, Vh = np.linalg.svd(D / atom_norms(D), full_matrices=False)
    noise = _rank.threshold(len(D), is_nonzero.sum(), S.max(initial=0), precision)
    rank = int(np.count_nonzero(noise < S))
    return Rank(rank, _rank.is_unclear(S, noise), noise, S[:rank], Vh[:rank].conj().T * is_nonzero[:, None])


def atom_norms(D: Matrix) -> np.ndarray:
    """The scale that makes each atom a unit vector, which is 1 for an atom of zeros."""
    norms = p_norm(D, 2, axis=0)
    return np.where(norms > 0, norms, 1)


class Span:
    """The span of `roots` ∘ D, where `roots` is a column of the square roots of the rows' weights.

    Attributes:
        rank, unclear, S: Those of D without the weights.
        T: The coefficients of the basis. They have the same fit over D as over the truncated D.
        basis: Orthonormal. It is formed as `roots` ∘ DT, so that it lies in the span to twice the working precision.
    """

    def __init__(self, D: np.ndarray, precision: float, roots: np.ndarray | None = None) -> None:
        self.D = D
        self.roots = np.ones((len(D), 1)) if roots is None else roots
        self.rank, self.unclear, _, self.S, V = numerical_rank(D, precision)
        self.T = widen(V / self.S / atom_norms(D)[:, None])
        self.basis = (widen(D) @ self.T) * self.roots
        for _ in range(REFINEMENTS):
            if np.abs(self.basis.high.conj().T @ self.basis.high - np.eye(self.rank)).max(initial=0) <= ORTHONORMAL:
                break
            correction = solve_triangular(np.linalg.qr(self.basis.high, mode="r"), np.eye(self.rank))
            self.T = self.T @ correction
            self.basis = self.basis @ correction

    @property
    def is_truncated(self) -> bool:
        """Whether the rank is less than the shape and the zero atoms allow."""
        return self.rank < min(len(self.D), self.D.any(axis=0).sum())

    def project(self, M: Matrix) -> tuple[DoubleDouble, DoubleDouble]:
        """The coordinates of M in the basis, and the part of M outside the span, however small a part that is."""
        outside = widen(M)
        coordinates = widen(np.zeros((self.rank, outside.high.shape[1])))
        for _ in range(REFINEMENTS if self.rank else 0):
            step = self.basis.high.conj().T @ outside.high
            if (np.abs(step) <= 4 * DOUBLE * np.abs(outside.high).max(axis=0)).all():  # It is only rounding.
                break
            coordinates = coordinates + step
            outside = outside - self.basis @ step
        return coordinates, widen(0 * outside.high) if self.rank == len(self.D) else outside

    def coefficients(self, coordinates: Matrix, max_change: float = np.inf) -> np.ndarray:
        """The C whose fit is basis·coordinates.

        It is the one of least norm, unless going there changes the fit by more than its rounding or than `max_change`.
        """
        C = self.T @ coordinates
        if self.rank in (0, self.D.any(axis=0).sum()):
            return C.high
        _, null_part = self._row_space.project(C)
        coordinates_lost, change = self.project((widen(self.D) @ null_part) * self.roots)
        rounding = DOUBLE * p_norm(self.roots * np.abs(self.D) @ np.abs(C), 2)
        if p_norm(change, 2) > min(rounding, max_change):
            return C.high
        return (C - null_part + self.T @ coordinates_lost).high

    @cached_property
    def _row_space(self) -> "Span":
        return Span(self.D.conj().T @ (self.basis.high / self.roots), DOUBLE)


def least_squares(M: np.ndarray, R: np.ndarray) -> np.ndarray:
    """The shortest step that brings M·step nearest to R. It is zero if R has overflowed."""
    if not (M.size and np.isfinite(M).all() and np.isfinite(R).all()):
        return np.zeros((M.shape[1], *R.shape[1:]))
    return lstsq(M, R, cond=DOUBLE * max(M.shape), lapack_driver="gelsy", check_finite=False)[0]


def nonnegative_multiples(M: np.ndarray, r: np.ndarray) -> np.ndarray:
    """The y ≥ 0 that brings My nearest to r, where r and the columns of M have norms near 1.

    Huge multiples of atoms that nearly cancel could fit r with their rounding errors. A tiny ridge prevents that.
    """
    steps = NNLS_STEPS * M.shape[1]
    y, misfit = nnls(M, r, maxiter=steps)
    if y.max() * RIDGE < 1:
        return y
    tame, _ = nnls(np.vstack([M, RIDGE * np.eye(len(y))]), np.append(r, 0 * y), maxiter=steps)
    return y if misfit + MAY_DECREASE * DOUBLE * y.sum() < np.linalg.norm(r - M @ tame) else tame


def nonnegative_fit(M: Matrix, x: Matrix, start: np.ndarray) -> np.ndarray:
    """The y ≥ 0 that brings My nearest to x, in steps from `start`. Both x and y are columns."""
    y = start
    norms = atom_norms(M)[:, None]
    unit = np.asarray(M) / norms.T
    for _ in range(REFINEMENTS if unit.size else 0):
        r = (widen(x) - widen(M) @ y).high
        size = p_norm(r, 2)
        if not size < np.inf or (np.abs(r) <= DOUBLE * np.abs(M) @ y).all():
            break
        may_decrease = np.flatnonzero(y * norms > MAY_DECREASE * size)
        step = np.zeros(y.shape)
        step[may_decrease] = least_squares(unit[:, may_decrease], r / size)
        if p_norm(r / size - unit @ step, 2) > 1 / MAY_DECREASE:  # The atoms in use are not enough.
            both_ways = np.hstack([unit, -unit[:, may_decrease]])
            small = y * norms / size  # These start again from 0, so that they can go down too.
            small[may_decrease] = 0
            multiples = nonnegative_multiples(both_ways, (r / size + unit @ small)[:, 0])
            step = multiples[: len(y), None] - small
            step[may_decrease] -= multiples[len(y) :, None]
        y = np.maximum(y + step * size / norms, 0)
    return y

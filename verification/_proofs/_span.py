"""The span or cone of some rational columns: exact least squares, and a basis that floating point can work with."""

from functools import cached_property

import numpy as np
from flint import fmpq_mat, fmpz_mat, nmod_mat

from bgsc.verification._proofs._rational import (
    ONE,
    TWO,
    exact,
    exponent,
    floats,
    identity_columns,
    product,
    round_down,
    to_array,
    to_flint,
    zeros,
)

PRIME = 3_141_592_653_589_793_239  # full rank modulo a prime is full rank, and is far quicker to find
SVD_RESOLUTION = 1e-14  # singular values below this share of the largest are only known to be small
WELL_CONDITIONED = 1e-2  # from this ratio of singular values, one more pass is orthonormal to 14 digits


class Span:
    """Least squares over the columns of M, with a column of weights W for the rows.

    Its basis B is the columns numbered `independent`, and `transpose` is BᵀW.
    """

    def __init__(self, M: np.ndarray, W: np.ndarray | None = None) -> None:
        self.independent = independent_columns(M if W is None else M[np.flatnonzero(W)])
        self.basis = to_flint(M[:, self.independent])
        self.transpose = (self.basis if W is None else to_flint(W * M[:, self.independent])).transpose()
        self.gram = self.transpose * self.basis

    def coefficients(self, R: np.ndarray) -> np.ndarray:
        """(BᵀWB)⁻¹BᵀWR."""
        return to_array(self.gram.solve(self.transpose * to_flint(R)))

    def project(self, R: np.ndarray) -> np.ndarray:
        return product(self.basis, self.coefficients(R))

    def project_off(self, R: np.ndarray) -> np.ndarray:
        return R - self.project(R) if self.independent else R


class Cone:
    """Least squares over the columns of M, where those marked `nonnegative` take no negative coefficient."""

    def __init__(self, M: np.ndarray, nonnegative: np.ndarray, W: np.ndarray | None = None) -> None:
        self.M = M
        self.nonnegative = nonnegative
        self.W = W

    def refit(self, C: np.ndarray, R: np.ndarray) -> np.ndarray:
        """The coefficients of least residual, from the feasible C whose residual is R."""
        if self.nonnegative.any():
            return np.column_stack([self._active_set(c, r) for c, r in zip(C.T, R.T, strict=True)])
        C = C.copy()
        C[self._span.independent] += self._span.coefficients(R)
        return C

    def project_off(self, R: np.ndarray, C: np.ndarray | None = None) -> np.ndarray:
        """The residual after `refit`, by default from 0. MᵀW times it is 0, or at most 0 in the marked rows."""
        if not self.M.size:
            return R
        C = zeros(self.M.shape[1], R.shape[1]) if C is None else C
        return R - product(self.M, self.refit(C, R) - C)

    @cached_property
    def _span(self) -> Span:
        return Span(self.M, self.W)

    @cached_property
    def _normal_matrices(self) -> tuple[fmpq_mat, np.ndarray]:
        """MᵀW and MᵀWM."""
        transpose = to_flint(self.M if self.W is None else self.W * self.M).transpose()
        return transpose, product(transpose, self.M)

    def _active_set(self, c: np.ndarray, r: np.ndarray) -> np.ndarray:
        """Lawson and Hanson's method, started at c. Only the coefficients in `basis` move, the largest at first."""
        transpose, gram = self._normal_matrices
        squared_norms = gram.diagonal()
        c = c.copy()
        descent = product(transpose, r[:, None])[:, 0]
        inside = np.flatnonzero(~self.nonnegative | (c > 0)).tolist()
        inside.sort(key=lambda j: (self.nonnegative[j], -(c[j] ** 2) * squared_norms[j]))
        basis = [inside[j] for j in independent_columns(gram[np.ix_(inside, inside)])]
        while True:
            step = to_array(to_flint(gram[np.ix_(basis, basis)]).solve(to_flint(descent[basis, None])))[:, 0]
            limits = [
                -c[j] / change for j, change in zip(basis, step, strict=True) if self.nonnegative[j] and change < 0
            ]
            length = min([ONE, *limits])
            c[basis] += step * length
            descent -= product(gram[:, basis], step[:, None])[:, 0] * length
            basis = [j for j in basis if c[j] or not self.nonnegative[j]]
            if length < 1:
                continue
            can_descend = np.flatnonzero((descent > 0) | ((descent < 0) & (~self.nonnegative | (c > 0)))).tolist()
            if not can_descend:
                return c
            basis.append(max(can_descend, key=lambda j: round_down(descent[j]) ** 2 / squared_norms[j]))


def independent_columns(M: np.ndarray) -> list[int]:
    """The pivots of the echelon form: as many columns as the exact rank."""
    if not M.size:
        return []
    integers = to_flint(M).numer_denom()[0]
    echelon: nmod_mat | fmpz_mat
    echelon, rank = nmod_mat(integers, PRIME).rref()
    if rank < min(M.shape):
        echelon, _, rank = integers.rref()
    pivots: list[int] = []
    for column in range(M.shape[1]):
        if len(pivots) < rank and int(echelon[len(pivots), column]):
            pivots.append(column)
    return pivots


def orthonormaliser(M: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A rational T for which MT is a nearly orthonormal basis of the span of M, and MT in floats.

    MT is formed exactly, so each pass of the SVD takes up to 14 digits off its condition number, however large.
    """
    T = identity_columns(M.shape[1], independent_columns(M))
    if not T.size:
        return T, np.zeros((len(M), 0))
    while True:
        basis = product(M, T)
        scales = np.array([TWO ** -max(exponent(entry) for entry in column if entry) for column in basis.T])
        U, S, Vt = np.linalg.svd(floats(basis * scales), full_matrices=False)
        T = product(T * scales, exact(Vt.T / np.maximum(S, SVD_RESOLUTION * S[0])))
        if S[-1] >= WELL_CONDITIONED * S[0]:
            return T, U

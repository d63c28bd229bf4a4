"""The span of some rational columns: exact least squares, and a basis that floating point can work with."""

import numpy as np
from flint import fmpz_mat, nmod_mat

from bgsc.verification._proofs._rational import TWO, exact, exponent, floats, identity, product, to_array, to_flint

PRIME = 3_141_592_653_589_793_239  # full rank modulo a prime is full rank, and is far quicker to find
SVD_RESOLUTION = 1e-14  # singular values below this share of the largest are only known to be small
WELL_CONDITIONED = 1e-2  # from this ratio of singular values, one more pass is orthonormal to 14 digits


class Span:
    """Least squares over the columns of M. It uses those numbered `independent`."""

    def __init__(self, M: np.ndarray) -> None:
        self.independent = independent_columns(M)
        self.basis = to_flint(M[:, self.independent])
        self.transpose = self.basis.transpose()
        self.gram = self.transpose * self.basis

    def coefficients(self, R: np.ndarray) -> np.ndarray:
        """(BᵀB)⁻¹BᵀR, for the basis B."""
        return to_array(self.gram.solve(self.transpose * to_flint(R)))

    def project(self, R: np.ndarray) -> np.ndarray:
        return product(self.basis, self.coefficients(R))

    def project_off(self, R: np.ndarray) -> np.ndarray:
        return R - self.project(R) if self.independent else R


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
    T = identity(M.shape[1])[:, independent_columns(M)]
    if not T.size:
        return T, np.zeros((len(M), 0))
    while True:
        basis = product(M, T)
        scales = np.array([TWO ** -max(exponent(entry) for entry in column if entry) for column in basis.T])
        U, S, Vt = np.linalg.svd(floats(basis * scales), full_matrices=False)
        T = product(T * scales, exact(Vt.T / np.maximum(S, SVD_RESOLUTION * S[0])))
        if S[-1] >= WELL_CONDITIONED * S[0]:
            return T, U

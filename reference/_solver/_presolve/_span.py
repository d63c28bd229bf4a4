"""The span of atoms whose coefficients cost nothing, at its numerical rank."""

from functools import cached_property

import numpy as np

from bgsc._precision import DOUBLE
from bgsc.reference._penalty import p_norm
from bgsc.reference._solver._presolve import _rank
from bgsc.reference._solver._presolve._double_double import DoubleDouble, Matrix, widen

WELL_CONDITIONED = 1e2  # Up to this condition number, the SVD's own basis is orthonormal to 13 digits.
REFINEMENTS = 3  # of a projection. Each gains at least those 13 digits, and a double-double has 32.


class Span:
    """With ν the atoms' norms, D/ν = U·diag(S)·Vᵀ once rounding noise is cut.

    Attributes:
        basis: U, which is formed as DT so that it lies in the range of D to twice the working precision.
        T: The coefficients of the basis. They are in the range of V/ν, where D fits as its cut does.
    """

    def __init__(self, D: np.ndarray, precision: float) -> None:
        self.D = D
        self.norms = _rank.atom_norms(D)
        self.nonzero = np.count_nonzero(D, axis=0) > 0
        _, S, Vt = np.linalg.svd(D / self.norms, full_matrices=False)
        self.rank, self.unclear = _rank.numerical_rank(S, len(D), self.nonzero.sum(), precision)
        self.S = S[: self.rank]
        self.V = Vt[: self.rank].T * self.nonzero[:, None]

        self.T = widen(self.V / self.S / self.norms[:, None])
        self.basis = widen(D) @ self.T
        self.well_conditioned = not self.rank or self.S[0] <= WELL_CONDITIONED * self.S[-1]
        if not self.well_conditioned:
            triangle = np.linalg.cholesky(self.basis.high.T @ self.basis.high, upper=True)
            correction = np.linalg.inv(triangle)
            self.T = self.T @ correction
            self.basis = self.basis @ correction

    def cut(self) -> np.ndarray:
        """The atoms without their noise. At full rank they are untouched."""
        if self.rank == min(len(self.D), self.nonzero.sum()):
            return self.D
        return (self.D / self.norms) @ self.V @ self.V.T * self.norms

    def project(self, M: Matrix) -> tuple[DoubleDouble, DoubleDouble]:
        """The coordinates of M in the basis, and the part of M outside the span, however small a part that is."""
        outside = widen(M)
        coordinates = widen(np.zeros((self.rank, outside.high.shape[1])))
        for _ in range(REFINEMENTS if self.rank else 0):
            step = self.basis.high.T @ outside.high
            if (np.abs(step) <= 4 * DOUBLE * np.abs(outside.high).max(axis=0)).all():  # It is only rounding.
                break
            coordinates = coordinates + step
            outside = outside - self.basis @ step
        return coordinates, outside

    def coefficients(self, coordinates: Matrix, max_change: float = np.inf) -> np.ndarray:
        """The C that has DC = basis·coordinates.

        It is the one of least norm, unless going there changes DC by more than its rounding or than `max_change`.
        """
        C = self.T @ coordinates
        if self.rank in (0, self.nonzero.sum()):
            return C.high
        _, null_part = self._row_space.project(C)
        coordinates_lost, change = self.project(widen(self.D) @ null_part)
        rounding = DOUBLE * p_norm(np.abs(self.D) @ np.abs(C.high), 2)
        if p_norm(change.high, 2) > min(rounding, max_change):
            return C.high
        return (C - null_part + self.T @ coordinates_lost).high

    @cached_property
    def _row_space(self) -> "Span":
        return Span(self.D.T @ self.basis.high, DOUBLE)

    def fit(self, C: np.ndarray) -> np.ndarray:
        """DC, however much cancels in it."""
        return self.D @ C if self.well_conditioned else (widen(self.D) @ C).high

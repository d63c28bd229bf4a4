"""Rotate the rows, so that each has one size and the dictionary is well conditioned once they are scaled."""

import numpy as np
from scipy.linalg import qr

from bgsc.reference._solver._presolve._double_double import DoubleDouble, Matrix, widen


class GradedRows:
    """columns/weights = sorted_basis·rotation·A, by two pivoted QR factorisations.

    The first sorts the directions by size, but leaves the rounding errors of large atoms in the weak ones. So its
    triangle is formed again in double-double. The second, of rows that are sorted, is then accurate in each row.
    """

    def __init__(self, basis: np.ndarray, columns: DoubleDouble, weights: np.ndarray) -> None:
        """`basis` is orthonormal, and spans the columns."""
        sorting, _, _ = qr(basis.T @ columns.high / weights, mode="economic", pivoting=True)
        self.sorted_basis = basis @ sorting
        graded = (widen(self.sorted_basis.T) @ columns).high / weights
        self.rotation, triangle, order = qr(graded, mode="economic", pivoting=True)
        self.A = triangle[:, np.argsort(order)]

    def forward(self, X: Matrix) -> np.ndarray:
        """The coordinates of X in the new rows."""
        return self.rotation.T @ (widen(self.sorted_basis.T) @ X).high

    def back(self, B: np.ndarray) -> np.ndarray:
        return self.sorted_basis @ (self.rotation @ B)

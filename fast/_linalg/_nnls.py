"""Non-negative least squares, by Lawson and Hanson's active sets.

SciPy's takes any column that lowers the residual, and so fits noise with the rounding errors of dependent columns.
"""

import numpy as np
from scipy.linalg import qr_delete, qr_insert, solve_triangular

from bgsc._arguments._precision import DOUBLE
from bgsc.fast._linalg._arrays import reciprocal

ROUNDING_UNITS = 16  # of DOUBLE, that a correlation or a residual may owe to rounding, relative to its terms
MAX_JOINS_PER_COLUMN = 5  # rounding could otherwise make the active sets cycle


def nnls(A: np.ndarray, x: np.ndarray, norms: np.ndarray, enough: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """The c ≥ 0 that minimises ‖x − Ac‖, and that residual. Column j has rounding errors of DOUBLE·norms[j].

    It stops short of the minimum at a residual that is small `enough`.
    """
    active = ActiveSet(A * reciprocal(norms), x)
    for _ in range(MAX_JOINS_PER_COLUMN * A.shape[1]):
        column = active.best_column(enough)
        if column is None:
            break
        active.join(column)
    return active.c * reciprocal(norms), active.residual()


class ActiveSet:
    """The columns in use, their QR factorisation, and the coefficients, which are positive on them."""

    def __init__(self, A: np.ndarray, x: np.ndarray) -> None:
        self.A = A
        self.x = x
        self.c = np.zeros(A.shape[1])
        self.columns: list[int] = []
        self.Q = np.eye(len(A), order="F")
        self.R = np.zeros((len(A), 0))

    def residual(self) -> np.ndarray:
        complement = self.Q[:, len(self.columns) :]
        return complement @ (self.x @ complement)

    def best_column(self, enough: float) -> int | None:
        """The one that correlates most with the residual, of those that do so by more than rounding."""
        r = self.residual()
        length = np.linalg.norm(r)
        if length <= max(enough, DOUBLE * (np.linalg.norm(self.x) + self.c.sum())):
            return None
        correlations = r @ self.A
        correlations[self.columns] = 0
        rounding = ROUNDING_UNITS * DOUBLE * length
        for j in np.argsort(-correlations)[: np.count_nonzero(correlations > rounding)].tolist():
            if correlations[j] > rounding * (1 + np.abs(self._least_squares(self.A[:, j])).sum()):
                return j
        return None

    def join(self, column: int) -> None:
        """Move towards the least-squares fit with one more column, and drop each column that reaches zero."""
        atom = self.A[:, column].copy()
        self.Q, self.R = qr_insert(
            self.Q, self.R, atom, len(self.columns), "col", overwrite_qru=True, check_finite=False
        )
        self.columns.append(column)
        while ((target := self._least_squares(self.x)) <= 0).any():
            c = self.c[self.columns]
            lengths = np.where(target <= 0, c * reciprocal(c - target), np.inf)
            first = int(lengths.argmin())
            self.c[self.columns] = np.maximum(c + lengths[first] * (target - c), 0)
            self.c[self.columns.pop(first)] = 0
            self.Q, self.R = qr_delete(self.Q, self.R, first, which="col", overwrite_qr=True, check_finite=False)
        self.c[self.columns] = target

    def _least_squares(self, x: np.ndarray) -> np.ndarray:
        k = len(self.columns)
        return solve_triangular(self.R[:k], x @ self.Q[:, :k], check_finite=False) if k else np.zeros(0)

"""A problem's data in real numbers, and the way back.

Each complex row and atom becomes two, and each entry a + ib of D becomes [[a, −b], [b, a]]. If D is real and no term
looks at single entries, each complex signal becomes two signals of its group instead, which is cheaper.
"""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from bgsc._operator import Operator
from bgsc._problem import Problem


class RealData:
    """`D`, `X`, `W`, `blocks`, `l1` and `groups` are as in a `Problem`. W is by row if it can be. X is 0 where W is.

    Attributes:
        parts: How many rows and atoms stand for one of the user's.
        splits_signals: Whether two signals stand for one instead.
    """

    def __init__(self, problem: Problem, as_array: bool) -> None:
        self.D: Any = problem.D if as_array and not isinstance(problem._D, np.ndarray) else problem._D
        self.X = problem.X.reshape(len(problem.X), -1)
        self.W = problem.fit_weights
        self.blocks, self.l1, self.groups = problem.blocks, problem.l1, problem.groups
        if np.count_nonzero(self.W) < self.W.size:
            self.X = np.where(self.W.reshape(len(self.X), -1) > 0, self.X, 0)
        if self.W.ndim == 2 and (self.W[:, :1] == self.W).all():
            self.W = self.W[:, 0]

        self.parts, self.splits_signals = 1, False
        if not problem._is_complex:
            return
        if self.D.dtype.kind != "c" and problem.p == 2 and not self.l1.any():
            self.splits_signals = True
            self.X, self.groups = _real_rows(self.X.T).T, self.groups.repeat(2)
            self.W = self.W if self.W.ndim == 1 else self.W.repeat(2, axis=1)
        else:
            self.parts = 2
            self.D, self.X = _embedded(self.D), _real_rows(self.X)
            self.W, self.blocks, self.l1 = (array.repeat(2, axis=0) for array in (self.W, self.blocks, self.l1))

    def from_user(self, columns: np.ndarray) -> np.ndarray:
        """For a matrix with a column for each signal."""
        if self.splits_signals:
            return _real_rows(columns.T).T
        return _real_rows(columns) if self.parts == 2 else columns

    def moduli(self, rows: np.ndarray) -> np.ndarray:
        """For groups × signals × rows: the modulus of each of the user's entries, in both of its parts."""
        if self.splits_signals:
            return np.hypot(rows[:, ::2], rows[:, 1::2]).repeat(2, axis=1)
        return np.hypot(rows[..., ::2], rows[..., 1::2]).repeat(2, axis=2) if self.parts == 2 else np.abs(rows)

    def to_user(self, columns: np.ndarray) -> np.ndarray:
        if self.splits_signals:
            return _complex_rows(columns.T).T
        return _complex_rows(columns) if self.parts == 2 else columns


def _embedded(D: Any) -> Any:
    if isinstance(D, Operator):
        forward, adjoint = (partial(_on_parts, side) for side in (D, D.T))
        return Operator((2 * D.shape[0], 2 * D.shape[1]), np.dtype(float), forward, adjoint, D.epsilon)
    if sparse.issparse(D):
        matrix = sparse.csc_array(sparse.kron(D.real, np.eye(2)) + sparse.kron(D.imag, [[0, -1], [1, 0]]))
        matrix.eliminate_zeros()
        return matrix
    return np.stack([_real_rows(D), _real_rows(1j * D)], axis=2).reshape(2 * len(D), -1)


def _on_parts(D: Operator, v: np.ndarray) -> np.ndarray:
    return (D @ np.ascontiguousarray(v).view(complex)).view(float)


def _real_rows(columns: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(columns.T, dtype=complex).view(float).T


def _complex_rows(columns: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(columns.T).view(complex).T

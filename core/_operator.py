"""A dictionary that is known only by its products, as for an FFT or a wavelet transform."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bgsc._arguments._precision import DOUBLE
from bgsc._errors import InputError
from bgsc._system._memory import require_memory

MAX_MATRIX_ENTRIES = 2**24  # the largest matrix that is built from an operator: 128 MiB if it is real
POWER_STEPS = 8  # enough for an estimate of at least a tenth of the norm, except with probability 1e-15·√columns

Product = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Operator:
    """A linear operator, with as much of a sparse array's interface as products alone can give.

    Attributes:
        forward, adjoint: The functions v ↦ Dv and v ↦ Dᴴv, for one vector.
        epsilon: The machine epsilon, double or single, that the products showed when they were tested.
    """

    shape: tuple[int, int]
    dtype: np.dtype
    forward: Product
    adjoint: Product
    epsilon: float = DOUBLE
    ndim = 2

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def T(self) -> "Operator":
        """The adjoint Dᴴ. Solvers make the dictionary real before they use this, so for them it is the transpose."""
        return replace(self, shape=self.shape[::-1], forward=self.adjoint, adjoint=self.forward)

    def __matmul__(self, V: np.ndarray) -> np.ndarray:
        if V.dtype.kind == "c" and self.dtype.kind != "c":
            return self @ V.real + 1j * (self @ V.imag)
        columns = V.reshape(len(V), -1).T
        products = [self.forward(v) if v.any() else np.zeros(self.shape[0], self.dtype) for v in columns]
        return (products[0] if len(products) == 1 else np.array(products).T).reshape(self.shape[0], *V.shape[1:])

    def __getitem__(self, index: tuple[slice, Any]) -> "Operator":
        """The operator D[:, columns]. The columns must be distinct."""
        columns = np.arange(self.shape[1])[index[1]]

        def forward(c: np.ndarray) -> np.ndarray:
            padded = np.zeros(self.shape[1], c.dtype)
            padded[columns] = c
            return self.forward(padded)

        return replace(
            self, shape=(self.shape[0], len(columns)), forward=forward, adjoint=lambda r: self.adjoint(r)[columns]
        )

    def __mul__(self, scales: np.ndarray) -> "Operator":
        """Each column times its scale."""
        return replace(self, forward=lambda c: self.forward(c * scales), adjoint=lambda r: self.adjoint(r) * scales)

    def toarray(self) -> np.ndarray:
        """Build the matrix, by one product per row or per column, whichever are fewer. Refuse a large one."""
        (n, m), entry_bytes = self.shape, self.dtype.itemsize
        if self.size > MAX_MATRIX_ENTRIES:
            raise InputError(
                f"This call needs {m:,} atoms of the operator D as a matrix of {n:,} rows, or {self.size:,} entries "
                f"and {self.size * entry_bytes / 1e9:.2g} GB, where the limit is {MAX_MATRIX_ENTRIES:,} entries. "
                "fast.solve and certify need only products, if reconstructed=False and few atoms are unpenalised."
            )
        require_memory(self.size * entry_bytes, "The matrix of the operator D")
        if n < m:
            return self.T.toarray().conj().T
        matrix = np.empty(self.shape, self.dtype)
        for j in range(m):
            matrix[:, j] = self.forward(np.eye(1, m, j)[0])
        return matrix

    @cached_property
    def norm(self) -> float:
        """A lower estimate of the spectral norm, by the power method."""
        v, estimate = np.random.default_rng(0).normal(size=self.shape[1]), 0.0
        for _ in range(POWER_STEPS):
            image = self @ (v / (np.linalg.norm(v) or 1))
            v = self.T @ (image / (np.linalg.norm(image) or 1))
            estimate = float(np.linalg.norm(v))
        return estimate


def size_of_terms(D: Any, C: np.ndarray) -> np.ndarray:
    """|D||C|, which sets the size of the rounding errors in DC. An operator has no entries, so it gets |DC|."""
    return np.abs(D @ C) if isinstance(D, Operator) else abs(D) @ np.abs(C)

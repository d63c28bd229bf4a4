"""A dictionary that is known only by its products, as for an FFT or a wavelet transform."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bgsc._arguments._precision import DOUBLE
from bgsc._errors import InputError
from bgsc._system._memory import require_memory

MAX_MATRIX_ENTRIES = 2**24  # that are built from an operator: 128 MiB if they are real
POWER_STEPS = 8  # From a random start they reach a tenth of the norm, except with a probability of 1e-15·√columns.

Product = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Operator:
    """It has the part of a sparse array's interface that products allow.

    Attributes:
        forward, adjoint: The products with one vector.
        epsilon: That of double or of single precision, whichever the products were seen to have.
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
        """The adjoint. A route makes the dictionary real before it needs this."""
        return replace(self, shape=self.shape[::-1], forward=self.adjoint, adjoint=self.forward)

    def __matmul__(self, V: np.ndarray) -> np.ndarray:
        if V.dtype.kind == "c" and self.dtype.kind != "c":
            return self @ V.real + 1j * (self @ V.imag)
        columns = V.reshape(len(V), -1).T
        products = [self.forward(v) if v.any() else np.zeros(self.shape[0], self.dtype) for v in columns]
        return (products[0] if len(products) == 1 else np.array(products).T).reshape(self.shape[0], *V.shape[1:])

    def __getitem__(self, index: tuple[slice, Any]) -> "Operator":
        """All the rows of some distinct columns."""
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
        """The matrix, from a product for each row or column, whichever are fewer. A large one is refused."""
        (n, m), entry_bytes = self.shape, self.dtype.itemsize
        if self.size > MAX_MATRIX_ENTRIES:
            raise InputError(
                f"This needs {m:,} atoms of the operator D as a matrix of {n:,} rows, or {self.size:,} entries and "
                f"{self.size * entry_bytes / 1e9:.2g} GB, where the limit is {MAX_MATRIX_ENTRIES:,} entries. "
                "fast and certify need only products, with the coefficient penalty and few unpenalised atoms."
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
        """The power method's estimate of the spectral norm, which is from below."""
        v, estimate = np.random.default_rng(0).normal(size=self.shape[1]), 0.0
        for _ in range(POWER_STEPS):
            image = self @ (v / (np.linalg.norm(v) or 1))
            v = self.T @ (image / (np.linalg.norm(image) or 1))
            estimate = float(np.linalg.norm(v))
        return estimate


def size_of_terms(D: Any, C: np.ndarray) -> np.ndarray:
    """|D||C|, to which the rounding errors of DC are in proportion. Of an operator only |DC| is known."""
    return np.abs(D @ C) if isinstance(D, Operator) else abs(D) @ np.abs(C)

"""The linear map C ↦ P(√W∘CAᵀ), where P projects off the free atoms and the intercept. Signals are rows.

Whatever depends on W has one row for all signals, or one for each.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, lsmr

from bgsc._precision import DOUBLE
from bgsc.fast._kernels._sparse_sweep import Columns
from bgsc.fast._linalg._arrays import reciprocal
from bgsc.fast._sparse._span import FreeSpan

IN_SPAN = 100 * DOUBLE  # ‖Pa‖² is a difference, and below this part of ‖a‖² it is only rounding
MAX_LSMR_STEPS = 5000


class Design:
    def __init__(self, A: sparse.csc_array, root_weights: np.ndarray, span: FreeSpan) -> None:
        self.A = A
        self.root_weights = root_weights
        self.span = span
        self._transposed: sparse.csr_array | None = None

    @property
    def transposed(self) -> sparse.csr_array:
        """Aᵀ. It shares its entries with A, but SciPy takes as long to make it as to multiply by a small one."""
        if self._transposed is None:
            self._transposed = self.A.T
        return self._transposed

    def take(self, atoms: np.ndarray) -> "Design":
        return Design(self.A[:, atoms], self.root_weights, self.span)

    def apply(self, C: np.ndarray) -> np.ndarray:
        """P(√W∘CAᵀ)."""
        return self.span.project_off(self.root_weights * (self.A @ C.T).T)

    def correlations(self, R: np.ndarray) -> np.ndarray:
        """The adjoint, for an R that P leaves as it is."""
        return (self.transposed @ (self.root_weights * R).conj().T).T.conj()

    def squared_norms(self) -> np.ndarray:
        return self.columns(self.A.dtype).squared_norms

    def columns(self, dtype: np.dtype) -> Columns:
        """The atoms as the kernel takes them."""
        A, Q = self.A, self.span.Q
        values = self.root_weights.take(A.indices, axis=1) * A.data
        weighted = (self.root_weights[:, :, None] * Q.conj()).swapaxes(0, 1).reshape(A.shape[0], -1)
        products = self.transposed @ weighted if Q.size else np.empty(0)
        coordinates = products.reshape(A.shape[1], len(Q), Q.shape[2]).swapaxes(0, 1)
        whole = np.add.reduceat(np.abs(values) ** 2, A.indptr[:-1], axis=1)  # No atom is empty.
        outside = whole - (np.abs(coordinates) ** 2).sum(axis=2)
        return Columns(
            A.indptr.astype(np.intp),
            A.indices.astype(np.int32),
            np.ascontiguousarray(values, dtype),
            np.ascontiguousarray(coordinates, dtype),
            np.ascontiguousarray(np.where(outside > IN_SPAN * whole, outside, 0)),
        )

    def least_squares(
        self, R: np.ndarray, where: np.ndarray | bool = True, enough: float = DOUBLE
    ) -> tuple[np.ndarray, bool]:
        """The C that best fits R, and is zero but `where`, by LSMR on unit atoms, and whether that converged.

        It stops early if the residual falls to `enough` times R.
        """
        scale = np.broadcast_to(where * reciprocal(np.sqrt(self.squared_norms())), (len(R), self.A.shape[1]))
        if not scale.any():
            return np.zeros(scale.shape, R.dtype), True
        operator = LinearOperator(
            (R.size, scale.size),
            matvec=lambda C: self.apply(scale * C.reshape(scale.shape)).ravel(),
            rmatvec=lambda Y: (scale * self.correlations(self.span.project_off(Y.reshape(R.shape)))).ravel(),
            dtype=R.dtype,
        )
        size = np.linalg.norm(R) or 1.0
        C, _, steps, *_ = lsmr(operator, R.ravel() / size, atol=DOUBLE, btol=enough, conlim=0, maxiter=MAX_LSMR_STEPS)
        return size * scale * C.reshape(scale.shape), steps < MAX_LSMR_STEPS

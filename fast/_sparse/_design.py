"""The linear map C ↦ P(√W∘CAᵀ), where P projects off the free atoms and the intercept. Signals are rows.

Whatever depends on W has one row for all signals, or one for each.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, lsmr

from bgsc._precision import DOUBLE
from bgsc.fast._kernels._sparse_sweep import Columns
from bgsc.fast._linalg._arrays import reciprocal
from bgsc.fast._linalg._double_double import rounded
from bgsc.fast._presolve._rank import cut_blocks

IN_SPAN = 100 * DOUBLE  # ‖Pa‖² is a difference, and below this part of ‖a‖² it is only rounding
MAX_LSMR_STEPS = 5000


class FreeSpan:
    """The span of the weighted columns of `atoms`, at its numerical rank: Q = (√W∘atoms)·T is orthonormal."""

    def __init__(self, atoms: np.ndarray, root_weights: np.ndarray, precision: float) -> None:
        self.atoms = atoms
        self.root_weights = root_weights
        stack = root_weights[:, :, None] * atoms
        self.Q, self.T, self.unclear = stack, np.empty((len(stack), 0, 0)), False
        if not atoms.size:
            return
        k = atoms.shape[1]
        if np.iscomplexobj(stack):
            stack = np.block([[stack.real, -stack.imag], [stack.imag, stack.real]])
        cut = cut_blocks(stack, precision)
        self.Q, self.T, self.unclear = rounded(cut.basis), cut.least_norm, cut.unclear
        if np.iscomplexobj(atoms):  # Each direction comes twice, as q and iq. Halved, they still give QQᴴ = I − P.
            n = len(atoms)
            self.Q = (self.Q[:, :n] + 1j * self.Q[:, n:]) / np.sqrt(2)
            self.T = (self.T[:, :k] + 1j * self.T[:, k:]) / np.sqrt(2)

    def coordinates(self, R: np.ndarray) -> np.ndarray:
        """QᴴR."""
        return (R.conj()[:, None] @ self.Q)[:, 0].conj()

    def project_off(self, R: np.ndarray) -> np.ndarray:
        """PR."""
        for _ in range(2 if self.atoms.size else 0):  # The second pass removes what rounding left of the span.
            R = R - np.einsum("...nr,...r->...n", self.Q, self.coordinates(R))
        return R

    def fit(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weighted least-squares coefficients of X, refined once, and the weighted residual."""
        C = np.zeros((len(X), self.atoms.shape[1]), X.dtype)
        R = self.root_weights * X
        for _ in range(2 if self.atoms.size else 0):
            C += np.einsum("...kr,...r->...k", self.T, self.coordinates(R))
            R = self.root_weights * (X - C @ self.atoms.T)
        return C, self.project_off(R)


class Design(NamedTuple):
    A: sparse.csc_array
    root_weights: np.ndarray
    span: FreeSpan

    def take(self, atoms: np.ndarray) -> "Design":
        return self._replace(A=self.A[:, atoms])

    def apply(self, C: np.ndarray) -> np.ndarray:
        """P(√W∘CAᵀ)."""
        return self.span.project_off(self.root_weights * (self.A @ C.T).T)

    def correlations(self, R: np.ndarray) -> np.ndarray:
        """The adjoint, for an R that P leaves as it is."""
        return (self.A.T @ (self.root_weights * R).conj().T).T.conj()

    def squared_norms(self) -> np.ndarray:
        return self.columns(self.A.dtype).squared_norms

    def columns(self, dtype: np.dtype) -> Columns:
        """The atoms as the kernel takes them."""
        A, Q = self.A, self.span.Q
        values = self.root_weights.take(A.indices, axis=1) * A.data
        weighted = (self.root_weights[:, :, None] * Q.conj()).swapaxes(0, 1).reshape(A.shape[0], -1)
        coordinates = (A.T @ weighted).reshape(A.shape[1], len(Q), Q.shape[2]).swapaxes(0, 1)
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

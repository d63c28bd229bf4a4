"""Singular value decompositions of blocks and of whole dictionaries."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgejsv

from bgsc.fast._linalg._double_double import double_double

# The Gram matrix is several times cheaper to diagonalise, but squares the condition number. Down to this ratio of its
# eigenvalues it is still good to 1e-12.
WELL_CONDITIONED = 1e-4
QR_FIRST_ROWS = 16  # with more, a QR first spares LAPACK a large U


class Spectrum(NamedTuple):
    """A = PÂ, where P has orthonormal columns and ÂÂᵀ = diag(e)."""

    P: np.ndarray
    A: np.ndarray
    e: np.ndarray


def diagonalise(A: np.ndarray) -> Spectrum:
    (S,), (P,) = right_svd(A.T[None])
    return Spectrum(P, P.T @ A, S**2)


def right_svd(stack: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """S and V of each matrix USVᵀ in a stack, in no fixed order."""
    count, n, k = stack.shape
    if k <= n:
        e, V = np.linalg.eigh(stack.mT @ stack)
        S = np.sqrt(np.abs(e))
        needs_svd = e[:, 0] < WELL_CONDITIONED * e[:, -1]
    else:
        S, V = np.empty((count, n)), np.empty((count, k, n))
        needs_svd = np.ones(count, dtype=bool)
    if needs_svd.any():
        matrices = np.linalg.qr(stack[needs_svd], mode="r") if n > QR_FIRST_ROWS else stack[needs_svd]
        _, S[needs_svd], Vt = np.linalg.svd(matrices, full_matrices=False)
        V[needs_svd] = Vt.mT
    return S, V


def block_rotations(stack: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `right_svd`, but V spans the rows of a wide block to full precision, however weak some directions are."""
    S, V = right_svd(stack)
    weak = S.min(axis=1) ** 2 < WELL_CONDITIONED * S.max(axis=1) ** 2
    if stack.shape[2] > stack.shape[1] and weak.any():
        U = np.linalg.svd(stack[weak], full_matrices=False)[0]
        V[weak] = np.linalg.qr((double_double(stack[weak].mT) @ U).high)[0]
    return S, V


def jacobi_rotation(tall: np.ndarray) -> np.ndarray:
    """V of the SVD by Jacobi's method, which stays accurate however much the columns differ in size."""
    # Unless U is asked for too, the tiny angles between large and small columns come out as zero.
    return dgejsv(tall, joba=0, jobu=0, jobv=0, jobr=0)[2]


def orthonormaliser(basis: np.ndarray) -> np.ndarray:
    """The triangular W for which basis·W is orthonormal, given nearly orthonormal columns and zero ones."""
    used = basis.any(axis=-2, keepdims=True)
    gram = basis.mT @ basis + np.eye(basis.shape[-1]) * ~used
    return np.linalg.inv(np.linalg.cholesky(gram)).mT * used

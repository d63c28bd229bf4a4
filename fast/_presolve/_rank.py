"""Numerical rank. Where coefficients cost nothing, the rounding errors of D must not buy new directions.

The rule is for a block under the reconstructed penalty, for all the unpenalised atoms together, and for the range of
D in the exact and bounded forms. A block that pays the coefficient penalty is never cut.
"""

from typing import NamedTuple

import numpy as np

from bgsc._precision import DOUBLE
from bgsc.fast._linalg._arrays import reciprocal
from bgsc.fast._linalg._double_double import DoubleDouble, double_double, rounded
from bgsc.fast._linalg._svd import WELL_CONDITIONED, orthonormaliser, right_svd

ROUNDING_UNITS = 4  # how many times its typical size a rounding error is taken to reach
UNCLEAR = 1 / 2, 8  # a singular value between these multiples of the threshold could be data or rounding


class CutBlocks(NamedTuple):
    """A stack of blocks at their numerical rank. Columns past the rank are zero."""

    basis: np.ndarray | DoubleDouble  # orthonormal, and equal to D·T
    T: np.ndarray | DoubleDouble
    least_norm: np.ndarray  # T, moved along the null space of D wherever it has one
    unclear: bool


def threshold(largest: np.ndarray, n: int, k: np.ndarray, precision: float) -> np.ndarray:
    """The singular value that k unit atoms of n rows can owe to the rounding of their entries, or to the SVD."""
    of_entries = np.sqrt(k) * precision / 2
    of_svd = np.sqrt(np.maximum(n, k)) * DOUBLE * largest
    return ROUNDING_UNITS * np.maximum(of_entries, of_svd)


def atom_norms(atoms: np.ndarray) -> np.ndarray:
    """What each atom is divided by, so that the rank does not depend on the atoms' units."""
    return np.sqrt(np.einsum("...nk,...nk->...k", atoms, atoms))


def significant(S: np.ndarray, n: int, norms: np.ndarray, precision: float) -> tuple[np.ndarray, bool]:
    """Which singular values of the unit atoms count, and whether any is too near the threshold to tell."""
    k = np.count_nonzero(norms, axis=-1, keepdims=True)
    cut = threshold(S.max(axis=-1, keepdims=True, initial=0), n, k, precision)
    unclear = (UNCLEAR[0] * cut < S) & (UNCLEAR[1] * cut > S)
    return cut < S, bool(unclear.any())


def cut_blocks(stack: np.ndarray, precision: float, *, accurate: bool = False) -> CutBlocks:
    """Cut each block of a stack. The result is in double-double if a block is ill-conditioned, or if `accurate`."""
    norms = atom_norms(stack)
    S, V = right_svd(stack * reciprocal(norms)[:, None])
    kept, unclear = significant(S, stack.shape[1], norms, precision)
    S = S * kept
    T = reciprocal(norms)[:, :, None] * V * reciprocal(S)[:, None]
    weak = np.square(S) < WELL_CONDITIONED * np.square(S).max(axis=1, keepdims=True)
    basis: np.ndarray | DoubleDouble
    if accurate or (kept & weak).any():
        basis = double_double(stack) @ T
        correction = orthonormaliser(basis.high)
        basis = basis @ correction
        T = double_double(T) @ correction
    else:
        basis = stack @ T
    least_norm = rounded(T)
    if (kept.sum(axis=1) < np.count_nonzero(norms, axis=1)).any():
        least_norm = _least_norm(stack, least_norm, norms[:, :, None] * V, kept)
    return CutBlocks(basis, T, least_norm, unclear)


def _least_norm(stack: np.ndarray, T: np.ndarray, row_space: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """T projected onto the kept columns of `row_space`, in each block where that changes D·T only by rounding."""
    order = np.argsort(~kept, axis=1, kind="stable")[:, None]
    Q = np.linalg.qr(np.take_along_axis(row_space, order, axis=2))[0]
    Q *= np.take_along_axis(kept[:, None], order, axis=2) & stack.mT.any(axis=2, keepdims=True)
    moved = Q @ (Q.mT @ T)
    change = np.linalg.norm(stack @ (moved - T), axis=1)
    rounding = ROUNDING_UNITS * DOUBLE * np.linalg.norm(np.abs(stack) @ np.abs(T), axis=1)
    return np.where((change <= rounding).all(axis=1)[:, None, None], moved, T)

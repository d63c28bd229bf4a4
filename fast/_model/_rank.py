"""Blocks at their numerical rank, by the rule of `bgsc._rank`."""

from typing import NamedTuple

import numpy as np

from bgsc import _rank
from bgsc._arguments._precision import DOUBLE
from bgsc.fast._linalg._arrays import reciprocal
from bgsc.fast._linalg._double_double import DoubleDouble, double_double, rounded
from bgsc.fast._linalg._svd import WELL_CONDITIONED, orthonormaliser, right_svd

MAX_PLAIN_WEIGHTING = 100  # Rows whose factors differ by more are weighted in double-double.


class TruncatedBlocks(NamedTuple):
    """A stack of blocks at their numerical rank. Columns past the rank are zero."""

    basis: np.ndarray | DoubleDouble  # orthonormal, and equal to D·T
    T: np.ndarray | DoubleDouble
    least_norm: np.ndarray  # T, moved along the null space of D wherever it has one
    unclear: bool


def atom_norms(atoms: np.ndarray) -> np.ndarray:
    """What each atom is divided by, so that the rank does not depend on the atoms' units."""
    return np.sqrt(np.einsum("...nk,...nk->...k", atoms, atoms))


def significant(S: np.ndarray, n: int, norms: np.ndarray, precision: float) -> tuple[np.ndarray, bool]:
    """Which singular values of the unit atoms count, and whether any is too near the threshold to tell."""
    k = np.count_nonzero(norms, axis=-1, keepdims=True)
    threshold = _rank.threshold(n, k, S.max(axis=-1, keepdims=True, initial=0), precision)
    return threshold < S, _rank.is_unclear(S, threshold)


def truncate_blocks(stack: np.ndarray, precision: float, *, accurate: bool = False) -> TruncatedBlocks:
    """Truncate each block's rank. The result is in double-double if a block is ill-conditioned, or if `accurate`."""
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
    return TruncatedBlocks(basis, T, least_norm, unclear)


def truncate_weighted(
    atoms: np.ndarray, roots: np.ndarray, precision: float, *, accurate: bool = False
) -> TruncatedBlocks:
    """One block for each row of `roots`. Its rank is that of the observed rows, and its basis is for roots∘atoms."""
    truncated = truncate_blocks(atoms * (roots > 0)[..., None], precision, accurate=accurate)
    largest, least = roots.max(), roots.min(where=roots > 0, initial=np.inf)
    if largest == least == 1:
        return truncated
    needs_digits = atoms.shape[1] > 1 and largest > MAX_PLAIN_WEIGHTING * least
    basis = (double_double(truncated.basis) if needs_digits else truncated.basis) * roots[..., None]
    T, least_norm = truncated.T, truncated.least_norm
    is_used = rounded(basis).any(axis=1, keepdims=True)
    for _ in range(1 + isinstance(basis, DoubleDouble)):  # The second mends the rounding errors of the first.
        padded = np.concatenate([rounded(basis), np.eye(is_used.shape[2]) * ~is_used], axis=1)
        correction = np.linalg.pinv(np.linalg.qr(padded, mode="r"), rtol=0) * is_used
        basis, T, least_norm = basis @ correction, T @ correction, least_norm @ correction
    return TruncatedBlocks(basis, T, least_norm, truncated.unclear)


def _least_norm(stack: np.ndarray, T: np.ndarray, row_space: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """T projected onto the kept columns of `row_space`, in each block where that changes D·T only by rounding."""
    order = np.argsort(~kept, axis=1, kind="stable")[:, None]
    Q = np.linalg.qr(np.take_along_axis(row_space, order, axis=2))[0]
    Q *= np.take_along_axis(kept[:, None], order, axis=2) & stack.mT.any(axis=2, keepdims=True)
    moved = Q @ (Q.mT @ T)
    change = np.linalg.norm(stack @ (moved - T), axis=1)
    rounding = _rank.FEW * DOUBLE * np.linalg.norm(np.abs(stack) @ np.abs(T), axis=1)
    return np.where((change <= rounding).all(axis=1)[:, None, None], moved, T)

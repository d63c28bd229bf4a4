"""Singular value decompositions of blocks and of whole dictionaries."""

from collections.abc import Iterator

import numpy as np

from bgsc._partition import members_by_size
from bgsc.fast._twofold import twofold

# The Gram matrix is several times cheaper to diagonalise, but squares the condition number. Down to this ratio of its
# eigenvalues it is still good to 1e-12.
WELL_CONDITIONED = 1e-4
SLAB_ENTRIES = 2**19  # blocks are factored a slab at a time, which stays in cache and bounds the memory


def right_svd(stack: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """S and V of each matrix USVᵀ in a stack, in no fixed order."""
    count, n, k = stack.shape
    S, V, hard = np.empty((count, min(n, k))), np.empty((count, k, min(n, k))), np.ones(count, dtype=bool)
    if k <= n:
        e, V = np.linalg.eigh(stack.mT @ stack)
        S, hard = np.sqrt(np.abs(e)), e[:, 0] < WELL_CONDITIONED * e[:, -1]
    if hard.any():
        tall = np.linalg.qr(stack[hard], mode="r") if n > 16 else stack[hard]  # spares LAPACK a large U
        _, S[hard], Vt = np.linalg.svd(tall, full_matrices=False)
        V[hard] = Vt.mT
    return S, V


def block_rotations(stack: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `right_svd`, but V spans the rows of a wide block to the last place, however weak some directions are."""
    S, V = right_svd(stack)
    weak = S.min(axis=1) ** 2 < WELL_CONDITIONED * S.max(axis=1) ** 2
    if stack.shape[2] > stack.shape[1] and weak.any():
        U = np.linalg.svd(stack[weak], full_matrices=False)[0]
        V[weak] = np.linalg.qr((twofold(stack[weak].mT) @ U).high)[0]
    return S, V


def reciprocal(values: np.ndarray) -> np.ndarray:
    """1/values, with zero for zero."""
    return np.divide(1, values, out=np.zeros(np.shape(values)), where=values != 0)


def slabs(D: np.ndarray, blocks: np.ndarray, wanted: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """The wanted blocks, a few of one size at a time: their labels, their atoms, and their stacked matrices."""
    for labels, atoms in members_by_size(blocks):
        labels, atoms = labels[wanted[labels]], atoms[wanted[labels]]
        step = max(1, SLAB_ENTRIES // (len(D) * atoms.shape[1]))
        for at in range(0, len(labels), step):
            some = atoms[at : at + step]
            yield labels[at : at + step], some, D[:, run(some.ravel())].reshape(len(D), *some.shape).transpose(1, 0, 2)


def run(indices: np.ndarray) -> np.ndarray | slice:
    """The indices as a slice if they are consecutive, which spares NumPy a slow gather."""
    return slice(indices[0], indices[-1] + 1) if (np.diff(indices) == 1).all() else indices

"""A dense or sparse dictionary, cut into blocks, for the measures of coherence and isometry."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bgsc import InputError, _inputs
from bgsc._partition import members, members_by_size, partition
from bgsc._precision import precision_of
from bgsc._rank import significant

MAX_BLOCKS = 10_000  # the coherences of all pairs are held at once


class Dictionary:
    """A sparse dictionary stays sparse, and so do the bases of its blocks."""

    def __init__(self, D: Any, blocks: ArrayLike) -> None:
        self.precision = precision_of(D)
        if sparse.issparse(D) and D.ndim == 2 and D.nnz:
            D = sparse.csc_array(D)
            _inputs.columns("D", D.data[None])
            self.D = D.astype(float)
        else:
            self.D = _inputs.columns("D", D)
        self.labels = partition("blocks", blocks, self.D.shape[1], "atom")
        if self.labels.max() >= MAX_BLOCKS:
            raise InputError(f"blocks makes {self.labels.max() + 1:,} blocks, and the limit is {MAX_BLOCKS:,}.")
        self.parts = [self.D[:, atoms] for atoms in members(self.labels)]

    @cached_property
    def factors(self) -> list[tuple[Any, np.ndarray]]:
        """U and S of each block USVᵀ, at its numerical rank."""
        factors = []
        for part in self.parts:
            U, S = _sparse_svd(part) if sparse.issparse(part) else np.linalg.svd(part, full_matrices=False)[:2]
            keep = np.flatnonzero(significant(S, part.shape, self.precision))
            factors.append((U[:, keep], S[keep]))
        return factors


def _sparse_svd(part: sparse.csc_array) -> tuple[sparse.csc_array, np.ndarray]:
    """Atoms that share no rows are orthogonal, so each connected set of atoms is factored alone."""
    bases, values = [], []
    for atoms in members(connected_components(abs(part).T @ abs(part), directed=False)[1]):
        rows = np.unique(part[:, atoms].indices)
        U, S, _ = np.linalg.svd(part[:, atoms][rows].toarray(), full_matrices=False)
        places = (np.repeat(rows, len(S)), np.tile(np.arange(len(S)), len(rows)))
        bases.append(sparse.csc_array((U.ravel(), places), shape=(part.shape[0], len(S))))
        values.append(S)
    return sparse.hstack(bases, format="csc"), np.concatenate(values)


def dense(M: Any) -> np.ndarray:
    return M.toarray() if sparse.issparse(M) else M


def cross_norms(parts: list[Any]) -> np.ndarray:
    """‖A_iᵀA_j‖₂ for every pair, with a zero diagonal."""
    norms, widths = np.zeros((len(parts), len(parts))), np.array([part.shape[1] for part in parts])
    joined = sparse.hstack(parts, format="csc") if sparse.issparse(parts[0]) else np.hstack(parts)
    present = np.flatnonzero(widths)
    alike = members_by_size(np.repeat(np.arange(len(present)), widths[present])) if present.size else []
    for i, end in zip(present, np.cumsum(widths[present]), strict=True):
        products = dense(joined[:, end:].T @ parts[i])
        for labels, columns in alike:
            later = present[labels] > i
            stack = products[columns[later] - end]
            norms[i, present[labels[later]]] = np.sqrt(np.abs(np.linalg.eigvalsh(stack.mT @ stack)[:, -1]))
    return norms + norms.T


def largest_sums(norms: np.ndarray, k: int) -> np.ndarray:
    """For each row, the sum of its k largest entries."""
    return np.sort(norms)[:, ::-1][:, :k].sum(axis=1)

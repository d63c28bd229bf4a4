"""A dense or sparse dictionary, cut into blocks, for the measures of coherence and isometry."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bgsc import InputError, _inputs
from bgsc._partition import members, members_by_size, partition
from bgsc._precision import precision_of
from bgsc.verification._certificates._arithmetic._spans import CutBlock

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
    def factors(self) -> list["Factors"]:
        return [_factors(part, self.precision) for part in self.parts]


class Factors(NamedTuple):
    """A block at its numerical rank.

    Attributes:
        U: A basis of its span.
        S: Its singular values.
        error: A bound on the distance of U from an orthonormal basis of that span.
        pieces: What the rank rule made of each connected set of its atoms.
    """

    U: Any
    S: np.ndarray
    error: float
    pieces: list[CutBlock]


def _factors(part: Any, precision: float) -> Factors:
    pieces = []
    bases = [part[:, :0]]
    values = [np.zeros(0)]
    error = 0.0
    for rows, atoms in _connected(part):
        piece = CutBlock(atoms, np.arange(atoms.shape[1]), precision)
        U = piece.span.basis.centre
        pieces.append(piece)
        values.append(np.linalg.svd(U.T @ atoms, compute_uv=False))
        error = max(error, float(np.linalg.norm(piece.span.basis.radius)) + piece.span.distance)
        if sparse.issparse(part):
            places = (np.repeat(rows, U.shape[1]), np.tile(np.arange(U.shape[1]), len(rows)))
            U = sparse.csc_array((U.ravel(), places), shape=(part.shape[0], U.shape[1]))
        bases.append(U)
    return Factors(_joined(bases), np.concatenate(values), error, pieces)


def _connected(part: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Sparse atoms that share no rows are orthogonal. So each connected set comes alone, dense, with its rows."""
    if not sparse.issparse(part):
        if part.any():
            yield np.arange(len(part)), part
        return
    _, components = connected_components(abs(part).T @ abs(part), directed=False)
    for atoms in members(components):
        if part[:, atoms].count_nonzero():
            rows = np.unique(part[:, atoms].indices)
            yield rows, part[:, atoms][rows].toarray()


def _joined(parts: list[Any]) -> Any:
    return sparse.hstack(parts, format="csc") if sparse.issparse(parts[0]) else np.hstack(parts)


def dense(M: Any) -> np.ndarray:
    return M.toarray() if sparse.issparse(M) else M


def cross_norms(parts: list[Any]) -> np.ndarray:
    """‖A_iᵀA_j‖₂ for every pair, with a zero diagonal."""
    norms = np.zeros((len(parts), len(parts)))
    widths = np.array([part.shape[1] for part in parts])
    joined = _joined(parts)
    present = np.flatnonzero(widths)
    by_width = members_by_size(np.repeat(np.arange(len(present)), widths[present])) if present.size else []
    for i, end in zip(present, np.cumsum(widths[present]), strict=True):
        products = dense(joined[:, end:].T @ parts[i])
        for labels, columns in by_width:
            later = present[labels] > i
            stack = products[columns[later] - end]
            largest_eigenvalues = np.linalg.eigvalsh(stack.mT @ stack)[:, -1]
            norms[i, present[labels[later]]] = np.sqrt(np.abs(largest_eigenvalues))
    return norms + norms.T


def largest_sums(norms: np.ndarray, k: int) -> np.ndarray:
    """For each row, the sum of its k largest entries."""
    return np.sort(norms)[:, ::-1][:, :k].sum(axis=1)

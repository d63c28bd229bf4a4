"""A dense or sparse dictionary, split into blocks, for the measures of coherence and isometry.

A complex block is factored as its real embedding, which has the same lengths and angles, and each singular value twice.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bgsc import InputError
from bgsc._arguments import _inputs
from bgsc._arguments._partition import labelled_partition, members
from bgsc._arguments._precision import precision_of
from bgsc._system._memory import require_memory
from bgsc._system._progress import progress
from bgsc.verification._certificates._arithmetic._rank import RankRule
from bgsc.verification._certificates._arithmetic._spans import TruncatedBlock
from bgsc.verification._theory._extremes import from_real_rows
from bgsc.verification._theory._pairs import cross_norms, joined, require_table_fits

MAX_BLOCKS = 10_000  # the coherences of all pairs are held at once
FACTOR_COPIES = 5  # of a block, that its SVD holds at the least


class Dictionary:
    """A sparse dictionary stays sparse, and so do the bases of its blocks."""

    def __init__(self, D: Any, blocks: ArrayLike) -> None:
        self.precision = precision_of(D)
        if sparse.issparse(D) and D.ndim == 2 and D.nnz:
            D = sparse.csc_array(D)
            entries = _inputs.columns("D", D.data[None], allow_complex=True)
            self.D = D.astype(entries.dtype)
        else:
            self.D = _inputs.columns("D", D, allow_complex=True)
        self.is_complex = np.iscomplexobj(self.D)
        self.partition = labelled_partition("blocks", blocks, self.D.shape[1], "atom")
        self.labels = self.partition.parts
        if self.labels.max() >= MAX_BLOCKS:
            raise InputError(f"blocks makes {self.labels.max() + 1:,} blocks, and the limit is {MAX_BLOCKS:,}.")
        self.parts = [self.D[:, atoms] for atoms in members(self.labels)]

    @classmethod
    def of(cls, D: Any, blocks: ArrayLike) -> "Dictionary":
        """An existing `Dictionary` is reused, with all that has been computed for it."""
        return D if isinstance(D, Dictionary) else cls(D, blocks)

    @cached_property
    def factors(self) -> list["Factors"]:
        factors = []
        with progress(len(self.parts), "block", "bases") as advance:
            for part in self.parts:
                factors.append(_factors(_embedded(part) if self.is_complex else part, self.precision))
                advance(1)
        return factors

    @cached_property
    def subspace_coherences(self) -> np.ndarray:
        require_table_fits(len(self.parts))
        cosines = cross_norms([block.U for block in self.factors], "subspace coherences")
        return np.minimum(cosines, 1, out=cosines)

    def basis(self, label: int) -> Any:
        """The U for which a block's span is all Uy with y real, and ‖Uy‖ = ‖y‖. It is complex if D is."""
        U = self.factors[label].U
        return from_real_rows(U) if self.is_complex else U


class Factors(NamedTuple):
    """A real block, or the real embedding of a complex one, at its numerical rank.

    Attributes:
        U: A basis of its span.
        S: Its singular values.
        error: A bound on the distance of U from an orthonormal basis of that span.
        pieces: What the rank rule made of each connected set of its atoms.
    """

    U: Any
    S: np.ndarray
    error: float
    pieces: list[TruncatedBlock]


def _embedded(A: Any) -> Any:
    """The real matrix that takes (Re c, Im c) to (Re Ac, Im Ac)."""
    quarters = [[A.real, -A.imag], [A.imag, A.real]]
    return sparse.block_array(quarters, format="csc") if sparse.issparse(A) else np.block(quarters)


def _factors(part: Any, precision: float) -> Factors:
    pieces = []
    bases = [part[:, :0]]
    values = [np.zeros(0)]
    error = 0.0
    for rows, atoms in _connected(part):
        piece = TruncatedBlock(atoms, np.arange(atoms.shape[1]), RankRule(precision))
        U = piece.span.basis.centre
        pieces.append(piece)
        values.append(np.linalg.svd(U.T @ atoms, compute_uv=False))
        error = max(error, float(np.linalg.norm(piece.span.basis.radius)) + piece.span.distance)
        if sparse.issparse(part):
            places = (np.repeat(rows, U.shape[1]), np.tile(np.arange(U.shape[1]), len(rows)))
            U = sparse.csc_array((U.ravel(), places), shape=(part.shape[0], U.shape[1]))
        bases.append(U)
    return Factors(joined(bases), np.concatenate(values), error, pieces)


def _connected(part: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Sparse atoms that share no rows are orthogonal. So each connected set comes alone, dense, with its rows."""
    if not sparse.issparse(part):
        if part.any():
            _require_factors_fit(*part.shape)
            yield np.arange(len(part)), part
        return
    for atoms in members(_components(part)):
        piece = part[:, atoms]
        if piece.count_nonzero():
            rows = np.unique(piece.indices)
            _require_factors_fit(len(rows), len(atoms))
            yield rows, piece[rows].toarray()


def _components(part: sparse.csc_array) -> np.ndarray:
    """A label for each atom. The graph joins atoms to their rows, as atoms that share a row would make a clique."""
    n_atoms = part.shape[1]
    atoms, rows = part.T.nonzero()
    distinct_rows, rows = np.unique(rows, return_inverse=True)
    n_nodes = n_atoms + len(distinct_rows)
    graph = sparse.csr_matrix((np.ones(len(atoms)), (atoms, n_atoms + rows)), shape=(n_nodes, n_nodes))
    return connected_components(graph, directed=False)[1][:n_atoms]


def _require_factors_fit(rows: int, atoms: int) -> None:
    require_memory(FACTOR_COPIES * 8 * rows * atoms, f"Factoring a block of {rows:,} × {atoms:,}")

"""The products A_iᴴA_j of all pairs of blocks, a tile at a time, so that their memory does not grow with D."""

from collections.abc import Iterator
from itertools import combinations_with_replacement
from math import comb
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bgsc._system._memory import require_memory
from bgsc._system._progress import progress

TILE_WIDTH = 512  # columns, unless one block has more


class Panel(NamedTuple):
    """Blocks of one width, side by side."""

    labels: np.ndarray
    columns: Any


def joined(parts: list[Any]) -> Any:
    return sparse.hstack(parts, format="csc") if sparse.issparse(parts[0]) else np.hstack(parts)


def dense(M: Any) -> np.ndarray:
    if not sparse.issparse(M):
        return M
    rows, columns = M.shape
    require_memory(M.dtype.itemsize * rows * columns, f"Making an array of {rows:,} × {columns:,} from sparse blocks")
    return M.toarray()


def require_table_fits(n_blocks: int) -> None:
    require_memory(8 * n_blocks**2, f"The table of all pairs of {n_blocks:,} blocks")


def cross_norms(parts: list[Any], stage: str) -> np.ndarray:
    """‖A_iᴴA_j‖₂ for every pair, with a zero diagonal."""
    norms = np.zeros((len(parts), len(parts)))
    for i, j, products in _tiles(parts, stage):
        norms[i, j] = norms[j, i] = _spectral_norms(products)
    return norms


def largest_cross_norm(parts: list[Any], stage: str) -> float:
    """The largest of those. The Frobenius norm is an upper bound, which rules out most pairs."""
    largest = 0.0
    for _, _, products in _tiles(parts, stage):
        candidates = products[np.linalg.norm(products, axis=(1, 2)) > largest]
        largest = _spectral_norms(candidates).max(initial=largest)
    return float(largest)


def largest_inner_product(part: Any) -> float:
    """In absolute value, between two atoms of one block."""
    panels = [part[:, start : start + TILE_WIDTH] for start in range(0, part.shape[1], TILE_WIDTH)]
    largest = 0.0
    for left, right in combinations_with_replacement(panels, 2):
        products = abs(left.conj().T @ right)
        largest = max(largest, (np.triu(dense(products), 1) if left is right else products).max())
    return float(largest)


def descending_rows(table: np.ndarray, labels: np.ndarray) -> Iterator[np.ndarray]:
    """Each row of the table of the blocks with these labels, from its largest entry down."""
    return (np.sort(table[label, labels])[::-1] for label in labels)


def largest_sums(table: np.ndarray, k: int) -> np.ndarray:
    """For each row, the sum of its k largest entries."""
    return np.array([row[:k].sum() for row in descending_rows(table, np.arange(len(table)))])


def _tiles(parts: list[Any], stage: str) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Labels i and j, and a stack of matrices with the singular values of A_iᴴA_j. Each pair comes once."""
    panels = _panels([_narrowed(part) for part in parts])
    n_blocks = sum(len(panel.labels) for panel in panels)
    with progress(comb(n_blocks, 2), "pair", stage) as advance:
        for left, right in combinations_with_replacement(panels, 2):
            is_pair = np.ones((len(left.labels), len(right.labels)), dtype=bool)
            i, j = np.nonzero(np.triu(is_pair, 1) if left is right else is_pair)
            if i.size:
                yield left.labels[i], right.labels[j], _products(left, right)[i, :, j]
                advance(i.size)


def _narrowed(part: Any) -> Any:
    """A block with more atoms than rows is LQ, where the rows of Q are orthonormal. The square L has the same norms."""
    if part.shape[1] <= part.shape[0]:
        return part
    L = np.transpose(np.linalg.qr(dense(part).T, mode="r"))
    return sparse.csc_array(L) if sparse.issparse(part) else L


def _panels(parts: list[Any]) -> list[Panel]:
    """From the narrowest blocks to the widest. Those with no columns are left out."""
    widths = np.array([part.shape[1] for part in parts])
    panels = []
    for width in np.unique(widths[widths > 0]):
        labels = np.flatnonzero(widths == width)
        count = max(TILE_WIDTH // width, 1)
        for chunk in np.split(labels, range(count, len(labels), count)):
            panels.append(Panel(chunk, joined([parts[label] for label in chunk])))
    return panels


def _products(left: Panel, right: Panel) -> np.ndarray:
    """Left block × its columns × right block × its columns."""
    n_left, n_right = left.columns.shape[1], right.columns.shape[1]
    require_memory(3 * 8 * n_left * n_right, f"Comparing blocks of {n_left:,} and {n_right:,} atoms")
    products = dense(left.columns.conj().T @ right.columns)
    return products.reshape(len(left.labels), n_left // len(left.labels), len(right.labels), -1)


def _spectral_norms(stack: np.ndarray) -> np.ndarray:
    """Of matrices that have no more rows than columns."""
    if stack.shape[1] == 1:
        return np.linalg.norm(stack[:, 0], axis=1)
    largest_eigenvalues = np.linalg.eigvalsh(stack @ stack.conj().mT)[:, -1]
    return np.sqrt(np.abs(largest_eigenvalues))

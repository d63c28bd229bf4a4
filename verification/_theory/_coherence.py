"""How close the blocks of a dictionary are to one another."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bgsc._arguments import _inputs
from bgsc._display._wording import counted
from bgsc.verification._theory._dictionary import Dictionary
from bgsc.verification._theory._pairs import (
    largest_cross_norm,
    largest_inner_product,
    largest_sums,
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Coherence:
    """The coherences of a dictionary.

    Attributes:
        pairwise: μ_ij = ‖U_iᴴU_j‖₂, the largest cosine between the spans of two blocks. The diagonal is zero.
            U_i is an orthonormal basis of block i's span.
        block: Eldar's μ_B = max ‖D_iᴴD_j‖₂ / d. None unless the atoms have unit norm and every block has d of them.
        sub: Eldar's ν, the largest absolute inner product within a block. None unless the atoms have unit norm.
        block_labels: The sorted labels, which name the rows and columns of `pairwise`.
    """

    pairwise: np.ndarray = field(repr=False)
    block: float | None
    sub: float | None
    block_labels: np.ndarray | None = None

    def __repr__(self) -> str:
        figures = {"mutual": self.mutual, "block": self.block, "sub": self.sub}
        known = [f"{name}={value:.6g}" for name, value in figures.items() if value is not None]
        return f"Coherence({counted(len(self.pairwise), 'block')}, {', '.join(known)})"

    @property
    def mutual(self) -> float:
        """μ_S, the largest pairwise coherence."""
        return float(self.pairwise.max())

    def cumulative(self, k: int) -> float:
        """ζ_k, the largest sum of the pairwise coherences between one block and k other blocks."""
        return float(largest_sums(self.pairwise, _inputs.count("k", k, least=0)).max())


def coherence(D: Any, blocks: ArrayLike) -> Coherence:
    """Measure how close the blocks of a dictionary are to one another. Low coherence makes recovery easier.

    Args:
        D: The dictionary, rows × atoms. It may be sparse or complex.
        blocks: A block size, or one label for each atom.

    Returns:
        A `Coherence`. Its `mutual` is the largest cosine between the spans of two blocks.
    """
    dictionary = Dictionary.of(D, blocks)
    pairwise = dictionary.subspace_coherences
    if not _has_unit_atoms(dictionary):
        return Coherence(pairwise=pairwise, block=None, sub=None, block_labels=dictionary.partition.labels)
    sub = max(map(largest_inner_product, dictionary.parts))
    sizes = np.bincount(dictionary.labels)
    block = None
    if sizes.min() == sizes.max():
        block = largest_cross_norm(dictionary.parts, "block coherence") / int(sizes[0])
    return Coherence(pairwise=pairwise, block=block, sub=sub, block_labels=dictionary.partition.labels)


def _has_unit_atoms(dictionary: Dictionary) -> bool:
    tolerance = np.sqrt(dictionary.precision)  # on ‖d‖²: normalising leaves far less, and anything else far more
    squared_norms = (abs(dictionary.D) ** 2).sum(axis=0)
    return np.allclose(squared_norms, 1, rtol=0, atol=tolerance)

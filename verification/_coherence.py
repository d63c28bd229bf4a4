"""How close the blocks of a dictionary are to one another."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bgsc import _inputs
from bgsc._partition import members, members_by_size, partition
from bgsc._rank import precision_of
from bgsc.verification._arithmetic import truncate


@dataclass(frozen=True, eq=False, kw_only=True)
class Coherence:
    """The coherences of a dictionary.

    Attributes:
        pairwise: μ_ij = ‖U_iᵀU_j‖₂, the largest cosine between the spans of two blocks. The diagonal is zero.
        block: Eldar's μ_B = max ‖D_iᵀD_j‖₂ / d. None unless the atoms have unit norm and every block has d of them.
        sub: Eldar's ν, the largest |inner product| of two atoms in one block. None unless the atoms have unit norm.
    """

    pairwise: np.ndarray = field(repr=False)
    block: float | None
    sub: float | None

    @property
    def mutual(self) -> float:
        """μ_S, the largest pairwise coherence."""
        return float(self.pairwise.max())

    def cumulative(self, k: int) -> float:
        """ζ_k, the largest sum of k coherences of one block with others."""
        return float(np.sort(self.pairwise)[:, ::-1][:, : _inputs.count("k", k, least=0)].sum(axis=1).max())


def coherence(D: Any, blocks: ArrayLike) -> Coherence:
    """Measure a dense or sparse dictionary. `blocks` is a size, or one label per atom, as for `Problem`."""
    parts, precision = split(D, blocks)
    bases = [truncate(part, precision)[1] for part in parts]
    grams = [part.T @ part for part in parts]
    unit = all(np.allclose(gram.diagonal(), 1, rtol=0, atol=np.sqrt(precision)) for gram in grams)
    sizes = {len(gram) for gram in grams}
    return Coherence(
        pairwise=np.minimum(cross_norms(bases), 1),
        block=float(cross_norms(parts).max() / min(sizes)) if unit and len(sizes) == 1 else None,
        sub=max(float(np.abs(np.triu(gram, 1)).max()) for gram in grams) if unit else None,
    )


def split(D: Any, blocks: ArrayLike) -> tuple[list[np.ndarray], float]:
    """The blocks of a dictionary, as dense matrices, and the precision that sets their rank."""
    dense = _inputs.columns("D", D)
    return [dense[:, atoms] for atoms in members(partition("blocks", blocks, dense.shape[1], "atom"))], precision_of(D)


def cross_norms(parts: list[np.ndarray]) -> np.ndarray:
    """‖A_iᵀA_j‖₂ for every pair, with a zero diagonal."""
    norms = np.zeros((len(parts), len(parts)))
    joined, widths = np.hstack(parts), np.array([part.shape[1] for part in parts])
    present = np.flatnonzero(widths)
    alike = members_by_size(np.repeat(np.arange(len(present)), widths[present])) if present.size else []
    for i, end in zip(present, np.cumsum(widths[present]), strict=True):
        products = joined[:, end:].T @ parts[i]
        for labels, columns in alike:
            later = present[labels] > i
            stack = products[columns[later] - end]
            norms[i, present[labels[later]]] = np.sqrt(np.abs(np.linalg.eigvalsh(stack.mT @ stack)[:, -1]))
    return norms + norms.T

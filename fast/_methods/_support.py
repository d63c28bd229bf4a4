"""From a point in which nothing is zero to ever larger supports, each with the same fit."""

from collections.abc import Iterator

import numpy as np

from bgsc.fast._gap._repair import on_support, row_squares
from bgsc.fast._linalg._arrays import reciprocal
from bgsc.fast._model._penalty import Penalty
from bgsc.fast._model._standard import Standard

SUPPORT_GROWTH = 1.25  # of the number of entries or blocks that have been put back, from one try to the next


def growing_supports(
    group: Standard, C: np.ndarray, support: np.ndarray, fit: np.ndarray, rho: float
) -> Iterator[np.ndarray]:
    """As `on_support`, while entries or blocks are put back in the order of their parts in the fit.

    A large atom can be needed for the fit at a cost too small for an interior point to tell it from an inactive one.
    """
    A = group.dictionary.A
    lengths = np.sqrt(np.einsum("...n,...nm,...nm->...m", reciprocal(row_squares(group) + rho), A, A))
    shares = sizes_of_cells(group.penalty, C * lengths)
    thresholds = np.unique(shares[~support])[::-1]
    count = 0
    while True:
        sparse = on_support(group, C, support, fit, rho)
        yield on_support(group, sparse, support, fit, rho)  # for the rows that rounding hid from the first pass
        if count >= len(thresholds):
            return
        count = min(1 + int(SUPPORT_GROWTH * count), len(thresholds))
        support = support | (shares >= thresholds[count - 1])


def sizes_of_cells(penalty: Penalty, C: np.ndarray) -> np.ndarray:
    """Shaped as C: the size of the least part of it that the penalty can make zero, around each entry."""
    if penalty.L is not None:
        return penalty.per_column(np.sqrt(penalty.by_block(np.add, C * C)))
    if penalty.is_entrywise:
        return penalty.moduli(C)
    return np.broadcast_to(penalty.per_column(penalty.block_norms(C))[..., None, :], C.shape)

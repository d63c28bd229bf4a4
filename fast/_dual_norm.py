"""The dual norm of the penalty, which says how far a dual point has to be scaled down."""

import numpy as np

from bgsc.fast._gap import UNLIMITED, Ledger, Limits
from bgsc.fast._interior import interior_point
from bgsc.fast._standard import Batch, Standard

ACCURACY = 1e-10  # of the one dual norm that has no closed form


def largest_norm(standard: Standard, scores: np.ndarray, largest: float) -> float:
    """The largest dual norm among the groups' scores, or `largest` if that is more."""
    bounds = standard.norms(standard.analyse(scores)).max(axis=1)
    if standard.L is None:
        return max(largest, bounds.max())
    for group in np.argsort(-bounds):
        if bounds[group] <= largest:
            break
        # The dual norm of q is one over the least penalty with ⟨q, c⟩ = 1, which is an exact problem with one row.
        length = np.linalg.norm(scores[group])
        row = Standard(scores[group] / length, standard.starts, True, standard.L)
        one = Batch(np.ones((1, 1, 1)), np.zeros(1), np.zeros(1))
        interior_point(ledger := Ledger(row, one, Limits(ACCURACY, UNLIMITED, [])), None)
        largest = max(largest, length / ledger.best.Theta.item())
    return largest

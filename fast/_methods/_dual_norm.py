"""The dual norm of the penalty. Unless L is the identity it has no closed form, and takes an interior point."""

import numpy as np

from bgsc.fast._gap import UNLIMITED, BestIterate, Limits
from bgsc.fast._methods._interior_point import interior_point
from bgsc.fast._penalty import Penalty
from bgsc.fast._standard import Batch, StandardForm

DUAL_NORM_TOL = 1e-10  # relative, and well under any gap that is measured with it


def largest_dual_norm(penalty: Penalty, correlations: np.ndarray, largest: float) -> float:
    """The largest dual norm among the groups' correlations, or `largest` if that is more."""
    upper_bounds = penalty.dual_norm(penalty.analyse(correlations))
    if penalty.L is None:
        return max(largest, upper_bounds.max())
    for group in np.argsort(-upper_bounds):
        if upper_bounds[group] <= largest:
            break
        largest = max(largest, _dual_norm(penalty, correlations[group]))
    return largest


def _dual_norm(penalty: Penalty, q: np.ndarray) -> float:
    """It is one over the least Ω(c) with ⟨q, c⟩ = 1, which is an exact problem with one row."""
    length = np.linalg.norm(q)
    one = Batch(X=np.ones((1, 1, 1)), mu=np.zeros(1), eps=np.zeros(1))
    best = BestIterate(StandardForm(q / length, penalty), one, Limits(DUAL_NORM_TOL, UNLIMITED, stop=[]))
    interior_point(best, None)
    return length / best.point.Theta.item()

"""The dual norm of the penalty. With an L it has no closed form, and takes an interior point."""

import numpy as np

from bgsc.fast._gap._best import BestIterate
from bgsc.fast._methods._interior_point import interior_point
from bgsc.fast._model._dictionary import OrthogonalRows
from bgsc.fast._model._penalty import Penalty
from bgsc.fast._model._standard import UNLIMITED, Fit, Limits, Standard

DUAL_NORM_TOL = 1e-10  # relative, and well under any gap that is measured with it


def largest_dual_norm(penalty: Penalty, correlations: np.ndarray, largest: float) -> float:
    """The largest gauge among the groups' correlations, or `largest` if that is more."""
    if penalty.L is None:
        return penalty.lam_max(correlations, largest)
    signals = correlations.reshape(-1, 1, correlations.shape[2])
    upper_bounds = penalty.gauges(penalty.analyse(signals)).max(axis=1)
    for t in np.argsort(-upper_bounds):
        if upper_bounds[t] <= largest:
            break
        largest = max(largest, _dual_norm(penalty, signals[t]))
    return largest


def _dual_norm(penalty: Penalty, q: np.ndarray) -> float:
    """It is one over the least Ω(c) with ⟨q, c⟩ = 1, which is an exact problem with one row."""
    length = np.linalg.norm(q)
    one = Fit(X=np.ones((1, 1, 1)), mu=np.zeros(1), eps=np.zeros(1), ridge=np.ones(1))
    best = BestIterate(Standard(penalty, OrthogonalRows(q / length), one), Limits(DUAL_NORM_TOL, UNLIMITED, stop=[]))
    interior_point(best)
    return float(length / best.point.Theta.item())

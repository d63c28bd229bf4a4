"""The bounded form with ε just under ‖X‖, where the optimum fits a tiny part of X and ‖X − DC‖ − ε cancels to nothing.

The methods solve it for a smaller ε, which gives the direction of C. Its length, and the gap, then come from the
surplus ‖X‖² − ε², in formulas that cancel nothing.
"""

import numpy as np

from bgsc._precision import DOUBLE
from bgsc.fast._gap import RESIDUAL_HEADROOM, BestIterate
from bgsc.fast._linalg._arrays import times
from bgsc.fast._linalg._double_double import DoubleDouble, double_double
from bgsc.fast._methods._dual_norm import largest_dual_norm
from bgsc.fast._standard import Batch

MAX_MARGIN = 1e-4  # a wider one would turn the direction of C by more than any tol gains


def widen_margin(batch: Batch, tol: float) -> tuple[Batch, list[int]]:
    """Lower each ε that is too near ‖X‖ = 1 for a gap of `tol` to be measured. Also returns those groups."""
    margin = min(RESIDUAL_HEADROOM * DOUBLE / tol, MAX_MARGIN)
    near_bound = np.abs(1 - batch.eps) < margin
    return batch._replace(eps=np.where(near_bound, 1 - margin, batch.eps)), np.flatnonzero(near_bound).tolist()


def surplus_of(X: np.ndarray | DoubleDouble, bound: float) -> float:
    """‖X‖² − ε², for one group."""
    entries = double_double(X).reshape(1, -1)
    return (entries @ entries.mT - double_double(np.array(bound)) * bound).high.item()


def shrink_to_bound(best: BestIterate, group: int, surplus: float) -> None:
    """Replace a group's answer by the multiple of it that just meets the true bound. ‖X‖ is 1."""
    standard, point = best.standard, best.point
    if surplus <= 0:
        point.C[group] = point.Theta[group] = point.primal[group] = point.gap[group] = 0
        return
    X = best.batch.X[group]
    fit = point.C[group] @ standard.A.T
    along = np.vdot(X, fit)
    discriminant = along**2 - surplus * np.vdot(fit, fit)
    if not (along > 0 and discriminant >= 0):  # The methods found no direction.
        point.gap[group] = 1
        return
    length = surplus / (along + np.sqrt(discriminant))
    point.C[group] *= length
    point.primal[group] *= length

    # With R = X − F on the bound, ⟨X, R⟩ − ε‖R‖ = ⟨F, R⟩.
    R = X - length * fit
    as_groups = R[:, None] if standard.penalty.entrywise else R[None]
    dual_norm = largest_dual_norm(standard.penalty, times(as_groups, standard.A), 0.0)
    dual = np.vdot(length * fit, R) / dual_norm
    point.Theta[group] = R / dual_norm
    point.gap[group] = max(1 - dual / point.primal[group], 0)

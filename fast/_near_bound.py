"""The bounded form with ε just under ‖X‖, where the optimum is a sliver of X and ‖X − DC‖ − ε cancels to nothing.

The methods solve it for a smaller ε, which gives the direction of C. Its length, and the gap, then come from the
surplus ‖X‖² − ε², in formulas that cancel nothing.
"""

import numpy as np

from bgsc._precision import DOUBLE
from bgsc.fast._dual_norm import largest_norm
from bgsc.fast._gap import RESIDUAL_HEADROOM, Ledger
from bgsc.fast._standard import times
from bgsc.fast._twofold import Twofold, twofold

MAX_MARGIN = 1e-4  # a wider one would turn the direction of C by more than any tol gains


def least_margin(tol: float) -> float:
    """The least 1 − ε/‖X‖ at which double precision can measure a gap of `tol`."""
    return min(RESIDUAL_HEADROOM * DOUBLE / tol, MAX_MARGIN)


def surplus_of(X: np.ndarray | Twofold, bound: float) -> float:
    """‖X‖² − ε², for one group."""
    entries = twofold(X).reshape(1, -1)
    return (entries @ entries.mT - twofold(np.array(bound)) * bound).high.item()


def shrink_to_bound(ledger: Ledger, group: int, surplus: float) -> None:
    """Replace a group's answer by the multiple of it that just meets the true bound. ‖X‖ is 1."""
    standard, best, X = ledger.standard, ledger.best, ledger.batch.X[group]
    if surplus <= 0:
        best.C[group] = best.Theta[group] = best.primal[group] = best.gap[group] = 0
        return
    fit = best.C[group] @ standard.A.T
    along = np.vdot(X, fit)
    discriminant = along**2 - surplus * np.vdot(fit, fit)
    if not (along > 0 and discriminant >= 0):  # The methods found no direction.
        best.gap[group] = 1
        return
    length = surplus / (along + np.sqrt(discriminant))
    best.C[group] *= length
    best.primal[group] *= length

    # With R = X − F on the bound, ⟨X, R⟩ − ε‖R‖ = ⟨F, R⟩.
    residual = X - length * fit
    by_cell = residual[:, None] if standard.entrywise else residual[None]
    dual_norm = largest_norm(standard, times(by_cell, standard.A), 0.0)
    dual = np.vdot(length * fit, residual) / dual_norm
    best.Theta[group] = residual / dual_norm
    best.gap[group] = max(1 - dual / best.primal[group], 0)

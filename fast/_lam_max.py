"""The λ at which the solution vanishes."""

import numpy as np

from bgsc._partition import members_by_size
from bgsc._problem import Problem
from bgsc.fast._gap import Ledger, Limits
from bgsc.fast._interior import interior_point
from bgsc.fast._reduction import Reduction
from bgsc.fast._solve import BATCH_ENTRIES, UNLIMITED, require_supported, warn_if_unclear
from bgsc.fast._standard import Batch, Standard, times
from bgsc.fast._twofold import rounded

ACCURACY = 1e-10  # of the one dual norm that has no closed form


def lam_max(problem: Problem) -> float:
    """The least λ at which every penalised block of every group is zero: max N_b(R₀)/w_b.

    R₀ is the part of X outside the span of the unpenalised blocks. The problem's `lam` or `max_residual` is ignored.
    """
    require_supported(problem)
    reduction = Reduction(problem if problem.lam else problem.replace(lam=1, max_residual=None))
    standard, X, largest = reduction.standard, problem.X.reshape(len(problem.D), -1).T, 0.0
    warn_if_unclear(reduction)
    if standard is None:
        return largest
    A = reduction.accurate_dictionary().high if reduction.free else standard.A
    for _, signals in members_by_size(problem.groups if problem.p == 2 else np.arange(len(X))):
        for some in np.array_split(signals, min(len(signals), -(-signals.size * reduction.width // BATCH_ENTRIES))):
            scores = times(rounded(reduction.remainder(X[some])), A)
            largest = _largest_norm(standard, scores, largest)
    return float(largest * reduction.scale)


def _largest_norm(standard: Standard, scores: np.ndarray, largest: float) -> float:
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

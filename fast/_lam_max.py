"""The λ at which the solution vanishes."""

import numpy as np

from bgsc._partition import members_by_size
from bgsc._problem import Problem
from bgsc.fast._dual_norm import largest_norm
from bgsc.fast._reduction import Reduction
from bgsc.fast._solve import BATCH_ENTRIES, require_supported, warn_if_unclear
from bgsc.fast._standard import times
from bgsc.fast._twofold import rounded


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
            largest = largest_norm(standard, scores, largest)
    return float(largest * reduction.scale)

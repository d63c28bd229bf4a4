"""Block descent over a sparse dictionary, for one penalised group. The step is in `_kernels/_sparse_sweep.py`.

The gap falls about as the length of a sweep does, so the sweeps go on until that has fallen as far as the gap must.
"""

from functools import partial
from typing import cast

import numpy as np

from bgsc._arguments._precision import DOUBLE
from bgsc.fast._gap._best import BestIterate
from bgsc.fast._kernels._sparse_descent import History, accelerated_sweeps
from bgsc.fast._kernels._sparse_sweep import Iterate, Workspace
from bgsc.fast._model._implicit import SparseDictionary

ENTRIES_PER_CALL = 10**7  # that the kernel visits before it returns, in some hundredths of a second
GAP_HEADROOM = 0.3  # The sweeps aim at this part of `tol`,
LEAST_REDUCTION, MOST_REDUCTION = 0.5, 1e-4  # but shorten the step by a factor between these before the next gap.
MAX_SWEEPS_UNMEASURED = 2000
MAX_IDLE_ROUNDS = 8  # that lower neither the gap nor the objective


def sparse_descent(best: BestIterate) -> None:
    penalty, dictionary, fit = best.standard
    columns = cast(SparseDictionary, dictionary).for_kernel()
    C = best.point.C[0].copy()
    size = len(C) * penalty.sizes.max()
    work = Workspace(*np.empty((4, size)))
    x = Iterate(C, np.empty(fit.X.shape[1:]), np.zeros((len(C), columns.coordinates.shape[2])))
    history = History(Iterate(*map(np.zeros_like, x)), np.empty_like(C), np.ones(len(penalty.w)))
    advance = partial(accelerated_sweeps, columns, penalty.for_kernel(), fit.mu[0], fit.ridge[0], x, history, work)
    sweeps_per_call = 1 + ENTRIES_PER_CALL // (x.R.size + len(C) * (len(columns.indices) + columns.coordinates[0].size))

    last, idle_rounds = best.point, 0
    while best.unfinished(0) and idle_rounds < MAX_IDLE_ROUNDS:
        x.R[:], x.coordinates[:] = last.R[0], 0
        reduction = np.clip(GAP_HEADROOM * best.limits.tol / last.gap[0], MOST_REDUCTION, LEAST_REDUCTION)
        max_sweeps = min(best.iterations_left[0], MAX_SWEEPS_UNMEASURED)
        for kept, part in zip(history.previous, x, strict=True):
            kept[:] = part
        sweeps, squared_step, since_restart = advance(np.inf, 0, 0.0, 1)
        target = reduction**2 * squared_step
        while squared_step > target and sweeps < max_sweeps and not best.limits.stop:
            allowed = int(min(sweeps_per_call, max_sweeps - sweeps))
            count, squared_step, since_restart = advance(squared_step, since_restart, target, allowed)
            sweeps += count
        best.iterations_left[0] -= sweeps

        least_gap, least_primal = best.point.gap[0], best.point.primal[0]
        last = best.update(np.zeros(1, int), C[None].copy())
        has_gained = last.gap[0] < least_gap or last.primal[0] < least_primal * (1 - 4 * DOUBLE)
        idle_rounds = 0 if has_gained else idle_rounds + 1

"""Descent on a working set: the arrays that its kernel needs, and calls that are short enough for Ctrl-C."""

from functools import partial
from typing import NamedTuple

import numpy as np

from bgsc.fast._gap import Limits
from bgsc.fast._kernels._sparse_descent import History, accelerated_sweeps
from bgsc.fast._kernels._sparse_sweep import Blocks, Iterate, Workspace
from bgsc.fast._sparse._blocks import BlockPenalty
from bgsc.fast._sparse._design import Design

ENTRIES_PER_CALL = 10**7  # that the kernel visits before it returns, in some hundredths of a second


class Descent(NamedTuple):
    C: np.ndarray
    sweeps: int
    step: float  # the length of the last one


def descend(
    design: Design,
    penalty: BlockPenalty,
    C: np.ndarray,
    R: np.ndarray,
    limits: Limits,
    reduction: float = 0.0,
    short_step: float = 0.0,
) -> Descent:
    """From C, whose residual is R, sweep until the step is `reduction` times the first, or at most `short_step`."""
    columns = design.columns(R.dtype)
    blocks = Blocks(penalty.starts, penalty.w, penalty.tau, penalty.rho, penalty.nonnegative)
    size = len(C) * np.diff(penalty.starts).max()
    work = Workspace(np.empty(size, R.dtype), np.empty(size, R.dtype), np.empty(size), np.empty(size))
    x = Iterate(C.copy(), R.copy(), np.zeros((len(R), design.span.Q.shape[2]), R.dtype))
    history = History(Iterate(*(part.copy() for part in x)), np.empty_like(x.C), np.ones(len(penalty.w)))
    advance = partial(accelerated_sweeps, columns, blocks, x, history, work)
    sweeps_per_call = 1 + ENTRIES_PER_CALL // (R.size + len(R) * (design.A.nnz + columns.coordinates[0].size))

    sweeps, squared_step, since_restart = advance(np.inf, 0, 0.0, 1)
    target = max(reduction**2 * squared_step, short_step**2)
    while squared_step > target and sweeps < limits.max_iter and not limits.stop:
        allowed = min(sweeps_per_call, limits.max_iter - sweeps)
        count, squared_step, since_restart = advance(squared_step, since_restart, target, allowed)
        sweeps += count
    return Descent(x.C, sweeps, np.sqrt(squared_step))

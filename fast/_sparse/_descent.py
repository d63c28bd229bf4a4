"""Sweeps over a working set, with Nesterov's momentum between them."""

import numpy as np

from bgsc.fast._gap import Limits
from bgsc.fast._kernels._sparse_sweep import Blocks, Iterate, Workspace, sweep
from bgsc.fast._sparse._blocks import BlockPenalty
from bgsc.fast._sparse._design import Design


def descend(
    design: Design, penalty: BlockPenalty, C: np.ndarray, R: np.ndarray, reduction: float, limits: Limits
) -> tuple[np.ndarray, int]:
    """From C, whose residual is R, sweep until the step is `reduction` times the first. Returns C and the sweeps.

    The momentum restarts when a sweep turns against it, or is longer than the one before. Without the second test it
    can diverge, since a cyclic sweep is not a gradient step. The result is that of a sweep, with its exact zeros.
    """
    columns = design.columns(R.dtype)
    blocks = Blocks(penalty.starts, penalty.w, penalty.tau, penalty.rho, penalty.nonnegative)
    L = np.ones(len(penalty.w))
    size = len(C) * np.diff(penalty.starts).max()
    work = Workspace(np.empty(size, R.dtype), np.empty(size, R.dtype), np.empty(size), np.empty(size))
    x = Iterate(C.copy(), R.copy(), np.zeros((len(R), design.span.Q.shape[2]), R.dtype))
    previous = [part.copy() for part in x]

    first_step = step = sweep(columns, blocks, L, x, work)
    sweeps = since_restart = 1
    while step > reduction**2 * first_step and sweeps < limits.max_iter and not limits.stop:
        momentum = (since_restart - 1) / (since_restart + 2)
        for part, before in zip(x, previous, strict=True):
            move = part - before
            before[:] = part
            part += momentum * move
        start = x.C.copy()
        last_step, step = step, sweep(columns, blocks, L, x, work)
        is_aligned = np.vdot(columns.squared_norms * (x.C - start), x.C - previous[0]).real > 0
        since_restart = since_restart + 1 if is_aligned and step <= last_step else 1
        sweeps += 1
    return x.C, sweeps

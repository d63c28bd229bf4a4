"""Sweeps over compressed columns, with Nesterov's momentum between them.

The momentum restarts when a sweep turns against it, or is longer than the one before. Without the second test it can
diverge, since a cyclic sweep is not a gradient step. The result is that of a sweep, with its exact zeros.
"""

from typing import NamedTuple

import numpy as np

from bgsc.fast._kernels._compile import Pointer, at, helper, inlined, kernel
from bgsc.fast._kernels._sparse_sweep import Columns, Iterate, Workspace, sweep
from bgsc.fast._kernels._terms import Terms, group_terms


class History(NamedTuple):
    """What carries over from one call to the next."""

    previous: Iterate  # after the sweep before the last
    start: np.ndarray  # C, before the last sweep
    L: np.ndarray  # the metric's factor, by block


@kernel
def accelerated_sweeps(
    A: Columns,
    terms: Terms,
    mu: float,
    ridge_factor: float,
    x: Iterate,
    history: History,
    work: Workspace,
    step: float,
    since_restart: int,
    target: float,
    max_sweeps: int,
) -> tuple[int, float, int]:
    """Until the squared `step` is at most `target`. Returns how many sweeps that took, `step` and `since_restart`."""
    previous = history.previous
    own = group_terms(terms, mu, ridge_factor)
    sweeps = 0
    while step > target and sweeps < max_sweeps:
        momentum = (since_restart - 1) / (since_restart + 2)
        _extrapolate(at(x.C, 0), at(previous.C, 0), x.C.size, momentum)
        _extrapolate(at(x.R, 0), at(previous.R, 0), x.R.size, momentum)
        _extrapolate(at(x.coordinates, 0), at(previous.coordinates, 0), x.coordinates.size, momentum)
        C, start = at(x.C, 0), at(history.start, 0)
        for i in range(x.C.size):
            start[i] = C[i]
        last_step, step = step, sweep(A, own, history.L, x, work)
        since_restart = since_restart + 1 if step <= last_step and _alignment(A, x, history) > 0 else 1
        sweeps += 1
    return sweeps, step, since_restart


@helper
def _extrapolate(x: Pointer, previous: Pointer, size: int, momentum: float) -> None:
    for i in range(size):
        move = x[i] - previous[i]
        previous[i] = x[i]
        x[i] += momentum * move


@inlined
def _alignment(A: Columns, x: Iterate, history: History) -> float:
    """The inner product, in the metric, of the last sweep's step and the whole move."""
    C, start, previous = at(x.C, 0), at(history.start, 0), at(history.previous.C, 0)
    s, m = x.C.shape
    total = 0.0
    for t in range(s):
        squared_norms = at(A.squared_norms, (t if len(A.values) > 1 else 0) * m)
        for j in range(m):
            i = t * m + j
            total += squared_norms[j] * (C[i] - start[i]) * (C[i] - previous[i])
    return total

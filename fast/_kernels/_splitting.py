"""The entrywise part of a step of Douglas–Rachford splitting. `_methods/_splitting.py` defines S, Z, V and P."""

import numpy as np

from bgsc.fast._kernels._anderson import accelerate
from bgsc.fast._kernels._blas import total
from bgsc.fast._kernels._compile import Pointer, at, helper, kernel
from bgsc.fast._kernels._vectors import LANES, load, store

RELAXATION = 1.6  # of the step, which converges below 2


@kernel
def splitting_step(
    live: np.ndarray, starts: np.ndarray, t: np.ndarray, iterate: tuple, change: np.ndarray, workspace: tuple
) -> None:
    """S += the accelerated step, and Z = prox(S), for each live group.

    `iterate` is S, Z and P, each groups × signals × columns. `change` has one place for each live group: it brings the
    change in P, and takes away the change in V = 2Z − S. `workspace` is the groups' histories, and one row of S.
    """
    vectors, scalars, factors = workspace[0], workspace[1], at(workspace[2], 0)
    size = change.shape[1] * change.shape[2]
    m = starts[-1]
    for row in range(len(live)):
        g = live[row]
        S, Z, P = at(iterate[0], g * size), at(iterate[1], g * size), at(iterate[2], g * size)
        step = at(change, row * size)
        for i in range(0, size, LANES):
            p = load(P, i, size) + load(step, i, size)
            store(P, i, size, p)
            store(step, i, size, RELAXATION * (load(Z, i, size) - load(S, i, size) + p))
        accelerate(step, size, at(vectors, g * vectors.shape[1]), at(scalars, g * scalars.shape[1]))
        for first in range(0, size, m):
            for i in range(0, m, LANES):
                moved = load(S, first + i, first + m) + load(step, first + i, first + m)
                store(S, first + i, first + m, moved)
                store(factors, i, m, moved * moved + load(factors, i, m if first else i))
        _soft_threshold_factors(factors, at(starts, 0), len(starts) - 1, t[g])
        for first in range(0, size, m):
            for i in range(0, m, LANES):
                start, stop = first + i, first + m
                z = load(factors, i, m) * load(S, start, stop)
                store(step, start, stop, 2.0 * (z - load(Z, start, stop)) - load(step, start, stop))
                store(Z, start, stop, z)


@helper
def _soft_threshold_factors(columns: Pointer, starts: Pointer, n_cells: int, t: float) -> None:
    """Replace the squared norm of each column of S by (1 − t/‖S_cell‖)₊, by which the prox of tΩ multiplies it."""
    for cell in range(n_cells):
        norm = np.sqrt(total(at(columns, starts[cell]), starts[cell + 1] - starts[cell]))
        factor = 1 - t / norm if norm > t else 0.0
        for i in range(starts[cell], starts[cell + 1]):
            columns[i] = factor

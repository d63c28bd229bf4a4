"""The entrywise part of a step of Douglas–Rachford splitting. `_methods/_splitting.py` defines S, Z, V and P."""

import numpy as np

from bgsc.fast._kernels._anderson import accelerate
from bgsc.fast._kernels._blas import copy, total
from bgsc.fast._kernels._compile import Pointer, at, helper, kernel
from bgsc.fast._kernels._terms import GroupTerms, Terms, group_terms, soft_threshold
from bgsc.fast._kernels._vectors import LANES, load, store

RELAXATION = 1.6  # of the step, which converges below 2


@kernel
def splitting_step(
    live: np.ndarray, terms: Terms, factors: tuple, iterate: tuple, change: np.ndarray, workspace: tuple
) -> None:
    """S += the accelerated step, and Z = prox(S), for each live group.

    `factors` is each group's t and its factor on ρ. `iterate` is S, Z and P, each groups × signals × columns. `change`
    has one place for each live group: it brings the change in P, and takes away the change in V = 2Z − S. `workspace`
    is the groups' histories, and one more row than one group's S has.
    """
    vectors, scalars, columns = workspace[0], workspace[1], at(workspace[2], 0)
    m = change.shape[2]
    size = change.shape[1] * m
    for row in range(len(live)):
        g = live[row]
        S, Z, P = at(iterate[0], g * size), at(iterate[1], g * size), at(iterate[2], g * size)
        step = at(change, row * size)
        own = group_terms(terms, factors[0][g], factors[1][g])
        thresholded = at(columns, m) if own.is_entrywise else S
        for i in range(0, size, LANES):
            p = load(P, i, size) + load(step, i, size)
            store(P, i, size, p)
            store(step, i, size, RELAXATION * (load(Z, i, size) - load(S, i, size) + p))
        accelerate(step, size, at(vectors, g * vectors.shape[1]), at(scalars, g * scalars.shape[1]))
        for i in range(0, size, LANES):
            store(S, i, size, load(S, i, size) + load(step, i, size))
        for first in range(0, size, m):
            if own.is_entrywise:
                copy(at(thresholded, first), at(S, first), m)
                soft_threshold(own, at(thresholded, first), np.intp(0), m)
            for i in range(0, m, LANES):
                entries = load(thresholded, first + i, first + m)
                store(columns, i, m, entries * entries + load(columns, i, m if first else i))
        _shrinkage_factors(columns, own)
        for first in range(0, size, m):
            for i in range(0, m, LANES):
                start, stop = first + i, first + m
                z = load(columns, i, m) * load(thresholded, start, stop)
                store(step, start, stop, 2.0 * (z - load(Z, start, stop)) - load(step, start, stop))
                store(Z, start, stop, z)


@helper
def _shrinkage_factors(columns: Pointer, terms: GroupTerms) -> None:
    """Replace the squared norm of each column by (1 − tw/‖its block‖)₊/(1 + tρ), by which the prox multiplies it."""
    for b in range(terms.n_blocks):
        first, last = terms.starts[b], terms.starts[b + 1]
        norm, threshold = np.sqrt(total(at(columns, first), last - first)), terms.mu * terms.w[b]
        factor = (norm - threshold) / (norm * (1 + terms.ridge * terms.rho[first])) if norm > threshold else 0.0
        for i in range(first, last):
            columns[i] = factor

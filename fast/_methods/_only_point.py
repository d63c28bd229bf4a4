"""The exact form over independent atoms, where only one point is feasible and there is nothing to minimise."""

import numpy as np

from bgsc.fast._gap import BestIterate
from bgsc.fast._linalg._arrays import reciprocal, times
from bgsc.fast._methods._support import columns_of

NEGLIGIBLE = 0.1  # cells whose norms add up to less than this part of tol·Ω are taken to be rounding errors


def has_one_feasible_point(best: BestIterate) -> bool:
    """In the exact form the rows are independent, so the atoms that are not zero are too if they are as many."""
    is_exact = not best.batch.penalised and not best.batch.eps.any()
    return is_exact and np.count_nonzero(best.standard.squared_atom_norms()) == len(best.standard.A)


def only_point(best: BestIterate, start: np.ndarray | None) -> None:
    """C solves CAᵀ = X, and Θ solves ΘA = a subgradient of Ω at C."""
    standard, penalty = best.standard, best.standard.penalty
    groups = np.flatnonzero(best.unfinished())
    e = standard.spectrum().e
    C = times(best.batch.X[groups] / e, standard.A)
    cells = penalty.analyse(C)
    norms = penalty.cell_norms(cells)
    Z = np.sign(cells) if penalty.entrywise else cells * penalty.per_cell(reciprocal(norms))
    Theta = times(penalty.synthesise(Z), standard.A.T) / e
    supports = norms > NEGLIGIBLE * best.limits.tol * norms.mean(axis=1, keepdims=True)
    kept = np.stack([columns_of(penalty, support, C.shape[1:]) for support in supports])
    best.iterations_left[groups] -= 1
    best.update(groups, C * kept, Theta, Z)
    missed = best.point.gap[groups] > best.limits.tol  # A large atom can be needed at a negligible cost.
    if missed.any():
        best.update(groups[missed], C[missed], Theta[missed], Z[missed])

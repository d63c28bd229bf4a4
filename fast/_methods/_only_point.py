"""The exact form over independent atoms, where only one point is feasible and there is nothing to minimise."""

import numpy as np

from bgsc.fast._gap._best import BestIterate
from bgsc.fast._gap._repair import row_squares
from bgsc.fast._linalg._arrays import per_group
from bgsc.fast._methods._support import sizes_of_cells

NEGLIGIBLE = 0.1  # entries or blocks that are less than this part of tol times their mean are taken to be rounding


def has_one_feasible_point(best: BestIterate) -> bool:
    """In the exact form the rows are independent, so the atoms that are not zero are too if they are as many."""
    _, dictionary, fit = best.standard
    is_exact = not fit.penalised and not fit.eps.any()
    return is_exact and dictionary.is_shared and np.count_nonzero(dictionary.A.any(axis=0)) == len(dictionary.A)


def only_point(best: BestIterate) -> None:
    """C solves CAᵀ = X, and Θ solves ΘA = a subgradient of Ω at C."""
    groups = np.flatnonzero(best.unfinished())
    penalty, dictionary, fit = standard = best.standard.take(groups)
    e = row_squares(standard)
    C = dictionary.correlations(fit.X / e)
    C = np.maximum(C, 0) if penalty.nonnegative else C
    cells = penalty.subgradient(C, fit.ridge) if penalty.L is None else np.sign(penalty.analyse(C))
    Theta = dictionary.image(penalty.synthesise(cells)) / e
    sizes = sizes_of_cells(penalty, C)
    is_kept = sizes > NEGLIGIBLE * best.limits.tol * per_group(sizes.mean(axis=(1, 2)))
    best.iterations_left[groups] -= 1
    best.update(groups, C * is_kept, Theta, cells)
    missed = best.point.gap[groups] > best.limits.tol  # A large atom can be needed at a negligible cost.
    if missed.any():
        best.update(groups[missed], C[missed], Theta[missed], cells[missed])

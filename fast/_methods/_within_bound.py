"""Bring the residual of the bounded form within ε.

The methods may end up to tol·‖X‖ outside it, which is many times ε if that is tiny. The way in should keep the zeros.
"""

from collections.abc import Iterator

import numpy as np

from bgsc._arguments._precision import DOUBLE
from bgsc.fast._gap._best import BestIterate
from bgsc.fast._gap._gap import ROUNDING_UNITS, relative_gap
from bgsc.fast._gap._repair import length_to_bound, nearest_feasible, row_squares
from bgsc.fast._linalg._arrays import frobenius, per_group
from bgsc.fast._methods._support import growing_supports
from bgsc.fast._model._standard import ridge_for_bound

SLIGHT_EXCESS = 1e-4  # as a part of ε. It is not worth making an inactive block active.


def move_within_bound(best: BestIterate) -> None:
    """For the groups that have reached `tol`."""
    (groups,) = np.nonzero((best.standard.fit.eps > 0) & (best.point.gap <= best.limits.tol))
    if not groups.size:
        return
    is_within = _move_along(best, groups, best.point.C[groups])  # A multiple of C serves most, and costs little.
    for group in groups[~is_within, None]:
        for step in _least_squares_steps(best, group):
            if _move_along(best, group, step[None]).all():
                break


def _move_along(best: BestIterate, groups: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Take the shortest step to the bound, where there is one that keeps the gap. Returns which groups are within."""
    penalty, dictionary, fit = standard = best.standard.take(groups)
    point = best.point
    C = point.C[groups]
    R = standard.residual(C)
    excess = frobenius(R) - fit.eps
    rounding = ROUNDING_UNITS * DOUBLE * (1 + frobenius(C * dictionary.norms()))

    change = dictionary.image(direction)
    length = per_group(length_to_bound(R, change, fit.eps))
    C = C + length * direction
    R -= length * change
    primal = standard.cost(C)
    upper = np.maximum(primal, standard.cost(nearest_feasible(standard, C, R)))
    gap = relative_gap(primal, upper, np.zeros(len(C)), point.dual[groups])
    moved = (excess > rounding) & (frobenius(R) - fit.eps <= rounding) & (gap <= best.limits.tol)
    moved &= (C >= 0).all(axis=(1, 2)) | (not penalty.nonnegative)
    kept = groups[moved]
    point.C[kept], point.primal[kept], point.upper[kept] = C[moved], primal[moved], upper[moved]
    point.violation[kept], point.gap[kept] = 0, gap[moved]
    return moved | (excess <= rounding)


def _least_squares_steps(best: BestIterate, group: np.ndarray) -> Iterator[np.ndarray]:
    """Towards the fit of the nearest point as far inside the bound as C is outside, on ever more than C's support."""
    standard = best.standard.take(group)
    C, eps = best.point.C[group], standard.fit.eps
    R = standard.residual(C)
    inside = standard._replace(fit=standard.fit._replace(eps=np.maximum(2 * eps - frobenius(R), 0)))
    dense = nearest_feasible(inside, C, R)
    rho = ridge_for_bound(R, row_squares(standard), inside.fit.eps).item()
    for fitted in growing_supports(standard, dense[0], C[0] != 0, standard.dictionary.image(dense)[0], rho):
        yield fitted - C[0]
        if frobenius(R) <= (1 + SLIGHT_EXCESS) * eps:
            return
    yield (nearest_feasible(standard, C, R) - C)[0]  # The gap has shown that this point is within tol.

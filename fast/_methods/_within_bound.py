"""Bring the residual of the bounded form within ε.

The methods may end up to tol·‖X‖ outside it, which is many times ε if that is tiny. The way in should keep the zeros.
"""

from collections.abc import Iterator

import numpy as np

from bgsc._precision import DOUBLE
from bgsc.fast._gap import BestIterate, constrained_gap, nearest_feasible
from bgsc.fast._linalg._arrays import frobenius, inner, per_group, reciprocal, times
from bgsc.fast._methods._support import growing_supports
from bgsc.fast._standard import ridge_for_bound

ROUNDING_UNITS = 4  # of DOUBLE, times the size of its terms, that a residual may owe to rounding
SLIGHT_EXCESS = 1e-4  # as a part of ε. It is not worth making an inactive block active.


def move_within_bound(best: BestIterate) -> None:
    """For the groups that have reached `tol`."""
    (groups,) = np.nonzero((best.batch.eps > 0) & (best.point.gap <= best.limits.tol))
    if not groups.size:
        return
    is_within = _move_along(best, groups, best.point.C[groups])  # A multiple of C serves most, and costs little.
    for group in groups[~is_within, None]:
        for step in _least_squares_steps(best, group):
            if _move_along(best, group, step[None]).all():
                break


def _move_along(best: BestIterate, groups: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """Take the shortest step to the bound, where there is one that keeps the gap. Returns which groups are within."""
    standard, batch, point = best.standard, best.batch.take(groups), best.point
    C = point.C[groups]
    R = batch.X - times(C, standard.A.T)
    excess = frobenius(R) - batch.eps
    terms = 1 + np.sqrt(np.einsum("gsm,gsm,m->g", C, C, standard.squared_atom_norms()))
    rounding = ROUNDING_UNITS * DOUBLE * terms

    change = times(direction, standard.A.T)
    length = per_group(_length_to_bound(R, change, batch.eps))
    C = C + length * direction
    R -= length * change
    primal, gap = constrained_gap(standard, batch, C, R, point.Theta[groups])
    moved = (excess > rounding) & (frobenius(R) - batch.eps <= rounding) & (gap <= best.limits.tol)
    point.C[groups[moved]] = C[moved]
    point.primal[groups[moved]] = primal[moved]
    point.gap[groups[moved]] = gap[moved]
    return moved | (excess <= rounding)


def _length_to_bound(R: np.ndarray, change: np.ndarray, eps: np.ndarray) -> np.ndarray:
    """The t nearest to zero with ‖R − t·change‖ = ε, or else the one that comes closest."""
    inverse_square = reciprocal(inner(change, change))
    closest = inner(R, change) * inverse_square
    least = R - per_group(closest) * change
    half_chord = np.sqrt(np.maximum(eps**2 - inner(least, least), 0) * inverse_square)
    return closest - np.copysign(half_chord, closest)


def _least_squares_steps(best: BestIterate, group: np.ndarray) -> Iterator[np.ndarray]:
    """Towards the fit of the nearest point as far inside the bound as C is outside, on ever more than C's cells."""
    standard, batch = best.standard, best.batch.take(group)
    C = best.point.C[group]
    R = batch.X - times(C, standard.A.T)
    inside = batch._replace(eps=np.maximum(2 * batch.eps - frobenius(R), 0))
    dense = nearest_feasible(standard, inside, C, R)[0]
    rho = ridge_for_bound(R, standard.spectrum().e, inside.eps).item()
    support = standard.penalty.cell_norms(standard.penalty.analyse(C))[0] > 0
    for fitted in growing_supports(standard, dense, support, dense @ standard.A.T, rho):
        yield fitted - C[0]
        if frobenius(R) <= (1 + SLIGHT_EXCESS) * batch.eps:
            return
    yield (nearest_feasible(standard, batch, C, R) - C)[0]  # The gap has shown that this point is within tol.

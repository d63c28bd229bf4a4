"""The penalised form for one group: descend on a working set, measure the gap over all atoms, and choose again."""

from typing import NamedTuple

import numpy as np

from bgsc._precision import DOUBLE
from bgsc.fast._gap import Limits
from bgsc.fast._sparse._blocks import BlockPenalty
from bgsc.fast._sparse._descent import descend
from bgsc.fast._sparse._design import Design
from bgsc.fast._sparse._duality import DualPoint, dual_point, off_free_atoms

NEAR = 0.95  # a block is a candidate if it would be active at this part of λ
MIN_JOINING = 200  # so many candidates may join at once, or as many as there are active blocks
LOOSE_REDUCTION = 0.1  # of the step, on a working set that is still changing
TIGHT_REDUCTION = 1e-3  # and at most on one that is not
MAX_SWEEPS_ON_A_SET = 2000
FREE_LIMITS = Limits(1e-14, 5000, [])  # for the free atoms alone, whose gap is of second order in the residual
MAX_CLIPPINGS = 5  # in one least-squares fit
MAX_IDLE_ROUNDS = 8  # that lower neither the gap nor the objective


class Point(NamedTuple):
    C: np.ndarray
    R: np.ndarray
    dual: DualPoint
    objective: float
    gap: float  # relative
    sweeps: int = 0


def solve_penalised(
    design: Design, penalty: BlockPenalty, X: np.ndarray, C: np.ndarray, limits: Limits, enough: float = 0.0
) -> Point:
    """Minimise ½‖X − design(C)‖² + g(C), from C, which is overwritten. It also stops once that is down to `enough`."""
    R = X - design.apply(C) if C.any() else X
    least_gap = least_objective = np.inf
    sweeps = idle_rounds = 0
    while True:
        point, candidates, excess = _measure(design, penalty, X, C, R)
        is_better = point.gap < least_gap or point.objective < least_objective * (1 - 4 * DOUBLE)
        idle_rounds = 0 if is_better else idle_rounds + 1
        least_gap, least_objective = min(least_gap, point.gap), min(least_objective, point.objective)
        is_spent = sweeps >= limits.max_iter or idle_rounds >= MAX_IDLE_ROUNDS or limits.stop
        if point.gap <= limits.tol or point.objective <= enough or is_spent or not candidates.size:
            return point._replace(sweeps=sweeps)

        blocks, is_settled = _working_set(candidates, excess)
        reduction = np.clip(0.3 * limits.tol / point.gap, TIGHT_REDUCTION, 0.3) if is_settled else LOOSE_REDUCTION
        own_penalty, atoms = penalty.take(blocks)
        own_design = design.take(atoms)
        own_limits = limits._replace(max_iter=min(limits.max_iter - sweeps, MAX_SWEEPS_ON_A_SET))
        own, count = descend(own_design, own_penalty, C[:, atoms], R, reduction, own_limits)
        C[:, atoms] = own
        R = X - own_design.apply(own)
        sweeps += count


def fit_free_atoms(design: Design, penalty: BlockPenalty, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best C that costs nothing, which is the optimum from λ_max on, and its residual."""
    C = np.zeros((len(X), design.A.shape[1]), X.dtype)
    own_penalty, free = penalty.take(np.flatnonzero(penalty.sums(penalty.free_atoms()[None])))
    if not free.size:
        return C, X
    design = design.take(free)
    own = solve_penalised(design, own_penalty, X, C[:, free], FREE_LIMITS).C if penalty.nonnegative else C[:, free]
    C[:, free] = refitted(design, penalty, X, own, own > 0 if penalty.nonnegative else True)
    return C, X - design.apply(C[:, free])


def refitted(
    design: Design, penalty: BlockPenalty, X: np.ndarray, C: np.ndarray, where: np.ndarray | bool
) -> np.ndarray:
    """C after the shortest step, in the entries `where`, that fits X best. Under C ≥ 0 they stop at 0."""
    for _ in range(MAX_CLIPPINGS):
        C = C + design.least_squares(X - design.apply(C), where)[0]
        if not penalty.nonnegative or C.min(initial=0) >= 0:
            break
        C, where = np.maximum(C, 0), where & (C >= 0)
    return C


def _measure(
    design: Design, penalty: BlockPenalty, X: np.ndarray, C: np.ndarray, R: np.ndarray
) -> tuple[Point, np.ndarray, np.ndarray]:
    """The gap, the candidates for the working set, and how far each is past the dual's limit: inf if it is active."""
    Theta = off_free_atoms(design, penalty, C, R)
    Z = design.correlations(Theta)
    is_active = penalty.sums(C != 0) > 0
    Z_of_R = Z if Theta is R else design.correlations(R)
    is_near = penalty.excess(Z / NEAR) > 0
    if Theta is not R:
        is_near |= penalty.excess(Z_of_R) > 0
    candidates = np.flatnonzero(is_active | is_near)
    penalty, atoms = penalty.take(candidates)  # The other blocks add nothing to either objective.
    dual = dual_point(penalty, X, Theta, Z[:, atoms])
    objective = np.vdot(R, R).real / 2 + penalty.value(C[:, atoms])
    gap = max(1 - dual.value(X) / objective, 0) if objective else 0.0
    excess = np.where(is_active[candidates], np.inf, penalty.excess(Z_of_R[:, atoms]))
    return Point(C, R, dual, objective, gap), candidates, excess


def _working_set(candidates: np.ndarray, excess: np.ndarray) -> tuple[np.ndarray, bool]:
    """The active blocks and the most promising others, and whether few of those are about to become active."""
    n_active = int(np.count_nonzero(excess == np.inf))
    size = n_active + max(n_active, MIN_JOINING)
    is_settled = np.count_nonzero(excess > 0) <= 1.02 * n_active
    if size < len(candidates):
        candidates = np.sort(candidates[np.argpartition(-excess, size)[:size]])
    return candidates, bool(is_settled)

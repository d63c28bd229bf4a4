"""The penalised form for one group: descend on a working set, measure the gap over all atoms, and choose again."""

from typing import NamedTuple

import numpy as np

from bgsc._precision import DOUBLE
from bgsc.fast._gap import Limits
from bgsc.fast._presolve._feasibility import OUT_OF_RANGE
from bgsc.fast._sparse._blocks import BlockPenalty
from bgsc.fast._sparse._descent import Descent, descend
from bgsc.fast._sparse._design import Design
from bgsc.fast._sparse._duality import DualPoint, dual_point, off_free_atoms

NEAR = 0.95  # a block is a candidate if it would be active at this part of λ
MIN_JOINING = 200  # so many candidates may join at once, or as many as there are active blocks,
JOINING_DIVISOR = 8  # or this part of all blocks, since a few sweeps over those cost no more than the gap does
SETTLED = 0.02  # A working set is settled once the blocks that wait to join are this part of the active ones.
LOOSE_REDUCTION = 0.1  # of the step, on a working set that is not settled
TIGHT_REDUCTION = 1e-3  # and at most on one that is
GAP_HEADROOM = 0.3  # The gap falls about as the step does, so a settled set aims at this part of `tol`.
MIN_GAP_SHARE = 0.01  # of `tol`: a smaller gap says little about the step that would have been enough
MIN_STRONG_RATIO = 0.7  # of one λ to the last. Below it the strong rule keeps too many blocks.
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
    Z: np.ndarray | None = None  # the correlations of the dual point, before it was scaled
    sweeps: int = 0
    step: float = 0.0  # the length of the last one


class Candidates(NamedTuple):
    blocks: np.ndarray
    violations: np.ndarray  # inf for the active ones
    n_waiting: int  # how many are zero, and should not be

    @property
    def n_active(self) -> int:
        return int(np.count_nonzero(self.violations == np.inf))

    def best(self, min_joining: int) -> np.ndarray:
        """The active blocks and the most promising others, in order."""
        size = self.n_active + max(self.n_active, min_joining)
        if size >= len(self.blocks):
            return self.blocks
        return np.sort(self.blocks[np.argpartition(-self.violations, size)[:size]])


def solve_penalised(design: Design, penalty: BlockPenalty, X: np.ndarray, C: np.ndarray, limits: Limits) -> Point:
    """Minimise ½‖X − design(C)‖² + g(C), from C, which is overwritten."""
    return _iterate(design, penalty, X, C, X - design.apply(C) if C.any() else X, limits)


def solve_next(
    design: Design, penalty: BlockPenalty, X: np.ndarray, last: Point, ratio: float, limits: Limits
) -> Point:
    """The same, from the answer at the last λ of a path, which is overwritten. The new λ is `ratio` times that.

    After a small change, the strong rule finds the working set, and the last descent shows how short a step must be.
    """
    if ratio < MIN_STRONG_RATIO or last.Z is None or not last.step:
        return _iterate(design, penalty, X, last.C, last.R, limits)
    blocks = np.flatnonzero(_violations(penalty, last.C, last.Z, 2 - 1 / ratio) > 0)
    if not blocks.size:
        return _iterate(design, penalty, X, last.C, last.R, limits)
    short_step = ratio * last.step * GAP_HEADROOM / max(last.gap / limits.tol, MIN_GAP_SHARE)
    R, descent = _descend_on(blocks, design, penalty, X, last.C, last.R, limits, short_step=short_step)
    return _iterate(design, penalty, X, last.C, R, limits, descent.sweeps, descent.step)


def _iterate(
    design: Design,
    penalty: BlockPenalty,
    X: np.ndarray,
    C: np.ndarray,
    R: np.ndarray,
    limits: Limits,
    sweeps: int = 0,
    step: float = 0.0,
) -> Point:
    least_gap = least_objective = np.inf
    idle_rounds = 0
    while True:
        point, candidates = _measure(design, penalty, X, C, R)
        point = point._replace(sweeps=sweeps, step=step)
        is_better = point.gap < least_gap or point.objective < least_objective * (1 - 4 * DOUBLE)
        idle_rounds = 0 if is_better else idle_rounds + 1
        least_gap, least_objective = min(least_gap, point.gap), min(least_objective, point.objective)
        is_spent = sweeps >= limits.max_iter or idle_rounds >= MAX_IDLE_ROUNDS or limits.stop
        if _fits_for_free(penalty, X, point):
            return point._replace(dual=DualPoint(np.zeros_like(X), 0.0), gap=0.0)
        if point.gap <= limits.tol or is_spent or not candidates.blocks.size:
            return point

        is_settled = candidates.n_waiting <= SETTLED * candidates.n_active
        needed = min(max(GAP_HEADROOM * limits.tol / point.gap, TIGHT_REDUCTION), LOOSE_REDUCTION)
        reduction = needed if is_settled else LOOSE_REDUCTION
        blocks = candidates.best(max(MIN_JOINING, len(penalty.w) // JOINING_DIVISOR))
        own_limits = limits._replace(max_iter=limits.max_iter - sweeps)
        R, descent = _descend_on(blocks, design, penalty, X, C, R, own_limits, reduction=reduction)
        sweeps, step = sweeps + descent.sweeps, descent.step


def _descend_on(
    blocks: np.ndarray,
    design: Design,
    penalty: BlockPenalty,
    X: np.ndarray,
    C: np.ndarray,
    R: np.ndarray,
    limits: Limits,
    **until: float,
) -> tuple[np.ndarray, Descent]:
    """Update C on these blocks, which hold the active ones. The new residual is computed afresh, for the gap."""
    penalty, atoms = penalty.take(blocks)
    design = design.take(atoms)
    limits = limits._replace(max_iter=min(limits.max_iter, MAX_SWEEPS_ON_A_SET))
    descent = descend(design, penalty, C[:, atoms], R, limits, **until)
    C[:, atoms] = descent.C
    return X - design.apply(descent.C), descent


def _fits_for_free(penalty: BlockPenalty, X: np.ndarray, point: Point) -> bool:
    """Whether free atoms fit X to its rounding. The optimum is then zero, and no relative gap is small."""
    is_rounding = np.linalg.norm(point.R) <= OUT_OF_RANGE * DOUBLE * np.linalg.norm(X)
    return bool(is_rounding and not point.C[:, ~penalty.costless].any())


def fit_free_atoms(design: Design, penalty: BlockPenalty, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best C that costs nothing, which is the optimum from λ_max on, and its residual."""
    C = np.zeros((len(X), design.A.shape[1]), X.dtype)
    own_penalty, free = penalty.take(np.flatnonzero(penalty.free_blocks()))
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
) -> tuple[Point, Candidates]:
    """The gap over all atoms, and the candidates for the next working set."""
    Theta = off_free_atoms(design, penalty, C, R)
    Z = design.correlations(Theta)
    violations = _violations(penalty, C, Z, NEAR)
    if Theta is not R:  # The gap is about Θ, but the next sweep will see R.
        violations = np.maximum(violations, penalty.violations(design.correlations(R), NEAR))
    candidates = np.flatnonzero(violations > 0)
    penalty, atoms = penalty.take(candidates)  # The other blocks add nothing to either objective.
    own_Z = Z[:, atoms]
    dual = dual_point(penalty, X, Theta, own_Z)
    objective = np.vdot(R, R).real / 2 + penalty.at(C[:, atoms])
    gap = max(1 - dual.value / objective, 0) if objective else 0.0
    violations = violations[candidates]
    n_waiting = np.count_nonzero((violations < np.inf) & (penalty.violations(own_Z) > 0))
    return Point(C, R, dual, objective, gap, Z), Candidates(candidates, violations, int(n_waiting))


def _violations(penalty: BlockPenalty, C: np.ndarray, Z: np.ndarray, t: float) -> np.ndarray:
    """Under t times the penalty, and inf for the active blocks."""
    violations = penalty.violations(Z, t)
    violations[penalty.blocks_of(np.flatnonzero(C.any(axis=0)))] = np.inf
    return violations

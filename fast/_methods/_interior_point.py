"""A primal-dual interior-point method. It takes every case, one group at a time.

Its 10 to 30 steps each cost a factorisation, but their number hardly depends on the conditioning, so it finishes the
groups that the first-order methods leave. `_central_path.py` has the step, and this file says when to stop.
"""

from contextlib import suppress
from copy import copy

import numpy as np

from bgsc.fast._gap import BREAKDOWNS, BestIterate, duality_gap
from bgsc.fast._methods._central_path import CentralPath
from bgsc.fast._methods._support import growing_supports, on_support

MAX_STEPS = 80
TARGET_REDUCTION = 0.1  # the path's own gap aims at this part of tol, and falls by it again every second proposal
NEAR_TARGET = 3  # within this many times its target, an iterate is proposed
SMALL_GAP = 1e-9  # and below this gap it always is, as the next step may break down
RESIDUAL_PROPOSALS = 5  # the first so many are judged by the residual, the dual point that anyone can check from C
LATE_PROPOSALS = 10  # after so many, the support is taken to be as clear as it will get


def interior_point(best: BestIterate, start: np.ndarray | None) -> None:
    """Warm starts are of no use to this method."""
    P, A, e = best.standard.spectrum()
    for group in np.flatnonzero(best.unfinished()).tolist():
        X, mu, eps = (array[group] for array in best.batch)
        with suppress(*BREAKDOWNS), np.errstate(all="raise", under="ignore"):
            path = CentralPath(best.standard.penalty, A, e, X @ P, mu, eps)
            proposed: list[CentralPath] = []
            with suppress(*BREAKDOWNS):
                _follow(best, group, path, proposed)
            if best.unfinished(group):
                _propose(best, group, path, by_residual=False)
            for iterate in [path, *reversed(proposed)]:  # The last steps before a breakdown can lose accuracy.
                _propose_larger_supports(best, group, iterate)


def _follow(best: BestIterate, group: int, path: CentralPath, proposed: list[CentralPath]) -> None:
    """Adds to `proposed` each iterate that has been tried on its own support alone."""
    target = TARGET_REDUCTION * best.limits.tol
    residual_is_dual = best.residual_is_dual and path.penalty.L is None
    proposals = 0
    for _ in range(MAX_STEPS):
        if not best.unfinished(group):
            return
        best.iterations_left[group] -= 1
        path.step(target)  # At the target it only centres the point, which aligns each cell of C with its cell of Z.
        if path.gap() > max(NEAR_TARGET * target, SMALL_GAP) and best.iterations_left[group]:
            continue
        proposals += 1
        if proposals % 2 == 0:
            target *= TARGET_REDUCTION
        _propose(best, group, path, by_residual=residual_is_dual and proposals <= RESIDUAL_PROPOSALS)
        if proposals >= LATE_PROPOSALS:
            _propose_larger_supports(best, group, path)
        else:
            proposed.append(copy(path))  # A step replaces the path's arrays, and never changes them.


def _propose(best: BestIterate, group: int, path: CentralPath, *, by_residual: bool) -> None:
    """The iterate, with exact zeros in the cells that are near zero."""
    C = on_support(path.penalty, path.C, path.support(), path.A, path.X - path.R)
    Theta = None if by_residual else _dual_point(best, group, path)
    best.update(np.array([group]), C[None], Theta, path.Z[None])


def _propose_larger_supports(best: BestIterate, group: int, path: CentralPath) -> None:
    """If the iterate is within tol but its support is not, propose larger supports until one is."""
    if not best.unfinished(group):
        return
    index = np.array([group])
    Theta = _dual_point(best, group, path)
    if duality_gap(best.standard, best.batch.take(index), path.C[None], Theta, path.Z[None]).gap > best.limits.tol:
        return
    rho = float(np.linalg.norm(path.R) / np.linalg.norm(path.Theta))
    for C in growing_supports(best.standard, path.C, path.support(), path.X - path.R, rho):
        best.update(index, C[None], Theta, path.Z[None])
        if not best.unfinished(group):
            return


def _dual_point(best: BestIterate, group: int, path: CentralPath) -> np.ndarray:
    """Θ in the rows of the batch, with the part of X that the spectrum's rows leave out."""
    X = best.batch.X[group]
    P = best.standard.spectrum().P
    outside = (X - X @ P @ P.T) / path.mu if path.mu else 0
    return (path.Theta @ P.T + outside)[None]

"""A primal-dual interior-point method. It takes every case, one group at a time.

Its 10 to 30 steps each cost a factorisation, but their number hardly depends on the conditioning, so it finishes the
groups that the other methods leave. `_central_path.py` has the step. This file says when to stop, and makes the
inactive entries exactly zero.
"""

from collections.abc import Iterator
from contextlib import suppress
from copy import copy

import numpy as np

from bgsc.fast._gap._best import BREAKDOWNS, BestIterate
from bgsc.fast._gap._gap import measure
from bgsc.fast._gap._repair import on_support
from bgsc.fast._linalg._nnls import nnls
from bgsc.fast._methods._central_path import CentralPath
from bgsc.fast._methods._support import growing_supports

MAX_STEPS = 80
TARGET_REDUCTION = 0.1  # the path's own gap aims at this part of tol, and falls by it again every second proposal
NEAR_TARGET = 3  # within this many times its target, an iterate is proposed
SMALL_GAP = 1e-9  # and below this gap it always is, as the next step may break down
RESIDUAL_PROPOSALS = 5  # the first so many are judged by the residual, the dual point that anyone can check from C
LATE_PROPOSALS = 10  # after so many, the support is taken to be as clear as it will get
MAX_PROPOSALS = 16  # past these the path is at the limits of double precision
NEAR_ZERO = 100  # an entry or a block is near zero if its share of the objective is under so many times its dual slack


def interior_point(best: BestIterate, spread: float = 1.0) -> None:
    """Warm starts are of no use to this method. `spread` says how far inside the cones it starts."""
    for group in np.flatnonzero(best.unfinished()).tolist():
        with suppress(*BREAKDOWNS), np.errstate(all="raise", under="ignore"):
            path = CentralPath(best.standard.of_group(group), spread)
            proposed: list[CentralPath] = []
            with suppress(*BREAKDOWNS):
                _follow(best, group, path, proposed)
            _propose(best, group, path, by_residual=False)
            for iterate in [path, *reversed(proposed)]:  # The last steps before a breakdown can lose accuracy.
                _propose_larger_supports(best, group, iterate)


def _follow(best: BestIterate, group: int, path: CentralPath, proposed: list[CentralPath]) -> None:
    """Adds to `proposed` each iterate that has been tried on its own support alone."""
    target = TARGET_REDUCTION * best.limits.tol
    residual_is_dual = best.residual_is_dual and path.penalty.L is None
    proposals = 0
    for _ in range(MAX_STEPS):
        if not best.unfinished(group) or proposals == MAX_PROPOSALS:
            return
        best.iterations_left[group] -= 1
        path.step(target)  # At the target it only centres the point, which aligns each block of C with its dual.
        if path.gap() > max(NEAR_TARGET * target, SMALL_GAP):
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
    """The iterate, with exact zeros where it is near zero."""
    for support in _supports(path):
        if best.point.gap[group] <= best.limits.tol:
            return
        C = on_support(path.group, _without_cancellation(path), support, path.X - path.residual(), path.ridge())
        best.update(np.array([group]), C[None], None if by_residual else path.Theta[None], path.cells())


def _propose_larger_supports(best: BestIterate, group: int, path: CentralPath) -> None:
    """If the iterate is within tol but its support is not, propose larger supports until one is."""
    if not best.unfinished(group):
        return
    if measure(path.group, path.C[None], best.point.Theta[[group]], path.cells()).gap > best.limits.tol:
        return
    fit = path.X - path.residual()
    for C in growing_supports(path.group, _without_cancellation(path), next(_supports(path)), fit, path.ridge()):
        best.update(np.array([group]), C[None], path.Theta[None], path.cells())
        if not best.unfinished(group):
            return


def _supports(path: CentralPath) -> Iterator[np.ndarray]:
    """Those of prox_tΩ(C + tΘA), which drops an entry or a block that is less than t times its dual slack."""
    penalty, objective = path.penalty, path.objective()
    Z = path.correlations(path.Theta)
    last = None
    for t in sorted([NEAR_ZERO * objective, np.vdot(path.C, path.C) / objective], reverse=True):
        if penalty.L is None:
            support = penalty.moduli(penalty.prox(path.C + t * Z, t)) > 0
        else:
            is_active = np.abs(penalty.analyse(path.C) + t * path.cells()[0]) > t
            support = penalty.per_column(is_active.reshape(len(Z), len(penalty.w), -1).any(axis=2))
        if last is None or (support != last).any():
            yield support
        last = support


def _without_cancellation(path: CentralPath) -> np.ndarray:
    """C with the same fit, but without unpenalised atoms that cancel. The path lets those grow without bound."""
    C, unpenalised, dictionary = path.C.copy(), path.penalty.unpenalised, path.group.dictionary
    for signal, c in enumerate(C) if unpenalised.size else ():
        A = dictionary.of_signal(signal).A[:, unpenalised]
        c[unpenalised] = nnls(A, A @ c[unpenalised], dictionary.norms()[unpenalised])[0]
    return C

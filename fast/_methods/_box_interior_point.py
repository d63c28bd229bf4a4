"""An interior-point method for the reconstructed penalty at p = 1, which takes many groups at once.

`_box_path.py` has the step, and this file says when to stop. It gives up on a group early, as the general interior
point, which goes to more trouble over the support, can take over.
"""

from contextlib import suppress

import numpy as np

from bgsc.fast._gap._best import BestIterate
from bgsc.fast._gap._repair import on_support, row_squares
from bgsc.fast._methods._box_path import BoxPath

MAX_STEPS = 50
MAX_PROPOSALS = 4
TARGET_REDUCTION = 0.1  # the path's own gap aims at this part of tol, and falls by it again after each proposal
NEAR_TARGET = 3  # within this many times its target, an iterate is proposed
LOOSEST_TOL = 1e-5  # whatever tol is: further from the optimum, the support is not clear
STACK_ENTRIES = 2**19  # Each signal has its own weighted copy of L, so this many entries of them are held at once.


def box_interior_point(best: BestIterate) -> None:
    """All the signals must see one dictionary. Warm starts are of no use to this method."""
    assert best.standard.penalty.L is not None
    has_bound = best.standard.fit.eps > 0
    groups = np.flatnonzero(best.unfinished() & (has_bound == has_bound.any()))
    count = max(STACK_ENTRIES // (best.standard.fit.X.shape[1] * best.standard.penalty.L.size), 1)
    for first in range(0, len(groups), count):
        with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):  # A group that breaks down is left by its gap.
            _follow(best, groups[first : first + count])


def _follow(best: BestIterate, groups: np.ndarray) -> None:
    penalty, dictionary, fit = standard = best.standard.take(groups)
    path = BoxPath(penalty, dictionary.A, row_squares(standard), fit)
    proposals = np.zeros(len(groups), int)
    for _ in range(MAX_STEPS):
        target = min(best.limits.tol, LOOSEST_TOL) * TARGET_REDUCTION ** (1 + proposals)
        best.iterations_left[groups] -= 1
        path.step(target)
        gap = path.gap()
        is_due = np.isfinite(gap) & ((gap <= NEAR_TARGET * target) | (best.iterations_left[groups] == 0))
        if is_due.any():
            _propose(best, groups, path, is_due)
        proposals += is_due
        stay = best.unfinished(groups) & np.isfinite(gap) & (proposals < MAX_PROPOSALS)
        if not stay.any():
            return
        if not stay.all():
            groups, proposals = groups[stay], proposals[stay]
            path.keep(stay)


def _propose(best: BestIterate, groups: np.ndarray, path: BoxPath, is_due: np.ndarray) -> None:
    """The iterates that are due, with exact zeros in the blocks that are near zero."""
    iterates = zip(*(part[is_due] for part in (path.point.C, path.support(), path.fit(), path.mu())), strict=True)
    C = np.array([on_support(best.standard, *iterate) for iterate in iterates])
    best.update(groups[is_due], C, path.point.Theta[is_due], path.Z()[is_due])

"""An interior-point method for the reconstructed penalty at p = 1, which takes many groups at once.

`_box_path.py` has the step, and this file says when to stop. It gives up on a group early, as the general interior
point, which goes to more trouble over the support, can take over.
"""

from contextlib import suppress

import numpy as np

from bgsc.fast._gap import BestIterate
from bgsc.fast._linalg._arrays import per_group, reciprocal, times
from bgsc.fast._methods._box_path import BoxPath
from bgsc.fast._methods._support import on_support

MAX_STEPS = 50
MAX_PROPOSALS = 4
TARGET_REDUCTION = 0.1  # the path's own gap aims at this part of tol, and falls by it again after each proposal
NEAR_TARGET = 3  # within this many times its target, an iterate is proposed
LOOSEST_TOL = 1e-5  # whatever tol is: further from the optimum, the support is not clear
STACK_ENTRIES = 2**19  # Each signal has its own weighted copy of L, so this many entries of them are held at once.


def box_interior_point(best: BestIterate, start: np.ndarray | None) -> None:
    """Warm starts are of no use to this method."""
    assert best.standard.penalty.L is not None
    has_bound = best.batch.eps > 0
    groups = np.flatnonzero(best.unfinished() & (has_bound == has_bound.any()))
    count = max(STACK_ENTRIES // (best.batch.X.shape[1] * best.standard.penalty.L.size), 1)
    for first in range(0, len(groups), count):
        with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):  # A group that breaks down is left by its gap.
            _follow(best, groups[first : first + count])


def _follow(best: BestIterate, groups: np.ndarray) -> None:
    P, A, e = best.standard.spectrum()
    batch = best.batch.take(groups)
    path = BoxPath(best.standard.penalty, A, e, batch._replace(X=times(batch.X, P)))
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
    P = best.standard.spectrum().P
    X, mu, _ = best.batch.take(groups[is_due])
    iterates = zip(path.point.C[is_due], path.support()[is_due], path.fit()[is_due], strict=True)
    C = np.array([on_support(path.penalty, own, cells, path.A, fit) for own, cells, fit in iterates])
    outside = (X - times(times(X, P), P.T)) * per_group(reciprocal(mu))  # the part of Θ that the spectrum leaves out
    best.update(groups[is_due], C, times(path.point.Theta[is_due], P.T) + outside, path.Z()[is_due])

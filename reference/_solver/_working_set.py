"""Growing sets of blocks, over which a large group's program is solved first.

A set only proposes points. The gap is measured over all the blocks, so one that was wrongly left out cannot go unseen.
"""

from collections.abc import Iterator

import numpy as np

from bgsc.reference._solver._bounds import Bounds
from bgsc.reference._solver._presolve._blocks import PenalisedBlocks

FIRST_BLOCKS = 10
FIRST_SHARE = 0.2  # of the atoms, if that is less
ATOMS_PER_ROW = 2  # in the first set of the exact and bounded forms, which must be able to meet the constraint
MAX_SHARE = 0.45  # of the atoms. The sets double, so that together they are smaller than the whole program.


def working_sets(penalised: PenalisedBlocks, bounds: Bounds) -> Iterator[np.ndarray]:
    """The atoms of each set, with the unpenalised ones. The caller updates `bounds` before it asks for the next.

    The blocks with the largest dual norms join, for as long as any block outside violates its dual constraint.
    """
    problem = penalised.problem
    labels = np.array(penalised.labels, dtype=int)
    sizes = np.bincount(problem.blocks)[labels]
    is_chosen = np.zeros(len(labels), bool)
    room = min(FIRST_BLOCKS * sizes.mean(), FIRST_SHARE * sizes.sum())
    if not problem.lam:
        room = max(room, ATOMS_PER_ROW * len(bounds.problem.A))
    while True:
        outside = np.flatnonzero(~is_chosen)
        ranked = outside[np.argsort(-bounds.dual_norms[outside])]
        count = 1 + np.searchsorted(np.cumsum(sizes[ranked]), room)
        is_chosen[ranked[:count]] = True
        if sizes[is_chosen].sum() > MAX_SHARE * sizes.sum():
            return
        yield np.flatnonzero(np.isin(problem.blocks, labels[is_chosen]) | (problem.weights[problem.blocks] == 0))
        if (bounds.dual_norms[~is_chosen] <= 1).all():
            return
        room = sizes[is_chosen].sum()

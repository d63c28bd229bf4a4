"""The programs that are tried for a group, in turn: for a large one, over growing sets of blocks, and then over all.

A set only proposes points. The gap is measured over all the blocks, so one that was wrongly left out cannot go unseen.
"""

from collections.abc import Iterator

import numpy as np

from bgsc.reference._solver._backends import FALLBACKS, Backend, brief_scs
from bgsc.reference._solver._gap import Bounds
from bgsc.reference._solver._reduced import Reduced

LARGE = 30_000  # rows × atoms × signals. A smaller program is solved whole at once.
FIRST_BLOCKS = 10
FIRST_SHARE = 0.2  # of the atoms, if that is less
ATOMS_PER_ROW = 2  # in the first set of the exact and bounded forms, which must be able to meet the constraint
MAX_SHARE = 0.45  # of the atoms. The sets double, so that together they are smaller than the whole program.
MAX_FACTORISATION = 2e9  # flops in each of Clarabel's iterations. Past this SCS, which factorises once, goes first.


def programs(bounds: Bounds, backends: list[Backend], tol: float) -> Iterator[tuple[np.ndarray, Backend]]:
    """The atoms and the back end of each. The caller updates `bounds` before it asks for the next."""
    reduced = bounds.reduced
    may_choose = backends == list(FALLBACKS)
    everything = np.arange(len(reduced.origin))
    if reduced.B.size * len(everything) > LARGE:
        for atoms in _working_sets(bounds):
            yield atoms, brief_scs(tol) if may_choose and _fills_in(reduced, atoms) else backends[0]
            if (np.delete(bounds.gauges, reduced.penalty.blocks[atoms]) <= 1).all():  # Only accuracy is lacking.
                yield from ((atoms, backend) for backend in backends[:2])
                break
    if may_choose and _fills_in(reduced, everything):
        yield everything, brief_scs(tol)
    for backend in backends[:1] + backends:  # The first answer sets the units for the second.
        yield everything, backend


def _working_sets(bounds: Bounds) -> Iterator[np.ndarray]:
    """The blocks with the largest gauges join, and each set is twice as large as the one before."""
    reduced = bounds.reduced
    blocks = reduced.penalty.blocks
    sizes = np.bincount(blocks)
    is_chosen = np.bincount(blocks, reduced.slopes == 0) > 0
    room = min(FIRST_BLOCKS * sizes.mean(), FIRST_SHARE * sizes.sum())
    if not reduced.lam:
        room = max(room, ATOMS_PER_ROW * len(reduced.B))
    while True:
        outside = np.flatnonzero(~is_chosen)
        ranked = outside[np.argsort(-bounds.gauges[outside])]
        count = 1 + np.searchsorted(np.cumsum(sizes[ranked]), room)
        is_chosen[ranked[:count]] = True
        if sizes[is_chosen].sum() > MAX_SHARE * sizes.sum():
            return
        yield np.flatnonzero(is_chosen[blocks])
        room = sizes[is_chosen].sum()


def _fills_in(reduced: Reduced, atoms: np.ndarray) -> bool:
    """Whether the blocks' norms, which tie the signals together, make Clarabel's factor too large.

    It eliminates by least degree. So a block with no more coefficients than about the rows goes first, and each of them
    is then tied to every equation. Of a larger block, only the two variables of its cone are.
    """
    penalty = reduced.penalty.take(atoms)
    rows, signals = reduced.B.shape
    coefficients = np.bincount(penalty.blocks)[penalty.penalised] * signals
    tied = float(np.where(coefficients <= 1.5 * rows, coefficients, 2).sum())
    return penalty.p != 1 and tied * reduced.B.size * min(tied, reduced.B.size) > MAX_FACTORISATION

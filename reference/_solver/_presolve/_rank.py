"""Numerical rank: cut what rounding the entries of D could have made, and no more.

It applies only where noise would buy directions for free: to a block under the reconstructed penalty, to all the
unpenalised atoms as one block, and to the range of the whole of D where the fit is a constraint.
"""

from typing import Any, NamedTuple

import numpy as np

from bgsc._precision import DOUBLE
from bgsc.reference._penalty import p_norm

UNCLEAR = (0.5, 8)  # A singular value between these multiples of the threshold could as well be kept as cut.


class Rank(NamedTuple):
    value: int
    unclear: bool


def threshold(rows: int, atoms: Any, largest: Any, precision: float) -> Any:
    """The size up to which a singular value of non-zero unit atoms is noise. `largest` is the first of them."""
    rounding_of_entries = 4 * np.sqrt(atoms) * precision / 2
    error_of_svd = 4 * np.sqrt(np.maximum(rows, atoms)) * DOUBLE * largest
    return np.maximum(rounding_of_entries, error_of_svd)


def numerical_rank(S: np.ndarray, rows: int, atoms: int, precision: float) -> Rank:
    """The rank of `atoms` unit atoms whose singular values are S."""
    noise = threshold(rows, atoms, S.max(initial=0), precision)
    near = (UNCLEAR[0] * noise < S) & (UNCLEAR[1] * noise > S)
    return Rank(int(np.count_nonzero(noise < S)), bool(near.any()))


def atom_norms(D: np.ndarray) -> np.ndarray:
    """The scale that makes each atom a unit vector, which is 1 for an atom of zeros. No square underflows."""
    norms = p_norm(D, 2, axis=0)
    return np.where(norms > 0, norms, 1)

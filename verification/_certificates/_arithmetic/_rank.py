"""The rank rule: which directions of some atoms may have been made by rounding their entries."""

from typing import NamedTuple

import numpy as np

from bgsc._precision import DOUBLE

FEW = 4
NEARBY_FACTORS = (0.5, 2, 4, 8)  # multiples of the threshold at which a cut would be as reasonable


def threshold(rows: int, atoms: int, largest: float, precision: float) -> float:
    """The singular value that rounding the entries of unit atoms can make, or the SVD's own error if that is more."""
    rounding = np.sqrt(atoms) * precision / 2
    svd_error = np.sqrt(max(rows, atoms)) * DOUBLE * largest
    return float(FEW * max(rounding, svd_error))


class UnitSVD(NamedTuple):
    """atoms = U·diag(S)·Vᵀ·diag(norms), at the numerical rank."""

    U: np.ndarray
    S: np.ndarray
    V: np.ndarray
    norms: np.ndarray  # 1 for an atom that is zero
    is_full: bool  # whether the rank is all that the shape and the zero atoms allow
    is_clear: bool  # whether every nearby threshold gives this rank


def unit_svd(atoms: np.ndarray, precision: float, threshold_factor: float = 1) -> UnitSVD:
    """Cut at a multiple of the threshold."""
    norms = np.linalg.norm(atoms, axis=0)
    is_nonzero = norms > 0
    count = int(is_nonzero.sum())
    norms[~is_nonzero] = 1
    U, S, Vt = np.linalg.svd(atoms / norms, full_matrices=False)
    S = S[:count]
    cut = threshold(len(atoms), count, S.max(initial=0), precision)
    rank = np.count_nonzero(threshold_factor * cut < S)
    is_clear = np.count_nonzero(min(NEARBY_FACTORS) * cut < S) == np.count_nonzero(max(NEARBY_FACTORS) * cut < S)
    return UnitSVD(U[:, :rank], S[:rank], Vt[:rank].T * is_nonzero[:, None], norms, rank == len(S), is_clear)

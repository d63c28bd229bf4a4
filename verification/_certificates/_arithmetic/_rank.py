"""Atoms at their numerical rank, by the rule of `bgsc._rank`."""

from typing import NamedTuple

import numpy as np

from bgsc import _rank


class RankRule(NamedTuple):
    """The epsilon of the atoms as they were given, a factor on the threshold, and 2 `parts` if they are complex."""

    precision: float
    factor: float = 1
    parts: int = 1


class UnitSVD(NamedTuple):
    """atoms = U·diag(S)·Vᵀ·diag(norms), at the numerical rank."""

    U: np.ndarray
    S: np.ndarray
    V: np.ndarray
    norms: np.ndarray  # 1 for an atom that is zero
    is_full: bool  # whether the rank is all that the shape and the zero atoms allow
    is_clear: bool  # whether every nearby threshold gives this rank


def unit_svd(atoms: np.ndarray, rule: RankRule) -> UnitSVD:
    norms = np.linalg.norm(atoms, axis=0)
    is_nonzero = norms > 0
    count = int(is_nonzero.sum())
    norms[~is_nonzero] = 1
    U, S, Vt = np.linalg.svd(atoms / norms, full_matrices=False)
    S = S[:count]
    noise = _rank.threshold(len(atoms) // rule.parts, count // rule.parts, S.max(initial=0), rule.precision)
    rank = np.count_nonzero(rule.factor * noise < S)
    is_clear = not _rank.is_unclear(S, noise)
    return UnitSVD(U[:, :rank], S[:rank], Vt[:rank].T * is_nonzero[:, None], norms, rank == len(S), is_clear)

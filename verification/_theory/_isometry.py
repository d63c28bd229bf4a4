"""How nearly the blocks of a dictionary preserve lengths."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bgsc import InputError
from bgsc._arguments import _inputs, _labels
from bgsc._arguments._partition import members
from bgsc._system._memory import require_memory
from bgsc.verification._certificates._arithmetic._norms import conjugate
from bgsc.verification._theory._dictionary import Dictionary
from bgsc.verification._theory._extremes import Interval, exactly, greatest, least
from bgsc.verification._theory._pairs import cross_norms, dense, largest_sums, require_table_fits

MAX_WORK = 3 * 10**8  # subsets × (columns of one)³, about the multiplications for their eigenvalues
MAX_SUBSETS = 50_000


@dataclass(frozen=True, kw_only=True)
class Isometry:
    """The largest a and the least b with a·M(Z) ≤ ‖Z‖ ≤ b·M(Z), for every Z in the span of any one block.

    M(Z) is the least penalty of coefficients with D_bC_b = Z. `a` and `b` are each an `Interval`, whose `exact` says
    whether the constant is known or only bounded.
    """

    a: Interval
    b: Interval


def isometry(
    D: Any, blocks: ArrayLike, *, p: float = 2, reconstructed: bool = False, weights: ArrayLike | None = None
) -> Isometry:
    """Bound how much each block stretches its coefficients: the constants a and b that `guarantee` uses.

    With p = 2 and unit weights, they are the least and the largest non-zero singular value of any block, or both 1 for
    the reconstructed penalty. They are exact at p = 2, and for small real blocks at p = 1 and ∞. Zero and excluded
    blocks are left out.

    Args:
        D: The dictionary, rows × atoms, dense or sparse. If it is complex, so are the coefficients. For a group of
            signals, pass the dictionary from `reference.lift`.
        blocks: A block size, or one label for each atom.
        p: The norm of each block in the penalty.
        reconstructed: Whether the penalty is on D_bC_b, and not on C_b.
        weights: One positive weight for each block.

    Returns:
        An `Isometry`, which has the definition of a and b.

    Raises:
        InputError: A weight is 0, or every block is zero or excluded.
    """
    dictionary = Dictionary(D, blocks)
    weights = _inputs.block_weights(_labels.by_block("weights", weights, dictionary.partition), len(dictionary.parts))
    used = usable(dictionary, weights)
    if not used.size or not weights[used].all():
        raise InputError("Isometry bounds need a block that is not zero or excluded, and weights that are positive.")
    return bounds(dictionary, weights, _inputs.exponent(p), _inputs.flag("reconstructed", reconstructed))


def usable(dictionary: Dictionary, weights: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.isfinite(weights) & [len(block.S) > 0 for block in dictionary.factors])


def bounds(dictionary: Dictionary, weights: np.ndarray, p: float, reconstructed: bool) -> Isometry:
    a = []
    b = []
    for label in usable(dictionary, weights):
        block = _block_bounds(dictionary, label, p, reconstructed)
        a.append(np.array(block.a) / weights[label])
        b.append(np.array(block.b) / weights[label])
    return Isometry(a=Interval(*np.min(a, axis=0).tolist()), b=Interval(*np.max(b, axis=0).tolist()))


def _block_bounds(dictionary: Dictionary, label: int, p: float, reconstructed: bool) -> Isometry:
    """Those of one block, at a weight of 1."""
    factors = dictionary.factors[label]
    if p == 2 and reconstructed:
        return Isometry(a=exactly(1), b=exactly(1))
    if p == 2:
        return Isometry(a=exactly(factors.S.min()), b=exactly(factors.S.max()))
    if reconstructed:  # M(Uy) = ‖Uy‖_p
        U = dense(dictionary.basis(label))
        return Isometry(a=_reciprocal(greatest(U, p)), b=_reciprocal(least(U, p)))
    # The dual norm of M is ‖D_bᴴUy‖_q, and it has the reciprocal bounds.
    G = dense(dictionary.parts[label].conj().T @ dictionary.basis(label))
    q = conjugate(p)
    return Isometry(a=least(G, q), b=greatest(G, q))


def _reciprocal(interval: Interval) -> Interval:
    return Interval(np.reciprocal(interval.upper), np.reciprocal(interval.lower))


def restricted_isometry(D: Any, blocks: ArrayLike, k: int) -> Interval:
    """The block restricted isometry constant δ_k of D, as an `Interval`.

    δ_k is the least δ with (1 − δ)‖c‖² ≤ ‖Dc‖² ≤ (1 + δ)‖c‖² for every c that has at most k active blocks. It is exact
    if the subsets of k blocks are few enough to try them all. Otherwise the most coherent subsets give the lower bound,
    and Gershgorin's theorem for blocks gives the upper bound.

    Args:
        D: The dictionary, rows × atoms.
        blocks: A block size, or one label for each atom.
        k: The number of active blocks.
    """
    dictionary = Dictionary(D, blocks)
    atoms = members(dictionary.labels)
    k = min(_inputs.count("k", k), len(atoms))
    columns = sum(sorted(map(len, atoms))[-k:])
    max_subsets = max(1, min(MAX_SUBSETS, MAX_WORK // columns**3))

    def deviation(subset: Any) -> float:
        return _deviation(dictionary.D[:, np.concatenate([atoms[label] for label in subset])])

    if k == 1 or comb(len(atoms), k) <= max_subsets:
        return exactly(max(map(deviation, combinations(range(len(atoms)), k))))
    require_table_fits(len(atoms))
    cross = cross_norms(dictionary.parts, "block coherences")
    radii = np.array([deviation([label]) for label in range(len(atoms))]) + largest_sums(cross, k - 1)
    np.fill_diagonal(cross, np.inf)
    lower = max(deviation(np.argsort(-cross[label])[:k]) for label in np.argsort(-radii)[:max_subsets])
    return Interval(lower, max(lower, float(radii.max())))


def _deviation(A: Any) -> float:
    """‖AᴴA − I‖₂. If A is wide, AᴴA has the eigenvalues of the smaller AAᴴ, and zeros."""
    rows, columns = A.shape
    require_memory(2 * 8 * min(rows, columns) ** 2, f"The spectrum of {columns:,} atoms of length {rows:,}")
    is_wide = columns > rows
    gram = A @ A.conj().T if is_wide else A.conj().T @ A
    eigenvalues = np.linalg.eigvalsh(dense(gram))
    return float(np.abs(eigenvalues - 1).max(initial=1 if is_wide else 0))

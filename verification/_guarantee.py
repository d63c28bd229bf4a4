"""Elhamifar and Vidal's guarantee: if (b/a)·ζ_k + ζ_(k−1) < 1, the exact form recovers any X built from k blocks."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bgsc import _inputs
from bgsc._precision import DOUBLE
from bgsc.verification._coherence import subspace_coherences
from bgsc.verification._dictionary import Dictionary
from bgsc.verification._isometry import bounds, usable


@dataclass(frozen=True, eq=False, kw_only=True)
class Guarantee:
    """How many blocks are sure to be recovered.

    Attributes:
        k: Every D_bC_b of every X that is built from at most k blocks is recovered. Zero if there is no guarantee.
        reason: Why k is no larger, in one sentence.
        a: A proved lower bound on the isometry constant a, or NaN if it is not defined.
        b: A proved upper bound on the isometry constant b, or NaN if it is not defined.
        cumulative: ζ_0, ζ_1, …, over the blocks that are not zero or excluded.
    """

    k: int
    reason: str
    a: float
    b: float
    cumulative: np.ndarray = field(repr=False)


def guarantee(
    D: Any,
    blocks: ArrayLike,
    *,
    p: float = 2,
    reconstructed: bool = False,
    weights: ArrayLike | None = None,
    group_size: int = 1,
) -> Guarantee:
    """The largest k for which the coherences of a dense or sparse D prove recovery, in groups of `group_size` signals.

    The lift multiplies b/a by s^|1/p − 1/2|. At p = 1 that costs nothing, as the program separates by signal.
    """
    dictionary, p, s = Dictionary(D, blocks), _inputs.exponent(p), _inputs.count("group_size", group_size)
    weights = _inputs.block_weights(weights, len(dictionary.parts))
    reconstructed, used = _inputs.flag("reconstructed", reconstructed), usable(dictionary, weights)
    pairwise = subspace_coherences(dictionary)[np.ix_(used, used)]
    zeta = np.append(0, np.sort(pairwise)[:, ::-1].cumsum(axis=1).max(axis=0, initial=0))
    if not used.size or not weights[used].all():
        cause = "a block is unpenalised" if used.size else "every block is zero or excluded"
        return Guarantee(k=0, reason=f"No guarantee applies: {cause}.", a=np.nan, b=np.nan, cumulative=zeta)

    constants, stretch = bounds(dictionary, weights, p, reconstructed), 1 if p == 1 else s ** (1 / 2 - 1 / p)
    a, b = constants.a.lower * min(stretch, 1), constants.b.upper * max(stretch, 1)
    # Each coherence may be too low by the rounding of D, and of the bases of its worst-conditioned block.
    condition = max(S.max() / S.min() for _, S in (dictionary.factors[label] for label in used))
    rounding = 4 * dictionary.D.shape[0] * (dictionary.precision + DOUBLE * condition)
    safe = zeta + rounding * np.minimum(np.arange(len(zeta)), len(used) - 1)
    k = int(np.count_nonzero(b / a * safe[1:] + safe[:-1] < 1))
    if k == len(used):
        reason = f"Recovery is guaranteed for all {k} blocks at once."
    else:
        start = f"Recovery is guaranteed for up to k = {k} blocks" if k else "No guarantee applies"
        value = b / a * zeta[k + 1] + zeta[k]
        reason = f"{start}: at k = {k + 1}, (b/a)·ζ_k + ζ_(k−1) is {value:.6g}, which is not safely below 1."
    return Guarantee(k=k, reason=reason, a=a, b=b, cumulative=zeta)

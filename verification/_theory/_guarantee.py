"""Elhamifar and Vidal's guarantee: if (b/a)·ζ_k + ζ_(k−1) < 1, the exact form recovers any X built from k blocks."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bgsc import _inputs
from bgsc._precision import DOUBLE
from bgsc.verification._theory._coherence import subspace_coherences
from bgsc.verification._theory._dictionary import Dictionary, Factors
from bgsc.verification._theory._isometry import bounds, usable

CUT = (
    "A block's atoms are dependent to within rounding, and it was cut to its numerical rank: this holds for the cut "
    "blocks, and not for an X that uses a direction that was dropped."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Guarantee:
    """How many blocks are sure to be recovered.

    Attributes:
        k: Every D_bC_b of every X that is built from at most k blocks is recovered. Zero if there is no guarantee.
        reason: Why k is no larger, in one sentence.
        a: A proved lower bound on the isometry constant a, or NaN if it is not defined.
        b: A proved upper bound on the isometry constant b, or NaN if it is not defined.
        cumulative: ζ_0, ζ_1, …, over the blocks that are not zero or excluded.
        caveats: A sentence if the rank rule changed a block. With none, it holds for D exactly as given.
    """

    k: int
    reason: str
    a: float
    b: float
    cumulative: np.ndarray = field(repr=False)
    caveats: tuple[str, ...] = ()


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
    factors = [dictionary.factors[label] for label in used]
    coherence_error, constant_error = _errors(dictionary, factors, reconstructed)
    a = constants.a.lower * min(stretch, 1) * max(1 - constant_error, 0)
    b = constants.b.upper * max(stretch, 1) * (1 + constant_error)
    safe = zeta + coherence_error * np.minimum(np.arange(len(zeta)), len(used) - 1)
    k = int(np.count_nonzero((safe[:-1] < 1) & (b * safe[1:] <= a * (1 - safe[:-1]))))
    is_cut = any(piece.is_changed for block in factors for piece in block.pieces)
    recovery = "Recovery, with blocks cut to their numerical rank," if is_cut else "Recovery"
    if k == len(used):
        reason = f"{recovery} is guaranteed for all {k} blocks at once."
    else:
        start = f"{recovery} is guaranteed for up to k = {k} blocks" if k else "No guarantee applies"
        value = b / a * zeta[k + 1] + zeta[k] if a else np.inf
        reason = f"{start}: at k = {k + 1}, (b/a)·ζ_k + ζ_(k−1) is {value:.6g}, which is not safely below 1."
    return Guarantee(k=k, reason=reason, a=a, b=b, cumulative=zeta, caveats=(CUT,) * is_cut)


def _errors(dictionary: Dictionary, factors: list[Factors], reconstructed: bool) -> tuple[float, float]:
    """By how much a coherence may be too low, and by what part a and b may be off."""
    rows = dictionary.D.shape[0]
    widest = max(part.shape[1] for part in dictionary.parts)
    arithmetic = max(block.error for block in factors) + 4 * (rows + widest) * widest * DOUBLE
    # Blocks that share a line before D is rounded must not get a guarantee from that rounding.
    coherence_error = 2 * arithmetic + 4 * rows * dictionary.precision
    with np.errstate(divide="ignore"):
        condition = 1 if reconstructed else max(block.S.max() / block.S.min() for block in factors)
    return coherence_error, min(arithmetic * np.sqrt(max(rows, widest)) * condition, 1)

"""Elhamifar and Vidal's guarantee: if (b/a)·ζ_k + ζ_(k−1) < 1, the exact form recovers any X built from k blocks."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bgsc._arguments import _inputs, _labels
from bgsc._arguments._precision import DOUBLE
from bgsc._display._notebook import card
from bgsc._display._wording import counted, printable, with_caveats
from bgsc.verification._theory._dictionary import Dictionary, Factors
from bgsc.verification._theory._isometry import Isometry, bounds, usable
from bgsc.verification._theory._pairs import descending_rows

TRUNCATED = (
    "A block's atoms are dependent to within rounding, and were truncated to their numerical rank. The guarantee holds "
    "for the truncated blocks, and not for an X that uses a dropped direction."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Guarantee:
    """The result of `guarantee`: how many active blocks are sure to be recovered.

    Attributes:
        k: If X is built from at most k blocks, the exact form recovers each block's part D_bC_b. 0 means no guarantee.
        reason: Why k is no larger, in one sentence.
        a: A proved lower bound on the constant a of `Isometry`, or NaN if it is not defined.
        b: A proved upper bound on the constant b of `Isometry`, or NaN if it is not defined.
        cumulative: The cumulative coherences ζ_0, ζ_1, …, over the blocks that are not zero or excluded.
        caveats: A sentence if rank truncation changed a block. With no caveat, the guarantee holds for D exactly as
            given.
    """

    k: int
    reason: str
    a: float
    b: float
    cumulative: np.ndarray = field(repr=False)
    caveats: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return printable(f"Guarantee(k={self.k}: {with_caveats(self.reason, self.caveats)})")

    def _repr_html_(self) -> str:
        facts = {"reason": self.reason, "caveats": "\n".join(self.caveats), "a, b": f"{self.a:.6g}, {self.b:.6g}"}
        title = f"Guarantee: every signal made of {counted(self.k, 'block')} is recovered"
        return card(title if self.k else "No guarantee", facts)


def guarantee(
    D: Any,
    blocks: ArrayLike,
    *,
    p: float = 2,
    reconstructed: bool = False,
    weights: ArrayLike | None = None,
    group_size: int = 1,
) -> Guarantee:
    """Find the largest k for which the exact form is sure to recover every X that is built from k blocks.

    The condition is Elhamifar and Vidal's, (b/a)·ζ_k + ζ_(k−1) < 1, with ζ from `coherence`, and a and b from
    `isometry`. It is sufficient but not necessary. To test one given signal, use `certify_recovery`.

    Args:
        D: The dictionary, rows × atoms, dense or sparse. The guarantee covers complex signals if D is complex or p = 2.
            For complex signals at other p, pass a real D as `D.astype(complex)`.
        blocks: A block size, or one label for each atom.
        p: The norm of each block in the penalty.
        reconstructed: Whether the penalty is on D_bC_b, and not on C_b.
        weights: One weight for each block. An unpenalised block leaves no guarantee.
        group_size: The number s of signals in a group. It multiplies b/a by s^|1/p − 1/2|, except at p = 1, where the
            problem separates by signal.

    Returns:
        A `Guarantee`, with that `k`.
    """
    dictionary = Dictionary.of(D, blocks)
    p = _inputs.exponent(p)
    s = _inputs.count("group_size", group_size)
    weights = _inputs.block_weights(_labels.by_block("weights", weights, dictionary.partition), len(dictionary.parts))
    reconstructed = _inputs.flag("reconstructed", reconstructed)
    pairwise = dictionary.subspace_coherences
    used = usable(dictionary, weights)
    zeta = _cumulative_coherences(pairwise, used)
    if not used.size or not weights[used].all():
        cause = "a block is unpenalised" if used.size else "every block is zero or excluded"
        return Guarantee(k=0, reason=f"No guarantee applies: {cause}.", a=np.nan, b=np.nan, cumulative=zeta)

    factors = [dictionary.factors[label] for label in used]
    coherence_error, constant_error = _errors(dictionary, factors, reconstructed)
    a, b = _group_constants(bounds(dictionary, weights, p, reconstructed), constant_error, p, s)
    k = _largest_k(zeta, coherence_error, a, b)
    is_truncated = _is_truncated(factors)
    return Guarantee(
        k=k,
        reason=_reason(k, zeta, a, b, is_truncated),
        a=a,
        b=b,
        cumulative=zeta,
        caveats=(TRUNCATED,) if is_truncated else (),
    )


def _cumulative_coherences(pairwise: np.ndarray, used: np.ndarray) -> np.ndarray:
    """ζ_0, …, ζ_B for the B blocks that are used: ζ_k is the largest sum of k entries of one row."""
    zeta = np.zeros(len(used) + 1)
    for row in descending_rows(pairwise, used):
        zeta[1:] = np.maximum(zeta[1:], row.cumsum())
    return zeta


def _group_constants(constants: Isometry, relative_error: float, p: float, s: int) -> tuple[float, float]:
    """A lower bound on a and an upper bound on b, for a group of s signals."""
    lift_factor = 1 if p == 1 else s ** (1 / 2 - 1 / p)
    a = constants.a.lower * min(lift_factor, 1) * max(1 - relative_error, 0)
    b = constants.b.upper * max(lift_factor, 1) * (1 + relative_error)
    return a, b


def _is_truncated(factors: list[Factors]) -> bool:
    return any(piece.is_changed for block in factors for piece in block.pieces)


def _largest_k(zeta: np.ndarray, coherence_error: float, a: float, b: float) -> int:
    """The largest k with (b/a)·ζ_k + ζ_(k−1) < 1, even if every coherence is too low by its error."""
    n_blocks = len(zeta) - 1
    terms = np.minimum(np.arange(len(zeta)), n_blocks - 1)
    upper = zeta + coherence_error * terms
    holds = (upper[:-1] < 1) & (b * upper[1:] <= a * (1 - upper[:-1]))
    return int(np.count_nonzero(holds))


def _reason(k: int, zeta: np.ndarray, a: float, b: float, is_truncated: bool) -> str:
    recovery = "Recovery, with blocks truncated to their numerical rank," if is_truncated else "Recovery"
    if k == len(zeta) - 1:
        return f"{recovery} is guaranteed for all {k} blocks at once."
    start = f"{recovery} is guaranteed for up to k = {k} blocks" if k else "No guarantee applies"
    value = b / a * zeta[k + 1] + zeta[k] if a else np.inf
    return f"{start}: at k = {k + 1}, (b/a)·ζ_k + ζ_(k−1) is {value:.6g}, which is not safely below 1."


def _errors(dictionary: Dictionary, factors: list[Factors], reconstructed: bool) -> tuple[float, float]:
    """By how much a coherence may be too low, and by what part a and b may be off."""
    reals_per_entry = 2 if dictionary.is_complex else 1
    rows = reals_per_entry * dictionary.D.shape[0]
    widest = reals_per_entry * max(part.shape[1] for part in dictionary.parts)
    rounding_error = max(block.error for block in factors) + 4 * (rows + widest) * widest * DOUBLE
    # Blocks that share a line before D is rounded must not get a guarantee from that rounding.
    coherence_error = 2 * rounding_error + 4 * rows * dictionary.precision
    with np.errstate(divide="ignore"):
        condition = 1 if reconstructed else max(block.S.max() / block.S.min() for block in factors)
    return coherence_error, min(rounding_error * np.sqrt(max(rows, widest)) * condition, 1)

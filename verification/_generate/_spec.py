"""What generated problems are made of, and the words with which a solver says what it supports."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from bgsc import InputError

WIDENING = frozenset({"groups", "weights", "reconstructed", "exact", "bounded", "p1", "any-p"})
FURTHER = frozenset({"l1", "ridge", "nonnegative", "intercept", "fit-weights", "complex", "sparse"})
NARROWING = frozenset({"only-equal-blocks", "only-lasso"})
GENERATORS = st.integers(0, 2**32 - 1).map(np.random.default_rng)
SCALES = st.just(1.0) | st.sampled_from([1e-8, 1e8]) | st.integers(-8, 8).map(lambda k: 10.0**k)
FIT_SCALES = st.sampled_from([1.0, 1.0, 1e-4, 1e4])
LAMS = st.sampled_from([0.5, 0.1, 0.9, 0.01, 1e-3, 1e-4, 0.999, 1.0, 1.5]) | st.floats(0.02, 0.8)
KINDS = ("generic", "rank-deficient", "repeated", "nearly parallel", "zero", "orthonormal", "uneven atoms")


class ProblemSpec(NamedTuple):
    """The choices for each part of a problem, as a tuple, a range or a strategy. The defaults are the hardest."""

    rows: range = range(1, 11)
    n_blocks: range = range(1, 8)
    sizes: range = range(1, 6)
    n_groups: range = range(1, 4)
    group_sizes: tuple[int, ...] = (1, 2, 3, 6)
    kinds: tuple[str, ...] = KINDS
    angles: tuple[float, ...] = (1e-1, 1e-2, 1e-3, 1e-4)
    signals: tuple[str, ...] = ("noise", "planted", "planted and noise", "planted", "noise", "zero")
    weights: tuple[float, ...] = (1, 2, 0.5, 0, np.inf, 0.03, 30)
    D_scales: st.SearchStrategy[float] = SCALES
    X_scales: st.SearchStrategy[float] = SCALES
    lams: st.SearchStrategy[float] = LAMS  # λ over λ_max
    # Where ε lies between the least residual and the largest that matters.
    bounds: tuple[float, ...] = (0.5, 0.1, 0.9, 1e-2, 1e-4, 0.999, 1.5)
    terms: frozenset[str] = FURTHER  # the further words that may be mixed in
    has_term: st.SearchStrategy[bool] = st.booleans()
    amounts: tuple[float, ...] = (0.5, 0.1, 2, 0.01, 30)  # of τ and ρ: about their term over a block's norm
    offsets: tuple[float, ...] = (1, 10, 0, 1e3)  # of the signals, over their largest entry
    fit_weights: tuple[str, ...] = ("uneven", "missing", "uneven and missing")
    fit_scales: st.SearchStrategy[float] = FIT_SCALES
    always: frozenset[str] = frozenset()  # a widening or further word, "penalised", "uneven" or "scattered"


def normal(rng: np.random.Generator, shape: tuple[int, ...], is_complex: bool) -> np.ndarray:
    """Standard normal numbers, real or complex."""
    real = rng.normal(size=shape)
    return (real + 1j * rng.normal(size=shape)) / np.sqrt(2) if is_complex else real


def words(supports: Iterable[str]) -> frozenset[str]:
    """`supports` as a set of known words."""
    chosen = frozenset([supports] if isinstance(supports, str) else supports or ())
    known = WIDENING | FURTHER | NARROWING
    if unknown := sorted(map(repr, chosen - known)):
        raise InputError(f"supports has the unknown word {unknown[0]}. Use {', '.join(sorted(known))}.")
    return chosen


def applies(features: frozenset[str] | set[str], supports: frozenset[str]) -> bool:
    """Whether a solver claims to take problems with all of these features."""
    claimed = {"penalised", *supports}
    if not supports & NARROWING:
        claimed |= {"uneven", "scattered"}
    if "only-lasso" not in supports:
        claimed |= {"blocks"}
    return features <= claimed

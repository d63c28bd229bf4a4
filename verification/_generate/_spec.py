"""What generated problems are made of, and the words with which a solver says what it supports."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from bgsc import InputError

WIDENING = frozenset({"groups", "weights", "reconstructed", "exact", "bounded", "p1", "any-p"})
FURTHER = frozenset({"l1", "ridge", "nonnegative", "intercept", "fit-weights", "complex", "sparse"})
LOSSES = frozenset({"logistic", "multinomial", "poisson"})
EQUAL_BLOCKS = frozenset({"only-equal-blocks", "only-lasso"})
NARROWING = EQUAL_BLOCKS | {"only-identity", "no-penalised"}

BOOLEANS = (False, True)
SCALES = (1.0,) * 16 + (1e-8, 1e8) * 8 + tuple(10.0**k for k in range(-8, 9))
FIT_SCALES = (1.0, 1.0, 1e-4, 1e4)
LAMS = (0.5, 0.1, 0.9, 0.01, 1e-3, 1e-4, 0.999, 1.0, 1.5) * 9 + tuple(k / 100 for k in range(2, 81))
KINDS = ("generic", "rank-deficient", "repeated", "nearly parallel", "zero", "orthonormal", "uneven atoms")

T = TypeVar("T")


class Choose(Protocol):
    """Picks one of some options, of which the first is the simplest. Hypothesis may do it, or a seeded generator."""

    def __call__(self, options: Sequence[T], /) -> T: ...


class ProblemSpec(NamedTuple):
    """The choices for each part of a problem, as a tuple or a range. The defaults are the hardest."""

    rows: Sequence[int] = range(1, 11)
    n_blocks: range = range(1, 8)
    sizes: range = range(1, 6)
    n_groups: range = range(1, 4)
    group_sizes: tuple[int, ...] = (1, 2, 3, 6)
    kinds: tuple[str, ...] = KINDS
    is_square: tuple[bool, ...] = (False,)
    orders: tuple[str, ...] = ("random",)  # of the atoms of scattered blocks
    # The names in `_structures.py`. An empty one stands for none.
    entries: tuple[str, ...] = ("normal",)  # of D and of the noise in X
    structures: tuple[str, ...] = ("",)
    light_structures: tuple[str, ...] = ("",)  # a second one for D, and one for X
    flaws: tuple[str, ...] = ("",)
    regularities: tuple[str, ...] = ("",)
    paddings: tuple[int, ...] = ()  # The problems get so many blocks, or atoms in one block, in turn.
    angles: tuple[float, ...] = (1e-1, 1e-2, 1e-3, 1e-4)
    signals: tuple[str, ...] = ("noise", "planted", "planted and noise", "planted", "noise", "zero")
    weights: tuple[float, ...] = (1, 2, 0.5, 0, np.inf, 0.03, 30)
    D_scales: tuple[float, ...] = SCALES
    X_scales: tuple[float, ...] = SCALES
    lams: tuple[float, ...] = LAMS  # λ over λ_max
    has_round_lam: tuple[bool, ...] = (False,)  # With whole entries, it may then tie with a block's correlation.
    # Where ε lies between the least residual and the largest that matters.
    bounds: tuple[float, ...] = (0.5, 0.1, 0.9, 1e-2, 1e-4, 0.999, 1.5)
    terms: frozenset[str] = FURTHER  # the further words that may be mixed in
    has_term: tuple[bool, ...] = BOOLEANS
    amounts: tuple[float, ...] = (0.5, 0.1, 2, 0.01, 30)  # of τ and ρ: about their term over a block's norm
    offsets: tuple[float, ...] = (1, 10, 0, 1e3)  # of the signals, over their largest entry
    fit_weights: tuple[str, ...] = ("uneven", "missing", "uneven and missing")
    fit_scales: tuple[float, ...] = FIT_SCALES
    strengths: tuple[float, ...] = (2, 0.5, 30, 8)  # the spread of η. At 30 the labels are nearly separated.
    rarities: tuple[float, ...] = (0, 0, 3)  # by which the first signal's η is lowered
    trials: tuple[int, ...] = (1, 1, 1, 4)  # behind each label
    counts: tuple[float, ...] = (3, 0.3, 100, 1e6)  # about their mean
    any_shape: bool = True  # whether one signal is a vector or a column by chance, and not by "groups" in `supports`
    # Widening or further words, "penalised", "uneven", "scattered", "any D", "vector", "a loss", "hidden block",
    # "one block padded" or "fair".
    always: frozenset[str] = frozenset()


def normal(rng: np.random.Generator, shape: tuple[int, ...], is_complex: bool) -> np.ndarray:
    """Standard normal numbers, real or complex."""
    real = rng.normal(size=shape)
    return (real + 1j * rng.normal(size=shape)) / np.sqrt(2) if is_complex else real


def words(supports: Iterable[str]) -> frozenset[str]:
    """`supports` as a set of known words."""
    chosen = frozenset([supports] if isinstance(supports, str) else supports or ())
    known = WIDENING | FURTHER | NARROWING | LOSSES | {"squares", "offset"}
    if unknown := sorted(map(repr, chosen - known)):
        raise InputError(f"supports has the unknown word {unknown[0]}. Use {', '.join(sorted(known))}.")
    if "no-penalised" in chosen and not chosen & {"exact", "bounded"}:
        raise InputError("With no-penalised, supports must also name the form that is solved: exact, bounded, or both.")
    if "squares" not in losses_of(chosen) and (others := chosen & {"exact", "bounded", "complex", "only-identity"}):
        raise InputError(f"{min(others)} goes only with the loss squares. Add that word to supports, or leave it out.")
    return chosen


def losses_of(supports: frozenset[str]) -> list[str]:
    """A solver that names no loss takes squares."""
    return sorted(supports & (LOSSES | {"squares"}), reverse=True) or ["squares"]


def applies(features: frozenset[str] | set[str], supports: frozenset[str]) -> bool:
    """Whether a solver claims to take problems with all of these features."""
    claimed = {"vector", "fair", *supports, *losses_of(supports), *["a loss"] * bool(supports & LOSSES)}
    if "squares" in claimed:
        claimed |= {"hidden block"}
    if "no-penalised" not in supports:
        claimed |= {"penalised"}
    if "only-identity" not in supports:
        claimed |= {"any D"}
    if not supports & EQUAL_BLOCKS:
        claimed |= {"uneven", "scattered", "one block padded"}
    if "only-lasso" not in supports:
        claimed |= {"blocks"}
    return features <= claimed

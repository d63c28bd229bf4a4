"""Hypothesis strategies that construct hard problems on purpose.

Hypothesis draws the structure (sizes, ranks, angles, scales), so a failure shrinks to a small and plain problem. The
numbers within that structure come from a generator seeded by one more draw.
"""

from collections.abc import Iterable

import numpy as np
from hypothesis import strategies as st
from scipy.linalg import hadamard, orth

from bgsc import InputError, Problem

__all__ = ["dictionaries", "incoherent_dictionaries", "problems"]

WIDENING = frozenset({"groups", "weights", "reconstructed", "exact", "bounded", "p1", "any-p"})
NARROWING = frozenset({"only-equal-blocks", "only-lasso"})

_BLOCK_KINDS = ("generic", "rank-deficient", "repeated", "nearly parallel", "zero", "orthonormal", "uneven atoms")
_generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)
_scales = st.just(1.0) | st.sampled_from([1e-8, 1e8]) | st.integers(-8, 8).map(lambda k: 10.0**k)
_lam_fractions = st.sampled_from([0.5, 0.1, 0.9, 0.01, 1e-3, 1e-4, 0.999, 1.0, 1.5]) | st.floats(0.02, 0.8)
_bound_fractions = st.sampled_from([0.5, 0.1, 0.9, 1e-2, 1e-4, 0.999, 1.5])


def words(supports: Iterable[str]) -> frozenset[str]:
    """`supports` as a set of known words."""
    chosen = frozenset([supports] if isinstance(supports, str) else supports)
    if unknown := sorted(map(repr, chosen - WIDENING - NARROWING)):
        raise InputError(f"supports has the unknown word {unknown[0]}. Use {', '.join(sorted(WIDENING | NARROWING))}.")
    return chosen


@st.composite
def dictionaries(draw: st.DrawFn, supports: Iterable[str] = ()) -> tuple[np.ndarray, np.ndarray]:
    """A dictionary D, and its block labels 0, 1, ….

    Blocks may be uneven, scattered, rank-deficient, repeated, zero, or at an angle as small as 1e-4 to another, and
    the whole is scaled by 1e-8 to 1e8. With "only-equal-blocks" in `supports` the blocks are consecutive and of one
    size, and with "only-lasso" they are single atoms.
    """
    supports = words(supports)
    rng, rows = draw(_generators), draw(st.integers(1, 10))
    size = 1 if "only-lasso" in supports else draw(st.integers(1, 4))
    uneven = not supports & NARROWING and draw(st.booleans())
    parts: list[np.ndarray] = []
    for _ in range(draw(st.integers(1, 7))):
        parts.append(_block(draw, rng, rows, draw(st.integers(1, 5)) if uneven else size, parts))
    labels = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
    scattered = not supports & NARROWING and draw(st.booleans())
    order = rng.permutation(len(labels)) if scattered else np.arange(len(labels))
    return draw(_scales) * np.hstack(parts)[:, order], labels[order]


@st.composite
def incoherent_dictionaries(draw: st.DrawFn) -> tuple[np.ndarray, np.ndarray]:
    """A dictionary with more atoms than rows and a mutual subspace coherence of at most 0.36, and its block labels.

    It is the identity beside part of a Hadamard basis. Its blocks may be skewed or given a dependent atom, and the
    whole is rotated, shuffled and scaled.
    """
    rng, (rows, size) = draw(_generators), draw(st.sampled_from([(16, 1), (32, 2), (32, 1), (16, 2), (64, 2)]))
    extra = size * draw(st.integers(1, rows // size))
    parts = np.split(np.hstack([np.eye(rows), hadamard(rows)[:, :extra] / np.sqrt(rows)]), (rows + extra) // size, 1)
    skew, dependent = draw(st.sampled_from([0, 0.03, 0.1])), draw(st.booleans())
    parts = [part + skew * part @ rng.uniform(-1, 1, (size, size)) for part in parts]
    parts[0] = np.hstack([parts[0], 0.1 * parts[0][:, : int(dependent)]])
    labels = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
    turn = np.linalg.qr(rng.normal(size=(rows, rows)))[0] if draw(st.booleans()) else np.eye(rows)
    order = rng.permutation(len(labels))
    return draw(_scales) * turn @ np.hstack(parts)[:, order], labels[order]


@st.composite
def problems(draw: st.DrawFn, supports: Iterable[str] = ()) -> Problem:
    """A feasible `Problem` over one of `dictionaries`, with λ from 1e-4·λ_max to past λ_max.

    By default it is a plain group lasso: penalised, p = 2, one signal. Each word in `supports` widens that: "groups",
    "weights", "reconstructed", "exact", "bounded", "p1" and "any-p". "only-equal-blocks" and "only-lasso" narrow it.
    """
    supports = words(supports)
    D, blocks = draw(dictionaries(supports))
    rng = draw(_generators)
    form = draw(st.sampled_from(["penalised", *sorted(supports & {"bounded", "exact"}, reverse=True)]))
    p = draw(st.sampled_from([2.0] + [1.0] * ("p1" in supports) + [np.inf, 1.5, np.pi] * ("any-p" in supports)))
    reconstructed = "reconstructed" in supports and draw(st.booleans())
    weights = np.ones(blocks.max() + 1)
    if "weights" in supports and draw(st.booleans()):
        weights = np.array([draw(st.sampled_from([1, 2, 0.5, 0, np.inf, 0.03, 30])) for _ in weights], dtype=float)
    groups = np.zeros(1, dtype=int)
    if "groups" in supports:
        sizes = draw(st.lists(st.sampled_from([1, 2, 3, 6]), min_size=1, max_size=3))
        groups = np.repeat(np.arange(len(sizes)), sizes)
        groups = rng.permutation(groups) if draw(st.booleans()) else groups

    usable = D * np.isfinite(weights)[blocks]
    X = _signals(draw, rng, usable, blocks, groups, within_reach=form == "exact")
    problem = Problem(D, X, blocks=blocks, groups=groups, p=p, reconstructed=reconstructed, weights=weights)
    if form == "penalised":
        return problem.replace(lam=draw(_lam_fractions) * _lam_scale(problem))
    if form == "bounded":
        # From the least residual that any coefficients leave, to past the one that the unpenalised blocks leave.
        least, most = (_largest_group(_outside(A, X), groups) for A in (usable, D[:, weights[blocks] == 0]))
        room = most - least if most - least > 1e-6 * _largest_group(X, groups) else _largest_group(X, groups)
        return problem.replace(max_residual=least + draw(_bound_fractions) * room)
    return problem


def _block(draw: st.DrawFn, rng: np.random.Generator, rows: int, size: int, earlier: list[np.ndarray]) -> np.ndarray:
    kind = draw(st.sampled_from(_BLOCK_KINDS))
    block = rng.normal(size=(rows, size)) / np.sqrt(rows)
    if kind == "rank-deficient":
        rank = draw(st.integers(1, max(1, size - 1)))
        return block[:, :rank] @ rng.normal(size=(rank, size))
    if kind in ("repeated", "nearly parallel") and earlier:
        twin = earlier[draw(st.integers(0, len(earlier) - 1))]
        twin = twin[:, np.arange(size) % twin.shape[1]]
        angle = 0 if kind == "repeated" else draw(st.sampled_from([1e-1, 1e-2, 1e-3, 1e-4]))
        return twin + angle * block * np.linalg.norm(twin, axis=0)
    if kind == "orthonormal" and size <= rows:
        return np.linalg.qr(block)[0]
    if kind == "uneven atoms":
        return block * 10 ** rng.uniform(-1, 1, size)
    return 0 * block if kind == "zero" else block


def _signals(
    draw: st.DrawFn, rng: np.random.Generator, D: np.ndarray, blocks: np.ndarray, groups: np.ndarray, within_reach: bool
) -> np.ndarray:
    """Each group is noise, a few planted blocks with or without noise, or zero. One signal may come as a vector."""
    X = np.zeros((len(D), len(groups)))
    for group in range(groups.max() + 1):
        kind = draw(st.sampled_from(["noise", "planted", "planted and noise", "planted", "noise", "zero"]))
        shape = (len(D), np.count_nonzero(groups == group))
        noise = rng.normal(size=shape)
        if within_reach:
            noise -= _outside(D, noise)
        used = np.isin(blocks, rng.choice(blocks, draw(st.integers(1, 3))))
        planted = D[:, used] @ rng.normal(size=(used.sum(), shape[1])) / (np.abs(D).max() or 1)
        mixtures = {"noise": noise, "planted": planted, "planted and noise": planted + 0.01 * noise, "zero": 0}
        X[:, groups == group] = mixtures[kind]
    X *= draw(_scales)
    return X[:, 0] if len(groups) == 1 and draw(st.booleans()) else X


def _outside(A: np.ndarray, X: np.ndarray) -> np.ndarray:
    basis = orth(A)
    return X - basis @ (basis.T @ X)


def _largest_group(X: np.ndarray, groups: np.ndarray) -> float:
    return float(np.sqrt(np.bincount(groups, (X.reshape(len(X), -1) ** 2).sum(axis=0)).max()))


def _lam_scale(problem: Problem) -> float:
    """λ_max, or an upper bound for the reconstructed penalty at p ≠ 2. Where λ_max is zero, that of X itself, or 1."""
    D, blocks, weights = problem.D, problem.blocks, problem.weights
    X = problem.X.reshape(len(D), -1)
    q = np.inf if problem.p == 1 else 1 / (1 - 1 / problem.p)

    def largest_score(R: np.ndarray) -> float:
        scores = [0.0]
        for b in np.flatnonzero(weights > 0):
            block = D[:, blocks == b]
            seen = R - _outside(block, R) if problem.reconstructed else block.T @ R
            scores += [
                np.linalg.norm(seen[:, problem.groups == g].ravel(), q) / weights[b] for g in set(problem.groups)
            ]
        return max(scores)

    lam_max, plain = largest_score(_outside(D[:, weights[blocks] == 0], X)), largest_score(X)
    return lam_max if lam_max > 1e-9 * plain else plain or 1.0

"""Construct problems to a recipe. The default recipe is as hard as we can make it."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st
from scipy.linalg import orth

from bgsc import InputError, Problem
from bgsc.verification._certificates._arithmetic._norms import conjugate

WIDENING = frozenset({"groups", "weights", "reconstructed", "exact", "bounded", "p1", "any-p"})
NARROWING = frozenset({"only-equal-blocks", "only-lasso"})
GENERATORS = st.integers(0, 2**32 - 1).map(np.random.default_rng)
SCALES = st.just(1.0) | st.sampled_from([1e-8, 1e8]) | st.integers(-8, 8).map(lambda k: 10.0**k)
KINDS = ("generic", "rank-deficient", "repeated", "nearly parallel", "zero", "orthonormal", "uneven atoms")


class Recipe(NamedTuple):
    """What problems are made of. A tuple is a menu, and a range of whole numbers is one too."""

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
    # λ over λ_max, and where ε lies between the least residual and the largest that matters.
    lams: st.SearchStrategy[float] = st.sampled_from([0.5, 0.1, 0.9, 0.01, 1e-3, 1e-4, 0.999, 1.0, 1.5]) | st.floats(
        0.02, 0.8
    )
    bounds: tuple[float, ...] = (0.5, 0.1, 0.9, 1e-2, 1e-4, 0.999, 1.5)
    always: frozenset[str] = frozenset()  # a widening word, "penalised", "uneven" or "scattered"


def words(supports: Iterable[str]) -> frozenset[str]:
    """`supports` as a set of known words."""
    chosen = frozenset([supports] if isinstance(supports, str) else supports or ())
    if unknown := sorted(map(repr, chosen - WIDENING - NARROWING)):
        raise InputError(f"supports has the unknown word {unknown[0]}. Use {', '.join(sorted(WIDENING | NARROWING))}.")
    return chosen


@st.composite
def dictionaries(draw: st.DrawFn, recipe: Recipe, supports: frozenset[str]) -> tuple[np.ndarray, np.ndarray]:
    def has(feature: str) -> bool:
        return not supports & NARROWING and (feature in recipe.always or draw(st.booleans()))

    rng, rows, sizes = draw(GENERATORS), draw(st.sampled_from(recipe.rows)), st.sampled_from(recipe.sizes)
    size, uneven = 1 if "only-lasso" in supports else draw(sizes), has("uneven")
    parts: list[np.ndarray] = []
    for _ in range(draw(st.sampled_from(recipe.n_blocks))):
        parts.append(_block(draw, recipe, rng.normal(size=(rows, draw(sizes) if uneven else size)), rng, parts))
    labels = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
    order = rng.permutation(len(labels)) if has("scattered") else np.arange(len(labels))
    return draw(recipe.D_scales) * np.hstack(parts)[:, order], labels[order]


@st.composite
def problems(draw: st.DrawFn, recipe: Recipe, supports: frozenset[str]) -> Problem:
    def one_of(plain: str, *others: str) -> str:
        menu = [plain, *(word for word in others if word in supports)]
        return draw(st.sampled_from([word for word in menu if word in recipe.always] or menu))

    D, blocks = draw(dictionaries(recipe, supports))
    (rng,) = draw(GENERATORS).spawn(1)  # Hypothesis likes to repeat a seed, which would make the noise an atom.
    form = one_of("penalised", "bounded", "exact")
    p = draw(st.sampled_from({"": [2.0], "p1": [1.0], "any-p": [np.inf, 1.5, np.pi]}[one_of("", "p1", "any-p")]))
    reconstructed, weights = bool(one_of("", "reconstructed")), np.ones(blocks.max() + 1)
    if one_of("", "weights"):
        weights = np.array([draw(st.sampled_from(recipe.weights)) for _ in weights], dtype=float)
    groups = np.zeros(1, dtype=int)
    if "groups" in supports:
        sizes = draw(
            st.lists(st.sampled_from(recipe.group_sizes), min_size=recipe.n_groups[0], max_size=recipe.n_groups[-1])
        )
        groups = np.repeat(np.arange(len(sizes)), sizes)
        groups = rng.permutation(groups) if draw(st.booleans()) else groups

    usable = D * np.isfinite(weights)[blocks]
    X = _signals(draw, recipe, rng, usable, blocks, groups, within_reach=form == "exact")
    problem = Problem(D, X, blocks=blocks, groups=groups, p=p, reconstructed=reconstructed, weights=weights)
    if form == "penalised":
        return problem.replace(lam=draw(recipe.lams) * _lam_scale(problem))
    if form == "bounded":
        # From the least residual that any coefficients leave, to past the one that the unpenalised blocks leave.
        least, most = (_largest_group(_outside(A, X), groups) for A in (usable, D[:, weights[blocks] == 0]))
        room = most - least if most - least > 1e-6 * _largest_group(X, groups) else _largest_group(X, groups)
        return problem.replace(max_residual=least + draw(st.sampled_from(recipe.bounds)) * room)
    return problem


def _block(
    draw: st.DrawFn, recipe: Recipe, noise: np.ndarray, rng: np.random.Generator, earlier: list[np.ndarray]
) -> np.ndarray:
    kind, (rows, size) = draw(st.sampled_from(recipe.kinds)), noise.shape
    block = noise / np.sqrt(rows)
    if kind == "rank-deficient":
        rank = draw(st.integers(1, max(1, size - 1)))
        return block[:, :rank] @ rng.normal(size=(rank, size))
    if kind in ("repeated", "nearly parallel") and earlier:
        twin = earlier[draw(st.integers(0, len(earlier) - 1))]
        twin = twin[:, np.arange(size) % twin.shape[1]]
        angle = 0 if kind == "repeated" else draw(st.sampled_from(recipe.angles))
        return twin + angle * block * np.linalg.norm(twin, axis=0)
    if kind == "coherent":  # as images are, which all share their mean
        return 0.3 * block + 1 / np.sqrt(rows)
    if kind == "orthonormal" and size <= rows:
        return np.linalg.qr(block)[0]
    if kind == "uneven atoms":
        return block * 10 ** rng.uniform(-1, 1, size)
    if kind == "a zero atom":
        return block * (np.arange(size) != rng.integers(size))
    return 0 * block if kind == "zero" else block


def _signals(
    draw: st.DrawFn,
    recipe: Recipe,
    rng: np.random.Generator,
    D: np.ndarray,
    blocks: np.ndarray,
    groups: np.ndarray,
    within_reach: bool,
) -> np.ndarray:
    """Each group is noise, a few planted blocks with or without noise, or zero. One signal may come as a vector."""
    X = np.zeros((len(D), len(groups)))
    for group in range(groups.max() + 1):
        kind = draw(st.sampled_from(recipe.signals))
        shape = (len(D), np.count_nonzero(groups == group))
        noise = rng.normal(size=shape)
        if within_reach:
            noise -= _outside(D, noise)
        used = np.isin(blocks, rng.choice(blocks, draw(st.integers(1, 3))))
        planted = D[:, used] @ rng.normal(size=(used.sum(), shape[1])) / (np.abs(D).max() or 1)
        mixtures = {"noise": noise, "planted": planted, "planted and noise": planted + 0.01 * noise, "zero": 0}
        X[:, groups == group] = mixtures[kind]
    X *= draw(recipe.X_scales)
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
    q = conjugate(problem.p)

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

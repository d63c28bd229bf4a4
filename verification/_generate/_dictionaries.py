"""Draw a dictionary to a specification, one block at a time."""

import numpy as np
from scipy.fft import dct

from bgsc.verification._generate._spec import BOOLEANS, EQUAL_BLOCKS, Choose, ProblemSpec, normal, small_integers

DENSITY = 0.2  # of a sparse block, beside the one entry that each atom has


def dictionary(
    choose: Choose,
    spec: ProblemSpec,
    rng: np.random.Generator,
    supports: frozenset[str],
    terms: frozenset[str] = frozenset(),
) -> tuple[np.ndarray, np.ndarray]:
    """D as an array, and one label per atom. `terms` may ask for it to be "complex" or "sparse"."""

    def has(feature: str) -> bool:
        return not supports & EQUAL_BLOCKS and (feature in spec.always or choose(BOOLEANS))

    rows = choose(spec.rows)
    common_size = 1 if "only-lasso" in supports else choose(spec.sizes)
    uneven = has("uneven")
    parts: list[np.ndarray] = []
    for _ in range(choose(spec.n_blocks)):
        size = choose(spec.sizes) if uneven else common_size
        parts.append(_block(choose, spec, rng, (rows, size), parts, terms))
    labels = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
    order = rng.permutation(len(labels)) if has("scattered") else np.arange(len(labels))
    if "only-identity" in supports:
        return np.eye(len(labels)), labels[order]
    D = choose(spec.D_scales) * np.hstack(parts)
    return D[:, order], labels[order]


def _block(
    choose: Choose,
    spec: ProblemSpec,
    rng: np.random.Generator,
    shape: tuple[int, int],
    earlier: list[np.ndarray],
    terms: frozenset[str],
) -> np.ndarray:
    kind = choose(spec.kinds)
    rows, size = shape
    block = normal(rng, shape, "complex" in terms) / np.sqrt(rows)
    if "sparse" in terms:
        is_kept = (rng.random(shape) < DENSITY) | (np.arange(rows)[:, None] == rng.integers(rows, size=size))
        block = block * is_kept * np.sqrt(rows / is_kept.sum(axis=0))
        kind = "generic" if kind in ("coherent", "orthonormal") else kind  # They would fill it in.
    if kind == "rank-deficient":
        rank = choose(range(1, max(2, size)))
        return block[:, :rank] @ normal(rng, (rank, size), "complex" in terms)
    if kind in ("repeated", "nearly parallel") and earlier:
        original = earlier[choose(range(len(earlier)))]
        original = original[:, np.arange(size) % original.shape[1]]
        angle = 0 if kind == "repeated" else choose(spec.angles)
        return original + angle * block * np.linalg.norm(original, axis=0)
    if kind == "opposite" and earlier:
        return -earlier[-1][:, np.arange(size) % earlier[-1].shape[1]]
    if kind == "a constant atom" and not earlier:  # A second one would be a repeated atom.
        return np.where(np.arange(size) == rng.integers(size), 1 / np.sqrt(rows), block)
    if kind == "indicators":  # of a category's levels
        return 1.0 * (rng.permutation(rows)[:, None] % max(size, 2) == np.arange(size))
    if kind == "small integers":
        return small_integers(rng, shape)
    if kind == "cosines and spikes":
        first = sum(part.shape[1] for part in earlier)
        return np.hstack([dct(np.eye(rows), norm="ortho"), np.eye(rows)])[:, (first + np.arange(size)) % (2 * rows)]
    if kind == "coherent":  # as images are, which all share their mean
        return 0.3 * block + 1 / np.sqrt(rows)
    if kind == "orthonormal" and size <= rows:
        return np.linalg.qr(block).Q
    if kind == "uneven atoms":
        return block * 10 ** rng.uniform(-1, 1, size)
    if kind == "a zero atom":
        return block * (np.arange(size) != rng.integers(size))
    return 0 * block if kind == "zero" else block

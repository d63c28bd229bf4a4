"""Draw a dictionary to a specification: block by block, and then with a structure as a whole."""

from collections.abc import Callable, Iterable

import numpy as np

from bgsc.verification._generate._spec import BOOLEANS, EQUAL_BLOCKS, Choose, ProblemSpec, normal
from bgsc.verification._generate._structures import structured, with_entries

DENSITY = 0.2  # of a sparse block, beside the one entry that each atom has
ORDERS: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray]] = {  # from the sorted labels
    "random": lambda labels, rng: rng.permutation(len(labels)),
    "in runs": lambda labels, rng: np.argsort(rng.permutation(labels.max() + 1)[labels], kind="stable"),
    "interleaved": lambda labels, rng: np.argsort(np.arange(len(labels)) - labels.searchsorted(labels), kind="stable"),
    "one moved": lambda labels, rng: np.argsort(np.arange(len(labels)) + 2.5 * (rng.random(len(labels)) < 0.2)),
}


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
    sizes: Iterable[int] = (choose(spec.sizes) if uneven else common_size for _ in range(choose(spec.n_blocks)))
    if choose(spec.is_square):
        sizes = list(sizes)
        rows = sum(sizes)
    parts: list[np.ndarray] = []
    for size in sizes:
        parts.append(_block(choose, spec, rng, (rows, size), parts, terms))
    labels = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
    order = ORDERS[choose(spec.orders)](labels, rng) if has("scattered") else np.arange(len(labels))
    if "only-identity" in supports:
        return np.eye(len(labels)), labels[order]
    D, labels = np.hstack(parts)[:, order], labels[order]
    if (entries := choose(spec.entries)) != "normal":
        D = with_entries(D * np.sqrt(rows), entries)
    D = structured(D, labels, rng, choose(spec.structures), choose(spec.light_structures), choose(spec.flaws))
    return choose(spec.D_scales) * D, labels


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
    if kind == "coherent":  # as images are, which all share their mean
        return 0.3 * block + 1 / np.sqrt(rows)
    if kind == "orthonormal" and size <= rows:
        return np.linalg.qr(block).Q
    if kind == "uneven atoms":
        return block * 10 ** rng.uniform(-1, 1, size)
    return 0 * block if kind == "zero" else block

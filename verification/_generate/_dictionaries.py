"""Draw a dictionary to a specification, one block at a time."""

import numpy as np
from hypothesis import strategies as st

from bgsc.verification._generate._spec import GENERATORS, NARROWING, ProblemSpec, normal

DENSITY = 0.2  # of a sparse block, beside the one entry that each atom has


@st.composite
def dictionaries(
    draw: st.DrawFn, spec: ProblemSpec, supports: frozenset[str], terms: frozenset[str] = frozenset()
) -> tuple[np.ndarray, np.ndarray]:
    """D as an array, and one label per atom. `terms` may ask for it to be "complex" or "sparse"."""

    def has(feature: str) -> bool:
        return not supports & NARROWING and (feature in spec.always or draw(st.booleans()))

    rng = draw(GENERATORS)
    rows = draw(st.sampled_from(spec.rows))
    sizes = st.sampled_from(spec.sizes)
    common_size = 1 if "only-lasso" in supports else draw(sizes)
    uneven = has("uneven")
    parts: list[np.ndarray] = []
    for _ in range(draw(st.sampled_from(spec.n_blocks))):
        size = draw(sizes) if uneven else common_size
        parts.append(_block(draw, spec, rng, (rows, size), parts, terms))
    labels = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
    order = rng.permutation(len(labels)) if has("scattered") else np.arange(len(labels))
    D = draw(spec.D_scales) * np.hstack(parts)
    return D[:, order], labels[order]


def _block(
    draw: st.DrawFn,
    spec: ProblemSpec,
    rng: np.random.Generator,
    shape: tuple[int, int],
    earlier: list[np.ndarray],
    terms: frozenset[str],
) -> np.ndarray:
    kind = draw(st.sampled_from(spec.kinds))
    rows, size = shape
    block = normal(rng, shape, "complex" in terms) / np.sqrt(rows)
    if "sparse" in terms:
        is_kept = (rng.random(shape) < DENSITY) | (np.arange(rows)[:, None] == rng.integers(rows, size=size))
        block = block * is_kept * np.sqrt(rows / is_kept.sum(axis=0))
        kind = "generic" if kind in ("coherent", "orthonormal") else kind  # They would fill it in.
    if kind == "rank-deficient":
        rank = draw(st.integers(1, max(1, size - 1)))
        return block[:, :rank] @ normal(rng, (rank, size), "complex" in terms)
    if kind in ("repeated", "nearly parallel") and earlier:
        original = earlier[draw(st.integers(0, len(earlier) - 1))]
        original = original[:, np.arange(size) % original.shape[1]]
        angle = 0 if kind == "repeated" else draw(st.sampled_from(spec.angles))
        return original + angle * block * np.linalg.norm(original, axis=0)
    if kind == "coherent":  # as images are, which all share their mean
        return 0.3 * block + 1 / np.sqrt(rows)
    if kind == "orthonormal" and size <= rows:
        return np.linalg.qr(block).Q
    if kind == "uneven atoms":
        return block * 10 ** rng.uniform(-1, 1, size)
    if kind == "a zero atom":
        return block * (np.arange(size) != rng.integers(size))
    return 0 * block if kind == "zero" else block

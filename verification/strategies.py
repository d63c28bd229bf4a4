"""Hypothesis strategies that generate hard problems, for property tests of your own.

Hypothesis draws the structure (sizes, ranks, angles, scales), so a failure shrinks to a small and plain problem. The
entries come from a NumPy generator, whose seed Hypothesis draws too.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from hypothesis import strategies as st
from scipy.linalg import hadamard

from bgsc import Problem
from bgsc.verification._generate import _dictionaries, _problems
from bgsc.verification._generate._spec import SCALES, ProblemSpec, words

__all__ = ["dictionaries", "incoherent_dictionaries", "problems"]

_GENERATORS = st.integers(0, 2**32 - 1).map(np.random.default_rng)


@st.composite
def _drawn(draw: st.DrawFn, construct: Callable[..., Any], supports: frozenset[str]) -> Any:
    return construct(lambda options: draw(st.sampled_from(options)), ProblemSpec(), draw(_GENERATORS), supports)


def dictionaries(supports: Iterable[str] = ()) -> st.SearchStrategy[tuple[np.ndarray, np.ndarray]]:
    """A strategy for pairs (D, blocks): a dictionary, and each atom's block label 0, 1, ….

    Blocks may be uneven, scattered, rank-deficient, repeated, zero, or at an angle as small as 1e-4 to another block. D
    is scaled by a factor from 1e-8 to 1e8. With "only-equal-blocks" in `supports` the blocks are consecutive and of one
    size. With "only-lasso" they are single atoms.
    """
    return _drawn(_dictionaries.dictionary, words(supports))


def problems(supports: Iterable[str] = ()) -> st.SearchStrategy[Problem]:
    """A strategy for a feasible `Problem` over one of `dictionaries`, with λ from 1e-4·λ_max to past λ_max.

    By default the problem is a plain group lasso: penalised, p = 2, one signal. `supports` takes the words of
    `check_solver`:

    - "groups", "weights", "reconstructed", "exact", "bounded", "p1" and "any-p" add kinds of problem.
    - "only-equal-blocks", "only-lasso", "only-identity" and "no-penalised" remove some.
    - "l1", "ridge", "nonnegative", "intercept", "fit-weights", "offset", "complex" and "sparse" each appear in about
      half of the problems. They mix in any way, except complex with nonnegative.
    - With "logistic", "multinomial" or "poisson", each problem has one of the named losses. Add "squares" to keep that
      loss too.
    """
    return _drawn(_problems.problem_of, words(supports))


@st.composite
def incoherent_dictionaries(draw: st.DrawFn) -> tuple[np.ndarray, np.ndarray]:
    """A strategy for pairs (D, blocks), with more atoms than rows and a mutual subspace coherence of at most 0.36.

    D is the identity beside part of a Hadamard basis. Its blocks may be skewed or given a dependent atom. D may then be
    rotated, and is shuffled and scaled.
    """
    rng = draw(_GENERATORS)
    rows, size = draw(st.sampled_from([(16, 1), (32, 2), (32, 1), (16, 2), (64, 2)]))
    extra = size * draw(st.integers(1, rows // size))
    atoms = np.hstack([np.eye(rows), hadamard(rows)[:, :extra] / np.sqrt(rows)])
    parts = np.split(atoms, (rows + extra) // size, axis=1)
    skew = draw(st.sampled_from([0, 0.03, 0.1]))
    parts = [part + skew * part @ rng.uniform(-1, 1, (size, size)) for part in parts]
    if draw(st.booleans()):  # a dependent atom
        parts[0] = np.hstack([parts[0], 0.1 * parts[0][:, :1]])
    labels = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
    rotation = np.linalg.qr(rng.normal(size=(rows, rows))).Q if draw(st.booleans()) else np.eye(rows)
    order = rng.permutation(len(labels))
    return draw(st.sampled_from(SCALES)) * rotation @ np.hstack(parts)[:, order], labels[order]

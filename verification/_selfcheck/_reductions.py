"""Some further terms can be stated as a plain problem. Both statements must have one optimum."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from bgsc import Problem, fast
from bgsc.verification._checker._results import within
from bgsc.verification._generate._further import words_of
from bgsc.verification._generate._spec import normal
from bgsc.verification._selfcheck._properties import AGREEMENT

ROWS = 6
BLOCKS = (0, 1, 1, 2, 2, 3, 3, 3, 4, 4, 5)
GROUPS = (0, 0, 0, 1, 1)


def _centred(problem: Problem) -> Problem:
    D, X = (array - array.mean(axis=0) for array in (problem.D, problem.X))
    return problem.replace(D=D, X=X, intercept=False)


def _with_unpenalised_constant(problem: Problem) -> Problem:
    D = np.column_stack([problem.D, np.ones(len(problem.D))])
    blocks = np.append(problem.blocks, len(problem.weights))
    return problem.replace(D=D, blocks=blocks, weights=np.append(problem.weights, 0), intercept=False)


def _stacked(problem: Problem) -> Problem:
    """√(λρ)·I goes under D, and zeros under X."""
    roots = np.sqrt(problem.ridge[problem.blocks] * (problem.lam or 0))
    X = np.vstack([problem.X, np.zeros((len(roots), len(problem.groups)))])
    return problem.replace(D=np.vstack([problem.D, np.diag(roots)]), X=X, ridge=None)


def _with_scaled_rows(problem: Problem) -> Problem:
    roots = np.sqrt(problem.fit_weights)[:, None]
    return problem.replace(D=roots * problem.D, X=roots * problem.X, fit_weights=None)


def _embedded(problem: Problem) -> Problem:
    """In (Re C, Im C). At p = 2 the blocks stay, and at p = 1 each entry is a block and a group of its own."""
    D = np.block([[problem.D.real, -problem.D.imag], [problem.D.imag, problem.D.real]])
    X = np.vstack([problem.X.real, problem.X.imag])
    if problem.p == 2:
        return problem.replace(D=D, X=X, blocks=np.tile(problem.blocks, 2))
    pairs = np.tile(np.arange(len(problem.blocks)), 2)
    return problem.replace(D=D, X=X, blocks=pairs, groups=1, weights=problem.weights[problem.blocks], p=2)


REDUCTIONS: dict[str, list[Callable[[Problem], Problem]]] = {
    "intercept": [_centred, _with_unpenalised_constant],
    "ridge": [_stacked],
    "fit-weights": [_with_scaled_rows],
    "complex": [_embedded],
}


def reducible_problems(seed: int, repeats: int) -> Iterator[Problem]:
    """Penalised problems with one of those terms, at p = 1 and 2."""
    rng = np.random.default_rng(seed)
    for _, p in product(range(repeats), (1, 2)):
        D = normal(rng, (ROWS, len(BLOCKS)), is_complex=True) / np.sqrt(ROWS)
        X = normal(rng, (ROWS, len(GROUPS)), is_complex=True)
        weights = rng.uniform(0.5, 2, max(BLOCKS) + 1)
        blocks = rng.permutation(BLOCKS)
        plain = Problem(D.real, X.real, blocks=blocks, groups=rng.permutation(GROUPS), lam=0.1, p=p, weights=weights)
        yield plain.replace(X=plain.X + 3, intercept=True)
        yield plain.replace(ridge=rng.uniform(0, 2, len(weights)))
        yield plain.replace(fit_weights=rng.permutation(ROWS) / 2)
        yield plain.replace(D=D, X=X)


def reductions_agree(problem: Problem) -> float:
    (word,) = words_of(problem)
    optimum = fast.solve(problem).objective
    error = max(abs(fast.solve(reduced(problem)).objective / optimum - 1) for reduced in REDUCTIONS[word])
    return within(error, AGREEMENT, f"The optimum with {word} differs from that of its plain statement")

"""Changes to a problem whose effect on the optimum is known.

Each returns the changed problem, and the map from its coefficients back to those of the original.
"""

from collections.abc import Callable

import numpy as np

from bgsc import Problem

Changed = tuple[Problem, Callable[[np.ndarray], np.ndarray]]


def _generator(problem: Problem) -> np.random.Generator:
    """Seeded by the problem's shape, so that a saved problem replays with the same change."""
    return np.random.default_rng([*problem.D.shape, problem.X.size])


def permuted(problem: Problem) -> Changed:
    """The contents of the blocks, of the groups and of the rows are shuffled, and so are blocks of one size.

    Every position keeps its label, so consecutive blocks stay consecutive.
    """
    rng = _generator(problem)
    sizes, weights = np.bincount(problem.blocks), problem.weights
    source = np.empty(len(sizes), dtype=int)  # the old block that takes each block's place
    source[np.argsort(sizes, kind="stable")] = np.lexsort((rng.random(len(sizes)), sizes))
    atoms, signals = (
        _shuffle(rng, source[problem.blocks], problem.blocks),
        _shuffle(rng, problem.groups, problem.groups),
    )
    rows, X = rng.permutation(len(problem.D)), problem.X.reshape(len(problem.D), -1)
    changed = problem.replace(
        D=problem.D[rows][:, atoms], X=X[rows][:, signals].reshape(problem.X.shape), weights=weights[source]
    )
    return changed, lambda C: C.reshape(len(atoms), -1)[np.argsort(atoms)][:, np.argsort(signals)].reshape(C.shape)


def _shuffle(rng: np.random.Generator, wanted: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A random permutation π with labels[π] == wanted."""
    order = np.empty(len(labels), dtype=int)
    order[np.argsort(wanted, kind="stable")] = np.lexsort((rng.random(len(labels)), labels))
    return order


def rotated(problem: Problem) -> Changed:
    """D and X are turned together. The reconstructed penalty at p ≠ 2 allows only reflections of the axes."""
    rng, n = _generator(problem), len(problem.D)
    axes_only = problem.reconstructed and problem.p != 2
    Q = np.diag(rng.choice([-1.0, 1.0], n)) if axes_only else np.linalg.qr(rng.normal(size=(n, n)))[0]
    return problem.replace(D=Q @ problem.D, X=Q @ problem.X), lambda C: C


def scaled(problem: Problem) -> Changed:
    """D is multiplied by a and X by b, so C is multiplied by b/a."""
    a, b = 10 ** _generator(problem).uniform(-3, 3, size=2)
    lam = problem.lam and problem.lam * b * (1 if problem.reconstructed else a)
    max_residual = problem.max_residual and problem.max_residual * b
    return problem.replace(D=a * problem.D, X=b * problem.X, lam=lam, max_residual=max_residual), lambda C: C * a / b


SYMMETRIES = {"permuting": permuted, "rotating": rotated, "scaling": scaled}

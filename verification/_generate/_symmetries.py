"""Changes to a problem whose effect on the optimum is known.

Each returns the changed problem, and the map from its coefficients back to those of the original.
"""

from collections.abc import Callable

import numpy as np

from bgsc import Problem
from bgsc._fields import require_known
from bgsc._problem import take

Changed = tuple[Problem, Callable[[np.ndarray], np.ndarray]]

# How a field changes under rotation and scaling has to be worked out for each, so one that is not listed is refused.
KNOWN_FIELDS = ("D", "X", "blocks", "groups", "lam", "max_residual", "p", "reconstructed", "weights")
REMEDY = "Leave it out, or say in _symmetries.py how it changes."


def _generator(problem: Problem) -> np.random.Generator:
    """Seeded by the problem's shape, so that a saved problem replays with the same change."""
    return np.random.default_rng([*problem.D.shape, problem.X.size])


def permuted(problem: Problem) -> Changed:
    """The contents of the blocks, of the groups and of the rows are shuffled, and so are blocks of one size.

    Every position keeps its label, so consecutive blocks stay consecutive.
    """
    rng = _generator(problem)
    sizes = np.bincount(problem.blocks)
    blocks = _shuffle(rng, sizes, sizes)  # the old block that takes each block's place
    atoms = _shuffle(rng, blocks[problem.blocks], problem.blocks)
    signals = _shuffle(rng, problem.groups, problem.groups)
    rows = rng.permutation(len(problem.D))

    def back(C: np.ndarray) -> np.ndarray:
        matrix = C.reshape(len(atoms), -1)
        return matrix[np.ix_(np.argsort(atoms), np.argsort(signals))].reshape(C.shape)

    return take(problem, rows=rows, atoms=atoms, signals=signals, blocks=blocks), back


def _shuffle(rng: np.random.Generator, wanted: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A random permutation π with labels[π] == wanted."""
    order = np.empty(len(labels), dtype=int)
    order[np.argsort(wanted, kind="stable")] = np.lexsort((rng.random(len(labels)), labels))
    return order


def rotated(problem: Problem) -> Changed:
    """D and X are rotated together. The reconstructed penalty at p ≠ 2 allows only reflections of the axes."""
    require_known(problem, KNOWN_FIELDS, "The rotation", REMEDY)
    rng = _generator(problem)
    n = len(problem.D)
    axes_only = problem.reconstructed and problem.p != 2
    Q = np.diag(rng.choice([-1.0, 1.0], n)) if axes_only else np.linalg.qr(rng.normal(size=(n, n))).Q
    return problem.replace(D=Q @ problem.D, X=Q @ problem.X), lambda C: C


def scaled(problem: Problem) -> Changed:
    """D is multiplied by a and X by b, so C is multiplied by b/a."""
    a, b = 10 ** _generator(problem).uniform(-3, 3, size=2)
    return rescaled(problem, a, b), lambda C: C * a / b


def rescaled(problem: Problem, a: float, b: float) -> Problem:
    """The problem of aD and bX, with the λ or ε for which its solution is C·b/a."""
    require_known(problem, KNOWN_FIELDS, "The scaling", REMEDY)
    lam = problem.lam and problem.lam * b * (1 if problem.reconstructed else a)
    max_residual = problem.max_residual and problem.max_residual * b
    return problem.replace(D=a * problem.D, X=b * problem.X, lam=lam, max_residual=max_residual)


SYMMETRIES = {"permuting": permuted, "rotating": rotated, "scaling": scaled}

"""Changes to a problem whose effect on the optimum is known.

Each returns the changed problem, and the map from its coefficients back to those of the original.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from bgsc import Problem
from bgsc._fields import PLAIN, require_known
from bgsc._problem import posed, take
from bgsc.verification._generate._spec import normal

Changed = tuple[Problem, Callable[[np.ndarray], np.ndarray]]

# How a field changes under rotation and scaling has to be worked out for each, so one that is not listed is refused.
KNOWN_FIELDS = (*PLAIN, "l1", "ridge", "nonnegative", "intercept", "fit_weights", "complex", "offset")
REMEDY = "Leave it out, or say in _symmetries.py how it changes."


def _generator(problem: Problem) -> np.random.Generator:
    """Seeded by the problem's shape, so that a saved problem replays with the same change."""
    return np.random.default_rng([*problem.D.shape, problem.X.size])


def permuted(problem: Problem, is_identity: bool = False) -> Changed:
    """The contents of the blocks, of the groups and of the rows are shuffled, and so are blocks of one size.

    Every position keeps its label, so consecutive blocks stay consecutive.
    """
    rng = _generator(problem)
    sizes = np.bincount(problem.blocks)
    blocks = _shuffle(rng, sizes, sizes)  # the old block that takes each block's place
    atoms = _shuffle(rng, blocks[problem.blocks], problem.blocks)
    signals = _shuffle(rng, problem.groups, problem.groups)
    rows = atoms if is_identity else rng.permutation(len(problem.D))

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
    """D and X are multiplied by one orthogonal matrix, or by a unitary one if D is complex."""
    require_known(problem, KNOWN_FIELDS, "The rotation", REMEDY)
    problem = posed(problem)
    Q = _rotation(problem)
    D = Q @ problem.D
    return problem.replace(D=sparse.csc_array(D) if problem._is_sparse else D, X=Q @ problem.X), lambda C: C


def _rotation(problem: Problem) -> np.ndarray:
    """Only what the problem allows.

    Fit weights, the zeros of a sparse D and the reconstructed penalty at p ≠ 2 belong to the rows, which may then only
    change their signs or phases. An intercept needs the constants to stay constant.
    """
    rng = _generator(problem)
    n = len(problem.X)
    is_complex = np.iscomplexobj(problem._D)
    if (problem.fit_weights != 1).any() or problem._is_sparse or (problem.reconstructed and problem.p != 2):
        phases = rng.choice([-1.0, 1.0], n) * (np.exp(1j * rng.uniform(0, np.pi, n)) if is_complex else 1)
        return np.diag(np.full(n, -phases[0]) if problem.intercept else phases)
    first, second = (normal(rng, (n, n), is_complex) for _ in range(2))
    if not problem.intercept:
        return np.linalg.qr(first).Q
    first[:, 0] = second[:, 0] = 1
    return np.linalg.qr(first).Q @ np.linalg.qr(second).Q.conj().T


def scaled(problem: Problem, is_identity: bool = False) -> Changed:
    """D is multiplied by a and X by b, so C is multiplied by b/a."""
    a, b = 10 ** _generator(problem).uniform(-3, 3, size=2)
    a = 1.0 if is_identity else a
    b = b if problem.loss == "squares" else 1.0  # Labels and counts have no scale.
    return rescaled(problem, a, b), lambda C: C * a / b


def rescaled(problem: Problem, a: float, b: float) -> Problem:
    """The problem of aD and bX, with the λ, ε, τ and ρ for which its solution is C·b/a."""
    require_known(problem, (*KNOWN_FIELDS, *["loss"] * bool(b == 1)), "The scaling", REMEDY)
    lam = problem.lam and problem.lam * b * (1 if problem.reconstructed else a)
    max_residual = problem.max_residual and problem.max_residual * b
    slope = a if problem.reconstructed else 1  # by which a block's norm grows, as a function of C
    factors = {"offset": b, "l1": slope, "ridge": slope * a / b}
    amounts = {
        name: factor * getattr(problem, name) for name, factor in factors.items() if getattr(problem, name).any()
    }
    return problem.replace(D=a * problem._D, X=b * problem.X, lam=lam, max_residual=max_residual, **amounts)


SYMMETRIES: dict[str, Callable[..., Changed]] = {"permuting": permuted, "rotating": rotated, "scaling": scaled}
IDENTITY_SYMMETRIES = {name: partial(SYMMETRIES[name], is_identity=True) for name in ("permuting", "scaling")}

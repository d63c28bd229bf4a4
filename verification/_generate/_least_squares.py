"""The best fit of a problem's signals by some atoms, with no penalty. It says what is feasible, and where λ_max is."""

import numpy as np
from scipy.linalg import orth
from scipy.optimize import nnls

from bgsc import Problem
from bgsc._problem import weights_by_entry

DAMPING = 1e-9  # of the largest entry: it keeps a non-negative fit from using directions that are only rounding
NNLS_STEPS_PER_ATOM = 50  # where three are usual


def least_residual(problem: Problem, atoms: np.ndarray) -> np.ndarray:
    """The least √W ∘ (X − atoms·C − 1μᵀ), rows × signals, with C ≥ 0 and μ if the problem has them."""
    X = problem.X.reshape(len(problem.X), -1)
    roots = np.sqrt(weights_by_entry(problem))
    if not problem.nonnegative and problem.fit_weights.ndim == 1:
        return _residual(problem, atoms, roots[:, :1], X)
    return np.hstack([_residual(problem, atoms, roots[:, [i]], X[:, [i]]) for i in range(X.shape[1])])


def _residual(problem: Problem, atoms: np.ndarray, root: np.ndarray, X: np.ndarray) -> np.ndarray:
    """For signals whose weights have the same square `root`, a column."""
    A = root * atoms
    size = np.abs(A).max(initial=0) or 1.0
    constant = size * root / root.max() if problem.intercept else root[:, :0]
    if not problem.nonnegative or not A.size:
        return outside_range(np.hstack([A, constant]), root * X)
    return _outside_cone(outside_range(constant, A / size), outside_range(constant, root * X))


def outside_range(A: np.ndarray, X: np.ndarray) -> np.ndarray:
    basis = orth(A)
    return X - basis @ (basis.conj().T @ X)


def _outside_cone(A: np.ndarray, x: np.ndarray) -> np.ndarray:
    m = A.shape[1]
    size = np.linalg.norm(x) or 1.0
    damped = np.vstack([A, DAMPING * np.eye(m)])
    c, _ = nnls(damped, np.append(x / size, np.zeros(m)), maxiter=NNLS_STEPS_PER_ATOM * m)
    return x - size * A @ c[:, None]


def group_norms(X: np.ndarray, groups: np.ndarray) -> np.ndarray:
    squared_norms = (np.abs(X.reshape(len(X), -1)) ** 2).sum(axis=0)
    return np.sqrt(np.bincount(groups, squared_norms))


def weighted_signals(problem: Problem) -> np.ndarray:
    """√W ∘ X, rows × signals."""
    return np.sqrt(weights_by_entry(problem)) * problem.X.reshape(len(problem.X), -1)

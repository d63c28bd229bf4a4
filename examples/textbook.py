"""A simple group lasso solver (the penalised form, p = 2), to try `bgsc check-solver` on.

It is accelerated proximal gradient (FISTA) with restarts, and it stops on the duality gap.

bgsc check-solver examples/textbook.py:solve --supports groups
"""

import numpy as np

from bgsc import Problem


def solve(problem: Problem) -> np.ndarray:
    """Return C, atoms × signals. Each group of signals is a separate problem."""
    X = problem.X.reshape(len(problem.D), -1)
    C = np.zeros((problem.D.shape[1], X.shape[1]))
    for group in np.unique(problem.groups):
        signals = problem.groups == group
        C[:, signals] = solve_group(problem.D, X[:, signals], problem.blocks, problem.lam)
    return C


def solve_group(D: np.ndarray, X: np.ndarray, blocks: np.ndarray, lam: float, tol: float = 1e-7) -> np.ndarray:
    def norms(C: np.ndarray) -> np.ndarray:
        return np.sqrt(np.bincount(blocks, (C**2).sum(axis=1)))

    C = ahead = np.zeros((D.shape[1], X.shape[1]))  # `ahead` is the extrapolated point.
    lipschitz, age = np.linalg.norm(D, 2) ** 2, 0  # `age` counts the steps since the last restart.
    while True:
        R = X - D @ C
        Theta = R / max(1, norms(D.T @ R).max() / lam)  # the residual, scaled to be dual feasible
        primal = np.vdot(R, R) / 2 + lam * norms(C).sum()
        if primal - np.vdot(X - Theta / 2, Theta) <= tol * primal:
            return C
        Z = ahead + D.T @ (X - D @ ahead) / lipschitz
        new = Z * (1 - lam / np.maximum(lipschitz * norms(Z), lam))[blocks, None]
        age = 0 if np.vdot(ahead - new, new - C) > 0 else age + 1  # The momentum restarts when it points uphill.
        C, ahead = new, new + age / (age + 3) * (new - C)

"""The penalised form at p = 2 with every further term, by accelerated proximal gradient in plain NumPy."""

from types import SimpleNamespace

import numpy as np


def solve(problem, tol=1e-7, max_iter=50_000):
    """It stops when the gradient mapping is within `tol` of λ."""
    D = problem.D
    X = problem.X.reshape(len(D), -1)
    W = np.broadcast_to(problem.fit_weights.reshape(len(D), -1), X.shape)

    def intercept(C):
        return problem.intercept * (W * (X - D @ C)).sum(axis=0) / W.sum(axis=0)

    def gradient(C):
        return -D.conj().T @ (W * (X - D @ C - intercept(C)))

    step = 1 / (W.max() * np.linalg.norm(D, 2) ** 2 or 1)
    C = ahead = np.zeros((D.shape[1], X.shape[1]), np.result_type(problem.D, problem.X))
    age = 0
    for _ in range(max_iter):
        new = prox(problem, ahead - step * gradient(ahead), step)
        has_converged = np.abs(new - ahead).max() <= tol * step * problem.lam
        age = 0 if np.vdot(ahead - new, new - C).real > 0 else age + 1  # The momentum restarts when it points uphill.
        C, ahead = new, new + age / (age + 3) * (new - C)
        if has_converged:
            break
    return SimpleNamespace(coef=C, intercept=intercept(C))


def prox(problem, Z, step):
    """Of step·λΩ: clip, shrink each entry, shrink each block, and divide by the ridge."""
    t = step * problem.lam
    if problem.nonnegative:
        Z = np.maximum(Z, 0)
    Z = shrink(Z, np.abs(Z), t * problem.l1[:, None])
    Z = shrink(Z, block_norms(problem, Z), t * problem.weights[problem.blocks, None])
    return Z / (1 + t * problem.ridge[problem.blocks, None])


def shrink(Z, sizes, threshold):
    return Z * np.maximum(sizes - threshold, 0) / np.where(sizes > 0, sizes, 1)


def block_norms(problem, Z):
    """For each entry, the norm of its block in its group."""
    cells = problem.blocks[:, None] * len(problem.groups) + problem.groups
    return np.sqrt(np.bincount(cells.ravel(), np.abs(Z).ravel() ** 2))[cells]

"""Solvers in plain NumPy for two of the variants in examples/variants.py. A third is examples/nonnegative_admm.py."""

import numpy as np
from numpy.linalg import norm


def block_norms(problem, V):
    """For each entry, the norm of its block and group."""
    labels = problem.blocks[:, None] + len(problem.weights) * problem.groups
    return np.sqrt(np.bincount(labels.ravel(), V.ravel() ** 2))[labels]


def shrink_blocks(problem, V, threshold):
    return V * (1 - threshold / np.maximum(block_norms(problem, V), threshold))


def shrink_singular_values(V, threshold):
    left, values, right = np.linalg.svd(V, full_matrices=False)
    return left * np.maximum(values - threshold, 0) @ right


def low_rank(problem, tol=1e-9, max_iter=20_000):
    """Consensus ADMM, with a copy Z[0] of C for the blocks' norms, and Z[1] for the nuclear norm."""
    D = problem.D
    X = problem.X.reshape(len(D), -1)
    curvatures, V = np.linalg.eigh(D.T @ D)
    correlations = D.T @ X
    rho = curvatures.mean() or 1.0
    Z = U = np.zeros((2, *correlations.shape))
    for iteration in range(1, max_iter):
        B = correlations + rho * (Z - U).sum(axis=0)
        C = V @ (V.T @ B / (curvatures[:, None] + 2 * rho))
        previous = Z
        threshold = problem.lam / rho
        Z = np.array([shrink_blocks(problem, C + U[0], threshold), shrink_singular_values(C + U[1], threshold)])
        U = U + C - Z
        primal_residual = norm(C - Z)
        dual_residual = norm(Z - previous)
        if max(primal_residual, dual_residual) <= tol * max(norm(Z), norm(U)):
            break
        if iteration % 50 == 0 and iteration <= 1000:
            factor = 2 if primal_residual * norm(U) > dual_residual * norm(Z) else 0.5
            rho = rho * factor
            U = U / factor
    return Z[0]


def logistic(problem, tol=1e-8, max_iter=50_000):
    """Accelerated proximal gradient, with restarts. It stops when the gradient mapping is small beside λ."""
    D = problem.D
    X = problem.X.reshape(len(D), -1)
    lipschitz = max(norm(x[:, None] * D, 2) for x in X.T) ** 2 / 4 or 1.0
    C = ahead = np.zeros((D.shape[1], X.shape[1]))
    age = 0
    for _ in range(max_iter):
        margins = X * (D @ ahead)
        errors = (1 - np.tanh(margins / 2)) / 2  # 1 / (1 + exp(margins)), which cannot overflow
        gradient = -D.T @ (X * errors)
        new = shrink_blocks(problem, ahead - gradient / lipschitz, problem.lam / lipschitz)
        if lipschitz * norm(new - ahead) <= tol * problem.lam:
            break
        age = 0 if np.vdot(ahead - new, new - C) > 0 else age + 1
        ahead = new + age / (age + 3) * (new - C)
        C = new
    return new

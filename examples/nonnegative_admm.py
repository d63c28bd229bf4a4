"""ADMM for the non-negative sparse-group lasso: ½‖X − DC‖² + λΩ(C) + ½λ‖C‖₁, subject to C ≥ 0.

It shows how to check a solver for your own model. The variant states that model in CVXPY:

bgsc check-solver examples/nonnegative_admm.py:solve --variant examples/variants.py:nonnegative_sparse_group
"""

import numpy as np
from numpy.linalg import norm

from bgsc import Problem


def solve(problem: Problem, tol: float = 1e-9, max_iter: int = 20_000) -> np.ndarray:
    """Split the problem as C = Z, with the loss on C, and the penalties and Z ≥ 0 on Z. U is the scaled dual."""
    D = problem.D
    X = problem.X.reshape(len(D), -1)
    _, singular_values, Vt = np.linalg.svd(D, full_matrices=False)
    curvatures = singular_values[:, None] ** 2
    correlations = D.T @ X
    rho = curvatures.mean() or 1.0
    Z = U = np.zeros_like(correlations)
    for iteration in range(1, max_iter):
        B = correlations + rho * (Z - U)
        C = (B - Vt.T @ (curvatures / (curvatures + rho) * (Vt @ B))) / rho  # (DᵀD + ρI)⁻¹B
        previous = Z
        Z = prox(problem, C + U, problem.lam / rho)
        U = U + C - Z
        primal_residual = norm(C - Z)
        dual_residual = norm(Z - previous)
        if max(primal_residual, dual_residual) <= tol * max(norm(Z), norm(U)):
            break
        if iteration % 50 == 0 and iteration <= 1000:  # Adapt ρ to balance the two relative residuals.
            factor = 2 if primal_residual * norm(U) > dual_residual * norm(Z) else 0.5
            rho = rho * factor
            U = U / factor
    return Z


def prox(problem: Problem, V: np.ndarray, threshold: float) -> np.ndarray:
    """The proximal step: soft-threshold the entries and clip them at 0, and then shrink the blocks."""
    V = np.maximum(V - threshold / 2, 0)
    labels = problem.blocks[:, None] + len(problem.weights) * problem.groups  # one for each block and group
    norms = np.sqrt(np.bincount(labels.ravel(), V.ravel() ** 2))[labels]
    return V * (1 - threshold / np.maximum(norms, threshold))

"""ADMM for the graph-guided model: ½‖X − DC‖² + λΩ(C) + λγ‖FC‖₁, where F has a row e_i − s·e_j for each edge (i, j).

It shows how to check a solver whose model has side data. `draw` makes a graph for each generated problem, and the
solver and the variant both read it from `problem.params`:

bgsc check-solver examples/graph_admm.py:solve --variant examples/variants.py:graph_guided \
    --params examples/graph_admm.py:draw
"""

import numpy as np
from numpy.linalg import norm
from scipy.linalg import cho_factor, cho_solve

from bgsc import Problem


def draw(problem: Problem, rng: np.random.Generator) -> dict:
    """Return the params for one problem: a random graph with about one edge per atom, and γ from 0.1 to 3."""
    m = len(problem.blocks)
    edges = rng.integers(m, size=(m, 2))
    edges = edges[edges[:, 0] != edges[:, 1]]
    return {"gamma": round(10 ** rng.uniform(-1, 0.5), 2), "edges": edges, "signs": rng.choice([-1, 1], len(edges))}


def solve(problem: Problem, tol: float = 1e-10, max_iter: int = 100_000) -> np.ndarray:
    """Split the problem as KC = Z, with K = [I; F]. Z[:m] copies C, Z[m:] copies FC, and U is the scaled dual."""
    D, m = problem.D, len(problem.blocks)
    X = problem.X.reshape(len(D), -1)
    (i, j), signs, gamma = problem.params["edges"].T, problem.params["signs"], problem.params["gamma"]
    K = np.vstack([np.eye(m), np.eye(m)[i] - signs[:, None] * np.eye(m)[j]])
    labels = problem.blocks[:, None] + len(problem.weights) * problem.groups
    gram, correlations = D.T @ D, D.T @ X
    rho = np.trace(gram) / m or 1.0
    factor = cho_factor(gram + rho * K.T @ K)
    Z = U = np.zeros((len(K), X.shape[1]))
    for iteration in range(1, max_iter):
        KC = K @ cho_solve(factor, correlations + rho * K.T @ (Z - U), check_finite=False)
        previous, Z = Z, KC + U
        threshold = problem.lam / rho
        block_norms = np.sqrt(np.bincount(labels.ravel(), Z[:m].ravel() ** 2))[labels]
        Z[:m] *= 1 - threshold / np.maximum(block_norms, threshold)
        Z[m:] -= Z[m:].clip(-gamma * threshold, gamma * threshold)
        U = U + KC - Z
        primal_residual, dual_residual = norm(KC - Z), norm(Z - previous)
        if max(primal_residual, dual_residual) <= tol * max(norm(Z), norm(U)):
            break
        if iteration % 50 == 0 and iteration <= 1000:  # Adapt ρ only early on: convergence needs a fixed ρ.
            change = 2 if primal_residual * norm(U) > dual_residual * norm(Z) else 0.5
            rho, U = rho * change, U / change
            factor = cho_factor(gram + rho * K.T @ K)
    return Z[:m]

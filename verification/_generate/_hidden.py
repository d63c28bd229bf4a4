"""A block that is active at the optimum, although it has no correlation with the signals. Screening would drop it."""

import numpy as np

from bgsc import Problem
from bgsc.verification._generate._least_squares import outside_range

SCORE = 2.5  # its correlation with the residual of the other blocks, as a multiple of λ
STEPS = 200  # of proximal gradient, which find that residual nearly enough


def with_hidden_block(problem: Problem, rng: np.random.Generator) -> Problem:
    """For one group, with fewer signals than rows. The new block comes last, and is as large as the first."""
    X = problem.X.reshape(len(problem.X), -1)
    R = _residual(problem, X)
    U, S, _ = np.linalg.svd(outside_range(X, R), full_matrices=False)
    size = np.count_nonzero(problem.blocks == 0)
    mixture = rng.normal(size=size)
    block = np.outer(U[:, 0], mixture / np.linalg.norm(mixture)) * SCORE * (problem.lam or 0) / S[0]
    block += outside_range(np.hstack([X, U[:, :1]]), problem.D[:, problem.blocks == 0][::-1])  # gives it full rank
    return problem.replace(
        D=np.hstack([problem.D, block]),
        blocks=np.append(problem.blocks, [len(problem.weights)] * size),
        weights=np.append(problem.weights, 1),
    )


def _residual(problem: Problem, X: np.ndarray) -> np.ndarray:
    """Of the plain problem at p = 2. It owes nothing to our solvers, so that a change in them changes no problem."""
    D = problem.D
    step = np.linalg.norm(D, 2) ** -2
    thresholds = step * (problem.lam or 0) * problem.weights
    C = np.zeros((D.shape[1], X.shape[1]))
    for _ in range(STEPS):
        Z = C + step * D.T @ (X - D @ C)
        norms = np.sqrt(np.bincount(problem.blocks, (Z**2).sum(axis=1)))
        C = Z * (1 - thresholds / np.maximum(norms, thresholds))[problem.blocks, None]
    return X - D @ C

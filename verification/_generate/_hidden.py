"""A block that is active at the optimum, although it has no correlation with the signals. Screening would drop it."""

import numpy as np

from bgsc import Problem, fast
from bgsc.verification._generate._least_squares import outside_range

SCORE = 2.5  # its correlation with the residual of the other blocks, as a multiple of λ


def with_hidden_block(problem: Problem, rng: np.random.Generator) -> Problem:
    """For one group, with fewer signals than rows. The new block comes last, and is as large as the first."""
    X = problem.X.reshape(len(problem.X), -1)
    R = fast.solve(problem.replace(p=2), tol=1e-10).dual.reshape(X.shape)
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

"""A right logistic solver that shares no code with bgsc, and the same with one common mistake each.

python tests/support/loss_solvers.py FIRST LAST    checks the right one on those seeds
"""

import sys
from types import SimpleNamespace

import numpy as np
from scipy.special import expit

from bgsc.verification import check_solver

SUPPORTS = {"logistic", "intercept", "weights", "offset"}


def logistic(problem, *, labels=lambda x: x, lam_factor=1, intercept_weight=0, offset_factor=1):
    """FISTA with restarts, in variables that give each block a norm of 1. The intercept is one more block."""
    n = len(problem.X)
    means = problem.D.mean(axis=0) * (problem.intercept and not intercept_weight)
    A = np.column_stack([problem.D - means, np.full(n, float(problem.intercept))])
    blocks = np.append(problem.blocks, len(problem.weights))
    scales = np.sqrt(np.bincount(blocks, (A**2).sum(axis=0)))
    scales[scales == 0] = 1
    A = A / scales[blocks]
    step = 4 / (np.linalg.norm(A, 2) ** 2 or 1)
    thresholds = step * lam_factor * problem.lam * np.append(problem.weights, intercept_weight) / scales
    x, offset = labels(problem.X), offset_factor * problem.offset
    c = z = np.zeros(len(blocks))
    since_restart = 0
    for _ in range(30_000):
        v = z + step * A.T @ (x - expit(A @ z + offset))
        norms = np.sqrt(np.bincount(blocks, v**2))
        new = v * (np.maximum(norms - thresholds, 0) / np.where(norms > 0, norms, 1))[blocks]
        has_converged = np.abs(new - z).max() <= 1e-11 * (1 + np.abs(new).max())
        since_restart = 0 if (z - new) @ (new - c) > 0 else since_restart + 1
        c, z = new, new + since_restart / (since_restart + 3) * (new - c)
        if has_converged:
            break
    c = c / scales[blocks]
    return SimpleNamespace(coef=c[:-1], intercept=c[-1] - means @ c[:-1])


# Each with the check that it must fail, and the words of its diagnosis.
MISTAKES = {
    "a mean": (lambda q: logistic(q, lam_factor=len(q.X)), "plain problems", "λ multiplied by n"),
    "the deviance": (lambda q: logistic(q, lam_factor=0.5), "plain problems", "the whole deviance"),
    "exchanged labels": (lambda q: logistic(q, labels=lambda x: 1 - x), "plain problems", "labels exchanged"),
    "a penalised intercept": (lambda q: logistic(q, intercept_weight=1), "an intercept", "intercept penalised"),
    "no offset": (lambda q: logistic(q, offset_factor=0), "an offset", "the offset ignored"),
}

if __name__ == "__main__":
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        report = check_solver(logistic, supports=SUPPORTS, seed=seed)
        print(report.summary if report else report, flush=True)

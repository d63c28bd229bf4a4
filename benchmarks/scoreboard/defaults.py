"""How far from optimal a solver's default settings stop, on a few ordinary problems."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bgsc import Problem, fast

SHAPES = [(100, 60, 0.0, 0.1), (50, 200, 0.0, 0.05), (100, 120, 0.9, 0.02)]  # rows, atoms, correlation, λ/λ_max
BLOCK_SIZE = 4
PLANTED_ATOMS = 12
OPTIMUM_TOL = 1e-12


def ordinary_problems(supports: list[str]) -> Iterator[Problem]:
    for seed, (n, m, correlation, share) in enumerate(SHAPES):
        rng = np.random.default_rng(seed)
        covariance = correlation ** np.abs(np.subtract.outer(np.arange(m), np.arange(m)))
        D = rng.normal(size=(n, m)) @ np.linalg.cholesky(covariance).T
        x = D[:, :PLANTED_ATOMS] @ rng.normal(size=PLANTED_ATOMS) + rng.normal(size=n)
        plain = Problem(D, x, blocks=1 if "only-lasso" in supports else BLOCK_SIZE, lam=1)
        plain = plain.replace(lam=share * fast.lam_max(plain))
        yield plain
        if "intercept" in supports:
            yield plain.replace(X=x + 3, intercept=True)


def worst_suboptimality(solve: Callable[[Problem], Any], supports: list[str]) -> float:
    """A solver with no penalised form gets the bounded problem that has the same solution."""
    worst = []
    for problem in ordinary_problems(supports):
        best = fast.solve(problem, tol=OPTIMUM_TOL)
        asked = problem
        if "no-penalised" in supports:
            asked = problem.replace(lam=None, max_residual=np.linalg.norm(problem.X - problem.D @ best.coef))
        answer = solve(asked)
        coef, intercept = getattr(answer, "coef", answer), getattr(answer, "intercept", None)
        value = problem.objective(coef.ravel(), None if intercept is None else intercept.item())
        worst.append(value / best.objective - 1)
    return float(np.max(worst))

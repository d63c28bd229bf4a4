"""The objective in plain floating point, with every term. It serves shrinking and diagnoses, and never a verdict."""

import numpy as np

from bgsc import Problem
from bgsc._partition import members
from bgsc._problem import weights_by_entry


def best_intercept(problem: Problem, C: np.ndarray) -> np.ndarray:
    """The weighted mean of each signal's residual, or 0 if the problem has no intercept."""
    R = problem.X.reshape(len(problem.X), -1) - problem._D @ C
    return problem.intercept * np.average(R, axis=0, weights=weights_by_entry(problem))


def residual(problem: Problem, C: np.ndarray) -> np.ndarray:
    """X − DC − 1μᵀ, with the best μ."""
    return problem.X.reshape(len(problem.X), -1) - problem._D @ C - best_intercept(problem, C)


def misfit(problem: Problem, C: np.ndarray) -> float:
    """½‖√W ∘ (X − DC − 1μᵀ)‖²."""
    return float((weights_by_entry(problem) * np.abs(residual(problem, C)) ** 2).sum() / 2)


def ridge_term(problem: Problem, C: np.ndarray) -> float:
    return float((problem.ridge[problem.blocks] @ np.abs(C) ** 2).sum() / 2)


def penalty(problem: Problem, C: np.ndarray) -> float:
    """Ω(C), summed over groups."""
    total = (problem.l1 @ np.abs(C)).sum() + ridge_term(problem, C)
    groups = members(problem.groups)
    for weight, atoms in zip(problem.weights, members(problem.blocks), strict=True):
        if C[atoms].any():
            block = problem._D[:, atoms] @ C[atoms] if problem.reconstructed else C[atoms]
            total += weight * sum(np.linalg.norm(block[:, signals].ravel(), problem.p) for signals in groups)
    return float(total)


def objective(problem: Problem, C: np.ndarray) -> float:
    """Summed over groups."""
    C = C.reshape(len(problem.blocks), -1)
    return misfit(problem, C) + problem.lam * penalty(problem, C) if problem.lam else penalty(problem, C)

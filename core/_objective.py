"""A problem's objective in plain floating point. Solvers and verdicts compute their own. C is atoms × signals."""

from typing import Any

import numpy as np

from bgsc import _losses
from bgsc._arguments._partition import members


def residual(problem: Any, C: np.ndarray, mu: np.ndarray | None = None) -> np.ndarray:
    """X − DC − 1μᵀ − offset, by default with the best μ. For the other losses, X minus the fitted means."""
    if problem.loss != "squares":
        return _losses.residual(problem, predictor(problem, C, mu))
    R = _without_intercept(problem, C)
    if not problem.intercept:
        return R
    return R - (_mean(problem, R) if mu is None else np.ravel(mu))


def predictor(problem: Any, C: np.ndarray, mu: np.ndarray | None = None) -> np.ndarray:
    """η = DC + 1μᵀ + offset, by default with the best μ."""
    mu = best_intercept(problem, C) if mu is None else mu
    return problem._D @ C + np.ravel(mu) + problem.offset.reshape(len(problem.X), -1)


def best_intercept(problem: Any, C: np.ndarray) -> np.ndarray:
    """The best μ for C, or 0 without an intercept. For squares, the weighted mean of each signal's residual."""
    if problem.loss != "squares" and problem.intercept:
        return _losses.best_intercept(problem, predictor(problem, C, np.zeros(1)))
    return problem.intercept * _mean(problem, _without_intercept(problem, C))


def by_group(problem: Any, entries: np.ndarray) -> np.ndarray:
    """The sum of each group's columns."""
    return np.bincount(problem.groups, entries.sum(axis=0))


def squared_norms(problem: Any, R: np.ndarray) -> np.ndarray:
    """‖√W ∘ R‖² for each group."""
    n = len(R)
    return by_group(problem, problem.fit_weights.reshape(n, -1) * np.abs(R.reshape(n, -1)) ** 2)


def violations(problem: Any, C: np.ndarray, mu: np.ndarray | None = None) -> np.ndarray:
    """How far each group's residual exceeds its bound, relative to ‖√W ∘ X‖. All are 0 in the penalised form."""
    if problem.lam:
        return np.zeros(problem.groups.max() + 1)
    sizes = np.sqrt(squared_norms(problem, problem.X))
    excess = np.sqrt(squared_norms(problem, residual(problem, C, mu))) - (problem.max_residual or 0)
    return np.maximum(excess, 0) / np.where(sizes > 0, sizes, 1)


def ridge_terms(problem: Any, C: np.ndarray) -> np.ndarray:
    return by_group(problem, problem.ridge[problem.blocks, None] * np.abs(C) ** 2) / 2


def penalties(problem: Any, C: np.ndarray) -> np.ndarray:
    """Ω(C) for each group."""
    norms = block_norms(problem, C)
    weighted = np.where(norms > 0, problem.weights[:, None], 0) * norms  # Avoid inf·0 for an excluded block.
    return weighted.sum(axis=0) + by_group(problem, problem.l1[:, None] * np.abs(C)) + ridge_terms(problem, C)


def objectives(problem: Any, C: np.ndarray, mu: np.ndarray | None = None) -> np.ndarray:
    """The objective of each group."""
    if not problem.lam:
        return penalties(problem, C)
    return fits(problem, C, mu) + problem.lam * penalties(problem, C)


def fits(problem: Any, C: np.ndarray, mu: np.ndarray | None = None) -> np.ndarray:
    """The loss of each group: half its deviance, or ½‖√W ∘ R‖² for squares."""
    if problem.loss != "squares":
        return _losses.fits(problem, predictor(problem, C, mu))
    return squared_norms(problem, residual(problem, C, mu)) / 2


def block_norms(problem: Any, C: np.ndarray) -> np.ndarray:
    """Each ‖C_b‖_p, or ‖D_b C_b‖_p if the penalty is reconstructed, blocks × groups."""
    if not problem.reconstructed:
        return _cell_norms(problem, C, problem.blocks)
    one_block = np.zeros(len(problem.X), int)
    parts = (problem._D[:, atoms] @ C[atoms] for atoms in members(problem.blocks))
    return np.vstack([_cell_norms(problem, part, one_block) for part in parts])


def _cell_norms(problem: Any, Z: np.ndarray, row_labels: np.ndarray) -> np.ndarray:
    n_groups = problem.groups.max() + 1
    cells = (row_labels[:, None] * n_groups + problem.groups).ravel()
    moduli = np.abs(Z).ravel()
    if problem.p <= 2:
        return (np.bincount(cells, moduli**problem.p) ** (1 / problem.p)).reshape(-1, n_groups)
    largest = np.zeros(cells.max() + 1)  # Divide by the largest entry, so that high powers cannot overflow.
    np.maximum.at(largest, cells, moduli)
    sums = np.bincount(cells, (moduli / np.where(largest > 0, largest, 1)[cells]) ** problem.p)
    return (largest * sums ** (1 / problem.p)).reshape(-1, n_groups)


def _without_intercept(problem: Any, C: np.ndarray) -> np.ndarray:
    return (problem.X.T - problem.offset.T).T.reshape(len(problem.X), -1) - problem._D @ C


def _mean(problem: Any, R: np.ndarray) -> np.ndarray:
    W = problem.fit_weights.reshape(len(R), -1)
    return (W * R).sum(axis=0) / W.sum(axis=0)

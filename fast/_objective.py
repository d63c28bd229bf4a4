"""The objective at the user's own coefficients, for when rounding them to double precision can change it."""

import numpy as np

from bgsc._problem import Problem
from bgsc.fast._factor import slabs
from bgsc.fast._standard import inner
from bgsc.fast._twofold import Twofold, twofold


def objective_at(problem: Problem, lam: float, C: np.ndarray, X: np.ndarray) -> np.ndarray:
    """One value for each group, from C and X as groups × signals × columns. λ is 0 unless penalised."""
    if not lam:
        return _penalty(problem, C)
    R = residual(problem.D, C, X).high
    return inner(R, R) / 2 + lam * _penalty(problem, C)


def residual(D: np.ndarray, C: np.ndarray, X: np.ndarray) -> Twofold:
    """X − DC, with signals as rows."""
    used = C.any(axis=(0, 1))
    fit = twofold(C.reshape(-1, C.shape[2])[:, used]) @ D[:, used].T
    return twofold(X) - fit.reshape(*X.shape)


def _penalty(problem: Problem, C: np.ndarray) -> np.ndarray:
    count, s, m = C.shape
    used = np.bincount(problem.blocks, C.any(axis=(0, 1))) > 0
    total = np.zeros(count)
    for labels, atoms, stack in slabs(problem.D, problem.blocks, used & (problem.weights > 0)):
        blocks = C.reshape(-1, m)[:, atoms].swapaxes(0, 1)
        if problem.reconstructed:
            blocks = (twofold(blocks) @ stack.mT).high
        norms = np.linalg.norm(blocks.reshape(len(labels), count, s * blocks.shape[2]), ord=problem.p, axis=2)
        total += problem.weights[labels] @ norms
    return total

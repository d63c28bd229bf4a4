"""The objective at the user's own coefficients, for when rounding them to double precision can change it."""

import numpy as np

from bgsc._problem import Problem
from bgsc.fast._linalg._arrays import inner
from bgsc.fast._linalg._double_double import double_double, residual
from bgsc.fast._penalty import Penalty
from bgsc.fast._presolve._blocks import stacks_of


def objective_at(problem: Problem, lam: float, C: np.ndarray, X: np.ndarray) -> np.ndarray:
    """One value for each group, from C and X as groups × signals × columns. λ is 0 unless penalised."""
    if not lam:
        return _weighted_penalty(problem, C)
    R = residual(problem.D, C, X).high
    return inner(R, R) / 2 + lam * _weighted_penalty(problem, C)


def _weighted_penalty(problem: Problem, C: np.ndarray) -> np.ndarray:
    count, s, m = C.shape
    used = np.bincount(problem.blocks, C.any(axis=(0, 1))) > 0
    total = np.zeros(count)
    for labels, atoms, stack in stacks_of(problem, used & (problem.weights > 0)):
        blocks = C.reshape(-1, m)[:, atoms].swapaxes(0, 1)
        if problem.reconstructed:
            blocks = (double_double(blocks) @ stack.mT).high
        width = blocks.shape[2]
        norms = Penalty.of(np.array([width]), problem.p).value(blocks.reshape(-1, s, width))
        total += problem.weights[labels] @ norms.reshape(len(labels), count)
    return total

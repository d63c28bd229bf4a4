"""All the blocks, as they lie in the user's D. One pass over it scores them."""

from functools import cached_property

import numpy as np

from bgsc._memory import require_memory
from bgsc._partition import members_by_size
from bgsc._precision import SINGLE
from bgsc._problem import Problem
from bgsc.fast._linalg._arrays import frobenius, per_group, reciprocal, times
from bgsc.fast._linalg._double_double import rounded
from bgsc.fast._presolve._blocks import stacks_of
from bgsc.fast._presolve._rank import cut_blocks
from bgsc.fast._presolve._restate import restated
from bgsc.fast._presolve._unpenalised import Unpenalised
from bgsc.fast._threads import threads_for_products

DOUBLE_PASSES = 8  # After so many, as along a path, a copy of D in single precision repays its cost.
MAX_SCORE_ERROR = 0.01  # of λ. A block that is so near its limit joins anyway.
SINGLE_TINY, SINGLE_HUGE = float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)


def dense_at_p_2(problem: Problem) -> Problem:
    """With D as an array. At p = 1 each signal comes by itself, so the penalty is that of blocks of one atom."""
    if problem._is_sparse:
        problem = restated(problem, D=problem.D)
    if problem.p == 2:
        return problem
    return restated(problem, p=2.0, blocks=np.arange(len(problem.blocks)), weights=problem.weights[problem.blocks])


class AllBlocks:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem = dense_at_p_2(problem)
        self.by_size = members_by_size(problem.blocks)
        self.sizes = np.bincount(problem.blocks)
        self.inverse_weights = reciprocal(problem.weights)
        self.unpenalised = None if problem.weights.all() else Unpenalised.of(problem)
        D, unclear = _orthonormal_bases(problem) if problem.reconstructed else (problem._D, False)
        self.D: np.ndarray = D
        self.n_passes = 0
        self.unclear = unclear or bool(self.unpenalised and self.unpenalised.unclear)

    def norms(self, Z: np.ndarray) -> np.ndarray:
        """The norm of each block of Z, which is signals × atoms."""
        return np.sqrt(np.bincount(self.problem.blocks, np.einsum("sm,sm->m", Z, Z)))

    def dual_norms(self, Theta: np.ndarray) -> list[np.ndarray]:
        """For each group, every N_b(Θ)/w_b. A feasible Θ keeps them within λ."""
        with threads_for_products(Theta.size * self.D.shape[1]):
            return [self.norms(own) * self.inverse_weights for own in times(Theta, self.D)]

    def dual_bounds(self, Theta: np.ndarray, lam: float) -> list[np.ndarray]:
        """Those, or bounds that are above them by only a small part of λ."""
        self.n_passes += 1
        bounds = self._bounds_in_single_precision(Theta, lam) if self.n_passes > DOUBLE_PASSES else None
        return bounds or self.dual_norms(Theta)

    def _bounds_in_single_precision(self, Theta: np.ndarray, lam: float) -> list[np.ndarray] | None:
        single, errors = self._single_precision
        sizes = frobenius(Theta)
        if not errors.max() * sizes.max() <= MAX_SCORE_ERROR * lam:
            return None
        unit = (Theta * per_group(reciprocal(sizes))).astype(np.float32)
        with threads_for_products(Theta.size * self.D.shape[1]):
            correlations = times(unit, single).astype(float)
        return [
            (self.norms(own) * self.inverse_weights + errors) * size
            for own, size in zip(correlations, sizes, strict=True)
        ]

    @cached_property
    def _single_precision(self) -> tuple[np.ndarray, np.ndarray]:
        """D, and how far it can put each N_b(Θ)/w_b out if ‖Θ‖ = 1.

        An inner product of n rounded pairs errs by under (n + 2)·SINGLE times the two norms, in any order of summing,
        and by under SINGLE_TINY for each number that underflows.
        """
        n = len(self.D)
        norms = self.norms(self.D)
        errors = (n + 2) * SINGLE * norms + 3 * n * SINGLE_TINY * np.sqrt(self.sizes * self.problem.X[0].size)
        errors[norms > SINGLE_HUGE / 2] = np.inf
        return self.D.astype(np.float32), errors * self.inverse_weights

    def restricted(self, wanted: np.ndarray) -> tuple[Problem, np.ndarray]:
        """The problem on the wanted blocks alone, and their atoms."""
        problem = self.problem
        atoms = np.flatnonzero(wanted[problem.blocks])
        labels = (np.cumsum(wanted) - 1)[problem.blocks[atoms]]
        return restated(problem, D=problem._D[:, atoms], blocks=labels, weights=problem.weights[wanted]), atoms


def _orthonormal_bases(problem: Problem) -> tuple[np.ndarray, bool]:
    """D with each penalised block replaced by a basis of its range and zeros, and whether any rank was unclear."""
    require_memory(problem.D.nbytes, "Finding a basis of each block")
    D = np.zeros(problem.D.shape, order="F")
    unclear = False
    for _, atoms, blocks in stacks_of(problem, reciprocal(problem.weights) > 0):
        cut = cut_blocks(blocks, problem._precision)
        basis = rounded(cut.basis)
        D[:, atoms[:, : basis.shape[2]]] = basis.swapaxes(0, 1)
        unclear |= cut.unclear
    return D, unclear

"""All the blocks, as they lie in the user's D. One pass over it scores them."""

import numpy as np

from bgsc._partition import members_by_size
from bgsc._problem import Problem
from bgsc.fast._linalg._arrays import reciprocal, times
from bgsc.fast._linalg._double_double import rounded
from bgsc.fast._presolve._blocks import stacks_of
from bgsc.fast._presolve._rank import cut_blocks
from bgsc.fast._presolve._restate import restated
from bgsc.fast._presolve._unpenalised import Unpenalised
from bgsc.fast._threads import threads_for_products


def at_p_2(problem: Problem) -> Problem:
    """At p = 1 each signal comes by itself, so the penalty is that of blocks of one atom."""
    if problem.p == 2:
        return problem
    return restated(problem, p=2.0, blocks=np.arange(len(problem.blocks)), weights=problem.weights[problem.blocks])


class AllBlocks:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem = at_p_2(problem)
        self.by_size = members_by_size(problem.blocks)
        self.sizes = np.bincount(problem.blocks)
        self.inverse_weights = reciprocal(problem.weights)
        self.unpenalised = None if problem.weights.all() else Unpenalised.of(problem)
        D, unclear = _orthonormal_bases(problem) if problem.reconstructed else (problem._D, False)
        self.D: np.ndarray = D
        self.unclear = unclear or bool(self.unpenalised and self.unpenalised.unclear)

    def norms(self, Z: np.ndarray) -> np.ndarray:
        """The norm of each block of Z, which is signals × atoms."""
        return np.sqrt(np.bincount(self.problem.blocks, np.einsum("sm,sm->m", Z, Z)))

    def dual_norms(self, Theta: np.ndarray) -> list[np.ndarray]:
        """For each group, every N_b(Θ)/w_b. A feasible Θ keeps them within λ."""
        with threads_for_products(Theta.size * self.D.shape[1]):
            correlations = times(Theta, self.D)
        return [self.norms(own) * self.inverse_weights for own in correlations]

    def restricted(self, wanted: np.ndarray) -> tuple[Problem, np.ndarray]:
        """The problem on the wanted blocks alone, and their atoms."""
        problem = self.problem
        atoms = np.flatnonzero(wanted[problem.blocks])
        labels = (np.cumsum(wanted) - 1)[problem.blocks[atoms]]
        return restated(problem, D=problem._D[:, atoms], blocks=labels, weights=problem.weights[wanted]), atoms


def _orthonormal_bases(problem: Problem) -> tuple[np.ndarray, bool]:
    """D with each penalised block replaced by a basis of its range and zeros, and whether any rank was unclear."""
    D = np.zeros(problem.D.shape, order="F")
    unclear = False
    for _, atoms, blocks in stacks_of(problem, reciprocal(problem.weights) > 0):
        cut = cut_blocks(blocks, problem._precision)
        basis = rounded(cut.basis)
        D[:, atoms[:, : basis.shape[2]]] = basis.swapaxes(0, 1)
        unclear |= cut.unclear
    return D, unclear

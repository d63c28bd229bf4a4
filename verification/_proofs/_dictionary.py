"""What all groups share: D, its penalty, and the linear systems that move a fit."""

from functools import cached_property

import numpy as np
from flint import fmpq, fmpq_mat

from bgsc.verification._proofs._penalty import Penalty
from bgsc.verification._proofs._problem import RationalProblem
from bgsc.verification._proofs._rational import ZERO, identity, product, to_array, to_flint, zeros
from bgsc.verification._proofs._span import Span, independent_columns, orthonormaliser


class Dictionary:
    """D, rows × atoms. `free_span` is the span of its unpenalised atoms."""

    def __init__(self, problem: RationalProblem) -> None:
        self.problem = problem
        self.D = to_array(problem.D)
        self.transpose = problem.D.transpose()
        self.penalty = Penalty(problem, self.D)
        self.free_span = Span(self.D[:, self.penalty.free])

    def refit_free(self, C: np.ndarray, X: np.ndarray) -> np.ndarray:
        """C without its excluded blocks, and with the best unpenalised coefficients."""
        C = C.copy()
        C[self.penalty.excluded] = ZERO
        if self.free_span.independent:
            residual = X - product(self.problem.D, C)
            C[self.penalty.free[self.free_span.independent]] += self.free_span.coefficients(residual)
        return C

    def coefficients(self, Y: np.ndarray) -> np.ndarray:
        """C from the stacked unit-cost coordinates of the penalised blocks."""
        C = zeros(self.D.shape[1], Y.shape[1])
        start = 0
        for block in self.penalty.blocks:
            T = block.unit_cost[0]
            C[block.atoms] = product(T, Y[start : start + T.shape[1]])
            start += T.shape[1]
        return C

    @cached_property
    def unit_cost_atoms(self) -> np.ndarray:
        """A, with DC = AY."""
        parts = (product(block.D, block.unit_cost[0]) for block in self.penalty.blocks)
        return np.hstack([zeros(len(self.D), 0), *parts])

    @cached_property
    def range(self) -> Span:
        """The span of the atoms that are not excluded. Its basis E is nearly orthonormal."""
        atoms = np.delete(self.D, self.penalty.excluded, axis=1)
        if len(independent_columns(atoms)) == len(atoms):
            return Span(identity(len(atoms)))
        return Span(product(atoms, orthonormaliser(atoms)[0]))

    def ridge_multiplier(self, R: np.ndarray, mu: fmpq) -> np.ndarray:
        """Λ for the Y that minimises μ‖Y‖² + ‖R − AY‖², with unpenalised atoms free to help and R in the range.

        Then Y = AᵀΛ, and the residual is μΛ. At μ = 0 it is the shortest Y that fits exactly.
        """
        gram, metric = self._ridge_system
        right = zeros(gram.nrows(), R.shape[1])
        rank = len(self.range.independent)
        right[:rank] = product(self.range.transpose, R)
        solution = to_array((gram + metric * mu).solve(to_flint(right)))
        return product(self.range.basis, solution[:rank])

    def ridge_step(self, multiplier: np.ndarray) -> np.ndarray:
        """The change in the penalised coefficients that goes with Λ."""
        return self.coefficients(product(self.unit_cost_atoms.T, multiplier))

    @cached_property
    def _ridge_system(self) -> tuple[fmpq_mat, fmpq_mat]:
        """AAᵀ and I in the basis E, bordered by the unpenalised atoms, to which Λ must be orthogonal."""
        A = self.range.transpose * to_flint(self.unit_cost_atoms)
        free = product(self.range.transpose, self.free_span.basis)
        corner = zeros(free.shape[1], free.shape[1])
        gram = np.block([[product(A, A.transpose()), free], [free.T, corner]])
        metric = np.block([[to_array(self.range.gram), free * ZERO], [free.T * ZERO, corner]])
        return to_flint(gram), to_flint(metric)

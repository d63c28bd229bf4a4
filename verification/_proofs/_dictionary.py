"""What groups share: D and its penalty, and for each column of weights the linear systems that move a fit."""

from functools import cached_property

import numpy as np
from flint import fmpq, fmpq_mat

from bgsc.verification._proofs._penalty import Penalty
from bgsc.verification._proofs._problem import RationalProblem
from bgsc.verification._proofs._rational import (
    ZERO,
    exact,
    identity,
    identity_columns,
    product,
    root,
    round_down,
    to_array,
    to_flint,
    zeros,
)
from bgsc.verification._proofs._span import Cone, Span, independent_columns, orthonormaliser


class Dictionary:
    """D, rows × atoms. With an intercept it ends in a column of ones for each part, and C ends in μ."""

    def __init__(self, problem: RationalProblem) -> None:
        self.problem = problem
        self.constants = np.tile(identity(problem.parts), (len(problem.fit_weights), int(problem.intercept)))
        self.D = np.hstack([to_array(problem.D), self.constants])
        self.matrix = to_flint(self.D) if problem.intercept else problem.D
        self.transpose = self.matrix.transpose()
        self.penalty = Penalty(problem, self.D)
        self._fits: dict[bytes, Fit] = {}

    def fit(self, weights: np.ndarray) -> "Fit":
        """For a float column of W. Signals that have the same weights share it."""
        if (key := weights.tobytes()) not in self._fits:
            self._fits[key] = Fit(self, exact(weights[:, None]))
        return self._fits[key]

    def coefficients(self, Y: np.ndarray) -> np.ndarray:
        """C from the stacked unit-cost coordinates of the blocks."""
        C = zeros(self.D.shape[1], Y.shape[1])
        start = 0
        for block in self.penalty.blocks:
            end = start + block.unit_cost_atoms.shape[1]
            C[block.atoms] = block.from_unit_cost(Y[start:end])
            start = end
        return C

    @cached_property
    def unit_cost_atoms(self) -> np.ndarray:
        """A, with DC = AY."""
        parts = (block.unit_cost_atoms for block in self.penalty.blocks)
        return np.hstack([zeros(len(self.D), 0), *parts])


class Fit:
    """Least squares in the norm ‖√W∘R‖, for one column W. What stands in a row of weight 0 has no effect."""

    def __init__(self, dictionary: Dictionary, W: np.ndarray) -> None:
        self.dictionary = dictionary
        self.penalty = dictionary.penalty
        self.W = W

    @cached_property
    def unpenalised_cone(self) -> Cone:
        """The fits that the unpenalised atoms can make."""
        unpenalised = self.penalty.unpenalised
        return Cone(self.dictionary.D[:, unpenalised], self.penalty.nonnegative[unpenalised], self.W)

    @cached_property
    def unpenalised_span(self) -> Span:
        """The span of the unpenalised atoms that may have either sign."""
        unpenalised = self.penalty.unpenalised
        return Span(self.dictionary.D[:, unpenalised[~self.penalty.nonnegative[unpenalised]]], self.W)

    @cached_property
    def cone(self) -> Cone:
        """The fits that all the atoms can make. An excluded atom is zero here."""
        atoms = self.dictionary.D.copy()
        atoms[:, self.penalty.excluded] = ZERO
        return Cone(atoms, self.penalty.nonnegative, self.W)

    @cached_property
    def range(self) -> Span:
        """The span of the atoms that are not excluded. Its basis E has EᵀWE near I."""
        atoms = np.delete(self.dictionary.D, self.penalty.excluded, axis=1)
        observed = np.flatnonzero(self.W)
        scales = np.array([round_down(root(weight).low) for weight in self.W[observed, 0]])
        if len(independent_columns(atoms[observed])) == len(observed):
            return Span(identity_columns(len(atoms), observed) / scales, self.W)
        return Span(product(atoms, orthonormaliser(scales[:, None] * atoms[observed])[0]), self.W)

    def ridge_multiplier(self, R: np.ndarray, mu: fmpq) -> np.ndarray:
        """Λ for the Y that minimises μ‖Y‖² + ‖√W∘(R − AY)‖², with the unpenalised atoms refitted. R is in the range.

        Then Y = AᵀWΛ, and the residual is μΛ. At μ = 0 it is the shortest Y that fits exactly.
        """
        gram, metric = self._ridge_system
        right = zeros(gram.nrows(), R.shape[1])
        rank = len(self.range.independent)
        right[:rank] = product(self.range.transpose, R)
        solution = to_array((gram + metric * mu).solve(to_flint(right)))
        return product(self.range.basis, solution[:rank])

    @cached_property
    def _ridge_system(self) -> tuple[fmpq_mat, fmpq_mat]:
        """WAAᵀW and W in the basis E, bordered by the unpenalised span, to which WΛ must be orthogonal."""
        A = self.range.transpose * to_flint(self.dictionary.unit_cost_atoms)
        unpenalised = product(self.range.transpose, self.unpenalised_span.basis)
        corner = zeros(unpenalised.shape[1], unpenalised.shape[1])
        gram = np.block([[product(A, A.transpose()), unpenalised], [unpenalised.T, corner]])
        metric = np.block([[to_array(self.range.gram), unpenalised * ZERO], [unpenalised.T * ZERO, corner]])
        return to_flint(gram), to_flint(metric)

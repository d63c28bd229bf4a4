"""What all groups share: the blocks and their costs, and the linear systems that move a fit."""

import math
from functools import cached_property

import numpy as np
from flint import fmpq, fmpq_mat

from bgsc._partition import members
from bgsc.verification._proofs._problem import RationalProblem
from bgsc.verification._proofs._rational import (
    ZERO,
    Enclosure,
    identity,
    norm,
    number,
    product,
    round_down,
    to_array,
    to_flint,
    zeros,
)
from bgsc.verification._proofs._span import Span, independent_columns, orthonormaliser


class Block:
    """A block of positive, finite weight. Its `cost` is w_b, times λ in the penalised form."""

    def __init__(self, problem: RationalProblem, D: np.ndarray, label: int, atoms: np.ndarray) -> None:
        self.label, self.atoms, self.D = label, atoms, D[:, atoms]
        self.reconstructed = problem.reconstructed
        self.weight = number(problem.weights[label])
        self.cost = self.weight * number(problem.lam or 1)

    def penalised(self, C: np.ndarray) -> np.ndarray:
        """C_b or D_b C_b, whichever the penalty is a norm of."""
        return product(self.D, C[self.atoms]) if self.reconstructed and C[self.atoms].any() else C[self.atoms]

    @cached_property
    def span(self) -> Span:
        return Span(self.D)

    @cached_property
    def unit_cost(self) -> tuple[np.ndarray, np.ndarray]:
        """A rational T and a float Q with orthonormal columns: C_b = T·Y has the penalty ‖Q·Y‖_p, up to rounding."""
        size = len(self.atoms)
        T, Q = orthonormaliser(self.D) if self.reconstructed else (identity(size), np.eye(size))
        return T * round_down(1 / self.weight), Q


class Dictionary:
    """D, split into penalised `blocks`, `free` (unpenalised) atoms and `excluded` atoms."""

    def __init__(self, problem: RationalProblem) -> None:
        self.problem, self.D = problem, to_array(problem.D)
        self.transpose = problem.D.transpose()
        weights = problem.weights[problem.blocks]
        self.free, self.excluded = np.flatnonzero(weights == 0), np.flatnonzero(weights == math.inf)
        self.usable = np.flatnonzero(weights < math.inf)
        self.free_span = Span(self.D[:, self.free])
        self.blocks = [
            Block(problem, self.D, label, atoms)
            for label, atoms in enumerate(members(problem.blocks))
            if 0 < problem.weights[label] < math.inf
        ]

    def penalty(self, C: np.ndarray) -> Enclosure:
        """Ω(C), times λ in the penalised form. Excluded blocks are not looked at."""
        low = high = ZERO
        for block in self.blocks:
            size = norm(block.penalised(C), self.problem.p)
            low += block.cost * size.low
            high += block.cost * size.high
        return Enclosure(low, high)

    def refit_free(self, C: np.ndarray, X: np.ndarray) -> np.ndarray:
        """C without its excluded blocks, and with the best unpenalised coefficients."""
        C = C.copy()
        C[self.excluded] = ZERO
        if self.free_span.independent:
            residual = X - product(self.problem.D, C)
            C[self.free[self.free_span.independent]] += self.free_span.coefficients(residual)
        return C

    def coefficients(self, Y: np.ndarray) -> np.ndarray:
        """C from the stacked unit-cost coordinates of the penalised blocks."""
        C, start = zeros(self.D.shape[1], Y.shape[1]), 0
        for block in self.blocks:
            T = block.unit_cost[0]
            C[block.atoms] = product(T, Y[start : start + T.shape[1]])
            start += T.shape[1]
        return C

    @cached_property
    def unit_cost_atoms(self) -> np.ndarray:
        """A, with DC = AY."""
        return np.hstack([zeros(len(self.D), 0), *(product(block.D, block.unit_cost[0]) for block in self.blocks)])

    @cached_property
    def range(self) -> Span:
        """The span of the atoms that are not excluded. Its basis E is nearly orthonormal."""
        atoms = self.D[:, self.usable]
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

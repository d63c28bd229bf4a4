"""The penalty Ω(C) = Σ_b w_b‖C_b‖_p, or Σ_b w_b‖D_b C_b‖_p if reconstructed, and its dual constraint."""

import math
from fractions import Fraction
from functools import cached_property

import numpy as np
from flint import fmpq

from bgsc._partition import members
from bgsc.verification._proofs._problem import RationalProblem
from bgsc.verification._proofs._rational import (
    ZERO,
    Enclosure,
    identity,
    norm,
    number,
    product,
    root,
    round_down,
    zeros,
)
from bgsc.verification._proofs._span import Span, orthonormaliser

ByBlock = dict[int, np.ndarray]  # a matrix for the label of each penalised block


class Block:
    """A block of positive, finite weight. Its `cost` is w_b, times λ in the penalised form."""

    def __init__(self, problem: RationalProblem, D: np.ndarray, label: int, atoms: np.ndarray) -> None:
        self.label = label
        self.atoms = atoms
        self.D = D[:, atoms]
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


class Penalty:
    """Ω, times λ in the penalised form. Θ is dual feasible if it is orthogonal to the free atoms, and ‖Z_b‖_q ≤ cost_b.

    Attributes:
        blocks: Those that are penalised.
        free: The atoms of weight 0.
        excluded: The atoms of infinite weight.
        q: The conjugate exponent, with 1/p + 1/q = 1.
    """

    def __init__(self, problem: RationalProblem, D: np.ndarray) -> None:
        self.p = problem.p
        self.q = _conjugate(problem.p)
        weights = problem.weights[problem.blocks]
        self.free = np.flatnonzero(weights == 0)
        self.excluded = np.flatnonzero(weights == math.inf)
        self.blocks = [
            Block(problem, D, label, atoms)
            for label, atoms in enumerate(members(problem.blocks))
            if 0 < problem.weights[label] < math.inf
        ]

    def value(self, C: np.ndarray) -> Enclosure:
        """Excluded blocks are not looked at."""
        low = high = ZERO
        for block in self.blocks:
            size = norm(block.penalised(C), self.p)
            low += block.cost * size.low
            high += block.cost * size.high
        return Enclosure(low, high)

    def dual_variables(self, Theta: np.ndarray, correlations: np.ndarray, guesses: ByBlock | None = None) -> ByBlock:
        """Z_b = D_bᵀΘ, or if reconstructed a Z_b with D_bᵀZ_b = D_bᵀΘ, near its guess. `correlations` is DᵀΘ."""
        Z = {}
        for block in self.blocks:
            if not block.reconstructed:
                Z[block.label] = correlations[block.atoms]
            elif guesses and self.q != 2:
                Z[block.label] = guesses[block.label] + block.span.project(Theta - guesses[block.label])
            else:  # the projection has the least 2-norm
                Z[block.label] = block.span.project(Theta)
        return Z

    def zero_dual_variables(self, signals: int) -> ByBlock:
        """Those of Θ = 0, without the cost of a projection."""
        return {b.label: zeros(len(b.D if b.reconstructed else b.atoms), signals) for b in self.blocks}

    def dual_norm(self, Z: ByBlock) -> fmpq:
        """An upper bound on max_b ‖Z_b‖_q / cost_b, which is at most 1 where Θ is feasible."""
        return max((norm(Z[block.label], self.q).high / block.cost for block in self.blocks), default=ZERO)

    def screen(self, Z: ByBlock, radius: fmpq) -> list[int]:
        """The blocks that are zero at every optimum, if ‖Θ − Θ*‖ ≤ radius: their constraint is slack at Θ*."""
        zero = []
        for block in self.blocks:
            Z_b = Z[block.label]
            change = radius if block.reconstructed else radius * norm(block.D).high  # bounds ‖Z_b − Z_b*‖₂
            if self.q < 2:  # then ‖E‖_q ≤ √entries·‖E‖₂, and otherwise ‖E‖_q ≤ ‖E‖₂
                change *= root(fmpq(Z_b.size)).high
            is_slack = norm(Z_b, self.q).high + change < block.cost
            # If reconstructed, slack proves only that D_b C_b is zero.
            if is_slack and (not block.reconstructed or len(block.span.independent) == len(block.atoms)):
                zero.append(block.label)
        return zero


def _conjugate(p: float) -> Fraction | float:
    if p == 1:
        return math.inf
    if p == math.inf:
        return 1
    return Fraction(p) / (Fraction(p) - 1)

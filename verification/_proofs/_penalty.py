"""The penalty Ω(C) = Σ_b g_b(C_b), and which atoms are unpenalised, excluded or held to C ≥ 0."""

import math

import numpy as np
from flint import fmpq

from bgsc._arguments._partition import members
from bgsc.verification._proofs._block import Block, Split
from bgsc.verification._proofs._problem import RationalProblem, is_unpenalised
from bgsc.verification._proofs._rational import ZERO, Enclosure, inner

ByBlock = dict[int, np.ndarray]  # a matrix for the label of each block
Splits = dict[int, Split]


class Penalty:
    """Ω, times λ in the penalised form. The intercept's columns of ones are the last atoms of D, and in no block.

    Attributes:
        labels: The block of each of the other atoms.
        blocks: Those that are not excluded, and have a term or a sign.
        unpenalised: The atoms that have no term, with the intercept's.
        excluded: The atoms of infinite weight.
        nonnegative: Whether each atom is held to C ≥ 0.
    """

    def __init__(self, problem: RationalProblem, D: np.ndarray) -> None:
        self.labels = problem.blocks.repeat(problem.parts)
        is_constant = np.arange(D.shape[1]) >= len(self.labels)
        has_no_term = np.append(is_unpenalised(problem).repeat(problem.parts), is_constant[is_constant])
        self.unpenalised = np.flatnonzero(has_no_term)
        self.excluded = np.flatnonzero(problem.weights[self.labels] == math.inf)
        self.nonnegative = ~is_constant & problem.nonnegative
        self.blocks = [
            Block(problem, D, label, atoms)
            for label, atoms in enumerate(members(self.labels))
            if problem.weights[label] < math.inf and (problem.nonnegative or not has_no_term[atoms].all())
        ]
        self.is_plain = all(block.is_plain for block in self.blocks)

    def norms(self, C: np.ndarray) -> Enclosure:
        """Ω without its ridge. Excluded blocks are not looked at."""
        terms = [block.norms(C[block.atoms]) for block in self.blocks]
        return Enclosure(sum((term.low for term in terms), ZERO), sum((term.high for term in terms), ZERO))

    def ridge(self, C: np.ndarray) -> fmpq:
        return sum((b.ridge * inner(C[b.atoms], C[b.atoms]) / 2 for b in self.blocks if b.ridge), ZERO)

    def splits(self, Theta: np.ndarray, correlations: np.ndarray, guesses: ByBlock | None = None) -> Splits:
        """`correlations` is DᵀΘ, and `guesses` are nearly valid Z."""
        return {b.label: b.split(Theta, correlations[b.atoms], (guesses or {}).get(b.label)) for b in self.blocks}

    def gauge(self, splits: Splits) -> fmpq:
        """At most 1 where Θ is feasible."""
        return max((block.gauge(splits[block.label]) for block in self.blocks), default=ZERO)

    def curvature(self, splits: Splits) -> fmpq:
        return sum((block.curvature(splits[block.label]) for block in self.blocks), ZERO)

    def screen(self, splits: Splits, radius: fmpq) -> list[int]:
        """The blocks that are zero at every optimum, if ‖Θ − Θ*‖ ≤ radius."""
        return [block.label for block in self.blocks if block.is_zero(splits[block.label], radius)]

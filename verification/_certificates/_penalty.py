"""The penalty Ω, with proved bounds on its value and on its dual norms.

    coefficient      Ω(C) = Σ_b w_b‖C_b‖_p        N_b(Θ) = ‖D_bᵀΘ‖_q
    reconstructed    Ω(C) = Σ_b w_b‖D_bC_b‖_p     N_b(Θ) = min{‖Z‖_q : D_bᵀZ = D_bᵀΘ}

with 1/p + 1/q = 1. A block's score is N_b(Θ)/w_b.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from bgsc import Problem
from bgsc._memory import require_memory
from bgsc._partition import members
from bgsc.reference._solver._dual_norm import least_representers
from bgsc.verification._certificates._arithmetic._balls import Ball, Operand, product
from bgsc.verification._certificates._arithmetic._norms import Bounds, Groups, conjugate_below, starts_of, up
from bgsc.verification._certificates._arithmetic._rank import unit_svd
from bgsc.verification._certificates._arithmetic._spans import CutBlock

BASIS_COPIES = 4  # that a cut block holds beside its atoms, as two balls
JOINED_COPIES = 3  # more at p = 2, in the product of all the bases with Θ: one ball, and its absolute values


class Penalty(ABC):
    """The blocks that pay it. A block's index b is its place among these.

    Attributes:
        labels: The label of each in the problem.
        blocks: The atoms of each.
        atoms: All of those atoms, block after block.
        weights: A column of their weights.
        cut_blocks: The same blocks at their numerical rank, if the rank rule applies to them. Otherwise it is empty.
    """

    cut_blocks: list[CutBlock]

    def __init__(self, problem: Problem, groups: Groups, pays: np.ndarray) -> None:
        self.D = problem.D
        self.groups = groups
        self.labels = np.flatnonzero(pays)
        atoms_by_label = members(problem.blocks)
        self.blocks = [atoms_by_label[label] for label in self.labels]
        self.atoms = np.concatenate([np.zeros(0, dtype=int), *self.blocks])
        self.weights = problem.weights[self.labels, None]
        self.p = problem.p
        self.q = conjugate_below(self.p)

    def value(self, C: Operand, as_given: bool = False) -> Bounds:
        """Ω(C) for each group, with the blocks cut or, if `as_given`, with the user's own."""
        return (self.block_norms(C, as_given) * self.weights).sum()

    def scores(self, Theta: Ball, refine_above: np.ndarray) -> np.ndarray:
        """Upper bounds on the scores, blocks × groups, of a Θ that is orthogonal to the unpenalised atoms.

        A bound below its group's `refine_above` does not matter to the caller, and may be left loose.
        """
        norms = self._dual_norms(Theta, refine_above * self.weights)
        return np.where(norms == 0, 0, np.nextafter(norms / self.weights, np.inf))

    def block_fit(self, b: int, C: Operand, as_given: bool = False) -> Ball:
        """D_bC_b."""
        atoms = self.blocks[b]
        return product(self.D[:, atoms], C[atoms])

    @abstractmethod
    def block_norms(self, C: Operand, as_given: bool = False) -> Bounds:
        """Each block's term of Ω without its weight, blocks × groups."""

    @abstractmethod
    def _dual_norms(self, Theta: Ball, limits: np.ndarray) -> np.ndarray:
        """Upper bounds on N_b(Θ), blocks × groups."""

    @abstractmethod
    def unit_cost_atoms(self) -> np.ndarray:
        """Roughly, a dictionary for the same fits whose coefficients Y cost about ‖Y_b‖ in every block."""

    @abstractmethod
    def from_unit_cost(self, Y: np.ndarray) -> np.ndarray:
        """The rows of C for `atoms` that give the fit of Y."""


class CoefficientPenalty(Penalty):
    def __init__(self, problem: Problem, groups: Groups, pays: np.ndarray, unpenalised: CutBlock | None) -> None:
        super().__init__(problem, groups, pays)
        self.cut_blocks = []
        self._unpenalised = unpenalised
        self._starts = starts_of([len(atoms) for atoms in self.blocks])
        self._atom_weights = problem.weights[problem.blocks[self.atoms]]

    def block_norms(self, C: Operand, as_given: bool = False) -> Bounds:
        return self.groups.norms(C[self.atoms], self.p, self._starts)

    def _dual_norms(self, Theta: Ball, limits: np.ndarray) -> np.ndarray:
        if self._unpenalised is None:
            correlations = product(self.D[:, self.atoms].T, Theta)
        else:
            # Θ does not see an atom's part in the unpenalised span, but a large one would multiply the radius of Θ.
            atoms = self._remainders.T
            correlations = product(atoms.centre, Theta) + Ball(0 * atoms.centre, atoms.radius) @ Theta
        return self.groups.norms_above(correlations, self.q, self._starts)

    @cached_property
    def _remainders(self) -> Ball:
        assert self._unpenalised
        return self._unpenalised.remainder(self.D[:, self.atoms])

    def unit_cost_atoms(self) -> np.ndarray:
        return self.D[:, self.atoms] / self._atom_weights

    def from_unit_cost(self, Y: np.ndarray) -> np.ndarray:
        return Y / self._atom_weights[:, None]


class ReconstructedPenalty(Penalty):
    def __init__(self, problem: Problem, groups: Groups, pays: np.ndarray, threshold_factor: float) -> None:
        super().__init__(problem, groups, pays)
        self._require_memory(problem._precision)
        self.cut_blocks = [CutBlock(self.D, atoms, problem._precision, threshold_factor) for atoms in self.blocks]
        self._spans = [block.span for block in self.cut_blocks]
        self._starts = starts_of([span.rank for span in self._spans])

    def block_fit(self, b: int, C: Operand, as_given: bool = False) -> Ball:
        fit = super().block_fit(b, C)
        block = self.cut_blocks[b]
        return fit - block.removed @ C[block.atoms] if block.is_changed and not as_given else fit

    def block_norms(self, C: Operand, as_given: bool = False) -> Bounds:
        fits = (self.block_fit(b, C, as_given) for b in range(len(self.blocks)))
        norms = [self.groups.norms(fit, self.p) for fit in fits]
        return Bounds(np.array([norm.lower for norm in norms]), np.array([norm.upper for norm in norms]))

    def _dual_norms(self, Theta: Ball, limits: np.ndarray) -> np.ndarray:
        """Any Z that has Θ's projection onto the block bounds N_b. At p = 2 the projection itself is the shortest."""
        if self.p == 2:
            coordinates = Ball.join([span.basis for span in self._spans], axis=1).T @ Theta
            stretches = np.array([[span.stretch] for span in self._spans])
            return up(self.groups.norms_above(coordinates, 2, self._starts) * stretches)
        norms = np.array([self.groups.norms_above(span.project(Theta), self.q) for span in self._spans])
        for group, signals in enumerate(members(self.groups.labels)):
            too_high = np.flatnonzero(np.isfinite(norms[:, group]) & (norms[:, group] > limits[:, group]))
            if too_high.size:
                shorter = self._representer_norms(too_high, Theta[:, signals], limits[too_high, group])
                norms[too_high, group] = np.fmin(norms[too_high, group], shorter)
        return norms

    def _require_memory(self, precision: float) -> None:
        """The ranks are computed only if blocks of full rank would not fit."""
        n = len(self.D)
        copies = BASIS_COPIES + JOINED_COPIES * (self.p == 2)
        what = "Certifying under the reconstructed penalty"
        try:
            require_memory(8 * n * len(self.atoms) * (1 + copies), what)
        except MemoryError:
            rank = sum(len(unit_svd(self.D[:, atoms], precision).S) for atoms in self.blocks)
            require_memory(8 * n * (len(self.atoms) + copies * rank), what)

    def _representer_norms(self, blocks: np.ndarray, Theta: Ball, limits: np.ndarray) -> list[float]:
        """For one group, ‖Z‖_q at the Z that a solver proposes for each block, once it has the right projection."""
        one_group = Groups(np.zeros(Theta.centre.shape[1], dtype=int))
        spans = [self._spans[b] for b in blocks]
        bases = [span.basis.centre for span in spans]
        proposals = least_representers(bases, [Theta.centre] * len(spans), self.q, limits)
        corrected = (span.project(Theta - Z) + Z for span, Z in zip(spans, proposals, strict=True))
        return [one_group.norms_above(Z, self.q).item() for Z in corrected]

    def unit_cost_atoms(self) -> np.ndarray:
        return np.hstack([span.basis.centre / w for span, w in zip(self._spans, self.weights, strict=True)])

    def from_unit_cost(self, Y: np.ndarray) -> np.ndarray:
        parts = zip(self._spans, np.split(Y, self._starts[1:]), self.weights, strict=True)
        return np.vstack([span.coefficients @ Y_b / w for span, Y_b, w in parts])


def penalty_of(problem: Problem, groups: Groups, unpenalised: CutBlock | None, threshold_factor: float) -> Penalty:
    pays = (problem.weights > 0) & np.isfinite(problem.weights)
    if problem.reconstructed:
        pays &= np.bincount(problem.blocks, problem.D.any(axis=0)) > 0  # A block of zeros reconstructs nothing.
    if problem.reconstructed and pays.any():
        return ReconstructedPenalty(problem, groups, pays, threshold_factor)
    return CoefficientPenalty(problem, groups, pays, unpenalised)

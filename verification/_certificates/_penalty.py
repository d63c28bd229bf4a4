"""Proved bounds on the penalty Ω(C) = Σ_b w_b‖C_b‖_p + Σ_j τ_j‖c_j‖₁ + ½Σ_b ρ_b‖C_b‖².

The reconstructed penalty has ‖D_bC_b‖_p in the first sum.
"""

import numpy as np

from bgsc._arguments._partition import members
from bgsc._system._memory import require_memory
from bgsc.verification._certificates._arithmetic._balls import Ball, Operand, product
from bgsc.verification._certificates._arithmetic._norms import Bounds, conjugate_below, starts_of
from bgsc.verification._certificates._arithmetic._rank import RankRule, unit_svd
from bgsc.verification._certificates._arithmetic._spans import TruncatedBlock
from bgsc.verification._certificates._fit import Fit

BASIS_COPIES = 4  # that a truncated block holds beside its atoms, as two balls
JOINED_COPIES = 3  # more at p = 2, in the product of all the bases with Θ: one ball, and its absolute values


class Penalty:
    """The blocks that have a term or a sign. A block's index b is its place among these.

    Attributes:
        labels: The label of each in the problem.
        blocks: The columns of A that each has.
        atoms: All of those columns, block after block.
        starts, block_of: Where each block starts among the moduli of those rows of C, and the block of each modulus.
        weights, ridge: A column of w or ρ, by block.
        l1: A column of τ, by modulus.
        truncated: For each reconstructed block, its atoms that have no other term, at their numerical rank.
    """

    def __init__(self, fit: Fit, rule: RankRule) -> None:
        problem = fit.problem
        self.fit = fit
        self.groups = fit.groups
        self.p = problem.p
        self.q = conjugate_below(self.p)

        label_of = problem.blocks.repeat(fit.parts)
        matters = ~fit.is_excluded & ~(fit.is_unpenalised & ~fit.is_nonnegative)
        if problem.reconstructed:  # An atom of zeros reconstructs nothing.
            matters &= fit.A.any(axis=0) | ~fit.has_no_terms
        self.labels = np.unique(label_of[matters[: len(label_of)]])
        by_label = members(label_of)
        self.blocks = [by_label[label] for label in self.labels]
        self.atoms = np.concatenate([np.zeros(0, dtype=int), *self.blocks])
        sizes = [len(atoms) // fit.parts for atoms in self.blocks]
        self.starts = starts_of(sizes)
        self.block_of = np.repeat(np.arange(len(sizes)), sizes)
        self.weights = problem.weights[self.labels, None]
        self.ridge = problem.ridge[self.labels, None]
        self.l1 = problem.l1[self.atoms[:: fit.parts] // fit.parts, None]

        self.reconstructed = np.flatnonzero(self.weights * problem.reconstructed).tolist()
        self._require_memory(rule)
        without_terms = {b: self.blocks[b][fit.has_no_terms[self.blocks[b]]] for b in self.reconstructed}
        self.truncated = {
            b: TruncatedBlock(fit.A[:, own], own, rule) for b, own in without_terms.items() if fit.A[:, own].any()
        }
        self.truncated_blocks = list(self.truncated.values())

    def value(self, C: Operand, as_given: bool = False) -> Bounds:
        """Ω(C) for each group, with the truncated blocks or, if `as_given`, with the user's own."""
        terms = self.block_norms(C, as_given) * self.weights
        moduli = self.fit.moduli(C[self.atoms])
        if self.l1.any():
            entries = moduli if isinstance(moduli, Ball) else Ball.exact(moduli)
            terms += self.groups.norms(entries * self.l1, 1, self.starts)
        if self.ridge.any():
            lengths = self.groups.norms(moduli, 2, self.starts)
            terms += lengths * lengths * self.ridge * 0.5
        return terms.sum()

    def block_norms(self, C: Operand, as_given: bool = False) -> Bounds:
        """‖C_b‖_p or ‖D_bC_b‖_p, blocks × groups."""
        if not self.reconstructed:
            return self.groups.norms(self.fit.moduli(C[self.atoms]), self.p, self.starts)
        lower, upper = np.zeros((2, len(self.blocks), self.groups.count))
        is_used = np.count_nonzero(C.largest() if isinstance(C, Ball) else C, axis=1)
        for b in self.reconstructed:
            if is_used[self.blocks[b]].any():
                norm = self.groups.norms(self.fit.moduli(self.block_fit(b, C, as_given)), self.p)
                lower[b], upper[b] = norm.lower, norm.upper
        return Bounds(lower, upper)

    def block_fit(self, b: int, C: Operand, as_given: bool = False) -> Ball:
        """D_bC_b."""
        fit = product(self.fit.columns(self.blocks[b]), C[self.blocks[b]])
        block = self.truncated.get(b)
        return fit - block.removed @ C[block.atoms] if block and block.is_changed and not as_given else fit

    def slopes(self) -> np.ndarray:
        """For each column of A, roughly the penalty of a coefficient of 1, without the ridge."""
        problem = self.fit.problem
        lengths = self.fit.column_norms if problem.reconstructed else 1
        return self.fit.by_column(problem.weights[problem.blocks], 0) * lengths + self.fit.by_column(problem.l1, 0)

    def _require_memory(self, rule: RankRule) -> None:
        """The ranks are computed only if blocks of full rank would not fit."""
        n = len(self.fit.X)
        atoms = sum(len(self.blocks[b]) for b in self.reconstructed)
        copies = BASIS_COPIES + JOINED_COPIES * (self.p == 2)
        what = "Certifying under the reconstructed penalty"
        try:
            require_memory(8 * n * atoms * (1 + copies), what)
        except MemoryError:
            rank = sum(len(unit_svd(self.fit.A[:, self.blocks[b]], rule).S) for b in self.reconstructed)
            require_memory(8 * n * (atoms + copies * rank), what)

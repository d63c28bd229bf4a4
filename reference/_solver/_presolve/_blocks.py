"""Change the variables of the penalised blocks from C to Y, in which every weight is 1."""

import numpy as np

from bgsc._partition import members
from bgsc._problem import Problem
from bgsc.reference._penalty import Penalty
from bgsc.reference._solver._presolve import _rank
from bgsc.reference._solver._presolve._double_double import hstack, widen
from bgsc.reference._solver._presolve._span import Span


class PenalisedBlocks:
    """Y_b is w_b C_b, or w_b U_bᵀD_b C_b for a reconstructed block with the orthonormal basis U_b.

    Attributes:
        labels, atoms: The penalised blocks that are not zero, and the atoms of each.
        spans: Their spans, under the reconstructed penalty.
        columns: Their atoms or their bases, side by side.
        to_unit: The multiples of the columns that have the singular values and left singular vectors of unit atoms.
        blocks, weights: For each row of Y, its position in `labels` and its weight.
        penalty: Ω, as a function of Y.
    """

    def __init__(self, problem: Problem) -> None:
        D = problem.D
        self.problem = problem
        by_label = members(problem.blocks)
        self.labels = [b for b, weight in enumerate(problem.weights) if 0 < weight < np.inf and D[:, by_label[b]].any()]
        self.atoms = [by_label[b] for b in self.labels]
        self.spans = [Span(D[:, atoms], problem._precision) for atoms in self.atoms if problem.reconstructed]

        parts = [span.basis for span in self.spans] or [widen(D[:, atoms]) for atoms in self.atoms]
        self.columns = hstack([widen(D[:, :0]), *parts])
        if self.spans:
            self.to_unit = np.hstack([span.S for span in self.spans])
        else:
            self.to_unit = 1 / _rank.atom_norms(self.columns.high)
        self.blocks = np.repeat(np.arange(len(parts)), [part.high.shape[1] for part in parts])
        self.weights = problem.weights[self.labels][self.blocks]
        self.penalty = Penalty(self.blocks, np.ones(len(parts)), problem.p, self.columns.high if self.spans else None)

    def forward(self, C: np.ndarray) -> np.ndarray:
        """Y, from C."""
        parts = self.parts(C)
        if self.spans:
            parts = [span.basis.high.T @ part for span, part in zip(self.spans, parts, strict=True)]
        return np.vstack(parts) * self.weights[:, None]

    def back(self, Y: np.ndarray) -> np.ndarray:
        """C, with zeros for all other atoms."""
        C = np.zeros((self.problem.D.shape[1], Y.shape[1]))
        unweighted = Y / self.weights[:, None]
        for b, atoms in enumerate(self.atoms):
            part = unweighted[self.blocks == b]
            C[atoms] = self.spans[b].coefficients(part) if self.spans else part
        return C

    def parts(self, C: np.ndarray) -> list[np.ndarray]:
        """C_b, or D_b C_b however much cancels in it."""
        return [self.spans[b].fit(C[atoms]) if self.spans else C[atoms] for b, atoms in enumerate(self.atoms)]

"""The constraint of the exact and bounded forms, on the range of D at its numerical rank.

With Π the projection onto that range, it is ‖Π(X − DC)‖ ≤ ε′, where ε′ is what the part of X outside leaves of ε.
"""

import numpy as np

from bgsc.verification._certificates._balls import Ball
from bgsc.verification._certificates._cut import CutProblem
from bgsc.verification._certificates._norms import Bounds, down, up
from bgsc.verification._certificates._rank import NEARBY, UnitSVD, threshold, unit_svd
from bgsc.verification._certificates._spans import Subspace, has_exact_rank


class Constraint:
    """The range, and where X lies in relation to it.

    Attributes:
        range: The range of D, or None if that is the whole space.
        directions: A rough orthonormal basis of what the penalised blocks add to the span of the unpenalised ones.
        is_changed: Whether the range may be smaller than that of the cut blocks.
        outside: The part of X outside the range.
        allowance: ε′, for each group. It is zero where the part outside is longer than ε.
        is_projected: The groups that may have no feasible point, and are taken to be in the range.
        is_infeasible: Those among them that are further out than rounding can explain.
    """

    def __init__(self, cut: CutProblem) -> None:
        self.cut = cut
        self.eps = np.full(cut.groups.count, cut.problem.max_residual or 0.0)
        self.allowance = Bounds(self.eps, self.eps)
        self.is_projected = self.is_infeasible = np.zeros(cut.groups.count, dtype=bool)
        self.outside = Ball.exact(0 * cut.X)
        self.range: Subspace | None = None

        atoms = self._cut_atoms()
        svd = unit_svd(atoms, cut.problem._precision, cut.multiple)
        free_rank = cut.free.span.rank if cut.free else 0
        self.rank = max(len(svd.S), free_rank)
        self.is_clear = svd.is_clear
        self.directions, coefficients = self._penalised_directions(atoms, svd, self.rank - free_rank)
        self.is_changed = False
        if self.rank < len(atoms):
            self.spanning = self.with_unpenalised(coefficients)
            self.range = Subspace(cut.product(self.spanning), self.spanning)
            self.is_changed = self._drops_directions()
            self._measure_outside(self.range, svd)

    def _cut_atoms(self) -> np.ndarray:
        """D with its blocks cut and the excluded ones zero, approximately."""
        atoms = self.cut.D * ~self.cut.excluded
        for block in self.cut.changed:
            atoms[:, block.atoms] -= block.removed.centre
        return atoms

    def _penalised_directions(self, atoms: np.ndarray, svd: UnitSVD, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The leading directions outside the unpenalised span, and the coefficients that give them there."""
        free, penalised = self.cut.free, self.cut.penalised
        if free is None:
            return svd.U, svd.V / svd.S / svd.norms[:, None]
        unit_atoms = atoms[:, penalised] / svd.norms[penalised]
        for _ in range(2):  # The second pass removes what rounding left of the span.
            unit_atoms -= free.span.project_roughly(unit_atoms)
        U, S, Vt = np.linalg.svd(unit_atoms, full_matrices=False)
        coefficients = np.zeros((atoms.shape[1], count))
        coefficients[penalised] = Vt[:count].T / S[:count] / svd.norms[penalised, None]
        return U[:, :count], coefficients

    def with_unpenalised(self, coefficients: np.ndarray) -> np.ndarray:
        """Coefficients whose fits are off the unpenalised span, after those of a basis of that span."""
        free = self.cut.free
        if free is None:
            return coefficients
        joined = np.hstack([np.zeros((len(coefficients), free.span.rank)), coefficients])
        joined[free.atoms, free.span.rank :] = -free.span.least_squares(self.cut.D @ coefficients)
        joined[free.atoms, : free.span.rank] = free.span.coefficients
        return joined

    def _drops_directions(self) -> bool:
        cut = self.cut
        most = sum(block.span.rank for block in cut.cut_blocks)
        if not cut.reconstructed:
            most += np.count_nonzero(cut.D[:, cut.penalised].any(axis=0))
        return self.rank < most and not has_exact_rank(cut.D[:, ~cut.excluded], self.rank)

    def _measure_outside(self, span: Subspace, svd: UnitSVD) -> None:
        cut = self.cut
        C = span.least_squares(cut.X)
        R = cut.residual(cut.X, C)
        self.outside = R - span.project(R)
        distance = cut.groups.norms(self.outside)
        least = down(np.sqrt(down(np.fmax(self.eps - distance.upper, 0) * (self.eps + distance.upper), 4)))
        most = up(np.sqrt(np.fmax(self.eps - distance.lower, 0)) * np.sqrt(self.eps + distance.lower), 6)
        self.allowance = Bounds(least, most)

        self.is_projected = ~(distance.upper <= self.eps)
        if self.is_projected.any() and not self.eps.any():
            signals = cut.X[:, self.is_projected[cut.groups.labels]]
            self.is_projected &= not has_exact_rank(np.hstack([cut.D[:, ~cut.excluded], signals]), self.rank)
        # Rounding X, or the atoms that it is built from, moves it as far as it would move one more atom.
        precision = max(cut.problem._precision, cut.problem._signal_precision)
        unit_rounding = max(NEARBY) * threshold(len(cut.X), len(svd.V), svd.S.max(initial=0), precision)
        terms = cut.groups.estimate(svd.norms[:, None] * C) + cut.groups.estimate(cut.X)
        self.is_infeasible = distance.lower > self.eps + unit_rounding * terms

    def misfit_above(self, R: Ball) -> np.ndarray:
        """An upper bound on ‖ΠR‖."""
        if self.range is None:
            return self.cut.groups.norms_above(R)
        return up(self.cut.groups.norms_above(self.range.basis.T @ R) * self.range.stretch)

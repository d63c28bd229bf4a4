"""The constraint of the exact and bounded forms, on the range of D at its numerical rank.

With Π the projection onto that range, ‖X − DC‖ ≤ ε says ‖Π(X − DC)‖ ≤ ε′, where ε′² = ε² − ‖X − ΠX‖².
"""

import numpy as np

from bgsc.verification._certificates._arithmetic._balls import Ball
from bgsc.verification._certificates._arithmetic._norms import Bounds, down, ratio, up
from bgsc.verification._certificates._arithmetic._rank import NEARBY_FACTORS, UnitSVD, threshold, unit_svd
from bgsc.verification._certificates._arithmetic._spans import Subspace, has_exact_rank
from bgsc.verification._certificates._cut import CutProblem


class Constraint:
    """The range, and where X lies in relation to it.

    Attributes:
        rank, is_clear: The dimension of the range, and whether every nearby cut gives it.
        directions: A rough orthonormal basis of what the penalised blocks add to the span of the unpenalised ones.
        range: The range, or None if that is the whole space.
        spanning: Coefficients whose fits span it.
        is_changed: Whether it may be smaller than the range of the cut blocks.
        outside: X − ΠX.
        eps, eps_in_range: ε and ε′, for each group. ε′ is zero where the part outside is longer than ε.
        is_infeasible: The groups that are further out of reach than rounding can explain.
        is_projected: The others that may have no feasible point. They are taken to be in the range.
    """

    def __init__(self, cut: CutProblem) -> None:
        self.cut = cut
        atoms = self._cut_atoms()
        svd = unit_svd(atoms, cut.problem._precision, cut.threshold_factor)
        unpenalised_rank = cut.unpenalised.span.rank if cut.unpenalised else 0
        self.rank = max(len(svd.S), unpenalised_rank)
        self.is_clear = svd.is_clear
        self.directions, coefficients = self._penalised_directions(atoms, svd, self.rank - unpenalised_rank)

        self.range: Subspace | None = None
        self.is_changed = False
        self.outside = Ball.exact(np.zeros(cut.X.shape))
        self.eps = np.full(cut.groups.count, cut.problem.max_residual or 0.0)
        self.eps_in_range = Bounds(self.eps, self.eps)
        self.is_projected = self.is_infeasible = np.zeros(cut.groups.count, dtype=bool)
        if self.rank < len(atoms):
            self.spanning = self.with_unpenalised(coefficients)
            self.range = Subspace(cut.fit(self.spanning), self.spanning)
            self.is_changed = self._drops_directions()
            self._measure_outside(self.range, svd)

    def misfit_above(self, R: Ball) -> np.ndarray:
        """An upper bound on ‖ΠR‖."""
        if self.range is None:
            return self.cut.groups.norms_above(R)
        return up(self.cut.groups.norms_above(self.range.basis.T @ R) * self.range.stretch)

    def extended(self, Theta: np.ndarray, norm: np.ndarray) -> np.ndarray:
        """A Θ in the range, with the part outside that makes the user's ⟨X, Θ⟩ − ε‖Θ‖ equal to ⟨X, Θ⟩ − ε′‖Θ‖.

        At ε′ = 0 that part would be infinite, and Θ is left as it is.
        """
        multiple = ratio(norm, self.eps_in_range.lower)
        return Theta + self.outside.centre * multiple[self.cut.groups.labels]

    def with_unpenalised(self, C: np.ndarray) -> np.ndarray:
        """Coefficients for a basis of the unpenalised span, and then those of C with their fits moved off that span."""
        block = self.cut.unpenalised
        if block is None:
            return C
        for_basis = np.zeros((len(C), block.span.rank))
        for_basis[block.atoms] = block.span.coefficients
        moved = C.copy()
        moved[block.atoms] = -block.span.least_squares(self.cut.D @ C)
        return np.hstack([for_basis, moved])

    def _cut_atoms(self) -> np.ndarray:
        """D with its blocks cut and the excluded ones zero, approximately."""
        atoms = self.cut.D * ~self.cut.excluded
        for block in self.cut.changed:
            atoms[:, block.atoms] -= block.removed.centre
        return atoms

    def _penalised_directions(self, atoms: np.ndarray, svd: UnitSVD, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The leading directions outside the unpenalised span, and the coefficients that give them there."""
        if self.cut.unpenalised is None:
            return svd.U, svd.V / svd.S / svd.norms[:, None]
        penalised = self.cut.penalty.atoms
        unit_atoms = atoms[:, penalised] / svd.norms[penalised]
        for _ in range(2):  # The second pass removes what rounding left of the span.
            unit_atoms -= self.cut.unpenalised.span.project_roughly(unit_atoms)
        U, S, Vt = np.linalg.svd(unit_atoms, full_matrices=False)
        coefficients = np.zeros((atoms.shape[1], count))
        coefficients[penalised] = Vt[:count].T / S[:count] / svd.norms[penalised, None]
        return U[:, :count], coefficients

    def _drops_directions(self) -> bool:
        cut = self.cut
        uncut = cut.D.any(axis=0) & ~cut.excluded
        for block in cut.cut_blocks:
            uncut[block.atoms] = False
        most = uncut.sum() + sum(block.span.rank for block in cut.cut_blocks)
        return self.rank < most and not has_exact_rank(cut.D[:, ~cut.excluded], self.rank)

    def _measure_outside(self, span: Subspace, svd: UnitSVD) -> None:
        cut = self.cut
        C = span.least_squares(cut.X)
        R = cut.residual(cut.X, C)
        self.outside = R - span.project(R)
        distance = cut.groups.norms(self.outside)
        self.eps_in_range = Bounds(
            lower=down(_other_leg(self.eps, distance.upper), roundings=6),
            upper=up(_other_leg(self.eps, distance.lower), roundings=6),
        )

        # Rounding X, or the atoms that it is built from, moves it as far as it would move one more atom.
        precision = max(cut.problem._precision, cut.problem._signal_precision)
        rounding = max(NEARBY_FACTORS) * threshold(len(cut.X), len(svd.V), svd.S.max(initial=0), precision)
        size_of_terms = cut.groups.estimate(cut.X) + cut.groups.estimate(svd.norms[:, None] * C)
        self.is_infeasible = distance.lower > self.eps + rounding * size_of_terms

        self.is_projected = ~(distance.upper <= self.eps) & ~self.is_infeasible
        if self.is_projected.any():
            signals = cut.X[:, self.is_projected[cut.groups.labels]]
            is_in_range = has_exact_rank(np.hstack([cut.D[:, ~cut.excluded], signals]), self.rank)
            self.is_projected &= not is_in_range


def _other_leg(hypotenuse: np.ndarray, leg: np.ndarray) -> np.ndarray:
    """√(hypotenuse² − leg²), or zero, in a form that cancels no rounded digits."""
    return np.sqrt(np.fmax(hypotenuse - leg, 0)) * np.sqrt(hypotenuse + np.fmin(leg, hypotenuse))

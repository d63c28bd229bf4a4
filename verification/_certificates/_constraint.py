"""The constraint of the exact and bounded forms, on the range of the atoms at its numerical rank.

With R the weighted residual and Π the projection onto that range, ‖R‖ ≤ ε says ‖ΠR‖ ≤ ε′. There ε′² is ε² less the
square of the part of √W∘X outside the range.
"""

import numpy as np

from bgsc import _rank
from bgsc.verification._certificates._arithmetic._balls import Ball
from bgsc.verification._certificates._arithmetic._norms import Bounds, down, ratio, up
from bgsc.verification._certificates._arithmetic._rank import UnitSVD, unit_svd
from bgsc.verification._certificates._arithmetic._spans import Subspace, has_exact_rank
from bgsc.verification._certificates._truncation import Pattern, TruncatedProblem


class Range:
    """The range of the atoms, for one pattern of fit weights.

    Attributes:
        rank: Its dimension.
        svd: That of the usable atoms, without the weights.
        directions: A rough orthonormal basis of what the penalised atoms add to the span of the unpenalised ones.
        span: The range, or None if that is the whole space. Its basis starts with one of the unpenalised span.
        spanning: Coefficients whose fits span it.
        is_changed: Whether it may be smaller than the range of the truncated blocks.
    """

    def __init__(self, pattern: Pattern) -> None:
        self.pattern = pattern
        self.truncated = truncated = pattern.truncated
        atoms = pattern.atoms(np.ones(len(truncated.is_unpenalised), bool)) * ~truncated.is_excluded
        self.svd = unit_svd(atoms, truncated.rule)
        unpenalised_rank = pattern.unpenalised.span.rank if pattern.unpenalised else 0
        self.rank = max(len(self.svd.S), unpenalised_rank)
        self.directions, coefficients = self._penalised_directions(atoms, self.svd, self.rank - unpenalised_rank)

        self.span: Subspace | None = None
        self.is_changed = False
        if self.rank < len(atoms):
            self.spanning = self.with_unpenalised_atoms(coefficients)
            self.span = Subspace(pattern.fit(self.spanning), self.spanning)
            self.is_changed = not pattern.has_rank(~truncated.is_excluded, self.rank)

    def with_unpenalised_atoms(self, C: np.ndarray) -> np.ndarray:
        """Coefficients for a basis of the unpenalised span, and then those of C with their fits moved off that span."""
        block = self.pattern.unpenalised
        if block is None:
            return C
        for_basis = np.zeros((len(C), block.span.rank))
        for_basis[block.atoms] = block.span.coefficients
        moved = C.copy()
        moved[block.atoms] = -block.span.least_squares(self.pattern.roughly_weighted(self.truncated.A @ C))
        return np.hstack([for_basis, moved])

    def _penalised_directions(self, atoms: np.ndarray, svd: UnitSVD, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The leading directions outside the unpenalised span, and the coefficients that give them there."""
        pattern = self.pattern
        if pattern.unpenalised is None and pattern.roots is None:
            return svd.U, svd.V / svd.S / svd.norms[:, None]
        penalised = ~self.truncated.is_unpenalised & ~self.truncated.is_excluded
        unit_atoms = atoms[:, penalised] / svd.norms[penalised] * (1 if pattern.roots is None else pattern.roots.centre)
        for _ in range(2 if pattern.unpenalised else 0):  # The second pass removes what rounding left of the span.
            assert pattern.unpenalised
            unit_atoms -= pattern.unpenalised.span.project_roughly(unit_atoms)
        U, S, Vt = np.linalg.svd(unit_atoms, full_matrices=False)
        coefficients = np.zeros((atoms.shape[1], count))
        coefficients[penalised] = Vt[:count].T / S[:count] / svd.norms[penalised, None]
        return U[:, :count], coefficients


class Constraint:
    """The range for each pattern, and where X lies in relation to it. A large sparse D is not truncated.

    Attributes:
        outside: The part of √W∘X outside the range.
        distance: Its norm, for each group.
        eps, eps_in_range: ε and ε′. ε′ is zero where the part outside is longer than ε.
        is_infeasible: The groups whose X is further from every feasible fit than rounding can explain.
        is_projected: The others that may have no feasible point. They are taken to be in the range.
    """

    def __init__(self, truncated: TruncatedProblem) -> None:
        self.truncated = truncated
        self.ranges = [] if truncated.is_implicit else [Range(pattern) for pattern in truncated.patterns]
        self.is_changed = any(each.is_changed for each in self.ranges)
        self._spans = [(each.pattern, each.span) for each in self.ranges if each.span]
        self.outside = Ball.exact(np.zeros(truncated.X.shape))
        self.eps = np.full(truncated.groups.count, truncated.problem.max_residual or 0.0)
        self.eps_in_range = Bounds(self.eps, self.eps)
        self.distance = Bounds(0 * self.eps, 0 * self.eps)
        self.is_projected = self.is_infeasible = np.zeros(truncated.groups.count, dtype=bool)
        if self._spans:
            self._measure_outside()

    def misfit_above(self, R: Ball) -> np.ndarray:
        """An upper bound on ‖Π(√W∘R)‖."""
        sizes = self.truncated.weighted(R).largest()
        for pattern, span in self._spans:
            coordinates = span.basis.T @ pattern.weighted(R[pattern.place])
            sizes[:, pattern.signals] = 0
            sizes[: span.rank, pattern.signals] = up(coordinates.largest() * span.stretch)
        return self.truncated.groups.norms(sizes).upper

    def project_roughly(self, R: np.ndarray) -> np.ndarray:
        """Π(√W∘R)."""
        inside = np.sqrt(self.truncated.W) * R
        for pattern, span in self._spans:
            inside[pattern.place] = span.project_roughly(inside[pattern.place])
        return inside

    def extended(self, Phi: np.ndarray, norm: np.ndarray) -> np.ndarray:
        """A Φ in the range, with the part outside that makes the user's ⟨X, Θ⟩ − ε‖Φ‖ equal to ⟨X, Θ⟩ − ε′‖Φ‖.

        At ε′ = 0 that part would be infinite, and Φ is left as it is.
        """
        multiple = ratio(norm, self.eps_in_range.lower)
        return Phi + self.outside.centre * multiple[self.truncated.groups.labels]

    def _measure_outside(self) -> None:
        truncated, groups = self.truncated, self.truncated.groups
        C = np.zeros((len(truncated.is_unpenalised), truncated.X.shape[1]))
        for pattern, span in self._spans:
            C[:, pattern.signals] = span.least_squares(pattern.roughly_weighted(truncated.X[:, pattern.signals]))
        R = truncated.weighted(truncated.residual(C))
        for pattern, span in self._spans:
            self.outside[pattern.place] = R[pattern.place] - span.project(R[pattern.place])
        self.distance = groups.norms(self.outside)
        self.eps_in_range = Bounds(
            lower=down(_other_leg(self.eps, self.distance.upper), roundings=6),
            upper=up(_other_leg(self.eps, self.distance.lower), roundings=6),
        )

        # Rounding X, or the atoms that it is built from, moves it as far as it would move one more atom.
        precision = max(truncated.problem._precision, truncated.problem._signal_precision)
        largest = max(each.svd.S.max(initial=0) for each in self.ranges)
        noise = _rank.threshold(len(truncated.X) // truncated.parts, len(C) // truncated.parts, largest, precision)
        terms = groups.estimate(np.sqrt(truncated.W) * truncated.X) + groups.estimate(
            np.sqrt(truncated.A.T**2 @ truncated.W) * C
        )
        self.is_infeasible = self.distance.lower > self.eps + max(_rank.NEARBY_FACTORS) * noise * terms

        self.is_projected = ~(self.distance.upper <= self.eps) & ~self.is_infeasible
        is_outside = np.zeros(groups.count, dtype=bool)
        for pattern, span in self._spans:
            signals = pattern.signals[self.is_projected[groups.labels[pattern.signals]]]
            columns = np.hstack([truncated.A[:, ~truncated.is_excluded], truncated.X[:, signals]])[pattern.rows]
            is_outside[groups.labels[signals]] |= bool(signals.size) and not has_exact_rank(columns, span.rank)
        self.is_projected &= is_outside


def _other_leg(hypotenuse: np.ndarray, leg: np.ndarray) -> np.ndarray:
    """√(hypotenuse² − leg²), or zero, in a form that cancels no rounded digits."""
    return np.sqrt(np.fmax(hypotenuse - leg, 0)) * np.sqrt(hypotenuse + np.fmin(leg, hypotenuse))

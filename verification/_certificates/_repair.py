"""Move coefficients to a nearby point that is proved to meet the constraint. Its objective bounds the optimum."""

from functools import cached_property

import numpy as np
from scipy.linalg import qr, solve_triangular

from bgsc._precision import DOUBLE
from bgsc.verification._certificates._arithmetic._balls import Ball, distance_from_identity, solve_near_identity
from bgsc.verification._certificates._arithmetic._norms import ratio
from bgsc.verification._certificates._constraint import Constraint

RIDGE_PASSES = 3  # each mends the rounding of the last
NEWTON_STEPS = 50
INSIDE = 1e-13  # how far within the bound a step aims, relatively, on top of the radius of the residual


class Repair:
    """Steps are short in the coordinates in which every penalised block costs the same, and the others nothing."""

    def __init__(self, constraint: Constraint) -> None:
        self.constraint = constraint
        self.cut = constraint.cut
        self.groups = self.cut.groups

    def __call__(self, C: np.ndarray) -> Ball:
        """A ball that holds a feasible point. Where none was found, its radius is infinite or NaN.

        In the bounded form, steps in plain floating point aim just inside the bound, and only their result is proved.
        Where that fails, and in the exact form, the whole residual is removed by a step that is itself a ball.
        """
        eps = self.constraint.eps_in_range.lower
        point = Ball.exact(C)
        R = self.cut.residual(self.cut.X, C)
        misfit = self.constraint.misfit_above(R)
        for _ in range(RIDGE_PASSES):
            is_outside = ~(misfit <= eps) & (eps > 0)
            if not is_outside.any():
                break
            step = np.where(is_outside[self.groups.labels], self._ridge_step(R.centre, misfit), 0)
            point += step
            R -= self.cut.fit(step)
            misfit = np.where(is_outside, self.constraint.misfit_above(R), misfit)
        is_feasible = (misfit <= eps)[self.groups.labels]
        if is_feasible.all():
            return point
        rest = self.preimage(R)
        return point + Ball(np.where(is_feasible, 0, rest.centre), np.where(is_feasible, 0, rest.radius))

    def preimage(self, R: Ball) -> Ball:
        """A ball around a step Δ with ΠDΔ = ΠR.

        With P a basis of the range and Δ = Gy for the right inverse G, that is the system (PᵀDG)y = PᵀR.
        """
        return self._right_inverse @ solve_near_identity(self._inverse_error, self._basis.T @ R)

    @cached_property
    def _inverse_error(self) -> float:
        """How far PᵀDG is from the identity."""
        return distance_from_identity(self._basis.T @ self.cut.fit(self._right_inverse))

    @cached_property
    def _basis(self) -> Ball:
        """P, which is roughly orthonormal, with the unpenalised span first."""
        if self.constraint.range:
            return self.constraint.range.basis
        first = [self.cut.unpenalised.span.basis.centre] if self.cut.unpenalised else []
        return Ball.exact(np.hstack([*first, self.constraint.directions]))

    @cached_property
    def _least_cost(self) -> np.ndarray:
        """The least-norm coefficients, in units of cost, for each penalised direction of P."""
        first = self.constraint.rank - self.constraint.directions.shape[1]
        return _pseudo_inverse(self._basis.centre[:, first:].T @ self.cut.penalty.unit_cost_atoms())

    @cached_property
    def _right_inverse(self) -> np.ndarray:
        """Coefficients G with which ΠDG is about P."""
        G = np.zeros((self.cut.D.shape[1], self._least_cost.shape[1]))
        G[self.cut.penalty.atoms] = self.cut.penalty.from_unit_cost(self._least_cost)
        return self.constraint.with_unpenalised(G)

    @cached_property
    def _squared_costs(self) -> tuple[np.ndarray, np.ndarray]:
        """The relative cost² of a unit step along each of some orthogonal penalised directions, and those as rows."""
        _, S, Vt = np.linalg.svd(np.nan_to_num(self._least_cost), full_matrices=False)
        costs = np.maximum(ratio(S, S[:1]), DOUBLE**2)
        return costs[:, None] ** 2, Vt

    def _ridge_step(self, R: np.ndarray, misfit: np.ndarray) -> np.ndarray:
        """The cheapest step that brings R within ε′. It removes t/(cost² + t) of each direction, for some t."""
        squared_costs, Vt = self._squared_costs
        coordinates = self._basis.centre.T @ R
        margin = 2 * (misfit - self.groups.estimate(coordinates)) + INSIDE * misfit
        target = np.maximum(self.constraint.eps_in_range.lower - margin, INSIDE * misfit)
        unpenalised, penalised = np.split(coordinates, [len(coordinates) - len(Vt)])
        penalised = Vt @ penalised
        t = self._secular_root(penalised / target[self.groups.labels], squared_costs)[self.groups.labels]
        removed = penalised * t / (squared_costs + t)
        return self._right_inverse @ np.vstack([unpenalised, Vt.T @ removed])

    def _secular_root(self, R: np.ndarray, e: np.ndarray) -> np.ndarray:
        """Each group's least t with ‖R·e/(e + t)‖ ≤ 1, by Newton's method on 1/‖·‖, which is concave in t."""
        t = np.zeros(self.groups.count)
        for _ in range(NEWTON_STEPS):
            denominator = e + t[self.groups.labels]
            squares = (R * e / denominator) ** 2
            total = self.groups.reduce(np.add, squares)
            excess = np.fmax(np.sqrt(total) - 1, 0)
            if excess.max() <= INSIDE / 2:
                break
            t += excess * ratio(total, self.groups.reduce(np.add, squares / denominator))
        return t


def _pseudo_inverse(A: np.ndarray) -> np.ndarray:
    """Of a matrix with independent rows. Sorted and pivoted, QR is accurate however the columns are scaled."""
    inverse = np.zeros(A.shape[::-1])
    if A.size:
        order = np.argsort(-np.abs(A).max(axis=0))
        Q, R, pivots = qr(A.T[order], mode="economic", pivoting=True, check_finite=False)
        if R.diagonal().all():
            inverse[np.ix_(order, pivots)] = solve_triangular(R, Q.T, check_finite=False).T
    return inverse

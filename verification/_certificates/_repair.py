"""Move coefficients to a nearby point that is proved to meet the constraint. Its objective bounds the optimum."""

from functools import cached_property

import numpy as np
from scipy.linalg import qr, solve_triangular

from bgsc.verification._certificates._balls import Ball, distance_from_identity, solve_near_identity
from bgsc.verification._certificates._constraint import Constraint
from bgsc.verification._certificates._norms import ratio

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
        """A ball that holds a feasible point. Where none was found, its radius is infinite or NaN."""
        allowance = self.constraint.allowance.lower
        point = Ball.exact(C)
        R = self.cut.residual(self.cut.X, C)
        misfit = self.constraint.misfit_above(R)
        for _ in range(RIDGE_PASSES):
            is_wanted = ~(misfit <= allowance) & (allowance > 0)
            if not is_wanted.any():
                break
            step = np.where(is_wanted[self.groups.labels], self._ridge_step(R.centre, misfit), 0)
            point += step
            R -= self.cut.product(step)
            misfit = np.where(is_wanted, self.constraint.misfit_above(R), misfit)
        is_feasible = (misfit <= allowance)[self.groups.labels]
        if is_feasible.all():
            return point
        rest = self.preimage(R)
        return point + Ball(np.where(is_feasible, 0, rest.centre), np.where(is_feasible, 0, rest.radius))

    def preimage(self, R: Ball) -> Ball:
        """A ball around a step Δ with ΠDΔ = ΠR. With Δ = Gy, that is the nearly trivial system (PᵀDG)y = PᵀR."""
        P, distance = self._test_space
        return self._right_inverse @ solve_near_identity(distance, P.T @ R)

    @cached_property
    def _test_space(self) -> tuple[Ball, float]:
        """A basis P of the range, and how far PᵀDG is from the identity."""
        fits = self.cut.product(self._right_inverse)
        P = self.constraint.range.basis if self.constraint.range else Ball.exact(self._basis)
        return P, distance_from_identity(P.T @ fits)

    @cached_property
    def _basis(self) -> np.ndarray:
        """Of the range, roughly orthonormal, with the unpenalised span first."""
        if self.constraint.range:
            return self.constraint.range.basis.centre
        free = self.cut.free
        return np.hstack([free.span.basis.centre, self.constraint.directions]) if free else self.constraint.directions

    @cached_property
    def _least_cost(self) -> np.ndarray:
        """The least-norm coefficients, in units of cost, for each penalised direction of the basis."""
        cut = self.cut
        directions = self._basis[:, self.constraint.rank - self.constraint.directions.shape[1] :]
        if cut.reconstructed:
            atoms = [block.span.basis.centre / w for block, w in zip(cut.reconstructed, cut.weights, strict=True)]
            return _pseudo_inverse(directions.T @ np.hstack(atoms))
        return _pseudo_inverse(directions.T @ cut.D[:, cut.penalised] / self._atom_weights)

    @cached_property
    def _atom_weights(self) -> np.ndarray:
        problem = self.cut.problem
        return problem.weights[problem.blocks[self.cut.penalised]]

    @cached_property
    def _right_inverse(self) -> np.ndarray:
        """Coefficients G with which ΠDG is about the basis."""
        cut, rows = self.cut, self._least_cost
        G = np.zeros((cut.D.shape[1], rows.shape[1]))
        if not cut.reconstructed:
            G[cut.penalised] = rows / self._atom_weights[:, None]
        for block, weight in zip(cut.reconstructed, cut.weights, strict=False):
            own, rows = np.split(rows, [block.span.rank])
            G[block.atoms] = block.span.coefficients @ own / weight
        return self.constraint.with_unpenalised(G)

    @cached_property
    def _prices(self) -> tuple[np.ndarray, np.ndarray]:
        """The squared cost of a unit step along each of some orthogonal penalised directions, and those as rows."""
        _, S, Vt = np.linalg.svd(np.nan_to_num(self._least_cost), full_matrices=False)
        return np.maximum(ratio(S, S[:1]) ** 2, np.finfo(float).eps ** 4)[:, None], Vt

    def _ridge_step(self, R: np.ndarray, misfit: np.ndarray) -> np.ndarray:
        """The cheapest step that brings R within its allowance. It keeps price/(price + t) of each direction."""
        prices, Vt = self._prices
        coordinates = self._basis.T @ R
        margin = 2 * (misfit - self.groups.estimate(coordinates)) + INSIDE * misfit
        target = np.maximum(self.constraint.allowance.lower - margin, INSIDE * misfit)
        unpenalised, penalised = np.split(coordinates, [len(coordinates) - len(Vt)])
        penalised = Vt @ penalised
        t = np.zeros(self.groups.count)
        for _ in range(NEWTON_STEPS):  # on 1/‖what is kept‖, which is concave in t
            denominator = prices + t[self.groups.labels]
            kept = (penalised / target[self.groups.labels] * prices / denominator) ** 2
            square = self.groups.reduce(np.add, kept)
            excess = np.fmax(np.sqrt(square) - 1, 0)
            if excess.max() <= INSIDE / 2:
                break
            t += excess * ratio(square, self.groups.reduce(np.add, kept / denominator))
        removed = penalised * t[self.groups.labels] / (prices + t[self.groups.labels])
        return self._right_inverse @ np.vstack([unpenalised, Vt.T @ removed])


def _pseudo_inverse(A: np.ndarray) -> np.ndarray:
    """Of a matrix with independent rows. Sorted and pivoted, QR is accurate however the columns are scaled."""
    inverse = np.zeros(A.shape[::-1])
    if A.size:
        order = np.argsort(-np.abs(A).max(axis=0))
        Q, R, pivots = qr(A.T[order], mode="economic", pivoting=True, check_finite=False)
        if R.diagonal().all():
            inverse[np.ix_(order, pivots)] = solve_triangular(R, Q.T, check_finite=False).T
    return inverse

"""The best bounds so far on the optimum of a reduced problem, whoever supplied the points."""

import numpy as np

from bgsc._partition import members
from bgsc._precision import DOUBLE
from bgsc.reference._presolve import Reduced
from bgsc.reference._representers import entrywise_norm, least_representers

ROOT_TOLERANCE = 4 * DOUBLE  # of a repaired residual's norm, which ends at least that far inside its bound
LEAST_OBJECTIVE = np.finfo(float).tiny / DOUBLE  # Below this, underflow may have taken an objective's digits.
UNDERFLOW_GAP = np.inf  # Nothing is known then.


class Bounds:
    """`upper` is the objective at Y, and `lower` is that of the dual at θ."""

    def __init__(self, problem: Reduced) -> None:
        self.problem, B = problem, problem.B
        self.block_rows = members(problem.blocks) if problem.blocks.size else []
        self.sizes = np.hypot.reduce(problem.A, axis=1, keepdims=True, initial=0)
        divisors = np.where(self.sizes > 0, self.sizes, 1)
        self.right_inverse = np.linalg.pinv(problem.A / divisors, rtol=0) / divisors.T

        self.Y, self.upper = np.zeros((len(problem.blocks), B.shape[1])), np.inf
        self.theta, self.lower, self.slacks = np.zeros(B.shape), 0.0, np.ones(len(self.block_rows))
        self.zero_is_optimal = problem.excess <= 0 if problem.max_residual else not B.any()
        if self.zero_is_optimal:
            self.upper = 0.0
            return
        self.update_upper(self.Y)  # Zero is tried first, so that it is returned exactly whenever it is the answer.
        self.update_lower(B)
        if problem.lam and self.gap() > DOUBLE:
            # Least squares on the rows that are worth their penalty gives the optimum's order, however small λ is.
            worthwhile = self.sizes * np.linalg.norm(B, axis=1, keepdims=True) > problem.lam
            self.update_upper(self.right_inverse @ (B * worthwhile))
        elif problem.zero_nearly_fits:
            self.update_upper(problem.A.T @ B)

    def gap(self, constant: float = 0, error: float = 0) -> float:
        """The relative gap, once `constant` is added to both bounds and each is taken to be off by `error`."""
        if self.zero_is_optimal:
            return 0.0
        if self.underflows(constant):
            return UNDERFLOW_GAP
        return (max(self.upper - self.lower, 0) + 2 * error) / (self.upper + constant)

    def underflows(self, constant: float = 0) -> bool:
        return self.upper + constant < LEAST_OBJECTIVE

    def update_upper(self, Y: np.ndarray) -> None:
        """Keep Y if it is the best yet, once it is moved to a feasible point nearby."""
        A, B, lam = self.problem.A, self.problem.B, self.problem.lam
        if lam:
            # The bound is that before Y is rounded: a point within Y's last places has this residual.
            R = np.maximum(np.abs(B - A @ Y) - DOUBLE * (np.abs(A) @ np.abs(Y)), 0)
            value = np.vdot(R, R) / 2 + lam * self.penalties(Y).sum()
        else:
            Y = self._repair(Y)
            value = self.penalties(Y).sum()
        if value < self.upper:
            self.Y, self.upper = Y, float(value)

    def _repair(self, Y: np.ndarray) -> np.ndarray:
        """A point that meets the constraint. It is on the bound if it can be, which interior points stop short of."""
        if self.problem.zero_nearly_fits and (multiple := self._least_multiple(Y)):
            return Y * multiple
        for _ in range(2):  # The second removes the rounding errors of the first.
            R = self.problem.B - self.problem.A @ Y
            Y = Y + self.right_inverse @ (R * self._part_to_remove(R))
        return Y * (self._least_multiple(Y) or 1)

    def _part_to_remove(self, R: np.ndarray) -> np.ndarray | float:
        """The share tS²/(1 + tS²) of each row of size S, for the least t that brings R within ε."""
        if not self.problem.max_residual:
            return 1.0
        target = self.problem.max_residual * (1 - 2 * ROOT_TOLERANCE)
        t, e = 0.0, (self.sizes / self.sizes.max()) ** 2
        for _ in range(100):  # Newton's method on 1/‖R‖, which is concave in t
            left = R / (1 + t * e)
            norm = entrywise_norm(left, 2)
            if (ratio := norm / target) <= 1 + ROOT_TOLERANCE:
                return t * e / (1 + t * e)
            if ratio > 1 / DOUBLE**2:  # The bound is as good as 0, and t would overflow.
                break
            t += (ratio - 1) / ((left / norm) ** 2 * e / (1 + t * e)).sum()
        return 1.0

    def _least_multiple(self, Y: np.ndarray) -> float | None:
        """The t nearest to 0 with ‖B − t·AY‖ = ε, if there is one and it is a well-conditioned root."""
        fit = self.problem.A @ Y
        length = entrywise_norm(fit, 2)
        along = np.vdot(self.problem.B, fit / (length or 1))
        discriminant = along**2 - self.problem.excess
        if discriminant <= along**2 / 100:
            return None
        return self.problem.excess / (along + np.copysign(np.sqrt(discriminant), along)) / length

    def update_lower(self, theta: np.ndarray) -> None:
        """Keep θ if it is the best yet, once it is scaled down to be feasible."""
        limit = self.problem.lam or 1
        norms = self._dual_norms(theta, limit)
        largest = norms.max(initial=limit)
        theta = theta * (limit / largest)
        value = self._dual_objective(theta)
        if value > self.lower:
            self.theta, self.lower, self.slacks = theta, float(value), 1 - norms / largest

    def _dual_objective(self, theta: np.ndarray) -> float:
        problem, B = self.problem, self.problem.B
        if problem.lam:
            return np.vdot(B, theta) - np.vdot(theta, theta) / 2
        length = entrywise_norm(theta, 2)
        if not (problem.zero_nearly_fits and length):
            return np.vdot(B, theta) - problem.max_residual * length
        # The same, as ‖θ‖(‖B‖ − ε) − ‖θ‖‖B‖(1 − cos), in which nothing large cancels.
        signal = entrywise_norm(B, 2)
        versine = entrywise_norm(B / signal - theta / length, 2) ** 2 / 2
        return length * (problem.excess / (signal + problem.max_residual) - signal * versine)

    def penalties(self, Y: np.ndarray) -> np.ndarray:
        """Each block's term of Ω."""
        return np.array([entrywise_norm(part, self.problem.p) for part in self._parts(Y)])

    def _dual_norms(self, theta: np.ndarray, limit: float) -> np.ndarray:
        """N_b(Θ)/w_b. Below `limit`, it may be an upper bound."""
        p, bases = self.problem.p, self.problem.bases
        q = np.inf if p == 1 else 1 + 1 / (p - 1)
        parts = self._parts(self.problem.A.T @ theta)
        norms = np.array([entrywise_norm(part, q) for part in parts])
        if bases and q != 2 and (over := np.flatnonzero(norms > limit)).size:
            tight = least_representers([bases[b] for b in over], [parts[b] for b in over], q)
            norms[over] = [entrywise_norm(Z, q) for Z in tight]
        return norms

    def _parts(self, Y: np.ndarray) -> list[np.ndarray]:
        """What each block's norm is taken of."""
        parts = [Y[rows] for rows in self.block_rows]
        bases = self.problem.bases
        return [U @ part for U, part in zip(bases, parts, strict=True)] if bases else parts

    def active(self, tol: float) -> np.ndarray:
        """A block's share of the penalty, times its dual slack, is within the gap. It is dust if the share is less.

        Large atoms can do much of the fit for a tiny share of the penalty, so a share of the fit counts too.
        """
        fits = np.array([entrywise_norm(self.problem.A[:, rows] @ self.Y[rows], 2) for rows in self.block_rows])
        penalties = self.penalties(self.Y)
        dust = np.maximum(self.slacks, tol) / max(len(fits), 1)
        return (penalties > dust * penalties.sum()) | (fits > np.maximum(dust, np.sqrt(tol)) * fits.sum())

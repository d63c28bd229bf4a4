"""One group's program in conditioned coordinates, and the best bounds on its optimum so far."""

from typing import Any

import cvxpy as cp
import numpy as np

from bgsc._problem import Problem
from bgsc.reference._backends import Backend, attempt
from bgsc.reference._conditioning import Conditioned
from bgsc.reference._lift import lift_arrays, lifted_dictionary
from bgsc.reference._program import penalty

ROUNDING = 1e-14  # the error of a projection in double precision, relative to ‖X‖


class Group:
    """The fit is SVᵀY + R = B. The part of X that no block reaches only adds to the objective, or uses up ε."""

    def __init__(self, problem: Problem, dictionary: Conditioned, X: np.ndarray) -> None:
        self.dictionary, self.lam, rows, free = dictionary, problem.lam, dictionary.rows, dictionary.free_span
        self.B, self.S = rows.T @ X, dictionary.S[:, None]
        self.outside = (X - free @ (free.T @ X) - rows @ self.B) * (free.shape[1] + rows.shape[1] < len(X))
        self.least_residual = float(np.linalg.norm(self.outside))
        self.eps = np.sqrt(max((problem.max_residual or 0) ** 2 - self.least_residual**2, 0))
        self.constant = self.least_residual**2 / 2 if self.lam else 0.0

        self.Y, self.upper = np.zeros((len(dictionary.blocks), X.shape[1])), np.inf
        self.theta, self.lower, self.slacks = 0 * self.B, 0.0, np.ones(len(dictionary.labels))
        if not self.lam and np.linalg.norm(self.B) <= self.eps + ROUNDING * np.linalg.norm(X):
            self.upper = 0.0
        else:  # Zero is tried first, so that it is returned exactly whenever it is the answer.
            self.offer_primal(self.Y)
            self.offer_dual(self.B)

    @property
    def gap(self) -> float:
        return max(self.upper - self.lower, 0) / (self.upper + self.constant or 1)

    def improve(self, backend: Backend, lifted: bool) -> None:
        """Call a solver, with Y, R and the objective scaled by the best objective so far."""
        unit_Y, unit_R = (self.upper / self.lam, np.sqrt(self.upper)) if self.lam else (self.upper, self.eps)
        row = unit_Y * self.S + unit_R
        A, B, give = unit_Y * self.S / row * self.dictionary.Vt, self.B / row, unit_R / row + 0 * self.B
        bases: Any
        blocks, bases = self.dictionary.blocks, np.hstack(self.dictionary.bases) if self.dictionary.bases else None
        if lifted:
            lift, bases = lift_arrays(A, B, blocks), None if bases is None else lifted_dictionary(bases, B.shape[1])
            A, B, blocks, give = lift.D, lift.x, lift.blocks, give.ravel("F")

        Y, R = cp.Variable((A.shape[1], *B.shape[1:])), cp.Variable(B.shape)
        objective = penalty(Y, blocks, np.ones(blocks.max() + 1), self.dictionary.p, bases, backend.approx)
        constraints = [A @ Y + (cp.multiply(give, R) if unit_R else 0) == B]
        if self.lam:
            objective += cp.sum_squares(R) / 2
        elif self.eps:
            constraints += [cp.norm(cp.vec(R, order="F")) <= 1]

        if attempt(cp.Problem(cp.Minimize(objective), constraints), backend):
            self.offer_dual(-np.reshape(constraints[0].dual_value, self.B.shape, order="F") * self.upper / row)
            self.offer_primal(unit_Y * np.reshape(np.asarray(Y.value), self.Y.shape, order="C"))

    def offer_primal(self, Y: np.ndarray) -> None:
        """Keep Y if it is the best yet, once it is moved to the nearest feasible point."""
        R = self.B - self.S * (self.dictionary.Vt @ Y)
        if self.lam:
            value = np.vdot(R, R) / 2 + self.lam * self.dictionary.penalties(Y).sum()
        else:
            Y = Y + self.dictionary.Vt.T @ (R * self._part_to_remove(R) / self.S)
            Y = Y * self._least_multiple(self.S * (self.dictionary.Vt @ Y))
            value = self.dictionary.penalties(Y).sum()
        if value < self.upper:
            self.Y, self.upper = Y, float(value)

    def _part_to_remove(self, R: np.ndarray) -> np.ndarray | float:
        """The nearest feasible point removes tS²/(1 + tS²) of R, for the least t that brings it within ε."""
        if not self.eps:
            return 1.0
        t, e = 0.0, self.S**2
        for _ in range(100):  # Newton's method on 1/‖R‖, which is concave in t
            left = (R / (1 + t * e)) ** 2
            if (ratio := np.sqrt(left.sum()) / self.eps) <= 1 + ROUNDING:
                break
            t += (ratio - 1) * left.sum() / (left * e / (1 + t * e)).sum()
        return t * e / (1 + t * e)

    def _least_multiple(self, fit: np.ndarray) -> float:
        """The least t with ‖B − t·fit‖ ≤ ε, given that t = 1 will do. Interior points stop just short of the bound."""
        along, room = np.vdot(self.B, fit), np.vdot(self.B, self.B) - self.eps**2
        discriminant = along**2 - room * np.vdot(fit, fit)
        # Where the bound is small the root is ill-conditioned, and there is little to gain.
        return min(room / (along + np.sqrt(discriminant)), 1) if discriminant > along**2 / 100 else 1

    def offer_dual(self, theta: np.ndarray) -> None:
        """Keep θ if it is the best yet, once it is scaled down to be feasible."""
        limit = self.lam or 1
        norms = self.dictionary.dual_norms(theta, limit)
        shrink = limit / norms.max(initial=limit)
        theta = theta * shrink
        value = np.vdot(self.B, theta) - (np.vdot(theta, theta) / 2 if self.lam else self.eps * np.linalg.norm(theta))
        if value > self.lower:
            self.theta, self.lower, self.slacks = theta, float(value), 1 - norms * shrink / limit

    def dual(self) -> np.ndarray:
        """Θ, with its best extension to the directions that no block reaches."""
        outward = 1 if self.lam else np.linalg.norm(self.theta) / (self.eps or np.inf)
        return self.dictionary.rows @ self.theta + outward * self.outside

    def active(self, tol: float) -> np.ndarray:
        """A block's share of the penalty, times its dual slack, is within the gap. It is dust if the share is less."""
        shares = self.dictionary.penalties(self.Y)
        return shares > np.maximum(self.slacks, tol) * shares.sum() / max(len(shares), 1)

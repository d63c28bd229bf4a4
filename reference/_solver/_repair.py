"""A point → one nearby that meets the constraint of a reduced problem."""

import numpy as np

from bgsc._precision import DOUBLE
from bgsc.reference._penalty import p_norm
from bgsc.reference._solver._presolve._reduced import Reduced

ROOT_TOLERANCE = 4 * DOUBLE  # relative, of a repaired residual's norm, which ends at least that far inside its bound
MAX_NEWTON_STEPS = 100
MIN_DISCRIMINANT = 1e-2  # relative to its first term. Below it a quadratic's root is too nearly double to trust.


class Repair:
    """`row_norms` are those of A, as a column, and `right_inverse` is its pseudo-inverse."""

    def __init__(self, problem: Reduced) -> None:
        self.problem = problem
        self.row_norms = p_norm(problem.A, 2, axis=1)[:, None]
        divisors = np.where(self.row_norms > 0, self.row_norms, 1)
        self.right_inverse = np.linalg.pinv(problem.A / divisors, rtol=0) / divisors.T

    def feasible_point(self, Y: np.ndarray) -> np.ndarray:
        """It is on the bound if it can be, which interior points stop short of."""
        if self.problem.zero_nearly_fits and (multiple := self._least_multiple(Y)):
            return Y * multiple
        for _ in range(2):  # The second removes the rounding errors of the first.
            R = self.problem.B - self.problem.A @ Y
            Y = Y + self.right_inverse @ (R * self._part_to_remove(R))
        return Y * (self._least_multiple(Y) or 1)

    def _part_to_remove(self, R: np.ndarray) -> np.ndarray | float:
        """The share tS²/(1 + tS²) of each row of norm S, for the least t that brings R within ε."""
        if not self.problem.max_residual:
            return 1.0
        target = self.problem.max_residual * (1 - 2 * ROOT_TOLERANCE)
        squares = (self.row_norms / self.row_norms.max()) ** 2
        t = 0.0
        for _ in range(MAX_NEWTON_STEPS):  # Newton's method on 1/‖R‖, which is concave in t
            left = R / (1 + t * squares)
            norm = p_norm(left, 2)
            ratio = norm / target
            if ratio <= 1 + ROOT_TOLERANCE:
                return t * squares / (1 + t * squares)
            if ratio > 1 / DOUBLE**2:  # The bound is as good as 0, and t would overflow.
                break
            t += (ratio - 1) / ((left / norm) ** 2 * squares / (1 + t * squares)).sum()
        return 1.0

    def _least_multiple(self, Y: np.ndarray) -> float | None:
        """The t nearest to 0 with ‖B − t·AY‖ = ε, if there is one and it is a well-conditioned root."""
        fit = self.problem.A @ Y
        length = p_norm(fit, 2)
        along = np.vdot(self.problem.B, fit / (length or 1))
        discriminant = along**2 - self.problem.excess
        if discriminant <= MIN_DISCRIMINANT * along**2:
            return None
        return self.problem.excess / (along + np.copysign(np.sqrt(discriminant), along)) / length

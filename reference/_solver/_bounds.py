"""The best bounds so far on the optimum of a reduced problem, whichever program supplied the points."""

import numpy as np

from bgsc._precision import DOUBLE
from bgsc.reference._penalty import p_norm
from bgsc.reference._solver._dual_norm import dual_norms
from bgsc.reference._solver._presolve._reduced import Reduced
from bgsc.reference._solver._repair import Repair

LEAST_OBJECTIVE = np.finfo(float).tiny / DOUBLE  # Below this, underflow may have taken an objective's digits.
UNDERFLOW_GAP = np.inf  # Nothing is known then.


class Bounds:
    """`upper` is the objective at Y, and `lower` is that of the dual at θ. `slacks` are those of θ's constraints.

    `dual_norms` are the blocks', over their limit, at the last dual point that was offered, before it was scaled.
    """

    def __init__(self, problem: Reduced) -> None:
        self.problem = problem
        self.repair = Repair(problem)
        self.zero_is_optimal = problem.excess <= 0 if problem.max_residual else not problem.B.any()
        self.Y = np.zeros((problem.A.shape[1], problem.B.shape[1]))
        self.upper = 0.0 if self.zero_is_optimal else np.inf
        self.theta = np.zeros(problem.B.shape)
        self.lower = 0.0
        self.slacks = np.ones(len(problem.penalty.weights))
        self.dual_norms = np.zeros(len(self.slacks))
        if not self.zero_is_optimal:
            self._start()

    def _start(self) -> None:
        """Find the optimum's order of magnitude, by which the programs are scaled."""
        problem = self.problem
        self.update_upper(self.Y)  # Zero is tried first, so that it is returned exactly whenever it is the answer.
        self.update_lower(problem.B)
        if problem.lam and self.gap() > DOUBLE:
            # Least squares on the rows that are worth their penalty gives that order, however small λ is.
            worthwhile = self.repair.row_norms * p_norm(problem.B, 2, axis=1)[:, None] > problem.lam
            Y = np.zeros(self.Y.shape)
            for _ in range(2):  # The second removes the rounding errors of the first.
                Y = Y + self.repair.right_inverse @ ((problem.B - problem.A @ Y) * worthwhile)
            self.update_upper(Y)
        elif problem.zero_nearly_fits:
            self.update_upper(problem.A.T @ problem.B)

    def gap(self, constant: float = 0, error: float = 0) -> float:
        """The relative gap, once `constant` is added to both bounds and each is taken to be off by `error`."""
        if self.zero_is_optimal:
            return 0.0
        if self.underflows(constant):
            return UNDERFLOW_GAP
        return (max(self.upper - self.lower, 0) + 2 * error) / (self.upper + constant)

    def underflows(self, constant: float = 0) -> bool:
        return bool(self.upper + constant < LEAST_OBJECTIVE)

    def is_settled(self, tol: float, constant: float = 0) -> bool:
        """Whether no further program is needed, or could help."""
        return self.gap(constant) <= tol or self.underflows()

    def update_upper(self, Y: np.ndarray) -> None:
        """Keep Y if it is the best yet, once it is moved to a feasible point nearby."""
        problem = self.problem
        if problem.lam:
            # The bound is that before Y is rounded: a point within Y's last places has this residual.
            rounding = DOUBLE * (np.abs(problem.A) @ np.abs(Y))
            R = np.maximum(np.abs(problem.B - problem.A @ Y) - rounding, 0)
            value = np.vdot(R, R) / 2 + problem.lam * problem.penalty.terms(Y).sum()
        else:
            Y = self.repair.feasible_point(Y)
            value = problem.penalty.terms(Y).sum()
        if value < self.upper:
            self.Y = Y
            self.upper = float(value)

    def update_lower(self, theta: np.ndarray) -> None:
        """Keep θ if it is the best yet, once it is scaled down to be feasible."""
        limit = self.problem.lam or 1
        norms = dual_norms(self.problem.penalty, self.problem.A.T @ theta, limit)
        self.dual_norms = norms / limit
        largest = norms.max(initial=limit)
        theta = theta * (limit / largest)
        value = self._dual_objective(theta)
        if value > self.lower:
            self.theta = theta
            self.lower = float(value)
            self.slacks = 1 - norms / largest

    def _dual_objective(self, theta: np.ndarray) -> float:
        """⟨B, θ⟩ − ½‖θ‖² in the penalised form, and ⟨B, θ⟩ − ε‖θ‖ in the others."""
        problem = self.problem
        if problem.lam:
            return np.vdot(problem.B, theta) - np.vdot(theta, theta) / 2
        length = p_norm(theta, 2)
        if not (problem.zero_nearly_fits and length):
            return np.vdot(problem.B, theta) - problem.max_residual * length
        # The same, as ‖θ‖(‖B‖ − ε) − ‖θ‖‖B‖(1 − cos), in which nothing large cancels.
        signal = p_norm(problem.B, 2)
        versine = p_norm(problem.B / signal - theta / length, 2) ** 2 / 2
        return length * (problem.excess / (signal + problem.max_residual) - signal * versine)

    def active(self, tol: float) -> np.ndarray:
        """A block's share of the penalty, times its dual slack, is within the gap. It is zero if the share is less.

        Large atoms can do much of the fit for a tiny share of the penalty, so a share of the fit counts too.
        """
        penalty = self.problem.penalty
        fits = np.array([p_norm(self.problem.A[:, atoms] @ self.Y[atoms], 2) for atoms in penalty.atoms])
        terms = penalty.terms(self.Y)
        near_zero = np.maximum(self.slacks, tol) / max(len(fits), 1)
        return (terms > near_zero * terms.sum()) | (fits > np.maximum(near_zero, np.sqrt(tol)) * fits.sum())

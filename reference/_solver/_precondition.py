"""A reduced problem → a `Problem` of unit size, and its program → the same program with rows of unit size."""

from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from bgsc._problem import Problem
from bgsc.reference._penalty import p_norm
from bgsc.reference._solver._backends import Backend, attempt
from bgsc.reference._solver._presolve._reduced import Reduced
from bgsc.reference._solver._scaling import power_of_two, without_tiny_columns

MAX_ROW = 2.0**100  # in units of the residual. A larger row is an equation to 60 digits, and is scaled down to this.


class Preconditioned:
    """`problem` is the reduced one in units where Y, the optimum and the residual are near 1, all powers of two.

    Its rows still differ in size, so `solve` gives the residual a variable of its own, and divides each row of the
    equation that defines it by `row_sizes`. That equation's multiplier is the dual point.
    """

    def __init__(self, reduced: Reduced, estimate: float, backend: Backend) -> None:
        """`estimate` is of the optimum, from above."""
        self.reduced = reduced
        self.backend = backend
        self.penalty = replace(reduced.penalty, approx=backend.approx)

        self.coef_unit = power_of_two(estimate / (reduced.lam or 1))
        self.residual_unit = power_of_two(_residual_size(reduced, estimate))
        self.objective_unit = self.residual_unit**2 if reduced.lam else self.coef_unit
        self.row_units = power_of_two(self.coef_unit * p_norm(reduced.A, 2, axis=1)[:, None] + self.residual_unit)
        divisors = np.maximum(self.residual_unit, self.row_units / MAX_ROW) if self.residual_unit else self.row_units
        self.row_sizes = self.row_units / divisors
        self.problem = Problem(
            without_tiny_columns(reduced.A * (self.coef_unit / divisors)),
            without_tiny_columns(reduced.B / divisors),
            blocks=reduced.penalty.blocks,
            groups="all",
            lam=reduced.lam and reduced.lam * self.coef_unit / self.objective_unit,
            max_residual=reduced.max_residual / self.residual_unit if reduced.max_residual else None,
            p=reduced.penalty.p,
        )

    def solve(self, pieces: Any) -> tuple[np.ndarray, np.ndarray] | None:
        """The reduced problem's Y and θ, from the program of `problem`, unless the solver fails."""
        R: Any = cp.Variable(self.problem.X.shape) if self.residual_unit else np.zeros(self.problem.X.shape)
        objective = _substitute(pieces.objective, pieces.residual, R)
        if not self.residual_unit:  # The exact form's rows are of unit size already.
            constraints = pieces.constraints
        elif self.reduced.zero_nearly_fits:  # R is then the residual's change from X.
            (bound,) = pieces.constraints
            constraints = [self._definition(R, pieces.residual - self.problem.X), self._expanded(bound, R)]
        else:
            bounds = [_substitute(constraint, pieces.residual, R) for constraint in pieces.constraints]
            constraints = [self._definition(R, pieces.residual), *bounds]

        if not attempt(cp.Problem(cp.Minimize(objective), constraints), self.backend):
            return None
        Y = pieces.coef.value
        if self.problem.lam:
            Y = self._onto_definition(Y, R.value)
        theta = -np.reshape(constraints[0].dual_value, R.shape)
        return Y * self.coef_unit, theta * (self.objective_unit / self.row_units)

    def _definition(self, R: Any, residual: Any) -> cp.Constraint:
        return cp.multiply(np.tile(1 / self.row_sizes, R.shape[1]), R - residual) == 0

    def _expanded(self, bound: Any, change: Any) -> cp.Constraint:
        """‖X + change‖ ≤ ε, as ‖change‖² + 2⟨X, change⟩ + ‖X‖² − ε² ≤ 0, in which nothing large cancels."""
        X = self.problem.X
        stated = bound.args[1].value
        known = self.problem.max_residual  # Presolve has ‖X‖² − ε² to full precision for this ε.
        excess = self.reduced.excess / self.residual_unit / self.residual_unit + (known - stated) * (known + stated)
        size = p_norm(X, 2)
        return cp.sum_squares(change / np.sqrt(size)) + 2 * cp.sum(cp.multiply(X / size, change)) + excess / size <= 0

    def _onto_definition(self, Y: np.ndarray, R: np.ndarray) -> np.ndarray:
        """The Y of the nearest pair with DY + R = X. At a tiny λ, the solver's violation is far larger than R."""
        matrix = np.hstack([self.problem.D, np.eye(len(R))]) / self.row_sizes
        target = self.problem.X / self.row_sizes
        inverse = np.linalg.pinv(matrix)
        pair = np.vstack([Y, R])
        for _ in range(2):  # The second removes the rounding errors of the first.
            pair = pair + inverse @ (target - matrix @ pair)
        return pair[: len(Y)]


def _residual_size(reduced: Reduced, estimate: float) -> float:
    """The size of the residual, or of its change from B where zero nearly fits. It is 0 in the exact form."""
    if reduced.lam:
        return np.sqrt(estimate)
    if reduced.zero_nearly_fits:
        return reduced.excess / p_norm(reduced.B, 2)
    return reduced.max_residual


def _substitute(expression: Any, old: Any, new: Any) -> Any:
    """A copy of an expression or a constraint, with `new` wherever it has `old`."""
    if expression is old:
        return new
    if not expression.args:
        return expression
    return expression.copy([_substitute(argument, old, new) for argument in expression.args])

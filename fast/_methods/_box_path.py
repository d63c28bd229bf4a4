"""The central path of the reconstructed penalty at p = 1, for many groups at once, by Mehrotra's method.

Every cell is one entry, so no cones are needed: CLᵀ = x₊ − x₋ with x ≥ 0, and Z lies in a box, with the slacks
y± = 1 ∓ Z. The residual is R = μΘ. In the bounded form the bound is active, so μ = ε/‖Θ‖.
"""

from typing import NamedTuple

import numpy as np

from bgsc.fast._linalg._arrays import frobenius, inner, per_group, times
from bgsc.fast._methods._box_system import BoxSystem, Change
from bgsc.fast._model._penalty import Penalty
from bgsc.fast._model._standard import Fit, ridge_for_bound

TO_BOUNDARY = 0.99  # the part of the way to the edge of x, y ≥ 0 that a step may go
NEAR_ZERO = 100  # a cell is near zero if its share of the objective is less than this many times its dual slack
FIRST_DUAL_NORM = 0.5  # well inside the box, and Θ is not zero, where its norm has no derivative


class BoxPoint(NamedTuple):
    """An iterate, or a direction. Each array has one entry per group, and x and y hold their + and − parts in turn."""

    C: np.ndarray
    Theta: np.ndarray
    x: np.ndarray
    y: np.ndarray


class BoxPath:
    """The iterates for a batch, over a dictionary A with orthogonal rows of squared norms e."""

    def __init__(self, penalty: Penalty, A: np.ndarray, e: np.ndarray, data: Fit) -> None:
        self.penalty = penalty
        self.A = A
        self.data = data

        Theta = data.X / (e + per_group(data.mu + ridge_for_bound(data.X, e, data.eps)))
        C = times(Theta, A)
        cells = penalty.analyse(C)
        largest = per_group(np.abs(cells).max(axis=(1, 2)))
        x = np.maximum(_signed(cells), 0) + largest
        y = 1 - _signed(cells * FIRST_DUAL_NORM / largest)
        self.point = BoxPoint(C, Theta * FIRST_DUAL_NORM / largest, x, y)

    def keep(self, groups: np.ndarray) -> None:
        self.data = self.data.take(groups)
        self.point = BoxPoint(*(array[groups] for array in self.point))

    def step(self, target: np.ndarray) -> None:
        """Take one step, aiming at relative gaps no lower than `target`."""
        _, Theta, x, y = self.point
        ratios = x / y
        mu = self.mu()
        u = Theta * per_group(np.sqrt(mu) / frobenius(Theta)) if self.data.eps.any() else None
        system = BoxSystem(self.penalty, self.A, np.add(*_parts(ratios)), mu, u)
        residuals = self._residuals()

        affine = self._direction(system.solve(*self._right_side(residuals, -x)), ratios, -x)
        centring = (1 - np.minimum(self._max_step(affine), 1)) ** 3
        next_gap = np.maximum(centring * inner(x, y), target * self._objective())
        g = (per_group(next_gap / x[0].size) - affine.x * affine.y) / y - x
        combined = self._direction(system.solve_refined(*self._right_side(residuals, g)), ratios, g)
        length = per_group(np.minimum(TO_BOUNDARY * self._max_step(combined), 1))
        self.point = BoxPoint(*(part + length * change for part, change in zip(self.point, combined, strict=True)))

    def gap(self) -> np.ndarray:
        """⟨x, y⟩, relative to the objective."""
        return inner(self.point.x, self.point.y) / self._objective()

    def support(self) -> np.ndarray:
        """The columns of the blocks that have a cell which is not near zero."""
        slacks = np.minimum(*_parts(self.point.y))
        is_active = np.abs(self.penalty.analyse(self.point.C)) > NEAR_ZERO * slacks * per_group(self._objective())
        return self.penalty.per_column(is_active.reshape(*slacks.shape[:2], len(self.penalty.w), -1).any(axis=3))

    def Z(self) -> np.ndarray:
        return -np.subtract(*_parts(self.point.y)) / 2

    def mu(self) -> np.ndarray:
        return self.data.mu + self.data.eps / frobenius(self.point.Theta)

    def fit(self) -> np.ndarray:
        """X − R, which CAᵀ is to equal."""
        return self.data.X - per_group(self.mu()) * self.point.Theta

    def _residuals(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        C, Theta, x, _ = self.point
        cells = np.subtract(*_parts(x)) - self.penalty.analyse(C)
        dual = times(Theta, self.A) - self.penalty.synthesise(self.Z())
        return cells, dual, self.fit() - times(C, self.A.T)

    @staticmethod
    def _right_side(residuals: tuple[np.ndarray, ...], g: np.ndarray) -> tuple[np.ndarray, ...]:
        """For the linear constraints, with Δx + (x/y)Δy = g."""
        cells, dual, primal = residuals
        return cells + np.subtract(*_parts(g)), dual, primal

    @staticmethod
    def _direction(change: Change, ratios: np.ndarray, g: np.ndarray) -> BoxPoint:
        dy = _signed(-change.Z)
        return BoxPoint(change.C, change.Theta, g - ratios * dy, dy)

    def _max_step(self, direction: BoxPoint) -> np.ndarray:
        """Infinite if nothing falls."""
        primal = (direction.x / self.point.x).min(axis=(1, 2), initial=0)
        dual = (direction.y / self.point.y).min(axis=(1, 2), initial=0)
        return 1 / np.abs(np.minimum(primal, dual))

    def _objective(self) -> np.ndarray:
        return self.point.x.sum(axis=(1, 2)) + self.data.mu * inner(self.point.Theta, self.point.Theta) / 2


def _signed(cells: np.ndarray) -> np.ndarray:
    return np.concatenate([cells, -cells], axis=1)


def _parts(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    s = x.shape[1] // 2
    return x[:, :s], x[:, s:]

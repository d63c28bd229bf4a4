"""The step of the interior-point method: Mehrotra's predictor and corrector, with Nesterov and Todd's scaling.

Each cell is a cone (t, CLᵀ) with the dual (1, −Z). The bounded form adds the cone (ε, R) with the dual (ν, −Θ). The
primal point x and the dual point y hold all their cones, as `Cones` lays them out.
"""

from typing import NamedTuple

import numpy as np

from bgsc.fast._methods._cones import Cones, Scaling
from bgsc.fast._methods._newton_system import NewtonSystem
from bgsc.fast._penalty import Penalty

TO_BOUNDARY = 0.98  # the part of the way to the edge of the cones that a step may go
NEAR_ZERO = 100  # a cell is near zero if its share of the objective is less than this many times its dual slack


class Parts(NamedTuple):
    """A point of the cones, by the variables that it holds. The ball is the cone of the bounded form."""

    heads: np.ndarray
    ball_head: float
    cells: np.ndarray
    ball: np.ndarray


class Residuals(NamedTuple):
    """Of the linear constraints."""

    primal: np.ndarray  # X − CAᵀ − R
    dual: np.ndarray  # ΘA − ZL


class Direction(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    C: np.ndarray
    Theta: np.ndarray
    scaled_x: np.ndarray  # W⁻¹Δx
    scaled_y: np.ndarray  # WΔy


class CentralPath:
    """The iterate for one group, over a dictionary A with orthogonal rows of squared norms e."""

    def __init__(self, penalty: Penalty, A: np.ndarray, e: np.ndarray, X: np.ndarray, mu: float, eps: float) -> None:
        self.penalty = penalty
        self.A = A
        self.X = X
        self.mu = mu
        self.eps = eps

        self.C = (X / (e + mu)) @ A
        cells = penalty.analyse(self.C)
        self.R = np.zeros(X.shape)
        self.Z = np.zeros(cells.shape)
        self.Theta = np.zeros(X.shape)

        blocks = np.repeat(np.arange(len(penalty.starts) - 1), np.diff(penalty.starts))
        owner = np.arange(cells.size) if penalty.entrywise else np.tile(blocks, len(X))
        self.n_cells = owner.max() + 1
        self.cones = Cones(np.append(owner, np.full(X.size if eps else 0, self.n_cells)))
        norms = penalty.cell_norms(cells[None])[0]
        self.t = norms + max(norms.max(), 1 / self.n_cells)
        self.nu = self.t.mean() / eps if eps else 0.0

    def step(self, target: float) -> None:
        """Take one step, aiming at a relative gap no lower than `target`."""
        x, y = self._points()
        residuals = self._residuals()
        scaling = self.cones.nt_scaling(x, y)
        system = self._factorise(scaling)

        gap = np.vdot(x, y)
        next_gap = target * self._objective()
        second_order = np.zeros(len(x))
        if gap > 2 * next_gap:  # The further the affine step can go, the less centring is needed.
            affine = self._direction(system, scaling, residuals, -scaling.point)
            centring = (1 - min(self._max_step(scaling, affine), 1)) ** 3
            next_gap = max(next_gap, centring * gap)
            second_order = self.cones.product(affine.scaled_x, affine.scaled_y)

        centre = next_gap / self.cones.count * self.cones.identity
        complementarity = self.cones.divide(centre - second_order, scaling.point) - scaling.point
        combined = self._direction(system, scaling, residuals, complementarity)
        self._move(x, y, combined, min(1, TO_BOUNDARY * self._max_step(scaling, combined)))

    def gap(self) -> float:
        """⟨x, y⟩, relative to the objective."""
        return np.vdot(*self._points()) / self._objective()

    def support(self) -> np.ndarray:
        """Which cells are not near zero."""
        norms = self.penalty.cell_norms(self.penalty.analyse(self.C)[None])[0]
        slacks = 1 - self.penalty.cell_norms(self.Z[None])[0]
        return norms > NEAR_ZERO * slacks * self._objective()

    def _residuals(self) -> Residuals:
        return Residuals(self.X - self.C @ self.A.T - self.R, self.Theta @ self.A - self.penalty.synthesise(self.Z))

    def _factorise(self, scaling: Scaling) -> NewtonSystem:
        """On each cone W² = h(2wwᵀ − J), with h = β² and J = diag(1, −1, …, −1). The heads are eliminated."""
        h, w = self._unpack(scaling.beta**2), self._unpack(scaling.w)
        v = np.sqrt(2 * h.cells) * w.cells
        u = np.sqrt(2 * h.ball_head / (2 * w.ball_head**2 - 1)) * w.ball
        return NewtonSystem(self.penalty, self.A, h.cells, v, h.ball_head if self.eps else self.mu, u)

    def _direction(
        self, system: NewtonSystem, scaling: Scaling, residuals: Residuals, complementarity: np.ndarray
    ) -> Direction:
        """Solve Δx + W²Δy = g with the linear constraints, where g = W·complementarity."""
        h, w = self._unpack(scaling.beta**2), self._unpack(scaling.w)
        g = self._unpack(self.cones.scale(scaling, complementarity))
        ball_pivot = 2 * w.ball_head**2 - 1
        ball_term = g.ball - 2 * w.ball_head * g.ball_head / ball_pivot * w.ball
        dC, dZ, dTheta = system.solve(g.cells, residuals.dual, residuals.primal - ball_term)

        no_heads = np.zeros(self.n_cells)
        along_w = self.cones.sums(scaling.w * self._pack(no_heads, 0, dZ, dTheta))
        dt = g.heads + 2 * h.heads * w.heads * along_w[: self.n_cells]
        dnu = (g.ball_head / h.ball_head + 2 * w.ball_head * along_w[-1]) / ball_pivot
        dx = self._pack(dt, 0, self.penalty.analyse(dC), residuals.primal - dC @ self.A.T)
        dy = self._pack(no_heads, dnu, -dZ, -dTheta)
        return Direction(dx, dy, dC, dTheta, self.cones.unscale(scaling, dx), self.cones.scale(scaling, dy))

    def _max_step(self, scaling: Scaling, direction: Direction) -> float:
        primal = self.cones.max_step(scaling.point, direction.scaled_x)
        dual = self.cones.max_step(scaling.point, direction.scaled_y)
        return min(primal, dual)

    def _move(self, x: np.ndarray, y: np.ndarray, direction: Direction, length: float) -> None:
        primal = self._unpack(x + length * direction.x)
        dual = self._unpack(y + length * direction.y)
        self.C = self.C + length * direction.C
        self.Theta = self.Theta + length * direction.Theta
        self.t = primal.heads
        self.R = primal.ball if self.eps else self.mu * self.Theta
        self.nu = dual.ball_head
        self.Z = -dual.cells

    def _objective(self) -> float:
        return self.t.sum() + self.mu * np.vdot(self.Theta, self.Theta) / 2

    def _points(self) -> tuple[np.ndarray, np.ndarray]:
        x = self._pack(self.t, self.eps, self.penalty.analyse(self.C), self.R)
        y = self._pack(np.ones(self.n_cells), self.nu, -self.Z, -self.Theta)
        return x, y

    def _pack(self, heads: np.ndarray, ball_head: float, cells: np.ndarray, ball: np.ndarray) -> np.ndarray:
        if self.eps:
            return np.concatenate([heads, [ball_head], cells.ravel(), ball.ravel()])
        return np.concatenate([heads, cells.ravel()])

    def _unpack(self, x: np.ndarray) -> Parts:
        """With no ball, its tail is zero and its head is of no account."""
        tails = x[self.cones.count :]
        cells = tails[: self.Z.size].reshape(self.Z.shape)
        ball = tails[self.Z.size :].reshape(self.X.shape) if self.eps else np.zeros(self.X.shape)
        return Parts(x[: self.n_cells], x[self.cones.count - 1], cells, ball)

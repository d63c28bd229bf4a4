"""A primal-dual interior-point method, with Mehrotra's predictor and corrector. It takes every case.

Its 10 to 30 steps each cost a factorisation, but their number hardly depends on the conditioning, so it finishes the
groups that the first-order methods leave. Each cell is a cone (t, CLᵀ) with the dual (1, −Z). The bounded form adds
the cone (ε, R) with the dual (ν, −Θ).
"""

from contextlib import suppress

import numpy as np

from bgsc.fast._cones import Cones
from bgsc.fast._gap import Ledger, measure
from bgsc.fast._newton import Newton
from bgsc.fast._standard import Standard
from bgsc.fast._support import growing_supports, on_support

MOST_STEPS = 80
TO_BOUNDARY = 0.98  # the part of the way to the edge of the cones that a step may go
LATE_ARRIVALS = 10  # at the wanted gap, after which the support is taken to be as clear as it will get
DUST = 100  # a cell is dust if its share of the objective is less than this many times its dual slack


def interior_point(ledger: Ledger, start: np.ndarray | None) -> None:
    """Warm starts are of no use to this method."""
    for group in np.flatnonzero(ledger.unfinished()).tolist():
        # Past the limits of double precision a step breaks down, and the ledger keeps the best answer before it.
        with suppress(FloatingPointError, np.linalg.LinAlgError), np.errstate(all="raise", under="ignore"):
            _finish(ledger, group)


def _finish(ledger: Ledger, group: int) -> None:
    standard, (X, mu, eps) = ledger.standard, (array[group] for array in ledger.batch)
    P, A, e = standard.spectrum()
    path = CentralPath(standard, A, e, X @ P, mu, eps)
    unreachable = (X - X @ P @ P.T) / mu if mu else 0
    wanted, arrivals = 0.1 * ledger.tol, 0
    for _ in range(MOST_STEPS):
        if not ledger.unfinished(group):
            return
        ledger.iterations_left[group] -= 1
        # At the wanted gap the steps only centre the point, which aligns each cell of C with its cell of Z.
        if path.step(wanted) > 3 * wanted and path.gap() > 1e-9 and ledger.iterations_left[group]:
            continue
        arrivals += 1
        wanted *= 0.1 if arrivals % 2 == 0 else 1
        index, Z = np.array([group]), path.Z[None]
        C = on_support(standard, path.C, path.support(), A, path.X - path.R)
        Theta = (path.Theta @ P.T + unreachable)[None]
        # The residual is the dual point that anyone can check from C alone, so it is given a head start.
        by_residual = ledger.residual_is_dual and standard.L is None and arrivals < 6
        ledger.offer(index, C[None], None if by_residual else Theta, Z)
        if arrivals >= LATE_ARRIVALS and ledger.unfinished(group):
            _put_cells_back(ledger, group, path, Theta)


def _put_cells_back(ledger: Ledger, group: int, path: "CentralPath", Theta: np.ndarray) -> None:
    """If the interior point is within tol but its support is not, offer larger supports until one is."""
    index, Z = np.array([group]), path.Z[None]
    if measure(ledger.standard, ledger.batch.take(index), path.C[None], Theta, Z).gap > ledger.tol:
        return
    rho = np.linalg.norm(path.R) / np.linalg.norm(path.Theta)
    for C in growing_supports(ledger.standard, path.C, path.support(), path.X - path.R, rho):
        ledger.offer(index, C[None], Theta, Z)
        if not ledger.unfinished(group):
            return


class CentralPath:
    """The iterate for one group, over a dictionary A with orthogonal rows of squared norms e."""

    def __init__(self, standard: Standard, A: np.ndarray, e: np.ndarray, X: np.ndarray, mu: float, eps: float) -> None:
        self.standard, self.A, self.X, self.mu, self.eps = standard, A, X, mu, eps
        self.C = (X / (e + mu)) @ A
        cells = standard.analyse(self.C)
        self.Z, self.Theta, self.R = np.zeros(cells.shape), np.zeros(X.shape), np.zeros(X.shape)
        blocks = np.repeat(np.arange(len(standard.starts) - 1), np.diff(standard.starts))
        owner = np.arange(cells.size) if standard.entrywise else np.tile(blocks, len(X))
        self.n_cells = owner.max() + 1
        self.cones = Cones(np.append(owner, np.full(X.size if eps else 0, self.n_cells)))
        norms = standard.norms(cells[None])[0]
        self.t = norms + max(norms.max(), 1 / self.n_cells)
        self.nu = self.t.mean() / eps if eps else 0.0

    def _pack(self, heads: np.ndarray, ball_head: float, cells: np.ndarray, ball: np.ndarray) -> np.ndarray:
        parts = (heads, [ball_head], cells.ravel(), ball.ravel())
        return np.concatenate(parts if self.eps else parts[::2])

    def _unpack(self, x: np.ndarray) -> tuple[np.ndarray, float, np.ndarray, np.ndarray]:
        cells, ball = np.split(x[self.cones.count :], [self.Z.size])
        ball = ball.reshape(self.X.shape) if self.eps else np.zeros(self.X.shape)
        return x[: self.n_cells], x[self.cones.count - 1], cells.reshape(self.Z.shape), ball

    def _points(self) -> tuple[np.ndarray, np.ndarray]:
        primal = self._pack(self.t, self.eps, self.standard.analyse(self.C), self.R)
        return primal, self._pack(np.ones(self.n_cells), self.nu, -self.Z, -self.Theta)

    def _objective(self) -> float:
        return self.t.sum() + self.mu * np.vdot(self.Theta, self.Theta) / 2

    def gap(self) -> float:
        return np.vdot(*self._points()) / self._objective()

    def step(self, wanted: float) -> float:
        """Take one step, aiming at a relative gap no lower than `wanted`, and return the new gap."""
        cones, standard, (x, y) = self.cones, self.standard, self._points()
        beta, w = cones.scaling(x, y)
        point = beta * cones.boost(w, y)
        h_head, h_ball, h, _ = self._unpack(beta**2)
        w_head, w_ball, w_cells, w_residual = self._unpack(w)
        stretch = 2 * w_ball**2 - 1
        u = np.sqrt(2 * h_ball / stretch) * w_residual
        newton = Newton(standard, self.A, h, np.sqrt(2 * h) * w_cells, h_ball if self.eps else self.mu, u)
        dual_error = self.Theta @ self.A - standard.synthesise(self.Z)
        primal_error = self.X - self.C @ self.A.T - self.R

        def direction(complementarity: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
            """Solve Δx + W²Δy = g with the linear constraints. Returns Δx, Δy, ΔC and ΔΘ."""
            g_head, g_ball, g_cells, g_residual = self._unpack(beta * cones.boost(w, complementarity))
            shift = g_residual - 2 * w_ball * g_ball / stretch * w_residual
            dC, dZ, dTheta = newton.solve(g_cells, dual_error, primal_error - shift)
            along = cones.sums(w * self._pack(0 * g_head, 0, dZ, dTheta))
            dt = g_head + 2 * h_head * w_head * along[: self.n_cells]
            dnu = (g_ball / h_ball + 2 * w_ball * along[-1]) / stretch
            dx = self._pack(dt, 0, standard.analyse(dC), primal_error - dC @ self.A.T)
            return dx, self._pack(0 * dt, dnu, -dZ, -dTheta), dC, dTheta

        def scaled(dx: np.ndarray, dy: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
            sx, sy = cones.boost(cones.sign * w, dx) / beta, beta * cones.boost(w, dy)
            return sx, sy, min(cones.reach(point, sx), cones.reach(point, sy))

        gap, floor = np.vdot(x, y), wanted * self._objective()
        target, second_order = floor, 0 * point
        if gap > 2 * floor:
            sx, sy, reach = scaled(*direction(-point)[:2])
            target, second_order = max(floor, gap * (1 - min(reach, 1)) ** 3), cones.product(sx, sy)
        dx, dy, dC, dTheta = direction(
            cones.divide(target / cones.count * cones.identity - second_order, point) - point
        )
        length = min(1, TO_BOUNDARY * scaled(dx, dy)[2])
        self.C, self.Theta = self.C + length * dC, self.Theta + length * dTheta
        self.t, _, _, R = self._unpack(x + length * dx)
        _, self.nu, minus_Z, _ = self._unpack(y + length * dy)
        self.Z, self.R = -minus_Z, R if self.eps else self.mu * self.Theta
        return self.gap()

    def support(self) -> np.ndarray:
        """Which cells hold more than dust."""
        sizes = self.standard.norms(self.standard.analyse(self.C)[None])[0]
        slacks = 1 - self.standard.norms(self.Z[None])[0]
        return sizes > DUST * slacks * self._objective()

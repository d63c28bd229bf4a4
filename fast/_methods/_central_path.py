"""The step of the interior-point method: Mehrotra's predictor and corrector, with Nesterov and Todd's scaling.

A block with a weight is a cone (t, C_b) with the dual (w, −Z). An entry with an ℓ1 term is a cone (t, c) with the dual
(τ, −z), or under C ≥ 0 the ray c with the dual τ − z. The bounded form adds (ε, R) with the dual (ν, −Θ). At the
optimum ΘA = Z + z + ρC. The primal point x and the dual point y hold all their cones, as `Cones` lays them out.
If the penalty has an L, the cells CLᵀ take the place of the entries, each with τ = 1.
"""

from typing import NamedTuple

import numpy as np

from bgsc.fast._gap._repair import row_squares
from bgsc.fast._linalg._arrays import reciprocal
from bgsc.fast._methods._cones import Cones, Scaling
from bgsc.fast._methods._newton_system import Curvature, NewtonSystem
from bgsc.fast._model._penalty import Penalty
from bgsc.fast._model._standard import Standard

TO_BOUNDARY = 0.98  # the part of the way to the edge of the cones that a step may go
REFINEMENTS = 2  # of each Newton direction, as the system is very ill-conditioned near the optimum


class Layout:
    """Where the variables are among the cones: first the norms, then any rays, and last the ball or a spare ray.

    Attributes:
        costs: The w or τ of each norm. Their heads come first.
        copies: The places that hold an entry of C, those of the blocks before those of the entries.
        sources: Which entry each of those holds.
        ball: The places of R.
    """

    def __init__(self, penalty: Penalty, s: int, ball_size: int) -> None:
        block = np.tile(penalty.per_column(np.arange(len(penalty.w))), s)
        in_block = np.flatnonzero(penalty.w[block] * (penalty.L is None))
        weighted, block_owner = np.unique(block[in_block], return_inverse=True)
        tau = np.tile(penalty.tau, s) if penalty.L is None else np.ones(s * penalty.L[..., 0].size)
        rays = np.arange(tau.size if penalty.nonnegative else 0)
        in_entry = np.flatnonzero(tau * (not penalty.nonnegative))
        entry_owner = len(weighted) + np.arange(len(in_entry)) // penalty.parts

        self.penalty = penalty
        self.shape = s, len(tau) // s
        self.costs = np.append(penalty.w[weighted], tau[in_entry[:: penalty.parts]])
        self.last = len(self.costs) + len(rays)
        self.cones = Cones(np.concatenate([block_owner, entry_owner, np.full(ball_size, self.last)]), self.last + 1)
        n_tails = len(in_block) + len(in_entry)
        self.copies = np.append(self.last + 1 + np.arange(n_tails), len(self.costs) + rays)
        self.sources = np.concatenate([in_block, in_entry, rays])
        self.is_tail = np.arange(len(self.copies)) < n_tails
        self.of_blocks = np.arange(len(self.copies)) < len(in_block)
        self.ball = slice(self.last + 1 + n_tails, None)

    def copies_of(self, C: np.ndarray) -> np.ndarray:
        return self.penalty.analyse(C).ravel()[self.sources]

    def by_entry(self, values: np.ndarray) -> np.ndarray:
        """The sum of one value per copy, for each entry."""
        return np.bincount(self.sources, values, np.prod(self.shape)).reshape(self.shape).astype(float)

    def total(self, values: np.ndarray) -> np.ndarray:
        """The adjoint of `copies_of`."""
        return self.penalty.synthesise(self.by_entry(values))

    def cone_sums(self, values: np.ndarray) -> np.ndarray:
        """The sum of one value per copy over each cone, for each copy."""
        owner = self.cones.owner[self.copies]
        return np.bincount(owner, values)[owner]


class Direction(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    C: np.ndarray
    Theta: np.ndarray
    scaled_x: np.ndarray  # W⁻¹Δx
    scaled_y: np.ndarray  # WΔy


class Linearisation:
    """Newton's equations at one iterate. On each cone W² = h(2wwᵀ − J), where J = diag(1, −1, …, −1)."""

    def __init__(self, path: "CentralPath") -> None:
        self.path = path
        layout = path.layout
        self.scaling = scaling = layout.cones.nt_scaling(path.x, path.y)
        self.h = scaling.beta[layout.copies] ** 2
        self.v = np.sqrt(2 * self.h) * scaling.w[layout.copies] * layout.is_tail
        self.radial = self.h + layout.cone_sums(self.v**2)
        self.mu, self.u = path.mu, np.zeros(path.X.shape)
        self.pivot = 2 * scaling.w[layout.last] ** 2 - 1
        if path.eps:
            self.mu = scaling.beta[layout.last] ** 2
            self.u = np.sqrt(2 * self.mu / self.pivot) * scaling.w[layout.ball].reshape(path.X.shape)
        blocks, entries = (
            Curvature(layout.by_entry(self.h * own), layout.by_entry(self.v * own))
            for own in (layout.of_blocks, ~layout.of_blocks)
        )
        self.system = NewtonSystem(path.group, blocks, entries, self.mu, self.u)
        self.primal_residual, self.dual_residual = path.residuals()

    def direction(self, complementarity: np.ndarray) -> Direction:
        """Solve Δx + W²Δy = g with the linear constraints, where g = W·complementarity."""
        path, scaling = self.path, self.scaling
        layout, cones = path.layout, path.layout.cones
        g = cones.scale(scaling, complementarity)
        last, w = layout.last, scaling.w
        c = self.primal_residual
        if path.eps:
            c = c - (g[layout.ball] - 2 * w[last] * g[last] / self.pivot * w[layout.ball]).reshape(c.shape)
        dx, dy = np.zeros((2, len(g)))
        dC, dy[layout.copies], dTheta = self._refined(g[layout.copies], c)
        dx[layout.copies] = layout.copies_of(dC)
        if path.eps:
            dy[layout.ball] = -dTheta.ravel()
            dx[layout.ball] = (self.primal_residual - path.image(dC)).ravel()

        along_w = cones.sums(w * dy)
        heads = slice(len(layout.costs))
        dx[heads] = g[heads] - 2 * scaling.beta[heads] ** 2 * w[heads] * along_w[heads]
        dy[last] = (g[last] / scaling.beta[last] ** 2 - 2 * w[last] * along_w[last]) / self.pivot
        return Direction(dx, dy, dC, dTheta, cones.unscale(scaling, dx), cones.scale(scaling, dy))

    def _refined(self, g: np.ndarray, c: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """ΔC, Δy at the copies of C, and ΔΘ."""
        path, layout = self.path, self.path.layout
        dC, dTheta = np.zeros(path.C.shape), np.zeros(c.shape)
        dy = self._curvature(g)
        for _ in range(1 + REFINEMENTS):
            dual_error = self.dual_residual + path.correlations(dTheta) + layout.total(dy) - path.penalty.rho * dC
            primal_error = c - path.image(dC) - self.mu * dTheta + self.u * np.vdot(self.u, dTheta)
            more_C, more_Theta = self.system.solve(dual_error, primal_error)
            dC, dTheta = dC + more_C, dTheta + more_Theta
            dy = dy - self._curvature(layout.copies_of(more_C))
        return dC, dy, dTheta

    def _curvature(self, values: np.ndarray) -> np.ndarray:
        """Apply (h + vvᵀ)⁻¹, along v and across it apart, as the first can be below the rounding of the second."""
        sums = self.path.layout.cone_sums
        unit = self.v * reciprocal(np.sqrt(sums(self.v**2)))
        along = unit * sums(unit * values)
        across = values - along
        return (across - unit * sums(unit * across)) / self.h + along / self.radial


class CentralPath:
    """The iterate for one group."""

    def __init__(self, group: Standard, spread: float) -> None:
        """It starts at a ridge regression, `spread` times as far inside the cones as that would suggest."""
        penalty, self.dictionary, fit = self.group = group._replace(penalty=_with_entries_as_l1(group))
        self.penalty = penalty
        self.X, self.mu, self.eps = fit.X[0], float(fit.mu[0]), float(fit.eps[0])
        self.layout = layout = Layout(penalty, len(self.X), self.X.size if self.eps else 0)
        self.Theta = np.zeros(self.X.shape)
        self.C, level = self._ridge_regression()
        level *= spread
        if penalty.nonnegative:
            size = spread * np.abs(self.C).max()
            self.C = np.abs(self.C) + size / (
                1 + size * (penalty.per_column(penalty.w) + penalty.tau + penalty.rho * size) / level
            )

        self.x, self.y = np.zeros((2, len(layout.cones.owner)))
        self.x[layout.copies] = layout.copies_of(self.C)
        heads, rays = slice(len(layout.costs)), slice(len(layout.costs), layout.last + 1)
        self.x[heads] = layout.cones.tail_norms(self.x)[heads] + level / layout.costs
        self.y[heads] = layout.costs
        self.x[layout.last] = self.eps or 1.0
        self.y[rays] = level / self.x[rays]

    def image(self, C: np.ndarray) -> np.ndarray:
        return self.dictionary.image(C[None])[0]

    def correlations(self, Theta: np.ndarray) -> np.ndarray:
        return self.dictionary.correlations(Theta[None])[0]

    def residual(self) -> np.ndarray:
        """R, which X − CAᵀ tends to."""
        return self.x[self.layout.ball].reshape(self.X.shape) if self.eps else self.mu * self.Theta

    def ridge(self) -> float:
        """The ρ with R = ρΘ."""
        return self.mu or float(np.linalg.norm(self.residual()) / (np.linalg.norm(self.Theta) or 1))

    def cells(self) -> np.ndarray:
        """The dual of each entry's own cone, as a batch of one group."""
        return -self.layout.by_entry(self.y[self.layout.copies])[None]

    def residuals(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the primal and of the dual equations."""
        penalty, layout = self.penalty, self.layout
        subgradient = penalty.rho * self.C + penalty.nonnegative * penalty.tau - layout.total(self.y[layout.copies])
        return self.X - self.image(self.C) - self.residual(), self.correlations(self.Theta) - subgradient

    def objective(self) -> float:
        return float(self.penalty.value(self.C[None])[0] + self.mu * np.vdot(self.Theta, self.Theta) / 2)

    def gap(self) -> float:
        """⟨x, y⟩, relative to the objective."""
        return float(np.vdot(self.x, self.y)) / self.objective()

    def step(self, target: float) -> None:
        """Take one step, aiming at a relative gap no lower than `target`."""
        cones = self.layout.cones
        newton = Linearisation(self)
        scaling = newton.scaling

        gap = np.vdot(self.x, self.y)
        next_gap = target * self.objective()
        second_order = np.zeros(len(self.x))
        if gap > 2 * next_gap:  # The further the affine step can go, the less centring is needed.
            affine = newton.direction(-scaling.point)
            affine_length = min(self._max_step(scaling, affine), 1)
            next_gap = max(next_gap, (1 - affine_length) ** 3 * gap)
            second_order = affine_length * cones.product(affine.scaled_x, affine.scaled_y)
        # A gap below the cost of removing the primal residual would jam the iterate at the edge of the cones.
        next_gap = max(next_gap, np.vdot(self.Theta, newton.primal_residual))

        centre = next_gap / cones.count * cones.identity
        combined = newton.direction(cones.divide(centre - second_order, scaling.point) - scaling.point)
        length = min(1, TO_BOUNDARY * self._max_step(scaling, combined))
        self.x = self.x + length * combined.x
        self.y = self.y + length * combined.y
        self.C = self.C + length * combined.C
        self.Theta = self.Theta + length * combined.Theta

    def _max_step(self, scaling: Scaling, direction: Direction) -> float:
        cones = self.layout.cones
        return min(cones.max_step(scaling.point, direction.scaled_x), cones.max_step(scaling.point, direction.scaled_y))

    def _ridge_regression(self) -> tuple[np.ndarray, float]:
        """With the ridge that costs as much as Ω does at coefficients of the natural size. Also returns its cost."""
        e = row_squares(self.group)
        size = np.linalg.norm(self.X) / np.sqrt(e.max())
        ridges = (self.penalty.per_column(self.penalty.w) + self.penalty.tau) / size + self.penalty.rho
        ridge = ridges[ridges > 0].min() if ridges.any() else 0.0
        C = self.correlations(self.X * reciprocal(e + self.mu * ridge))
        R = self.X - self.image(C)
        cost = self.penalty.value(C[None])[0] + (np.vdot(R, R) / self.mu if self.mu else 0)
        return C, max(cost, ridge * np.vdot(C, C)) or 1.0


def _with_entries_as_l1(group: Standard) -> Penalty:
    """The norm of a block of one entry is an ℓ1 term, whose cone needs no rank-one term in the linear system."""
    penalty = group.penalty
    moved = penalty.w * (penalty.sizes == penalty.parts) * (group.fit.X.shape[1] == 1)
    if penalty.L is not None or not moved.any():
        return penalty
    tau = penalty.tau + penalty.per_column(moved)
    return Penalty(penalty.sizes, penalty.w - moved, tau, penalty.rho, penalty.nonnegative, penalty.parts)

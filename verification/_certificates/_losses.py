"""Proved bounds on the logistic, multinomial and Poisson losses, and on their part of the dual value.

Let η be the linear predictor, and W the fit weights. Each loss ℓ(η) is a sum of KL(x, m) = x·log(x/m) − x + m, over
observed outcomes x and their predicted means m. The logistic loss has two outcomes for each entry, X and 1 − X.

A dual point Θ stands for the means m = x − Θ/W, which must not be negative. With φ(m) = m·log m − m, the Fenchel–Young
inequality gives

    Σ W·ℓ(η) ≥ Σ W·(φ(x) − φ(m)) − ⟨Θ, η⟩    for every η.

For the multinomial loss, each row of Θ must also sum to zero over the classes. The bounds assume that NumPy's exp,
expm1, log and log1p are right to a few ulps.
"""

import numpy as np

from bgsc._arguments._partition import members
from bgsc.verification._certificates._arithmetic._balls import INFLATION, UNIT_ROUNDOFF, Ball
from bgsc.verification._certificates._arithmetic._norms import Bounds, Groups, down, ratio, up

ERROR = 16 * UNIT_ROUNDOFF  # bounds the error of a short formula with exp or log, relative to its terms
UNDERFLOW = 1e-300  # an absolute error, added in case a mean underflows
MARGIN = 4  # A dual point is kept this many error radii inside the domain.


class Loss:
    """One of these losses on fixed data. Arrays are rows × signals, or outcomes × rows × signals."""

    def __init__(self, name: str, X: np.ndarray, W: np.ndarray, groups: Groups) -> None:
        self.name, self.W, self.groups = name, W, groups
        self.signs = np.array([1, -1][: 1 + (name == "logistic")])[:, None, None]  # of Θ and η in each outcome
        self.x = np.array([X, 1 - X][: len(self.signs)]) * (W > 0)
        self.log_x = np.log(np.where(self.x > 0, self.x, 1))
        self.classes = members(groups.labels) if name == "multinomial" else []

    def log_means(self, eta: Ball) -> Ball:
        """A ball around log m for each outcome, at the linear predictor η."""
        centre, radius = (np.where(self.W > 0, part, 0) for part in (eta.centre, eta.radius))
        if self.name == "poisson":
            return Ball(centre[None], radius[None])
        if self.name == "logistic":
            logs = np.minimum(self.signs * centre, 0) - np.log1p(np.exp(-np.abs(centre)))
            return Ball(logs, (radius + ERROR * np.abs(logs)) * INFLATION + UNDERFLOW)
        for own in self.classes:
            below = centre[:, own] - centre[:, own].max(axis=1, keepdims=True)
            centre[:, own] = below - np.log(np.exp(below).sum(axis=1, keepdims=True))
            radius[:, own] = 2 * radius[:, own].max(axis=1, keepdims=True) + ERROR * (len(own) - centre[:, own])
        return Ball(centre[None], radius[None] * INFLATION)

    def value(self, eta: Ball) -> Bounds:
        """Bounds on Σ W·ℓ(η) for each group.

        Each term is x·(e^δ − 1 − δ) with δ = log(m/x). That is convex in δ and least at 0, so over an interval its
        extremes are at the ends, or at δ = 0 if the interval contains it.
        """
        logs = self.log_means(eta)
        radius = logs.radius + ERROR * (1 + np.abs(logs.centre) + np.abs(self.log_x))
        ends = logs.centre + np.multiply.outer([-1, 1], radius)
        delta = ends - self.log_x
        rise = np.where((self.x > 0) & (delta < 1), self.x * np.expm1(np.minimum(delta, 1)), np.exp(ends) - self.x)
        values, errors = rise - self.x * delta, ERROR * (np.abs(rise) + self.x * np.abs(delta)) + UNDERFLOW
        may_be_least = (self.x > 0) & (delta[0] <= 0) & (delta[1] >= 0)
        lower = np.where(may_be_least, 0, np.fmax(values - errors, 0).min(axis=0))
        lower = np.where(np.isinf(rise[0]), 1 / UNDERFLOW, lower)
        upper = np.fmin((values + errors).max(axis=0), np.inf)
        terms = len(self.W) + self.W.shape[1] + 4
        sums = (self.groups.reduce(np.add, self.W * each.sum(axis=0)) for each in (lower, upper))
        return Bounds(down(next(sums), terms), up(next(sums), terms))

    def residual(self, eta: Ball) -> np.ndarray:
        """W∘(X − M) in plain floating point, where M is the means at η. At the optimum this is the best dual point."""
        M = np.exp(self.log_means(eta).centre)
        return self.W * (self.x[0] * M[1] - self.x[1] * M[0] if self.name == "logistic" else self.x[0] - M[0])

    def lower_bound(self, Theta: Ball, eta: Ball) -> np.ndarray:
        """A lower bound on Σ W·(φ(x) − φ(m)) − ⟨Θ, η⟩ for each group.

        Each term is concave in its entry of Θ, so its minimum over the ball is at one of the two ends.
        """
        r = Theta * Ball.exact(np.where(self.W > 0, self.W, 1)).reciprocal()
        radius = r.radius + 4 * UNIT_ROUNDOFF * np.abs(r.centre)
        ends = np.where(self.W > 0, r.centre + np.multiply.outer([-1, 1], radius), 0)[:, None] * self.signs
        m = self.x - ends
        logs = np.where(self.x > 0, np.log1p(-ratio(ends, self.x)), np.log(np.where(m > 0, m, 1)))
        values = (ends * (self.log_x - 1) - m * logs).sum(axis=1) - ends[:, 0] * eta.centre
        sizes = (np.abs(ends) * (2 + np.abs(self.log_x)) + (m + self.x) * np.abs(logs)).sum(axis=1)
        errors = ERROR * sizes + np.abs(ends[:, 0]) * (eta.radius + ERROR * np.abs(eta.centre)) + UNDERFLOW
        is_inside = (m >= ERROR * self.x).all(axis=(0, 1))
        least = np.where(is_inside, (values - errors).min(axis=0), -np.inf)
        return self.groups.inner_below(Ball.exact(self.W), Ball.exact(np.where(self.W > 0, least, 0)))

    def balanced(self, Theta: Ball) -> Ball:
        """Θ with each row's mean over the classes subtracted, as the multinomial dual requires."""
        Theta = Ball(Theta.centre.copy(), Theta.radius.copy())
        for own in self.classes:
            share = Ball.exact(np.array([float(len(own))])).reciprocal()
            Theta[:, own] = Theta[:, own] - (Theta[:, own] @ np.ones((len(own), 1))) * share
        return Theta

    def inside(self, Theta: np.ndarray, radius: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Move Θ so that its means are safely positive. Also return each entry's `room`: W times its least mean."""
        margin = MARGIN * (radius + ERROR * (np.abs(Theta) + self.W * self.x))
        most = self.W * self.x - margin
        Theta = np.minimum(Theta, most[0])
        Theta = np.maximum(Theta, -most[1]) if self.name == "logistic" else Theta
        room = (self.W * self.x - self.signs * Theta).min(axis=0)
        for own in self.classes:
            shares = ratio(room[:, own], room[:, own].sum(axis=1, keepdims=True))
            Theta[:, own] -= shares * Theta[:, own].sum(axis=1, keepdims=True)
        return Theta, room

    def newton_step(self, basis: np.ndarray, Phi: np.ndarray, room: np.ndarray) -> np.ndarray:
        """The step that makes Φ orthogonal to `basis`. Each entry moves in proportion to its `room`."""
        if not self.classes and Phi.shape[1] > 1:
            return np.hstack([self.newton_step(basis, Phi[:, [t]], room[:, [t]]) for t in range(Phi.shape[1])])
        H = room[:, :, None] * np.eye(Phi.shape[1])
        if self.classes:
            H -= room[:, :, None] * ratio(room, room.sum(axis=1, keepdims=True))[:, None]
        hessian = np.einsum("ij,ikl,im->jkml", basis, H, basis, optimize=True).reshape(
            2 * [basis.shape[1] * Phi.shape[1]]
        )
        if not (hessian.size and np.isfinite(hessian).all()):
            return 0 * Phi
        step = np.linalg.lstsq(hessian, (basis.T @ Phi).ravel())[0].reshape(-1, Phi.shape[1])
        return np.einsum("ikl,il->ik", H, basis @ step)


LOSSES = dict.fromkeys(["logistic", "multinomial", "poisson"], Loss)

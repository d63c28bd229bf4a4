"""The lower bound on each group's optimum that any Θ gives, once it is made dual feasible.

The bound is on the cut problem of `_cut.py`. With Φ = Θ/√W, by weak duality none of its objectives is below

    ⟨X, Θ⟩ − ½‖Φ‖² − ‖F‖²/2λρ    if every block's score is at most λ,    in the penalised form
    ⟨X, Θ⟩ − ε′‖Φ‖ − ‖F‖²/2ρ     if every block's score is at most 1,    in the others

`_splits.py` has the scores and F. In the second, Φ lies in the range of the atoms, where the bound ε has become the ε′
of `_constraint.py`. An unpenalised atom allows no correlation, so Φ is first projected off it. Scaling does the rest.
Another loss than squares changes only the first two terms, which `_losses.py` has.
"""

from typing import NamedTuple

import numpy as np

from bgsc.verification._certificates._arithmetic._balls import Ball
from bgsc.verification._certificates._arithmetic._norms import Bounds, down, ratio, up
from bgsc.verification._certificates._constraint import Constraint
from bgsc.verification._certificates._cut import CutProblem
from bgsc.verification._certificates._losses import Loss
from bgsc.verification._certificates._splits import NEARLY_ACTIVE, TINY_LIMIT, Splitter, projection


class Projected(NamedTuple):
    """A ball that holds a Φ which is exactly orthogonal to some atoms, and a lower bound on ⟨X, Θ⟩ for each group."""

    Phi: Ball
    is_orthogonal: np.ndarray
    inner: np.ndarray


class Dual:
    """The dual of the penalised form if `constraint` is None, and otherwise of the exact or bounded form."""

    def __init__(self, cut: CutProblem, constraint: Constraint | None) -> None:
        self.cut = cut
        self.constraint = constraint
        self.groups = cut.groups
        self.lam = cut.problem.lam or 1.0
        self.splitter = Splitter(cut)

    def lower_bound(self, proposal: np.ndarray, C: np.ndarray, relaxed: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """A dual feasible point tΘ near a multiple of the proposal, and a proved lower bound on its value.

        C is a nearly optimal point, which only helps. If `relaxed`, Θ is also projected off the atoms whose limits may
        be below its rounding errors, since no scaling meets those.

        Everything that raises the value is rounded down, and everything that lowers it is rounded up. The choice of t
        needs no such care, as long as it is at most `largest_t`. No objective is negative, so neither is the bound.
        """
        direction, size = self._normalised(proposal)
        limit = ratio(self.lam, size)
        is_held = self._atoms_to_hold(direction, C, limit * (relaxed and not self.cut.is_operator))
        if relaxed and not is_held[~self.cut.is_free].any():  # That is no other point.
            return proposal, np.zeros(self.groups.count)
        if loss := self.cut.loss:
            is_held = self._alike_in_classes(is_held, loss)
            Theta, is_orthogonal = self.in_domain(proposal, is_held, loss) * ratio(1, size)[self.groups.labels], is_held
            objective = self.cut.objective(C).upper / self.lam
        else:
            Phi, is_orthogonal, inner = self.projected(direction, is_held)
            Theta, objective = self.cut.weighted(Phi), ratio(inner, limit)
        scores, curvatures = self.splitter.scores(Theta, limit, is_orthogonal, C, objective)
        largest_t = down(self.lam / scores.max(axis=0, initial=0))  # the largest float, if every score is zero
        total = up(curvatures.sum(axis=0), len(curvatures))
        curvature = Bounds(total, total) * np.nextafter(1 / self.lam, np.inf)
        if loss:
            t = np.fmin(size, largest_t)
            Theta = Theta * t[self.groups.labels]
            value = loss.lower_bound(Theta, Ball.exact(-self.cut.X)) - (curvature * t * t * 0.5).upper
            return Theta.centre, down(np.fmax(value, 0))

        # The value is t·slope − ½t²·curvature, which peaks at slope/curvature.
        norm = self.groups.norms_above(Phi)
        slope = inner
        point = Phi.centre
        if self.constraint is None:
            curvature += Bounds(norm, norm) * norm
        else:
            slope = down(np.fmax(inner - (self.constraint.eps_in_range * norm).upper, 0))
            point = self.constraint.extended(point, norm)
        t = np.where(curvature.upper == 0, largest_t, np.fmin(slope / curvature.upper, largest_t))
        value_per_t = down(np.fmax(slope - (curvature * t * 0.5).upper, 0))
        return np.sqrt(self.cut.W) * point * t[self.groups.labels], down(t * value_per_t)

    def in_domain(self, Theta: np.ndarray, is_held: np.ndarray, loss: Loss) -> Ball:
        """A ball around a point near Θ that is exactly orthogonal to these atoms, and whose classes sum to zero.

        A plain projection would push the smallest means below zero. So a Newton step leaves it only rounding to remove.
        """
        cut, roots = self.cut, np.sqrt(self.cut.W)

        def exact(Theta: np.ndarray) -> Ball:
            return loss.balanced(cut.weighted(self.projected(ratio(Theta, roots), is_held).Phi))

        Theta, room = loss.inside(Theta, exact(Theta).radius)
        for pattern in cut.patterns:
            for places, span in pattern.spans_of(is_held[:, pattern.signals]):
                signals = pattern.signals[places]
                for own in [own for own in loss.classes if own[0] in signals] or [signals] if span else ():
                    place = np.ix_(np.arange(len(Theta))[pattern.rows], own)
                    Phi, shares = Theta[place] / roots[place], room[place] / cut.W[place]
                    Theta[place] -= roots[place] * loss.newton_step(span.basis.centre, Phi, shares)  # type: ignore[union-attr]
        return exact(Theta)

    def _alike_in_classes(self, is_held: np.ndarray, loss: Loss) -> np.ndarray:
        """Correlations that sum to zero over the classes are at most zero only if they all are zero."""
        is_held = is_held | (self.cut.is_free[:, None] & bool(loss.classes))
        for own in loss.classes:
            is_held[:, own] = is_held[:, own].any(axis=1, keepdims=True)
        return is_held

    def scores(self, Phi: np.ndarray, limit: float) -> tuple[Ball, np.ndarray]:
        """Φ off all the unpenalised atoms, and bounds on its scores without a ridge, which are tight above `limit`."""
        cut = self.cut
        C = np.zeros((len(cut.is_free), Phi.shape[1]))
        projected, is_orthogonal, _ = self.projected(Phi, cut.is_free[:, None] & (C == 0))
        limits = np.full(self.groups.count, limit)
        return projected, self.splitter.scores(cut.weighted(projected), limits, is_orthogonal, C, 0 * limits).scores

    def distance_below(self, R: np.ndarray, C: np.ndarray) -> np.ndarray:
        """A lower bound on the least residual that the unpenalised atoms leave, from a near optimum C and its R."""
        cut = self.cut
        direction, _ = self._normalised(cut.W * R)
        is_held = self._atoms_to_hold(direction, C, np.zeros(self.groups.count))
        Phi, _, inner = Dual(cut, None).projected(direction, is_held)
        distance = down(ratio(inner, self.groups.norms_above(Phi)))
        if not (bounded := cut.is_free & cut.is_nonnegative).any():
            return distance
        correlations = self.splitter.sizes(cut.correlations(cut.weighted(Phi)), is_held)
        return np.where(self.groups.any(correlations[bounded]), 0, distance)

    def _normalised(self, Theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Θ/√W over each group's largest entry, so that nothing underflows, and those entries."""
        Phi = Theta if self.cut.roots is None else ratio(Theta, self.cut.roots.centre)
        size = self.groups.estimate(Phi, np.inf)
        return ratio(Phi, size[self.groups.labels]), size

    def _atoms_to_hold(self, Phi: np.ndarray, C: np.ndarray, limit: np.ndarray) -> np.ndarray:
        """Atoms × signals: those that Φ is made orthogonal to. With a limit of 0, they are all unpenalised."""
        cut = self.cut
        is_held = np.broadcast_to(cut.is_free[:, None], C.shape)
        if not (limit.any() or cut.problem.nonnegative):
            return is_held
        Theta = np.sqrt(cut.W) * Phi
        terms = np.outer(cut.column_norms, self.groups.estimate(Theta)[self.groups.labels])
        if limit.any():
            ridge = cut.by_column(cut.problem.ridge[cut.problem.blocks], 0)[:, None]
            objective = ratio(self.groups.reduce(np.add, cut.X * Theta).clip(0), limit)[self.groups.labels]
            limits = (cut.penalty.slopes()[:, None] + np.sqrt(ridge * objective / TINY_LIMIT)) * limit[
                self.groups.labels
            ]
            is_held = is_held | (limits < TINY_LIMIT * terms)
        if cut.problem.nonnegative:  # A negative correlation is allowed, but costs its coefficient times as much.
            correlations = cut.A.T @ Theta
            is_costly = C * cut.column_norms[:, None] ** 2 > np.abs(cut.X).max(axis=0) * cut.column_norms[:, None] / 4
            is_held = is_held & ((correlations > -NEARLY_ACTIVE * terms) | is_costly | ~cut.is_nonnegative[:, None])
        return is_held

    def projected(self, Phi: np.ndarray, is_held: np.ndarray) -> Projected:
        """Under a constraint, the point also lies exactly in the range, where the constraint is stated with ε′."""
        cut = self.cut
        result = Ball.exact(np.zeros(Phi.shape))
        fits = np.zeros(is_held.shape)
        for k, pattern in enumerate(cut.patterns):
            reach = self.constraint.ranges[k] if self.constraint and self.constraint.ranges else None
            held = is_held[:, pattern.signals]
            part = Phi[pattern.place]
            if reach and reach.span:
                part = reach.span.project_roughly(part)
            for places, span in pattern.spans_of(held):  # Plain floating point first keeps the radius small.
                if span:
                    signals = pattern.signals[places]
                    part[:, places] -= span.project_roughly(part[:, places])
                    fits[:, signals] = span.least_squares(pattern.roughly_weighted(cut.X[:, signals]))
            ball = reach.span.basis @ (reach.span.basis.centre.T @ part) if reach and reach.span else Ball.exact(part)
            if held.any():
                is_in_range = not (reach and reach.is_changed) or not held[~cut.is_free].any()
                ball -= projection(pattern, ball, held, within=None if is_in_range or not reach else reach.span)
            result[pattern.place] = ball
        # Taking a fit by those atoms from X leaves ⟨X, Θ⟩ as it is, and keeps an offset from cancelling in it.
        remainder = cut.residual(fits) if fits.any() else Ball.exact(cut.X)
        return Projected(result, is_held, self.groups.inner_below(cut.weighted(remainder), result))

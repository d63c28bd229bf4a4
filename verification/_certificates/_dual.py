"""Turn any Θ into a dual feasible point, and so into a proved lower bound on each group's optimum.

The bound is for the rank-truncated problem of `_truncation.py`. Let W be the fit weights, and Φ = Θ/√W. By weak
duality, the optimum is at least

    ⟨X, Θ⟩ − ½‖Φ‖² − ‖F‖²/2λρ    in the penalised form, if every block's score is at most λ,
    ⟨X, Θ⟩ − ε′‖Φ‖ − ‖F‖²/2ρ    in the exact and bounded forms, if every block's score is at most 1.

In the plain group lasso, block b's score is ‖D_bᵀΘ‖/w_b, and F = 0. With a ridge ρ, F is the part of DᵀΘ that the other
terms do not bound. `_splits.py` computes both. In the second line, Φ lies in the range of the atoms, and ε′ is the
bound on the residual within that range (`_constraint.py`).

Θ is made feasible in two steps. First it is projected to be orthogonal to the unpenalised atoms, whose dual constraint
is d_jᵀΘ = 0. Then it is scaled until every score is within its limit. An atom that Θ is made orthogonal to is "held".

A loss other than squares changes only the first two terms: see `_losses.py`.
"""

from typing import NamedTuple

import numpy as np

from bgsc.verification._certificates._arithmetic._balls import Ball
from bgsc.verification._certificates._arithmetic._norms import Bounds, down, ratio, up
from bgsc.verification._certificates._constraint import Constraint
from bgsc.verification._certificates._losses import Loss
from bgsc.verification._certificates._splits import NEARLY_ACTIVE, TINY_LIMIT, Splitter, projection
from bgsc.verification._certificates._truncation import TruncatedProblem


class Projected(NamedTuple):
    """A ball around a Φ that is exactly orthogonal to some atoms, and a lower bound on ⟨X, Θ⟩ for each group."""

    Phi: Ball
    is_orthogonal: np.ndarray
    inner: np.ndarray


class Dual:
    """The dual of the penalised form if `constraint` is None, and otherwise of the exact or bounded form."""

    def __init__(self, truncated: TruncatedProblem, constraint: Constraint | None) -> None:
        self.truncated = truncated
        self.constraint = constraint
        self.groups = truncated.groups
        self.lam = truncated.problem.lam or 1.0
        self.splitter = Splitter(truncated)

    def lower_bound(self, proposal: np.ndarray, C: np.ndarray, relaxed: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """A dual feasible point tΘ near a multiple of `proposal`, and a proved lower bound on its value in each group.

        C is a nearly optimal point. It guides the search, and the bound is true for any C. If `relaxed`, Θ is also made
        orthogonal to atoms whose penalty is tiny. Their limits may be below the rounding error of DᵀΘ, so scaling alone
        would shrink Θ to almost nothing.

        Terms that raise the value are rounded down, and terms that lower it are rounded up. Any t ≤ `largest_t` is
        feasible, so t itself needs no directed rounding. The bound is clipped at 0, as no objective is negative.
        """
        direction, size = self._normalised(proposal)
        limit = ratio(self.lam, size)
        is_held = self._atoms_to_hold(direction, C, limit * (relaxed and not self.truncated.is_operator))
        if relaxed and not is_held[~self.truncated.is_unpenalised].any():  # Relaxing changes nothing.
            return proposal, np.zeros(self.groups.count)
        if loss := self.truncated.loss:
            is_held = self._alike_in_classes(is_held, loss)
            Theta, is_orthogonal = self.in_domain(proposal, is_held, loss) * ratio(1, size)[self.groups.labels], is_held
            objective = self.truncated.objective(C).upper / self.lam
        else:
            Phi, is_orthogonal, inner = self.projected(direction, is_held)
            Theta, objective = self.truncated.weighted(Phi), ratio(inner, limit)
        scores, curvatures = self.splitter.scores(Theta, limit, is_orthogonal, C, objective)
        largest_t = down(self.lam / scores.max(axis=0, initial=0))  # the largest float, if every score is zero
        total = up(curvatures.sum(axis=0), len(curvatures))
        curvature = Bounds(total, total) * np.nextafter(1 / self.lam, np.inf)
        if loss:
            t = np.fmin(size, largest_t)
            Theta = Theta * t[self.groups.labels]
            value = loss.lower_bound(Theta, Ball.exact(-self.truncated.X)) - (curvature * t * t * 0.5).upper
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
        return np.sqrt(self.truncated.W) * point * t[self.groups.labels], down(t * value_per_t)

    def in_domain(self, Theta: np.ndarray, is_held: np.ndarray, loss: Loss) -> Ball:
        """A ball around a point near Θ in the domain of the loss's dual, exactly orthogonal to the held atoms.

        For the multinomial loss, each row also sums to zero over the classes. A plain projection could make the
        smallest means negative. So a Newton step comes first, and leaves the projection only round-off to remove.
        """
        truncated, roots = self.truncated, np.sqrt(self.truncated.W)

        def exact(Theta: np.ndarray) -> Ball:
            return loss.balanced(truncated.weighted(self.projected(ratio(Theta, roots), is_held).Phi))

        Theta, room = loss.inside(Theta, exact(Theta).radius)
        for pattern in truncated.patterns:
            for places, span in pattern.spans_of(is_held[:, pattern.signals]):
                signals = pattern.signals[places]
                for own in [own for own in loss.classes if own[0] in signals] or [signals] if span else ():
                    place = np.ix_(np.arange(len(Theta))[pattern.rows], own)
                    Phi, shares = Theta[place] / roots[place], room[place] / truncated.W[place]
                    Theta[place] -= roots[place] * loss.newton_step(span.basis.centre, Phi, shares)  # type: ignore[union-attr]
        return exact(Theta)

    def _alike_in_classes(self, is_held: np.ndarray, loss: Loss) -> np.ndarray:
        """For the multinomial loss, hold each atom in all classes or in none, and hold every unpenalised atom.

        An atom's correlations sum to zero over the classes, so they can all be ≤ 0 only if they are all 0.
        """
        is_held = is_held | (self.truncated.is_unpenalised[:, None] & bool(loss.classes))
        for own in loss.classes:
            is_held[:, own] = is_held[:, own].any(axis=1, keepdims=True)
        return is_held

    def scores(self, Phi: np.ndarray, limit: float) -> tuple[Ball, np.ndarray]:
        """Project Φ off all the unpenalised atoms. Return it, and upper bounds on its scores with no ridge.

        The bounds are tight only for scores above `limit`.
        """
        truncated = self.truncated
        C = np.zeros((len(truncated.is_unpenalised), Phi.shape[1]))
        projected, is_orthogonal, _ = self.projected(Phi, truncated.is_unpenalised[:, None] & (C == 0))
        limits = np.full(self.groups.count, limit)
        return projected, self.splitter.scores(
            truncated.weighted(projected), limits, is_orthogonal, C, 0 * limits
        ).scores

    def distance_below(self, R: np.ndarray, C: np.ndarray) -> np.ndarray:
        """A lower bound on the least residual norm of a fit by the unpenalised atoms alone.

        C is nearly the best such fit, and R is its residual.
        """
        truncated = self.truncated
        direction, _ = self._normalised(truncated.W * R)
        is_held = self._atoms_to_hold(direction, C, np.zeros(self.groups.count))
        Phi, _, inner = Dual(truncated, None).projected(direction, is_held)
        distance = down(ratio(inner, self.groups.norms_above(Phi)))
        if not (bounded := truncated.is_unpenalised & truncated.is_nonnegative).any():
            return distance
        correlations = self.splitter.sizes(truncated.correlations(truncated.weighted(Phi)), is_held)
        return np.where(self.groups.any(correlations[bounded]), 0, distance)

    def _normalised(self, Theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Θ/√W divided by each group's largest entry, so that nothing underflows. Also returns those entries."""
        Phi = Theta if self.truncated.roots is None else ratio(Theta, self.truncated.roots.centre)
        size = self.groups.estimate(Phi, np.inf)
        return ratio(Phi, size[self.groups.labels]), size

    def _atoms_to_hold(self, Phi: np.ndarray, C: np.ndarray, limit: np.ndarray) -> np.ndarray:
        """A mask of atoms × signals: where Φ must be made orthogonal to the atom.

        These are the unpenalised atoms and, where `limit` is not 0, the atoms whose penalty is tiny.
        """
        truncated = self.truncated
        is_held = np.broadcast_to(truncated.is_unpenalised[:, None], C.shape)
        if not (limit.any() or truncated.problem.nonnegative):
            return is_held
        Theta = np.sqrt(truncated.W) * Phi
        terms = np.outer(truncated.column_norms, self.groups.estimate(Theta)[self.groups.labels])
        if limit.any():
            ridge = truncated.by_column(truncated.problem.ridge[truncated.problem.blocks], 0)[:, None]
            objective = ratio(self.groups.reduce(np.add, truncated.X * Theta).clip(0), limit)[self.groups.labels]
            limits = (truncated.penalty.slopes()[:, None] + np.sqrt(ridge * objective / TINY_LIMIT)) * limit[
                self.groups.labels
            ]
            is_held = is_held | (limits < TINY_LIMIT * terms)
        # Under C ≥ 0, d_jᵀΘ < 0 is feasible, but loosens the bound by c_j·|d_jᵀΘ|. So a large c_j stays held.
        if truncated.problem.nonnegative:
            correlations = truncated.A.T @ Theta
            is_large = (
                C * truncated.column_norms[:, None] ** 2
                > np.abs(truncated.X).max(axis=0) * truncated.column_norms[:, None] / 4
            )
            is_held = is_held & (
                (correlations > -NEARLY_ACTIVE * terms) | is_large | ~truncated.is_nonnegative[:, None]
            )
        return is_held

    def projected(self, Phi: np.ndarray, is_held: np.ndarray) -> Projected:
        """Project Φ off the held atoms.

        In the exact and bounded forms the result also lies exactly in the range of the atoms, as ε′ requires.
        """
        truncated = self.truncated
        result = Ball.exact(np.zeros(Phi.shape))
        fits = np.zeros(is_held.shape)
        for k, pattern in enumerate(truncated.patterns):
            atom_range = self.constraint.ranges[k] if self.constraint and self.constraint.ranges else None
            held = is_held[:, pattern.signals]
            part = Phi[pattern.place]
            if atom_range and atom_range.span:
                part = atom_range.span.project_roughly(part)
            for places, span in pattern.spans_of(held):  # A rough projection first keeps the ball's radius small.
                if span:
                    signals = pattern.signals[places]
                    part[:, places] -= span.project_roughly(part[:, places])
                    fits[:, signals] = span.least_squares(pattern.roughly_weighted(truncated.X[:, signals]))
            ball = (
                atom_range.span.basis @ (atom_range.span.basis.centre.T @ part)
                if atom_range and atom_range.span
                else Ball.exact(part)
            )
            if held.any():
                is_in_range = not (atom_range and atom_range.is_changed) or not held[~truncated.is_unpenalised].any()
                ball -= projection(
                    pattern, ball, held, within=None if is_in_range or not atom_range else atom_range.span
                )
            result[pattern.place] = ball
        # Θ is orthogonal to the held atoms, so subtracting their fit from X does not change ⟨X, Θ⟩. It avoids the
        # cancellation that a large mean in X would cause.
        remainder = truncated.residual(fits) if fits.any() else Ball.exact(truncated.X)
        return Projected(result, is_held, self.groups.inner_below(truncated.weighted(remainder), result))

"""The lower bound on the optimum that any Θ gives, once it is made dual feasible.

    penalised   ⟨X, Θ⟩ − ½‖Θ‖²    with N_b(Θ) ≤ λw_b
    otherwise   ⟨X, Θ⟩ − ε‖Θ‖     with N_b(Θ) ≤ w_b

An unpenalised block needs N_b(Θ) = 0, so Θ is projected off its span. Scaling Θ then satisfies the other blocks.
"""

from functools import cached_property

import numpy as np

from bgsc._partition import members
from bgsc.reference._solver._dual_norm import least_representers
from bgsc.verification._certificates._balls import UNIT_ROUNDOFF, Ball, product
from bgsc.verification._certificates._constraint import Constraint
from bgsc.verification._certificates._cut import CutProblem, starts_of
from bgsc.verification._certificates._norms import Bounds, Groups, conjugate, down, ratio, up
from bgsc.verification._certificates._rank import unit_svd


class Dual:
    def __init__(self, cut: CutProblem, constraint: Constraint | None) -> None:
        self.cut = cut
        self.constraint = constraint
        self.groups = cut.groups
        self.limit = cut.problem.lam or 1.0
        p = cut.problem.p
        # A norm falls as q rises, so a q that has to be rounded is rounded down.
        self.q = conjugate(p) if p in (1, 2, np.inf) else max(conjugate(p) * (1 - 8 * UNIT_ROUNDOFF), 1)

    def lower_bound(self, Theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A dual feasible multiple tΘ of the projected Θ, and its value for each group."""
        Theta, size = self._normalised(Theta)
        projected = self.projected(Theta)
        largest_score = self.scores(projected, ratio(self.limit, size)).max(axis=0, initial=0)
        longest_t = down(self.limit / largest_score)
        length = self.groups.norms_above(projected)
        gain = self.groups.inner_below(self.cut.signal, projected)
        if self.constraint is None:
            t = np.minimum(ratio(gain, length**2), longest_t)
            loss_per_t = Bounds(length, length) * length * t * 0.5
            extended = projected.centre
        else:
            t = np.where(largest_score == 0, 0, longest_t)
            loss_per_t = self.constraint.allowance * length
            # Outside the range Θ is unconstrained. This part there gives ⟨X, Θ⟩ − ε‖Θ‖ the same value.
            outward = ratio(length, self.constraint.allowance.lower)
            extended = projected.centre + self.constraint.outside.centre * outward[self.groups.labels]
        value = down(t * down(np.fmax(gain - loss_per_t.upper, 0)))
        return extended * t[self.groups.labels], value

    def _normalised(self, Theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Θ roughly projected, with a largest entry of 1 in each group so that nothing underflows, and its old size."""
        size = self.groups.estimate(Theta, np.inf)
        Theta = ratio(Theta, size[self.groups.labels])
        if self.constraint and self.constraint.range:
            Theta = self.constraint.range.project_roughly(Theta)
        if self.cut.free:
            Theta = Theta - self.cut.free.span.project_roughly(Theta)
        return Theta, size

    def projected(self, Theta: np.ndarray) -> Ball:
        """A ball around a point near Θ that is exactly within the range, and exactly off the unpenalised span."""
        projected = Ball.exact(Theta)
        if self.constraint and self.constraint.range:
            basis = self.constraint.range.basis
            projected = basis @ (basis.centre.T @ Theta)
        if self.cut.free:
            projected -= self.cut.free.span.project(projected)
        return projected

    def scores(self, Theta: Ball, matter_above: np.ndarray) -> np.ndarray:
        """Upper bounds on N_b(Θ)/w_b, penalised blocks × groups, for a Θ that is off the unpenalised span.

        Those below `matter_above` may be loose.
        """
        cut = self.cut
        if not cut.reconstructed:
            norms = self.groups.norms_above(self._correlations(Theta), self.q, cut.starts)
        elif self.q == 2:
            bases, starts, stretches = self._joined_bases
            norms = up(self.groups.norms_above(bases.T @ Theta, 2, starts) * stretches)
        else:
            norms = self._representer_norms(Theta, matter_above * cut.weights)
        return np.where(norms == 0, 0, np.nextafter(norms / cut.weights, np.inf))

    def _correlations(self, Theta: Ball) -> Ball:
        """DᵀΘ for the penalised atoms."""
        if self.cut.free is None:
            return product(self.cut.D[:, self.cut.penalised].T, Theta)
        atoms = self._atoms_less_unpenalised.T
        return product(atoms.centre, Theta) + Ball(0 * atoms.centre, atoms.radius) @ Theta

    @cached_property
    def _atoms_less_unpenalised(self) -> Ball:
        """Θ does not see an atom's part in the unpenalised span, but a large one would multiply the radius of Θ."""
        return self.cut.less_unpenalised(self.cut.D[:, self.cut.penalised])

    @cached_property
    def _joined_bases(self) -> tuple[Ball, np.ndarray, np.ndarray]:
        spans = [block.span for block in self.cut.reconstructed]
        bases = Ball.join([span.basis for span in spans], axis=1)
        return bases, starts_of([span.rank for span in spans]), np.array([[span.stretch] for span in spans])

    def _representer_norms(self, Theta: Ball, matter_above: np.ndarray) -> np.ndarray:
        """N_b(Θ) is at most ‖Z‖_q for any Z that has Θ's projection onto the block. A solver proposes short ones."""
        spans = [block.span for block in self.cut.reconstructed]
        norms = np.array([self.groups.norms_above(span.project(Theta), self.q) for span in spans])
        for group, signals in enumerate(members(self.groups.labels)):
            blocks = np.flatnonzero(np.isfinite(norms[:, group]) & (norms[:, group] > matter_above[:, group]))
            if not blocks.size:
                continue
            own = Theta[:, signals]
            one_group = Groups(0 * signals)
            bases = [spans[b].basis.centre for b in blocks]
            for b, Z in zip(blocks, least_representers(bases, [own.centre] * len(blocks), self.q), strict=True):
                representer = spans[b].project(own - Z) + Z
                norms[b, group] = np.fmin(norms[b, group], one_group.norms_above(representer, self.q).item())
        return norms

    def trimmed(self, Theta: np.ndarray) -> np.ndarray:
        """Θ, shortened only within the span of its worst block. For a cheap block that loses less than scaling Θ."""
        Theta, size = self._normalised(Theta)
        limits = ratio(self.limit, size)
        scores = ratio(self.scores(Ball.exact(Theta), limits), limits)
        excess = (1 - 1 / np.fmax(scores, 1)) * (scores == scores.max(axis=0, initial=0))
        for b in np.flatnonzero(excess.any(axis=1)):
            U = unit_svd(self.cut.D[:, self.cut.blocks[b]], self.cut.problem._precision).U
            Theta = Theta - U @ (U.T @ Theta) * excess[b, self.groups.labels]
        return Theta * size[self.groups.labels]

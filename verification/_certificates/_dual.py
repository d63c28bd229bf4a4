"""The lower bound on each group's optimum that any Θ gives, once it is made dual feasible.

The bound is on the cut problem of `_cut.py`. By weak duality, none of its objectives is below

    ⟨X, Θ⟩ − ½‖Θ‖²    if every block's score N_b(Θ)/w_b is at most λ,    in the penalised form
    ⟨X, Θ⟩ − ε′‖Θ‖    if every block's score is at most 1,               in the others

In the second, Θ lies in the range of D, where the bound ε has become the ε′ of `_constraint.py`. It is 0 if exact.
An unpenalised block needs N_b(Θ) = 0, so Θ is first projected off its span. Scaling Θ then satisfies the other blocks.
"""

import numpy as np

from bgsc.verification._certificates._arithmetic._balls import Ball
from bgsc.verification._certificates._arithmetic._norms import Bounds, down, ratio
from bgsc.verification._certificates._arithmetic._rank import unit_svd
from bgsc.verification._certificates._constraint import Constraint
from bgsc.verification._certificates._cut import CutProblem


class Dual:
    """The dual of the penalised form if `constraint` is None, and otherwise of the exact or bounded form."""

    def __init__(self, cut: CutProblem, constraint: Constraint | None) -> None:
        self.cut = cut
        self.constraint = constraint
        self.groups = cut.groups
        self.score_limit = cut.problem.lam or 1.0

    def lower_bound(self, proposal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A dual feasible point tΘ near a multiple of the proposal, and a proved lower bound on its value.

        The point that is proved feasible lies inside a ball. What is returned of it is that ball's centre.

        Everything that raises the value is rounded down, and everything that lowers it is rounded up. The choice of t
        needs no such care, as long as it is at most `largest_t`. No objective is negative, so neither is the bound.
        """
        direction, size = self._normalised(proposal)
        Theta = self.projected(direction)
        refine_above = ratio(self.score_limit, size)  # It only saves work: the scores are upper bounds either way.
        scores = self.cut.penalty.scores(Theta, refine_above)
        largest_score = scores.max(axis=0, initial=0)
        largest_t = down(self.score_limit / largest_score)  # the largest float, if every score is zero

        # Θ is orthogonal to the unpenalised atoms, so ⟨X, Θ⟩ is the same with what they leave of X.
        inner = self.groups.inner_below(self.cut.remainder, Theta)
        norm = self.groups.norms_above(Theta)
        if self.constraint is None:  # The value is t(⟨X, Θ⟩ − ½t‖Θ‖²), which peaks at ⟨X, Θ⟩/‖Θ‖².
            t = np.minimum(ratio(inner, norm**2), largest_t)
            subtracted = Bounds(norm, norm) * norm * t * 0.5
            point = Theta.centre
        else:  # The value is t(⟨X, Θ⟩ − ε′‖Θ‖), which grows with t.
            t = largest_t
            subtracted = self.constraint.eps_in_range * norm
            point = self.constraint.extended(Theta.centre, norm)
        value_per_t = down(np.fmax(inner - subtracted.upper, 0))
        return point * t[self.groups.labels], down(t * value_per_t)

    def _normalised(self, Theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Θ over each group's largest entry, so that nothing underflows, and those entries.

        It is also projected in plain floating point, which keeps the radius of `projected` small.
        """
        size = self.groups.estimate(Theta, np.inf)
        Theta = ratio(Theta, size[self.groups.labels])
        if self.constraint and self.constraint.range:
            Theta = self.constraint.range.project_roughly(Theta)
        if self.cut.unpenalised:
            Theta = Theta - self.cut.unpenalised.span.project_roughly(Theta)
        return Theta, size

    def projected(self, Theta: np.ndarray) -> Ball:
        """A ball that holds a point near Θ which is exactly orthogonal to the unpenalised atoms.

        Under a constraint that point also lies exactly in the range of D, where the constraint is stated with ε′.
        """
        projected = Ball.exact(Theta)
        if self.constraint and self.constraint.range:
            basis = self.constraint.range.basis
            projected = basis @ (basis.centre.T @ Theta)
        if self.cut.unpenalised:
            projected -= self.cut.unpenalised.span.project(projected)
        return projected

    def trimmed(self, proposal: np.ndarray) -> np.ndarray:
        """Another proposal: shortened only within the span of its worst block, which can lose less than scaling."""
        Theta, size = self._normalised(proposal)
        limit = ratio(self.score_limit, size)
        scores = ratio(self.cut.penalty.scores(Ball.exact(Theta), limit), limit)
        is_worst = scores == scores.max(axis=0, initial=0)
        part_to_remove = is_worst * (1 - 1 / np.fmax(scores, 1))
        for b in np.flatnonzero(part_to_remove.any(axis=1)):
            U = unit_svd(self.cut.D[:, self.cut.penalty.blocks[b]], self.cut.problem._precision).U
            Theta = Theta - U @ (U.T @ Theta) * part_to_remove[b, self.groups.labels]
        return Theta * size[self.groups.labels]

"""Prove that an optimal dual point has slack on every block off a support whose blocks are independent.

It has to be a subgradient of each block's penalty at that block's part Z_b of X. That depends on the direction of Z_b,
and not on its size. So Θ is taken from a signal in which all parts have the same penalty, and checked by block:

1. The defect g = 1 − ⟨Θ, Z_b⟩/(w_b‖C_b‖) is small. At p = 2, Θ is then within δ = √(2g) of the subgradient. At other
   p, by Brøndsted and Rockafellar's theorem, it is within δ of a subgradient at a part that is within g/δ of Z_b.
2. As the blocks are independent, one step from Θ reaches all those subgradients. It raises the score of another block
   by at most δ times the penalty with which the support builds the projection of that block's fit.
"""

from typing import NamedTuple

import numpy as np

from bgsc import Problem, fast, reference
from bgsc._arguments._precision import DOUBLE
from bgsc._problem import take
from bgsc.verification._certificates._arithmetic._balls import INFLATION, Ball
from bgsc.verification._certificates._arithmetic._norms import down, ratio, starts_of, up
from bgsc.verification._certificates._certificate import BLOCK_TRUNCATED, changes
from bgsc.verification._certificates._dual import Dual
from bgsc.verification._certificates._optimum import Optimum
from bgsc.verification._certificates._truncation import TruncatedProblem

ACCURACY = 1e-12  # the relative gap that the solvers are asked for
DISCOUNTS = (0.1, 1e-3)  # on the other blocks' weights, each of which leaves that much slack if the support still wins
MAX_MOVE = 1e-5  # of each part at p ≠ 2, relative to its penalty
CHUNK_ENTRIES = 2**22  # of the coefficients with which the support builds other atoms
NEGLIGIBLE_ULPS = 64  # solving for the parts amplifies the rounding of X
NEGLIGIBLE = "Parts of X on the support that are no larger than its rounding errors were taken to be zero."


class StrictDual(NamedTuple):
    Theta: np.ndarray
    caveats: tuple[str, ...]


class Decomposition:
    """How the blocks of the support build X.

    Attributes:
        parts: A ball around coefficients that do it exactly.
        is_negligible: Where a block's part may be zero, or is within rounding of it in every entry. Blocks × groups.
        shares: For each coefficient, the penalty of its block's part, or zero if that is negligible.
    """

    def __init__(self, support: Problem, C: np.ndarray) -> None:
        self.optimum = Optimum(support)
        self.truncated = truncated = self.optimum.truncated
        self.parts = self._feasible(C)
        norms = truncated.penalty.block_norms(self.parts)

        rounding = NEGLIGIBLE_ULPS * DOUBLE * (np.abs(truncated.X) + np.abs(truncated.A) @ np.abs(self.parts.centre))
        self.is_negligible = norms.lower == 0
        for b, row in enumerate(self.is_negligible):
            row |= ~truncated.groups.any(np.abs(truncated.penalty.block_fit(b, self.parts).centre) > rounding)
        self.caveats = changes(self.optimum)
        if (self.is_negligible & (norms.upper > 0)).any():
            self.caveats += (NEGLIGIBLE,)

        by_label = np.zeros((len(support.weights), truncated.groups.count))
        by_label[truncated.penalty.labels] = norms.estimate() * truncated.penalty.weights * ~self.is_negligible
        self.shares = by_label[np.ix_(support.blocks, support.groups)]

    def _feasible(self, C: np.ndarray) -> Ball:
        """Its radius is infinite if no such point is found."""
        point, upper, _ = self.optimum.made_feasible(C)
        return Ball(point.centre, np.where(upper[self.truncated.groups.labels] < np.inf, point.radius, np.inf))

    def balanced_signal(self) -> np.ndarray:
        return self.truncated.A @ ratio(self.parts.centre, self.shares)

    def largest_defect(self, Theta: Ball, balanced_C: np.ndarray) -> float:
        """Any coefficients for a part bound its penalty, and the balanced signal's are good for small parts too."""
        rescaled = np.where(self.shares > 0, balanced_C * self.shares, self.parts.centre)
        other_parts = self._feasible(rescaled)
        defects = np.fmin(self._defects(Theta, self.parts), self._defects(Theta, other_parts))
        return float(np.where(self.is_negligible, 0, defects).max(initial=0))

    def _defects(self, Theta: Ball, parts: Ball) -> np.ndarray:
        """Upper bounds on 1 − ⟨Θ, Z_b⟩/(w_b‖C_b‖), blocks × groups."""
        penalty = self.truncated.penalty
        costs = (penalty.block_norms(parts) * penalty.weights).upper
        inner = [self.truncated.groups.inner_below(penalty.block_fit(b, parts), Theta) for b in range(len(costs))]
        return up(1 - down(np.reshape(inner, costs.shape) / costs))


def strict_dual(problem: Problem, used: np.ndarray, C: np.ndarray, has_independent_atoms: bool) -> StrictDual | None:
    """For the signal that C builds from the `used` blocks, or None if none is found."""
    if problem.p == 1 and not problem.reconstructed and has_independent_atoms:
        # Every entry is then a block of its own, for which all p are the same.
        used = used[problem.blocks]
        problem = problem.replace(blocks=1, groups=1, p=2, weights=problem.weights[problem.blocks])
    support = problem.replace(weights=np.where(used, problem.weights, np.inf))
    decomposition = Decomposition(support, C)
    whole = TruncatedProblem(problem)
    is_other = ~used[whole.penalty.labels]
    costs = _projection_costs(support, whole, is_other)
    caveats = decomposition.caveats + (BLOCK_TRUNCATED,) * bool(whole.changed)

    for discount in DISCOUNTS:
        weights = problem.weights * np.where(used, 1, 1 - discount)
        witnesses = _solved(problem.replace(X=decomposition.balanced_signal(), weights=weights))
        if witnesses is None:
            continue
        Theta, scores = _feasible_on_support(whole, witnesses[1], is_other, discount)
        defect = decomposition.largest_defect(Theta, witnesses[0])
        largest_delta = ((1 - scores[is_other]) / costs).min(initial=np.inf) / INFLATION  # that still leaves slack
        if problem.p == 2 and np.sqrt(2 * defect) < largest_delta:
            return StrictDual(Theta.centre, caveats)
        if problem.p != 2 and defect < MAX_MOVE * largest_delta:
            move = defect / largest_delta
            moved = f"Each block's part of X was moved by about {move:.0e} of its penalty at most, as p is not 2."
            return StrictDual(Theta.centre, caveats + (moved,) * bool(move))
    return None


def _solved(problem: Problem) -> tuple[np.ndarray, ...] | None:
    solve = fast.solve if problem.p in (1, 2) else reference.solve
    return Optimum(problem).ask(solve, np.ones(problem.groups.max() + 1, dtype=bool), ACCURACY)


def _feasible_on_support(
    whole: TruncatedProblem, Theta: np.ndarray, is_other: np.ndarray, discount: float
) -> tuple[Ball, np.ndarray]:
    """Θ, off the unpenalised span and scaled so that no score on the support exceeds 1, and bounds on its scores."""
    projected, scores = Dual(whole, None).scores(Theta, limit=1 - discount)
    t = down(1 / np.maximum(scores[~is_other].max(axis=0, initial=0), 1))
    return projected * t[whole.groups.labels], up(scores * t)


def _projection_costs(support: Problem, whole: TruncatedProblem, is_other: np.ndarray) -> np.ndarray:
    """For each other block, a bound on the support's penalty for the projection of that block's fit of penalty 1.

    Such a fit is Σ_a d_a·y_aᵀ over its atoms d_a, with each ‖y_a‖_p ≤ 1/w. Under the reconstructed penalty the d_a are
    a nearly orthonormal basis Q, and y_a is a row of (QᵀQ)⁻¹Qᵀ times the fit, which makes it at most stretch·√n/w.
    """
    penalty = whole.penalty
    others = np.flatnonzero(is_other)
    if not others.size:
        return np.ones((0, 1))
    if penalty.truncated_blocks:
        spans = [penalty.truncated_blocks[b].span for b in others]
        atoms = [span.basis * np.full(span.rank, span.stretch * np.sqrt(len(whole.A))) for span in spans]
    else:
        atoms = [Ball.exact(whole.A[:, penalty.blocks[b]]) for b in others]
    atom_costs = _atom_costs(support, Ball.join(atoms, axis=1))
    starts = starts_of([ball.centre.shape[1] for ball in atoms])
    return np.add.reduceat(atom_costs, starts)[:, None] / penalty.weights[others] * INFLATION


def _atom_costs(support: Problem, atoms: Ball) -> np.ndarray:
    """Bounds on the penalty with which the support builds the projection of each of these atoms."""
    is_kept = np.isfinite(support.weights[support.blocks])
    is_kept[0] = True  # A problem needs an atom, if only an excluded one.
    support = take(support, atoms=np.flatnonzero(is_kept))
    chunk_width = max(CHUNK_ENTRIES // max(support.D.shape), 1)
    costs = []
    for start in range(0, atoms.centre.shape[1], chunk_width):
        chunk = atoms[:, start : start + chunk_width]
        one_by_one = Optimum(support.replace(X=np.zeros(chunk.centre.shape), groups=1))
        assert one_by_one.repair  # The form is exact.
        costs.append(one_by_one.truncated.penalty.value(one_by_one.repair.preimage(chunk)).upper)
    return np.concatenate(costs)

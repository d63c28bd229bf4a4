"""Prove that an optimal dual point has slack on every block off a support whose blocks are independent.

It has to be a subgradient of each block's penalty at that block's part Z_b of X. That depends on the direction of Z_b,
and not on its size. So Θ is taken from a signal in which all the parts cost the same, and checked block by block:

1. The defect g = 1 − ⟨Θ, Z_b⟩/(w_b‖C_b‖) is small. At p = 2, Θ is then within δ = √(2g) of the subgradient. At other
   p, by Brøndsted and Rockafellar's theorem, it is within δ of a subgradient at a part that is within g/δ of Z_b.
2. As the blocks are independent, one step from Θ reaches all those subgradients. It raises the score of another block
   by at most δ times the price at which the support imitates that block.
"""

from typing import NamedTuple

import numpy as np

from bgsc import Problem, fast, reference
from bgsc._precision import DOUBLE
from bgsc.verification._certificates._balls import INFLATION, Ball
from bgsc.verification._certificates._certificate import BLOCK_CUT, changes
from bgsc.verification._certificates._cut import CutProblem, starts_of
from bgsc.verification._certificates._dual import Dual
from bgsc.verification._certificates._norms import down, ratio, up
from bgsc.verification._certificates._optimum import Optimum

ACCURACY = 1e-12  # asked of the solvers
DISCOUNTS = (0.1, 1e-3)  # on the other blocks' weights, each of which leaves that much slack if the support still wins
NEARBY = 1e-5  # how far, relatively, each part may be moved at p ≠ 2
DUST_ULPS = 64  # solving for the parts amplifies the rounding of X
DUST = "Parts of X on the support that are no larger than its rounding errors were taken to be zero."


class StrictDual(NamedTuple):
    Theta: np.ndarray
    caveats: tuple[str, ...]


def strict_dual(problem: Problem, used: np.ndarray, C: np.ndarray, has_independent_atoms: bool) -> StrictDual | None:
    """For the signal that C builds from the `used` blocks, or None if none is found."""
    if problem.p == 1 and not problem.reconstructed and has_independent_atoms:
        # Every entry is then a block of its own, for which all p are the same.
        used = used[problem.blocks]
        problem = problem.replace(blocks=1, groups=1, p=2, weights=problem.weights[problem.blocks])
    whole = CutProblem(problem)
    planted = Optimum(problem.replace(weights=np.where(used, problem.weights, np.inf)))
    if planted.repair is None:
        return None
    parts = planted.repair(C)
    is_dust = _is_dust(planted.cut, parts)
    shares = planted.cut.block_norms(parts.centre).estimate() * planted.cut.weights * ~is_dust
    shares = _by_entry(planted.cut, shares)
    balanced = problem.replace(X=whole.D @ ratio(parts.centre, shares))
    is_other = ~used[whole.labels]
    prices = _imitation_prices(planted.cut.problem, whole, is_other)

    solve = fast.solve if problem.p in (1, 2) else reference.solve
    for discount in DISCOUNTS:
        discounted = Optimum(balanced.replace(weights=problem.weights * np.where(used, 1, 1 - discount)))
        witnesses = discounted.ask(solve, np.ones(whole.groups.count, dtype=bool), ACCURACY)
        if witnesses is None:
            continue
        Theta, scores = _feasible_on_support(whole, witnesses[1], is_other, discount)
        # Any coefficients for the parts bound their penalties, and the balanced signal's are good for small parts too.
        candidates = (parts, planted.repair(np.where(shares > 0, witnesses[0] * shares, parts.centre)))
        defects = np.fmin(*(_defects(planted.cut, Theta, candidate) for candidate in candidates))
        defect = np.where(is_dust, 0, defects).max(initial=0)
        room = ((1 - scores[is_other]) / prices).min(initial=np.inf) / INFLATION  # the largest δ that leaves slack
        caveats = (
            changes(planted)
            + (BLOCK_CUT,) * bool(whole.changed)
            + (DUST,) * bool((is_dust & _is_nonzero(planted.cut, parts)).any())
        )
        if problem.p == 2 and np.sqrt(2 * defect) < room:
            return StrictDual(Theta.centre, caveats)
        if problem.p != 2 and defect < NEARBY * room:
            moved = f"Each block's part of X was moved by at most {defect / room:.0e} of its penalty, as p is not 2."
            return StrictDual(Theta.centre, caveats + (moved,) * bool(defect / room))
    return None


def _by_entry(cut: CutProblem, values: np.ndarray) -> np.ndarray:
    """One value per penalised block and group, shaped as C. It is zero for the other blocks."""
    by_block = np.zeros((len(cut.problem.weights), cut.groups.count))
    by_block[cut.labels] = values
    return by_block[np.ix_(cut.problem.blocks, cut.groups.labels)]


def _is_nonzero(cut: CutProblem, parts: Ball) -> np.ndarray:
    return cut.block_norms(parts).upper > 0


def _is_dust(cut: CutProblem, parts: Ball) -> np.ndarray:
    """Where a block's part of X may be zero, or is within rounding of it in every entry. Blocks × groups."""
    rounding = DUST_ULPS * DOUBLE * (np.abs(cut.X) + np.abs(cut.D) @ np.abs(parts.centre))
    is_dust = cut.block_norms(parts).lower == 0
    for row, atoms in zip(is_dust, cut.blocks, strict=True):
        row |= ~cut.groups.any(np.abs(cut.D[:, atoms] @ parts.centre[atoms]) > rounding)
    return is_dust


def _feasible_on_support(
    whole: CutProblem, Theta: np.ndarray, is_other: np.ndarray, discount: float
) -> tuple[Ball, np.ndarray]:
    """Θ, off the unpenalised span and scaled so that no score on the support exceeds 1, and bounds on its scores."""
    dual = Dual(whole, None)
    projected = dual.projected(Theta)
    scores = dual.scores(projected, np.full(whole.groups.count, 1 - discount))
    t = down(1 / np.maximum(scores[~is_other].max(axis=0, initial=0), 1))
    return projected * t[whole.groups.labels], up(scores * t)


def _defects(cut: CutProblem, Theta: Ball, parts: Ball) -> np.ndarray:
    """Upper bounds on 1 − ⟨Θ, Z_b⟩/(w_b‖C_b‖), blocks × groups."""
    penalties = (cut.block_norms(parts) * cut.weights).upper
    gains = [cut.groups.inner_below(cut.block_fit(b, parts), Theta) for b in range(len(cut.blocks))]
    return up(1 - down(np.reshape(gains, penalties.shape) / penalties))


def _imitation_prices(support: Problem, whole: CutProblem, is_other: np.ndarray) -> np.ndarray:
    """For each other block, a bound on what the support pays for the projection of a fit that costs that block 1.

    Such a fit is Σ_a d_a·y_aᵀ over its atoms d_a, with each ‖y_a‖_p ≤ 1/w. Under the reconstructed penalty the d_a are
    a nearly orthonormal basis Q, and y_a is a row of (QᵀQ)⁻¹Qᵀ times the fit, which makes it at most stretch·√n/w.
    """
    others = np.flatnonzero(is_other)
    if not others.size:
        return np.ones((0, 1))
    if whole.reconstructed:
        spans = [whole.reconstructed[b].span for b in others]
        atoms = [span.basis * np.full(span.rank, span.stretch * np.sqrt(len(whole.D))) for span in spans]
    else:
        atoms = [Ball.exact(whole.D[:, whole.blocks[b]]) for b in others]
    joined = Ball.join(atoms, axis=1)
    imitation = Optimum(support.replace(X=np.zeros(joined.centre.shape), groups=1))
    if imitation.repair is None:
        return np.full((len(others), 1), np.inf)
    each = imitation.cut.penalty(imitation.repair.preimage(joined)).upper
    starts = starts_of([ball.centre.shape[1] for ball in atoms])
    return np.add.reduceat(each, starts)[:, None] / whole.weights[others] * INFLATION

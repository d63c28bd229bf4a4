"""Whether one given signal is recovered. That reaches far past what the coherences guarantee for all signals."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from bgsc import InputError, Problem, fast, reference
from bgsc._arguments._partition import members
from bgsc._arguments._precision import as_given
from bgsc._fields import PLAIN, require_known
from bgsc._problem import require_problem
from bgsc.verification._certificates._arithmetic._spans import CutBlock
from bgsc.verification._certificates._certificate import BLOCK_CUT, Certificate, changes
from bgsc.verification._certificates._optimum import Optimum
from bgsc.verification._theory._strict_dual import ACCURACY, strict_dual


def certify_recovery(problem: Problem, support: ArrayLike) -> Certificate:
    """Whether the exact form recovers how one group X is built from the blocks in `support`.

    On a pass, the blocks of the support are independent, and `dual` is near an optimal dual point that has slack on
    every other block. So every minimiser has the same D_bC_b, however small a block's share is. On a fail, `better`
    costs less than any coefficients on the support. A tie is undecided. The caveats say how X or D had to be changed.

    Args:
        problem: In the exact form, with one group, real data and none of the further terms.
        support: Indices into the sorted labels of the blocks, or one boolean per block.
    """
    require_problem(problem)
    require_known(problem, PLAIN, "certify_recovery", "Solve the problem, and compare its blocks with the support.")
    if problem.lam or problem.max_residual or problem.groups.any():
        raise InputError("Recovery is of one group in the exact form: use groups='all', without lam or max_residual.")
    if problem._is_sparse or problem._is_operator:  # The ranges need an array.
        problem = problem.replace(D=as_given(problem.D, problem._precision))
    inside = _mask(support, len(problem.weights))
    with np.errstate(all="ignore"):  # an overflow ends as infinity or NaN, and neither proves anything
        planted = _planted(problem, inside)
        tie = _undecided(planted)
        used = (inside & np.isfinite(problem.weights)) | (problem.weights == 0)
        atoms = [atoms for atoms, is_used in zip(members(problem.blocks), used, strict=True) if is_used]
        blocks = [CutBlock(problem.D[:, own], own, planted.cut.rule) for own in atoms if problem.D[:, own].any()]
        joint = Optimum(problem.replace(weights=np.where(used, problem.weights, np.inf)))
        if joint.constraint and joint.constraint.ranges[0].rank != sum(block.span.rank for block in blocks):
            tie = replace(tie, reason="The minimiser may not be unique: the blocks of the support are not independent.")
        elif strict := strict_dual(problem, used, planted.best, _has_independent_atoms(blocks)):
            cuts = (BLOCK_CUT,) * any(block.is_changed for block in blocks)
            return replace(
                tie,
                verdict="pass",
                reason="It is recovered: an optimal dual point has slack on every other block.",
                dual=strict.Theta.reshape(problem.X.shape),
                caveats=tuple(dict.fromkeys(tie.caveats + cuts + strict.caveats)),
            )
        return _beaten(problem, planted, tie)


def _mask(support: ArrayLike, n_blocks: int) -> np.ndarray:
    given = np.array(sorted(support) if isinstance(support, set | frozenset) else support).ravel()
    if given.dtype == bool and len(given) == n_blocks:
        return given
    if given.size and (given.dtype.kind not in "iu" or given.min() < 0 or given.max() >= n_blocks):
        raise InputError(f"support must be block indices from 0 to {n_blocks - 1}, or {n_blocks} booleans.")
    return np.isin(np.arange(n_blocks), given)


def _has_independent_atoms(blocks: list[CutBlock]) -> bool:
    return all(block.span.rank == block.D.any(axis=0).sum() for block in blocks)


def _planted(problem: Problem, inside: np.ndarray) -> Optimum:
    """Bounds on the least penalty with which the support builds X."""
    planted = Optimum(problem.replace(weights=np.where(inside, problem.weights, np.inf)))
    if planted.constraint and planted.constraint.is_infeasible.any():
        least = np.linalg.norm(planted.constraint.outside.centre)
        raise InputError(f"X is not built from support, which leaves a residual of {least:.3g}.")
    return _tightened(planted)


def _tightened(optimum: Optimum) -> Optimum:
    optimum.update_upper(optimum.best)
    for solver in (fast, reference):
        is_open = ~(optimum.upper - optimum.lower <= 10 * ACCURACY * optimum.lower)
        if is_open.any() and (witnesses := optimum.ask(solver.solve, is_open, ACCURACY)):
            optimum.update_upper(witnesses[0])
            optimum.update_lower(witnesses[1])
    return optimum


def _undecided(planted: Optimum) -> Certificate:
    lower, upper = planted.lower.item(), planted.upper.item()
    return Certificate(
        verdict="undecided",
        reason="The minimiser may not be unique: other blocks do as well, or nearly.",
        objective=upper,
        gap=1 - lower / upper if upper else 0.0,
        dual=planted.Theta.reshape(planted.cut.problem.X.shape),
        better=None,
        caveats=changes(planted),
    )


def _beaten(problem: Problem, planted: Optimum, tie: Certificate) -> Certificate:
    """A fail, if all the blocks together build the same signal for less than the support can."""
    whole = _tightened(Optimum(problem))
    if not (whole.repair and planted.constraint):
        return tie
    better = whole.made_feasible(whole.best)[0] - whole.repair.preimage(planted.constraint.outside)
    upper, lower = whole.cut.penalty.value(better).upper.item(), planted.lower.item()
    if not (upper < lower and np.isfinite(whole.upper).all()):
        return tie
    return replace(
        tie,
        verdict="fail",
        reason=f"It is not recovered: the support costs {lower:.12g} at least, and a feasible point {upper:.12g}.",
        gap=1 - upper / lower,
        better=better.centre.reshape(-1, *problem.X.shape[1:]),
        caveats=tuple(dict.fromkeys(tie.caveats + changes(whole))),
    )

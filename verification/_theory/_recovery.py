"""Whether one given signal is recovered. It often is with far more blocks than `guarantee` allows for all signals."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from bgsc import InputError, Problem, fast, reference
from bgsc._arguments._partition import members
from bgsc._arguments._precision import as_given
from bgsc._fields import PLAIN, require_known
from bgsc._problem import require_problem
from bgsc.verification._certificates._arithmetic._spans import TruncatedBlock
from bgsc.verification._certificates._certificate import BLOCK_TRUNCATED, Certificate, changes
from bgsc.verification._certificates._optimum import Optimum
from bgsc.verification._theory._strict_dual import ACCURACY, strict_dual


def certify_recovery(problem: Problem, support: ArrayLike) -> Certificate:
    """Decide whether the exact form recovers X's parts D_bC_b, where X is built from the blocks in `support`.

    - Pass: every minimiser has those parts, however small some of them are. The spans of the support's blocks are
      independent, and `dual` is near an optimal dual point whose constraint is slack on every other block.
    - Fail: `better` fits X with a smaller penalty than any coefficients on the support.
    - Undecided: neither was proved, as when other blocks tie with the support.

    Args:
        problem: In the exact form, with one group, real data and none of the further terms.
        support: Indices into the sorted labels of the blocks, or one boolean for each block.

    Returns:
        A `Certificate`, which is true only on a pass. Its caveats say if X was projected or D was truncated.

    Raises:
        InputError: The problem is not of that kind, or X is not in the span of the support.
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
        blocks = [
            TruncatedBlock(problem.D[:, own], own, planted.truncated.rule) for own in atoms if problem.D[:, own].any()
        ]
        joint = Optimum(problem.replace(weights=np.where(used, problem.weights, np.inf)))
        if joint.constraint and joint.constraint.ranges[0].rank != sum(block.span.rank for block in blocks):
            tie = replace(tie, reason="The minimiser may not be unique: the blocks of the support are not independent.")
        elif strict := strict_dual(problem, used, planted.best, _has_independent_atoms(blocks)):
            truncations = (BLOCK_TRUNCATED,) * any(block.is_changed for block in blocks)
            return replace(
                tie,
                verdict="pass",
                reason="X is recovered: an optimal dual point has slack on every other block.",
                dual=strict.Theta.reshape(problem.X.shape),
                caveats=tuple(dict.fromkeys(tie.caveats + truncations + strict.caveats)),
            )
        return _beaten(problem, planted, tie)


def _mask(support: ArrayLike, n_blocks: int) -> np.ndarray:
    given = np.array(sorted(support) if isinstance(support, set | frozenset) else support).ravel()
    if given.dtype == bool and len(given) == n_blocks:
        return given
    if given.size and (given.dtype.kind not in "iu" or given.min() < 0 or given.max() >= n_blocks):
        raise InputError(f"support must be block indices from 0 to {n_blocks - 1}, or {n_blocks} booleans.")
    return np.isin(np.arange(n_blocks), given)


def _has_independent_atoms(blocks: list[TruncatedBlock]) -> bool:
    return all(block.span.rank == block.D.any(axis=0).sum() for block in blocks)


def _planted(problem: Problem, inside: np.ndarray) -> Optimum:
    """Bounds on the least penalty with which the support builds X."""
    planted = Optimum(problem.replace(weights=np.where(inside, problem.weights, np.inf)))
    if planted.constraint and planted.constraint.is_infeasible.any():
        least = np.linalg.norm(planted.constraint.outside.centre)
        raise InputError(f"X is not built from support: the best fit by those blocks leaves a residual of {least:.3g}.")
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
        dual=planted.Theta.reshape(planted.truncated.problem.X.shape),
        better=None,
        caveats=changes(planted),
    )


def _beaten(problem: Problem, planted: Optimum, tie: Certificate) -> Certificate:
    """A fail, if all the blocks together build the same signal for less than the support can."""
    whole = _tightened(Optimum(problem))
    if not (whole.repair and planted.constraint):
        return tie
    better = whole.made_feasible(whole.best)[0] - whole.repair.preimage(planted.constraint.outside)
    upper, lower = whole.truncated.penalty.value(better).upper.item(), planted.lower.item()
    if not (upper < lower and np.isfinite(whole.upper).all()):
        return tie
    return replace(
        tie,
        verdict="fail",
        reason=f"X is not recovered: the support needs a penalty of {lower:.12g} or more, and a feasible point has "
        f"{upper:.12g}.",
        gap=1 - upper / lower,
        better=better.centre.reshape(-1, *problem.X.shape[1:]),
        caveats=tuple(dict.fromkeys(tie.caveats + changes(whole))),
    )

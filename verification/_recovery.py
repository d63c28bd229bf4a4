"""Whether one given signal is recovered. That reaches far past what the coherences guarantee for all signals."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from bgsc import ConvergenceError, InfeasibleError, InputError, Problem, fast, reference
from bgsc._problem import require_problem
from bgsc.verification._arithmetic import Arithmetic
from bgsc.verification._certify import Certificate, certify

MARGIN = 1e-3  # how far inside its limit the dual point has to be, for every block off the support
GAP = 1e-9  # so that those blocks hold at most GAP/MARGIN of any minimiser's penalty


def certify_recovery(problem: Problem, support: ArrayLike) -> Certificate:
    """Whether the exact form recovers how one group X is built from the blocks in `support`.

    On a pass, `dual` is optimal and has slack on every other block, and the blocks of the support are independent.
    So every minimiser has the same D_bC_b, to within a millionth of the penalty. On a fail, `better` costs less than
    any coefficients on the support. A tie is undecided.

    Args:
        problem: In the exact form, with one group.
        support: Indices into the sorted labels of the blocks, or one boolean per block.
    """
    require_problem(problem)
    if problem.lam or problem.max_residual or problem.groups.any():
        raise InputError("Recovery is of one group in the exact form: use groups='all', without lam or max_residual.")
    inside, solver = _mask(support, len(problem.weights)), fast if problem.p in (1, 2) else reference
    try:
        planted = solver.solve(problem.replace(weights=np.where(inside, problem.weights, np.inf)), tol=GAP / 10)
    except InfeasibleError as error:
        raise InputError(
            f"X is not built from support, which leaves a residual of {error.least_residual:.3g}."
        ) from None
    except ConvergenceError as error:
        planted = error.solution

    # If it is optimal even when the other blocks are made cheaper, then that problem's dual point has the slack.
    strict = certify(problem.replace(weights=problem.weights * np.where(inside, 1, 1 - MARGIN)), planted.coef, tol=GAP)
    arithmetic = Arithmetic(problem)
    blocks = [
        b for b, chosen in zip(arithmetic.blocks, inside, strict=True) if (chosen or not b.weight) and b.weight < np.inf
    ]
    independent = arithmetic.span(blocks).shape[1] == sum(len(block.S) for block in blocks)
    if strict and independent:
        return replace(strict, reason="It is recovered: an optimal dual point has slack on every other block.")
    plain = certify(problem, planted.coef, dual=strict.dual)
    if plain.verdict == "fail" and planted.gap <= GAP:
        return replace(plain, reason=f"It is not recovered. {plain.reason}")
    cause = "other blocks do as well, or nearly" if independent else "the blocks of the support are not independent"
    return replace(plain, verdict="undecided", better=None, reason=f"The minimiser may not be unique: {cause}.")


def _mask(support: ArrayLike, n_blocks: int) -> np.ndarray:
    given = np.array(sorted(support) if isinstance(support, set | frozenset) else support).ravel()
    if given.dtype == bool and len(given) == n_blocks:
        return given
    if given.size and (given.dtype.kind not in "iu" or given.min() < 0 or given.max() >= n_blocks):
        raise InputError(f"support must be block indices from 0 to {n_blocks - 1}, or {n_blocks} booleans.")
    return np.isin(np.arange(n_blocks), given)

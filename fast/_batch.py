"""Solve one batch of equal-sized groups: into the standard form, through the methods in turn, and back."""

from typing import NamedTuple

import numpy as np

from bgsc.fast._descent import block_descent
from bgsc.fast._factor import reciprocal
from bgsc.fast._gap import Ledger, Limits, is_small_lam
from bgsc.fast._interior import interior_point
from bgsc.fast._near_bound import least_margin, shrink_to_bound, surplus_of
from bgsc.fast._objective import objective_at, residual
from bgsc.fast._reduction import Reduction
from bgsc.fast._rows import Rows
from bgsc.fast._splitting import splitting
from bgsc.fast._standard import Batch, Standard, each, inner, times
from bgsc.fast._twofold import Twofold, rounded

FAR = 1e6  # standard coefficients past this make a worse start than zero

# From the cheapest to the surest. Each takes the groups that are still unfinished, and leaves those that resist it.
METHODS = (block_descent, splitting, interior_point)


class Answer(NamedTuple):
    """One entry per group, in the user's units, with signals as rows."""

    C: np.ndarray
    Theta: np.ndarray
    objective: np.ndarray
    gap: np.ndarray
    iterations: np.ndarray


def solve_batch(reduction: Reduction, X: np.ndarray, init: np.ndarray | None, limits: Limits) -> Answer:
    """X and `init` are groups × signals × columns."""
    lam, remainder = reduction.lam, reduction.remainder(X)
    standard, rows, inside, outside = _choose_rows(reduction, remainder, limits.tol)
    eps = np.sqrt(np.maximum(reduction.max_residual**2 - inner(outside, outside), 0))
    if standard is None or not standard.A.size:
        Y, zeros = np.zeros((*X.shape[:2], reduction.width)), np.zeros(len(X))
        answer = Answer(Y, outside * bool(lam), inner(outside, outside) / 2 * bool(lam), zeros, zeros.astype(int))
    else:
        answer = _solve_standard(reduction, standard, inside, eps, remainder, init, limits)
        if rows is not None:
            answer = _in_user_rows(answer, rows, outside, lam, eps)
    C = reduction.to_user(answer.C, X)

    objective, gap = answer.objective, answer.gap
    if reduction.cancels or (rows is not None and isinstance(rows.basis, Twofold)):
        objective = objective_at(reduction.problem, lam, C, X)
        if not lam:  # Nearly dependent atoms can need coefficients so large that, once rounded, they no longer fit.
            violation = _misfit_in_range(reduction, rows, C, X) - eps
            gap = np.maximum(gap, violation * reciprocal(np.sqrt(inner(X, X))))
    return answer._replace(C=C, objective=objective, gap=gap)


def _solve_standard(
    reduction: Reduction,
    standard: Standard,
    X: np.ndarray,
    eps: np.ndarray,
    remainder: np.ndarray | Twofold,
    init: np.ndarray | None,
    limits: Limits,
) -> Answer:
    """In the standard form's rows and coefficients, and in the user's units."""
    size = np.sqrt(inner(X, X))
    margin = least_margin(limits.tol)
    near_bound = np.abs(size - eps) < margin * size
    size[size == 0] = 1
    batch = Batch(
        X / each(size), reduction.lam / (size * reduction.scale), np.where(near_bound, 1 - margin, eps / size)
    )
    ledger = Ledger(standard, batch, limits)
    start = None if init is None else _start(reduction, init, size)
    for method in METHODS:
        if ledger.unfinished().any():
            method(ledger, start)
    for group in np.flatnonzero(near_bound).tolist():
        shrink_to_bound(ledger, group, surplus_of(remainder[group], reduction.max_residual) / size[group] ** 2)

    Y, Theta, _, primal, gap = ledger.best
    unit = (reduction.lam or 1) / reduction.scale
    Y *= each(size)
    Theta *= unit
    return Answer(Y, Theta, primal * size * unit, gap, limits.max_iter - ledger.iterations_left)


def _in_user_rows(answer: Answer, rows: Rows, outside: np.ndarray, lam: float, eps: np.ndarray) -> Answer:
    """Account for the part of X that no block reaches."""
    Theta = rows.restore(answer.Theta)
    if not lam:  # It counts against ε.
        return answer._replace(Theta=Theta + outside * each(np.sqrt(inner(Theta, Theta)) * reciprocal(eps)))
    objective = answer.objective + inner(outside, outside) / 2  # It adds the same to the primal and to the dual.
    share = np.where(answer.objective > 0, answer.objective * reciprocal(objective), 1)
    return answer._replace(Theta=Theta + outside, objective=objective, gap=answer.gap * share)


def _misfit_in_range(reduction: Reduction, rows: Rows | None, C: np.ndarray, X: np.ndarray) -> np.ndarray:
    """‖X − DC‖ for each group, less the part that no coefficients could remove."""
    R = residual(reduction.D, C, X).high
    bases = [rounded(part.basis) for part in (rows, reduction.free) if part is not None]
    inside = times(R, np.hstack([np.zeros((R.shape[2], 0)), *bases]))
    return np.sqrt(inner(inside, inside))


def _choose_rows(
    reduction: Reduction, X: np.ndarray | Twofold, tol: float
) -> tuple[Standard | None, Rows | None, np.ndarray, np.ndarray]:
    """The standard form, its rows unless they are the user's, and the parts of X inside and outside them."""
    # In the exact and bounded forms λ is 0, which counts as small.
    largest = np.sqrt(inner(rounded(X), rounded(X)).max()) or 1
    if reduction.standard is None:
        return None, None, rounded(X)[..., :0], rounded(X)
    if not is_small_lam(reduction.lam / (largest * reduction.scale), tol):
        return reduction.standard, None, rounded(X), rounded(X)[..., :0]
    rows, standard = reduction.rotated()
    return standard, rows, *rows.split(X)


def _start(reduction: Reduction, init: np.ndarray, size: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        start = reduction.from_user(init) / each(size)
        return np.where(each(inner(start, start) < FAR**2), start, 0)

"""Solve one batch of equal-sized groups: into the standard form, through the methods in turn, and back."""

from typing import NamedTuple

import numpy as np

from bgsc.fast._descent import block_descent
from bgsc.fast._factor import reciprocal
from bgsc.fast._gap import Ledger, Limits, is_small_lam
from bgsc.fast._interior import interior_point
from bgsc.fast._near_bound import least_margin, shrink_to_bound, surplus_of
from bgsc.fast._objective import objective_at
from bgsc.fast._reduction import Reduction
from bgsc.fast._rows import Rows
from bgsc.fast._splitting import splitting
from bgsc.fast._standard import Batch, Standard, each, inner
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
    if standard is None or not standard.A.size:
        C = reduction.to_user(np.zeros((*X.shape[:2], reduction.width)), X)
        objective = objective_at(reduction.problem, lam, C, X)
        return Answer(C, rounded(remainder) * bool(lam), objective, np.zeros(len(X)), np.zeros(len(X), dtype=int))

    size = np.sqrt(inner(inside, inside))
    size[size == 0] = 1
    eps = np.sqrt(np.maximum(reduction.max_residual**2 - inner(outside, outside), 0))
    batch = Batch(inside / each(size), lam / (size * reduction.scale), eps / size)
    start = None if init is None else _start(reduction, init, size)
    near = np.flatnonzero(inside.any(axis=(1, 2)) & (np.abs(1 - batch.eps) < least_margin(limits.tol)))
    surpluses = {g: surplus_of(remainder[g], reduction.max_residual) / size[g] ** 2 for g in near}
    ledger = _iterate(standard, batch, start, limits, surpluses)

    Y, Theta, _, primal, gap = ledger.best
    unit = (lam or 1) / reduction.scale
    Y *= each(size)
    Theta *= unit
    objective = primal * size * unit
    if rows is not None and lam:
        # The part of X that no block reaches adds the same to the primal and to the dual.
        Theta = rows.restore(Theta) + outside
        gap = gap * np.where(objective > 0, objective * reciprocal(objective + inner(outside, outside) / 2), 1)
    elif rows is not None:
        # The part of X that no block reaches counts against ε, and the dual point has to account for it.
        Theta = rows.restore(Theta) + outside * each(np.sqrt(inner(Theta, Theta)) * reciprocal(eps))
    C = reduction.to_user(Y, X)
    if reduction.cancels or (lam and rows is not None):
        objective = objective_at(reduction.problem, lam, C, X)
    return Answer(C, Theta, objective, gap, limits.max_iter - ledger.iterations_left)


def _choose_rows(
    reduction: Reduction, X: np.ndarray | Twofold, tol: float
) -> tuple[Standard | None, Rows | None, np.ndarray, np.ndarray]:
    """The standard form, its rows unless they are the user's, and the parts of X inside and outside them."""
    # In the exact and bounded forms λ is 0, which counts as small.
    largest = np.sqrt(inner(rounded(X), rounded(X)).max()) or 1
    if reduction.standard is None or not is_small_lam(reduction.lam / (largest * reduction.scale), tol):
        return reduction.standard, None, rounded(X), rounded(X)[..., :0]
    rows, standard = reduction.rotated()
    return standard, rows, *rows.split(X)


def _iterate(
    standard: Standard, batch: Batch, start: np.ndarray | None, limits: Limits, surpluses: dict[int, float]
) -> Ledger:
    """Run the methods in turn. `surpluses` has the groups whose ε is too near ‖X‖ for them."""
    batch.eps[list(surpluses)] = 1 - least_margin(limits.tol)
    ledger = Ledger(standard, batch, limits)
    for method in METHODS:
        if ledger.unfinished().any():
            method(ledger, start)
    for group, surplus in surpluses.items():
        shrink_to_bound(ledger, group, surplus)
    return ledger


def _start(reduction: Reduction, init: np.ndarray, size: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        start = reduction.from_user(init) / each(size)
        return np.where(each(inner(start, start) < FAR**2), start, 0)

"""Solve one batch of equal-sized groups: into the standard form, through the methods in turn, and back."""

from typing import NamedTuple

import numpy as np

from bgsc.fast._descent import block_descent
from bgsc.fast._factor import reciprocal
from bgsc.fast._gap import Ledger, Limits, is_small_lam
from bgsc.fast._interior import interior_point
from bgsc.fast._reduction import Reduction
from bgsc.fast._splitting import splitting
from bgsc.fast._standard import Batch, each, inner
from bgsc.fast._twofold import rounded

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
    lam, scale, standard, rows = reduction.lam, reduction.scale, reduction.standard, None
    remainder = reduction.remainder(X)
    inside = outside = rounded(remainder)
    size = np.sqrt(inner(inside, inside))
    if standard is not None and (not lam or is_small_lam(lam / (size.max() * scale or 1), limits.tol)):
        rows, standard = reduction.rotated()
        inside, outside = rows.split(remainder)
        size = np.sqrt(inner(inside, inside))
    if standard is None or not standard.A.size:
        C, residual = reduction.to_user(np.zeros((*X.shape[:2], reduction.width)), X)
        residual = outside if residual is None else residual
        objective = inner(residual, residual) / 2 * bool(lam)
        return Answer(C, outside * bool(lam), objective, 0 * size, np.zeros(len(X), dtype=int))

    unreachable = np.zeros(len(X)) if rows is None else inner(outside, outside)
    eps = np.sqrt(np.maximum(reduction.max_residual**2 - unreachable, 0))
    size[size == 0] = 1
    ledger = Ledger(standard, Batch(inside / each(size), lam / (size * scale), eps / size), limits)
    start = None if init is None else _start(reduction, init, size)
    for method in METHODS:
        if ledger.unfinished().any():
            method(ledger, start)

    Y, Theta, _, primal, gap = ledger.best
    unit = (lam or 1) / scale
    Y *= each(size)
    Theta *= unit
    objective = primal * size * unit
    if rows is not None and lam:
        Theta = rows.restore(Theta) + outside
        gap = gap * np.where(unreachable > 0, objective * reciprocal(objective + unreachable / 2), 1)
        objective += unreachable / 2
    elif rows is not None:
        # The part of X that no block reaches counts against ε, and the dual point has to account for it.
        Theta = rows.restore(Theta) + outside * each(np.sqrt(inner(Theta, Theta)) * reciprocal(eps))
    C, residual = reduction.to_user(Y, X)
    if lam and residual is not None:  # Rounding a large unpenalised coefficient adds to the residual.
        objective = unit * standard.norms(standard.analyse(Y)).sum(axis=1) + inner(residual, residual) / 2
    return Answer(C, Theta, objective, gap, limits.max_iter - ledger.iterations_left)


def _start(reduction: Reduction, init: np.ndarray, size: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        start = reduction.from_user(init) / each(size)
        return np.where(each(inner(start, start) < FAR**2), start, 0)

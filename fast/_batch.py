"""Solve one batch of equal-sized groups: into the standard form, through the methods in turn, and back."""

from typing import NamedTuple

import numpy as np

from bgsc.fast._descent import block_descent
from bgsc.fast._factor import reciprocal
from bgsc.fast._gap import Ledger, Limits
from bgsc.fast._interior import interior_point
from bgsc.fast._reduction import Reduction
from bgsc.fast._splitting import splitting
from bgsc.fast._standard import Batch, each, inner, times

FAR = 1e6  # standard coefficients past this make a worse start than zero
ROUNDING = 1e-14  # the error, relative to ‖X‖, of a residual computed in double precision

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
    lam, rows, scale = reduction.lam, reduction.rows, reduction.scale
    inside = remainder = reduction.outside_free(X)
    eps = np.zeros(len(X))
    if rows is not None:
        inside = times(remainder, rows)
        outside = remainder - times(inside, rows.T)
        eps = np.sqrt(np.maximum(reduction.max_residual**2 - inner(outside, outside), 0))
        # Fitting rounding errors can cost any amount.
        inside *= each(inner(inside, inside) > ROUNDING**2 * inner(X, X))
    size = np.sqrt(inner(inside, inside))
    if reduction.standard is None:
        C = reduction.to_user(np.zeros((*X.shape[:2], reduction.width)), X)
        return Answer(C, remainder * bool(lam), size**2 / 2 * bool(lam), 0 * size, np.zeros(len(X), dtype=int))

    size[size == 0] = 1
    mu, noise = lam / (size * scale), ROUNDING * np.sqrt(inner(X, X)) / size
    ledger = Ledger(reduction.standard, Batch(inside / each(size), mu, eps / size, noise), limits)
    start = None if init is None else _start(reduction, init, size)
    for method in METHODS:
        if ledger.unfinished().any():
            method(ledger, start)

    Y, Theta, _, primal, gap = ledger.best
    unit = (lam or 1) / scale
    Y *= each(size)
    Theta *= unit
    if rows is not None:
        # The part of X that no block reaches counts against ε, and the dual point has to account for it.
        Theta = times(Theta, rows.T) + outside * each(np.sqrt(inner(Theta, Theta)) * reciprocal(eps))
    return Answer(reduction.to_user(Y, X), Theta, primal * size * unit, gap, limits.max_iter - ledger.iterations_left)


def _start(reduction: Reduction, init: np.ndarray, size: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        start = reduction.from_user(init) / each(size)
        return np.where(each(inner(start, start) < FAR**2), start, 0)

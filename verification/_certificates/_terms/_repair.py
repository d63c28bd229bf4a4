"""Move one group's coefficients to nearby points that are proved to meet its constraint on the fit."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import nnls

from bgsc.verification._certificates._arithmetic._balls import Ball
from bgsc.verification._certificates._conic._equations import MAX_CORE_ENTRIES, enclose
from bgsc.verification._certificates._terms._fit import Fit

INSIDE = (1e-13, 1e-10)  # how far within a bound a step aims, relatively: each in turn
MAY_DECREASE = 1e3  # under C ≥ 0, an entry may go down if it fits this many times the residual
ROUNDING = 32  # epsilons of its terms: a residual this small is taken for the rounding of X, with a caveat
MAX_TERMS = 1e7  # in norms of X: larger terms are junk, which buys nothing


class Repaired(NamedTuple):
    """`point` holds a feasible point. If `is_projected`, that is for a signal within rounding of X."""

    point: Ball
    is_projected: bool = False


def repairs(fit: Fit, C: np.ndarray) -> Iterator[Repaired]:
    """Those that are likely to cost least come first. `fit` is of one group, and C meets its other constraints."""
    if _is_feasible(fit, C):
        yield Repaired(Ball.exact(C))
        return
    eps = fit.problem.max_residual
    if eps:  # At an optimum, growing what is paid for is as cheap as any step, to first order.
        yield from _along(fit, C, C * ~fit.is_free[:, None])
    for columns in _supports(fit, C):
        step = _least_squares(fit, C, columns)
        if eps:
            yield from _along(fit, C, step)
        else:
            yield from _enclosed(fit, C + step, columns)
        yield from _to_rounding(fit, _clipped(fit, C + step), columns)


def free_fit(fit: Fit) -> np.ndarray:
    """The least-squares fit of the free columns alone. It costs nothing."""
    C = np.zeros((fit.A.shape[1], fit.X.shape[1]))
    columns = np.flatnonzero(fit.is_free & (fit.column_norms > 0))
    for _ in range(2 if 0 < len(columns) <= MAX_CORE_ENTRIES / len(fit.X) else 0):  # The second mends the first.
        C = _clipped(fit, C + _least_squares(fit, C, columns))
    return C


def _is_feasible(fit: Fit, C: np.ndarray) -> bool:
    return bool(fit.misfit(fit.residual(C)).upper <= (fit.problem.max_residual or 0))


def _clipped(fit: Fit, C: np.ndarray) -> np.ndarray:
    return np.where(fit.is_nonnegative[:, None], np.maximum(C, 0), C)


def _supports(fit: Fit, C: np.ndarray) -> Iterator[np.ndarray]:
    """The columns that may move: the free ones, then also those in use, then all."""
    count = 0
    for may_move in (fit.is_free, fit.is_free | C.any(axis=1), ~fit.is_excluded):
        columns = np.flatnonzero(may_move & (fit.column_norms > 0))
        if count < len(columns) <= MAX_CORE_ENTRIES / len(fit.X):
            count = len(columns)
            yield columns


def _least_squares(fit: Fit, C: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """A step in these columns that removes as much of the residual as it can."""
    norms = fit.column_norms[columns]
    atoms = fit.columns(columns) / norms
    R = fit.residual(C).centre * fit.root_W.centre
    step = np.zeros(C.shape)
    for signal, r in enumerate(R.T):
        M = atoms * fit.root_W.centre[:, [signal]]
        fits = C[columns, signal] * np.linalg.norm(M, axis=0) * norms
        may_decrease = ~fit.is_nonnegative[columns] | (fits > MAY_DECREASE * np.linalg.norm(r))
        step[columns, signal] = _bounded_least_squares(M, r, may_decrease) / norms
    return step


def _bounded_least_squares(M: np.ndarray, r: np.ndarray, may_decrease: np.ndarray) -> np.ndarray:
    if not (np.isfinite(r).all() and r.any()):
        return np.zeros(M.shape[1])
    if may_decrease.all():
        return np.linalg.lstsq(M, r)[0]
    size = np.abs(r).max()  # The solver's tolerance is absolute.
    both = nnls(np.hstack([M, -M[:, may_decrease]]), r / size, maxiter=100 * M.shape[1])[0] * size
    step, decrease = np.split(both, [M.shape[1]])
    step[may_decrease] -= decrease
    return step


def _along(fit: Fit, C: np.ndarray, step: np.ndarray) -> Iterator[Repaired]:
    """The least multiple t of the step that has ‖R − t·change‖ just under ε."""
    R = fit.residual(C) * fit.root_W
    change = (fit.A @ step) * fit.root_W.centre
    misfit = np.linalg.norm(R.centre)
    gain = np.vdot(R.centre, change)
    rounding = np.linalg.norm(R.radius + np.spacing(abs(fit.A) @ np.abs(C)) * fit.root_W.centre)
    for inside in INSIDE:
        target = (fit.problem.max_residual or 0) * (1 - inside) - 2 * rounding
        surplus = (misfit - target) * (misfit + target)
        t = surplus / (gain + np.sqrt(gain**2 - surplus * np.vdot(change, change)))
        point = _clipped(fit, C + t * step)
        if np.isfinite(t) and _is_feasible(fit, point):
            yield Repaired(Ball.exact(point))
            return


def _enclosed(fit: Fit, C: np.ndarray, columns: np.ndarray) -> Iterator[Repaired]:
    """A ball around an exact solution. Under C ≥ 0 it needs room, so the entries are first raised off zero."""
    norms = fit.column_norms[columns]
    for inside in INSIDE if fit.problem.nonnegative else (0,):
        raised = _clipped(fit, C)
        if inside:
            raised[columns] += inside * np.outer(1 / norms, np.linalg.norm(fit.X, axis=0))
            raised += _least_squares(fit, raised, columns)
        point = _exact_solution(fit, raised, columns)
        if point is not None and (point.centre >= point.radius)[fit.is_nonnegative].all():
            yield Repaired(point)
            return


def _exact_solution(fit: Fit, C: np.ndarray, columns: np.ndarray) -> Ball | None:
    units = np.zeros(len(C))
    units[columns] = 1 / fit.column_norms[columns]
    A = sparse.csr_array(fit.A)
    point = Ball.exact(C.copy())
    for signal, is_observed in enumerate(fit.W.T > 0):
        solution = enclose(A[is_observed], fit.X[is_observed, signal], C[:, signal], units)
        if solution is None or solution.is_cut:
            return None
        point[:, signal] = solution.ball
    return point


def _to_rounding(fit: Fit, C: np.ndarray, columns: np.ndarray) -> Iterator[Repaired]:
    """Where X is on the boundary of what can be reached, rounding may have put it outside."""
    problem = fit.problem
    C = _clipped(fit, C + _least_squares(fit, C, columns))
    size = np.linalg.norm(fit.X * fit.root_W.centre)
    terms = size + np.linalg.norm(abs(fit.A) @ np.abs(C) * fit.root_W.centre)
    rounding = ROUNDING * max(problem._precision, problem._signal_precision) * min(terms, MAX_TERMS * size)
    if fit.misfit(fit.residual(C)).upper <= rounding:
        yield Repaired(Ball.exact(C), is_projected=True)

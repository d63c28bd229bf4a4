"""Solve one batch of equal-sized groups: its signals into the standard form, through the methods, and back."""

import numpy as np

from bgsc.fast._gap import BestIterate, Limits, is_small_lam
from bgsc.fast._linalg._arrays import frobenius, inner, reciprocal, times
from bgsc.fast._linalg._double_double import DoubleDouble, residual, rounded
from bgsc.fast._linalg._signals import fewer_signals
from bgsc.fast._methods._choice import choose_methods
from bgsc.fast._methods._near_bound import shrink_to_bound, surplus_of, widen_margin
from bgsc.fast._methods._within_bound import move_within_bound
from bgsc.fast._objective import objective_at
from bgsc.fast._presolve._pipeline import Presolve
from bgsc.fast._presolve._rows import Rows
from bgsc.fast._presolve._scaling import SignalScaling
from bgsc.fast._standard import Answer, StandardForm


def solve_batch(presolve: Presolve, lam: float, X: np.ndarray, init: np.ndarray | None, limits: Limits) -> Answer:
    """X and `init` are groups × signals × columns. λ is 0 unless penalised."""
    remainder = presolve.remainder(X)
    standard, rows, inside, outside = _choose_rows(presolve, lam, remainder, limits.tol)
    eps = np.sqrt(np.maximum(presolve.max_residual**2 - inner(outside, outside), 0))
    if standard is None or not standard.A.size:
        answer = _zero_answer(presolve.width, outside, lam)
    else:
        scaling = SignalScaling(inside, lam, presolve.scale)
        batch, near_bound = widen_margin(scaling.batch(inside, eps), limits.tol)
        best = BestIterate(standard, batch, limits)
        _iterate(best, None if init is None else scaling.start(init, presolve.from_user))
        for group in near_bound:
            surplus = surplus_of(remainder[group], presolve.max_residual)
            shrink_to_bound(best, group, surplus / scaling.norms[group] ** 2)
        answer = scaling.restore(best.answer())
        if rows is not None:
            answer = rows.restore(answer, outside, lam, eps)
    answer = answer._replace(C=presolve.to_user(answer.C, X))
    if presolve.cancels or (rows is not None and rows.is_double_double):
        answer = _after_rounding(answer, presolve, rows, lam, X, eps)
    return answer


def _choose_rows(
    presolve: Presolve, lam: float, X: np.ndarray | DoubleDouble, tol: float
) -> tuple[StandardForm | None, Rows | None, np.ndarray, np.ndarray]:
    """The standard form, its rows unless they are the user's, and the parts of X inside and outside them."""
    nothing = rounded(X)[..., :0]
    if presolve.standard is None:
        return None, None, nothing, rounded(X)
    least_mu = lam / ((frobenius(rounded(X)).max() or 1) * presolve.scale)
    if not is_small_lam(least_mu, tol):  # In the exact and bounded forms λ is 0, which counts as small.
        return presolve.standard, None, rounded(X), nothing
    rows, standard = presolve.rotated()
    return standard, rows, *rows.split(X)


def _zero_answer(width: int, X: np.ndarray, lam: float) -> Answer:
    """For when no penalised block reaches any of X."""
    count, s, _ = X.shape
    Theta = X if lam else np.zeros(X.shape)
    objective = inner(Theta, Theta) / 2
    return Answer(np.zeros((count, s, width)), Theta, objective, np.zeros(count), np.zeros(count, dtype=int))


def _iterate(best: BestIterate, start: np.ndarray | None) -> None:
    """Each method takes the groups that the last one left unfinished."""
    if not best.standard.penalty.entrywise:
        _iterate_on_fewer_signals(best, start)
    for method in choose_methods(best):
        if best.unfinished().any():
            method(best, start)
    move_within_bound(best)


def _iterate_on_fewer_signals(best: BestIterate, start: np.ndarray | None) -> None:
    U, X = fewer_signals(best.batch.X)
    if U is None:
        return
    smaller = BestIterate(best.standard, best.batch._replace(X=X), best.limits)
    _iterate(smaller, None if start is None else U.mT @ start)
    best.iterations_left = smaller.iterations_left
    best.update(np.arange(len(X)), U @ smaller.point.C, U @ smaller.point.Theta)


def _after_rounding(
    answer: Answer, presolve: Presolve, rows: Rows | None, lam: float, X: np.ndarray, eps: np.ndarray
) -> Answer:
    """Nearly dependent atoms can need coefficients so large that, once rounded, they cost more or no longer fit."""
    answer = answer._replace(objective=objective_at(presolve.problem, lam, answer.C, X))
    if lam:
        return answer
    R = residual(presolve.problem.D, answer.C, X).high
    bases = [rounded(part.basis) for part in (rows, presolve.unpenalised) if part is not None]
    R_in_range = times(R, np.hstack([np.zeros((R.shape[2], 0)), *bases]))
    violation = (frobenius(R_in_range) - eps) * reciprocal(frobenius(X))
    return answer._replace(gap=np.maximum(answer.gap, violation))

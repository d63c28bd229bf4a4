"""One batch of equal-sized groups, along the route of the plan and back to the user's atoms."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bgsc.fast import _plan
from bgsc.fast._model._model import Model, Signals
from bgsc.fast._model._standard import Answer, Limits
from bgsc.fast._plan import Plan
from bgsc.fast._presolve._rotation import Presolve
from bgsc.fast._restore import Restored, restore
from bgsc.fast._routes._blocks import DenseBlocks
from bgsc.fast._routes._fewer_rows import path_on_fewer_rows
from bgsc.fast._routes._implicit_constraint import solve_implicit_constraint
from bgsc.fast._routes._path import follow_path
from bgsc.fast._routes._presolved import solve_presolved
from bgsc.fast._routes._proximal_newton import follow_loss_path
from bgsc.fast._routes._root import root_in_lam
from bgsc.fast._routes._small import try_small
from bgsc.fast._routes._working_set import Prepared, WorkingSet
from bgsc.fast._threads import blas_threads_for, threads_for_products

# A bound that needs a smaller part of λ_max is left to presolve, which also sees if it is infeasible.
LEAST_ROOT = 1e-4


def prepare(model: Model, plan: Plan) -> Prepared:
    """What the batches share is done first, once."""
    presolve = Presolve(model, None)
    if plan.route == "presolve" and not model.problem.lam and plan.n_batches > 1 and model.data.W.ndim == 1:
        with blas_threads_for(model.D.shape, plan.n_batches):
            presolve.pattern(model.span.roots[0, 0])
    if not plan.is_whole or plan.route in ("small", "presolve", "proximal Newton"):
        return Prepared(presolve, None)
    blocks = DenseBlocks(model)
    with threads_for_products(model.D.size), np.errstate(over="ignore", invalid="ignore"):
        blocks.select(np.arange(len(model.penalty.w)))
        count, s = sum(map(len, plan.batches)), plan.batches[-1].shape[1]
        if plan.n_batches > 1 and model.data.W.ndim == 1 and _plan.is_gram_worthwhile(*blocks.atoms.T.shape, s, count):
            blocks.extend_gram()
    return Prepared(presolve, blocks)


def solve_batch(
    model: Model,
    plan: Plan,
    prepared: Prepared,
    indices: np.ndarray,
    lams: Sequence[float],
    start: np.ndarray | None,
    limits: Limits,
) -> Iterator[Restored]:
    """One answer for each λ, which descends, and is 0 unless penalised. `start` is groups × signals × atoms."""
    signals = model.signals(indices)
    start = None if start is None else model.from_user(start)
    if plan.route == "proximal Newton":
        yield from follow_loss_path(model, signals, lams, limits, start)
        return
    answers = _answers(model, plan, prepared, signals, lams, start, limits)
    for lam, answer in zip(lams, answers, strict=True):
        yield restore(model, None if model.is_implicit else prepared.presolve, signals, answer, lam, limits.tol)


def _answers(
    model: Model,
    plan: Plan,
    prepared: Prepared,
    signals: Signals,
    lams: Sequence[float],
    start: np.ndarray | None,
    limits: Limits,
) -> Iterator[Answer]:
    if plan.route == "small":
        yield _by_shortcut(model, signals, lams[0], limits, start)
    elif plan.route == "working sets":
        yield from follow_path(WorkingSet(model, prepared, plan.n_batches > 1), signals, lams, limits, start)
    elif plan.route == "fewer rows":
        yield from path_on_fewer_rows(model, signals, lams, limits, start)
    elif model.is_implicit:
        yield solve_implicit_constraint(model, signals, limits, start)
    elif plan.route == "root in λ":
        yield _by_root(WorkingSet(model, prepared, plan.n_batches > 1), prepared, signals, limits, start)
    else:
        for lam in lams:
            answer = _by_presolve(prepared, signals, lam, limits, start)
            start = answer.C
            yield answer


def _by_shortcut(model: Model, signals: Signals, lam: float, limits: Limits, start: np.ndarray | None) -> Answer:
    """It has no use for a start. What it leaves is solved with all the blocks as one working set."""
    answer = try_small(model, signals, lam, limits) if start is None else None
    if answer is not None and (answer.gap[0] <= limits.tol or answer.iterations[0] >= limits.max_iter):
        return answer
    whole = replace(_plan.plan_for(model), route="working sets", is_whole=True)
    working_set = WorkingSet(model, prepare(model, whole))
    if answer is None:
        return working_set.solve(signals, np.array([lam]), limits, start)
    finished = working_set.solve(signals, np.array([lam]), limits.left_after(answer.iterations), answer.C)
    answer.improve(np.zeros(1, int), finished)
    return answer


def _by_root(
    working_set: WorkingSet, prepared: Prepared, signals: Signals, limits: Limits, start: np.ndarray | None
) -> Answer:
    """Presolve takes the groups for which no root is found."""
    answer = root_in_lam(working_set, signals, signals.remainder, limits, start, LEAST_ROOT)
    may_go_on = (answer.iterations < limits.max_iter) | (answer.gap == np.inf)
    missed = np.flatnonzero((answer.gap > limits.tol) & may_go_on)
    if missed.size:
        own_limits = limits.left_after(answer.iterations, missed)
        answer.improve(missed, _by_presolve(prepared, signals.take(missed), 0.0, own_limits, None))
    return answer


def _by_presolve(prepared: Prepared, signals: Signals, lam: float, limits: Limits, start: np.ndarray | None) -> Answer:
    with blas_threads_for(prepared.presolve.model.D.shape):
        return solve_presolved(prepared.presolve, signals, np.full(len(signals.X), lam), limits, start)

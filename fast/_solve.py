"""The public entry points: cut a problem into batches, solve them, and assemble the `Solution`."""

import warnings
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from bgsc import _inputs
from bgsc._errors import ConvergenceError, IllPosedWarning, InputError
from bgsc._partition import members_by_size
from bgsc._problem import Problem, require_problem
from bgsc._progress import progress
from bgsc._solution import Solution
from bgsc.fast._batch import Answer, solve_batch
from bgsc.fast._factor import run
from bgsc.fast._feasibility import require_feasible
from bgsc.fast._gap import UNLIMITED, Limits
from bgsc.fast._reduction import Reduction
from bgsc.fast._screening import Screen, is_wide, solve_wide
from bgsc.fast._threads import one_blas_thread, spread

# Enough signals for BLAS to run at speed, and few enough to stay in cache. The batches never depend on n_jobs.
BATCH_SIGNALS = 160
BATCH_ENTRIES = 2**20


def solve(
    problem: Problem,
    *,
    tol: float = 1e-8,
    init: ArrayLike | Solution | None = None,
    max_iter: int | None = None,
    n_jobs: int | None = -1,
) -> Solution:
    """Solve a problem with p = 1 or 2, until every group's relative duality gap is within `tol`.

    Args:
        problem: In any form, with either penalty.
        tol: The relative duality gap to reach.
        init: Coefficients, or a `Solution`, to start from. They are not modified.
        max_iter: The most iterations to spend on a group, of whatever method. By default each method has its own limit.
        n_jobs: How many joblib workers share the groups; −1 is one per core. The answer does not depend on it.

    Raises:
        ConvergenceError: A group missed `tol`. The error carries the best solution.
        InfeasibleError: No coefficients meet the constraint of the exact or bounded form.

    Warns:
        IllPosedWarning: Some atoms have no clear numerical rank.
    """
    require_supported(problem)
    init = init.coef if isinstance(init, Solution) else init
    start = None if init is None else _inputs.coefficients("init", init, problem.D, problem.X)
    return _solve(problem, partial(_prepare, problem), start, *_options(tol, max_iter, n_jobs))


def path(
    problem: Problem, lams: ArrayLike, *, tol: float = 1e-8, max_iter: int | None = None, n_jobs: int | None = -1
) -> list[Solution]:
    """Solve the penalised form at each of `lams`, and return the solutions in that order.

    The dictionary is factored once, and each λ starts from the solution for the next larger one. The problem's own
    `lam` or `max_residual` is ignored. The other arguments are those of `solve`.
    """
    require_supported(problem)
    values, options = np.atleast_1d(_inputs.real_array("lams", lams)), _options(tol, max_iter, n_jobs)
    if values.ndim != 1 or not (np.isfinite(values) & (values > 0)).all():
        raise InputError("lams must be a list of positive, finite numbers.")
    problem = problem.replace(lam=values[0], max_residual=None)
    shared, solutions, start = _prepare(problem, tol), {}, None
    descending = np.unique(values)[::-1].tolist()
    with progress(len(descending), "lambda") as advance:
        for lam in descending:
            shared.lam = lam
            solutions[lam] = _solve(problem, lambda _: shared, start, *options)
            start = solutions[lam].coef.reshape(problem.D.shape[1], -1)
            advance(1)
    return [solutions[lam] for lam in values.tolist()]


def _options(tol: float, max_iter: int | None, n_jobs: int | None) -> tuple[float, int | None, int | None]:
    if n_jobs is not None and (not isinstance(n_jobs, int | np.integer) or n_jobs == 0):
        raise InputError(f"n_jobs must be a number of workers, or -1 for one per core, not {n_jobs!r}.")
    return _inputs.tolerance(tol), None if max_iter is None else _inputs.count("max_iter", max_iter), n_jobs


def _solve(
    problem: Problem,
    prepare: Callable[[float], Screen | Reduction],
    start: np.ndarray | None,
    tol: float,
    max_iter: int | None,
    n_jobs: int | None,
) -> Solution:
    limits = Limits(tol, min(max_iter or UNLIMITED, UNLIMITED), [])
    X, batches = problem.X.reshape(len(problem.D), -1), _batches(problem)
    n_groups, by_size = problem.groups.max() + 1, members_by_size(problem.blocks)
    coef, dual = np.empty((X.shape[1], problem.D.shape[1])), np.empty(X.shape[::-1])
    objective, excess = np.zeros(n_groups), np.zeros(n_groups)
    active = np.zeros((n_groups, len(problem.weights)), dtype=bool)
    with ExitStack() as stack:
        stack.callback(limits.stop.append, True)  # After an interruption, no worker carries on.
        advance = stack.enter_context(progress(X.shape[1], "signal"))
        if len(batches) > 1:
            stack.enter_context(one_blas_thread())
        dictionary = prepare(tol)
        warn_if_unclear(dictionary, stacklevel=4)
        work: Callable[..., Answer] = solve_wide if isinstance(dictionary, Screen) else solve_batch
        tasks = ((dictionary, _gather(X, b), None if start is None else _gather(start, b), limits) for b in batches)
        answers = spread(work, tasks, n_jobs) if len(batches) > 1 else [work(*next(tasks))]
        for signals, answer in zip(batches, answers, strict=True):
            advance(signals.size)
            where, groups = run(signals.ravel()), problem.groups[signals[:, 0]]
            coef[where], dual[where] = answer.C.reshape(signals.size, -1), answer.Theta.reshape(signals.size, -1)
            np.add.at(objective, groups, answer.objective)
            np.add.at(excess, groups, answer.gap * np.maximum(answer.objective, 1e-300))
            used = np.asarray(answer.C.any(axis=1))
            for labels, atoms in by_size:
                rows, columns = np.nonzero(used[:, run(atoms.ravel())].reshape(-1, *atoms.shape).any(axis=2))
                active[groups[rows], labels[columns]] = True

    gaps, tail = excess / np.maximum(objective, 1e-300), problem.X.shape[1:]
    solution = Solution(
        coef=coef.T.reshape(-1, *tail),
        objective=float(objective.sum()),
        gap=float(gaps.max()),
        dual=dual.T.reshape(-1, *tail),
        active_blocks=active.T,
    )
    if not solution.gap <= tol:
        remedy = "Raise max_iter or tol" if max_iter else "Rounding may not allow that for this problem: raise tol"
        raise ConvergenceError(
            f"Group {gaps.argmax()} reached a relative gap of {solution.gap:.2g}, not tol={tol:g}. {remedy}.", solution
        )
    return solution


def require_supported(problem: Problem) -> None:
    require_problem(problem)
    if problem.p not in (1, 2):
        raise InputError(f"The fast solver takes p = 1 or 2, not p = {problem.p:g}. Use reference.solve for other p.")


def warn_if_unclear(dictionary: Screen | Reduction, stacklevel: int = 3) -> None:
    """Warn once for each dictionary, however many λ share it."""
    if dictionary.unclear:
        dictionary.unclear = False
        warnings.warn(IllPosedWarning(), stacklevel=stacklevel)


def _prepare(problem: Problem, tol: float) -> Screen | Reduction:
    """The work on the dictionary that all batches share."""
    if is_wide(problem):
        return Screen(problem)
    reduction = Reduction(problem)
    if problem.form != "penalised":
        require_feasible(problem, reduction, _batches(problem), tol)
    return reduction


def _batches(problem: Problem) -> list[np.ndarray]:
    """The signals of each batch, one row per group. At p = 1 only a bound on the residual ties signals together."""
    separable = problem.p == 1 and not problem.max_residual
    most = min(BATCH_SIGNALS, BATCH_ENTRIES // max(problem.D.shape))
    batches = []
    for _, signals in members_by_size(np.arange(len(problem.groups)) if separable else problem.groups):
        batches += np.array_split(signals, min(len(signals), -(-signals.size // max(most, 1))))
    return batches


def _gather(columns: np.ndarray, signals: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(columns.T[run(signals.ravel())]).reshape(*signals.shape, -1)

"""The public entry points of the fast solver. A solve has four stages:

1. `_model/` prepares the problem as a `Model`, which all groups and all λ share.
2. `_plan.py` chooses a route, and splits the signals into batches.
3. `_batch.py` solves each batch along that route, for every λ.
4. `_assemble.py` joins the batches' answers into a `Solution`.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bgsc._arguments import _inputs
from bgsc._arguments._precision import as_given
from bgsc._errors import ConvergenceError, IllPosedWarning, InputError
from bgsc._fields import PLAIN, require_known
from bgsc._problem import Problem, posed, require_problem
from bgsc._solution import Solution
from bgsc._system._progress import progress
from bgsc.fast import _plan
from bgsc.fast._assemble import Assembly, require_solution_fits
from bgsc.fast._batch import prepare, solve_batch
from bgsc.fast._failure import explain_miss
from bgsc.fast._kernels._team import MIN_SHARE_SIGNALS
from bgsc.fast._lam_max import largest_lam_max
from bgsc.fast._model._losses import LOSSES
from bgsc.fast._model._model import Model, gather
from bgsc.fast._model._standard import UNLIMITED, Limits
from bgsc.fast._restore import Restored
from bgsc.fast._threads import UNSET_JOBS, blas_threads_for, count_workers, map_on_workers

SUPPORTED_FIELDS = (*PLAIN, "l1", "ridge", "nonnegative", "intercept", "fit_weights", "complex", "offset", *LOSSES)
CLOSER = 0.01  # A second try aims at this fraction of tol, to leave room for rounding.
NULL_TOL = 1e-13  # the gap of the fit by the unpenalised atoms alone, from which λ_max is computed


class Options(NamedTuple):
    tol: float
    max_iter: int | None
    n_jobs: int | None
    way: _plan.Way = _plan.Way()


def solve(
    problem: Problem,
    *,
    tol: float = 1e-8,
    init: ArrayLike | Solution | None = None,
    max_iter: int | None = None,
    n_jobs: int | None = UNSET_JOBS,
) -> Solution:
    """Solve a problem with p = 1 or 2, until every group's relative duality gap is within `tol`.

    Args:
        problem: In any form, with either penalty. The reconstructed penalty has two limits: it cannot be combined with
            `l1`, `ridge` or `nonnegative`, and it needs p = 2 for complex data or the multinomial loss.
        tol: The largest relative duality gap that is accepted.
        init: Coefficients (atoms × signals), or a `Solution`, to start from. They are not modified.
        max_iter: The most iterations to spend on a group, counted over all the methods that are tried. By default each
            method has its own limit.
        n_jobs: The number of workers, or −1 for one per core. They share the groups, or the work on one large group. If
            it is not given, the `n_jobs` of an enclosing `joblib.parallel_config` is used. The answer does not depend
            on it.

    Returns:
        A `Solution`. Its `coef` is atoms × signals, or has one entry per atom when X is 1-D.

    Raises:
        ConvergenceError: A group's gap is above `tol`. The error carries the best solution.
        InfeasibleError: No coefficients meet the constraint of the exact or bounded form.
        InputError: An argument is invalid, or the problem is one that only `reference.solve` takes.
        MemoryError: The solution or a copy of D does not fit in memory. The message says how much it needs.

    Warns:
        IllPosedWarning: The answer depends on a numerical rank that is unclear.
    """
    require_supported(problem)
    init = init.coef if isinstance(init, Solution) else init
    start = None if init is None else _inputs.coefficients("init", init, problem._D, problem.X)
    return next(solutions(problem, [problem.lam or 0.0], start, options_of(tol, max_iter, n_jobs)))


def path(
    problem: Problem,
    lams: ArrayLike,
    *,
    tol: float = 1e-8,
    max_iter: int | None = None,
    n_jobs: int | None = UNSET_JOBS,
) -> list[Solution]:
    """Solve the penalised form for each λ in `lams`.

    The values are solved from the largest to the smallest. Each starts from the solutions before it, and the work on
    the dictionary is shared. `tol`, `max_iter` and `n_jobs` are as in `solve`, and so are the errors and warnings.

    Args:
        problem: As in `solve`. Its own `lam` or `max_residual` is ignored.
        lams: Positive values of λ, in any order, such as `lam_max(problem) * np.geomspace(1, 0.01, 50)`.

    Returns:
        A list with one `Solution` for each λ, in the order of `lams`.
    """
    require_supported(problem)
    values = np.atleast_1d(_inputs.real_array("lams", lams))
    options = options_of(tol, max_iter, n_jobs)
    if values.size and not values.any() and lam_max(problem) == 0:
        raise InputError(
            "lams are all 0, and so is λ_max: X is zero, or no penalised atom is correlated with the residual of the "
            "unpenalised fit. All penalised blocks are then zero at every positive λ. Give any positive lams."
        )
    if values.ndim != 1 or not (np.isfinite(values) & (values > 0)).all():
        raise InputError("lams must be a list of positive, finite numbers.")
    descending = np.unique(values)[::-1].tolist()
    found = solutions(problem.replace(lam=descending[0], max_residual=None), descending, None, options)
    by_lam = {}
    for lam in descending:  # A comprehension would add a stack frame, and warnings would then point at the wrong line.
        by_lam[lam] = next(found)
    return [by_lam[lam] for lam in values.tolist()]


def lam_max(problem: Problem) -> float:
    """The least λ at which every penalised block of every group is zero. A path usually starts there.

    For the plain group lasso it is the largest ‖D_bᴴR₀‖/w_b over all blocks b and groups, where R₀ is the residual of
    the best fit by the unpenalised atoms and the intercept. In general, the norm is the dual norm of the block's
    penalty. With an ℓ1 term τ it is the largest λ that solves ``‖(|D_bᴴR₀| − λτ)₊‖ = λw_b``.

    Args:
        problem: As in `solve`. Its own `lam` or `max_residual` is ignored.

    Returns:
        λ_max. It is infinite if an atom that has only a ridge is correlated with R₀, since no ridge makes that atom's
            coefficient exactly zero.

    Warns:
        IllPosedWarning: The answer depends on a numerical rank that is unclear.
    """
    require_supported(problem)
    problem = posed(problem if problem.lam else problem.replace(lam=1, max_residual=None))
    if problem.loss != "squares":
        problem = _with_the_same_residual(problem)
    with blas_threads_for(problem._D.shape):
        largest, unclear = largest_lam_max(Model(problem, as_array=not _plan.stays_implicit(problem)))
    if unclear:
        warnings.warn(IllPosedWarning(), stacklevel=2)
    return largest


def _with_the_same_residual(problem: Problem) -> Problem:
    """A problem with the squared loss and the same λ_max. Its signals are X − M, at the best unpenalised fit."""
    is_unpenalised = (problem.weights + problem.ridge)[problem.blocks] + problem.l1 == 0
    atoms = problem._D[:, is_unpenalised] if is_unpenalised.any() else np.zeros((len(problem.X), 1))
    terms = {"weights": np.zeros(atoms.shape[1]), "l1": None, "ridge": None, "reconstructed": False}
    null_problem = problem.replace(D=as_given(atoms, problem._precision), blocks=1, **terms)
    vars(null_problem)["_is_attained"] = True
    Theta = next(solutions(null_problem, [1.0], None, Options(NULL_TOL, None, 1), may_miss=True)).dual
    W = problem.fit_weights
    return problem.replace(loss="squares", offset=None, X=(Theta.T / np.where(W > 0, W, 1).T).T)


def require_supported(problem: Problem) -> None:
    """Raise `InputError` for a problem that the fast solver does not take."""
    require_problem(problem)
    require_known(problem, SUPPORTED_FIELDS, "The fast solver", "Use reference.solve.")
    if problem.p not in (1, 2):
        raise InputError(f"The fast solver takes p = 1 or 2, not p = {problem.p:g}. Use reference.solve for other p.")
    if problem.reconstructed:
        known = [*PLAIN, "intercept", "fit_weights", "offset"] + ["complex"] * (problem.p == 2)
        known += ["loss"] * (problem.p == 2 or problem.loss != "multinomial")
        route = f"With the reconstructed penalty at p = {problem.p:g}, the fast solver"
        require_known(problem, known, route, "Use reference.solve.")


def options_of(tol: float, max_iter: int | None, n_jobs: int | None) -> Options:
    if n_jobs is not None and (not isinstance(n_jobs, int | np.integer) or n_jobs == 0):
        raise InputError(f"n_jobs must be a number of workers, or -1 for one per core, not {n_jobs!r}.")
    return Options(_inputs.tolerance(tol), None if max_iter is None else _inputs.count("max_iter", max_iter), n_jobs)


def solutions(
    problem: Problem, lams: list[float], start: np.ndarray | None, options: Options, may_miss: bool = False
) -> Iterator[Solution]:
    """Yield a solution for each of `lams`, which must descend. For the exact and bounded forms, `lams` is [0].

    If there is only one batch, each solution is computed when it is asked for. The first one that misses the tolerance
    raises `ConvergenceError`, unless `may_miss` is set.
    """
    require_solution_fits(problem)
    problem = posed(problem)
    if problem._is_operator:  # A user's operator may not be thread-safe.
        options = options._replace(n_jobs=1)
    model = Model(problem, as_array=not _plan.stays_implicit(problem, options.way.keeps_implicit))
    has_warned = False
    for lam, assembly in zip(lams, _assemblies(model, lams, start, options), strict=False):
        solution = assembly.solution()
        if not solution.gap <= options.tol:
            assembly = _second_try(assembly, lam, start, options)
            solution = assembly.solution()
        if assembly.unclear and not has_warned:
            warnings.warn(IllPosedWarning(), stacklevel=3)
            has_warned = True
        if not (solution.gap <= options.tol or may_miss):
            max_iter = options.max_iter or (_plan.MAX_SWEEPS if assembly.model.is_implicit else None)
            raise ConvergenceError(explain_miss(assembly, options.tol, max_iter), solution)
        yield solution


def _second_try(first: Assembly, lam: float, start: np.ndarray | None, options: Options) -> Assembly:
    """Try again after missing tol, in up to three ways, and return the result.

    A sparse D or an operator is turned into an array, if that is small enough. If rounding the coefficients spoilt the
    gap, the solve is repeated with a smaller tol. Under C ≥ 0, a huge offset is projected out of X.
    """
    model, problem = first.model, first.model.problem
    if options.max_iter and lam:  # The other tries would start with descent too, and meet the same max_iter.
        return first
    if model.is_implicit and _plan.fits_in_an_array(model, model.D.shape[1]):
        first = next(_assemblies(Model(problem, as_array=True), [lam], start, options))
    if problem.loss != "squares":
        return first
    if first.is_lost_to_rounding.any():
        closer = next(_assemblies(first.model, [lam], start, options._replace(tol=CLOSER * options.tol)))
        first = closer if closer.gaps().max() <= options.tol else first
    # Unpenalised atoms that carry an offset are far from violating C ≥ 0. Without that constraint, they can be
    # projected out.
    signed = first.model.carries_offset(first.coef)
    if first.gaps().max() <= options.tol or not signed.any():
        return first
    second = next(_assemblies(Model(problem, not first.model.is_implicit, signed), [lam], start, options))
    return second if second.coef.min() >= 0 and second.gaps().max() < first.gaps().max() else first


def _assemblies(model: Model, lams: list[float], start: np.ndarray | None, options: Options) -> Iterator[Assembly]:
    """Plan the work, solve the batches, and yield their joint answer for each λ."""
    plan = _plan.plan_for(model, len(lams), options.way.route)
    prepared = prepare(model, plan)
    max_iter = options.max_iter or (_plan.max_sparse_sweeps(model) if model.is_implicit and not lams[0] else UNLIMITED)
    limits = Limits(options.tol, min(max_iter, UNLIMITED), stop=[], skipped=options.way.skipped)
    if plan.n_batches == 1 and plan.batches[0].shape[1] > MIN_SHARE_SIGNALS:  # Otherwise the batches share the cores.
        limits = limits._replace(n_threads=count_workers(options.n_jobs))
    columns = None if start is None else model.data.from_user(start.reshape(len(start), -1))
    tasks = (
        (model, plan, prepared, signals, lams, None if columns is None else gather(columns, signals), limits)
        for signals in plan.batches
    )
    if plan.n_batches == 1:
        with progress(len(lams), "lambda") if len(lams) > 1 else progress(len(model.parts), "signal") as advance:
            for restored in solve_batch(*next(tasks)):
                assembly = Assembly(model)
                assembly.add(plan.batches[0], restored)
                advance(1 if len(lams) > 1 else len(model.parts))
                yield assembly
        return
    assemblies = [Assembly(model) for _ in lams]
    with ExitStack() as stack:
        stack.callback(limits.stop.append, True)  # Tell the workers to stop if the caller is interrupted.
        advance = stack.enter_context(progress(len(model.parts), "signal"))
        for signals, answers in zip(plan.batches, map_on_workers(_work, tasks, options.n_jobs), strict=True):
            advance(signals.size)
            for assembly, restored in zip(assemblies, answers, strict=True):
                assembly.add(signals, restored)
    yield from assemblies


def _work(*task: Any) -> list[Restored]:
    return list(solve_batch(*task))

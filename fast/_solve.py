"""The public entry points: reduce → presolve → choose a method → iterate → map back.

The dictionary is presolved once. The signals then go in batches, and `_batch.py` takes each through the other steps.
A problem that the reductions leave with further terms goes to `_further/` instead.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bgsc import _inputs
from bgsc._errors import ConvergenceError, IllPosedWarning, InputError
from bgsc._fields import PLAIN, further, require_known
from bgsc._problem import Problem, require_problem
from bgsc._progress import progress
from bgsc._solution import Solution
from bgsc.fast._assemble import Assembly, batches_of, gather, only_group
from bgsc.fast._batch import solve_batch
from bgsc.fast._failure import explain_miss
from bgsc.fast._further import _solve as further_terms
from bgsc.fast._further._model import Model
from bgsc.fast._gap import UNLIMITED, Limits
from bgsc.fast._kernels._team import MIN_SHARE_SIGNALS
from bgsc.fast._linalg._arrays import times
from bgsc.fast._linalg._double_double import rounded
from bgsc.fast._methods._dual_norm import largest_dual_norm
from bgsc.fast._presolve._feasibility import require_feasible
from bgsc.fast._presolve._pipeline import Presolve
from bgsc.fast._presolve._reductions import Reduction
from bgsc.fast._sparse import _route as sparse_route
from bgsc.fast._sparse._dictionary import SparseDictionary
from bgsc.fast._standard import Answer
from bgsc.fast._threads import UNSET_JOBS, blas_threads_for, count_workers, map_on_workers, one_blas_thread
from bgsc.fast._working_set._blocks import AllBlocks
from bgsc.fast._working_set._choice import working_set_route
from bgsc.fast._working_set._route import WorkingSets
from bgsc.fast._working_set._whole import WholeSet

SUPPORTED_FIELDS = (*PLAIN, "l1", "ridge", "nonnegative", "intercept", "fit_weights", "complex")

Dictionary = Presolve | WorkingSets | WholeSet | Model


class Options(NamedTuple):
    tol: float
    max_iter: int | None
    n_jobs: int | None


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
        problem: In any form, with either penalty. The reconstructed one takes no further term but an intercept, and
            complex data at p = 2.
        tol: The relative duality gap to reach.
        init: Coefficients, or a `Solution`, to start from. They are not modified.
        max_iter: The most iterations to spend on a group, of whatever method. By default each method has its own limit.
        n_jobs: How many workers share the groups, or one large group; −1 is one per core. Unless it is given, an
            `n_jobs` of `joblib.parallel_config` takes its place. The answer does not depend on it.

    Raises:
        ConvergenceError: A group missed `tol`. The error carries the best solution.
        InfeasibleError: No coefficients meet the constraint of the exact or bounded form.

    Warns:
        IllPosedWarning: Some atoms have no clear numerical rank.
    """
    require_supported(problem)
    init = init.coef if isinstance(init, Solution) else init
    start = None if init is None else _inputs.coefficients("init", init, problem._D, problem.X)
    options = _options(tol, max_iter, n_jobs)
    if sparse_route.stays_sparse(problem):
        with sparse_route.or_else_as_array(problem, max_iter):
            return _sparse_path(problem, [problem.lam or 0.0], start, options)[0]
    reduction = Reduction(problem)
    batches = batches_of(reduction.problem)
    with _presolved(reduction, batches, options.tol) as dictionary:
        return _solve_batches(reduction, dictionary, batches, problem.lam or 0.0, start, options)


def path(
    problem: Problem,
    lams: ArrayLike,
    *,
    tol: float = 1e-8,
    max_iter: int | None = None,
    n_jobs: int | None = UNSET_JOBS,
) -> list[Solution]:
    """Solve the penalised form at each of `lams`, and return the solutions in that order.

    The dictionary is factored once, and each λ starts from the solution for the next larger one. The problem's own
    `lam` or `max_residual` is ignored. The other arguments are those of `solve`.
    """
    require_supported(problem)
    values = np.atleast_1d(_inputs.real_array("lams", lams))
    options = _options(tol, max_iter, n_jobs)
    if values.size and not values.any() and lam_max(problem) == 0:
        raise InputError(
            "lams are all 0, and so is λ_max: X is zero, or no penalised atom is correlated with what the unpenalised "
            "ones leave of it. Every positive λ then makes all penalised blocks zero, so give any."
        )
    if values.ndim != 1 or not (np.isfinite(values) & (values > 0)).all():
        raise InputError("lams must be a list of positive, finite numbers.")
    problem = problem.replace(lam=values[0], max_residual=None)
    if sparse_route.stays_sparse(problem):
        with sparse_route.or_else_as_array(problem, max_iter):
            return _sparse_path(problem, values.tolist(), None, options)
    reduction = Reduction(problem)
    batches = batches_of(reduction.problem)
    descending = np.unique(values)[::-1].tolist()
    solutions = {}
    start = None
    with progress(len(descending), "lambda") as advance, _presolved(reduction, batches, options.tol) as dictionary:
        for lam in descending:
            solutions[lam] = _solve_batches(reduction, dictionary, batches, lam, start, options)
            start = solutions[lam].coef
            advance(1)
    return [solutions[lam] for lam in values.tolist()]


def lam_max(problem: Problem) -> float:
    """The least λ at which every penalised block of every group is zero: max N_b(R₀)/w_b.

    R₀ is the part of X outside the span of the unpenalised blocks. The problem's `lam` or `max_residual` is ignored.
    With an ℓ1 term it is the largest root of ``‖(|D_bᴴR₀| − λτ)₊‖ = λw_b``. It is infinite if some atom has only a
    ridge, which never makes it zero.
    """
    require_supported(problem)
    if sparse_route.stays_sparse(problem, as_penalised=True):
        with one_blas_thread():
            dictionary = SparseDictionary(problem)
            _warn_if_unclear(dictionary)
            return sparse_route.lam_max(dictionary)
    with blas_threads_for(problem._D.shape):
        return _dense_lam_max(problem)


def _dense_lam_max(problem: Problem) -> float:
    reduction = Reduction(problem if problem.lam else problem.replace(lam=1, max_residual=None))
    if not reduction.is_plain:
        model = Model(reduction)
        further_terms.examine(model, 0.0)
        _warn_if_unclear(model, stacklevel=4)
        return further_terms.lam_max(model)
    problem = reduction.problem
    if problem.weights.all() and not problem.reconstructed:  # Nothing has to be factored.
        blocks = AllBlocks(problem)
        return float(max(np.max(blocks.dual_norms(gather(problem.X, signals))) for signals in batches_of(problem)))
    presolve = Presolve(problem)
    _warn_if_unclear(presolve, stacklevel=4)
    if presolve.standard is None:
        return 0.0
    A = presolve.accurate_dictionary().high if presolve.unpenalised else presolve.standard.A
    largest = 0.0
    for signals in batches_of(problem):
        correlations = times(rounded(presolve.remainder(gather(problem.X, signals))), A)
        largest = largest_dual_norm(presolve.standard.penalty, correlations, largest)
    return float(largest * presolve.scale)


def require_supported(problem: Problem) -> None:
    """All that the fast solver takes. It refuses the rest."""
    require_problem(problem)
    require_known(problem, SUPPORTED_FIELDS, "The fast solver", "Use reference.solve.")
    if problem.p not in (1, 2):
        raise InputError(f"The fast solver takes p = 1 or 2, not p = {problem.p:g}. Use reference.solve for other p.")
    if problem.reconstructed and further(problem):
        known = [*PLAIN, "intercept"] + ["complex"] * (problem.p == 2)
        route = f"With the reconstructed penalty at p = {problem.p:g}, the fast solver"
        require_known(problem, known, route, "Use reference.solve.")


def _options(tol: float, max_iter: int | None, n_jobs: int | None) -> Options:
    if n_jobs is not None and (not isinstance(n_jobs, int | np.integer) or n_jobs == 0):
        raise InputError(f"n_jobs must be a number of workers, or -1 for one per core, not {n_jobs!r}.")
    return Options(_inputs.tolerance(tol), None if max_iter is None else _inputs.count("max_iter", max_iter), n_jobs)


@contextmanager
def _presolved(reduction: Reduction, batches: list[np.ndarray], tol: float) -> Iterator[Dictionary]:
    """The work on the dictionary that all batches and all λ share, and the threads that BLAS has meanwhile."""
    problem = reduction.problem
    dictionary: Dictionary
    if reduction.is_plain and (route := working_set_route(problem, batches)):  # It sets the threads for each step.
        dictionary = route(problem, batches)
        _warn_if_unclear(dictionary, stacklevel=5)
        yield dictionary
        return
    with blas_threads_for(problem._D.shape, len(batches)):
        dictionary = _presolve_all(reduction, batches, tol)
        _warn_if_unclear(dictionary, stacklevel=5)
        yield dictionary


def _presolve_all(reduction: Reduction, batches: list[np.ndarray], tol: float) -> Presolve | Model:
    """It refuses a group that is out of reach."""
    if not reduction.is_plain:
        model = Model(reduction)
        further_terms.examine(model, tol)
        return model
    presolve = Presolve(reduction.problem)
    if reduction.problem.form != "penalised":
        require_feasible(presolve, batches, tol)
    return presolve


def _warn_if_unclear(dictionary: Dictionary | SparseDictionary, stacklevel: int = 3) -> None:
    if dictionary.unclear:
        warnings.warn(IllPosedWarning(), stacklevel=stacklevel)


def _sparse_path(problem: Problem, lams: list[float], start: np.ndarray | None, options: Options) -> list[Solution]:
    """A solution for each λ, which is 0 unless penalised."""
    dictionary = SparseDictionary(problem)
    _warn_if_unclear(dictionary, stacklevel=4)
    descending = sorted(set(lams), reverse=True)
    answers = sparse_route.path(dictionary, descending, start, *options)
    solutions = {}
    with progress(len(descending), "lambda") if len(lams) > 1 else nullcontext(lambda _: None) as advance:
        for lam, (solution, gaps) in zip(descending, answers, strict=True):
            solutions[lam] = _converged(problem, solution, gaps, options._replace(max_iter=sparse_route.MAX_SWEEPS))
            advance(1)
    return [solutions[lam] for lam in lams]


def _solve_batches(
    reduction: Reduction,
    dictionary: Dictionary,
    batches: list[np.ndarray],
    lam: float,
    start: np.ndarray | None,
    options: Options,
) -> Solution:
    """λ is 0 unless penalised. The start and the solution are the user's."""
    problem = reduction.problem
    start = None if start is None else reduction.start(start)
    limits = Limits(options.tol, min(options.max_iter or UNLIMITED, UNLIMITED), stop=[])
    if len(batches) == 1 and batches[0].shape[1] > MIN_SHARE_SIGNALS:  # Otherwise the batches share the cores.
        limits = limits._replace(n_threads=count_workers(options.n_jobs))
    if len(batches) == len(batches[0]) == 1:
        with progress(len(problem.groups), "signal") as advance:
            answer = _work(dictionary, lam, batches[0], None if start is None else gather(start, batches[0]), limits)
            advance(len(problem.groups))
        return _converged(reduction.user, reduction.restore(only_group(problem, answer)), answer.gap, options)
    tasks = (
        (dictionary, lam, signals, None if start is None else gather(start, signals), limits) for signals in batches
    )
    assembly = Assembly(problem)
    with ExitStack() as stack:
        stack.callback(limits.stop.append, True)  # After an interruption, no worker carries on.
        advance = stack.enter_context(progress(len(problem.groups), "signal"))
        answers = map_on_workers(_work, tasks, options.n_jobs) if len(batches) > 1 else [_work(*next(tasks))]
        for signals, answer in zip(batches, answers, strict=True):
            advance(signals.size)
            assembly.add(signals, answer)
    return _converged(reduction.user, reduction.restore(assembly.solution()), assembly.gaps(), options)


def _work(dictionary: Dictionary, lam: float, signals: np.ndarray, init: np.ndarray | None, limits: Limits) -> Answer:
    if isinstance(dictionary, Model):
        return further_terms.solve_batch(dictionary, lam, signals, init, limits)
    X = gather(dictionary.problem.X, signals)
    if isinstance(dictionary, WorkingSets | WholeSet):
        return dictionary.solve(lam, signals, X, init, limits)
    return solve_batch(dictionary, lam, X, init, limits)


def _converged(problem: Problem, solution: Solution, gaps: np.ndarray, options: Options) -> Solution:
    tol, max_iter, _ = options
    if not solution.gap <= tol:
        raise ConvergenceError(explain_miss(problem, solution, int(gaps.argmax()), tol, max_iter), solution)
    return solution

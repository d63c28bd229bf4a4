"""Which problems stay sparse, and each group's way from the user's arrays to the solvers and back."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress

import numpy as np

from bgsc._errors import ConvergenceError, InfeasibleError, InputError
from bgsc._partition import members
from bgsc._precision import DOUBLE
from bgsc._problem import Problem
from bgsc._progress import progress
from bgsc._solution import Solution
from bgsc._terms import MAX_DENSE_ENTRIES
from bgsc.fast._assemble import TINY_OBJECTIVE
from bgsc.fast._gap import Limits
from bgsc.fast._presolve._feasibility import OUT_OF_RANGE
from bgsc.fast._sparse._blocks import as_real
from bgsc.fast._sparse._constrained import Constraint, out_of_reach, solve_constrained
from bgsc.fast._sparse._design import Design
from bgsc.fast._sparse._dictionary import SparseDictionary
from bgsc.fast._sparse._duality import ORTHOGONAL
from bgsc.fast._sparse._penalised import fit_free_atoms, solve_penalised
from bgsc.fast._threads import map_on_workers, one_blas_thread

# There are more methods for an array, so D is made into one if that is small, or not much larger than D is.
SMALL_ENTRIES = 2**22
ENTRIES_PER_NONZERO = 4
MAX_SWEEPS = 20_000  # for each group, unless max_iter is given


def stays_sparse(problem: Problem) -> bool:
    if not problem._is_sparse:
        return False
    if _entries(problem) <= min(max(SMALL_ENTRIES, ENTRIES_PER_NONZERO * problem._D.nnz), MAX_DENSE_ENTRIES):
        return False
    if problem.reconstructed and _entries(problem) > MAX_DENSE_ENTRIES:
        raise InputError(
            f"The reconstructed penalty needs D as an array, which would have {_entries(problem):,} entries, where the "
            f"limit is {MAX_DENSE_ENTRIES:,}. Use the coefficient penalty, on orthonormal blocks for the same effect."
        )
    return not problem.reconstructed


def or_else_as_array(problem: Problem, max_iter: int | None) -> AbstractContextManager[None]:
    """If descent misses the tolerance, the caller goes on to the methods for an array, where D can be made into one.

    In the penalised form those start with descent too, so they are no help against the user's own `max_iter`.
    """
    can_help = _entries(problem) <= MAX_DENSE_ENTRIES and not (max_iter and problem.lam)
    return suppress(ConvergenceError) if can_help else nullcontext()


def _entries(problem: Problem) -> int:
    return problem._D.shape[0] * problem._D.shape[1]


def lam_max(dictionary: SparseDictionary) -> float:
    penalty = dictionary.penalty
    has_only_ridge = (penalty.slopes == 0) & (penalty.rho > 0)
    largest = 0.0
    for signals in _parts(dictionary.problem, is_penalised=True) if dictionary.atoms.size else ():
        design = dictionary.design(signals)
        X = _signals(dictionary.problem, design, signals)
        remainder = design.span.remainder(X)
        R = fit_free_atoms(design, penalty, remainder)[1]
        if np.linalg.norm(R) <= OUT_OF_RANGE * DOUBLE * np.linalg.norm(remainder):  # The free atoms fit it all.
            continue
        Z = design.correlations(R)
        if has_only_ridge.any():
            rounding = ORTHOGONAL * np.linalg.norm(R) * np.sqrt(design.squared_norms())
            if (((Z if penalty.nonnegative else np.abs(Z)) > rounding) & (rounding > 0) & has_only_ridge).any():
                return np.inf
        largest = penalty.lam_max(as_real(Z), largest)
    return largest


def solve(
    dictionary: SparseDictionary,
    lam: float,
    start: np.ndarray | None,
    tol: float,
    max_iter: int | None,
    n_jobs: int | None,
) -> tuple[Solution, np.ndarray]:
    """The best solution, and each group's gap. λ is 0 unless penalised."""
    problem = dictionary.problem
    (n, m), N = problem._D.shape, len(problem.groups)
    dtype = complex if problem._is_complex else float
    coef, dual, intercept = np.zeros((N, m), dtype), np.zeros((N, n), dtype), np.zeros(N, dtype)
    objective, absolute_gap = np.zeros((2, problem.groups.max() + 1))
    active = np.zeros((len(problem.weights), len(objective)), bool)
    parts = _parts(problem, lam > 0)
    limits = Limits(tol, max_iter or MAX_SWEEPS, stop=[])
    tasks: Iterator[tuple] = (
        (dictionary, signals, lam, None if start is None else start.reshape(m, N).T[signals], limits)
        for signals in parts
    )
    with ExitStack() as stack:
        stack.callback(limits.stop.append, True)  # After an interruption, no worker carries on.
        stack.enter_context(one_blas_thread())
        advance = stack.enter_context(progress(N, "signal"))
        answers = map_on_workers(_solve_part, tasks, n_jobs) if len(parts) > 1 else [_solve_part(*next(tasks))]
        for signals, (C, mu, Theta, value, gap) in zip(parts, answers, strict=True):
            group = problem.groups[signals[0]]
            coef[signals], intercept[signals], dual[signals] = C, mu, Theta
            objective[group] += value
            absolute_gap[group] += gap * max(value, TINY_OBJECTIVE)
            active[problem.blocks[C.any(axis=0)], group] = True
            advance(signals.size)
    gaps = absolute_gap / np.maximum(objective, TINY_OBJECTIVE)
    signal_axes = problem.X.shape[1:]
    return Solution(
        coef=coef.T.reshape(m, *signal_axes),
        objective=float(objective.sum()),
        gap=float(gaps.max()),
        dual=dual.T.reshape(n, *signal_axes),
        active_blocks=active,
        intercept=intercept.reshape(signal_axes)[()] if problem.intercept else 0.0,
    ), gaps


def _parts(problem: Problem, is_penalised: bool) -> list[np.ndarray]:
    """The signals that are solved together. At p = 1 only a constraint ties them."""
    return members(np.arange(len(problem.groups)) if problem.p == 1 and is_penalised else problem.groups)


def _signals(problem: Problem, design: Design, signals: np.ndarray) -> np.ndarray:
    X = problem.X.reshape(len(problem.X), -1).T[signals] * (design.root_weights > 0)
    return np.ascontiguousarray(X, complex if problem._is_complex else float)


def _solve_part(
    dictionary: SparseDictionary, signals: np.ndarray, lam: float, start: np.ndarray | None, limits: Limits
) -> tuple[np.ndarray, np.ndarray | float, np.ndarray, float, float]:
    """C, μ, Θ, the objective and the relative gap."""
    problem = dictionary.problem
    design = dictionary.design(signals)
    X = _signals(problem, design, signals)
    remainder = design.span.remainder(X)
    C = np.zeros((len(X), problem._D.shape[1]), X.dtype)
    own = (C if start is None else start).take(dictionary.atoms, axis=1)
    own = np.maximum(own, 0) if problem.nonnegative else own
    if lam:
        point = solve_penalised(design, dictionary.penalty.times(lam), remainder, own, limits)
    else:
        constraint = _constraint(problem, design, X, remainder, int(problem.groups[signals[0]]), limits.tol)
        point = solve_constrained(constraint, dictionary.penalty, own, limits)
    C[:, dictionary.atoms] = point.C
    free = design.span.fit(X - (design.A @ point.C.T).T) if design.span.atoms.size else C[:, :0]
    C[:, dictionary.projected] = free[:, : len(dictionary.projected)]
    mu = free[:, -1] if problem.intercept else 0.0
    return C, mu, design.root_weights * point.dual.Theta, point.objective, point.gap


def _constraint(
    problem: Problem, design: Design, X: np.ndarray, remainder: np.ndarray, group: int, tol: float
) -> Constraint:
    """X may be out of reach by its rounding, or by `tol` times its remainder. It is then moved into reach."""
    size = float(np.linalg.norm(design.root_weights * X))
    constraint = Constraint(design, remainder, problem.max_residual or 0.0, OUT_OF_RANGE * DOUBLE * size)
    outside = out_of_reach(constraint, problem.nonnegative)
    if outside is None:
        return constraint
    least_residual = float(np.linalg.norm(outside))
    rounding = OUT_OF_RANGE * max(problem._precision, problem._signal_precision) * size
    if least_residual > constraint.eps + tol * np.linalg.norm(remainder) + rounding:
        raise InfeasibleError(group, least_residual, problem.nonnegative)
    return constraint._replace(X=remainder - outside, eps=0.0)

"""Which problems stay sparse, and each group's way from the user's arrays to the solvers and back."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from typing import NamedTuple

import numpy as np

from bgsc._errors import ConvergenceError, InfeasibleError, InputError
from bgsc._partition import members
from bgsc._precision import DOUBLE
from bgsc._problem import Problem
from bgsc._progress import progress
from bgsc._solution import Solution
from bgsc._terms import MAX_DENSE_ENTRIES
from bgsc.fast._gap import Limits
from bgsc.fast._presolve._feasibility import OUT_OF_RANGE
from bgsc.fast._sparse._assemble import Answer, Assembly
from bgsc.fast._sparse._blocks import as_real
from bgsc.fast._sparse._constrained import Constraint, out_of_reach, solve_constrained
from bgsc.fast._sparse._design import Design
from bgsc.fast._sparse._dictionary import SparseDictionary
from bgsc.fast._sparse._duality import ORTHOGONAL
from bgsc.fast._sparse._penalised import Point, fit_free_atoms, solve_next, solve_penalised
from bgsc.fast._threads import map_on_workers, one_blas_thread

# There are more methods for an array, so D is made into one if that is small, or not much larger than D is.
SMALL_ENTRIES = 2**22
ENTRIES_PER_NONZERO = 4
PENALISED_ENTRIES = 2**18, 2**14  # In the penalised form an array was faster up to so many, and so many more per group.

MIN_SWEEPS, MAX_SWEEPS = 2000, 20_000  # for each group, unless max_iter is given
SWEEP_SLOWDOWN = 10  # a sweep's time for each entry, over a factorisation's for each of its n·m·min(n, m)


class Last(NamedTuple):
    """Where a path left a group."""

    point: Point
    lam: float


Start = Last | np.ndarray | None


def stays_sparse(problem: Problem, *, as_penalised: bool = False) -> bool:
    if not problem._is_sparse:
        return False
    small = _small_if_penalised(problem) if problem.lam or as_penalised else SMALL_ENTRIES
    if _entries(problem) <= min(max(small, ENTRIES_PER_NONZERO * problem._D.nnz), MAX_DENSE_ENTRIES):
        return False
    if problem.reconstructed and _entries(problem) > MAX_DENSE_ENTRIES:
        raise InputError(
            f"The reconstructed penalty needs D as an array, which would have {_entries(problem):,} entries, where the "
            f"limit is {MAX_DENSE_ENTRIES:,}. Use the coefficient penalty, on orthonormal blocks for the same effect."
        )
    return not problem.reconstructed


def _small_if_penalised(problem: Problem) -> int:
    """An array pays only for many groups, or for unpenalised blocks, all of which it cuts to their rank."""
    if not problem.weights.all():
        return SMALL_ENTRIES
    n_parts = len(problem.groups) if problem.p == 1 else problem.groups.max() + 1
    fixed, per_group = PENALISED_ENTRIES
    return min(fixed + per_group * n_parts, SMALL_ENTRIES)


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


def path(
    dictionary: SparseDictionary,
    lams: list[float],
    start: np.ndarray | None,
    tol: float,
    max_iter: int | None,
    n_jobs: int | None,
) -> Iterator[tuple[Solution, np.ndarray]]:
    """The best solution at each λ, and each group's gap. λ descends, and is 0 unless penalised."""
    problem = dictionary.problem
    parts = _parts(problem, lams[0] > 0)
    rows = None if start is None else start.reshape(problem._D.shape[1], -1).T
    starts: list[Start] = [None if rows is None else rows[signals] for signals in parts]
    for lam in lams:
        limits = Limits(tol, max_iter or _max_sweeps(problem), stop=[])
        tasks = ((dictionary, signals, lam, own, limits) for signals, own in zip(parts, starts, strict=True))
        assembly = Assembly(problem)
        with ExitStack() as stack:
            stack.callback(limits.stop.append, True)  # After an interruption, no worker carries on.
            stack.enter_context(one_blas_thread())
            advance = stack.enter_context(progress(len(problem.groups), "signal"))
            answers = map_on_workers(_solve_part, tasks, n_jobs) if len(parts) > 1 else [_solve_part(*next(tasks))]
            for index, (signals, answer) in enumerate(zip(parts, answers, strict=True)):
                assembly.add(signals, answer)
                starts[index] = None if lam == lams[-1] else Last(answer.point, lam)
                advance(signals.size)
        yield assembly.solution(), assembly.gaps()


def _max_sweeps(problem: Problem) -> int:
    """Where an array can take over, descent stops once it has cost about as much as the array's factorisations."""
    if _entries(problem) > MAX_DENSE_ENTRIES:
        return MAX_SWEEPS
    multiplications = _entries(problem) * min(problem._D.shape)
    return min(max(multiplications // (SWEEP_SLOWDOWN * problem._D.nnz + 1), MIN_SWEEPS), MAX_SWEEPS)


def _parts(problem: Problem, is_penalised: bool) -> list[np.ndarray]:
    """The signals that are solved together. At p = 1 only a constraint ties them."""
    return members(np.arange(len(problem.groups)) if problem.p == 1 and is_penalised else problem.groups)


def _signals(problem: Problem, design: Design, signals: np.ndarray) -> np.ndarray:
    X = problem.X.reshape(len(problem.X), -1).T[signals] * (design.root_weights > 0)
    return np.ascontiguousarray(X, complex if problem._is_complex else float)


def _solve_part(dictionary: SparseDictionary, signals: np.ndarray, lam: float, start: Start, limits: Limits) -> Answer:
    problem = dictionary.problem
    design = dictionary.design(signals)
    X = _signals(problem, design, signals)
    remainder = design.span.remainder(X)
    C = np.zeros((len(X), problem._D.shape[1]), X.dtype)
    if isinstance(start, Last):
        point = solve_next(design, dictionary.penalty.times(lam), remainder, start.point, lam / start.lam, limits)
    else:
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
    return Answer(C, mu, design.root_weights * point.dual.Theta, point)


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

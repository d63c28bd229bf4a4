"""Solve each group's program, and believe the answer only as far as its duality gap.

The program is that of `formulate`, for the problem scaled to unit size. Where floating point keeps that from reaching
the tolerance, it is the same program for the presolved problem, with one back end after another. A large group
first tries working sets of blocks. A problem with further terms is scaled and solved as a cone program instead.
"""

import warnings
from dataclasses import replace

import numpy as np

from bgsc import _inputs
from bgsc._errors import ConvergenceError, CostWarning, IllPosedWarning, InfeasibleError, InputError
from bgsc._fields import further
from bgsc._partition import members
from bgsc._precision import DOUBLE, as_given
from bgsc._problem import Problem, take
from bgsc._solution import Solution
from bgsc.reference import _program
from bgsc.reference._conic._group import solve_group
from bgsc.reference._conic._solve import solve_variant
from bgsc.reference._cost import GroupCost, announce, solve_cost
from bgsc.reference._solver._backends import FALLBACKS, Backend, backends_for, scs_within
from bgsc.reference._solver._bounds import UNDERFLOW_GAP, Bounds
from bgsc.reference._solver._consistency import require_consistent
from bgsc.reference._solver._cut import FurtherCut
from bgsc.reference._solver._dual import primal_and_dual
from bgsc.reference._solver._log import solver_log
from bgsc.reference._solver._precondition import Preconditioned
from bgsc.reference._solver._presolve._dictionary import PresolvedDictionary, warn_if_unclear
from bgsc.reference._solver._presolve._group import PresolvedGroup
from bgsc.reference._solver._scaling import scale
from bgsc.reference._solver._working_set import working_sets
from bgsc.reference._supported import require_supported
from bgsc.reference._variant import Variant, state


def solve(
    problem: Problem,
    *,
    lifted: bool = False,
    tol: float = 1e-8,
    solver: str | None = None,
    variant: Variant | None = None,
) -> Solution:
    """Solve a problem with any p, until every group's relative duality gap is within `tol`.

    Args:
        problem: In any form, with either penalty and any terms. Rows × atoms × signals may be up to 20 million.
        lifted: Whether to solve the vectorised program over the explicit D′ (Eq. 4 and 6).
        tol: The relative duality gap to reach.
        solver: The name of a CVXPY solver. By default it is Clarabel, and then SCS for a problem with no further terms.
            SCS goes first for a group so large that Clarabel would be slow.
        variant: A function from the problem and its `formulate` pieces to a convex `cvxpy.Problem`. Clarabel solves it
            as one program, with one gap for all groups. The solution's `dual` is then only W∘(X − DC − 1μᵀ).

    Raises:
        ConvergenceError: A group missed `tol`. The error carries the best solution, and names any solver that failed.
        InputError: The `solver` is not installed, or does not take this program's cones.
        InfeasibleError: No coefficients meet the constraint of the exact or bounded form, or those of the variant.
        MemoryError: A program cannot fit. The message says what it needs.

    Warns:
        CostWarning: It may take over 20 seconds, or over half of the available memory.
        IllPosedWarning: The answer depends on a numerical rank that is unclear.
    """
    require_supported(problem)
    lifted = _inputs.flag("lifted", lifted)
    tol = _inputs.tolerance(tol)
    backends = backends_for(solver)
    if variant is not None and backends[0].solver != "CLARABEL":
        raise InputError(f"A variant is solved by Clarabel, and not by {solver}. Leave solver out.")
    cost = solve_cost(
        problem, is_variant=variant is not None, may_use_scs=solver is None or backends[0].solver == "SCS"
    )
    relief = "" if variant is not None or further(problem) else "It takes far less if few blocks are active. "
    announce(cost, "reference.solve", f"{relief}Take fewer signals at a time, or use fast.solve if it applies.")
    with solver_log() as log:
        try:
            solution = _solve(problem, variant, backends, lifted, tol)
        except ConvergenceError as error:
            best = replace(error.solution, iterations=log.iterations, block_labels=problem.block_labels)
            raise ConvergenceError(log.explain(str(error)), best) from None
    return replace(solution, iterations=log.iterations, block_labels=problem.block_labels)


def _solve(problem: Problem, variant: Variant | None, backends: list[Backend], lifted: bool, tol: float) -> Solution:
    if variant is not None:
        stated = state(problem, variant, lifted=lifted)
        warn_if_unclear(stated.is_unclear, stacklevel=4)
        return solve_variant(stated, tol)

    if further(problem):
        cuts = [FurtherCut(take(problem, signals=signals)) for signals in members(problem.groups)]
        warn_if_unclear(any(cut.unclear for cut in cuts), stacklevel=4)
        return _solve_further(problem, cuts, backends[0], lifted, tol)

    dictionary = PresolvedDictionary(problem)
    warn_if_unclear(dictionary.unclear, stacklevel=4)
    X = problem.X.reshape(len(problem.D), -1)
    groups = [PresolvedGroup(dictionary, X[:, signals]) for signals in members(problem.groups)]
    for g, group in enumerate(groups):
        if not group.feasible(tol):
            raise InfeasibleError(g, group.least_residual)

    parts = []
    for group in groups:  # Before Python 3.12 a comprehension is one more frame, which a warning would have to count.
        parts.append(_solve_group(group, backends, lifted, tol))
    solution = _joined(problem, parts)
    if len(groups) > 1 and solution.coef.any():
        _check_two_groups(problem, groups, lifted)
    _require_converged(solution, np.argmax([part.gap for part in parts]), backends, tol)
    return solution


def _solve_further(problem: Problem, cuts: list[FurtherCut], backend: Backend, lifted: bool, tol: float) -> Solution:
    for g, cut in enumerate(cuts):
        if not (problem.lam or cut.reaches(cut.best_fit, tol)):
            raise InfeasibleError(g, cut.best_fit.least_residual, problem.nonnegative)
    parts = [solve_group(cut, None if backend.solver == "CLARABEL" else backend, lifted, tol) for cut in cuts]
    solution = _joined(problem, parts)
    _require_converged(solution, np.argmax([part.gap for part in parts]), [backend], tol)
    return solution


def _require_converged(solution: Solution, worst: np.intp, backends: list[Backend], tol: float) -> None:
    if solution.gap == UNDERFLOW_GAP:
        raise ConvergenceError(
            f"The objective of group {worst} underflows. Scale X up, or use the exact form for a tiny lam.",
            solution,
        )
    if not solution.gap <= tol:
        raise ConvergenceError(
            f"With {' and '.join(sorted({backend.solver for backend in backends}))}, group {worst} reached a "
            f"relative gap of {solution.gap:.2g}, not tol={tol:g}. Raise tol, or name another solver.",
            solution,
        )


def _solve_group(group: PresolvedGroup, backends: list[Backend], lifted: bool, tol: float) -> Solution:
    bounds = Bounds(group.reduced)
    cost = GroupCost(group.problem, group.X.shape[1])
    if cost.repays_working_sets and not bounds.is_settled(tol):
        _solve_working_sets(group, bounds, backends, lifted, tol)
    if scs := _scs_first(cost, backends):
        _solve_whole(group, bounds, [scs], lifted, tol)
        if not bounds.is_settled(tol):
            what = f"SCS reached a relative gap of {bounds.gap():.2g}, so Clarabel takes over. That"
            announce(cost.clarabel, what, "A larger tol would spare it.", stacklevel=5)
    _solve_whole(group, bounds, backends, lifted, tol)
    return _solution(group, bounds, tol)


def _scs_first(cost: GroupCost, backends: list[Backend]) -> Backend | None:
    """Where Clarabel would be slow, and no solver was named. Each of two programs gets half of Clarabel's time."""
    if cost.prefers_scs and backends == list(FALLBACKS):
        return scs_within(cost.clarabel.seconds / cost.scs_iteration_seconds / 2)
    return None


def _solve_working_sets(
    group: PresolvedGroup, bounds: Bounds, backends: list[Backend], lifted: bool, tol: float
) -> None:
    """Tighten the bounds by the group's own program over a few blocks, and then over more."""
    for atoms in working_sets(group.dictionary.penalised, bounds):
        cost = GroupCost(take(group.problem, atoms=atoms), group.X.shape[1])
        _solve_scaled(group, bounds, _scs_first(cost, backends) or backends[0], lifted, atoms)
        if bounds.is_settled(tol):
            break


def _solve_whole(group: PresolvedGroup, bounds: Bounds, backends: list[Backend], lifted: bool, tol: float) -> None:
    """Tighten the bounds by the group's own program, and then by the presolved one with each back end in turn."""
    if not bounds.is_settled(tol):
        _solve_scaled(group, bounds, backends[0], lifted)
    for attempts, backend in enumerate(backends):
        # What no block reaches can dwarf the rest of the objective. It counts only once presolve has had a try.
        if bounds.is_settled(tol, group.constant if attempts else 0):
            break
        _solve_presolved(bounds, backend, lifted)


def _solve_scaled(
    group: PresolvedGroup, bounds: Bounds, backend: Backend, lifted: bool, atoms: np.ndarray | None = None
) -> None:
    """Tighten the bounds by the program of the group's own problem, at unit size, over these atoms or all."""
    scaled = scale(group.problem if atoms is None else take(group.problem, atoms=atoms), group.X, bounds.upper)
    # Fewer atoms may leave any part of X out of their range.
    out_of_range = group.out_of_range / scaled.signal_unit if atoms is None else np.inf
    pieces = _checked_program(scaled.problem, lifted, out_of_range)
    if found := primal_and_dual(scaled.problem, pieces, backend):
        C = np.zeros((len(group.problem.blocks), group.X.shape[1]))
        C[slice(None) if atoms is None else atoms], Theta = found
        bounds.update_upper(group.dictionary.penalised.forward(C * scaled.coef_unit))
        bounds.update_lower(group.dictionary.rows.forward(Theta * scaled.dual_unit))


def _solve_presolved(bounds: Bounds, backend: Backend, lifted: bool) -> None:
    """Tighten the bounds by the program of the presolved problem, whose rank is cut already."""
    presolved = Preconditioned(bounds.problem, bounds.upper, backend)
    pieces = _program.program(presolved.problem, presolved.problem.D, presolved.penalty, lifted, project=lambda R: R)
    if found := presolved.solve(pieces):
        Y, theta = found
        bounds.update_upper(Y)
        bounds.update_lower(theta)


def _checked_program(problem: Problem, lifted: bool, out_of_range: float) -> _program.Formulation:
    with warnings.catch_warnings():  # `solve` has warned.
        warnings.simplefilter("ignore", IllPosedWarning)
        warnings.simplefilter("ignore", CostWarning)
        pieces = _program.formulate(problem, lifted=lifted)
    require_consistent(problem, pieces, out_of_range)
    return pieces


def _check_two_groups(problem: Problem, groups: list[PresolvedGroup], lifted: bool) -> None:
    """Each group is solved alone, in units of its own, so only this sees how `formulate` joins groups."""
    signals = problem.groups < 2
    X = as_given(problem.X[:, signals], problem._signal_precision)
    pair = problem.replace(X=X, groups=problem.groups[signals])
    _checked_program(pair, lifted, groups[0].out_of_range + groups[1].out_of_range)


def _solution(group: PresolvedGroup, bounds: Bounds, tol: float) -> Solution:
    """The best points, in the terms of the original problem."""
    C = group.coefficients(bounds.Y)
    Theta = group.dual(bounds.theta)
    presolve_error = DOUBLE**2 * np.vdot(group.terms(C), np.abs(Theta))  # Θ is the optimum's derivative in X.
    active = group.active_unpenalised(C, tol)
    active[group.dictionary.penalised.labels] = bounds.active(tol)
    return Solution(
        coef=C,
        objective=group.objective(C),
        gap=max(bounds.gap(group.constant, presolve_error), group.violation(C)),
        dual=Theta,
        active_blocks=active,
    )


def _joined(problem: Problem, parts: list[Solution]) -> Solution:
    """The groups' solutions as one, with the signals in their own order."""
    order = np.argsort(np.concatenate(members(problem.groups)))
    mu = np.hstack([part.intercept for part in parts])
    return Solution(
        intercept=mu[order].reshape(problem.X.shape[1:])[()] if problem.intercept else 0.0,
        coef=np.hstack([part.coef for part in parts])[:, order].reshape(-1, *problem.X.shape[1:]),
        objective=sum(part.objective for part in parts),
        gap=float(np.max([part.gap for part in parts])),
        dual=np.hstack([part.dual for part in parts])[:, order].reshape(problem.X.shape),
        active_blocks=np.column_stack([part.active_blocks for part in parts]),
    )

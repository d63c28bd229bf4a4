"""Solve each group's program, and believe the answer only as far as its duality gap.

Every problem, whatever its terms, takes the same steps. Their files are in `_solver/`.

1. Cut the rank, and take out the unpenalised atoms: `../_cut/` and `_reduced.py`.
2. Choose units in which everything is near 1: `_scaled.py`.
3. Check the functions that state the program against the problem: `_consistency.py`.
4. State the program in those units, and solve it: `_scaled.py`, for each program of `_working_set.py`.
5. Make the point feasible, and its inactive blocks exactly zero: `_primal.py`.
6. Measure the gap of the coefficients as they are returned, against a feasible dual point: `_dual.py` and `_gap.py`.

Another loss than squares takes those steps for each of its quadratic models: `../_losses.py`.
"""

import warnings
from dataclasses import replace

import numpy as np

from bgsc._arguments import _inputs
from bgsc._arguments._partition import members
from bgsc._errors import ConvergenceError, CostWarning, IllPosedWarning, InfeasibleError
from bgsc._problem import Problem, posed, take
from bgsc._solution import Solution
from bgsc.reference import _program
from bgsc.reference._conic._solve import solve_variant
from bgsc.reference._cost import announce
from bgsc.reference._cut._cut import Cut, warn_if_unclear
from bgsc.reference._losses import Newton
from bgsc.reference._penalty import p_norm
from bgsc.reference._solver._backends import Backend, backends_for
from bgsc.reference._solver._consistency import require_consistent
from bgsc.reference._solver._gap import UNDERFLOW_GAP, Bounds
from bgsc.reference._solver._log import solver_log
from bgsc.reference._solver._reduced import Reduced
from bgsc.reference._solver._scaled import solve_scaled
from bgsc.reference._solver._working_set import programs
from bgsc.reference._supported import require_supported
from bgsc.reference._variant import Variant, state

CLOSER = 0.01  # of tol, for a second try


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
        solver: The name of a CVXPY solver. By default it is Clarabel, and then SCS. SCS goes first for a group so
            large that Clarabel would be slow.
        variant: A function from the problem and its `formulate` pieces to a convex `cvxpy.Problem`. It is solved
            as one program, with one gap for all groups. The solution's `program` is then that problem, solved, and its
            `dual` is only W∘(X − DC − 1μᵀ).

    Raises:
        ConvergenceError: A group missed `tol`. The error carries the best solution, and names any solver that failed.
        InputError: The `solver` is not installed, or does not take this program's cones.
        InfeasibleError: No coefficients meet the constraint of the exact or bounded form, or those of the variant.
        MemoryError: A program cannot fit. The message says what it needs.

    Warns:
        CostWarning: The problem is so large that it may take minutes, or over half of the available memory.
        IllPosedWarning: The answer depends on a numerical rank that is unclear.
    """
    require_supported(problem)
    lifted = _inputs.flag("lifted", lifted)
    tol = _inputs.tolerance(tol)
    backends = backends_for(solver)
    announce(problem, "reference.solve", is_variant=variant is not None)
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
        return solve_variant(stated, tol, None if backends[0].solver == "CLARABEL" else backends[0])

    problem = posed(problem)
    cut = Cut(problem)
    warn_if_unclear(cut.unclear, stacklevel=4)
    with np.errstate(all="ignore"):  # What overflows is never the best point, so it is not kept.
        _check_program(cut, lifted)
        if problem.loss == "squares":
            parts = _solve_squares(cut, backends, lifted, tol)
        else:
            parts = _solve_loss(problem, backends, lifted, tol)

    solution = _joined(problem, [part for part, _ in parts])
    if not solution.gap <= tol:
        raise ConvergenceError(parts[np.argmax([part.gap for part, _ in parts])][1], solution)
    return solution


def _solve_squares(cut: Cut, backends: list[Backend], lifted: bool, tol: float) -> list[tuple[Solution, str]]:
    """Each group's solution, and what to say if its gap is too large."""
    parts = []
    for g, signals in enumerate(members(cut.problem.groups)):
        bounds = _solve_group(cut, signals, backends, lifted, tol)
        if not bounds.is_within_reach(tol):
            raise InfeasibleError(g, bounds.least_residual, cut.problem.nonnegative)
        solution = bounds.solution()
        if solution.gap > tol and bounds.is_settled(tol):  # Rounding took more than was left for it.
            closer = _solve_group(cut, signals, backends, lifted, tol * CLOSER).solution()
            solution = min(solution, closer, key=lambda each: each.gap)
        parts.append((solution, _complaint(g, solution, bounds, backends, tol)))
    return parts


def _solve_loss(problem: Problem, backends: list[Backend], lifted: bool, tol: float) -> list[tuple[Solution, str]]:
    def solve_model(model: Problem, model_tol: float) -> Solution:
        return _joined(model, [_solve_squares(Cut(model), backends, lifted, model_tol)[0][0]])

    found = [Newton(take(problem, signals=own)).solve(solve_model, tol) for own in members(problem.groups)]
    complaint = "Newton's method brought group {} to a relative gap of {:.2g}, not tol={:g}. Raise tol, or lam."
    return [(solution, complaint.format(g, solution.gap, tol)) for g, solution in enumerate(found)]


def _check_program(cut: Cut, lifted: bool) -> None:
    """Two groups show every function that states a program, and how `formulate` joins the groups."""
    problem = cut.problem
    signals = np.flatnonzero(problem.groups < 2)
    pair = take(problem, signals=signals) if problem.groups.max() > 1 else problem
    with warnings.catch_warnings():  # `solve` has warned.
        warnings.simplefilter("ignore", IllPosedWarning)
        warnings.simplefilter("ignore", CostWarning)
        pieces = _program.formulate(pair, lifted=lifted)
    require_consistent(pair, pieces, 0 if problem.lam else p_norm(cut.outside[:, signals], 2))


def _solve_group(cut: Cut, signals: np.ndarray, backends: list[Backend], lifted: bool, tol: float) -> Bounds:
    """Under C ≥ 0, `Reduced` drops the bounds that seem far away. It is repeated with any that turn out to matter."""
    keeps_sign = np.zeros((len(cut.atoms), len(signals)), bool)
    while True:
        bounds = Bounds(Reduced(cut, signals, keeps_sign))
        is_within_reach = bounds.is_within_reach(tol)
        if is_within_reach and not bounds.is_zero:
            _tighten(bounds, backends, lifted, tol)
            bounds.make_zeros_exact(tol)
        wrong_signs = bounds.reduced.wrong_signs(bounds.Y if is_within_reach else bounds.closest) & ~keeps_sign
        if not wrong_signs.any():
            return bounds
        keeps_sign |= wrong_signs


def _tighten(bounds: Bounds, backends: list[Backend], lifted: bool, tol: float) -> None:
    """Solve one program after another, each in the units of the best point so far, until the gap is small."""
    reduced = bounds.reduced
    bounds.estimate()
    whole_programs = 0
    for atoms, backend in programs(bounds, backends, tol):
        # What no atom reaches can dwarf the rest of the objective. It counts only once the rest has had two tries.
        if bounds.is_settled(tol, reduced.constant if whole_programs >= 2 else 0):
            break
        units = bounds.solver_units(attempt=whole_programs)
        if found := solve_scaled(reduced, units, atoms, backend, lifted):
            bounds.update(units, found, atoms)
        whole_programs += len(atoms) == len(bounds.Y)


def _complaint(g: int, solution: Solution, bounds: Bounds, backends: list[Backend], tol: float) -> str:
    """Why group g has this gap, for the case that it is too large."""
    if solution.gap == UNDERFLOW_GAP:
        return f"The objective of group {g} underflows. Scale X up, or use the exact form for a tiny lam."
    missed = f"a relative gap of {solution.gap:.2g}, not tol={tol:g}"
    if bounds.is_settled(tol, bounds.reduced.constant):
        return (
            f"The optimum of group {g} was found, but its coefficients have {missed}, once they are rounded to "
            "doubles. Raise tol, take any large offset out of X, or drop atoms that are nearly dependent."
        )
    solvers = " and ".join(sorted({backend.solver for backend in backends}))
    return f"With {solvers}, group {g} reached {missed}. Raise tol, or name another solver."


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

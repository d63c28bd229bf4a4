"""The reference solver. It solves each group's program, and accepts an answer only if its duality gap is small.

Every problem takes the same steps, whatever its terms. The files are in `_solver/`, unless another folder is named.

1. Truncate the rank, and project out the unpenalised atoms: `../_truncation/` and `_reduced.py`.
2. Choose units in which all the numbers are near 1: `_scaled.py`.
3. Check that the CVXPY expressions agree with the problem's NumPy objective: `_consistency.py`.
4. State the program in those units, and solve it: `_scaled.py`. `_working_set.py` lists the programs to try.
5. Make the solver's point feasible, and its inactive blocks exactly zero: `_primal.py`.
6. Find a feasible dual point, and measure the gap of the coefficients that are returned: `_dual.py` and `_gap.py`.

A loss other than squares is solved by Newton's method (`../_losses.py`), which takes these steps for each quadratic
model of the loss.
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
from bgsc.reference._losses import NEWTON_METHODS
from bgsc.reference._penalty import p_norm
from bgsc.reference._solver._backends import Backend, backends_for
from bgsc.reference._solver._consistency import require_consistent
from bgsc.reference._solver._gap import UNDERFLOW_GAP, Bounds
from bgsc.reference._solver._log import solver_log
from bgsc.reference._solver._reduced import Reduced
from bgsc.reference._solver._scaled import solve_scaled
from bgsc.reference._solver._working_set import programs
from bgsc.reference._supported import require_supported
from bgsc.reference._truncation._truncated import Truncated, warn_if_unclear
from bgsc.reference._variant import Variant, state

CLOSER = 0.01  # A second try aims at this fraction of tol, to leave room for rounding.


def solve(
    problem: Problem,
    *,
    lifted: bool = False,
    tol: float = 1e-8,
    solver: str | None = None,
    variant: Variant | None = None,
) -> Solution:
    """Solve a problem with CVXPY, until every group's relative duality gap is within `tol`.

    This is the ground truth. It takes any p, and is much slower than `fast.solve`.

    Args:
        problem: In any form, with either penalty and any further terms. Rows × atoms × signals may be up to 20 million.
        lifted: Whether to solve the vectorised program over the explicit D′ (Eq. 4 and 6). See `lift`.
        tol: The largest relative duality gap that is accepted.
        solver: The name of a CVXPY solver. By default Clarabel is tried first, and then SCS. SCS goes first for a group
            so large that Clarabel would be slow.
        variant: A convex model of your own: a function `variant(problem, pieces)` that returns a `cvxpy.Problem`, where
            `pieces` is a `Formulation`. It is solved as one program, with one gap for all groups. The solution's
            `program` is then that solved `cvxpy.Problem`. Its `dual` is only the weighted residual W∘(X − DC − 1μᵀ),
            which need not be a dual point of the variant. The problem must have the squared loss and no `offset`.

    Returns:
        A `Solution`. Its `coef` is atoms × signals, or has one entry per atom when X is 1-D.

    Raises:
        ConvergenceError: A group's gap is above `tol`. The error carries the best solution, and names any solver that
            failed.
        InputError: The problem is too large, the `solver` is not installed or does not take the program's cones, or the
            variant is not convex or is unbounded.
        InfeasibleError: No coefficients meet the constraint of the exact or bounded form, or the variant's constraints.
        MemoryError: A program does not fit in memory. The message says how much it needs.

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
    truncated = Truncated(problem)
    warn_if_unclear(truncated.unclear, stacklevel=4)
    with np.errstate(all="ignore"):  # A point that overflows is never the best, so it is discarded anyway.
        _check_program(truncated, lifted)
        if problem.loss == "squares":
            parts = _solve_squares(truncated, backends, lifted, tol)
        else:
            parts = _solve_loss(problem, backends, lifted, tol)

    solution = _joined(problem, [part for part, _ in parts])
    if not solution.gap <= tol:
        raise ConvergenceError(parts[np.argmax([part.gap for part, _ in parts])][1], solution)
    return solution


def _solve_squares(
    truncated: Truncated, backends: list[Backend], lifted: bool, tol: float
) -> list[tuple[Solution, str]]:
    """Each group's solution, with the error message to use if its gap is too large."""
    parts = []
    for g, signals in enumerate(members(truncated.problem.groups)):
        bounds = _solve_group(truncated, signals, backends, lifted, tol)
        if not bounds.is_attainable(tol):
            raise InfeasibleError(g, bounds.least_residual, truncated.problem.nonnegative)
        solution = bounds.solution()
        # The optimum was found, but rounding its coefficients put the gap above tol.
        if solution.gap > tol and bounds.is_settled(tol):
            closer = _solve_group(truncated, signals, backends, lifted, tol * CLOSER).solution()
            solution = min(solution, closer, key=lambda each: each.gap)
        parts.append((solution, _complaint(g, solution, bounds, backends, tol)))
    return parts


def _solve_loss(problem: Problem, backends: list[Backend], lifted: bool, tol: float) -> list[tuple[Solution, str]]:
    """As `_solve_squares`, for a loss other than squares."""

    def solve_model(model: Problem, model_tol: float) -> Solution:
        return _joined(model, [_solve_squares(Truncated(model), backends, lifted, model_tol)[0][0]])

    newton = NEWTON_METHODS[problem.loss]
    found = [newton(take(problem, signals=own)).solve(solve_model, tol) for own in members(problem.groups)]
    complaint = "Newton's method brought group {} to a relative gap of {:.2g}, not tol={:g}. Raise tol or lam."
    return [(solution, complaint.format(g, solution.gap, tol)) for g, solution in enumerate(found)]


def _check_program(truncated: Truncated, lifted: bool) -> None:
    """Step 3, on the first two groups. Two are enough to use every part of `formulate`, which joins the groups."""
    problem = truncated.problem
    signals = np.flatnonzero(problem.groups < 2)
    pair = take(problem, signals=signals) if problem.groups.max() > 1 else problem
    with warnings.catch_warnings():  # `solve` has given these warnings already.
        warnings.simplefilter("ignore", IllPosedWarning)
        warnings.simplefilter("ignore", CostWarning)
        pieces = _program.formulate(pair, lifted=lifted)
    require_consistent(pair, pieces, 0 if problem.lam else p_norm(truncated.outside[:, signals], 2))


def _solve_group(
    truncated: Truncated, signals: np.ndarray, backends: list[Backend], lifted: bool, tol: float
) -> Bounds:
    """The best bounds that can be found on one group's optimum.

    Under C ≥ 0, `Reduced` drops the sign constraints of unpenalised coefficients that are far from 0. If one of those
    coefficients comes out negative, the group is solved again with that constraint kept.
    """
    keeps_sign = np.zeros((len(truncated.atoms), len(signals)), bool)
    while True:
        bounds = Bounds(Reduced(truncated, signals, keeps_sign))
        is_attainable = bounds.is_attainable(tol)
        if is_attainable and not bounds.is_zero:
            _tighten(bounds, backends, lifted, tol)
            bounds.make_zeros_exact(tol)
        wrong_signs = bounds.reduced.wrong_signs(bounds.Y if is_attainable else bounds.closest) & ~keeps_sign
        if not wrong_signs.any():
            return bounds
        keeps_sign |= wrong_signs


def _tighten(bounds: Bounds, backends: list[Backend], lifted: bool, tol: float) -> None:
    """Solve one program after another, each in the units of the best point so far, until the gap is small."""
    reduced = bounds.reduced
    bounds.estimate()
    whole_programs = 0
    for atoms, backend in programs(bounds, backends, tol):
        # The part of X outside the range of D adds a constant to the objective. A large constant makes the relative gap
        # small even at a poor C, so it is counted only after two programs over all the atoms.
        if bounds.is_settled(tol, reduced.constant if whole_programs >= 2 else 0):
            break
        units = bounds.solver_units(attempt=whole_programs)
        if found := solve_scaled(reduced, units, atoms, backend, lifted):
            bounds.update(units, found, atoms)
        whole_programs += len(atoms) == len(bounds.Y)


def _complaint(g: int, solution: Solution, bounds: Bounds, backends: list[Backend], tol: float) -> str:
    """The message of the `ConvergenceError`, in case the gap of group g is too large."""
    if solution.gap == UNDERFLOW_GAP:
        return (
            f"The objective of group {g} underflows in double precision, so its gap cannot be measured. "
            "Scale X up, or use the exact form in place of a tiny lam."
        )
    missed = f"a relative gap of {solution.gap:.2g}, not tol={tol:g}"
    if bounds.is_settled(tol, bounds.reduced.constant):
        return (
            f"The optimum of group {g} was found, but its coefficients have {missed}, once they are rounded to "
            "double precision. Raise tol, subtract any large offset from X, or drop atoms that are nearly dependent."
        )
    solvers = " and ".join(sorted({backend.solver for backend in backends}))
    return f"With {solvers}, group {g} reached {missed}. Raise tol, or name another solver."


def _joined(problem: Problem, parts: list[Solution]) -> Solution:
    """The groups' solutions as one `Solution`, with the signals in the order of X."""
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

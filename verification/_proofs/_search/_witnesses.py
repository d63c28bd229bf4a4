"""Propose primal and dual points. They are only guesses until `Bounds` has repaired and evaluated them."""

import warnings
from collections.abc import Iterable, Iterator

import numpy as np
from flint import fmpq

from bgsc import ConvergenceError, IllPosedWarning, InfeasibleError, InputError, Problem
from bgsc.verification._proofs._bounds import Bounds
from bgsc.verification._proofs._group import Group
from bgsc.verification._proofs._penalty import ByBlock
from bgsc.verification._proofs._problem import PROVABLE_FIELDS, from_parts, to_parts
from bgsc.verification._proofs._rational import exact, floats, round_down, to_float, zeros
from bgsc.verification._proofs._repair import refit_unpenalised
from bgsc.verification._proofs._search._scaling import ScaledProgram, Witnesses

FAST_SOLVER_ENTRIES = 500  # of D. Below this the cone program takes less time than loading the fast solver.
MAX_CONE_PROGRAMS = 80  # each takes about ten digits off an upper bound that is far too high
FAST_TOL_RATIO = 1e-3  # the fast solver's tolerance, over the verdict's
SHRINKAGE = fmpq(1, 4)  # of a dual point that is tried again, in units of tol


def tighten(
    bounds: Bounds, duals: Iterable[np.ndarray], primals: Iterable[np.ndarray], *, cone_program: bool
) -> Iterator[None]:
    """Try one witness after another, the cheapest first. It yields between them, so that the caller can stop."""
    group = bounds.group
    yield
    for Theta in duals:
        yield from _try_dual(bounds, Theta)
    for C in primals:
        bounds.update_upper(group.with_intercept(C))
        yield
    if group.penalised or group.bound:
        yield from _try_dual(bounds, group.W * group.residual(bounds.best))
    unpenalised = refit_unpenalised(group, zeros(*bounds.C.shape))
    if group.is_feasible(unpenalised):
        bounds.update_upper(unpenalised)
        yield
        yield from _try_dual(bounds, group.W * group.residual(unpenalised))
    if group.dictionary.D.size > FAST_SOLVER_ENTRIES and (witnesses := _from_fast_solver(group, to_float(bounds.tol))):
        yield from _try_both(bounds, witnesses)
    if cone_program:
        yield from _tighten_by_cone_programs(bounds, as_large_as_best=False)
    if cone_program and group.problem.nonnegative:
        yield from _tighten_by_cone_programs(bounds, as_large_as_best=True)
        yield from _try_dual(bounds, group.W * group.least_residual)  # the limit as λ → 0, which floats do not resolve


def _try_dual(bounds: Bounds, Theta: np.ndarray, guesses: ByBlock | None = None) -> Iterator[None]:
    """A block with several terms may split the error in Θ onto its smallest one, which a slightly shorter Θ avoids.

    The dual is concave and 0 at 0, so shortening Θ by a share loses at most that share of its value.
    """
    bounds.update_lower(Theta, guesses)
    yield
    if not bounds.group.penalty.is_plain:
        factor = 1 - round_down(SHRINKAGE * bounds.tol, 4)
        bounds.update_lower(Theta * factor, {label: Z * factor for label, Z in (guesses or {}).items()})
        yield


def _try_both(bounds: Bounds, witnesses: Witnesses) -> Iterator[None]:
    yield from _try_dual(bounds, witnesses.Theta, witnesses.Z)
    bounds.update_upper(witnesses.C)
    yield
    if bounds.group.problem.nonnegative:  # then making Θ feasible depends on the best point
        yield from _try_dual(bounds, witnesses.Theta, witnesses.Z)


def _tighten_by_cone_programs(bounds: Bounds, *, as_large_as_best: bool) -> Iterator[None]:
    group = bounds.group
    for _ in range(MAX_CONE_PROGRAMS if group.dictionary.unit_cost_atoms.any() else 0):
        upper = bounds.upper
        yield from _try_both(bounds, ScaledProgram(group, bounds.best, upper, as_large_as_best).solve())
        if bounds.upper >= upper / 2:  # the next program would have the same scale
            return


def _from_fast_solver(group: Group, tol: float) -> Witnesses | None:
    """Its answer for the problem rounded to floats, if it has one."""
    from bgsc import fast  # slow to import, and small problems never need it

    parts = group.problem.parts
    D = from_parts(floats(group.dictionary.D[:, : len(group.penalty.labels) : parts]), parts)
    fields = {name: getattr(group.problem, name) for name in PROVABLE_FIELDS}
    fields.update(D=D, X=from_parts(floats(group.X), parts), groups="all", fit_weights=group.fit_weights)
    try:
        problem = Problem(**fields)
        with warnings.catch_warnings(action="ignore", category=IllPosedWarning), np.errstate(all="ignore"):
            solution = fast.solve(problem, tol=FAST_TOL_RATIO * tol)
    except ConvergenceError as error:
        solution = error.solution
    except (InputError, InfeasibleError):
        return None
    C, Theta = (exact(np.nan_to_num(to_parts(M, parts))) for M in (solution.coef, solution.dual))
    return Witnesses(group.with_intercept(C), Theta)

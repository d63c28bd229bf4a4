"""Propose primal and dual points. They are only guesses until `Bounds` has repaired and evaluated them."""

import warnings
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from flint import fmpq

from bgsc import ConvergenceError, IllPosedWarning, InfeasibleError, InputError, Problem
from bgsc.verification._proofs._bounds import Bounds
from bgsc.verification._proofs._cone_program import solve_sum_of_norms
from bgsc.verification._proofs._group import Group
from bgsc.verification._proofs._penalty import ByBlock
from bgsc.verification._proofs._problem import PROVABLE_FIELDS
from bgsc.verification._proofs._rational import (
    ONE,
    exact,
    floats,
    inner,
    norm,
    number,
    product,
    root,
    round_down,
    to_array,
    to_float,
    zeros,
)
from bgsc.verification._proofs._span import orthonormaliser

FAST_SOLVER_ENTRIES = 500  # of D. Below this the cone program takes less time than loading the fast solver.
MAX_CONE_PROGRAMS = 80  # each takes about ten digits off an upper bound that is far too high
FAST_TOL_RATIO = 1e-3  # the fast solver's tolerance, over the verdict's
UNATTAINED_GAP = fmpq(1, 2**64)  # if ε is exactly the least residual, the dual only tends to the optimum


class Witnesses(NamedTuple):
    C: np.ndarray
    Theta: np.ndarray
    Z: ByBlock | None = None


def tighten(
    bounds: Bounds, duals: Iterable[np.ndarray], primals: Iterable[np.ndarray], *, cone_program: bool
) -> Iterator[None]:
    """Try one witness after another, the cheapest first. It yields between them, so that the caller can stop."""
    group = bounds.group
    yield
    for Theta in duals:
        bounds.update_lower(Theta)
        yield
    for C in primals:
        bounds.update_upper(C)
        yield
    if group.penalised or group.bound:
        bounds.update_lower(group.residual(bounds.best))
        yield
    unpenalised = group.dictionary.refit_free(zeros(*bounds.C.shape), group.X)
    if group.is_feasible(unpenalised):
        bounds.update_upper(unpenalised)
        yield
        bounds.update_lower(group.residual(unpenalised))
        yield
    if group.dictionary.D.size > FAST_SOLVER_ENTRIES and (witnesses := _from_fast_solver(group, to_float(bounds.tol))):
        bounds.update_lower(witnesses.Theta)
        yield
        bounds.update_upper(witnesses.C)
        yield
    if cone_program:
        yield from _tighten_by_cone_programs(bounds)


def _tighten_by_cone_programs(bounds: Bounds) -> Iterator[None]:
    group = bounds.group
    for _ in range(MAX_CONE_PROGRAMS if group.dictionary.unit_cost_atoms.any() else 0):
        upper = bounds.upper
        witnesses = _from_cone_program(group, upper)
        bounds.update_lower(witnesses.Theta, witnesses.Z)
        yield
        bounds.update_upper(witnesses.C)
        yield
        if bounds.upper >= upper / 2:  # the next program would have the same scale
            return


def _from_fast_solver(group: Group, tol: float) -> Witnesses | None:
    """Its answer for the problem rounded to floats, if it has one."""
    from bgsc import fast  # slow to import, and small problems never need it

    fields = {name: getattr(group.problem, name) for name in PROVABLE_FIELDS}
    fields.update(D=floats(group.dictionary.D), X=floats(group.X), groups="all")
    try:
        problem = Problem(**fields)
        with warnings.catch_warnings(action="ignore", category=IllPosedWarning), np.errstate(all="ignore"):
            solution = fast.solve(problem, tol=FAST_TOL_RATIO * tol)
    except ConvergenceError as error:
        solution = error.solution
    except (InputError, InfeasibleError):
        return None
    return Witnesses(exact(np.nan_to_num(solution.coef)), exact(np.nan_to_num(solution.dual)))


def _from_cone_program(group: Group, upper: fmpq) -> Witnesses:
    """Points whose errors are about 1e-10 of `upper`, a positive bound on the optimum, whatever the conditioning.

    The unpenalised atoms and the part of X outside the range are removed. The unknowns are the unit-cost coordinates Y
    and the residual R, each in units of the most that it can be at the optimum. The equations AY + R = X are then made
    orthonormal. All of that is exact, so floating point sees only a problem in which everything is of order 1.
    """
    dictionary = group.dictionary
    blocks = group.penalty.blocks
    E = dictionary.range
    Y_unit = round_down(upper / number(group.problem.lam or 1))
    R_unit = round_down(root(upper if group.penalised else group.squared_slack).low)
    equations = product(E.transpose, dictionary.free_span.project_off(dictionary.unit_cost_atoms)) * Y_unit
    if R_unit:
        equations = np.hstack([equations, to_array(E.gram) * R_unit])
    W, orthonormal = orthonormaliser(equations.T)
    solution = solve_sum_of_norms(
        orthonormal.T,
        floats(product(W.T, E.transpose, dictionary.free_span.project_off(group.X))),
        [block.unit_cost[1] for block in blocks],
        group.problem.p,
        penalised=group.penalised,
    )

    C = dictionary.coefficients(exact(solution.Y) * Y_unit)
    if R_unit:
        # A large atom turns a small error in Y into a large residual, so Y is corrected to give the solver's own R.
        error = group.residual(C) - product(E.basis, exact(solution.R) * R_unit)
        C = C + dictionary.ridge_step(dictionary.ridge_multiplier(error, round_down(R_unit / Y_unit) ** 2))
    Theta_unit = round_down(upper)
    Theta = dictionary.free_span.project_off(product(E.basis, W, exact(solution.multiplier) * Theta_unit))
    Z = {block.label: exact(Z) * block.cost for block, Z in zip(blocks, solution.subgradients, strict=True)}
    return Witnesses(C, Theta + group.outside * _outside_multiple(group, Theta, upper), Z)


def _outside_multiple(group: Group, Theta: np.ndarray, upper: fmpq) -> fmpq:
    """The best multiple of the part of X outside the range, to add to a Θ within the range."""
    if not group.bound:
        return ONE
    if group.squared_slack:
        return round_down(norm(Theta).high / root(group.squared_slack).high)
    return round_down(inner(Theta, Theta) / (UNATTAINED_GAP * upper))

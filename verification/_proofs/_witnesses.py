"""Propose primal and dual points. They are only guesses until `Bounds` has repaired and evaluated them."""

import warnings
from typing import NamedTuple

import numpy as np
from flint import fmpq

from bgsc import ConvergenceError, IllPosedWarning, InfeasibleError, InputError, Problem
from bgsc.verification._proofs._cone_program import solve_sum_of_norms
from bgsc.verification._proofs._group import Group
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
)
from bgsc.verification._proofs._span import orthonormaliser

FAST_TOL_RATIO = 1e-3  # the fast solver's tolerance, over the verdict's
UNATTAINED_GAP = fmpq(1, 2**64)  # if ε is exactly the least residual, the dual only tends to the optimum


class Witnesses(NamedTuple):
    C: np.ndarray
    Theta: np.ndarray
    Z: dict[int, np.ndarray] | None = None


def from_fast_solver(group: Group, tol: float) -> Witnesses | None:
    """Its answer for the problem rounded to floats, if it has one."""
    from bgsc import fast  # slow to import, and small problems never need it

    options = {name: getattr(group.problem, name) for name in ("lam", "max_residual", "p", "reconstructed", "weights")}
    try:
        problem = Problem(
            floats(group.dictionary.D), floats(group.X), blocks=group.problem.blocks, groups="all", **options
        )
        with warnings.catch_warnings(action="ignore", category=IllPosedWarning), np.errstate(all="ignore"):
            solution = fast.solve(problem, tol=FAST_TOL_RATIO * tol)
    except ConvergenceError as error:
        solution = error.solution
    except (InputError, InfeasibleError):
        return None
    return Witnesses(exact(np.nan_to_num(solution.coef)), exact(np.nan_to_num(solution.dual)))


def from_cone_program(group: Group, upper: fmpq) -> Witnesses:
    """Points whose errors are about 1e-10 of `upper`, a positive bound on the optimum, whatever the conditioning.

    The unpenalised atoms and the part of X outside the range are removed. The unknowns are the unit-cost coordinates Y
    and the residual R, each in units of the most that it can be at the optimum. The equations AY + R = X are then made
    orthonormal. All of that is exact, so floating point sees only a problem in which everything is of order 1.
    """
    dictionary, E = group.dictionary, group.dictionary.range
    Y_unit = round_down(upper / number(group.problem.lam or 1))
    R_unit = round_down(root(upper if group.penalised else group.squared_slack).low)
    equations = product(E.transpose, dictionary.free_span.project_off(dictionary.unit_cost_atoms)) * Y_unit
    if R_unit:
        equations = np.hstack([equations, to_array(E.gram) * R_unit])
    W, orthonormal = orthonormaliser(equations.T)
    solution = solve_sum_of_norms(
        orthonormal.T,
        floats(product(W.T, E.transpose, dictionary.free_span.project_off(group.X))),
        [block.unit_cost[1] for block in dictionary.blocks],
        group.problem.p,
        penalised=group.penalised,
    )

    C = dictionary.coefficients(exact(solution.Y) * Y_unit)
    if R_unit:
        # A large atom turns a small error in Y into a large residual, so Y is corrected to give the solver's own R.
        error = group.residual(C) - product(E.basis, exact(solution.R) * R_unit)
        C = C + dictionary.ridge_step(dictionary.ridge_multiplier(error, round_down(R_unit / Y_unit) ** 2))
    unit = round_down(upper)
    Theta = dictionary.free_span.project_off(product(E.basis, W, exact(solution.multiplier) * unit))
    Z = {block.label: exact(Z) * block.cost for block, Z in zip(dictionary.blocks, solution.subgradients, strict=True)}
    return Witnesses(C, Theta + group.outside * _outside_multiple(group, Theta, upper), Z)


def _outside_multiple(group: Group, Theta: np.ndarray, upper: fmpq) -> fmpq:
    """The best multiple of the part of X outside the range, to add to a Θ within the range."""
    if not group.bound:
        return ONE
    if group.squared_slack:
        return round_down(norm(Theta).high / root(group.squared_slack).high)
    return round_down(inner(Theta, Theta) / (UNATTAINED_GAP * upper))

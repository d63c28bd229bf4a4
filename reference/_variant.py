"""A user's variant: a function from a problem and its pieces to a CVXPY problem."""

from collections.abc import Callable
from typing import NamedTuple

import cvxpy as cp
import numpy as np

from bgsc._errors import InfeasibleError, InputError
from bgsc._problem import Problem
from bgsc.reference._cut._cut import Cut
from bgsc.reference._program import Formulation, program
from bgsc.reference._supported import require_supported

Variant = Callable[[Problem, Formulation], cp.Problem]


class VariantError(InputError):
    """The variant does not state a convex minimisation over the coefficients."""


class UnboundedVariant(InputError):
    """The variant's objective has no lower bound."""


class InfeasibleVariant(InfeasibleError):
    """No coefficients meet the variant's constraints. It is one program, so it has no group or least residual."""

    def __str__(self) -> str:
        return "The variant is infeasible on this problem: no coefficients meet all of its constraints."


class Stated(NamedTuple):
    """A variant's program, and the pieces that it was given.

    Attributes:
        is_cut: Whether atoms that cost nothing were cut to their numerical rank, as in `formulate`.
        is_projected: Whether DC = X is asked only within the numerical range of D.
        is_unclear: Whether another rank would do as well for either.
    """

    problem: Problem
    pieces: Formulation
    program: cp.Problem
    is_cut: bool = False
    is_projected: bool = False
    is_unclear: bool = False

    @property
    def fits(self) -> list[cp.Constraint]:
        """The pieces' constraints on the residual. They come first: one for each group if the residual is bounded."""
        problem = self.problem
        return self.pieces.constraints[: problem.groups.max() + 1 if problem.max_residual else int(not problem.lam)]

    def is_fit(self, constraint: cp.Constraint) -> bool:
        return any(constraint is fit for fit in self.fits)


def state(problem: Problem, variant: Variant, *, lifted: bool = False) -> Stated:
    """The variant of the program that the reference solves."""
    require_supported(problem)
    cut = Cut(problem)
    is_projected = not (problem.lam or problem.max_residual or cut.spans_everything)
    project = cut.coordinates if is_projected else lambda R: R
    pieces = program(problem, cut.D, lifted, project)
    is_cut = not np.array_equal(cut.D, problem.D)
    return Stated(problem, pieces, _called(variant, problem, pieces), is_cut, is_projected, cut.unclear)


def state_as_given(problem: Problem, variant: Variant) -> Stated:
    """The variant over the user's own D and X, with nothing cut or projected."""
    pieces = program(problem, problem.D, lifted=False, project=lambda R: R)
    return Stated(problem, pieces, _called(variant, problem, pieces))


def _called(variant: Variant, problem: Problem, pieces: Formulation) -> cp.Problem:
    if not callable(variant):
        raise VariantError(f"variant must be a function of a problem and its pieces, not {type(variant).__name__}.")
    try:
        result = variant(problem, pieces)
    except Exception as error:
        raise VariantError(f"The variant raised {type(error).__name__}: {error}") from error
    if not isinstance(result, cp.Problem):
        raise VariantError(
            f"The variant returned {type(result).__name__}. It must return a cvxpy.Problem, such as "
            "cp.Problem(cp.Minimize(pieces.objective), pieces.constraints)."
        )
    if isinstance(result.objective, cp.Maximize):
        raise VariantError("The variant maximises. Minimise the negative of its objective instead.")
    if not {variable.id for variable in pieces.coef.variables()} & {variable.id for variable in result.variables()}:
        raise VariantError("The variant ignores pieces.coef. Build it on the pieces, and not on a new cp.Variable.")
    if unset := [parameter.name() for parameter in result.parameters() if parameter.value is None]:
        raise VariantError(f"The variant's parameter {unset[0]} has no value.")
    _require_convex(result)
    return result


def _require_convex(result: cp.Problem) -> None:
    if result.is_mixed_integer():
        raise VariantError("The variant is not convex: it has integer or boolean variables.")
    if not result.objective.is_dcp():
        raise VariantError("The variant's objective is not convex, or CVXPY's rules (DCP) cannot show that it is.")
    for number, constraint in enumerate(result.constraints, 1):
        if not constraint.is_dcp():
            raise VariantError(
                f"The variant's constraint {number} is not convex, or CVXPY's rules (DCP) cannot show that it is."
            )

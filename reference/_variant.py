"""A user's variant: a function from a problem and its pieces to a CVXPY problem."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from bgsc._errors import InfeasibleError, InputError
from bgsc._fields import require_known
from bgsc._problem import Problem
from bgsc.reference._complex import constant
from bgsc.reference._cut._cut import Cut
from bgsc.reference._origin import Origin, from_origin, origin_of
from bgsc.reference._program import Formulation, program
from bgsc.reference._supported import KNOWN_FIELDS, require_supported
from bgsc.reference._written._errors import ModelError
from bgsc.reference._written._program import Written

Variant = Callable[[Problem, Formulation], cp.Problem]


class UnboundedVariant(InputError):
    """The variant's objective has no lower bound."""


class InfeasibleVariant(InfeasibleError):
    """No coefficients meet the variant's constraints. It is one program, so it has no group or least residual."""

    def __str__(self) -> str:
        return "The variant is infeasible on this problem: no coefficients meet all of its constraints."


@dataclass(frozen=True, eq=False)
class Stated:
    """A variant's program, and the pieces that it was given.

    Attributes:
        written: The program's private copy, whose z begins with the coefficients and the intercept, less `origin`.
        coef: The place in z of each coefficient, atoms × signals. A complex one has two, side by side.
        intercept: The same for μ, in one row for each signal. It has no columns if the problem has none.
        is_cut: Whether atoms that cost nothing were cut to their numerical rank, as in `formulate`.
        is_projected: Whether DC = X is asked only within the numerical range of D.
        is_unclear: Whether another rank would do as well for either.
    """

    problem: Problem
    pieces: Formulation
    program: cp.Problem
    written: Written
    origin: Origin
    coef: np.ndarray
    intercept: np.ndarray
    is_cut: bool = False
    is_projected: bool = False
    is_unclear: bool = False

    @property
    def fits(self) -> list[cp.Constraint]:
        """The pieces' constraints on the residual. They come first: one for each group if the residual is bounded."""
        problem = self.problem
        return self.pieces.constraints[: problem.groups.max() + 1 if problem.max_residual else int(not problem.lam)]

    def numbers(self, C: np.ndarray, mu: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The places in z that hold an answer, and its numbers there."""
        dtype, origin = self.origin.C.dtype, self.origin
        given = [(self.coef, C.reshape(origin.C.shape) - origin.C)]
        if mu is not None and self.problem.intercept:
            given.append((self.intercept, np.ravel(mu) - origin.mu))
        places = np.concatenate([own.ravel() for own, _ in given])
        return places, np.concatenate([_to_parts(M.ravel().astype(dtype)) for _, M in given])

    def answer(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """C, atoms × signals, and μ."""
        C, mu = (np.ascontiguousarray(z[own]).view(self.origin.C.dtype) for own in (self.coef, self.intercept))
        return self.origin.C + C, self.origin.mu + mu.sum(axis=1)


def state(problem: Problem, variant: Variant, *, lifted: bool = False) -> Stated:
    """The variant of the program that the reference solves."""
    require_supported(problem)
    require_known(problem, set(KNOWN_FIELDS) - {"loss", "offset"}, "A variant", "State it in the variant itself.")
    cut = Cut(problem)
    is_projected = not (problem.lam or problem.max_residual or cut.spans_everything)
    project = cut.coordinates if is_projected else lambda R: R
    stated = _stated(problem, variant, cut.D, origin_of(problem, cut.D), lifted, project)
    is_cut = not np.array_equal(cut.D, problem.D)
    return replace(stated, is_cut=is_cut, is_projected=is_projected, is_unclear=cut.unclear)


def state_as_given(stated: Stated, variant: Variant) -> Stated:
    """The same over the user's own D, with nothing cut or projected."""
    return _stated(stated.problem, variant, stated.problem.D, stated.origin, lifted=False, project=lambda R: R)


def _stated(
    problem: Problem, variant: Variant, D: np.ndarray, origin: Origin, lifted: bool, project: Callable
) -> Stated:
    pieces = program(from_origin(problem, D, origin), D, lifted, project)
    coef, intercept = pieces.coef, pieces.intercept
    if origin.C.any():
        pieces = replace(pieces, coef=coef + constant(origin.C.reshape(coef.shape)))
    if origin.mu.any():
        pieces = replace(pieces, intercept=intercept + constant(origin.mu.reshape(intercept.shape)))
    result = _called(variant, problem, pieces)
    written = Written(result, "variant", first=coef.variables() + intercept.variables())
    intercept_places = written.places(intercept.variables()).reshape(-1, len(problem.groups)).T
    return Stated(problem, pieces, result, written, origin, _places(written, coef), intercept_places)


def _places(written: Written, coef: cp.Expression) -> np.ndarray:
    """Give each entry of a variable its place in z as its value, and see where the numbers land."""
    numbered = {
        id(variable): cp.Constant(written.places([variable]).reshape(variable.shape, order="F"))
        for variable in coef.variables()
    }
    places = _substituted(coef, numbered).value.astype(complex if coef.is_complex() else float)
    return np.rint(_to_parts(places.reshape(len(places), -1))).astype(int)


def _substituted(expression: Any, leaves: dict[int, cp.Constant]) -> Any:
    if not expression.args:
        return leaves.get(id(expression), expression)
    return expression.copy([_substituted(argument, leaves) for argument in expression.args])


def _to_parts(M: np.ndarray) -> np.ndarray:
    """With the real and imaginary parts of each complex entry side by side."""
    return np.ascontiguousarray(M).view(float)


def _called(variant: Variant, problem: Problem, pieces: Formulation) -> cp.Problem:
    """It gets a list of constraints of its own, which it may add to."""
    if not callable(variant):
        raise ModelError(f"variant must be a function of a problem and its pieces, not {type(variant).__name__}.")
    try:
        result = variant(problem, replace(pieces, constraints=list(pieces.constraints)))
    except Exception as error:
        raise ModelError(f"The variant raised {type(error).__name__}: {error}") from error
    if not isinstance(result, cp.Problem):
        raise ModelError(
            f"The variant returned {type(result).__name__}. It must return a cvxpy.Problem, such as "
            "cp.Problem(cp.Minimize(pieces.objective), pieces.constraints)."
        )
    if isinstance(result.objective, cp.Maximize):
        raise ModelError("The variant maximises. Minimise the negative of its objective instead.")
    if not {variable.id for variable in pieces.coef.variables()} & {variable.id for variable in result.variables()}:
        raise ModelError("The variant ignores pieces.coef. Build it on the pieces, and not on a new cp.Variable.")
    return result

"""A user's variant: a function that takes a `Problem` and its `Formulation` (the pieces), and returns a CVXPY problem.

`state` calls the function, and records where C and μ are among the variables of the program that it returns.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from bgsc._errors import InfeasibleError, InputError
from bgsc._fields import require_known
from bgsc._problem import Problem
from bgsc.reference._complex import constant
from bgsc.reference._origin import Origin, from_origin, origin_of
from bgsc.reference._program import Formulation, program
from bgsc.reference._supported import SQUARES_FIELDS, require_supported
from bgsc.reference._truncation._truncated import Truncated
from bgsc.reference._written._errors import ModelError
from bgsc.reference._written._program import Written

Variant = Callable[[Problem, Formulation], cp.Problem]


class UnboundedVariant(InputError):
    """The variant's objective has no lower bound."""


class InfeasibleVariant(InfeasibleError):
    """No coefficients meet the variant's constraints. Unlike its parent, it names no group and no least residual."""

    def __str__(self) -> str:
        return (
            "The variant is infeasible on this problem: no coefficients meet all of its constraints. "
            "Loosen or remove a constraint."
        )


@dataclass(frozen=True, eq=False)
class Stated:
    """The program that a variant returned, and the pieces that the variant was given.

    Attributes:
        written: A private copy of the program, over one real vector z. The first entries of z are the coefficients and
            the intercept, minus `origin`.
        origin: A large unpenalised fit that was subtracted from X, or zero.
        coef: The index in z of each coefficient, atoms × signals. A complex coefficient has two, side by side.
        intercept: The indices in z of μ, with one row per signal. It has no columns if there is no intercept.
        is_truncated: Whether rank truncation changed D. As in `formulate`, it applies to the unpenalised atoms and the
            reconstructed blocks.
        is_projected: Whether DC = X is required only within the numerical range of D.
        is_unclear: Whether the numerical rank was unclear in either of those two steps.
    """

    problem: Problem
    pieces: Formulation
    program: cp.Problem
    written: Written
    origin: Origin
    coef: np.ndarray
    intercept: np.ndarray
    is_truncated: bool = False
    is_projected: bool = False
    is_unclear: bool = False

    @property
    def fits(self) -> list[cp.Constraint]:
        """The constraints on the residual, which come first in the pieces. The bounded form has one for each group."""
        problem = self.problem
        return self.pieces.constraints[: problem.groups.max() + 1 if problem.max_residual else int(not problem.lam)]

    def numbers(self, C: np.ndarray, mu: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The indices in z that hold the answer (C, μ), and the values that z has there."""
        dtype, origin = self.origin.C.dtype, self.origin
        given = [(self.coef, C.reshape(origin.C.shape) - origin.C)]
        if mu is not None and self.problem.intercept:
            given.append((self.intercept, np.ravel(mu) - origin.mu))
        places = np.concatenate([own.ravel() for own, _ in given])
        return places, np.concatenate([_to_parts(M.ravel().astype(dtype)) for _, M in given])

    def answer(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The C (atoms × signals) and the μ that z holds."""
        C, mu = (np.ascontiguousarray(z[own]).view(self.origin.C.dtype) for own in (self.coef, self.intercept))
        return self.origin.C + C, self.origin.mu + mu.sum(axis=1)


def state(problem: Problem, variant: Variant, *, lifted: bool = False) -> Stated:
    """Call the variant on the pieces that the reference would solve, which have the rank truncated."""
    require_supported(problem)
    require_known(problem, SQUARES_FIELDS, "A variant", "Put it in the variant's own objective.")
    truncated = Truncated(problem)
    is_projected = not (problem.lam or problem.max_residual or truncated.spans_everything)
    project = truncated.coordinates if is_projected else lambda R: R
    stated = _stated(problem, variant, truncated.D, origin_of(problem, truncated.D), lifted, project)
    is_truncated = not np.array_equal(truncated.D, problem.D)
    return replace(stated, is_truncated=is_truncated, is_projected=is_projected, is_unclear=truncated.unclear)


def state_as_given(stated: Stated, variant: Variant) -> Stated:
    """Call the variant again, on the user's own D, with no rank truncation and no projection."""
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
    """The index in z of each entry of `coef`.

    It is found by evaluating `coef` with each variable set to its own indices.
    """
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
    """M as real numbers, with the real and imaginary parts of each complex entry side by side."""
    return np.ascontiguousarray(M).view(float)


def _called(variant: Variant, problem: Problem, pieces: Formulation) -> cp.Problem:
    """Call the variant, and check its result.

    The variant gets a copy of the list of constraints, which it may extend.
    """
    if not callable(variant):
        raise ModelError(f"variant must be a function of a problem and its pieces, not {type(variant).__name__}.")
    try:
        result = variant(problem, replace(pieces, constraints=list(pieces.constraints)))
    except Exception as error:
        hint = (
            ". The problem has no params: give params=." if isinstance(error, KeyError) and not problem.params else ""
        )
        raise ModelError(f"The variant raised {type(error).__name__}: {error}{hint}") from error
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

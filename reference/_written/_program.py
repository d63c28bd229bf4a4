"""A private copy of a user's convex program. It minimises over one vector z of real numbers, and has no parameters.

Solving or evaluating the copy leaves the user's variables as they are.
"""

from collections.abc import Iterable
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.quad_form import QuadForm
from cvxpy.transforms.indicator import indicator
from cvxpy.transforms.partial_optimize import PartialProblem

from bgsc.reference._complex import constant
from bgsc.reference._written._approximations import approximated
from bgsc.reference._written._errors import ModelError, quoted
from bgsc.reference._written._quadratic import balanced_quad_form
from bgsc.reference._written._unknown import Unknown, value_of

NOT_CONVEX = "is not convex, or CVXPY's rules (DCP) cannot show that it is"
SINGULAR = "The matrix of a quad_form is semidefinite only to within rounding, and was taken to be so."


class Written:
    """`noun` is what messages call the program. The numbers of the variables that are given as `first` begin z.

    Attributes:
        sign: −1 if the user maximises. `objective` is this times the user's.
        constraints: The user's, in their order, and then those of attributes, indicators and partial problems.
        names: For a message about each constraint, its place and the user's own object.
        unknowns: By the id of the user's variable, in the order of z.
        inner: The ids of those that a partial problem minimises over, which are no part of an answer.
        variables: The copy's own, in that order.
        caveats: A sentence for each way in which CVXPY's program is not the one that was meant.
    """

    def __init__(self, program: cp.Problem, noun: str, first: Iterable[cp.Variable] = ()) -> None:
        self.noun = noun
        self.unknowns: dict[int, Unknown] = {}
        self._copies: dict[int, tuple[Any, Any]] = {}  # Each node is kept too, so that its id stays its own.
        self._implied: list[tuple[str, Any]] = []
        self._is_singular = False
        self.inner: set[int] = set()
        for variable in first:
            self._copy(variable)
        self.sign = -1 if isinstance(program.objective, cp.Maximize) else 1
        objective = self._copy(program.objective.expr)
        self.objective = objective if self.sign > 0 else -objective
        self.names = [(f"constraint {number}", each) for number, each in enumerate(program.constraints, 1)]
        self.constraints = [self._copy(each) for each in program.constraints]
        while self._implied:
            self.names.append(self._implied.pop(0))
            self.constraints.append(self._copy(self.names[-1][1]))
        self._require_convex(program)

        self.variables = [part.numbers for unknown in self.unknowns.values() for part in unknown.parts]
        self.size = sum(variable.size for variable in self.variables)
        names = approximated(node for node, _ in self._copies.values())
        self.caveats = [f"CVXPY approximates {name}, and the verdict is about that approximation." for name in names]
        self.caveats += [SINGULAR] * self._is_singular

    def places(self, variables: Iterable[cp.Variable]) -> np.ndarray:
        """Where z holds these variables of the user's, one after another."""
        ends = dict(zip(self.unknowns, np.cumsum([each.size for each in self.unknowns.values()]), strict=True))
        ranges = [np.arange(ends[each.id] - self.unknowns[each.id].size, ends[each.id]) for each in variables]
        return np.concatenate([*ranges, np.zeros(0, int)])

    def values(self, z: np.ndarray) -> dict[int, np.ndarray]:
        """That of each of the user's variables, by its id."""
        parts = np.split(z, np.cumsum([each.size for each in self.unknowns.values()]))
        return {key: each.to_value(part) for (key, each), part in zip(self.unknowns.items(), parts, strict=False)}

    def move_to(self, z: np.ndarray) -> None:
        """The copy's expressions then have their values at z."""
        parts = np.split(z, np.cumsum([variable.size for variable in self.variables]))
        for variable, part in zip(self.variables, parts, strict=False):
            variable.save_value(part.reshape(variable.shape, order="F"))

    def name(self, index: int) -> str:
        place, constraint = self.names[index]
        return f"{place}, {quoted(constraint)},"

    def _copy(self, node: Any) -> Any:
        if id(node) not in self._copies:
            self._copies[id(node)] = node, self._new(node)
        return self._copies[id(node)][1]

    def _new(self, node: Any) -> Any:
        if isinstance(node, cp.Variable):
            return self._unknown(node)
        if isinstance(node, cp.Constant | cp.Parameter):
            return self._constant(node)
        if isinstance(node, cp.FiniteSet):
            raise ModelError(f"The {self.noun} is not convex: it has a FiniteSet. Replace that by an interval.")
        if isinstance(node, indicator):
            self._implied += [("an indicator's constraint", each) for each in node.args]
            return cp.Constant(0.0)
        if isinstance(node, PartialProblem):  # Its own variables join the program's.
            inner: Any = node.args[0]
            self.inner |= {each.id for each in inner.variables()} - {each.id for each in node.dont_opt_vars}
            self._implied += [("a partial problem's constraint", each) for each in inner.constraints]
            return self._copy(inner.objective.expr)
        arguments = [self._copy(argument) for argument in node.args]
        if isinstance(node, QuadForm):
            return self._quad_form(node, *arguments)
        if type(node).__module__.endswith(".perspective"):  # Its first argument must be a variable with a sign.
            arguments[0] = cp.Variable(node.args[0].shape, nonneg=True)
            self._copies[id(arguments[0])] = arguments[0], arguments[0]
            self._implied.append(("a perspective's scale", arguments[0] == node.args[0]))
        return node.copy(arguments)

    def _unknown(self, variable: cp.Variable) -> cp.Expression:
        if variable.attributes["boolean"] or variable.attributes["integer"]:
            raise ModelError(f"The {self.noun} is not convex: it has integer or boolean variables. Make them real.")
        self.unknowns[variable.id] = unknown = Unknown(variable)
        self._implied += [(f"an attribute of {variable.name()}", each) for each in variable.domain]
        return unknown.expression

    def _constant(self, leaf: Any) -> cp.Expression:
        value = leaf.value if isinstance(leaf, cp.Constant) else value_of(leaf)
        if value is None:
            raise ModelError(f"The {self.noun}'s parameter {leaf.name()} has no value. Set its .value first.")
        return constant(value.copy() if hasattr(value, "copy") else value)

    def _quad_form(self, node: QuadForm, x: cp.Expression, P: cp.Expression) -> cp.Expression:
        balanced = balanced_quad_form(x, P.value)
        if balanced is None:
            raise ModelError(f"The {self.noun} is not convex: the matrix of {quoted(node)} is indefinite.")
        self._is_singular |= not balanced.is_clear
        return cp.reshape(balanced.expression, node.shape, order="F") if node.shape else balanced.expression

    def _require_convex(self, program: cp.Problem) -> None:
        """The copy has lost the curvature of any indicator or partial problem, so that is tested in the original."""
        is_inlined = any(isinstance(node, indicator | PartialProblem) for node, _ in self._copies.values())
        if is_inlined and not program.is_dcp():
            raise ModelError(f"The {self.noun} {NOT_CONVEX}.")
        if not self.objective.is_convex():
            curvature = NOT_CONVEX if self.sign > 0 else NOT_CONVEX.replace("convex", "concave")
            raise ModelError(f"The {self.noun}'s objective {curvature}.")
        for (place, _), constraint in zip(self.names, self.constraints, strict=True):
            if not constraint.is_dcp():
                raise ModelError(f"The {self.noun}'s {place} {NOT_CONVEX}.")

"""A variant with constraints left out, which is what a solver that forgets them solves."""

import cvxpy as cp

from bgsc import Problem
from bgsc.reference._program import Formulation, formulate
from bgsc.reference._variant import Variant
from bgsc.reference._written._errors import quoted


def relaxations(variant: Variant, problem: Problem) -> dict[str, Variant]:
    """The variant without each constraint that it adds to this problem, and without all, under a description."""
    _, constraints = _with_own_constraints(variant, problem, formulate(problem))
    relaxed = {}
    for i, constraint in enumerate(constraints):
        relaxed[f"the variant without its constraint {i + 1}, {quoted(constraint)}"] = _without(
            variant, slice(i, i + 1)
        )
    if constraints:  # A larger problem may have more, such as one for each block.
        relaxed["the variant without any of its constraints"] = _without(variant, slice(None))
    return relaxed


def _without(variant: Variant, which: slice) -> Variant:
    def relaxed(problem: Problem, pieces: Formulation) -> cp.Problem:
        program, constraints = _with_own_constraints(variant, problem, pieces)
        dropped = {constraint.id for constraint in constraints[which]}
        return cp.Problem(program.objective, [kept for kept in program.constraints if kept.id not in dropped])

    return relaxed


def _with_own_constraints(
    variant: Variant, problem: Problem, pieces: Formulation
) -> tuple[cp.Problem, list[cp.Constraint]]:
    """The variant's program, and those of its constraints that it was not given."""
    given = {constraint.id for constraint in pieces.constraints}  # first, as the variant may append to the list
    program = variant(problem, pieces)
    return program, [constraint for constraint in program.constraints if constraint.id not in given]

"""A problem with some attributes changed, for the transforms that lead from one problem to another."""

from copy import copy
from typing import Any

from bgsc._problem import Problem


def restated(problem: Problem, **fields: Any) -> Problem:
    """With these normalised attributes. Unlike `replace` it keeps the precision in which the data were given."""
    changed = copy(problem)
    D = fields.pop("D") if "D" in fields else problem.D if problem._is_sparse else problem._D
    if D is not problem._D:
        vars(changed).pop("D", None)
    vars(changed).update(fields, _D=D)
    return changed

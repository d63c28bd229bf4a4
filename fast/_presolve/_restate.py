"""A problem with some attributes changed, for the transforms that lead from one problem to another."""

from copy import copy
from typing import Any

from bgsc._problem import Problem


def restated(problem: Problem, **fields: Any) -> Problem:
    """With these normalised attributes. Unlike `replace` it keeps the precision in which the data were given."""
    changed = copy(problem)
    vars(changed).update(fields)
    vars(changed)["_D"] = changed.D
    return changed

"""Smaller problems cut out of a given one, which are the steps by which a failure shrinks."""

from collections.abc import Iterator

import numpy as np

from bgsc import ConvergenceError, InfeasibleError, Problem, fast
from bgsc._problem import take
from bgsc.verification._generate._spec import NARROWING

FEASIBILITY_TOL = (
    1e-10  # of ‖X‖, and far inside any solver's tol, so that no solver is blamed for an infeasible problem
)


def removable_parts(supports: frozenset[str]) -> list[str]:
    """What may be cut out, in the order in which to try. Cutting out atoms would make blocks uneven."""
    parts = ["groups", "signals", "blocks", "rows"]
    return parts if supports & NARROWING else [*parts, "atoms"]


def subproblems(problem: Problem, part: str) -> Iterator[Problem]:
    """The feasible problems that keep either half of the part, or all but its last or its first."""
    n, m = problem.D.shape
    axis, labels = {
        "groups": ("signals", problem.groups),
        "signals": ("signals", np.arange(len(problem.groups))),
        "blocks": ("atoms", problem.blocks),
        "rows": ("rows", np.arange(n)),
        "atoms": ("atoms", np.arange(m)),
    }[part]
    count = labels.max() + 1
    if count == 1:
        return
    ranges = [(0, count // 2), (count // 2, count), (0, count - 1), (1, count)]
    for low, high in dict.fromkeys(ranges):
        kept = np.flatnonzero((low <= labels) & (labels < high))
        smaller = take(problem, **{axis: kept})
        if _is_feasible(smaller):
            yield smaller


def _is_feasible(problem: Problem) -> bool:
    """The fast solver decides that before it iterates, and the penalty's p has no part in it."""
    if problem.form == "penalised":
        return True
    try:
        fast.solve(problem.replace(p=2), tol=FEASIBILITY_TOL, max_iter=1)
    except InfeasibleError:
        return False
    except ConvergenceError:
        pass
    return True

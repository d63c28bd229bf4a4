"""Smaller versions of a given problem. They are the steps by which a failure is shrunk."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from bgsc import InputError, Problem
from bgsc._problem import posed, take, weights_by_entry
from bgsc.verification._generate._further import without, words_of
from bgsc.verification._generate._least_squares import group_norms, least_residual, weighted_signals
from bgsc.verification._generate._levels import usable_atoms
from bgsc.verification._generate._spec import EQUAL_BLOCKS

FEASIBILITY_TOL = 1e-13  # of ‖X‖: the rounding of a projection, so that no solver is blamed for an infeasible problem


def removable_parts(supports: frozenset[str]) -> list[str]:
    """What may be removed, in the order in which to try. Removing atoms would make blocks uneven."""
    parts = ["groups", "signals", "blocks"] + ["rows"] * ("only-identity" not in supports)
    return parts if supports & EQUAL_BLOCKS else [*parts, "atoms"]


def subproblems(problem: Problem, part: str, is_identity: bool = False) -> Iterator[Problem]:
    """The feasible problems that keep either half of the part, or all but its last or first. D = I stays so."""
    n, m = problem.D.shape
    axis, labels = {
        "groups": ("signals", problem.groups),
        "signals": ("signals", np.arange(len(problem.groups))),
        "blocks": ("atoms", problem.blocks),
        "rows": ("rows", np.arange(n)),
        "atoms": ("atoms", np.arange(m)),
    }[part]
    count = labels.max() + 1
    if count == 1 or (part == "signals" and problem.loss == "multinomial"):
        return
    ranges = [(0, count // 2), (count // 2, count), (0, count - 1), (1, count)]
    for low, high in dict.fromkeys(ranges):
        kept = np.flatnonzero((low <= labels) & (labels < high))
        indices = {axis: kept} | ({"rows": kept} if is_identity and axis == "atoms" else {})
        if "rows" in indices and not _keeps_entries(problem, kept):
            continue
        smaller = take(problem, **indices)
        if is_feasible(smaller):
            yield smaller


def with_fewer_terms(problem: Problem) -> Iterator[Problem]:
    """The feasible problems that have one further term less."""
    return filter(is_feasible, (without(problem, word) for word in words_of(problem)))


def _keeps_entries(problem: Problem, rows: np.ndarray) -> bool:
    """Each signal needs an entry, and two with an intercept: that fits one exactly, and no tol is met at zero."""
    return bool(np.count_nonzero(weights_by_entry(problem)[rows], axis=0).min() > problem.intercept)


def is_feasible(problem: Problem) -> bool:
    """With another loss than squares, whether the optimum is attained."""
    if problem.form == "penalised":
        with suppress(InputError):
            return bool(posed(problem))
        return False
    problem = posed(problem)
    least = group_norms(least_residual(problem, usable_atoms(problem)), problem.groups)
    rounding = FEASIBILITY_TOL * group_norms(weighted_signals(problem), problem.groups)
    return bool((least <= (problem.max_residual or rounding)).all())

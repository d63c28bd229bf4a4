"""Shrink a failure, by cutting terms and parts out of its problem for as long as the solver fails in the same way.

Hypothesis's own shrinking takes hundreds of calls, which a solver in another process cannot afford.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from bgsc import Problem
from bgsc.verification._checker._under_test import Fault, SolverUnderTest
from bgsc.verification._generate._subproblems import removable_parts, subproblems, with_fewer_terms

MAX_CALLS = 40  # of the solver, for one failure
TIMEOUT = "TimeoutError"  # the kind of fault that is too slow to repeat
MIN_EXCESS_IN_TOLS = 10  # a wrong answer stays this many times outside tol, so that it replays wherever it is run


def shrink(solver: SolverUnderTest, fault: Fault, supports: frozenset[str]) -> Fault:
    steps: list[Callable[[Problem], Iterator[Problem]]]
    steps = [with_fewer_terms, *(partial(subproblems, part=part) for part in removable_parts(supports))]
    calls = 0
    shrinking = fault.kind != TIMEOUT
    while shrinking:
        shrinking = False
        for step in steps:
            candidates = step(fault.problem)
            while calls < MAX_CALLS and (smaller := next(candidates, None)):
                calls += 1
                found = solver.fault(smaller)
                if found and found.kind == TIMEOUT:
                    return fault
                if found and _can_replace(found, fault, solver.tol):
                    fault = found
                    candidates = step(smaller)
                    shrinking = True
    return fault


def excess(fault: Fault) -> float:
    """By how much a wrong answer is beaten, relatively. Infinite for other faults, and for an infeasible answer."""
    if fault.certificate is None:
        return np.inf
    objective = fault.certificate.objective
    best = fault.better_objective  # A variant's may be negative.
    return (objective - best) / abs(best) if best != 0 and best < objective else np.inf


def _can_replace(new: Fault, old: Fault, tol: float) -> bool:
    return new.kind == old.kind and excess(new) >= min(MIN_EXCESS_IN_TOLS * tol, excess(old))

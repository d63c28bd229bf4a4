"""Shrink a failure, for as long as the solver fails in the same way: remove terms and parts, and then round."""

import time
from collections.abc import Callable, Iterator
from functools import partial

from bgsc import Problem
from bgsc.verification._checker._call._fault import Fault
from bgsc.verification._checker._under_test import SolverUnderTest
from bgsc.verification._generate._rounded import ROUNDED, at_unit_size, rounded
from bgsc.verification._generate._subproblems import removable_parts, subproblems, with_fewer_terms

MAX_CALLS = 40  # of the solver, to shrink one failure
MAX_ROUNDING_CALLS = 15
MIN_ERROR_IN_TOLS = 10  # a wrong answer stays this many times outside tol, so that it replays wherever it is run

Case = tuple[Problem, tuple[float, ...]]  # with the multiples of its λ that a path is asked for
Change = Callable[[Problem], Iterator[Problem]]
Step = Callable[[Fault], Iterator[Case]]


def shrink(solver: SolverUnderTest, fault: Fault, supports: frozenset[str], deadline: float) -> Fault:
    """No call starts after the deadline, which is a time of `perf_counter`."""
    is_identity = "only-identity" in supports
    removals: list[Change] = [
        partial(subproblems, part=part, is_identity=is_identity) for part in removable_parts(supports)
    ]
    removals.insert(0, with_fewer_terms)
    fault = _repeat(solver, fault, [_shorter_paths, *map(_on_the_problem, removals)], MAX_CALLS, deadline)
    roundings = [partial(rounded, names=names) for names in [ROUNDED, *((name,) for name in ROUNDED)]]
    steps: list[Change] = [partial(at_unit_size, is_identity=is_identity), *roundings]
    return _repeat(solver, fault, list(map(_on_the_problem, steps)), MAX_ROUNDING_CALLS, deadline)


def _repeat(solver: SolverUnderTest, fault: Fault, steps: list[Step], max_calls: int, deadline: float) -> Fault:
    """A call that runs out of time is too slow to repeat."""
    tried: set[Step] = set()
    while fault.kind != "too slow" and (untried := [step for step in steps if step not in tried]):
        for step in untried:
            candidates = step(fault)
            while max_calls > 0 and time.perf_counter() < deadline and (case := next(candidates, None)):
                max_calls -= 1
                problem, path = case
                found = solver.along(path).fault(problem)
                if found and found.kind == "too slow":
                    return fault
                if found and _can_replace(found, fault, solver.tol):
                    fault = found
                    candidates = step(fault)
                    tried.clear()
            tried.add(step)
    return fault


def _on_the_problem(step: Change) -> Step:
    return lambda fault: ((problem, fault.path) for problem in step(fault.problem))


def _shorter_paths(fault: Fault) -> Iterator[Case]:
    """Each keeps the λ that failed, with one neighbour, with those on one side, or with all but an end."""
    length, place = len(fault.path), fault.place
    ranges = [(place, place + 1), (place - 1, place + 1), (0, place + 1), (place, length), (1, length), (0, length - 1)]
    for low, high in dict.fromkeys(ranges):
        if 0 <= low <= place < high and high - low < length:
            yield fault.problem, fault.path[low:high]


def _can_replace(new: Fault, old: Fault, tol: float) -> bool:
    return new.cause == old.cause and new.error >= min(MIN_ERROR_IN_TOLS * tol, old.error / 2)

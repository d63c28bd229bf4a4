"""Apply a property to one problem after another, and keep the smallest that breaks it."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple
from unittest import SkipTest

import numpy as np

from bgsc import Problem
from bgsc.verification._checker._report import Check

Property = Callable[[Problem], float]  # returns its error on the problem, or raises


class Violation(Exception):
    """A property does not hold. The message says how, and `error` by how much."""

    def __init__(self, message: str, error: float = np.inf) -> None:
        super().__init__(message)
        self.error = error


class Undecided(Violation):
    """Nothing proves that the property holds, or that it does not."""


class Unsuitable(SkipTest):
    """No solver can be judged on a problem. Problems are counted by `reason`, and `detail` is about this one."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.detail = detail


def within(error: float, limit: float, what: str) -> float:
    """The error, if it is within the limit."""
    if not error <= limit:
        raise Violation(f"{what} by {error:.2g}, where the limit is {limit:g}.", error)
    return float(error)


class Failure(NamedTuple):
    problem: Problem
    exception: Exception


@dataclass
class Results:
    """Applies a property to one problem after another, and keeps the smallest on which it fails."""

    holds: Property
    errors: list[float] = field(default_factory=list)
    failure: Failure | None = None
    undecided: list[Failure] = field(default_factory=list)
    skipped: int = 0
    unsuitable: list[Unsuitable] = field(default_factory=list)  # those of the skipped that the solver did not decline

    def add(self, problem: Problem) -> bool:
        """Whether the property did not fail."""
        try:
            error = self.holds(problem)
        except SkipTest as exception:
            self.skipped += 1
            if isinstance(exception, Unsuitable):
                self.unsuitable.append(exception)
            return True
        except Undecided as exception:
            self.undecided.append(Failure(problem, exception))
            error = exception.error
        except Exception as exception:
            if self.failure is None:
                self.errors.append(getattr(exception, "error", np.inf))
            if self.failure is None or _size(problem) <= _size(self.failure.problem):
                self.failure = Failure(problem, exception)
            return False
        if self.failure is None:
            self.errors.append(error)
        return True

    def add_all(self, problems: Iterable[Problem]) -> "Results":
        """Add given problems, up to the first failure."""
        for problem in problems:
            if not self.add(problem):
                break
        return self

    @property
    def verdict(self) -> str:
        if self.failure:
            return "fail"
        if self.undecided:
            return "undecided"
        return "pass" if self.errors else "skipped"

    def check(self, name: str) -> Check:
        problem, exception = self.failure or next(iter(self.undecided), (None, None))
        cause = str(exception) if isinstance(exception, Violation) else f"{type(exception).__name__}: {exception}"
        first_skip = next((skip.detail for skip in self.unsuitable if skip.detail), "")
        return Check(
            name=name,
            cases=len(self.errors),
            worst_error=max(self.errors, default=None),
            verdict=self.verdict,
            passed=problem is None,
            detail=first_skip if problem is None else f"{cause}\n  on {problem}",
            problem=problem,
            undecided=len(self.undecided),
            skipped=self.skipped,
            unsuitable=dict(Counter(skip.reason for skip in self.unsuitable)),
        )


def on_each(name: str, holds: Property, problems: Iterable[Problem]) -> Check:
    """Check a property on given problems, up to the first failure."""
    return Results(holds).add_all(problems).check(name)


def _size(problem: Problem) -> int:
    return problem.D.size + problem.X.size

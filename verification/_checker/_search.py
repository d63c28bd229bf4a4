"""Run a property over a Hypothesis strategy, and keep the smallest problem that breaks it."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from unittest import SkipTest

import hypothesis
import numpy as np
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis.strategies import SearchStrategy

from bgsc import Problem
from bgsc.verification._checker._report import Check

SHRINKS = 120  # how many more problems are tried, after a failure, in search of a smaller one


class Broken(Exception):
    """A property does not hold. The message says how, and `error` by how much."""

    def __init__(self, message: str, error: float = np.inf) -> None:
        super().__init__(message)
        self.error = error


class Undecided(Broken):
    """Nothing proves that the property holds, or that it does not."""


class _Enough(BaseException):
    """Leaves Hypothesis, which would take an ordinary exception for one more failure."""


def within(error: float, limit: float, what: str) -> float:
    """The error, if it is within the limit."""
    if not error <= limit:
        raise Broken(f"{what} by {error:.2g}, where the limit is {limit:g}.", error)
    return float(error)


@dataclass
class Tally:
    """Applies a property, which returns its error or raises, to one problem after another."""

    holds: Callable[[Problem], float]
    errors: list[float] = field(default_factory=list)
    failure: tuple[Problem, Exception] | None = None
    undecided: list[tuple[Problem, Exception]] = field(default_factory=list)
    skipped: int = 0

    def add(self, problem: Problem) -> bool:
        try:
            error = self.holds(problem)
        except SkipTest:
            self.skipped += 1
            return True
        except Undecided as exception:
            self.undecided.append((problem, exception))
            error = exception.error
        except Exception as exception:
            if self.failure is None:
                self.errors.append(getattr(exception, "error", np.inf))
            if self.failure is None or _size(problem) <= _size(self.failure[0]):
                self.failure = problem, exception
            return False
        if self.failure is None:
            self.errors.append(error)
        return True

    def over(self, problems: Iterable[Problem]) -> "Tally":
        """Add given problems, up to the first failure."""
        all(self.add(problem) for problem in problems)
        return self

    def check(self, name: str) -> Check:
        verdict = "fail" if self.failure else "undecided" if self.undecided else "pass" if self.errors else "skipped"
        problem, exception = self.failure or next(iter(self.undecided), (None, None))
        cause = str(exception) if isinstance(exception, Broken) else f"{type(exception).__name__}: {exception}"
        return Check(
            name=name,
            cases=len(self.errors),
            worst_error=max(self.errors, default=None),
            verdict=verdict,
            passed=problem is None,
            detail="" if problem is None else f"{cause}\n  on {problem}",
            problem=problem,
            undecided=len(self.undecided),
            skipped=self.skipped,
        )


def on_each(name: str, holds: Callable[[Problem], float], problems: Iterable[Problem]) -> Check:
    """Check a property on given problems, up to the first failure."""
    return Tally(holds).over(problems).check(name)


def search(
    name: str, holds: Callable[[Problem], float], problems: SearchStrategy[Problem], cases: int, seed: int
) -> Check:
    """Check a property on generated problems, and shrink the first failure."""
    return explore(Tally(holds), problems, cases, f"{name} {seed}", SHRINKS).check(name)


def explore(tally: Tally, problems: SearchStrategy[Problem], cases: int, seed: str, most_shrinks: int) -> Tally:
    """Add generated problems up to the first failure, and then those that Hypothesis tries in shrinking it."""
    shrinks = iter(range(most_shrinks))

    @hypothesis.seed(seed)
    @hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=cases,
        database=None,
        deadline=None,
        phases=[Phase.generate, Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @hypothesis.given(problems)
    def run(problem: Problem) -> None:
        if tally.failure and next(shrinks, None) is None:
            raise _Enough
        if not tally.add(problem):
            raise Broken(seed)

    with suppress(Broken, _Enough, hypothesis.errors.Flaky):  # all three follow a failure, which the tally holds
        run()
    return tally


def _size(problem: Problem) -> int:
    return problem.D.size + problem.X.size

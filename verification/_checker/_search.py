"""Run a property over a Hypothesis strategy, and keep the smallest problem that breaks it."""

from contextlib import suppress

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis.strategies import SearchStrategy

from bgsc import Problem
from bgsc.verification._checker._report import Check
from bgsc.verification._checker._results import Property, Results, Violation

SHRINKS = 120  # how many more problems are tried, after a failure, in search of a smaller one


class _StopSearch(BaseException):
    """Leaves Hypothesis, which would take an ordinary exception for one more failure."""


def search(name: str, holds: Property, problems: SearchStrategy[Problem], cases: int, seed: int) -> Check:
    """Check a property on generated problems, and shrink the first failure."""
    return add_generated(Results(holds), problems, cases, f"{name} {seed}", SHRINKS).check(name)


def add_generated(
    results: Results, problems: SearchStrategy[Problem], cases: int, seed: str, max_shrinks: int
) -> Results:
    """Add generated problems up to the first failure, and then those that Hypothesis tries in shrinking it."""
    shrinks = iter(range(max_shrinks))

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
        if results.failure and next(shrinks, None) is None:
            raise _StopSearch
        if not results.add(problem):
            raise Violation(seed)

    # All three follow a failure, which is in the results.
    with suppress(Violation, _StopSearch, hypothesis.errors.Flaky):
        run()
    return results

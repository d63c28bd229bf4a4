"""The outcome of a run of checks."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from bgsc import Problem
from bgsc._progress import progress


@dataclass(frozen=True, kw_only=True)
class Check:
    """The outcome of one named check.

    Attributes:
        name: What was checked.
        cases: On how many cases.
        worst_error: The largest error among them, or None if there is none to give.
        verdict: What was found.
        passed: Whether that is the verdict that a correct implementation gets.
        detail: What went wrong, or what the evidence was.
        problem: The smallest problem on which the check failed, if it did.
    """

    name: str
    cases: int
    worst_error: float | None
    verdict: str
    passed: bool
    detail: str = ""
    problem: Problem | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class Report:
    """The checks of one run. It is true only if there were some, and all of them passed."""

    checks: tuple[Check, ...]
    seed: int

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if not check.passed]

    @property
    def passed(self) -> bool:
        return any(check.cases for check in self.checks) and not self.failures

    @property
    def summary(self) -> str:
        """The outcome in one sentence."""
        tally = f"{len(self.checks) - len(self.failures)} of {len(self.checks)} checks"
        return f"{'Passed' if self.passed else 'FAILED'}: {tally} came out as they should, with seed {self.seed}."

    def __bool__(self) -> bool:
        return self.passed

    def as_dict(self) -> dict[str, Any]:
        """The report as JSON's types."""
        checks = [
            {name: value for name, value in vars(check).items() if name != "problem"}
            | {"worst_error": check.worst_error if math.isfinite(check.worst_error or 0) else None}
            for check in self.checks
        ]
        return {"passed": self.passed, "seed": self.seed, "checks": checks}

    def __str__(self) -> str:
        rows = [("check", "cases", "worst error", "verdict")]
        rows += [
            (c.name, str(c.cases), "" if c.worst_error is None else f"{c.worst_error:.1e}", c.verdict)
            for c in self.checks
        ]
        width = max(len(row[0]) for row in rows)
        lines = [f"{name:<{width}}  {cases:>5}  {error:>11}  {verdict}" for name, cases, error, verdict in rows]
        notable = (c for c in self.checks if not c.passed or c.verdict not in ("pass", "holds"))
        lines += [f"\n{check.name}\n  {check.detail}" for check in notable]
        return "\n".join([*lines, "", self.summary])

    __repr__ = __str__


def run_checks(checks: Sequence[Callable[[], Check]], seed: int) -> Report:
    outcomes = []
    with progress(len(checks), "check") as advance:
        for check in checks:
            outcomes.append(check())
            advance(1)
    return Report(checks=tuple(outcomes), seed=seed)

"""The outcome of a run of checks."""

import math
import textwrap
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from bgsc import Problem
from bgsc._display import _notebook
from bgsc._display._wording import Text, counted, printable
from bgsc._system._progress import progress

EXPECTED_FAILURE = "expected failure"
SHOWN_WRONG_ANSWERS = 3  # The other checks have theirs in `detail`.
LINE_LENGTH = 100
COLUMNS = ("check", "cases", "worst error", "verdict")


@dataclass(frozen=True, kw_only=True)
class Check:
    """The outcome of one named check.

    Attributes:
        name: What was checked.
        cases: The number of problems on which it was checked.
        worst_error: The largest error among them, or None if there is none to give.
        verdict: What was found, such as "pass", "fail", "undecided", "skipped" or "expected failure".
        passed: Whether the check came out as it should. An expected failure and a known erratum count as passed.
        detail: What went wrong, or what the evidence was.
        problem: The smallest problem on which the check failed, if it did.
        undecided: How many of the cases could be neither proved nor refuted. With any, the check does not pass.
        skipped: How many more cases the solver declined, by raising `unittest.SkipTest`, or were `unsuitable`.
        unsuitable: The number of cases that could not be judged, by reason. For example, a variant may be infeasible.
        answer: In a solver check, the solver's coefficients for `problem`, if it gave any.
        better: The feasible coefficients that prove them wrong.
        kind: How a solver failed: "wrong", "too slow", "crashed", or "refused" with a clear error. Otherwise "".
        diagnosis: The report's diagnosis, if it explains this check's wrong answer.
        lams: The λ that a path was asked for. `problem` has the one at which it failed.
        file: Where `problem` was saved.
    """

    name: str
    cases: int
    worst_error: float | None
    verdict: str
    passed: bool
    detail: str = ""
    problem: Problem | None = field(default=None, repr=False)
    undecided: int = 0
    skipped: int = 0
    unsuitable: dict[str, int] = field(default_factory=dict, hash=False)
    answer: np.ndarray | None = field(default=None, repr=False, compare=False)
    better: np.ndarray | None = field(default=None, repr=False, compare=False)
    diagnosis: str = ""
    file: str | None = None
    kind: str = ""
    lams: tuple[float, ...] = ()
    _cause: str = field(default="", repr=False)  # what failures of the same sort have in common

    def __post_init__(self) -> None:
        vars(self).update(detail=Text(self.detail), diagnosis=Text(self.diagnosis))

    def __repr__(self) -> str:
        return printable(f"Check({self.name!r}: {self.outcome}, on {counted(self.cases, 'case')})")

    @property
    def outcome(self) -> str:
        """The verdict, with the counts that qualify it."""
        counts = [
            f"{count} {what}" for what, count in (("undecided", self.undecided), ("skipped", self.skipped)) if count
        ]
        verdict = f"{self.verdict}: {self.kind}" if self.kind else self.verdict
        return verdict + (f" ({', '.join(counts)})" if counts else "")

    @property
    def why_skipped(self) -> str:
        """The reasons for the skipped cases, each with its count."""
        counts = {"the solver declined": self.skipped - sum(self.unsuitable.values()), **self.unsuitable}
        return "; ".join(f"{reason} ({count})" for reason, count in counts.items() if count)


@dataclass(frozen=True, kw_only=True)
class Report:
    """The result of `check_solver`, `check_path` or `verify`. Print it for the details.

    `bool(report)` is true if no check failed, and at least one check was neither skipped nor expected to fail.

    Attributes:
        checks: A `Check` for each check that was run.
        seed: The seed of the generated problems.
        left_out: Maps each check that does not apply to the variant to the reason.
        diagnosis: The solver's mistake in words, if one explanation fits all of its wrong answers. Otherwise "".
        notes: Remarks on answers that passed, such as round-off in blocks that should be zero. They fail no check.
    """

    checks: tuple[Check, ...]
    seed: int
    left_out: dict[str, str] = field(default_factory=dict, hash=False)
    diagnosis: str = ""
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        vars(self).update(diagnosis=Text(self.diagnosis), notes=tuple(map(Text, self.notes)))

    @property
    def failures(self) -> list[Check]:
        """The checks that did not pass."""
        return [check for check in self.checks if not check.passed]

    @property
    def passed(self) -> bool:
        """The same as `bool(report)`."""
        return any(check.cases and check.verdict != EXPECTED_FAILURE for check in self.checks) and not self.failures

    @property
    def summary(self) -> str:
        """The outcome in one sentence."""
        if not (self.passed or self.failures):
            return "FAILED: every check was skipped or expected to fail, so nothing was shown."
        run = sum(check.cases > 0 or not check.passed for check in self.checks)
        counts = {
            EXPECTED_FAILURE: sum(check.verdict == EXPECTED_FAILURE for check in self.checks),
            "skipped case": sum(check.skipped for check in self.checks),
        }
        others = "".join(f", {count} {what}{'s' * (count > 1)}" for what, count in counts.items() if count)
        if self.passed:
            return f"Passed: {run} of {run} checks, with seed {self.seed}{others}."
        kinds = Counter(check.kind or check.verdict for check in self.failures)
        how = "" if set(kinds) == {"fail"} else f" ({', '.join(f'{count} {kind}' for kind, count in kinds.items())})"
        return f"FAILED: {len(self.failures)} of {run} checks failed{how}, with seed {self.seed}{others}."

    @property
    def _details(self) -> list[tuple[Check, list[str]]]:
        """The checks to show in full, each with the names of others that failed in the same way."""
        causes: dict[str, list[Check]] = {}
        for check in self.checks:
            if check.detail:
                causes.setdefault(check._cause or check.name, []).append(check)
        details = []
        for cause, checks in causes.items():
            *firsts, last = checks[: SHOWN_WRONG_ANSWERS if cause == "wrong" else 1]
            details += [*((check, []) for check in firsts), (last, [check.name for check in checks[len(firsts) + 1 :]])]
        return details

    @property
    def omissions(self) -> list[str]:
        """A sentence for each reason why checks were left out, or problems were skipped, for a variant."""
        names: dict[str, list[str]] = {}
        for name, reason in self.left_out.items():
            names.setdefault(reason, []).append(name)
        unsuitable = sum((Counter(check.unsuitable) for check in self.checks), Counter[str]())
        return [
            *(f"Left out {', '.join(map(repr, checks))}: {reason}." for reason, checks in names.items()),
            *(f"Skipped {count} problem{'s' * (count > 1)} on which {reason}." for reason, count in unsuitable.items()),
        ]

    def __bool__(self) -> bool:
        return self.passed

    def as_dict(self) -> dict[str, Any]:
        """The report as a dict that `json.dumps` accepts. The problems and the answers are left out."""
        checks = [
            {item.name: getattr(check, item.name) for item in fields(check) if item.repr}
            | {
                "worst_error": check.worst_error if math.isfinite(check.worst_error or 0) else None,
                "lams": list(check.lams),
            }
            for check in self.checks
        ]
        more = {"left_out": dict(self.left_out), "diagnosis": self.diagnosis, "notes": list(self.notes)}
        return {"passed": self.passed, "seed": self.seed, "checks": checks, **more}

    def __str__(self) -> str:
        rows = [COLUMNS]
        rows += [(check.name, str(check.cases), error_text(check), check.outcome) for check in self.checks]
        width = max(len(row[0]) for row in rows)
        lines = [f"{name:<{width}}  {cases:>5}  {error:>11}  {verdict}" for name, cases, error, verdict in rows]
        for check, others in self._details:
            lines.append(f"\n{check.name}\n  {check.detail}")
            if others:
                lines.append(
                    "\n" + textwrap.fill(f"Likewise: {'; '.join(others)}.", LINE_LENGTH, subsequent_indent="  ")
                )
        remarks = [*self.omissions, *(f"Note: {note}" for note in self.notes)]
        if self.diagnosis:
            remarks.append(f"Diagnosis: {self.diagnosis}")
        elif any(check.kind == "wrong" for check in self.failures):
            remarks.append("No known mistake explains every wrong answer. Work the smallest example above by hand.")
        if remarks:
            lines += ["", *remarks]
        return printable("\n".join([*lines, "", self.summary]))

    def __repr__(self) -> str:
        diagnosis = f" {self.diagnosis}" if self.diagnosis else ""
        return f"Report({self.summary}{diagnosis}{'' if self.passed else ' Print it for the details.'})"

    def _repr_html_(self) -> str:
        rows = [(check.name, check.cases, error_text(check), check.outcome) for check in self.checks]
        html = _notebook.folded("The checks", _notebook.table(rows, COLUMNS))
        for check, _ in self._details:
            html += _notebook.folded(f"{check.name}: {check.outcome}", _notebook.preformatted(check.detail))
        facts = {"diagnosis": self.diagnosis, "notes": "\n".join([*self.omissions, *self.notes])}
        return _notebook.card(self.summary, facts, "pass" if self.passed else "fail", html)


def error_text(check: Check) -> str:
    return f"{check.worst_error:.1e}" if check.worst_error is not None and math.isfinite(check.worst_error) else ""


def run_checks(checks: Sequence[Callable[[], Check]], seed: int) -> Report:
    outcomes = []
    with progress(len(checks), "check") as advance:
        for check in checks:
            outcomes.append(check())
            advance(1)
    return Report(checks=tuple(outcomes), seed=seed)


def numbers(array: np.ndarray, most: int = 6) -> str:
    """The first few entries, as text."""
    shown = np.round(array.ravel()[:most], 12) + 0.0  # Adding zero turns −0 into 0.
    entries = [f"{entry:.6g}" for entry in shown]
    if array.size > most:
        entries.append("…")
    return entries[0] if array.size == 1 else f"({', '.join(entries)})"

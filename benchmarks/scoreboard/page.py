"""Write the scoreboard as Markdown."""

import textwrap
from collections import Counter
from typing import Any

from attribution import explanation
from catalogue import HERE, Entry, Finding
from defaults import OPTIMUM_TOL
from measure import CASES, SEED, TOL

Result = dict[str, Any]
COLUMNS = ["solver", "version", "`supports`", "checks passed", "failed", "faults", "defaults stop at"]
LINE_LENGTH = 120


def render(entries: dict[str, Entry], results: dict[str, Result]) -> str:
    measured = [(entries[name], result) for name, result in results.items() if "checks" in result]
    table = [COLUMNS, ["---"] * len(COLUMNS), *(row(*pair) for pair in measured)]
    text = (HERE / "introduction.md").read_text("utf-8")
    lines = "\n".join(f"| {' | '.join(cells)} |" for cells in table)
    parts = [text.format(table=lines, cases=CASES, seed=SEED, tol=number(TOL), optimum_tol=number(OPTIMUM_TOL)).strip()]
    for pair in measured:
        parts += section(*pair)
    missing = [
        f"- {name}: `{results[name]['not_installed']}`" if name in results else f"- {name} has not been run."
        for name in entries
        if "checks" not in results.get(name, {})
    ]
    parts += ["## Not installed", "\n".join(missing)] if missing else []
    return "\n\n".join(parts) + "\n"


def row(entry: Entry, result: Result) -> list[str]:
    kinds = Counter(check["kind"] or "undecided or not run" for check in failures(result))
    suboptimality = result["default_suboptimality"]
    return [
        entry.name,
        result["version"],
        " ".join(f"`{word}`" for word in entry.supports),
        f"{len(result['checks']) - kinds.total()} of {len(result['checks'])}",
        ", ".join(f"{count} {kind}" for kind, count in kinds.most_common()),
        str(sum(finding.category == "fault" for finding in entry.findings)),
        number(suboptimality) if suboptimality > OPTIMUM_TOL else f"< {number(OPTIMUM_TOL)}",
    ]


def section(entry: Entry, result: Result) -> list[str]:
    parts = [f"## {entry.name} {result['version']}", wrap(f"{entry.usage} A problem may take {entry.timeout:g} s.")]
    if entry.findings and entry.studied != result["version"]:
        parts.append(f"The causes below were read in version {entry.studied}.")
    explained = [(explanation(entry, check), check) for check in failures(result)]
    for finding in entry.findings:
        checks = [check for cause, check in explained if cause is finding]
        parts += describe(finding, checks, entry.language, result["outputs"])
    if unexplained := [check for cause, check in explained if cause is None]:
        parts += ["### Unexplained", wrap(f"Checks: {names(unexplained)}.")]
    return parts


def describe(finding: Finding, checks: list[Result], language: str, outputs: dict[str, str]) -> list[str]:
    parts = [f"### {finding.category.capitalize()}: {finding.title}", wrap(finding.cause)]
    if finding.reproducer:
        output = outputs.get(finding.reproducer, "(not run)")
        parts += [
            f"```{{code-block}} {language.lower()}\n{finding.reproducer.strip()}\n```",
            f"```text\n{output}\n```",
            wrap(f"The right answer: {finding.right_answer}"),
        ]
    return [*parts, wrap(f"Checks: {names(checks)}.") if checks else "No check stopped on it in this run."]


def failures(result: Result) -> list[Result]:
    return [check for check in result["checks"] if not check["passed"]]


def names(checks: list[Result]) -> str:
    by_kind: dict[str, list[str]] = {}
    for check in checks:
        by_kind.setdefault(check["kind"] or "undecided or not run", []).append(f"*{check['name']}*")
    return "; ".join(f"{', '.join(listed)} ({kind})" for kind, listed in by_kind.items())


def number(value: float) -> str:
    return f"{value:.0e}".replace("e-0", "e-") if value < 0.01 else f"{value:.2g}"


def wrap(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), LINE_LENGTH, break_long_words=False, break_on_hyphens=False)

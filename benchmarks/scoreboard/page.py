"""Write the scoreboard as Markdown."""

import textwrap
from typing import Any

from attribution import explanation
from catalogue import HERE, Entry, Finding
from defaults import OPTIMUM_TOL
from measure import CASES, SEED, TOL

Result = dict[str, Any]
COLUMNS = ["solver", "version", "checks passed", "on a path", "faults", "defaults stop at"]
LINE_LENGTH = 120


def render(entries: dict[str, Entry], results: dict[str, Result]) -> dict[str, str]:
    """The text of each page, under its name in the manual."""
    measured = [(entries[name], result) for name, result in results.items() if "checks" in result]
    table = [COLUMNS, ["---"] * len(COLUMNS), *(row(*pair) for pair in measured)]
    missing = [
        f"\n\n{name} was not installed: `{results[name]['not_installed']}`"
        if name in results
        else f"\n\n{name} was not run."
        for name in entries
        if "checks" not in results.get(name, {})
    ]
    lines = "\n".join(f"| {' | '.join(cells)} |" for cells in table) + "".join(missing)
    text = (HERE / "introduction.md").read_text("utf-8")
    summary = text.format(table=lines, cases=CASES, seed=SEED, tol=number(TOL), optimum_tol=number(OPTIMUM_TOL))
    pages = {page_of(entry): "\n\n".join(section(entry, result)) + "\n" for entry, result in measured}
    return {"scoreboard.md": summary} | pages


def page_of(entry: Entry) -> str:
    return f"scoreboard/{entry.name.lower()}.md"


def row(entry: Entry, result: Result) -> list[str]:
    suboptimality = result["default_suboptimality"]
    return [
        f"[{entry.name}]({page_of(entry)})",
        result["version"],
        *(passed(result.get(name, [])) for name in ("checks", "path_checks")),
        str(sum(finding.category == "fault" for finding in entry.findings)),
        number(suboptimality) if suboptimality > OPTIMUM_TOL else f"< {number(OPTIMUM_TOL)}",
    ]


def passed(checks: list[Result]) -> str:
    return f"{sum(check['passed'] for check in checks)} of {len(checks)}" if checks else ""


def section(entry: Entry, result: Result) -> list[str]:
    declared = [
        f"{what} declares {', '.join(f'`{word}`' for word in words) or 'only the plain problem'}."
        for what, words in {"Its adapter": entry.supports, "Its path": entry.path_supports}.items()
        if words is not None
    ]
    usage = " ".join([entry.usage, *declared, f"A problem may take {entry.timeout:g} s."])
    parts = [f"# {entry.name} {result['version']}", wrap(usage)]
    if entry.findings and entry.studied != result["version"]:
        parts.append(f"The causes below were read in version {entry.studied}.")
    explained = [(explanation(entry, check), check) for check in failures(result)]
    for finding in entry.findings:
        checks = [check for cause, check in explained if cause is finding]
        parts += describe(finding, checks, entry.language, result["outputs"])
    if unexplained := [check for cause, check in explained if cause is None]:
        parts += ["## Unexplained", wrap(f"Checks: {names(unexplained)}.")]
    return parts


def describe(finding: Finding, checks: list[Result], language: str, outputs: dict[str, str]) -> list[str]:
    parts = [f"## {finding.category.capitalize()}: {finding.title}", wrap(finding.cause)]
    if finding.reproducer:
        output = outputs.get(finding.reproducer, "(not run)")
        parts += [
            f"```{{code-block}} {language.lower()}\n{finding.reproducer.strip()}\n```",
            f"```text\n{output}\n```",
            wrap(f"The right answer: {finding.right_answer}"),
        ]
    return [*parts, wrap(f"Checks: {names(checks)}.") if checks else "No check stopped on it in this run."]


def failures(result: Result) -> list[Result]:
    of_path = [check | {"name": f"{check['name']}, on a path"} for check in result.get("path_checks", [])]
    return [check for check in result["checks"] + of_path if not check["passed"]]


def names(checks: list[Result]) -> str:
    by_kind: dict[str, list[str]] = {}
    for check in checks:
        by_kind.setdefault(check["kind"] or "undecided or not run", []).append(f"*{check['name']}*")
    return "; ".join(f"{', '.join(listed)} ({kind})" for kind, listed in by_kind.items())


def number(value: float) -> str:
    return f"{value:.0e}".replace("e-0", "e-") if value < 0.01 else f"{value:.2g}"


def wrap(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), LINE_LENGTH, break_long_words=False, break_on_hyphens=False)

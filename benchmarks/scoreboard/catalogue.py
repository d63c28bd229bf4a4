"""The solvers on the scoreboard and what is known about them, read from entries/*.toml."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Finding:
    """A reason for which checks fail.

    Attributes:
        category: "fault", "documented difference" or "limit".
        title: What happens.
        cause: Why, from the library's source or manual.
        explains: The failures that it accounts for, as the rules of attribution.py.
        reproducer: A program that needs only the library.
        right_answer: What that should print, and why.
    """

    category: str
    title: str
    cause: str
    explains: list[dict[str, str]] = field(default_factory=list)
    reproducer: str = ""
    right_answer: str = ""


@dataclass(frozen=True)
class Entry:
    """One row.

    Attributes:
        name: Of the solver, and of its file.
        packages: What to install. The first is the solver.
        adapter: Its file in adapters/.
        supports: The words for `check_solver`.
        path_supports: Those for `check_path`, if the adapter has a path.
        usage: How the adapter calls it.
        timeout: The seconds for one problem, which include starting and compiling.
        studied: The version in which the causes were read.
    """

    name: str
    packages: list[str]
    adapter: str
    supports: list[str]
    usage: str
    path_supports: list[str] | None = None
    timeout: float = 10
    studied: str = ""
    findings: list[Finding] = field(default_factory=list)

    @property
    def language(self) -> str:
        return "R" if self.adapter.endswith(".R") else "Python"


def read_entries() -> dict[str, Entry]:
    entries = {}
    for path in sorted(HERE.glob("entries/*.toml"), key=lambda path: path.stem.lower()):
        table = tomllib.loads(path.read_text("utf-8"))
        findings = [Finding(**finding) for finding in table.pop("findings", [])]
        entries[path.stem] = Entry(name=path.stem, findings=findings, **table)
    return entries

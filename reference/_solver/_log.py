"""What the conic solvers did during one call, in this thread."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class SolverLog:
    """`failures` has a solver's name and its own status, for each attempt that it gave up."""

    iterations: int = 0
    failures: set[tuple[str, str]] = field(default_factory=set)

    def explain(self, message: str) -> str:
        """The message, and then each failure."""
        reasons = [f"{solver} failed with the status {status!r}." for solver, status in sorted(self.failures)]
        return " ".join([message, *reasons])


_current: ContextVar[SolverLog] = ContextVar("solver_log")


@contextmanager
def solver_log() -> Iterator[SolverLog]:
    token = _current.set(SolverLog())
    try:
        yield _current.get()
    finally:
        _current.reset(token)


def count_iterations(count: int) -> None:
    _current.get(SolverLog()).iterations += int(count)


def note_failure(solver: str, status: str) -> None:
    _current.get(SolverLog()).failures.add((solver, status))

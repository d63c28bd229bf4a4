"""Let long work report its progress to a display. By default there is none."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

# Given a total and its unit, a display yields the function to call with each amount of work done.
Display = Callable[[int, str], AbstractContextManager[Callable[[int], object]]]


@contextmanager
def _silent(total: int, unit: str) -> Iterator[Callable[[int], object]]:
    yield lambda amount: None


current_display: ContextVar[Display] = ContextVar("current_display", default=_silent)


@contextmanager
def progress(total: int, unit: str) -> Iterator[Callable[[int], object]]:
    """Only the outermost task is shown."""
    with current_display.get()(total, unit) as advance:
        token = current_display.set(_silent)
        try:
            yield advance
        finally:
            current_display.reset(token)

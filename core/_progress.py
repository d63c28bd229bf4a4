"""Let long work report its progress to whoever is watching. By default nobody is."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

# Given a total and its unit, a meter yields the function to call with each amount of work done.
Meter = Callable[[int, str], AbstractContextManager[Callable[[int], object]]]


@contextmanager
def _silent(total: int, unit: str) -> Iterator[Callable[[int], object]]:
    yield lambda amount: None


watcher: ContextVar[Meter] = ContextVar("watcher", default=_silent)


@contextmanager
def progress(total: int, unit: str) -> Iterator[Callable[[int], object]]:
    """Only the outermost task is shown."""
    with watcher.get()(total, unit) as advance:
        token = watcher.set(_silent)
        try:
            yield advance
        finally:
            watcher.reset(token)

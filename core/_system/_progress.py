"""Let long work report its progress to a display. By default there is none."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class WorkClock:
    """It stands still while any thread compiles, as that says nothing about the rate of the work that is left."""

    def __init__(self) -> None:
        self.pauses: list[float] = []  # the reading at the start of each that is under way
        self._seconds_paused = 0.0

    def now(self) -> float:
        return min(self.pauses, default=time.monotonic() - self._seconds_paused)

    def pause(self) -> None:
        self.pauses.append(self.now())

    def resume(self) -> None:
        self._seconds_paused = time.monotonic() - self.pauses[-1]
        self.pauses.pop()


work_clock = WorkClock()


class Task:
    """A `total` of some `unit` to work through. `stage` names it, if it is only a part of what was asked for."""

    def __init__(self, total: int, unit: str, stage: str) -> None:
        self.total = total
        self.unit = unit
        self.stage = stage
        self.done = 0
        self.rate = 0.0  # per second, from the start to the last advance: work comes in lumps, and none is due between
        self._start = work_clock.now()

    def advance(self, amount: int) -> None:
        self.done += amount
        if seconds := self.seconds():
            self.rate = self.done / seconds

    def seconds(self) -> float:
        return work_clock.now() - self._start

    def seconds_left(self) -> float | None:
        """None before there is a rate, and once the task has taken longer than its rate promised."""
        left = self.total / self.rate - self.seconds() if self.rate else 0
        return left if left > 0 else None


# A display sets a list here, and finds in it the tasks that are under way, the outermost first.
current_tasks: ContextVar[list[Task] | None] = ContextVar("current_tasks", default=None)


@contextmanager
def progress(total: int, unit: str, stage: str = "") -> Iterator[Callable[[int], object]]:
    """Yields the function to call with each amount of work, once that is done."""
    tasks = current_tasks.get()
    if tasks is None:
        yield lambda amount: None
        return
    task = Task(total, unit, stage)
    tasks.append(task)
    try:
        yield task.advance
    finally:
        tasks.remove(task)

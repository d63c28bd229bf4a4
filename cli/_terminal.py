"""What a command has to say, as text or JSON, and its progress bar."""

import json
import math
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from tqdm import tqdm

from bgsc._system._progress import Task, current_tasks, work_clock

JSON_VERSION = 1
QUIET_SECONDS = 1  # quicker work shows no bar
REPAINT_SECONDS = 0.25


class Outcome(NamedTuple):
    success: bool
    text: str
    fields: dict[str, Any]


def caveat_lines(caveats: tuple[str, ...]) -> list[str]:
    return [f"caveat: {caveat}" for caveat in caveats]


def as_json(command: str, outcome: Outcome) -> str:
    """JSON has no infinity or NaN, so they become null."""
    with_infinities = json.dumps({"version": JSON_VERSION, "command": command, **outcome.fields})
    return json.dumps(json.loads(with_infinities, parse_constant=lambda name: None), indent=2)


@contextmanager
def progress_bar(command: str) -> Iterator[None]:
    """One line for a whole command, on standard error if that is a terminal. Write there by `tqdm.write` meanwhile."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield
        return
    tasks: list[Task] = []
    finished = threading.Event()
    painter = threading.Thread(target=_paint, args=(command, tasks, finished), daemon=True)
    painter.start()
    token = current_tasks.set(tasks)
    try:
        yield
    finally:
        current_tasks.reset(token)
        finished.set()
        painter.join()


def _paint(command: str, tasks: list[Task], finished: threading.Event) -> None:
    """In a thread of its own, so that the clock runs while files are read, and while one group is all of the work."""
    start = time.monotonic()
    if finished.wait(QUIET_SECONDS):
        return
    with tqdm(file=sys.stderr, leave=False, bar_format="{desc}", dynamic_ncols=True) as line:
        while not finished.is_set():
            clock = f"{command} {tqdm.format_interval(time.monotonic() - start)}"
            line.set_description_str(" | ".join([clock, *progress_words(tasks.copy())]))
            finished.wait(REPAINT_SECONDS)


def progress_words(tasks: list[Task]) -> list[str]:
    """The outermost task with its rate, and the count of each one within it that has lasted long enough to read."""
    words = [_count(task) + _pace(task) for task in tasks[:1]]
    words += [_count(task) for task in tasks[1:] if task.seconds() >= QUIET_SECONDS]
    return words + ["compiling"] * bool(work_clock.pauses)


def _count(task: Task) -> str:
    stage = f"{task.stage}: " if task.stage else ""
    return f"{stage}{task.done:,}/{task.total:,} {task.unit}s"


def _pace(task: Task) -> str:
    if not task.rate:
        return ""
    rate = f"{tqdm.format_sizeof(task.rate)}/s" if task.rate >= 1 else f"{1 / task.rate:.1f} s each"
    left = task.seconds_left()
    return f", {rate}" if left is None else f", {rate}, {tqdm.format_interval(math.ceil(left))} left"

"""What a command has to say, as text or JSON, and its progress bars."""

import json
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from tqdm import tqdm

from bgsc._system._progress import QUIET_SECONDS, is_shown

JSON_VERSION = 1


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
def progress_bars(command: str) -> Iterator[None]:
    """Show progress on standard error, if that is a terminal. Meanwhile, write there only with `tqdm.write`."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield
        return
    finished = threading.Event()
    clock = threading.Thread(target=_show_clock, args=(command, finished), daemon=True)
    clock.start()
    token = is_shown.set(True)
    try:
        yield
    finally:
        is_shown.reset(token)
        finished.set()
        clock.join()


def _show_clock(command: str, finished: threading.Event) -> None:
    """Show the elapsed time, which moves even when no bar does, as while Numba compiles or one group is solved."""
    if not finished.wait(QUIET_SECONDS):
        with tqdm(desc=command, initial=QUIET_SECONDS, leave=False, bar_format="{desc}: {n} s") as line:
            while not finished.wait(1):
                line.update()

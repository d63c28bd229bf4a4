"""What a command has to say, as text or JSON, and its progress bar."""

import json
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from tqdm import tqdm

JSON_VERSION = 1
QUIET_SECONDS = 1  # quicker work shows no bar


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
def progress_bar(total: int, unit: str) -> Iterator[Callable[[int], object]]:
    """On standard error, and only if that is a terminal."""
    bar = tqdm(total=total, unit=unit, file=sys.stderr, disable=None, leave=False, delay=QUIET_SECONDS, miniters=0)
    done = threading.Event()

    def tick() -> None:  # One group can be all of the work, and the clock should run meanwhile.
        while not done.wait(QUIET_SECONDS / 2):
            bar.update(0)

    clock = threading.Thread(target=tick, daemon=True)
    clock.start()
    try:
        yield bar.update
    finally:
        done.set()
        clock.join()
        bar.close()

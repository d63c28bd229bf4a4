"""Clean up after a request to terminate, where there is something to clean up."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

REQUESTS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Terminated(KeyboardInterrupt):
    """Raised on SIGTERM or SIGHUP. It is a KeyboardInterrupt, so code that cleans up after Ctrl-C handles it too."""

    def __init__(self, number: int) -> None:
        super().__init__("Terminated.")
        self.number = number


@contextmanager
def termination_raises() -> Iterator[None]:
    """Raise `Terminated` on SIGTERM or SIGHUP inside the `with` block.

    Use this only where there is something to clean up. A Python handler must wait for compiled code to return, whereas
    the default action ends a solve at once.
    """

    def handle(number: int, frame: Any) -> None:
        raise Terminated(number)

    is_main = threading.current_thread() is threading.main_thread()
    numbers = [number for number in REQUESTS if is_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, handle)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)

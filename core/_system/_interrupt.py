"""Let Ctrl-C through to Python while a conic solver runs."""

import signal
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

RECLAIM_SECONDS = 0.01  # Only an interrupt this soon after SCS takes the signal is lost.


def solve_interruptibly(solver: Any) -> Any:
    """The result of a `clarabel.DefaultSolver`. Ctrl-C stops it at its next iteration, and not only at its end."""
    if not _ctrl_c_raises():
        return solver.solve()

    # Clarabel would swallow an exception in its callback, so the handler only takes note.
    interrupts: list[int] = []
    solver.set_termination_callback(lambda _: bool(interrupts))
    try:
        signal.signal(signal.SIGINT, lambda number, _: interrupts.append(number))
        result = solver.solve()
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if interrupts:
        raise KeyboardInterrupt
    return result


def set_up_interruptibly(set_up: Callable[[], Any]) -> Any:
    """Run SCS's set-up in a thread, and keep restoring Python's SIGINT handler. SCS would swallow Ctrl-C."""
    if not _ctrl_c_raises():
        return set_up()
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(set_up)
        while wait([future], RECLAIM_SECONDS).not_done:
            signal.signal(signal.SIGINT, signal.default_int_handler)
    return future.result()


def _ctrl_c_raises() -> bool:
    """Whether it raises KeyboardInterrupt in this thread. A handler of the user's own is left alone."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    return is_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler

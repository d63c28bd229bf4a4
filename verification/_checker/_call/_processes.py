"""Start a process, and end it together with whatever it has started."""

import os
import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import IO, Any

import psutil

MAX_QUOTED_BYTES = 1500  # of its output, when it fails


def start(words: list[str], resources: ExitStack, **streams: Any) -> subprocess.Popen:
    """It is killed when the resources are closed."""
    with _signals_deferred():
        process = resources.enter_context(subprocess.Popen(words, start_new_session=True, **streams))
        resources.callback(kill, process)
    return process


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """A handler that raised inside `Popen` would leave a process that nobody knows of."""
    is_main = threading.current_thread() is threading.main_thread()
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if is_main}
    in_python = [number for number in handlers if callable(handlers[number])]
    caught: list[int] = []
    for number in in_python:
        signal.signal(number, lambda number, frame: caught.append(number))
    try:
        yield
    finally:
        for number in in_python:
            signal.signal(number, handlers[number])
        for pending in caught:
            signal.raise_signal(pending)


def kill(process: subprocess.Popen) -> None:
    """Its descendants are found by their parents, which Windows allows too, and orphans by their process group."""
    descendants: list[psutil.Process] = []
    with suppress(psutil.Error):
        descendants = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
    for descendant in descendants:
        with suppress(psutil.Error):
            descendant.kill()
    with suppress(AttributeError, OSError):  # Windows has no process groups, and this one may be empty.
        os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


def last_output(output: IO[bytes], first: int = 0) -> str:
    """The end of a file, from no earlier than this byte."""
    length = output.seek(0, os.SEEK_END)
    output.seek(max(length - MAX_QUOTED_BYTES, first))
    return output.read().decode(errors="replace").strip()

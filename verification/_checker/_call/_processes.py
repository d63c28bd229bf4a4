"""Start a process, and end it together with whatever it has started."""

import os
import signal
import subprocess
from contextlib import suppress
from typing import IO, Any

MAX_QUOTED_BYTES = 1500  # of its output, when it fails


def start(words: list[str], **streams: Any) -> subprocess.Popen:
    return subprocess.Popen(words, start_new_session=True, **streams)


def kill(process: subprocess.Popen) -> None:
    with suppress(AttributeError, OSError):  # Windows has no process groups, and this one may be empty.
        os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


def last_output(output: IO[bytes], first: int = 0) -> str:
    """The end of a file, from no earlier than this byte."""
    length = output.seek(0, os.SEEK_END)
    output.seek(max(length - MAX_QUOTED_BYTES, first))
    return output.read().decode(errors="replace").strip()

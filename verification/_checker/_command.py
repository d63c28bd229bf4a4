"""A solver in any language, called through files. docs/files.md gives the protocol."""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO
from unittest import SkipTest

import numpy as np

from bgsc import InputError, Problem, _inputs
from bgsc.verification._checker import _protocol
from bgsc.verification._checker._answer import Answer

DECLINED = 77  # the exit status that skips a case, as in Automake
MAX_TIMEOUTS = 3  # a program that has never finished, after this many calls, is not started again
MAX_QUOTED_BYTES = 600  # of its output, when it fails


class Command:
    """A program as a solver. It is called with one more argument: a folder, where it finds D.csv and writes C.csv.

    A problem with further terms or complex data goes in version 2 of the protocol, whose files have other names.

    Args:
        command: Its words, or a string to split as a POSIX shell would. No shell is run.
        timeout: The seconds that one call may take.
    """

    def __init__(self, command: str | Sequence[str], *, timeout: float = 30) -> None:
        try:
            self._words = shlex.split(command) if isinstance(command, str) else list(map(str, command))
        except ValueError as error:
            raise InputError(f"command cannot be split into words: {error}.") from error
        if not self._words or not shutil.which(self._words[0]):
            raise InputError(f"command must start with a program, and {''.join(self._words[:1])!r} is not one.")
        self._timeout = _inputs.amount("timeout", timeout)
        self._timeouts = 0
        self._has_finished = False

    def __call__(self, problem: Problem) -> np.ndarray | Answer:
        with tempfile.TemporaryDirectory(prefix="bgsc-") as name, tempfile.TemporaryFile() as output:
            folder = Path(name)
            _protocol.write_problem(problem, folder)
            status = self._run(folder, output.fileno())
            if status == DECLINED:
                raise SkipTest("The program declined the case.")
            try:
                if not status:
                    return _protocol.read_answer(problem, folder)
                what = f"exited with status {status}"
            except FileNotFoundError as error:
                what = f"wrote no {error}"
            version = " on version 2 of the protocol" * (_protocol.version(problem) == 2)
            raise RuntimeError(f"The program {what}{version}. Its output ends: {_last_output(output)!r}")

    def _run(self, folder: Path, output: int) -> int:
        if self._timeouts >= MAX_TIMEOUTS and not self._has_finished:
            raise TimeoutError(
                f"The program has not once finished in {self._timeout:g} s, so it was not started again."
            )
        words = [*self._words, str(folder)]
        with subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        ) as program:
            try:
                status = program.wait(self._timeout)
                self._has_finished = True
                return status
            except subprocess.TimeoutExpired:
                self._timeouts += 1
                raise TimeoutError(f"The program did not finish in {self._timeout:g} s.") from None
            finally:
                with suppress(AttributeError, OSError):  # and whatever it started, where there are process groups
                    os.killpg(program.pid, signal.SIGKILL)
                program.kill()


def _last_output(output: IO[bytes]) -> str:
    length = output.seek(0, os.SEEK_END)
    output.seek(max(length - MAX_QUOTED_BYTES, 0))
    return output.read().decode(errors="replace")

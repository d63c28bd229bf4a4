"""A solver in any language, called through files. docs/files.md gives the protocol."""

import os
import shlex
import shutil
import subprocess
import tempfile
import time
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from unittest import SkipTest

import numpy as np

from bgsc import InputError, Problem
from bgsc._arguments import _inputs
from bgsc.verification._checker._call import _processes, _protocol
from bgsc.verification._checker._call._answer import Answer
from bgsc.verification._checker._call._fault import MalformedAnswer, ProgramError, ProgramRefusal

ANSWERED = 0
DECLINED = 77  # the exit status that skips a case, as in Automake
REFUSED = 65  # the one for bad input, as in sysexits.h
MARKERS = {"bgsc-answered": ANSWERED, "bgsc-declined": DECLINED, "bgsc-refused": REFUSED}  # stand for the statuses
POLL_SECONDS = 0.0005
POLLING_SHARE = 0.05  # of the time so far, by which the wait between two looks grows


class Command:
    """A solver that is a separate program, in any language. Pass it to `check_solver`.

    The program is run with one extra argument, a folder. It reads the problem there (D.csv and other files), and writes
    its answer as C.csv. Further terms and complex data use version 2 or 3 of the protocol, with other file names: see
    docs/files.md. A program may stay running and take one problem after another. It is ended when the check ends, or
    when this object is deleted.

    Args:
        command: The program and its arguments, as a list or as a string. A string is split as a POSIX shell would split
            it, except that backslashes are kept on Windows. No shell is run.
        timeout: The seconds that one call may take.

    Raises:
        InputError: The string cannot be split, or the program is not found.
    """

    def __init__(self, command: str | Sequence[str], *, timeout: float = 30) -> None:
        try:
            self._words = _words_of(command) if isinstance(command, str) else list(map(str, command))
        except ValueError as error:
            raise InputError(f"command cannot be split into words: {error}.") from error
        if not self._words or not shutil.which(self._words[0]):
            raise InputError(f"command must start with a program, and {''.join(self._words[:1])!r} is not one.")
        self._timeout = _inputs.amount("timeout", timeout)
        self._waiting: list[_Run] = []  # One for each thread that has called at the same time.

    def __call__(self, problem: Problem) -> np.ndarray | Answer:
        run = self._waiting.pop() if self._waiting else _Run()
        try:
            return run.answer(self._words, problem, self._timeout)
        finally:
            if run.is_waiting():
                self._waiting.append(run)
            else:
                run.close()

    def __reduce__(self) -> tuple:
        """A copy starts a program of its own."""
        return Command, (self._words,), {"_timeout": self._timeout}

    def _close(self) -> None:
        while self._waiting:
            self._waiting.pop().close()


def _words_of(command: str, on_windows: bool = os.name == "nt") -> list[str]:
    """On Windows a backslash separates folders, and escapes nothing."""
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if on_windows:
        lexer.escape = ""
    return list(lexer)


class _Run:
    """One start of the program, with its folder and its output."""

    def __init__(self) -> None:
        self._resources = ExitStack()
        self.close = weakref.finalize(self, self._resources.close)
        self._folder = Path(self._resources.enter_context(tempfile.TemporaryDirectory(prefix="bgsc-")))
        self._output = self._resources.enter_context(tempfile.TemporaryFile("a+b"))  # noqa: SIM115
        self._process: subprocess.Popen | None = None

    def is_waiting(self) -> bool:
        return bool(self._process and self._process.poll() is None and self._markers())

    def answer(self, words: list[str], problem: Problem, timeout: float) -> np.ndarray | Answer:
        first_byte = self._output.seek(0, 2)
        status = self._wait(self._pose(words, problem), timeout)
        if status == DECLINED:
            raise SkipTest("The program declined the case.")
        if status == REFUSED:
            raise ProgramRefusal(f"The program refused the problem: {_processes.last_output(self._output, first_byte)}")
        try:
            if status == ANSWERED:
                return _protocol.read_answer(problem, self._folder)
            what = f"exited with status {status}"
        except FileNotFoundError as error:
            what = f"wrote no {error}"
        except ValueError as error:
            raise MalformedAnswer(f"The program's answer cannot be read: {error}") from error
        version = f" on version {_protocol.version(problem)} of the protocol" * (_protocol.version(problem) > 1)
        output = _processes.last_output(self._output, first_byte)
        raise ProgramError(f"The program {what}{version}." + (f" Its output ends: {output}" if output else ""))

    def _pose(self, words: list[str], problem: Problem) -> subprocess.Popen:
        """The marker is removed last, since the program reads the problem as soon as it is gone."""
        for path in self._folder.glob("*.csv"):
            path.unlink()
        _protocol.write_problem(problem, self._folder)
        for name in self._markers():
            (self._folder / name).unlink()
        if self._process is None or self._process.poll() is not None:
            streams = {"stdin": subprocess.DEVNULL, "stdout": self._output, "stderr": self._output}
            self._process = _processes.start([*words, str(self._folder)], self._resources, **streams)
        return self._process

    def _wait(self, process: subprocess.Popen, timeout: float) -> int:
        """The exit status, or the one that a marker stands for."""
        start = time.monotonic()
        while (seconds := time.monotonic() - start) < timeout:
            status = process.poll()
            if markers := self._markers():
                return MARKERS[markers[0]]
            if status is not None:
                return status
            time.sleep(max(POLL_SECONDS, POLLING_SHARE * seconds))
        raise TimeoutError(f"The program did not finish in {timeout:g} s.")

    def _markers(self) -> list[str]:
        return [name for name in MARKERS if (self._folder / name).exists()]

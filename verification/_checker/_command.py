"""A solver in any language, called through files. docs/checking-solvers.md gives the protocol."""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO
from unittest import SkipTest

import numpy as np

from bgsc import InputError, Problem, _inputs
from bgsc._fields import require_known

PROTOCOL = 1
# A program for this version reads no other file, so a problem that uses another field is not sent.
PROTOCOL_FIELDS = ("D", "X", "blocks", "groups", "lam", "max_residual", "p", "reconstructed", "weights")
DECLINED = 77  # the exit status that skips a case, as in Automake
MAX_TIMEOUTS = 3  # a program that has never finished, after this many calls, is not started again
MAX_QUOTED_BYTES = 600  # of its output, when it fails
MAX_BYTES_PER_COEFFICIENT = 1000  # in C.csv, where 25 would do


class Command:
    """A program as a solver. It is called with one more argument: a folder, where it finds D.csv and writes C.csv.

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

    def __call__(self, problem: Problem) -> np.ndarray:
        with tempfile.TemporaryDirectory(prefix="bgsc-") as name, tempfile.TemporaryFile() as output:
            folder = Path(name)
            _write_problem(problem, folder)
            status = self._run(folder, output.fileno())
            if status == DECLINED:
                raise SkipTest("The program declined the case.")
            if status or not (folder / "C.csv").is_file():
                what = f"exited with status {status}" if status else "wrote no C.csv"
                raise RuntimeError(f"The program {what}. Its output ends: {_last_output(output)!r}")
            return _read_answer(problem, folder / "C.csv")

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


def _write_problem(problem: Problem, folder: Path) -> None:
    require_known(problem, PROTOCOL_FIELDS, f"Version {PROTOCOL} of the protocol", "Check a Python function instead.")
    values = {name: getattr(problem, name) for name in PROTOCOL_FIELDS} | {"protocol": PROTOCOL}
    for name, value in values.items():
        array = np.atleast_1d(0 if value is None else value).astype(float)
        np.savetxt(folder / f"{name}.csv", array, fmt="%.17g", delimiter=",")


def _read_answer(problem: Problem, path: Path) -> np.ndarray:
    n_coefficients = problem.D.shape[1] * len(problem.groups)
    if path.stat().st_size > MAX_BYTES_PER_COEFFICIENT * n_coefficients:
        raise ValueError("C.csv is far too large to be the coefficients.")
    with warnings.catch_warnings(action="ignore"):  # An empty file is reported by its shape.
        return np.loadtxt(path, delimiter=",", ndmin=2, encoding="utf-8-sig")


def _last_output(output: IO[bytes]) -> str:
    length = output.seek(0, os.SEEK_END)
    output.seek(max(length - MAX_QUOTED_BYTES, 0))
    return output.read().decode(errors="replace")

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
from unittest import SkipTest

import numpy as np

from bgsc import InputError, Problem, _inputs

PROTOCOL = 1
DECLINED = 77  # the exit status that skips a case, as in Automake
PATIENCE = 3  # a program that has never finished, after this many calls, is not started again
QUOTED_BYTES = 600  # of its output, when it fails
ANSWER_BYTES = 1000  # per coefficient, at most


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
        self._timeout, self._patience = _inputs.amount("timeout", timeout), float(PATIENCE)

    def __call__(self, problem: Problem) -> np.ndarray:
        with tempfile.TemporaryDirectory(prefix="bgsc-") as name, tempfile.TemporaryFile() as output:
            _write(problem, folder := Path(name))
            status = self._run(folder, output.fileno())
            if status == DECLINED:
                raise SkipTest("The program declined the case.")
            if status or not (folder / "C.csv").is_file():
                output.seek(max(output.seek(0, os.SEEK_END) - QUOTED_BYTES, 0))
                what = f"exited with status {status}" if status else "wrote no C.csv"
                raise RuntimeError(f"The program {what}. Its output ends: {output.read().decode(errors='replace')!r}")
            if (folder / "C.csv").stat().st_size > ANSWER_BYTES * problem.D.shape[1] * len(problem.groups):
                raise ValueError("C.csv is far too large to be the coefficients.")
            with warnings.catch_warnings(action="ignore"):  # An empty file is reported by its shape.
                return np.loadtxt(folder / "C.csv", delimiter=",", ndmin=2, encoding="utf-8-sig")

    def _run(self, folder: Path, output: int) -> int:
        if not self._patience:
            raise TimeoutError(
                f"The program has not once finished in {self._timeout:g} s, so it was not started again."
            )
        words = [*self._words, str(folder)]
        with subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        ) as program:
            try:
                status, self._patience = program.wait(self._timeout), np.inf
                return status
            except subprocess.TimeoutExpired:
                self._patience -= 1
                raise TimeoutError(f"The program did not finish in {self._timeout:g} s.") from None
            finally:
                with suppress(AttributeError, OSError):  # and whatever it started, where there are process groups
                    os.killpg(program.pid, signal.SIGKILL)
                program.kill()


def _write(problem: Problem, folder: Path) -> None:
    arrays = {name: getattr(problem, name) for name in ("D", "X", "blocks", "groups", "weights", "p", "reconstructed")}
    arrays |= {"lam": problem.lam or 0, "max_residual": problem.max_residual or 0, "protocol": PROTOCOL}
    for name, array in arrays.items():
        np.savetxt(folder / f"{name}.csv", np.atleast_1d(array).astype(float), fmt="%.17g", delimiter=",")

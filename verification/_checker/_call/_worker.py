"""A Python solver in a process of its own, which can be stopped, and whose crash ends no more than one call.

The process is not forked, since OpenMP may hang in a fork, and a right solver would then look too slow. Nor is it a
worker of loky's, which is replaced when its memory grows, so that the solver would lose its state unannounced.
"""

import faulthandler
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any
from unittest import SkipTest

import cloudpickle

from bgsc import InputError, Problem
from bgsc.verification._checker._call import _processes
from bgsc.verification._checker._call._answer import Answer
from bgsc.verification._checker._call._fault import Fault
from bgsc.verification._checker._call._in_process import call

START_SECONDS = 120  # for Python and the solver's imports, which do not count against the timeout
GRACE_SECONDS = 1  # in which the process can end itself, and say where it was
ENDED = EOFError, OSError, pickle.UnpicklingError  # A pipe to a dead process is broken, or on Windows invalid.
SERVE = f"import pickle, sys; sys.path = pickle.load(sys.stdin.buffer); from {__name__} import serve; serve()"


class Worker:
    """It keeps one process for as long as that answers, so the solver keeps its state from call to call."""

    def __init__(self, solve: Callable[..., Any], timeout: float) -> None:
        self.solve = solve
        self.timeout = timeout
        self._process: Any = None
        self._resources = ExitStack()

    def __call__(self, problem: Problem, *arguments: Any) -> list[Answer]:
        """As `call`."""
        self.start()
        try:
            reply = self._exchange(pickle.dumps((problem, *arguments)), self.timeout + GRACE_SECONDS)
        except ENDED:
            fault = self._ended(problem)
            self.close()
            raise fault from None
        except BaseException:
            self.close()
            raise
        if isinstance(reply, Exception):
            raise reply
        return reply

    def start(self) -> None:
        """Unless it is running. If it dies meanwhile, the next call reports that."""
        if self._process is not None:
            return
        try:
            self._start()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._process = None
        with suppress(OSError):
            self._resources.close()

    def _start(self) -> None:
        self._log = Path(self._resources.enter_context(TemporaryDirectory(prefix="bgsc-")), "traceback")
        self._log.touch()
        words = [sys.executable, "-P", "-c", SERVE, str(self._log), str(self.timeout)]
        self._process = _processes.start(words, self._resources, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        with suppress(*ENDED):
            pickle.dump(sys.path, self._process.stdin)
            self._send_solver()

    def _send_solver(self) -> None:
        """A module that only this process can find, as pytest's may be, goes with its code."""
        by_value: list[str] = []
        try:
            while error := self._exchange(pickle.dumps(cloudpickle.dumps(self.solve)), START_SECONDS):
                missing = getattr(error, "name", None)
                if not isinstance(error, ModuleNotFoundError) or missing not in sys.modules or missing in by_value:
                    raise pickle.PicklingError(f"{type(error).__name__}: {error}")
                cloudpickle.register_pickle_by_value(sys.modules[missing])
                by_value.append(missing)
        except (pickle.PicklingError, TypeError, ValueError) as error:
            raise InputError(
                f"With a timeout the solver runs in a process of its own, and it cannot be sent there: {error}. "
                "Define it at the top of a module, or leave timeout out."
            ) from error
        finally:
            for name in by_value:
                cloudpickle.unregister_pickle_by_value(sys.modules[name])

    def _exchange(self, message: bytes, seconds: float) -> Any:
        limit = threading.Timer(min(seconds, threading.TIMEOUT_MAX), _processes.kill, [self._process])
        limit.start()
        try:
            self._process.stdin.write(message)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        finally:
            limit.cancel()

    def _ended(self, problem: Problem) -> Fault:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(GRACE_SECONDS)
        heading, _, frames = self._log.read_text(errors="replace").partition("\n")
        if heading.startswith("Timeout"):
            fault = Fault("too slow", f"The solver did not finish in {self.timeout:g} s.", problem)
        else:
            fault = Fault("crashed", f"Its process ended with status {self._process.poll()}. {heading}", problem)
            fault.origin = heading
        own_frames, *_ = frames.partition(f'  File "{call.__code__.co_filename}"')
        fault.traceback = own_frames.strip()
        return fault


def serve() -> None:
    """The other end. What the solver prints goes to standard error, and it reads nothing."""
    log, timeout = sys.argv[1], float(sys.argv[2])
    with open(os.dup(1), "wb") as replies, open(log, "w") as tracebacks, suppress(EOFError):
        os.dup2(2, 1)
        requests, sys.stdin = sys.stdin.buffer, open(os.devnull)  # noqa: SIM115
        faulthandler.enable(tracebacks)
        solve = _receive_solver(requests, replies)
        while True:
            arguments = pickle.load(requests)
            # Its thread needs no lock of Python's, so it ends compiled code too, and even if the checker is gone.
            faulthandler.dump_traceback_later(timeout, exit=True, file=tracebacks)
            reply: Any
            try:
                reply = call(solve, *arguments)
            except Fault as fault:
                reply = fault
            except SkipTest as skip:
                reply = SkipTest(str(skip))
            faulthandler.cancel_dump_traceback_later()
            _reply(replies, reply)


def _receive_solver(requests: IO[bytes], replies: IO[bytes]) -> Callable[..., Any]:
    while True:
        pickled = pickle.load(requests)
        try:
            solve = pickle.loads(pickled)
        except Exception as error:
            _reply(replies, error if isinstance(error, ImportError) else RuntimeError(repr(error)))
        else:
            _reply(replies, None)
            return solve


def _reply(replies: IO[bytes], reply: Any) -> None:
    sys.stdout.flush()
    pickle.dump(reply, replies)
    replies.flush()

"""Call a solver or a path, so that whatever goes wrong is a `Fault`."""

import copy
import io
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest import SkipTest

import numpy as np

from bgsc import InputError, Problem, _fields
from bgsc.verification._checker._call._answer import Answer, read_answer
from bgsc.verification._checker._call._fault import Fault, fault_of


def call(solve: Callable[..., Any], problem: Problem, lams: np.ndarray | None, with_dual: bool) -> list[Answer]:
    """One answer, or with `lams` one for each. The solver gets writable copies, which are compared afterwards."""
    copies = {name: copy.copy(getattr(problem, name)) for name in _fields.array_names()}
    given = copy.copy(problem)
    params = {name: copy.copy(value) for name, value in problem.params.items()}
    vars(given).update(copies, params=params, _D=problem._D if problem._is_sparse else copies["D"])
    given_lams = copy.copy(lams)
    try:
        with _printing_cannot_fail():
            results = [solve(given)] if lams is None else solve(given, given_lams)
            results = list(results) if isinstance(results, Iterable) else results  # A generator does its work here.
    except SkipTest:
        raise
    except (Exception, SystemExit) as error:
        raise fault_of(error, problem) from error
    for name, array in copies.items():
        if not np.array_equal(array, getattr(problem, name)):
            raise Fault("changed", f"The solver modified its input, problem.{name}.", problem)
    if problem.params != params:
        raise Fault("changed", "The solver modified its input, problem.params.", problem)
    if lams is not None and not np.array_equal(given_lams, lams):  # type: ignore[arg-type]
        raise Fault("changed", "The solver modified its input, lams.", problem)
    try:
        _require_one_each(results, 1 if lams is None else len(lams))
        return [read_answer(problem, result, with_dual) for result in results]
    except Exception as error:  # Turning it into an array runs the solver's code too.
        raise Fault("malformed", str(error), problem) from error


@contextmanager
def _printing_cannot_fail() -> Iterator[None]:
    """A solver that prints λ on a Windows code page is not wrong. It gets an escape, as on standard error."""
    stream = sys.stdout
    if not isinstance(stream, io.TextIOWrapper) or stream.errors == "backslashreplace":
        yield
        return
    errors = stream.errors
    stream.reconfigure(errors="backslashreplace")
    try:
        yield
    finally:
        stream.reconfigure(errors=errors)


def _require_one_each(results: Any, count: int) -> None:
    if not isinstance(results, list) or len(results) != count:
        found = len(results) if isinstance(results, list) else type(results).__name__
        raise InputError(f"The path must return a list with an answer for each of the {count} λ, not {found}.")

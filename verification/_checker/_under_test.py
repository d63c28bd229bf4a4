"""Call someone's solver on a problem, and judge what comes back."""

import copy
from collections.abc import Callable
from typing import Any
from unittest import SkipTest

import numpy as np

from bgsc import InputError, Problem, Solution, _fields, _inputs
from bgsc.verification._certificates._certificate import Certificate
from bgsc.verification._certificates._certify import certify
from bgsc.verification._checker._search import Undecided, Violation

Solver = Callable[[Problem], Any]


class Fault(Violation):
    """The solver's failure on `problem`. Faults of one `kind` stand in for each other while a problem is shrunk.

    The kind is "wrong" for an answer that is proved so, "malformed", "changed" for a modified input, or else the name
    of the exception that the solver raised.
    """

    history = ""  # what came before it, if that may matter

    def __init__(
        self,
        kind: str,
        message: str,
        problem: Problem,
        answer: np.ndarray | None = None,
        certificate: Certificate | None = None,
    ) -> None:
        super().__init__(message, np.inf if certificate is None else certificate.gap)
        self.kind = kind
        self.problem = problem
        self.answer = answer
        self.certificate = certificate


class SolverUnderTest:
    """A solver, called so that whatever goes wrong is a `Fault`."""

    def __init__(self, solve: Solver, tol: float) -> None:
        if not callable(solve):
            raise InputError(f"solve must be a function that takes a Problem, not {type(solve).__name__}.")
        self.solve = solve
        self.tol = _inputs.tolerance(tol)
        self._duals: dict[Problem, np.ndarray] = {}  # only the last that the solver gave, which saves time

    def answer(self, problem: Problem) -> np.ndarray:
        """The solver's coefficients, as a matrix."""
        result = self._call(problem)
        try:
            return self._coefficients(problem, result)
        except Exception as error:  # Turning it into an array runs the solver's code too.
            raise Fault("malformed", str(error), problem) from error

    def _call(self, problem: Problem) -> Any:
        """The solver works on writable copies of the arrays, which are compared afterwards."""
        copies = {name: copy.copy(getattr(problem, name)) for name in _fields.array_names()}
        given = copy.copy(problem)
        vars(given).update(copies)
        try:
            result = self.solve(given)
        except SkipTest:
            raise
        except (Exception, SystemExit) as error:
            kind = type(error).__name__
            raise Fault(kind, f"The solver raised {kind}: {error}", problem) from error
        for name, array in copies.items():
            if not np.array_equal(array, getattr(problem, name)):
                raise Fault("changed", f"The solver modified its input, problem.{name}.", problem)
        return result

    def _coefficients(self, problem: Problem, result: Any) -> np.ndarray:
        if result is None:
            raise InputError("The solver returned None, not the coefficients.")
        if isinstance(result, tuple) and not np.isscalar(result[0]):
            raise InputError("The solver returned a tuple, not the coefficients.")
        if isinstance(result, Solution):
            self._duals = {problem: _inputs.shaped("Its dual", result.dual, problem.X.shape, "as X has")}
            result = result.coef
        return _inputs.coefficients("The answer", result, problem.D, problem.X).copy()

    def judge(self, problem: Problem, answer: np.ndarray | None = None) -> float:
        """The certified gap of an answer, by default the solver's own."""
        answer = self.answer(problem) if answer is None else answer
        certificate = certify(problem, answer, dual=self._duals.get(problem), tol=self.tol)
        if certificate.verdict == "undecided":
            raise Undecided(certificate.reason, certificate.gap)
        if not certificate:
            raise Fault("wrong", certificate.reason, problem, answer, certificate)
        return certificate.gap

    def fault(self, problem: Problem) -> Fault | None:
        try:
            self.judge(problem)
        except Fault as fault:
            return fault
        except (Undecided, SkipTest):
            pass
        return None

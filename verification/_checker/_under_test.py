"""Call someone's solver on a problem, and judge what comes back."""

import copy
from collections.abc import Callable
from typing import Any
from unittest import SkipTest

import numpy as np

from bgsc import InputError, Problem, Solution, _inputs
from bgsc.verification._certificates._certificate import Certificate
from bgsc.verification._certificates._certify import certify
from bgsc.verification._checker._search import Broken, Undecided

Solver = Callable[[Problem], Any]
ARRAYS = ("D", "X", "blocks", "groups", "weights")


class Fault(Broken):
    """The solver's failure on `problem`. Faults of one `kind` stand in for each other while a problem is shrunk."""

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
        self.kind, self.problem, self.answer, self.certificate = kind, problem, answer, certificate


class Examinee:
    def __init__(self, solve: Solver, tol: float) -> None:
        if not callable(solve):
            raise InputError(f"solve must be a function that takes a Problem, not {type(solve).__name__}.")
        self.solve, self.tol = solve, _inputs.tolerance(tol)
        self.dual: tuple[Problem, np.ndarray] | None = None  # the last that the solver gave, which saves time

    def answer(self, problem: Problem) -> np.ndarray:
        """The solver's coefficients, as a matrix. It works on writable copies, which are compared afterwards."""
        given, copies = copy.copy(problem), {name: getattr(problem, name).copy() for name in ARRAYS}
        vars(given).update(copies)
        try:
            result = self.solve(given)
        except SkipTest:
            raise
        except (Exception, SystemExit) as error:
            raise Fault(type(error).__name__, f"The solver raised {type(error).__name__}: {error}", problem) from error
        if changed := [name for name in ARRAYS if not np.array_equal(copies[name], getattr(problem, name))]:
            raise Fault("changed", f"The solver modified its input, problem.{changed[0]}.", problem)
        try:
            coef = result
            if result is None or (isinstance(result, tuple) and not np.isscalar(result[0])):
                raise InputError(
                    f"The solver returned {'None' if result is None else 'a tuple'}, not the coefficients."
                )
            if isinstance(result, Solution):
                coef, self.dual = (
                    result.coef,
                    (problem, _inputs.shaped("Its dual", result.dual, problem.X.shape, "as X has")),
                )
            return _inputs.coefficients("The answer", coef, problem.D, problem.X).copy()
        except Exception as error:  # Turning it into an array runs the solver's code too.
            raise Fault("malformed", str(error), problem) from error

    def judge(self, problem: Problem, answer: np.ndarray | None = None) -> float:
        """The certified gap of an answer, by default the solver's own."""
        answer = self.answer(problem) if answer is None else answer
        certificate = certify(
            problem, answer, dual=self.dual[1] if self.dual and self.dual[0] is problem else None, tol=self.tol
        )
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
